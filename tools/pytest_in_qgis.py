"""Run pytest inside the QGIS desktop: `make test-qgis` gives this to in_qgis.py."""

import sys

sys.path.append(f"{sys.prefix}-pytest")

import pytest  # noqa: E402

sys.exit(int(pytest.main(["-pno:cacheprovider", *sys.argv[1:]])))
