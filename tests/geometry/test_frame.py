import numpy as np
import pytest
import shapely

import femwalk as fw

RADIUS = 6371.0088


def zone(degrees, south, north):
    return RADIUS**2 * np.radians(degrees) * np.diff(np.sin(np.radians([south, north])))[0]


def test_a_geographic_box_keeps_degrees_and_measures_in_kilometres():
    mesh = fw.Domain.box([10, 40], [30, 65], geographic=True).mesh(40)
    assert mesh.measure == pytest.approx(zone(20, 40, 65), rel=1e-5)
    assert (mesh.unit, mesh.crs, mesh.points.max()) == ("km", "EPSG:4326", pytest.approx(65))


def test_a_third_axis_is_in_kilometres():
    mesh = fw.Domain.box([10, 60, 0], [12, 61, 50], geographic=True).mesh(15)
    assert mesh.measure == pytest.approx(50 * zone(2, 60, 61), rel=1e-5)


def test_a_disk_at_sixty_north_is_round():
    mesh = fw.Domain.ball([25, 60], 100, geographic=True).mesh(4)
    np.testing.assert_allclose(
        fw.Walk(mesh).spectrum(3).eigenvalues[1:], (1.84118378 / 100) ** 2, rtol=1e-3
    )


def test_geojson_is_geographic_if_its_numbers_fit(geojson):
    small, large = (
        geojson(shapely.box(0, 0, 2, 1)),
        geojson(shapely.box(0, 0, 200, 100), name="b.json"),
    )
    assert fw.Domain.read(small).mesh(20).measure == pytest.approx(zone(2, 0, 1), rel=1e-5)
    assert fw.Domain.read(small, geographic=False).mesh(0.5).measure == pytest.approx(2)
    assert fw.Domain.read(large).mesh(50).measure == pytest.approx(20_000)


def test_a_file_in_metres_can_be_measured_in_kilometres(geojson):
    path = geojson(shapely.box(5e5, 6e5, 5.04e5, 6.02e5), crs="urn:ogc:def:crs:EPSG::32632")
    assert (fw.Domain.read(path).unit, fw.Domain.read(path).crs) == ("m", "EPSG:32632")
    mesh = fw.Domain.read(path, unit="km").mesh(0.1)
    assert (mesh.measure, mesh.points.max()) == (pytest.approx(8), pytest.approx(6.02e5))
    assert fw.Walk(mesh).spectrum(2).eigenvalues[1] == pytest.approx((np.pi / 4) ** 2, rel=1e-3)


def test_a_unit_only_names_coordinates_whose_own_is_unknown():
    mesh = fw.Domain.box([0], [3], unit="km").mesh(1)
    assert (mesh.measure, mesh.unit) == (3, "km")


def test_feet_are_converted():
    mesh = fw.Domain.box([0, 0], [3937, 3937], crs=2263, unit="m").mesh(500)
    assert mesh.measure == pytest.approx(1200**2)


@pytest.mark.parametrize(
    "shapes",
    [
        [shapely.box(179, 10, 180, 11), shapely.box(-180, 10, -178, 11)],
        [shapely.box(179, 10, 182, 11)],
    ],
)
def test_a_domain_across_the_date_line_is_one_piece(geojson, shapes):
    mesh = fw.Domain.read(geojson(*shapes)).mesh(15)
    settled = fw.Walk(mesh).transition([179.5, 10.5], 1e9).probability
    np.testing.assert_allclose(settled([[-179, 10.5], [181, 10.5]]), 1 / zone(3, 10, 11), rtol=1e-5)


def test_a_source_outside_is_told_the_kilometres_and_the_likely_swap():
    walk = fw.Walk(fw.Domain.box([10, 50], [11, 51], geographic=True).mesh(20))
    with pytest.raises(fw.InputError, match="111 km"):
        walk.transition([10.5, 52], 1e4)
    with pytest.raises(fw.InputError, match="Longitude comes first"):
        walk.transition([50.5, 10.5], 1e4)


def test_coordinates_that_disagree_are_refused():
    with pytest.raises(fw.InputError, match="not a longitude"):
        fw.Domain.box([0, 0], [10, 100], geographic=True)
    with pytest.raises(fw.InputError, match="contradicts"):
        fw.Domain.box([0, 0], [1, 1], geographic=True, crs=32632)
    with pytest.raises(fw.InputError, match="different coordinates"):
        fw.Domain.box([0] * 3, [1] * 3, crs=4326) | fw.Domain.box([0] * 3, [1] * 3, crs=32632)
