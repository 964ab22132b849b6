"""The addresses and field names of the services, with the user's corrections."""

import os
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import platformdirs

from ..errors import ParcelCropError

SHIPPED = Path(__file__).parents[1] / "terms" / "services.toml"
VARIABLE = "PARCELCROP_SERVICES"

T = TypeVar("T")


def own_file() -> Path:
    """Where the user's corrections are, if they have any."""
    usual = platformdirs.user_config_path("parcelcrop", appauthor=False) / "services.toml"
    return Path(os.environ.get(VARIABLE) or usual)


def services() -> dict[str, Any]:
    """The shipped settings, in which each key of the user's file replaces its namesake."""
    shipped, path = tomllib.loads(SHIPPED.read_text("utf-8")), own_file()
    if not (path.exists() or os.environ.get(VARIABLE)):
        return shipped
    try:
        return _merged(shipped, tomllib.loads(path.read_text("utf-8-sig")))
    except (OSError, ValueError) as error:
        raise ParcelCropError("bad_services_file", path=path, error=error) from None


def entries(table: str, kind: Callable[..., T]) -> dict[str, T]:
    """The entries of "sources" or "registers" by name, each as an object of that kind."""
    try:
        return {name: kind(name=name, **keys) for name, keys in services()[table].items()}
    except (TypeError, AttributeError) as error:
        raise ParcelCropError("bad_services_file", path=own_file(), error=error) from None


def _merged(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    return old | {
        key: _merged(old[key], value)
        if isinstance(value, dict) and isinstance(old.get(key), dict)
        else value
        for key, value in new.items()
    }
