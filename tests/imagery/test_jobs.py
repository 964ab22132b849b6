from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import pytest
import rasterio
from parcelcrop.core.errors import ParcelCropError
from pytest import approx

NORTH_HALF = np.repeat([[1], [0]], 6, axis=0) * np.ones(12, int)


def pixels(path):
    with rasterio.open(path) as file:
        return file.read(1)


def cut_short(root):
    path = next(root.rglob("*B08*"))
    path.write_bytes(path.read_bytes()[:-20])


def test_unsigned_bands_give_negative_ndvi_and_a_zero_sum_no_value(safe, run, tmp_path):
    safe("20210122", "0214", 2000, 1000)
    root = safe("20220413", "0400", [[900, 1000, 1500]], [[1100, 1000, 2500]])
    old, new = run("indices", scenes=root.parent, output=tmp_path / "out")["LAYERS"]
    assert pixels(old) == approx(np.full((12, 12), -1 / 3))
    np.testing.assert_allclose(pixels(new), [[np.nan, np.nan, 0.5]], rtol=1e-6)


def test_rasters_equal_the_plain_arithmetic_across_blocks(loose, run, tmp_path):
    random = np.random.default_rng(0)
    red, nir = random.integers(1, 5000, (2, 600, 1100))
    edge, classes = random.integers(1, 5000, (300, 550)), random.choice([4, 9], (300, 550))
    classes[:256, :256] = 9
    folder = loose("20210501", red, nir, classes)
    loose("20210501", edge, edge, None, name="T31TEJ_{date}_B05.tif", pixel=20)
    options = {"variables": "NDVI,NDRE", "formula": "ratio = B08 / B04", "output": tmp_path / "out"}
    layers = run("indices", scenes=folder, **options)["LAYERS"]
    edge, clear = (np.kron(a, np.ones((2, 2))) for a in (edge, classes == 4))
    expected = (nir - red) / (nir + red), (nir - edge) / (nir + edge), nir / red
    for layer, values in zip(layers, expected, strict=True):
        np.testing.assert_allclose(pixels(layer), np.where(clear, values, np.nan), 1e-5, 1e-6)
        assert "singlebandpseudocolor" in Path(layer).with_suffix(".qml").read_text()
    with rasterio.open(layers[0]) as file:
        assert file.compression and np.isnan(file.nodata) and file.crs == "EPSG:32631"
    assert Path(layers[2]).name == "RATIO_2021-05-01.tif"


def test_clipping_to_parcels_in_another_crs(loose, parcels, run, tmp_path):
    layer = parcels((21, 21, 39, 39), (61, 61, 79, 79), crs="EPSG:2154")
    folder = loose("20210501", 400, 3600)
    (made,) = run("indices", scenes=folder, parcels=layer, output=tmp_path / "out")["LAYERS"]
    with rasterio.open(made) as file:
        assert tuple(file.bounds) == (500_020, 4_899_920, 500_080, 4_899_980)
    assert np.isfinite(pixels(made)).sum() == 8 and np.nanmean(pixels(made)) == approx(0.8)


def test_two_halves_of_a_day_make_one_raster_and_reach_both_parcels(safe, parcels, run, tmp_path):
    for made, half in (("20240101T000000", NORTH_HALF), ("20240102T000000", 1 - NORTH_HALF)):
        root = safe("20220413", "0400", 1400 * half, 4600 * half, 4 * half[::2, ::2], made=made)
    (made,) = run("indices", scenes=root.parent, output=tmp_path / "out")["LAYERS"]
    assert pixels(made) == approx(np.full((12, 12), 0.8))
    layer, output = parcels((0, 0, 50, 50), (0, 70, 50, 120)), tmp_path / "series.csv"
    run("extract", scenes=root.parent, parcels=layer, variables="NDVI", buffer=0, output=output)
    assert pd.read_csv(output)[["pixels", "NDVI_median"]].to_numpy() == approx(
        np.array([[25, 0.8]] * 2)
    )


