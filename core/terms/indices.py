"""The spectral indices that users can ask for by name."""

INDICES = {
    "NDVI": ("(B08 - B04) / (B08 + B04)", 1.0),
    "GRVI": ("(B03 - B04) / (B03 + B04)", 1.0),
    "NDWI_GREEN": ("(B03 - B08) / (B03 + B08)", 1.0),
    "NDWI_SWIR": ("(B08 - B11) / (B08 + B11)", 1.0),
    "EVI": ("2.5 * (B08 - B04) / (B08 + 6 * B04 - 7.5 * B02 + 1)", 2.0),
    "SAVI": ("1.5 * (B08 - B04) / (B08 + B04 + 0.5)", 1.5),
    "NDRE": ("(B08 - B05) / (B08 + B05)", 1.0),
    "BSI": ("(B11 + B04 - B08 - B02) / (B11 + B04 + B08 + B02)", 1.0),
}
"""Each index as a ratio of reflectances, and the size that it cannot pass in either sign."""
