"""A raster lies where its file or its coordinates say, and has no data where they say so."""

import numpy as np
import pyproj
import pytest
import rasterio
import xarray as xr
from PIL import Image
from rasterio.control import GroundControlPoint
from reference import grid

import femwalk as fw

HEADER = "ncols 2\nnrows 2\nxllcorner 0\nyllcorner 0\ncellsize 10\n"


def plot(lo, hi, **frame):
    points, cells = grid(2, 6)
    return fw.Mesh(lo + points * np.subtract(hi, lo), cells, **frame)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "rest",
    [
        "NODATA_value -3.4028234663852886e+38\n-3.402823e+38 0.1\n2 3\n",
        "NODATA_value -3.40282e+38\n-3.4028234663852886e+38 0.1\n2 3\n",
        "NODATA_value nan\nnan 0.1\n2 3\n",
        "-9999 0,1\n2 3\n",
    ],
)
def test_an_ascii_grid_has_gdals_mask_and_all_its_digits(tmp_path, rest, encoding):
    (tmp_path / "a.asc").write_text(HEADER + rest, encoding)
    (tmp_path / "a.prj").write_text(rasterio.CRS.from_epsg(32632).to_wkt(version="WKT1_ESRI"))
    raster = fw.Raster.read(tmp_path / "a.asc")
    np.testing.assert_array_equal(raster.values, [[np.nan, 0.1], [2, 3]])
    assert raster.crs == "EPSG:32632"


def test_arcinfos_old_projection_file_is_understood(tmp_path):
    (tmp_path / "a.asc").write_text(HEADER + "1 2\n3 4\n")
    (tmp_path / "a.prj").write_text("Projection UTM\nZone 32\nDatum WGS84\nUnits METERS\n")
    assert fw.Raster.read(tmp_path / "a.asc").crs == "EPSG:32632"


def test_a_word_in_an_ascii_grid_is_not_taken_for_zero(tmp_path):
    (tmp_path / "a.asc").write_text(HEADER + "1 NA\n2 3\n")
    with pytest.raises(fw.InputError, match="NA"):
        fw.Raster.read(tmp_path / "a.asc")


@pytest.mark.parametrize(("name", "driver"), [("a.tif", "GTiff"), ("a.png", "PNG")])
def test_tie_points_place_an_image_unless_they_bend_it(tmp_path, name, driver):
    def read(bend):
        places = [
            (r, c, 5e5 + 100 * c + bend * r * c, 5e6 - 100 * r) for r in (0, 2) for c in (0, 2)
        ]
        how = {"dtype": "uint8", "gcps": [GroundControlPoint(*p) for p in places], "crs": 32632}
        with rasterio.open(tmp_path / name, "w", driver, 2, 2, 1, **how) as file:
            file.write(np.array([[255, 2], [3, 4]], "uint8"), 1)
        return fw.Raster.read(tmp_path / name)

    corner = plot([5e5, 5e6 - 100], [5e5 + 100, 5e6], crs=32632)
    assert read(0).on(corner).integral() == pytest.approx(1e4 * (255 if driver == "GTiff" else 1))
    with pytest.raises(fw.InputError, match="tie points"):
        read(200)


def test_a_stack_is_a_volume_and_band_takes_one_page(tmp_path):
    first, *rest = (Image.fromarray(np.full((2, 4), v, "uint8")) for v in (1, 100, 200))
    first.save(tmp_path / "a.tif", save_all=True, append_images=rest)
    field = fw.Raster.read(tmp_path / "a.tif").on(fw.Mesh(*grid(3, 3)))
    np.testing.assert_allclose(field([[0.4, 0.4, z] for z in (0.1, 0.5, 0.9)]), [1, 100, 200])
    assert fw.Raster.read(tmp_path / "a.tif", band=2).values.tolist() == [[100] * 4] * 2
    first.save(tmp_path / "a.tif", save_all=True, append_images=[first.resize((3, 3))])
    first.save(tmp_path / "b.tif", save_all=True, append_images=rest, description="channels=3")
    for name in ("a.tif", "b.tif"):
        with pytest.raises(fw.InputError, match="no volume"):
            fw.Raster.read(tmp_path / name)


