"""What `evaluate` reports about a random sample: how it was drawn, and the areas that it gives."""

from pathlib import Path

from ..crops.area_estimates import AreaEstimate
from ..crops.mapstyle import colours, shown_names
from ..files.outputs import ResultLayer
from ..terms.language import tr
from .page import MUTED, Page, hectares, percent
from .provenance import Provenance


def write_design(sample: ResultLayer, seed: int, path: Path, about: Provenance) -> None:
    """Write the record of a draw."""
    page = Page(
        tr("Sample to visit"),
        tr(
            "Visit every parcel of the sample, and write its crop in the field crop_seen. Then "
            "evaluate that layer to get each crop's hectares with a 95% interval."
        ),
    )
    fields = sample.fields
    page.figures({tr("Parcels"): len(fields), tr("Draws"): fields["draws"].sum()})
    page.warning(
        tr(
            "Do not replace a parcel that is hard to reach, and do not look at its mapped crop "
            "before you judge it. Either would bias the estimates."
        )
    )
    page.section(
        tr("How it was drawn"),
        tr(
            "Within each mapped crop, parcels were drawn at random in proportion to their area, "
            "with the seed {seed}. A parcel that was drawn several times needs one visit.",
            seed=seed,
        ),
    )
    strata = fields.groupby(fields["crop"].astype("string").fillna("")).agg(
        area=("stratum_ha", "first"), draws=("draws", "sum"), parcels=("draws", "size")
    )
    names = shown_names([crop for crop in strata.index if crop]) | {"": tr("No crop given")}
    ordered = strata.sort_values("area", ascending=False).itertuples()
    page.table(
        [tr("Crop"), tr("Mapped (ha)"), tr("Draws"), tr("Parcels")],
        ([names[crop], hectares(area), *counts] for crop, area, *counts in ordered),
    )
    page.write(path, about)


def add_areas(page: Page, estimate: AreaEstimate) -> None:
    """Add the section on estimated areas."""
    table = estimate.table
    crops = table["crop"].tolist()
    names = list(shown_names(crops).values())
    page.section(
        tr("Estimated areas"),
        tr(
            "The sample corrects the mapped hectares for the map's errors, by the stratified "
            "estimator of Olofsson et al. (2014). By the same estimate, {accuracy:.1%} of the area "
            "has the right crop, give or take {margin:.1%}.",
            accuracy=estimate.accuracy,
            margin=estimate.accuracy_margin,
        ),
    )
    for warning in estimate.warnings:
        page.warning(warning)
    above, below = table["high_ha"] - table["area_ha"], table["area_ha"] - table["low_ha"]
    estimated = {
        "name": tr("Estimated, with its 95% interval"),
        "x": table["area_ha"],
        "error_x": {"array": above, "arrayminus": below, "color": "#1f2a24"},
        "marker": {"color": list(colours(crops).values())},
    }
    mapped = {
        "name": tr("Mapped (ha)"),
        "x": table["mapped_ha"],
        "y": names,
        "mode": "markers",
        "marker": {"color": MUTED, "symbol": "diamond", "size": 9, "line": {"width": 1}},
    }
    page.chart(
        [estimated | {"type": "bar", "orientation": "h", "y": names}, mapped],
        x=tr("Hectares"),
        y={"type": "category", "autorange": "reversed"},
        height=130 + 28 * len(crops),
        legend={"orientation": "h", "y": 1, "yanchor": "bottom"},
    )
    header = [tr("Crop"), tr("Mapped (ha)"), tr("Estimated (ha)"), tr("95% interval")]
    page.table(
        [*header, tr("Found in the sample"), tr("Precision"), tr("Recall")],
        (
            [
                name,
                hectares(row.mapped_ha),
                hectares(row.area_ha),
                f"{hectares(row.low_ha)} – {hectares(row.high_ha)}",
                row.sampled,
                percent(row.precision, 1),
                percent(row.recall, 1),
            ]
            for name, row in zip(names, table.itertuples(), strict=True)
        ),
    )
    page.text(
        tr(
            "The other figures of this report count the parcels of the sample as they are. In a "
            "stratified sample they give rare crops more weight than they have on the map."
        )
    )
