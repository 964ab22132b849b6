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


def write_checks(
    verdicts: Verdicts, fields: pd.DataFrame, parcels: Parcels, false_alarms: float, path: Path
) -> None:
    """`fields` are those of the checked map, one row for each of `parcels`."""
    counts = verdicts.counts
    page = Page(
        "Check of declared crops",
        "Each parcel was judged by a model that never saw its declaration. A red parcel is a "
        "lead for a visit, not a proof.",
    )
    page.figures(
        {
            "Red": counts["red"],
            "Reds that may be honest": f"about {verdicts.false_reds:,.0f}",
            "Yellow": counts["yellow"],
            "Green": counts["green"],
            "Not checked": counts["none"],
        }
    )
    if counts["red"] and verdicts.false_reds > counts["red"] / 2:
        page.warning(
            "There are hardly more reds than honest parcels alone would give, so expect many "
            "visits to confirm the declaration."
        )
    _visits(page, fields, parcels)
    _by_crop(page, fields)

    unchecked = fields["reason"][fields["verdict"] == "none"].value_counts()
    if len(unchecked):
        page.section("What was not checked")
        page.table(["Reason", "Parcels"], unchecked.items())
    page.section(
        "How the reds were chosen",
        f"You allowed {false_alarms * 100:g}% of honest parcels to be red. That sets red below a "
        f"probability of {percent(verdicts.threshold, 2)} for the declared crop and those that "
        "look like it. The number of honest reds is estimated from the model's probabilities, "
        "without knowing which declarations are wrong.",
    )
    if verdicts.alike:
        names = class_names(list({crop for pair in verdicts.alike for crop in pair}))
        pairs = "; ".join(f"{names[first]} and {names[second]}" for first, second in verdicts.alike)
        page.text(f"These crops cannot be told apart here, and are at most yellow: {pairs}.")
    page.write(path)


def _visits(page: Page, fields: pd.DataFrame, parcels: Parcels) -> None:
    doubtful = np.flatnonzero(fields["verdict"].isin(["red", "yellow"]))
    if not len(doubtful):
        page.section("Visits", "No parcel is red or yellow.")
        return
    ranked = fields.iloc[doubtful].sort_values(["verdict", "doubt"], ascending=[True, False])
    first = ranked.head(MOST_VISITS)
    chosen = parcels.take(first.index.to_numpy())
    page.section(
        "Visits worth making first",
        "Reds, then yellows, each by doubt."
        + f" These are the first {len(first)} of {len(ranked):,}; the layer has them all."
        * (len(first) < len(ranked)),
    )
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
