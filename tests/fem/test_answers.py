import json

import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from reference import grid
from scipy.stats import chi2

import femwalk as fw


def bell(mesh, deviation=0.1):
    return fw.Field(mesh, np.exp(-((mesh.points - 0.5) ** 2).sum(axis=1) / (2 * deviation**2)))


@pytest.mark.parametrize(("dim", "limit"), [(1, 2e-3), (2, 1e-12), (3, 1e-2)])
def test_the_integral_over_a_zone_that_cuts_through_cells(dim, limit):
    mesh = fw.Mesh(*grid(dim, 8, jitter=0.15))
    field = fw.Field(mesh, [mesh.points[:, 0], np.ones(len(mesh.points))])
    got = field.integral(fw.Domain.box([0.31] * dim, [2] * dim))
    np.testing.assert_allclose(got, np.array([0.655, 1]) * 0.69**dim, rtol=limit)
    assert field[1].integral(lambda x: x[:, 0] < 0.43) == pytest.approx(0.43, rel=0.01)


@pytest.mark.parametrize("mass", [0.5, 0.95])
def test_the_contours_of_a_gaussian_have_the_radii_of_chi_squared(mass):
    line, plane, solid = (
        bell(fw.Mesh(*grid(d, n))).contour(mass) for d, n in ((1, 400), (2, 80), (3, 36))
    )
    radii = 0.1 * np.sqrt(chi2.ppf(mass, [1, 2, 3]))
    np.testing.assert_allclose(line, [[0.5 - radii[0], 0.5 + radii[0]]], atol=2e-4)
    assert (plane.geom_type, plane.area) == (
        "Polygon",
        pytest.approx(np.pi * radii[1] ** 2, rel=5e-3),
    )
    assert (solid.n_open_edges, solid.volume) == (
        0,
        pytest.approx(4 / 3 * np.pi * radii[2] ** 3, rel=0.04),
    )


def test_a_contour_has_holes_and_parts_and_holds_its_share(square):
    x = square.points
    ring = np.exp(-((np.linalg.norm(x - 0.35, axis=1) - 0.2) ** 2) / 0.003) + np.exp(
        -((x - 1) ** 2).sum(axis=1) / 0.01
    )
    field = fw.Field(square, [ring, np.ones(len(x))])
    region, plateau = field.contour(0.9)
    assert sorted(len(part.interiors) for part in region.geoms) == [0, 1]
    assert field[0].integral(region) == pytest.approx(0.9 * field[0].integral(), rel=1e-3)
    assert plateau.equals(shapely.box(0, 0, 1, 1))


def test_a_signed_field_or_a_percentage_has_no_contour(square):
    with pytest.raises(fw.InputError, match="negative"):
        fw.Field(square, square.points[:, 0] - 0.5).contour()
    with pytest.raises(fw.InputError, match=r"such as 0\.95"):
        bell(square).contour(95)


def test_a_table_has_a_row_for_each_station_and_a_column_for_each_time(square):
    field = fw.Field(
        square,
        np.outer([1, 2], square.points[:, 0]),
        axes=["time"],
        times=[1, 30],
        time_unit="days",
    )
    table = field.table(pd.DataFrame({"e": [0.25, 7], "n": [0.5, 0]}, index=["weir", "far"]))
    assert list(table) == ["e", "n", "value t = 1 days", "value t = 30 days"]
    np.testing.assert_allclose(table, [[0.25, 0.5, 0.25, 0.5], [7, 0, np.nan, np.nan]])
    assert (list(table.index), field[1].times) == (["weir", "far"], 30)


@pytest.mark.parametrize(("geographic", "resolution"), [(False, 0.6), (True, 0.6), (True, None)])
def test_a_geotiff_has_its_crs_its_peak_and_its_mass(tmp_path, geographic, resolution):
    centre, source = (
        ([20, 60], [20.03, 60.01]) if geographic else ([5e5, 6e6], [501_700, 6_001_100])
    )
    disk = fw.Domain.ball(centre, 5, crs=4326 if geographic else 32633, unit="km")
    result = fw.Walk.from_diffusivity(disk.mesh(0.15), 0.1, time_unit="days").transition(
        source, [0.6, 5]
    )
    result.probability.save(tmp_path / "a.tif", resolution=resolution)
    with rasterio.open(tmp_path / "a.tif") as file:
        bands, side = file.read(masked=True), file.res[1] * (111.195 if geographic else 1e-3)
        assert (file.crs.to_string(), file.descriptions[1]) == (disk.crs, "probability t = 5 days")
        peak = np.unravel_index(bands[0].argmax(), bands[0].shape)
        assert np.abs(np.subtract(peak, file.index(*source))).max() * side < 0.15
    assert bands.mask[0, 0, 0]
    np.testing.assert_allclose(bands.sum(axis=(1, 2)) * side**2, 1, rtol=0.01)


def test_contours_go_out_as_geojson_in_the_users_crs(tmp_path):
    mesh = fw.Mesh(*grid(2, 60), crs=32632)
    bell(mesh).save(tmp_path / "a.geojson", mass=[0.5, 0.9])
    features = json.loads((tmp_path / "a.geojson").read_text())["features"]
    assert [feature["properties"]["mass"] for feature in features] == [0.9, 0.5]
    back = fw.Domain.read(tmp_path / "a.geojson")
    assert (back.crs, back.mesh(0.02).measure) == (
        "EPSG:32632",
        pytest.approx(0.02 * np.pi * np.log(10), rel=0.01),
    )
    with pytest.raises(fw.InputError, match="2D"):
        bell(fw.Mesh(*grid(3, 2))).save(tmp_path / "a.tif")
