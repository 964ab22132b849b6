"""The names of the fields and records that the engine writes and QGIS reads."""

ID = "parcel_id"
COPY_KEY = "parcelcrop_row"
"""The key of a copy that QGIS made of a selection: it is not one of the user's fields."""
SERIES_KEY = "PARCELCROP_SERIES"
SEASON_KEY = "PARCELCROP_SEASON"
