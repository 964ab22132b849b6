import contextlib
import json
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from parcelcrop.core.errors import ParcelCropError
from parcelcrop.core.imagery import layouts, names
from parcelcrop.core.imagery.sensors import SENTINEL_2
from parcelcrop.core.imagery.variables import parse_variables, variable
from parcelcrop.core.remote import stac
from pytest import approx

PIXEL = {"B02": 0.04, "B03": 0.08, "B04": 0.05, "B05": 0.1, "B08": 0.4, "B11": 0.2}
PIXEL = {name: np.float32([value]) for name, value in PIXEL.items()}


@pytest.mark.parametrize(
    ("name", "expected"),
    {
        "NDVI": 35 / 45,
        "GRVI": 3 / 13,
        "NDWI_GREEN": -32 / 48,
        "NDWI_SWIR": 20 / 60,
        "EVI": 0.875 / 1.4,
        "SAVI": 0.525 / 0.95,
        "NDRE": 30 / 50,
        "BSI": -19 / 69,
        "b4": 0.05,
        "x = -nir^2 + max(B2, B03) * sqrt(4) / abs(-2)": -0.08,
    }.items(),
)
def test_values(name, expected):
    (parsed,) = pickle.loads(pickle.dumps(parse_variables([name])))
    result = parsed.compute(PIXEL)
    assert result.dtype == np.float32 and result[0] == approx(expected, abs=1e-6)


def test_negative_reflectance_gives_a_bounded_index_or_none():
    red, nir = np.float32([-0.01, -0.01, -0.02, 0]), np.float32([0.3, 0.01, -0.01, 0])
    result = variable("NDVI").compute({"B04": red, "B08": nir})
    np.testing.assert_array_equal(result, [1, np.nan, np.nan, np.nan])


def test_a_formula_uses_indices_ready_made_or_not_and_earlier_formulas():
    _, twice = parse_variables([], "gap = 1 - NDVI; twice = 2 * gap")
    assert twice.needs({"B04", "B08", "B11"}) == twice.bands == ("B04", "B08")
    assert twice.needs({"NDVI"}) == ("NDVI",) and twice.needs({"B04"}) is None
    assert twice.compute({"NDVI": np.float32([0.75])}) == 0.5


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("a = __import__('os')", "cannot be read"),
        ("a = B04.real", "cannot be read"),
        ("a = 0,5 * B04", "decimal point"),
        ("a = B13", "'B13' is neither"),
        ("a = NDWI", "NDWI_GREEN.*NDWI_SWIR"),
        ("../a = B04", "cannot name"),
        ("ndvi = B08", "is taken"),
        ("a = 1", "no band"),
        ("a = " + "B04+" * 200 + "1", "limit is 500"),
        ("a = " + "-" * 400 + "B04", "steps deep"),
        ("a0 = B4;" + ";".join(f"a{n + 1} = a{n} + a{n}" for n in range(40)), "500 steps"),
    ],
)
def test_refused_formulas(formula, message):
    with pytest.raises(ParcelCropError, match=message):
        parse_variables([], formula)


OPERANDS = st.sampled_from(["B04", "B08", "NDVI", "0", "1e308", "-9", "0.5"])
FORMULAS = st.recursive(
    OPERANDS,
    lambda part: (
        st.builds("({}{}{})".format, part, st.sampled_from("+-*/^"), part)
        | st.builds("{}({})".format, st.sampled_from(["log", "exp", "sqrt", "min"]), part)
    ),
    max_leaves=8,
)


@pytest.mark.filterwarnings("error")
@given(FORMULAS | st.text(max_size=30))
def test_any_formula_is_refused_or_gives_no_infinity(formula):
    values = dict.fromkeys(SENTINEL_2.bands, np.float32([0, -0.1, 0.5, np.nan]))
    with contextlib.suppress(ParcelCropError):
        for parsed in parse_variables([], f"x = {formula}"):
            result = parsed.compute(values)
            assert result.shape == (4,) and not np.isinf(result).any()


@pytest.mark.parametrize(
    ("name", "band", "date"),
    [
        ("L2A_T31TEJ_20180123T104329_B8A_20m", "B8A", "2018-01-23"),
        ("Red_River_2021_05_01_b3", "B03", "2021-05-01"),
        ("20210501103021 red-edge-2", "B06", "2021-05-01"),
        ("farm_NDWI_SWIR_2021.05.01", "NDWI_SWIR", "2021-05-01"),
        ("NDVI_B08_B04_20211301", "NDVI", "None"),
        ("S2B_A013590_120210501_band11", "B11", "None"),
    ],
)
def test_names(name, band, date):
    assert (names.layers_in(name)[-1], str(names.date_in(name))) == (band, date)


JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.floats()
    | st.integers()
    | st.sampled_from(["", "04.00", "2021-05-01"]),
    lambda part: (
        st.lists(part, max_size=2)
        | st.dictionaries(st.sampled_from(["scale", "offset", "href", "type", "coordinates"]), part)
    ),
    max_leaves=5,
)


def some_of(*keys, values=JSON):
    return st.fixed_dictionaries({}, optional=dict.fromkeys(keys, values))


@settings(max_examples=60)
@given(
    some_of("datetime", "s2:processing_baseline", "processing:version", "grid:code"),
    some_of(
        "red",
        "scl",
        values=some_of("href", "raster:bands", "raster:scale", "raster:offset", "alternate"),
    ),
    JSON,
)
def test_any_stac_item_gives_a_usable_scale_or_none(properties, assets, geometry):
    text = json.dumps({"id": "x", "properties": properties, "assets": assets, "geometry": geometry})
    (item,) = layouts.stac_items(text)
    product = layouts.stac_product(item)
    assert 1 <= (product.divisor or 1) <= 1e6 and abs(product.offset or 0) <= 1e6
    stac.remote_scene(item, str)


@given(
    st.text(max_size=8) | st.floats().map(str),
    st.text("-0123456789x<", max_size=6),
    st.none() | st.integers(0, 200),
)
def test_any_product_metadata_gives_a_usable_scale_or_none(divisor, offset, cut):
    xml = (
        f"<a><PROCESSING_BASELINE>{divisor}</PROCESSING_BASELINE>"
        f"<BOA_QUANTIFICATION_VALUE>{divisor}"
        f'</BOA_QUANTIFICATION_VALUE><BOA_ADD_OFFSET band_id="3">{offset}</BOA_ADD_OFFSET></a>'
    )
    product = layouts.safe_product(xml[:cut])
    assert product is None or 1 <= product.divisor <= 1e6


def test_product_metadata_is_parsed_as_xml_but_entities_are_not_expanded():
    xml = (
        "<a><!-- <QUANTIFICATION_VALUE>5</QUANTIFICATION_VALUE> -->"
        "<QUANTIFICATION_VALUE>{}</QUANTIFICATION_VALUE>"
        "<RADIO_ADD_OFFSET unit='none' band_id='8'>-900</RADIO_ADD_OFFSET></a>"
    )
    product = layouts.safe_product(xml.format(1000))
    assert (product.divisor, product.band_offsets) == (1000, {"B8A": -900})
    assert layouts.safe_product('<!DOCTYPE a [<!ENTITY n "1000">]>' + xml.format("&n;")) is None
