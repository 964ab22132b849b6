"""Run pytest inside the QGIS desktop: `make test-qgis` gives this to in_qgis.py."""

import sys

sys.path.append(f"{sys.prefix}-pytest")

import pytest  # noqa: E402

# tests/conftest.py belongs to the engine's Python, whose packages QGIS does not have.
sys.exit(int(pytest.main(["--confcutdir=tests/qgis", "-pno:cacheprovider", *sys.argv[1:]])))
