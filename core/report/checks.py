"""The report of a check of declarations: what to visit, and how far to trust it."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from ..check.verdicts import Verdicts
from ..check.visits import COLUMNS, reasons
from ..crops.mapstyle import shown_names
from ..files.parcels import Parcels
from ..terms.fields import ID
from ..terms.language import number, tr
from ..terms.statuses import VERDICTS
from .maps import Fill, draw, in_metres
from .page import Page, hectares, percent
from .provenance import Provenance
from .workbook import Printout

MOST_VISITS = 100


def write_checks(
    verdicts: Verdicts,
    parcels: Parcels,
    visits: pd.DataFrame,
    false_alarms: float,
    path: Path,
    about: Provenance,
) -> None:
    """Write the report. `false_alarms` is the share that the check was run with."""
    fields, counts, names = verdicts.fields, verdicts.counts, _verdict_names()
    page = Page(
        tr("Check of declared crops"),
        tr(
            "Each parcel was checked by a model that never saw its declaration. A red parcel is "
            "worth a visit, but it is not proof of a wrong declaration."
        ),
    )
    false_reds = tr("about {count:,.0f}", count=verdicts.false_reds)
    page.figures(
        {names["red"]: counts["red"], tr("False alarms among the red"): false_reds}
        | {names[verdict]: counts[verdict] for verdict in ("yellow", "green", "none")}
    )
    if counts["red"] and verdicts.false_reds > counts["red"] / 2:
        page.warning(
            tr(
                "About {false:,.0f} of the {red:,} red parcels may be false alarms, so expect many "
                "visits to confirm the declaration.",
                false=verdicts.false_reds,
                red=counts["red"],
            )
        )
    if (shapes := in_metres(parcels)) is not None:
        fills = [Fill(tr(t.english), t.colour, key == "red") for key, t in VERDICTS.items()]
        page.section(tr("Map"))
        page.map(draw(shapes, pd.Index(VERDICTS).get_indexer(fields["verdict"]), fills))
    _add_visits(page, visits)
    _add_crops(page, fields)

    unchecked = fields.loc[fields["verdict"] == "none", ["reason", "reason_code", "declared"]]
    if len(unchecked):
        page.section(tr("What was not checked"))
        sentences = pd.Series(reasons(pa.Table.from_pandas(unchecked)))
        page.table([tr("Reason"), tr("Parcels")], sentences.value_counts().items())
    page.section(
        tr("How the red parcels were chosen"),
        tr(
            "You allowed {allowed:g}% of the correctly declared parcels to be red. A parcel is "
            "therefore red if its declared crop and the crops similar to it have a probability "
            "under {threshold:.2%} together. The number of false alarms is an estimate from the "
            "model's probabilities.",
            allowed=false_alarms * 100,
            threshold=verdicts.threshold,
        ),
    )
    if verdicts.similar:
        crops = shown_names(list({crop for pair in verdicts.similar for crop in pair}))
        pairs = (tr("{a} and {b}", a=crops[a], b=crops[b]) for a, b in verdicts.similar)
        page.text(
            tr(
                "These crops cannot be told apart here, so mixing them up is never red: {pairs}.",
                pairs="; ".join(pairs),
            )
        )
    page.write(path, about)


def visits_printout(visits: pd.DataFrame) -> Printout:
    """The list of visits as people read it."""
    has_farms = len(visits.columns) > len(COLUMNS)
    columns = {tr("Farm"): visits.iloc[:, 0].astype("string").fillna("")} if has_farms else {}
    columns |= {
        tr("Rank"): visits["rank"],
        tr("Parcel"): visits[ID].astype(str),
        tr("Verdict"): visits["verdict"].map(_verdict_names()),
        tr("Reason"): visits["reason"],
        tr("Doubt"): [_doubt(doubt) for doubt in visits["doubt"]],
    }
    if visits["area_ha"].notna().any():
        columns |= {tr("Hectares"): visits["area_ha"], tr("At stake (ha)"): visits["at_stake_ha"]}
    if visits["latitude"].notna().any():
        positions = visits[["latitude", "longitude"]].to_numpy()
        columns[tr("Latitude, longitude")] = [position_text(*place) for place in positions]
    notes = [
        tr(
            "Red parcels rank before yellow ones, each by the hectares at stake: the area times "
            "the doubt."
        )
    ]
    if has_farms:
        notes.append(tr("The farms with the most red hectares at stake come first."))
    return Printout(tr("Visits"), notes, list(columns), list(zip(*columns.values(), strict=True)))


def position_text(latitude: float, longitude: float) -> str:
    """A position as a navigation app takes it, with decimal points in any language."""
    return f"{latitude:.5f}, {longitude:.5f}" if np.isfinite(latitude) else ""


def _verdict_names() -> dict[str, str]:
    colours = {"red": tr("Red"), "yellow": tr("Yellow"), "green": tr("Green")}
    return colours | {"none": tr("Not checked")}


def _doubt(doubt: float) -> str:
    """Never 100%, which no model can know."""
    return f"> {number(0.99, '.0%')}" if doubt > 0.99 else percent(doubt)


def _add_visits(page: Page, visits: pd.DataFrame) -> None:
    if not len(visits):
        page.section(tr("Visits"), tr("No parcel is red or yellow."))
        return
    first = visits_printout(visits.head(MOST_VISITS))
    page.section(tr("Visits worth making first"), " ".join(first.notes))
    if len(visits) > MOST_VISITS:
        page.text(
            tr(
                "These are the first {shown} of {count:,}. The list of visits has them all.",
                shown=MOST_VISITS,
                count=len(visits),
            )
        )
    rows = ([hectares(v) if isinstance(v, float) else v for v in row] for row in first.rows)
    page.table(first.header, rows)


def _add_crops(page: Page, fields: pd.DataFrame) -> None:
    table = pd.crosstab(fields["declared"], fields["verdict"])
    table = table.reindex(columns=list(VERDICTS), fill_value=0)
    table = table.loc[table.sum(axis=1).sort_values(ascending=False).index]
    names = shown_names(list(table.index)).values()
    page.section(tr("By declared crop"))
    page.table(
        [tr("Declared crop"), *_verdict_names().values()],
        ([name, *row] for name, row in zip(names, table.to_numpy(), strict=True)),
    )
