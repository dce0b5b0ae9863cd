"""A CRS means what it is defined to, and whatever states one is taken to the mesh's."""

import json

import numpy as np
import pyproj
import pytest
import shapely
from reference import grid

import femwalk as fw
from femwalk.cli.main import main

MIDDLE = np.array([500_500.0, 5_000_500.0])


def square(side, corner=0.0, parts=1, **frame):
    points, cells = grid(2, parts)
    return fw.Mesh(points * side + corner, cells, **frame)


def moved(points, target):
    return np.transpose(
        pyproj.Transformer.from_crs(32632, target, always_xy=True).transform(*points.T)
    )


@pytest.fixture(scope="module")
def site():
    return square(1000, MIDDLE - 500, 20, crs=32632)


@pytest.mark.parametrize(
    ("crs", "metres"),
    [
        (2136, 6378300 / 20926201),
        ("+proj=tmerc +units=link", 0.201168),
        ("+proj=tmerc +to_meter=3", 3),
    ],
)
def test_any_unit_is_converted(crs, metres):
    assert square(1000, 1e5, crs=crs, unit="km").measure == pytest.approx(metres**2)
    plain = square(1000, 1e5, crs=crs)
    assert (
        square(1000, 1e5, crs=crs, unit=plain.unit).measure == plain.measure == pytest.approx(1e6)
    )


def test_another_body_has_its_own_radius():
    moon, earth = (square(1, crs=crs).measure for crs in ("+proj=longlat +R=1737400", 4230))
    assert moon / earth == pytest.approx((1737.4 / 6371.0088) ** 2)


@pytest.mark.parametrize("crs", [3857, 900913, 3395, "ESRI:54004", "+proj=eqc"])
def test_a_projection_is_warned_of_where_it_stretches_whatever_its_name(crs):
    north = pyproj.Transformer.from_crs(4326, crs, always_xy=True).transform(0, 60)
    with pytest.warns(fw.FemwalkWarning, match=r"stretches lengths by (2|1\.99)"):
        square(1000, north, crs=crs)
    square(1000, crs=crs)


@pytest.mark.parametrize("crs", ["EPSG:23032", "EPSG:4326", None])
def test_samples_go_to_the_meshs_crs(site, geojson, crs):
    path = geojson(
        shapely.MultiPoint(moved(np.add(MIDDLE, [[0, 30], [0, -30]]), crs or 4326)), crs=crs
    )
    walk = fw.Walk(site, fw.Samples.read(path, bandwidth=60))
    centres = site.points[site.cells].mean(axis=1)
    assert np.average(centres, 0, walk.density.values) == pytest.approx(MIDDLE, abs=2)


@pytest.mark.parametrize("crs", [23032, 4326])
def test_zones_regions_and_targets_go_to_the_meshs_crs(site, geojson, crs):
    west = shapely.transform(
        shapely.box(*MIDDLE - 900, *np.add(MIDDLE, [0, 900])), lambda x: moved(x, crs)
    )
    path, ones = geojson(west, crs=f"EPSG:{crs}"), fw.Field(site, np.ones(len(site.points)))
    zone = fw.Domain.read(path)
    for each in (zone, json.loads(path.read_text()), shapely.set_srid(west, crs)):
        assert ones.integral(each) == pytest.approx(5e5, rel=1e-3)
    assert fw.Region(zone).on(site).integral() == pytest.approx(5e5, rel=1e-3)
    assert len(site.with_regions(west=zone).regions["west"]) == len(site.cells) / 2
    assert fw.Walk(site).hitting_time(zone)(np.add(MIDDLE, [500, 0])) == pytest.approx(
        125e3, rel=0.01
    )
    east = fw.Domain.box(MIDDLE - 500, MIDDLE + 500, crs=32632) - zone
    assert east.bounds[0] == pytest.approx(MIDDLE - [0, 500], abs=0.1)


def test_a_field_goes_to_the_meshs_crs(site):
    degrees = square(0.04, moved(MIDDLE, 4326) - 0.02, 4, crs=4326)
    density = fw.Walk(site, fw.Field(degrees, degrees.points[:, 1])).density
    assert density.integral() / 1e6 == pytest.approx(moved(MIDDLE, 4326)[1], abs=1e-5)


@pytest.mark.parametrize("raised", [1, 2])
def test_heights_are_left_out_on_a_plane(geojson, raised):
    places = [[0.3, 0.3, 800], [0.6, 0.6, 900]]
    path = geojson(*(shapely.Point(p[: 2 + (n < raised)]) for n, p in enumerate(places)))
    field = fw.Samples.read(path, bandwidth=20).on(square(1, 0, 10, geographic=True))
    assert field.integral() == pytest.approx(2)


@pytest.mark.parametrize(("unit", "metres"), [("km", 1000), ("m", 1)])
def test_geojsons_heights_are_metres(geojson, tmp_path, blank, unit, metres):
    points, cells = grid(3, 10)
    mesh = fw.Mesh(points * [0.01, 0.01, 1000 / metres], cells, geographic=True, unit=unit)
    path = geojson(shapely.MultiPoint([[0.005, 0.005, 400], [0.003, 0.004, 600]]))
    field = fw.Samples.read(path, bandwidth=90 / metres).on(mesh)
    assert np.average(mesh.points[:, 2], 0, field.values) * metres == pytest.approx(500, abs=5)
    mesh.save(tmp_path / "a.vtu")
    options = ["--domain", tmp_path / "a.vtu", "--bandwidth", 90 / metres, "-o", tmp_path / "out"]
    assert main(["density", str(path), *map(str, options)]) == 0
    np.testing.assert_allclose(fw.Field.read(tmp_path / "out").values, field.values)


@pytest.mark.parametrize(
    ("mesh", "zone", "share"),
    [
        ((1000, MIDDLE, 32632), (150, -20, 200, 20), 0),
        ((1000, MIDDLE, 32632), (-180, 23, 180, 66), 1),
        ((2e5, -1e5, 32661), (-180, -90, 180, 0), 0),
        ((2e5, 19e5, 32661), (-180, 80, 180, 90), 1),
        ((2e5, 19e5, 32661), (0, 80, 180, 90), 0.5),
        ((10, [175, 0], 4269), (-180, -20, 100, 20), 0.5),
    ],
)
@pytest.mark.filterwarnings("ignore:the zone holds nothing", "ignore:the projection")
def test_a_zone_may_reach_where_the_meshs_projection_fails(mesh, zone, share):
    mesh = square(*mesh[:2], 4, crs=mesh[2])
    inside = fw.Field(mesh, np.ones(25)).integral(fw.Domain.box(zone[:2], zone[2:], crs=4326))
    assert inside / mesh.measure == pytest.approx(share, abs=1e-4)


def test_heights_stay_as_they_are_on_a_mesh_with_no_crs(geojson):
    mesh = fw.Mesh(*grid(3, 10), unit="mm")
    field = fw.Samples.read(geojson(shapely.Point(0.5, 0.5, 0.7)), bandwidth=0.1).on(mesh)
    assert mesh.points[field.values.argmax()] == pytest.approx([0.5, 0.5, 0.7])


def test_heights_in_feet_over_a_map_in_metres(geojson):
    points, cells = grid(3, 10)
    mesh = fw.Mesh(points * 152.4 + [5e5, 5e6, 0], cells, crs=26910)
    path = geojson(shapely.Point(500_076, 5_000_076, 300), crs="EPSG:26910+6360")
    field = fw.Samples.read(path, bandwidth=15).on(mesh)
    assert mesh.points[field.values.argmax(), 2] == pytest.approx(91.44)