def test_of_a_huge_geotiff_only_the_window_and_the_detail_are_read(tmp_path, monkeypatch):
    how = {"dtype": "uint8", "tiled": True, "sparse_ok": True, "bigtiff": "yes", "compress": "lzw"}
    how["transform"] = rasterio.Affine(1, 0, 0, 0, -1, 100_000)
    stripes = np.tile(np.array([1, 1, 2], "uint8"), (600, 200))
    with rasterio.open(tmp_path / "a.tif", "w", "GTiff", 100_000, 100_000, 1, **how) as file:
        file.write(stripes, 1, window=((49_400, 50_000), (70_000, 70_600)))
    raster = fw.Raster.read(tmp_path / "a.tif")
    small, wide = (plot([70_030, 50_030], [70_030 + side, 50_030 + side]) for side in (6, 540))
    assert raster.on(small)([[70_031.5, 50_033.1], [70_032.5, 50_033.1]]) == pytest.approx([1, 2])
    classes = raster.map({0: 0, 1: 3, 2: 0})
    assert classes.on(small).integral() == pytest.approx(2 * 6**2)
    monkeypatch.setattr("femwalk.density.placed_raster.WHOLE", 10_000)
    assert raster.on(wide).integral() == pytest.approx(4 / 3 * 540**2, rel=0.01)
    with pytest.raises(fw.InputError, match=r"100,000 × 100,000 pixels.*FEMWALK_MEMORY_GB"):
        np.asarray(raster.values)


def elevation(x, y, names=("x", "y")):
    values = np.add.outer(1000 * np.asarray(y), x)
    return xr.DataArray(values, dict(zip(names[::-1], (y, x), strict=True)))


def test_a_data_array_is_placed_by_its_coordinates_in_any_order():
    array, mesh = elevation(np.arange(5.0, 100, 10), np.arange(1.0, 20, 2)), plot([20, 4], [80, 16])
    for each in (array, array[::-1], array.T, array[:, ::-1].expand_dims(band=[1])):
        assert fw.Raster(each, interpolation="linear").on(mesh)([50, 8]) == pytest.approx(8050)
    for bad, cause in ((array[[0, 1, 5]], "evenly"), (array.expand_dims(time=[1, 2]), "time")):
        with pytest.raises(fw.InputError, match=cause):
            fw.Raster(bad)


def test_a_data_array_has_its_crs_and_its_mark_of_no_data():
    array = elevation(np.arange(8, 10, 0.1), np.arange(-1, 1, 0.1), ("lon", "lat"))
    mesh = plot([499e3, -1e3], [501e3, 1e3], crs=32632)  # whose middle is 9° east on the equator
    assert fw.Raster(array, interpolation="linear").on(mesh)([5e5, 0]) == pytest.approx(9, abs=1e-3)
    array = elevation([0, 1], [0, 1]).assign_attrs(_FillValue=1000)
    array.coords["spatial_ref"] = xr.DataArray(0, attrs={"crs_wkt": "EPSG:2056"})
    assert (fw.Raster(array).crs, np.isnan(fw.Raster(array).values).sum()) == ("EPSG:2056", 1)


def test_a_data_array_follows_the_attributes_of_cf():
    steps, (points, cells) = np.arange(10.0), grid(3, 3)
    values = np.add.outer(np.add.outer(100 * steps, 10 * steps), steps).astype("int16")
    array = xr.DataArray(
        values, {"a": steps, "b": steps, "z": 1000 * steps}, attrs={"nodata": None}
    )
    for name, unit in (("a", "degrees_west"), ("b", "degrees_north"), ("z", "meters")):
        array[name].attrs["units"] = unit
    mesh = fw.Mesh(points * 3 + [-5, 1, 2], cells, geographic=True)
    assert fw.Raster(array, interpolation="linear").on(mesh)([-4, 2, 3]) == pytest.approx(
        423, abs=0.01
    )
    flat = elevation(495 + steps, steps)
    flat.x.attrs["units"] = flat.y.attrs["units"] = "km"
    mapping = pyproj.CRS(32632).to_cf()
    flat.coords["grid"] = xr.DataArray(
        0, attrs={k: v for k, v in mapping.items() if k != "crs_wkt"}
    )
    field = fw.Raster(flat, interpolation="linear").on(plot([497e3, 2e3], [503e3, 8e3], crs=32632))
    assert field([5e5, 4e3]) == pytest.approx(4500)


def test_a_resolution_in_the_wrong_unit_is_warned_of(tmp_path):
    mesh = plot([5e5, 0], [505e3, 4e3], crs=32632, unit="km")
    with pytest.warns(fw.FemwalkWarning, match="30 km makes only 1 × 1 pixels"):
        fw.Field(mesh, np.ones(49)).save(tmp_path / "a.tif", resolution=30)
