"""`sheets`: a printable page of evidence for each parcel."""

from ..check.evidence import choose_parcels, gather_evidence
from ..check.visits import farm_values
from ..crops.cropmap import original_records
from ..errors import ParcelCropError
from ..feedback import Feedback
from ..files.parcels import Parcels, read_parcels
from ..files.paths import replacing
from ..imagery.catalog import find_scenes
from ..imagery.chips import Chips
from ..jobs import records
from ..jobs.options import Frame, Result
from ..jobs.sheets import Sheets
from ..report.provenance import Provenance
from ..report.sheets import sheets_html
from ..series.joining import join, read_parcels_of
from ..series.reading import read_series
from ..series.table import Series
from ..terms.fields import ID_KEY, PERIOD_KEY
from ..terms.language import tr
from ._inputs import scenes_of


def run(job: Sheets, feedback: Feedback) -> Result:
    given = whole = read_parcels(job.parcels)
    source, recorded = records.original(job.parcels), original_records(job.parcels)
    if source != job.parcels and source.path.is_file():  # QGIS gave a selection, or edits.
        whole = read_parcels(source)
    farms = farm_values(given, job.group_field)
    rows = choose_parcels(
        given, job.ids, job.all_parcels or len(given) < len(whole), farms, feedback
    )
    period = recorded.get(PERIOD_KEY, "")
    series = _read_series(job, whole, recorded.get(ID_KEY), feedback)
    chips = _find_chips(job, period, feedback.part(0.1, 0.2))
    evidence = gather_evidence(
        given.take(rows), whole, series, chips, period, feedback.part(0.2, 0.85)
    )
    about = Provenance.of_map(job, recorded)
    html = sheets_html(
        evidence,
        whole,
        farms if farms is None else farms.iloc[rows],
        recorded,
        about,
        feedback.part(0.85, 1),
    )
    if not job.output:
        return {"OUTPUT": html}
    with replacing(job.output) as draft:
        draft.write_text(html, encoding="utf-8")
    return {"OUTPUT": str(job.output), "SHEETS": len(rows)}


def _read_series(
    job: Sheets, whole: Parcels, id_field: str | None, feedback: Feedback
) -> Series | None:
    """The series of the whole map, in the order of its parcels."""
    source = job.series and records.as_series(job.series)
    if not source and not isinstance(whole.source, Frame):
        named = records.with_name(whole.source)
        source = records.series_behind(named, records.metadata(named))
    if not source or not source.path.exists():
        feedback.warn(
            tr("The series of this map was not found, so the sheets have no curve. Give --series.")
        )
        return None
    return join(*read_parcels_of(read_series(source, id_field, feedback), whole.source, id_field))


def _find_chips(job: Sheets, period: str, feedback: Feedback) -> Chips | None:
    imagery = scenes_of(job)
    if not imagery or (imagery.folder and not imagery.folder.is_dir()):
        feedback.warn(
            tr(
                "The scenes of this map were not found, so the sheets have no pictures. "
                "Give --scenes."
            )
        )
        return None
    try:
        return Chips(find_scenes(imagery, feedback), period)
    except ParcelCropError as error:
        if job.imagery.is_given:
            raise
        feedback.warn(tr("The sheets have no pictures. {reason}", reason=error))
        return None