def test_two_zones_and_two_baselines_give_one_value(safe, parcels, run, tmp_path):
    safe("20190501", "0211", 500, 3600)
    safe("20190501", "0500", 1400, 4600)
    wide = np.ones((60, 60))
    place = {"tile": "30TYP", "crs": "EPSG:32630", "origin": (978_800, 4_917_800)}
    root = safe("20190501", "0500", 1400 * wide, 4600 * wide, 4 * wide[::2, ::2], **place)
    layer, output = parcels((10, 10, 110, 110)), tmp_path / "series.csv"
    assert (
        len(run("indices", scenes=root.parent, parcels=layer, output=tmp_path / "out")["LAYERS"])
        == 2
    )
    run("extract", scenes=root.parent, parcels=layer, variables="NDVI", buffer=0, output=output)
    (row,) = pd.read_csv(output).itertuples()
    assert row.NDVI_median == approx(0.8) and row.pixels == approx(100, abs=4)


@pytest.mark.parametrize("job", ["scenes", "indices", "extract"])
def test_damaged_and_empty_scenes_are_named_and_the_run_ends(
    job, safe, loose, parcels, run, log, tmp_path
):
    safe("20220401", "0400", 1400, 4600)
    cut_short(safe("20220402", "0400", 1400, 4600))
    safe("20220403", "0400", 0, 0, 0)
    folder = loose("20210404", 400, 3600, name="loose/{date}_{band}.tif")
    cut_short(folder / "loose")
    options = {"output": tmp_path / ("out" if job == "indices" else "out.csv")}
    if job == "extract":
        options |= {"parcels": parcels((10, 10, 110, 110)), "variables": "NDVI"}
    assert Path(run(job, scenes=folder, **options)["OUTPUT"]).exists()
    said = "\n".join(
        line for line in log if "Reflectance offset" not in line and "Found " not in line
    )
    assert all(day in said for day in ("20220402", "20220403", "20210404"))
    assert "20220401" not in said


def test_failed_indices_leave_nothing(loose, parcels, run, tmp_path):
    folder = loose("20210501", 5000, 5000, scl=9)
    for options, message in (
        ({}, "No scene has a clear pixel"),
        ({"variables": "BSI"}, "BSI needs B02, B04, B08, B11"),
        ({"parcels": parcels((9000, 0, 9100, 100))}, "outside the imagery"),
    ):
        with pytest.raises(ParcelCropError, match=message):
            run("indices", scenes=folder, output=tmp_path / "out", **options)
    assert {path.name for path in tmp_path.iterdir()} == {"scenes", "parcels.gpkg"}


def test_index_rasters_can_be_read_back_but_not_overwritten_by_themselves(
    loose, run, read, tmp_path
):
    layers = run("indices", scenes=loose("20210501", 400, 3600), output=tmp_path / "out")["LAYERS"]
    assert read(tmp_path / "out")[0].values["NDVI"].mean() == approx(0.8)
    with pytest.raises(ParcelCropError, match="would be replaced"):
        run("indices", rasters=layers, output=tmp_path / "out")


def test_scenes_table(loose, raster, run, tmp_path):
    loose("20210401", 400, 3600)
    loose("20210411", 400, 3600, np.repeat([[0, 4, 9]], 2, axis=1).repeat(6, axis=0))
    loose("20210421", 400, 3600, 9)
    loose("20210511", 400, 3600)
    folder = loose("20230101", 2500, 3000, 5)
    raster(folder / "dem.tif", 100)
    result = run("scenes", scenes=folder, output=tmp_path / "scenes.csv")
    table = pd.read_csv(result["OUTPUT"])
    assert table.status.tolist() == ["used"] * 4 + ["unsettled", "skipped"]
    assert table.clear_share[:4].tolist() == [1, 0.5, 0, 1] and table.data_share[1] == 0.667
    assert table.loc[0, ["tile", "bands", "offset"]].tolist() == ["31TEJ", "B04 B08", 0]
    assert "dark pixels" in table.offset_reason[0] and "--offset" in table.reason[4]
    assert result["LONGEST_GAP"] == 30


