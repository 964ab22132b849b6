import geopandas
import numpy as np
import pytest
import rasterio
import shapely
from parcelcrop.core.errors import ParcelCropError
from parcelcrop.core.files import tables

WEST, NORTH = 500_000, 5_000_000


@pytest.fixture
def prepare(run, tmp_path):
    """Prepare shapes, given in metres from the north-west corner of a scene 1 km wide."""
    (scenes := tmp_path / "scenes").mkdir()
    grid = {"width": 100, "height": 100, "transform": rasterio.Affine(10, 0, WEST, 0, -10, NORTH)}
    for band, value in (("B04", 400), ("B08", 3000), ("SCL", 4)):
        path = scenes / f"T31TEK_20210601T105031_{band}.tif"
        with rasterio.open(path, "w", count=1, dtype="uint16", crs=32631, **grid) as file:
            file.write(np.full((1, 100, 100), value, np.uint16))

    def prepare(shapes, codes=None, name="register.gpkg", clip=True, **options):
        placed = geopandas.GeoSeries(shapes, crs=32631).translate(WEST, NORTH - 1000).to_crs(2154)
        fields = {"CODE_CULTU": codes} if codes else {"note": ["x"] * len(shapes)}
        geopandas.GeoDataFrame(fields, geometry=placed).to_file(tmp_path / name)
        files = {"parcels": tmp_path / name, "output": tmp_path / "prepared.gpkg"}
        return run("parcels", scenes=scenes if clip else None, **files, **options)

    return prepare


def square(west):
    return shapely.box(west, 100, west + 100, 200)


@pytest.mark.parametrize("name", ["register.gpkg", "register.shp"])
@pytest.mark.parametrize("read_whole", [1, 100])
def test_parcels_that_the_imagery_reaches_are_kept_whole(prepare, monkeypatch, name, read_whole):
    monkeypatch.setattr(tables, "MAX_READ_WHOLE", read_whole)
    shapes = [square(5000), square(950), square(-9000), square(100)]
    layer = prepare(shapes, name=name).layer()
    assert list(layer["parcel_id"]) == [2, 4]
    assert list(layer["area_ha"]) == pytest.approx([1, 1], abs=0.002)
    assert list(layer) == ["note", "parcel_id", "area_ha", "repaired", "geometry"]
    assert layer.crs.to_epsg() == 2154
    assert list(prepare(shapes, name=name, whole_only=True).layer()["parcel_id"]) == [4]
    with pytest.raises(ParcelCropError, match="imagery of that place"):
        prepare([square(5000), square(7000)], name=name)


def test_outlines_are_repaired_and_none_is_lost_silently(prepare):
    bow_tie = shapely.Polygon([(0, 0), (100, 100), (100, 0), (0, 100)])
    outcome = prepare([square(100), bow_tie, None], clip=False)
    layer = outcome.layer()
    assert list(layer["repaired"]) == [False, True, False]
    assert layer.is_valid[1]
    assert layer["area_ha"][1] == pytest.approx(0.5, abs=0.002)
    assert "no usable outline: 3" in outcome.log
    assert "are left out: 3" in prepare([square(100), bow_tie, None]).log


def test_codes_become_names_crops_and_groups(prepare):
    outcome = prepare([square(100)] * 5, ["BTH", "TTH", "JAC", "QQQ", None])
    layer = outcome.layer()[["decl_name", "decl_nom", "decl_crop", "decl_group"]]
    assert layer.fillna("").to_numpy().tolist() == [
        ["Winter soft wheat", "Blé tendre d'hiver", "winter_wheat", "winter_cereal"],
        ["Winter triticale", "Triticale d'hiver", "", "winter_cereal"],
        ["Fallow", "Jachère", "", ""],
        [""] * 4,
        [""] * 4,
    ]
    assert "QQQ" in outcome.log


def test_a_real_register_is_decoded_in_full(run, data, tmp_path):
    register = data / "registers" / "fr-rpg-2022" / "PARCELLES_GRAPHIQUES.gpkg"
    layer = run("parcels", parcels=register, output=tmp_path / "prepared.gpkg").layer()
    assert layer["decl_name"].notna().all()
    np.testing.assert_allclose(layer["area_ha"], layer["surf_parc"], rtol=0.01, atol=0.01)
    assert set(layer["decl_crop"][layer["code_group"].isin(["18", "19"])]) == {"grassland"}
