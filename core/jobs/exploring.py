"""What the jobs that explore a series table share."""

from dataclasses import dataclass
from typing import Any

from ..errors import ParcelCropError
from .options import Kind, option
from .records import as_series
from .shared import OptionalParcelOptions, SeriesOptions, SurveyOptions


def variables_option(default: str) -> Any:
    return option(
        Kind.NAMES,
        "Variables",
        f"Such as NDVI,B11 or NDVI_std. An index that the table lacks is computed from its bands. "
        f"{default}",
        None,
    )


def report_option(help: str) -> Any:
    return option(Kind.FILE_OUTPUT, "Report", help, None, extensions=("html",))


@dataclass(frozen=True, kw_only=True)
class ExploringOptions(SeriesOptions, OptionalParcelOptions, SurveyOptions):
    label_field: str | None = option(
        Kind.FIELD,
        "Field with the crop",
        "If the parcels have known, declared or predicted crops, the report is split by them.",
        None,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        # A crop map that is given as the series also stands for the parcels.
        if self.label_field and not self.parcels and as_series(self.series) == self.series:
            raise ParcelCropError("field_needs_parcels", field=self.label_field)
