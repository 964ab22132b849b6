"""The names of the fields and records that ParcelCrop writes."""

import re
from collections.abc import Sequence

from .indices import INDICES

ID = "parcel_id"
CORRECTION = "crop_user"
FINAL_CROP = "crop_final"
NOTE = "crop_note"
DECIDED_BY, DECIDED_ON = "decided_by", "decided_on"

COPY_KEY = "parcelcrop_row"
"""The key of a copy that QGIS made of a selection. It is not one of the user's fields."""
COPY_OF = "ParcelCrop's copy of "
"""Starts the description of such a copy. The address of the original layer follows."""
COPY_NUMBER = "parcelcrop_number"
"""In such a copy, each parcel's row number in the whole layer, if that layer has no id."""

# Records in the metadata of a GeoPackage layer.
SERIES_KEY = "PARCELCROP_SERIES"  # where a map's series is, unless it is stored with the map
SCENES_KEY = "PARCELCROP_SCENES"  # where the folder of its scenes is
READING_KEY = "PARCELCROP_READING"  # what the user said about those scenes, as JSON
MODEL_KEY = "PARCELCROP_MODEL"  # where the user's model is, if it made the map
LABELS_KEY = "PARCELCROP_LABEL_FIELD"  # the field of known crops that a map was refined with
LEGEND_KEY = "PARCELCROP_LEGEND"  # where the legend of that field is
REFINED_KEY = "PARCELCROP_REFINED"  # is present if the model learnt from the map's own parcels
VERSION_KEY = "PARCELCROP_VERSION"  # the version of ParcelCrop that made a map
PERIOD_KEY = "PARCELCROP_PERIOD"  # the first and last date of its images
INCOMPLETE_KEY = "PARCELCROP_INCOMPLETE"  # the last date of a season that is cut short
START_KEY = "PARCELCROP_SEASON_START"  # the first day of its season, as month-day
ID_KEY = "PARCELCROP_ID_FIELD"  # the field that parcel_id was copied from
SEASON_KEY = "PARCELCROP_SEASON"  # a map's harvest year
REGISTER_KEY = "PARCELCROP_REGISTER"  # the publisher, address and layer of official parcels
REGISTER_YEAR_KEY = "PARCELCROP_REGISTER_YEAR"
REGISTER_LICENCE_KEY = "PARCELCROP_REGISTER_LICENCE"
CODE_LIST_KEY = "PARCELCROP_CODE_LIST"  # the national list that explained a map's known crops
CHECKSUMS_KEY = "PARCELCROP_CHECKSUMS"  # of the outlines and fields that were copied from the input
FIELDS_KEY = "PARCELCROP_FIELDS"  # the names of the fields that the run computed
MAP_KEY = "PARCELCROP_MAP"  # on a series table, the map that it was stored with

REGISTER_KEYS = (REGISTER_KEY, REGISTER_YEAR_KEY, REGISTER_LICENCE_KEY)
"""The records that credit official parcels. They pass to each map that is made of them."""

ORIGIN_KEYS = (SEASON_KEY, PERIOD_KEY, VERSION_KEY, MODEL_KEY, REFINED_KEY, *REGISTER_KEYS)
"""The records that say in a report what a map was made from."""

STATISTIC = (
    r"count|nodata|sum|min|max|range|mean|std|median|iqr|majority|minority|unique|se"
    r"|percentile_[\d.]+"
)
"""What may follow a variable's name in a column, as a regular expression."""

_VARIABLE = r"[A-Z][A-Z0-9_]*"
_BUILT_IN = "|".join([r"B\d\d|B8A", *INDICES])

# Each kind of result: the fields by which it is recognised, and a pattern of its other fields.
_RESULTS = {
    "crop confidence crop_2 conf_2 status": "crop_group|n_obs|pixels",
    "group_conf group_ok crop_final area_ha review": "",
    "group_conf group_ok": "",
    "trained crop_cv confidence": "",
    "reference fold confidence": "",
    "verdict doubt reason": "declared|decl_as|reason_code?",
    "status n_obs longest_gap": "greenup|peak|senescence|peak_value|season_days?|cycles|bare_days"
    rf"|(?=.{{10}}$)({_BUILT_IN})_.*"
    rf"|outlier|out_score|{_VARIABLE}(_({STATISTIC}))?_({STATISTIC}|amplitude|integral|sax|\d{{6,8}})",
    "land_use mowing n_cuts status n_obs": "crop_used|crop_from|first_cut|last_cut|cut_dates"
    "|cut_spans|in_period|emergence|harvest|winter",
    "NDVI_now NDVI_next NDVI_low NDVI_high lag_days status n_obs": "crop_used|crop_from|NDVI_diff"
    "|date_now|date_next|method",
    "zone n_zones NDVI_mean NDVI_diff area_ha status n_obs": "",
    "event date earliest latest confidence": "",
    "PC1 status n_obs": r"PC\d+",
    "cluster distance status n_obs": "",
    "area_ha repaired": "",
    "decl_name decl_nom decl_crop decl_group": "decl_as",
    "reg_source reg_year reg_terms": "",
    "parcel_id date status": "pixels|filled|parcel_lon|parcel_lat|lon|lat|narrow|mixed|extraction"
    rf"|({_BUILT_IN}|{_VARIABLE}_({STATISTIC}))(_filled)?",
    "date scene layout status": "tile|reason|bands|mask|scale|offset|offset_reason|clear_share"
    "|data_share|path",
    "crop parcels area_ha reliable_ha": "crop_name|(corrected|uncertain|no_crop)_ha",
    "rank verdict doubt at_stake_ha reason": "declared|crop|area_ha|latitude|longitude",
    "crop mapped_ha area_ha low_ha high_ha": "margin_ha|sampled|precision|recall",
    "draws stratum_ha stratum_n": "crop|area_ha",
    "reference": "as_.+",
    "crop parcels precision recall f1": "hectares|(precision|recall|f1)_area",
}


def result_fields(names: Sequence[str]) -> set[str]:
    """Which fields of a layer or table ParcelCrop computed. The others are the user's.

    A name counts only in the company of its own kind of result, so that a field called `reason`
    that the user added to a crop map is theirs.
    """
    found = set()
    for signature, others in _RESULTS.items():
        # A Shapefile cuts names to ten letters.
        required = {name if name in names else name[:10] for name in signature.split()}
        if required <= set(names):
            matching = {name for name in names if others and re.fullmatch(others, name)}
            if len(required | matching) > 1:
                found |= required | matching
    return found - {ID}
