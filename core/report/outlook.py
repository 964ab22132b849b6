"""The report of `outlook`: the fields that are behind, and the back-test of the forecast."""

from pathlib import Path

import numpy as np
import pandas as pd

from ..crops.mapstyle import shown_names
from ..monitor.backtest import MAX_ERROR_RATIO
from ..monitor.lag import NOTABLE_LAG
from ..monitor.outlook import FieldOutlook
from ..series.season import days
from ..terms.language import date_text, tr
from .curves import LEGEND_BELOW, MAX_CURVES, line
from .page import Page, colour, decimal, percent
from .provenance import Provenance

_MAX_LISTED = 50


def write_outlook(outlook: FieldOutlook, ids: "pd.Index", path: Path, about: Provenance) -> None:
    fields = outlook.fields.to_pandas().assign(id=ids.astype(str))
    fields["crop"] = fields["crop_used"].map(
        shown_names(list(fields["crop_used"].dropna().unique()))
    )
    late = fields[fields["lag_days"] >= NOTABLE_LAG]
    page = Page(
        tr("Outlook"),
        tr(
            "From images up to {today}, with a forecast for {date}.",
            today=date_text(pd.Timestamp(outlook.today).date()),
            date=date_text(pd.Timestamp(outlook.date).date()),
        ),
    )
    page.figures(
        {
            tr("Parcels"): len(fields),
            tr("With a known lag"): fields["lag_days"].count(),
            tr("A week or more behind"): len(late),
            tr("No recent clear image"): fields["NDVI_now"].isna().sum(),
        }
    )
    if guessed := (fields["crop_from"] == "guess").sum():
        page.warning(
            tr(
                "The crop of {count:,} parcels is a guess, so they may have been compared with "
                "another crop.",
                count=guessed,
            )
        )
    _add_late_fields(page, late)
    _add_crops(page, fields.dropna(subset="NDVI_now"))
    _add_backtest(page, outlook)
    page.write(path, about)


def _add_late_fields(page: Page, late: pd.DataFrame) -> None:
    if not len(late):
        return
    page.section(
        tr("Fields that are behind"),
        tr(
            "Each field is compared with the nearest fields of the same crop. It can be late "
            "because of its sowing date, its variety or stress, or because it holds another crop."
        ),
    )
    rows = late.nlargest(_MAX_LISTED, "lag_days").to_dict("records")
    header = [tr("Parcel"), tr("Crop"), tr("Days behind the neighbours")]
    page.table(
        [*header, tr("Latest NDVI"), tr("Forecast NDVI"), tr("80% range")],
        (
            [
                *(row["id"], row["crop"], int(row["lag_days"])),
                *(decimal(row["NDVI_now"], 2), decimal(row["NDVI_next"], 2)),
                f"{decimal(row['NDVI_low'], 2)} – {decimal(row['NDVI_high'], 2)}",
            ]
            for row in rows
        ),
    )
    if len(late) > len(rows):
        page.text(tr("The layer holds {count:,} more.", count=len(late) - len(rows)))


def _add_crops(page: Page, fields: pd.DataFrame) -> None:
    page.section(tr("NDVI by crop"), tr("These are the medians of each crop's parcels."))
    crops = fields.groupby("crop")
    now, then = (crops[name].median().to_dict() for name in ("NDVI_now", "NDVI_next"))
    page.table(
        [tr("Crop"), tr("Parcels"), tr("Latest NDVI"), tr("Forecast NDVI")],
        (
            [crop, size, decimal(now[crop], 2), decimal(then[crop], 2)]
            for crop, size in fields["crop"].value_counts().head(MAX_CURVES).items()
        ),
    )


def _add_backtest(page: Page, outlook: FieldOutlook) -> None:
    backtest = outlook.backtest
    page.section(tr("Back-test"))
    if not backtest.is_enough:
        page.warning(
            tr(
                "There are too few earlier images to test the forecast on, so its range could not "
                "be checked."
            )
        )
    if not backtest.count:
        return
    page.text(
        tr(
            "Each method made {count:,} forecasts of your own earlier images, {days} days ahead, "
            "from what was known at the time. The method in bold was used. Unless you choose one, "
            "it is the LSTM, or another whose MAE is at least {margin} lower. MAPE leaves out "
            "values under 0.1.",
            count=backtest.count,
            days=pd.Timedelta(outlook.date - outlook.today).days,
            margin=percent(1 - MAX_ERROR_RATIO),
        )
    )
    names = {
        "lstm": tr("Pretrained LSTM"),
        "last": tr("Last value"),
        "average": tr("Moving average"),
        "linear": tr("Linear trend"),
    }
    scores = backtest.scores()
    page.table(
        [tr("Method"), "MAE", "RMSE", "MAPE"],
        (
            [names[str(name)], row["mae"], row["rmse"], percent(row["mape"], 1)]
            for name, row in scores.iterrows()
        ),
        bold=list(scores.index).index(outlook.method),
    )
    cases = backtest.cases
    errors = cases["error"].abs().groupby([cases["start"], cases["method"]]).mean().unstack()
    dates = outlook.origin + days(np.asarray(errors.index))
    page.chart(
        [
            line(dates, errors[method].to_numpy(), name, colour(place)) | {"mode": "lines+markers"}
            for place, (method, name) in enumerate(names.items())
        ],
        title=tr("MAE by the day on which the forecast was made"),
        x={"type": "date", "tickformat": "%e %b"},
        y={"title": "NDVI", "rangemode": "tozero"},
        legend=LEGEND_BELOW,
    )
