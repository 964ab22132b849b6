"""The engine as QGIS starts it: what it sees, what it reaches, and when it ends."""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import package
import psutil
import pytest
from parcelcrop.core import jobs
from parcelcrop.core.errors import ParcelCropError
from parcelcrop.core.feedback import Feedback
from parcelcrop.processing.engine import client, diagnosis, installer, interpreters, process
from parcelcrop.processing.errors import PluginError

_EVERY_JOB_ON_LOCAL_FILES = """
import pathlib, socket, sys
import parcelcrop, tour
from parcelcrop.core import jobs

results = {}
for name, step in tour.steps("").items():
    if jobs.declaration(name).uses_network and "scenes" not in step:
        results[name] = {"OUTPUT": results["sample"]["SCENES"]}
    else:
        results[name] = getattr(parcelcrop, name)(**tour.resolve(step, results, pathlib.Path()))
print(len(results))
socket.socket().connect_ex(("127.0.0.1", int(sys.argv[1])))
"""


@pytest.mark.skipif(not shutil.which("strace"), reason="strace is not installed")
def test_no_job_on_local_files_reaches_the_network(tmp_path):
    """Watched at the system calls, for compiled libraries too. One local call proves the watch."""
    calls = "connect,sendto,sendmsg,sendmmsg"
    watch = ["strace", "-fqq", "--seccomp-bpf", f"--trace={calls}", "--output=calls.txt"]
    watch.append(f"--inject={calls}:error=ENETUNREACH")
    with socket.create_server(("127.0.0.1", 0)) as local:
        port = local.getsockname()[1]
        done = subprocess.run(
            [*watch, sys.executable, "-c", _EVERY_JOB_ON_LOCAL_FILES, str(port)],
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": str(package.ROOT / "tools")},
            capture_output=True,
            text=True,
        )
    assert done.stdout.strip() == str(len(jobs.names())), done.stderr
    seen = [line for line in (tmp_path / "calls.txt").read_text().splitlines() if "AF_INET" in line]
    assert len(seen) == 1 and f"htons({port})" in seen[0], seen


def test_the_engine_ends_when_qgis_dies(tmp_path):
    series = tmp_path / "series.csv"
    os.mkfifo(series)  # reading it never ends
    options = {"series": str(series), "output": str(tmp_path / "filled.csv")}
    script = f"""
import sys
from parcelcrop.core.feedback import Feedback
from parcelcrop.processing.engine import client
client.find(sys.executable).run_job("impute", {json.dumps(options)}, Feedback())
"""
    host = psutil.Popen([sys.executable, "-P", "-c", script], env=os.environ | {"TMPDIR": tmp_path})
    with series.open("w"):  # returns once the engine is reading
        (engine,) = host.children()
        host.kill()
        host.wait()
        deadline = time.monotonic() + 30
        with contextlib.suppress(psutil.NoSuchProcess):
            while engine.status() != psutil.STATUS_ZOMBIE:
                assert time.monotonic() < deadline
                time.sleep(0.05)
    assert not (tmp_path / "filled.csv").exists()


def test_cancel_also_ends_the_engines_children():
    script = "import subprocess; print(subprocess.Popen(['sleep', '99']).pid, flush=True); input()"
    lines = []
    with pytest.raises(process.Cancelled):
        process.run([sys.executable, "-c", script], {}, lines.append, print, lambda: bool(lines))
    with contextlib.suppress(psutil.NoSuchProcess):
        child = psutil.Process(int(lines[0]))
        deadline = time.monotonic() + 10
        while child.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline
            time.sleep(0.02)


def test_a_helper_that_outlives_the_engine_is_not_waited_for():
    script = "import subprocess; subprocess.Popen(['sleep', '999']); print('done')"
    lines, deadline = [], time.monotonic() + 60
    code = process.run(
        [sys.executable, "-c", script], {}, lines.append, print, lambda: time.monotonic() > deadline
    )
    assert (code, lines) == (0, ["done"])


def test_private_packages_replace_the_hosts(tmp_path):
    engine = client.Engine(interpreters.Interpreter(Path(sys.executable)), (tmp_path,))
    with pytest.raises(ParcelCropError, match=r"lacks a package \(No module named 'numpy'\)"):
        engine.call(["selftest", "onnxruntime"], Feedback(), lambda: False, {})


def test_another_python_is_tried_when_the_wheels_fail_in_qgiss_own(monkeypatch, tmp_path):
    """As on macOS, where QGIS's Python may refuse compiled wheels. pip is left out."""
    own, other = (interpreters.Interpreter(Path(sys.executable), own) for own in (True, False))
    monkeypatch.setenv("PARCELCROP_HOME", str(tmp_path))
    monkeypatch.setattr(interpreters, "usable", lambda: iter([own, other]))
    monkeypatch.setattr(installer.Installer, "_pip", lambda self, _, target, *rest: target.mkdir())

    def selftest(engine, *arguments):
        if engine.interpreter.own:
            raise PluginError("code signature not valid for use in process")

    monkeypatch.setattr(client.Engine, "call", selftest)
    events = []
    (tmp_path / f"engine-{interpreters.identify(other)[0]}-01234567").mkdir()  # of earlier pins
    installer.Installer(Feedback(events.append)).install()
    assert client.find().interpreter == other
    assert len(list(tmp_path.iterdir())) == 1
    assert [e for e in events if e["type"] == "warning" and sys.executable in e["message"]]


@pytest.mark.parametrize(
    ("printed", "cause"),
    [
        ("ERROR: Could not install packages: [Errno 28] No space left on device", "is full"),
        ("ERROR: [WinError 5] Accès refusé", "antivirus"),
        ("after connection broken by 'ProxyError('Cannot connect to proxy.'", "The proxy"),
        ("after connection broken by 'SSLError(SSLCertVerificationError(1,", "certificate"),
        ("after connection broken by 'NewConnectionError(", "internet connection"),
        ("Collecting affine\nERROR: No matching distribution found for onnx==1", "onnx==1 is not"),
    ],
)
def test_pips_failures_are_told_plainly(printed, cause):
    python = interpreters.Interpreter(Path(sys.executable))
    summary, *details = diagnosis.explain_pip_failure(
        printed.splitlines(), python, None
    ).splitlines()
    assert cause in summary
    assert details == printed.splitlines()[-1:]
