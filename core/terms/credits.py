"""Who and what made a result, for reports and printed maps."""

import configparser
import datetime
import json
from collections.abc import Mapping
from pathlib import Path

from . import fields
from .language import date_text, tr


def version() -> str:
    """ParcelCrop's version."""
    metadata = configparser.ConfigParser(interpolation=None)
    metadata.read(Path(__file__).parents[2] / "metadata.txt", encoding="utf-8")
    return metadata["general"]["version"]


def imagery_credit(season: str) -> str:
    """The notice that goes with anything derived from Sentinel images."""
    return tr("Contains modified Copernicus Sentinel data {season}", season=season).strip() + "."


def register_credit(recorded: Mapping[str, str]) -> str:
    """The notice for the official parcels of a map that has these records; "" if it has none."""
    source = ", ".join(recorded[key] for key in fields.REGISTER_KEYS if key in recorded)
    return tr("Parcels: {source}.", source=source) if source else ""


def model_text(recorded: Mapping[str, str], own: str = "", is_check: bool = False) -> str:
    """The model behind a map that has these records. `own` names one that it does not record."""
    release = recorded.get(fields.VERSION_KEY, "0.1.0")  # which did not record its version
    model = own or Path(recorded.get(fields.MODEL_KEY, "")).name
    model = model or tr("The pretrained model of ParcelCrop {version}", version=release)
    if is_check or "verdict" in json.loads(recorded.get(fields.FIELDS_KEY, "[]")):
        return tr("{model}, adapted to the declarations of the other parcels", model=model)
    if fields.REFINED_KEY in recorded:
        return tr("{model}, refined with known crops", model=model)
    return model


def period_text(period: str) -> str:
    """Two ISO dates with a slash between them, in words."""
    first, last = (date_text(datetime.date.fromisoformat(day)) for day in period.split("/"))
    return tr("{first} to {last}", first=first, last=last)


def incomplete_season(recorded: Mapping[str, str]) -> str | None:
    """The warning for a map whose images end before its season does."""
    if fields.INCOMPLETE_KEY not in recorded:
        return None
    return tr(
        "The season is incomplete: the images end on {date}. A crop that was sown in spring may "
        "still look like bare soil, or like the cover crop before it.",
        date=date_text(datetime.date.fromisoformat(recorded[fields.INCOMPLETE_KEY])),
    )
