"""`sheets`, its image chips, and the true-colour scenes of `indices`."""

import base64
import re
import subprocess

import numpy as np
import parcelcrop
import pytest
import rasterio
import shapely
from affine import Affine
from parcelcrop import ParcelCropError
from parcelcrop.core.check import evidence
from parcelcrop.core.terms.curves import Curve, Range
from parcelcrop.core.terms.picture_dates import picture_days

# Writes into the title how far the fullest sheet overflows, in pixels.
MEASURE = """<style>article { content-visibility: visible !important }</style><script>
document.title = "overflow " + Math.max(...[...document.querySelectorAll("article")].map(
  sheet => sheet.lastElementChild.getBoundingClientRect().bottom
    - sheet.getBoundingClientRect().bottom + parseFloat(getComputedStyle(sheet).paddingBottom)));
</script>"""


@pytest.fixture(scope="module")
def made(make_farm, tmp_path_factory):
    """A checked map with its series, and scenes in which only parcel 1 is bright red."""
    farm = make_farm(tmp_path_factory.mktemp("farm"), count=36, step=40)
    (scenes := farm.folder / "scenes").mkdir()
    transform = Affine(10, 0, 599_950, 0, -10, 6_701_000)  # The northern row is outside.
    for date in farm.rows["date"].dt.date.unique():
        bands = np.full((5, 130, 240), 500, "uint16")
        bands[2, 90:100, 5:15], bands[3], bands[4] = 3000, 3000, 4
        grid = {"width": 240, "height": 130, "crs": 2154, "transform": transform}
        with rasterio.open(scenes / f"{date}.tif", "w", count=5, dtype="uint16", **grid) as file:
            file.write(bands)
            file.descriptions = ("B02", "B03", "B04", "B08", "SCL")
    crops = farm.layer.assign(crop=farm.layer["label"], declared=farm.layer["label"], status="ok")
    crops = crops.assign(verdict="green", doubt=0.0, reason="", farm=np.arange(36) % 2)
    crops.loc[[0, 1, 35], ["verdict", "doubt"]] = [["red", 1], ["yellow", 0.6], ["yellow", 0.7]]
    crops.loc[0, ["declared", "reason"]] = ["late", "Declared late, looks like early."]
    return {"parcels": crops, "series": farm.files()["series"], "scenes": scenes, "offset": "0"}


def titles(html):
    return re.findall(r"<h1>\w+ (.*?)</h1>", html)


def test_flagged_parcels_get_their_evidence(made, caplog):
    html = parcelcrop.sheets(**made)
    assert titles(html) == ["1", "36", "2"]
    red, outside, _ = html.split("<article")[1:]
    for text in ("not proof", "early: 11 nearby", "late (declared): 12 nearby", "two crops differ"):
        assert text in red
    assert red.count("<image") == 12
    assert "No pictures" in outside and "No scene shows 1 of" in caplog.text
    assert "<script" not in html and "http" not in html.replace("http-equiv", "")


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_the_outline_lies_on_the_parcels_pixels(made):
    html = parcelcrop.sheets(**made | {"parcels": made["parcels"].to_crs(4326)}, ids="1")
    png, outline = re.search(r'base64,(.*?)"/>\s*<path d="M(.*?)"', html).groups()
    with rasterio.MemoryFile(base64.b64decode(png)) as memory, memory.open() as file:
        red = file.read(1)
    rows, columns = np.nonzero(red == 255)
    box = shapely.LineString(np.array(outline.split(), float).reshape(-1, 2) * len(red)).bounds
    expected = (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)
    assert box == pytest.approx(expected, abs=0.1)
    assert (red[:, :5] == 0).all()  # The chip reaches beyond the scene's edge.


