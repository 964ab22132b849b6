"""The report of a check of declarations: what to visit, and how far to trust it."""

from pathlib import Path

import numpy as np
import pandas as pd

from ..check.verdicts import Verdicts
from ..crops.mapstyle import class_names
from ..files.parcels import Parcels
from ..terms.statuses import VERDICTS
from .page import Page, percent

MOST_VISITS = 100


def write_checks(verdicts: Verdicts, parcels: Parcels, false_alarms: float, path: Path) -> None:
    """Write the report. `false_alarms` is the share that the check was run with."""
    fields, counts = verdicts.fields, verdicts.counts
    page = Page(
        "Check of declared crops",
        "Each parcel was checked by a model that never saw its declaration. A red parcel is "
        "worth a visit, but it is not proof of a wrong declaration.",
    )
    page.figures(
        {
            "Red": counts["red"],
            "False alarms among the red": f"about {verdicts.false_reds:,.0f}",
            "Yellow": counts["yellow"],
            "Green": counts["green"],
            "Not checked": counts["none"],
        }
    )
    if counts["red"] and verdicts.false_reds > counts["red"] / 2:
        page.warning(
            f"About {verdicts.false_reds:,.0f} of the {counts['red']:,} red parcels may be false "
            "alarms, so expect many visits to confirm the declaration."
        )
    _visits(page, fields, parcels)
    _by_crop(page, fields)

    unchecked = fields["reason"][fields["verdict"] == "none"].value_counts()
    if len(unchecked):
        page.section("What was not checked")
        page.table(["Reason", "Parcels"], unchecked.items())
    page.section(
        "How the red parcels were chosen",
        f"You allowed {false_alarms * 100:g}% of the correctly declared parcels to be red. A "
        "parcel is therefore red if its declared crop and the crops similar to it have a "
        f"probability under {percent(verdicts.threshold, 2)} together. The number of false alarms "
        "is an estimate from the model's probabilities.",
    )
    if verdicts.similar:
        names = class_names(list({crop for pair in verdicts.similar for crop in pair}))
        pairs = "; ".join(
            f"{names[first]} and {names[second]}" for first, second in verdicts.similar
        )
        page.text(
            f"These crops cannot be told apart here, so mixing them up is never red: {pairs}."
        )
    page.write(path)


def _visits(page: Page, fields: pd.DataFrame, parcels: Parcels) -> None:
    doubtful = np.flatnonzero(fields["verdict"].isin(["red", "yellow"]))
    if not len(doubtful):
        page.section("Visits", "No parcel is red or yellow.")
        return
    ranked = fields.iloc[doubtful].sort_values(["verdict", "doubt"], ascending=[True, False])
    first = ranked.head(MOST_VISITS)
    chosen = parcels.take(first.index.to_numpy())
    order = "Red parcels come before yellow ones, and the most doubtful come first."
    if len(first) < len(ranked):
        order += f" These are the first {len(first)} of {len(ranked):,}. The layer has them all."
    page.section("Visits worth making first", order)
    columns = {
        "Parcel": map(str, chosen.ids),
        "Verdict": first["verdict"],
        "Doubt": [percent(doubt, 2) for doubt in first["doubt"]],
        "Reason": first["reason"],
    }
    if np.isfinite(chosen.hectares).any():
        columns["Hectares"] = [f"{area:,.1f}" for area in chosen.hectares]
        columns["Latitude, longitude"] = [f"{lat:.5f}, {lon:.5f}" for lon, lat in chosen.positions]
    page.table(list(columns), zip(*columns.values(), strict=True))


def _by_crop(page: Page, fields: pd.DataFrame) -> None:
    table = pd.crosstab(fields["declared"], fields["verdict"])
    table = table.reindex(columns=list(VERDICTS), fill_value=0)
    table = table.loc[table.sum(axis=1).sort_values(ascending=False).index]
    page.section("By declared crop")
    page.table(
        ["Declared crop", "Red", "Yellow", "Green", "Not checked"],
        (
            [name, *row]
            for name, row in zip(
                class_names(list(table.index)).values(), table.to_numpy(), strict=True
            )
        ),
    )
