"""How the rasters of `indices` look in QGIS, and when its temporal controller shows each."""

import datetime
from xml.etree.ElementTree import Element, SubElement, tostring  # nosec B405

import numpy as np

from .colours import TRUE_COLOUR_RASTER

# The range and the colours of each index, which are the same on every date.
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

#: How each of our styles starts, in any release. QGIS starts its own with a DOCTYPE.
STYLE_START = b'<qgis version="3.40.0" styleCategories="Symbology'


def raster_style(name: str, sample: np.ndarray, start: datetime.date, end: datetime.date) -> str:
    """QML for a variable's raster, which stands for the days from `start` to just before `end`.

    Bands and formulas are stretched over `sample`, which may hold NaN.
    """
    root = Element("qgis", version="3.40.0", styleCategories="Symbology|Temporal")
    period = SubElement(SubElement(root, "temporal", enabled="1", mode="0"), "fixedRange")
    SubElement(period, "start").text = f"{start}T00:00:00Z"
    SubElement(period, "end").text = f"{end - datetime.timedelta(1)}T23:59:59Z"
    pipe = SubElement(root, "pipe")
    if name == TRUE_COLOUR_RASTER.name:
        bands = {"redBand": "1", "greenBand": "2", "blueBand": "3"}
        SubElement(pipe, "rasterrenderer", bands, type="multibandcolor", opacity="1")
    else:
        _add_ramp(pipe, name, sample)
    return tostring(root, encoding="unicode")


def _add_ramp(pipe: Element, name: str, sample: np.ndarray) -> None:
    if name in _RAMPS:
        low, high, colours = _RAMPS[name]
    else:
        known = sample[np.isfinite(sample)]
        low, high = np.percentile(known, (2, 98)).tolist() if known.size else (0.0, 1.0)
        high, colours = high if high > low else low + 1, _NEUTRAL
    renderer = SubElement(
        pipe,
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