def test_each_sheet_prints_on_one_a4_page_whatever_its_texts(made, chromium, tmp_path, monkeypatch):
    monkeypatch.setenv("PARCELCROP_LANGUAGE", "fr")
    long = "<b>Écrit par l'agent</b> " * 200
    crops = made["parcels"].assign(farm=long, crop_note=long, crop_user=long, decided_by=long)
    crops.loc[0, ["declared", "reason"]] = long
    crops.attrs["PARCELCROP_INCOMPLETE"] = "2021-05-15"
    page, pdf = tmp_path / "sheets.html", tmp_path / "sheets.pdf"
    assert parcelcrop.sheets(**made | {"parcels": crops}, output=page)["SHEETS"] == 3
    html = page.read_text(encoding="utf-8")
    assert "<b>" not in html and "Ce que le satellite a vu" in html
    page.write_text(re.sub("<meta http-equiv.*", "", html) + MEASURE, encoding="utf-8")
    command = [*chromium, "--dump-dom", f"--print-to-pdf={pdf}", page.as_uri()]
    shown = subprocess.run(command, capture_output=True, check=True, timeout=120).stdout
    assert float(re.search(rb"<title>overflow (.*?)<", shown)[1]) < 1
    sizes = re.findall(rb"/MediaBox \[0 0 (\d+)\S* (\d+)", pdf.read_bytes())
    assert sizes == [(b"594", b"841")] * 3


def test_what_is_missing_or_too_much_is_named(made, monkeypatch, caplog):
    html = parcelcrop.sheets(parcels=made["parcels"], ids="5, 3")
    assert titles(html) == ["5", "3"]
    assert "Give --series" in caplog.text and "Give --scenes" in caplog.text
    monkeypatch.setattr(evidence, "MAX_SHEETS", 10)
    earlier = made["parcels"].copy()
    earlier.attrs["PARCELCROP_PERIOD"] = "2019-01-01/2019-10-01"
    for options, message in (
        ({"ids": "1,99"}, "no parcel 99"),
        ({"all_parcels": True}, "36 sheets"),
        ({"parcels": earlier}, "made from images of 2019"),
        ({"parcels": earlier.drop(columns="status")}, "not a crop map"),
    ):
        with pytest.raises(ParcelCropError, match=message):
            parcelcrop.sheets(**made | options)


def test_a_check_finds_the_scenes_of_the_map_that_it_starts_from(made, tmp_path):
    parcels, crops = tmp_path / "parcels.gpkg", tmp_path / "crops.gpkg"
    official = made["parcels"][["parcel_id", "label", "geometry"]]
    official.to_file(parcels, layer_metadata={"PARCELCROP_REGISTER_LICENCE": "Licence Ouverte"})
    parcelcrop.classify(scenes=made["scenes"], offset="0", parcels=parcels, output=crops)
    checked = tmp_path / "elsewhere" / "checked.gpkg"
    parcelcrop.check(series=crops, parcels=parcels, label_field="label", output=checked)
    html = parcelcrop.sheets(parcels=checked, ids="2")
    assert "<image" in html and "The curve is NDVI" in html and "Harvest year 2021" in html
    assert "Parcels: Licence Ouverte." in html


def test_pictures_are_chosen_where_crops_differ_and_around_cuts():
    days = list(range(0, 200, 10))
    own = Curve(days, [0.4 if day in (60, 130) else 0.8 for day in days])
    flat, bump = ([0.3 + rise * (day == 170) for day in days] for rise in (0, 0.4))
    ranges = [Range(days, middle, middle, middle) for middle in (flat, bump)]
    why = picture_days(own, ranges, is_grass=True)
    assert why[170] == "The two crops differ"
    assert [day for day in why if "drop" in why[day]] == [50, 60, 120, 130]
    why = picture_days(own, [], [(81, 89)], is_grass=True)
    assert (len(why), why[80], why[90]) == (6, "Before a cut", "After a cut")


def test_indices_writes_true_colour_scenes_beside_the_index(made, tmp_path):
    for _ in range(2):
        options = {"scenes": made["scenes"], "offset": "0", "true_colour": True}
        layers = parcelcrop.indices(**options, output=tmp_path)["LAYERS"]
    assert len(layers) == 16
    with rasterio.open(tmp_path / "TRUE_COLOUR_2021-01-16.tif") as file:
        red, green, blue = file.read()[:, 95, 10]
    assert red == 255 > green == blue > 0
    assert set(parcelcrop.scenes(scenes=tmp_path)["bands"].dropna()) == {"NDVI"}
