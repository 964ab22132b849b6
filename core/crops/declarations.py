"""A register's parcels as a layer, with the declared crops if they are the season's own."""

from dataclasses import dataclass

from ..feedback import Feedback
from ..files.cells import find_column
from ..files.outputs import ResultLayer
from ..files.parcels import Parcels
from ..remote.registers import OfficialParcels
from ..terms.fields import ID, REGISTER_KEY, REGISTER_LICENCE_KEY, REGISTER_YEAR_KEY
from ..terms.language import tr
from .code_lists import with_code_list
from .preparation import code_field, decoded_fields, prepared_style, with_areas


@dataclass(frozen=True)
class Declarations:
    layer: ResultLayer
    year: int | None  # of the register
    #: The field of the season's declared crops. None if they are another year's, or not there.
    label_field: str | None

    def parcels(self) -> Parcels:
        """The parcels with the decoded crops and the source among their own fields."""
        table = self.layer.table()
        return self.layer.parcels.with_fields(table.drop_columns([ID, "area_ha", "repaired"]))


def declarations(
    official: OfficialParcels, season: int, given_year: int | None, feedback: Feedback
) -> Declarations:
    """`given_year` stands in for the register's year where the service does not state it."""
    register, parcels = official.register, official.parcels
    year = official.year or given_year
    if not year and not register.region:
        year = season
        feedback.warn(
            tr(
                "The service does not say which year its crops are, so they are taken to be those "
                "of {season}. If they are not, set --register-year.",
                season=season,
            )
        )
    feedback.info(
        tr(
            "{parcels:,} parcels of {year} from {source}. Licence: {licence}.",
            parcels=len(parcels),
            year=year or tr("an unknown year"),
            source=official.source,
            licence=register.licence,
        )
    )
    field = None
    if year == season:
        present = (find_column(parcels.fields.column_names, name) for name in register.label)
        field = next(filter(None, present), None) or code_field(parcels)
        if not field or parcels.field(field).isna().all():
            field = None
            feedback.warn(tr("The register has no field of declared crops that ParcelCrop knows."))
        else:
            parcels = with_code_list(parcels, field, register.code_list or "auto", feedback)
    elif year:
        feedback.warn(
            tr(
                "The register has not published {season}, so these are the outlines of {year}. "
                "Their crops are those of {year}, and are not used as labels.",
                season=season,
                year=year,
            )
        )
    else:
        feedback.warn(
            tr(
                "The register does not say which year it shows, so its crops are not used as "
                "labels. If you know the year, set --register-year."
            )
        )
    parcels, fields = with_areas(parcels, decoded_fields(parcels, field, None, feedback), feedback)
    fields = fields.assign(
        reg_source=official.source, reg_year=str(year or "unknown"), reg_terms=register.licence
    )
    records = {
        REGISTER_KEY: official.source,
        REGISTER_YEAR_KEY: str(year or "unknown"),
        REGISTER_LICENCE_KEY: register.licence,
    }
    return Declarations(ResultLayer(parcels, fields, prepared_style(fields), records), year, field)
