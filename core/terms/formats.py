"""The file formats that layers are written in."""

DRIVERS = {
    ".gpkg": "GPKG",
    ".parquet": None,
    ".csv": None,
    ".xlsx": "XLSX",
    ".shp": "ESRI Shapefile",
    ".geojson": "GeoJSON",
    ".fgb": "FlatGeobuf",
}
"""The formats that layers are written in, with GDAL's driver where GDAL writes them."""

GEOMETRY_ONLY = (".shp", ".fgb")
