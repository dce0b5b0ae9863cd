import numpy as np
import pyproj
import pytest
import rasterio
from PIL import Image
from reference import grid

import femwalk as fw

VALUES = np.array([[1, 2, 3], [4, 5, 6]])
CENTRES = [[x, y] for y in (25, 15) for x in (105, 115, 125)]


@pytest.fixture(scope="module")
def plot():
    points, cells = grid(2, 12)
    return fw.Mesh(points * [30, 20] + [100, 10], cells)


def write_tiff(path, values, transform, crs=None, nodata=None):
    values = np.reshape(values, (-1, *np.shape(values)[-2:]))
    count, height, width = values.shape
    with rasterio.open(
        path,
        "w",
        "GTiff",
        width,
        height,
        count,
        crs,
        rasterio.Affine(*transform),
        values.dtype,
        nodata,
    ) as file:
        file.write(values)
    return path


def test_every_kind_of_raster_puts_its_first_row_at_the_top(plot, tmp_path):
    (tmp_path / "a.asc").write_text(
        "NCOLS 3\nNROWS 2\nXLLCENTER 105\nYLLCENTER 15\nCELLSIZE 10\n1 2 3\n4 5 6\n"
    )
    np.save(tmp_path / "a.npy", VALUES)
    for name in ("a.png", "b.png"):
        Image.fromarray(np.pad(VALUES, int(name == "b.png")).astype(np.uint8)).save(tmp_path / name)
    (tmp_path / "b.pgw").write_text("10\n0\n0\n-10\n95\n35\n")
    rasters = [
        fw.Raster(VALUES, [[100, 10], [130, 30]]),
        fw.Raster(VALUES[::-1], (100, 10, 130, 30), origin="lower"),
        fw.Raster.read(
            write_tiff(tmp_path / "a.tif", VALUES.astype("int16"), (10, 0, 100, 0, -10, 30))
        ),
        fw.Raster.read(tmp_path / "a.asc"),
        fw.Raster.read(tmp_path / "a.npy"),
        255 * fw.Raster.read(tmp_path / "a.png"),
        255 * fw.Raster.read(tmp_path / "b.png"),
    ]
    for raster in rasters:
        field = raster.on(plot)
        np.testing.assert_allclose([*field(CENTRES), field.integral()], [*VALUES.ravel(), 2100])


def test_linear_interpolation_runs_between_pixel_centres(plot):
    assert fw.Raster(VALUES, interpolation="linear").on(plot)([110, 20]) == pytest.approx(3)


def test_voxels_rise_with_their_first_axis_and_a_map_fills_a_solid():
    mesh = fw.Mesh(*grid(3, 4))
    voxels = fw.Raster(np.arange(8).reshape(2, 2, 2)).on(mesh)
    np.testing.assert_allclose(
        voxels([[0.1, 0.9, 0.1], [0.9, 0.9, 0.1], [0.1, 0.1, 0.1], [0.1, 0.9, 0.9]]), [0, 1, 2, 4]
    )
    np.testing.assert_allclose(
        fw.Raster([[1, 3]]).on(mesh)([[0.1, 0.5, 0.1], [0.9, 0.5, 0.9]]), [1, 3]
    )


def test_a_raster_finer_than_the_mesh_keeps_its_mass():
    values = np.random.default_rng(0).random((300, 300)) < 0.1
    assert fw.Raster(values).on(fw.Mesh(*grid(2, 10))).integral() == pytest.approx(
        values.mean(), rel=0.05
    )


def test_gaps_are_filled_from_their_neighbours_and_reported(plot, tmp_path):
    values = np.array([[7, 7, 3], [-9, 7, 6]], "int16")
    raster = fw.Raster.read(
        write_tiff(tmp_path / "a.tif", values, (10, 0, 100, 0, -10, 30), nodata=-9)
    )
    with pytest.warns(fw.FemwalkWarning, match="no data on 17% of the domain"):
        assert raster.on(plot)([105, 15]) == pytest.approx(7)


def test_another_crs_is_reprojected(tmp_path):
    eastings = np.tile(400_500.0 + 1000 * np.arange(200), (200, 1))
    path = write_tiff(
        tmp_path / "a.tif", eastings, (1000, 0, 400_000, 0, -1000, 5_200_000), "EPSG:32632"
    )
    mesh = fw.Domain.box([8.5, 45.8], [9.5, 46.4], geographic=True).mesh(3)
    expected = pyproj.Transformer.from_crs(4326, 32632, always_xy=True).transform(9.3, 46.1)[0]
    assert fw.Raster.read(path, interpolation="linear").on(mesh)([9.3, 46.1]) == pytest.approx(
        expected, abs=100
    )


def test_bad_rasters_are_named(plot, tmp_path):
    with pytest.raises(fw.InputError, match="does not cover"):
        fw.Raster(VALUES, [[0, 0], [3, 2]]).on(plot)
    with pytest.raises(fw.InputError, match="bands 1 to 2"):
        fw.Raster.read(write_tiff(tmp_path / "a.tif", np.ones((2, 2, 2)), (10, 0, 100, 0, -10, 30)))
    (tmp_path / "a.asc").write_text(
        "ncols 3\nnrows 2\nxllcorner 0\nyllcorner 0\ncellsize 1\n1 2 3\n4"
    )
    with pytest.raises(fw.InputError, match="4 values"):
        fw.Raster.read(tmp_path / "a.asc")
    for name in ("b.tif", "b.png", "b.npy", "b.asc"):
        (tmp_path / name).write_text("not a raster")
        with pytest.raises(fw.InputError, match=name):
            fw.Raster.read(tmp_path / name)
