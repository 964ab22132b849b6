"""Resuming, the cache, and a cluster."""

import os
import threading

import pandas as pd
import parcelcrop
import pytest
from parcelcrop import ParcelCropError
from parcelcrop.core.series import extraction
from shapely import box

SQUARE = box(2, 2, 12, 12)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PARCELCROP_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache/extract"


@pytest.fixture
def measured(monkeypatch):
    """The dates of the scenes that are read."""
    days, measure = [], extraction.measure_scene

    def counted(shared, scene):
        days.append(f"{scene.date:%d}")
        return measure(shared, scene)

    monkeypatch.setattr(extraction, "measure_scene", counted)
    return days


def test_a_new_scene_is_all_that_is_read(scene, layer, extract, measured):
    parcels = layer([SQUARE])
    scene("20200601")
    extract(parcels)
    scene("20200611", red=600)
    table = extract(parcels)
    assert measured == ["01", "11"]
    pd.testing.assert_frame_equal(table, extract(parcels, cache=False))


def test_an_interrupted_run_resumes(scene, layer, extract, cache, measured):
    parcels = layer([SQUARE])
    for day in range(10, 16):
        scene(f"202006{day}")

    def interrupt(fraction):
        if len(list(cache.glob("*.npy"))) == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        extract(parcels, progress=interrupt)
    measured.clear()
    assert len(extract(parcels)) == 6
    assert len(measured) == 3


def test_a_changed_parcel_option_or_file_is_measured_again(scene, layer, extract):
    red = next(scene().rglob("*B04*"))
    parcels = layer([SQUARE])
    assert extract(parcels, buffer=0)["pixels"][0] == 100
    assert extract(parcels, buffer=10)["pixels"][0] == 64
    assert extract(layer([box(2, 2, 12, 13)]), buffer=0)["pixels"][0] == 110
    assert extract(parcels, buffer=0, mask_classes="4")["status"][0] == "too_cloudy"
    assert extract(parcels, formula="A = B04 * 2")["A_median"][0] == pytest.approx(0.1)
    assert extract(parcels, formula="A = B04 * 3")["A_median"][0] == pytest.approx(0.15)
    before = red.stat()
    scene(red=900)
    os.utime(red, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert extract(parcels, buffer=0)["B04_median"][0] == pytest.approx(0.09)


DAMAGE = {
    "cut short": lambda content, other: content[:-9],
    "empty": lambda content, other: b"",
    "all zeros": lambda content, other: bytes(len(content)),
    "zeros after the header": lambda content, other: content[: content.index(b"\n") + 1].ljust(
        len(content), b"\0"
    ),
    "another scene's result": lambda content, other: other,
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_result_is_measured_again(damage, scene, layer, extract, cache):
    scene("20200601"), scene("20200611", red=600)
    first = extract(parcels := layer([SQUARE]))
    one, other = cache.glob("*.npy")
    one.write_bytes(DAMAGE[damage](one.read_bytes(), other.read_bytes()))
    pd.testing.assert_frame_equal(extract(parcels), first)


@pytest.mark.parametrize("obstacle", ["a file in its place", "no permission"])
def test_a_cache_that_cannot_be_written_costs_only_a_warning(
    obstacle, scene, layer, extract, cache, caplog
):
    scene()
    cache.parent.mkdir()
    if obstacle == "no permission":
        cache.mkdir(0o555)
        if os.access(cache, os.W_OK):
            pytest.skip("This user can write anywhere.")
    else:
        cache.write_text("mine")
    assert extract(layer([SQUARE]))["B04_median"].tolist() == pytest.approx([0.05])
    assert "PARCELCROP_CACHE" in caplog.text


def test_the_cache_keeps_to_its_limit_and_to_its_own_files(
    scene, layer, extract, cache, monkeypatch
):
    for day in range(10, 16):
        scene(f"202006{day}")
    cache.mkdir(parents=True)
    (cache / "mine.npy").write_bytes(bytes(5000))
    monkeypatch.setenv("PARCELCROP_CACHE_GB", "1e-6")
    assert len(extract(layer([SQUARE]))) == 6
    assert 5000 < sum(path.stat().st_size for path in cache.iterdir()) <= 6000


def test_a_cluster_that_loses_a_worker_gives_the_same_table(scene, layer, extract, tmp_path):
    distributed = pytest.importorskip("distributed")
    for day in range(10, 30):
        scene(f"202006{day}", red=400 + day)
    parcels = layer([SQUARE, box(5, 20, 30, 33)])
    settings = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with distributed.LocalCluster(host="127.0.0.1", **settings) as cluster:
        victim, killed = cluster.workers[0].pid, threading.Event()

        def kill_half_way(fraction):
            if fraction > 0.3 and not killed.is_set():
                os.kill(victim, 9)
                killed.set()

        address = cluster.scheduler_address
        shared = extract(parcels, scheduler=address, cache=False, progress=kill_half_way)
        red = next(tmp_path.rglob("*20200610*B04*"))
        parcelcrop.zonal(rasters=red, parcels=parcels, output=tmp_path / "z.csv", scheduler=address)
    assert killed.is_set()
    pd.testing.assert_frame_equal(shared, extract(parcels, cache=False))
    assert pd.read_csv(tmp_path / "z.csv").iloc[:, -1].tolist() == [410, 410]


def test_a_wrong_scheduler_address_is_named(scene, layer, extract):
    pytest.importorskip("distributed")
    scene()
    with pytest.raises(ParcelCropError, match="No Dask scheduler answers at nonsense://"):
        extract(layer([SQUARE]), scheduler="nonsense://127.0.0.1:1")
