"""ParcelCrop: which crop grew on each parcel, from a season of Sentinel-2 images.

Every command is a function of this package, with the command's flags as keywords:

    parcelcrop.classify(scenes="scenes", parcels="parcels.gpkg", output="crops.gpkg")
"""

from typing import Any

from .core import api, jobs
from .core.errors import ParcelCropError

__all__ = ["ParcelCropError", *jobs.names()]


def __getattr__(name: str) -> Any:
    if name in jobs.names():
        return api.function(name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__


def classFactory(iface: Any) -> Any:  # noqa: N802
    """The entry point that QGIS calls."""
    from .plugin import Plugin

    return Plugin(iface)
