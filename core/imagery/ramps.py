"""QGIS styles for index rasters. A variable has the same colours on every date."""

from xml.etree.ElementTree import Element, SubElement, tostring  # nosec B405

import numpy as np

_GREENING = ("#8c510a", "#d8b365", "#f1f0b4", "#78c679", "#00552e")
_WETTING = ("#8c510a", "#d8b365", "#f5f5f5", "#67a9cf", "#08519c")
_NEUTRAL = ("#440154", "#3b528b", "#21918c", "#5ec962", "#fde725")
_RAMPS = {
    "NDVI": (0.0, 0.9, _GREENING),
    "GRVI": (-0.25, 0.45, _GREENING),
    "NDWI_GREEN": (-0.8, 0.4, _WETTING),
    "NDWI_SWIR": (-0.4, 0.6, _WETTING),
    "EVI": (0.0, 0.9, _GREENING),
    "SAVI": (0.0, 0.8, _GREENING),
    "NDRE": (0.0, 0.7, _GREENING),
    "BSI": (-0.5, 0.3, _GREENING[::-1]),
}


def raster_style(name: str, sample: np.ndarray) -> str:
    """QML for one variable. Bands and formulas are stretched over `sample`, which may hold NaN."""
    if name in _RAMPS:
        low, high, colours = _RAMPS[name]
    else:
        known = sample[np.isfinite(sample)]
        low, high = np.percentile(known, (2, 98)).tolist() if known.size else (0.0, 1.0)
        high, colours = high if high > low else low + 1, _NEUTRAL
    root = Element("qgis", version="3.40.0", styleCategories="Symbology")
    renderer = SubElement(
        SubElement(root, "pipe"),
        "rasterrenderer",
        type="singlebandpseudocolor",
        band="1",
        opacity="1",
        classificationMin=f"{low:g}",
        classificationMax=f"{high:g}",
    )
    shader = SubElement(
        SubElement(renderer, "rastershader"),
        "colorrampshader",
        colorRampType="INTERPOLATED",
        minimumValue=f"{low:g}",
        maximumValue=f"{high:g}",
        clip="0",
    )
    for value, colour in zip(np.linspace(low, high, len(colours)), colours, strict=True):
        SubElement(
            shader, "item", value=f"{value:g}", label=f"{value:.3g}", color=colour, alpha="255"
        )
    return tostring(root, encoding="unicode")
