"""What a report must state to be filed: its season, inputs, model, version and date."""

import datetime
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ..crops.cropmap import season_name
from ..errors import listing
from ..jobs.options import Frame, Job, Kind, Layer
from ..jobs.records import original
from ..series.table import Series
from ..terms import fields
from ..terms.credits import imagery_credit, model_text, period_text, register_credit, version
from ..terms.language import date_text, tr

_NAMED_INPUTS = (Kind.FOLDER, Kind.FILE, Kind.PARCELS, Kind.POINTS, Kind.TABLE, Kind.FIELD)


@dataclass(frozen=True)
class Provenance:
    """Texts in the user's language. Files are named without their folders, which are private."""

    season: str = ""
    period: str = ""  # the first and last ISO date, with a slash between them
    model: str = ""
    inputs: tuple[tuple[str, str], ...] = ()
    register: str = ""  # the credit for official parcels

    @classmethod
    def of_series(cls, job: Job, series: Series, model: str = "") -> "Provenance":
        """For a report on a series that is cut to its season."""
        period = f"{series.date.min()}/{series.date.max()}" if len(series.date) else ""
        return cls(season_name(series), period, model or tr("None is used"), _inputs(job))

    @classmethod
    def of_map(cls, job: Job, recorded: Mapping[str, str]) -> "Provenance":
        """For a report on a crop map that has these records."""
        season, period = (recorded.get(key, "") for key in (fields.SEASON_KEY, fields.PERIOD_KEY))
        model = _model(job, recorded) if season else ""
        return cls(season, period, model, _inputs(job), register_credit(recorded))

    def titled(self, title: str) -> str:
        """A title followed by the harvest year, if that is known."""
        return f"{title}, {self.season}" if self.season else title

    def rows(self) -> list[tuple[str, str]]:
        """Each fact after its label."""
        unknown = tr("Not recorded in the input")
        rows = [(tr("Harvest year"), self.season or unknown)]
        if self.period:
            rows.append((tr("Images"), period_text(self.period)))
        return [
            *rows,
            *self.inputs,
            (tr("Model"), self.model or unknown),
            (tr("Made with"), f"ParcelCrop {version()}"),
            (tr("Made on"), date_text(datetime.date.today())),
            (tr("Credits"), f"{imagery_credit(self.season)} {self.register}".strip()),
        ]


def _inputs(job: Job) -> tuple[tuple[str, str], ...]:
    given = ((option, getattr(job, option.name)) for option in job.options())
    return tuple(
        (tr(option.label), _name(value))
        for option, value in given
        if value and option.name != "model" and option.kind in (*_NAMED_INPUTS, Kind.RASTERS)
    )


def _name(value: Layer | Path | tuple[str, ...] | str) -> str:
    if isinstance(value, Frame):
        return type(value.data).__name__
    if isinstance(value, Layer):
        layer = original(value)
        inner = f" ({layer.name})" if layer.title != layer.path.stem else ""
        name = layer.path.name + inner
        return name if layer == value else tr("{layer}, as shown or selected in QGIS", layer=name)
    if isinstance(value, tuple):
        return listing((Path(path).name for path in value), 3)
    return value.resolve().name if isinstance(value, Path) else value


def _model(job: Job, recorded: Mapping[str, str]) -> str:
    given = getattr(job, "model", None)
    own = (
        given.name if isinstance(given, Path) else tr("A model given from Python") if given else ""
    )
    return model_text(recorded, own, is_check=job.name() == "check")
