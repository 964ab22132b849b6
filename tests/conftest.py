import os
import tarfile
from importlib.util import find_spec
from pathlib import Path

import pytest
from offline import default_addresses, other_hosts

if find_spec("hypothesis"):  # QGIS's Python has no property tests, and no engine
    from farm import farm, make_farm, model, run  # noqa: F401
    from hypothesis import settings

    settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
    settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real reference data."""
    if not os.environ.get("PARCELCROP_DATA"):
        pytest.skip("PARCELCROP_DATA does not name the folder of reference data")
    return Path(os.environ["PARCELCROP_DATA"]).resolve()


@pytest.fixture
def released(tmp_path):
    """A folder with fresh copies of the files that 0.1.0 wrote."""
    with tarfile.open(Path(__file__).parent / "released" / "0.1.0.tar.xz") as archive:
        archive.extractall(tmp_path / "released", filter="data")
    return tmp_path / "released"


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keep the tests out of the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PARCELCROP_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session", autouse=True)
def no_live_service(tmp_path_factory):
    """Every service's default address leads to a local dead end."""
    with default_addresses(tmp_path_factory.mktemp("services")) as dead_end:
        yield dead_end


@pytest.fixture
def local_only(no_live_service):
    """For a test of the network: any other host leads to the dead end too, and fails the test."""
    with other_hosts(no_live_service):
        yield
