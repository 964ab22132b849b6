"""ParcelCrop: which crop grew on each parcel, from a season of Sentinel-2 images.

Every command is a function of this package, with the command's flags as keywords. It takes files
or frames, and returns its result unless `output` says where to write it:

    crops = parcelcrop.classify(scenes="scenes", parcels=geodataframe)
    parcelcrop.classify(scenes="scenes", parcels="parcels.gpkg", output="crops.gpkg")

Names are imported when they are first used, because QGIS loads this file too.
"""

import sys
from typing import Any

# This comes first because older Pythons cannot parse the other modules.
if sys.version_info < (3, 11):  # noqa: UP036
    raise ImportError(
        "ParcelCrop needs Python 3.11 or later, but this QGIS runs on Python "
        f"{sys.version_info[0]}.{sys.version_info[1]}. Install the latest QGIS from qgis.org."
    )

from .core import api, jobs
from .core.errors import ParcelCropError

_LIBRARY = ("Model", "embed", "load_model", "read_layer")
__all__ = ["ParcelCropError", *_LIBRARY, *jobs.names()]


def __getattr__(name: str) -> Any:
    if name in jobs.names():
        return api.function(name)
    if name in _LIBRARY:
        from .core import library

        return getattr(library, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__


def classFactory(iface: Any) -> Any:  # noqa: N802
    """The entry point that QGIS calls."""
    from .plugin import Plugin

    return Plugin(iface)