def test_scenes_on_real_products(data, run, tmp_path):
    result = run("scenes", scenes=data / "imagery/fr-herault-2018", output=tmp_path / "s.csv")
    table = pd.read_csv(result["OUTPUT"]).set_index("date")
    assert table.reason.dropna().to_dict() == {"2018-02-12": "it holds no data"}
    assert len(table) == 10 and result["LONGEST_GAP"] == 80


def test_the_sample_is_a_cloudy_season_that_can_be_made_again(run, read, tmp_path):
    result = run("sample", output=tmp_path)
    first = Path(min(Path(result["SCENES"]).iterdir())).read_bytes()
    run("sample", output=tmp_path)
    assert Path(min(Path(result["SCENES"]).iterdir())).read_bytes() == first
    layer, found = geopandas.read_file(result["PARCELS"]), read(result["SCENES"])
    assert layer.is_valid.all() and layer.declared.value_counts().min() >= 20
    assert (layer.declared != layer.claimed).sum() == 5
    assert len(found) == 30 and all(len(f.values) == 10 for f in found)
    assert 0.05 < np.mean([f.sky == 1 for f in found]) < 0.3


def test_the_sample_never_replaces_a_users_parcels(parcels, run, tmp_path):
    before = parcels((0, 0, 50, 50)).read_bytes()
    with pytest.raises(ParcelCropError, match="not part of a sample"):
        run("sample", output=tmp_path)
    assert (tmp_path / "parcels.gpkg").read_bytes() == before


@pytest.mark.parametrize("edit", ["value", "outline", "deleted parcel"])
def test_the_sample_never_replaces_a_users_edits(run, tmp_path, edit):
    path = Path(run("sample", output=tmp_path)["PARCELS"])
    layer = geopandas.read_file(path)
    if edit == "value":
        layer.loc[3, "claimed"] = "seen in May"
    elif edit == "outline":
        layer.loc[3, "geometry"] = layer.geometry[3].buffer(-1)
    else:
        layer = layer.drop(3)
    layer.to_file(path, layer="parcels", layer_metadata={"simulated": "yes"})
    before = path.read_bytes()
    with pytest.raises(ParcelCropError, match="or was edited"):
        run("sample", output=tmp_path)
    assert path.read_bytes() == before


@pytest.mark.parametrize("is_raster", [True, False])
def test_indices_never_replaces_a_users_file(safe, raster, run, tmp_path, is_raster):
    scenes = safe("20210122", "0214", 1000, 2000).parent
    (tmp_path / "out").mkdir()
    own = tmp_path / "out" / "NDVI_2021-01-22.tif"
    raster(own, np.ones((4, 4))) if is_raster else own.write_text("notes")
    before = own.read_bytes()
    with pytest.raises(ParcelCropError, match="not written by ParcelCrop"):
        run("indices", scenes=scenes, variables="SAVI,NDVI", output=own.parent)
    assert [path.read_bytes() for path in own.parent.iterdir()] == [before]


def test_indices_replaces_its_own_files_but_not_a_style_saved_in_qgis(safe, run, tmp_path):
    options = {"scenes": safe("20210122", "0214", 1000, 2000).parent, "output": tmp_path / "out"}
    layers = run("indices", formula="A = B08; C = B08", **options)["LAYERS"]
    saved, ours = (Path(layer).with_suffix(".qml") for layer in layers)
    saved.write_text(style := "<!DOCTYPE qgis>\n<qgis/>")
    earlier = ours.read_text()
    run("indices", formula="A = B04; C = B04", **options)
    assert pixels(layers[0]) == approx(np.full((12, 12), 0.1))
    assert saved.read_text() == style
    assert ours.read_text() != earlier


def test_a_disk_that_fills_as_a_raster_closes_leaves_nothing(
    loose, parcels, run, full_disk, tmp_path
):
    red = np.random.default_rng(0).integers(1, 900, (600, 600))
    folder = loose("20210501", red, red + 3000, np.full((300, 300), 4))
    layer = parcels((3000, 3000, 5900, 5900))
    with full_disk(), pytest.raises(ParcelCropError, match="disk has room"):
        run("indices", scenes=folder, parcels=layer, output=tmp_path / "out")
    assert {path.name for path in tmp_path.iterdir()} == {"scenes", "parcels.gpkg"}
