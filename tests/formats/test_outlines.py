import sqlite3
import sys
from contextlib import closing

import numpy as np
import pyogrio
import pytest
import shapely
from reference import grid, holes_and_pieces

import femwalk as fw


def test_features_are_united_and_others_than_polygons_reported(geojson):
    path = geojson(shapely.box(0, 0, 200, 100), shapely.box(100, 0, 300, 100), shapely.Point(0, 0))
    with pytest.warns(fw.FemwalkWarning, match="Point"):
        assert fw.Domain.read(str(path)).mesh(50).measure == pytest.approx(30_000)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ('{"type": "Polygon", "coordinates": [[[0, 0], [1', "line 1, column"),
        ("[1, 2]", "GeoJSON"),
        ('{"type": "Polygon"}', "coordinates"),
        ('{"type": "Polygon", "coordinates": [[[0, 0], [1, "a"], [1, 1]]]}', "GeoJSON"),
        ('{"type": "FeatureCollection", "features": []}', "no polygon"),
    ],
)
def test_a_bad_file_is_named(tmp_path, text, message):
    (tmp_path / "bad.geojson").write_text(text)
    with pytest.raises(fw.InputError, match=rf"bad\.geojson.*{message}"):
        fw.Domain.read(tmp_path / "bad.geojson")


def test_wkt_holds_several_shapes_and_perhaps_an_srid(tmp_path):
    text = f"{shapely.box(0, 0, 2, 1).wkt}\n{shapely.MultiPolygon([shapely.box(1, 0, 3, 1)]).wkt}\n"
    (tmp_path / "a.wkt").write_text(text)
    assert fw.Domain.read(tmp_path / "a.wkt").mesh(0.5).measure == pytest.approx(3)
    (tmp_path / "a.wkt").write_text("SRID=4326;" + text)
    assert fw.Domain.read(tmp_path / "a.wkt").geographic


def write_layer(path, shapes, kind=None, **options):
    kind = kind or shapes[0].geom_type
    pyogrio.raw.write(
        path, shapely.to_wkb(shapes), [], [], geometry_type=kind, crs="EPSG:32617", **options
    )


@pytest.mark.parametrize("suffix", [".shp", ".gpkg"])
def test_a_gis_file_gives_its_union_and_its_crs(tmp_path, suffix):
    ring = shapely.box(0, 0, 3e3, 3e3) - shapely.box(1e3, 1e3, 2e3, 2e3)
    write_layer(
        tmp_path / f"a{suffix}",
        [ring, shapely.box(3e3, 0, 4e3, 1e3), shapely.box(5e3, 0, 6e3, 1e3)],
    )
    mesh = fw.Domain.read(tmp_path / f"a{suffix}", unit="km").mesh(0.4)
    assert (mesh.crs, mesh.measure, holes_and_pieces(mesh)) == (
        "EPSG:32617",
        pytest.approx(10),
        (1, 2),
    )


def test_of_several_layers_one_must_be_named(tmp_path):
    write_layer(tmp_path / "a.gpkg", [shapely.box(0, 0, 1, 1)], layer="lake")
    write_layer(tmp_path / "a.gpkg", [shapely.box(0, 0, 2, 2)], layer="park")
    with pytest.raises(fw.InputError, match="lake, park"):
        fw.Domain.read(tmp_path / "a.gpkg")
    assert fw.Domain.read(tmp_path / "a.gpkg", layer="park").bounds.max() == 2


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyogrio", None)
    (tmp_path / "a.shp").write_bytes(b"\0")
    with pytest.raises(fw.InputError, match=r'pip install "femwalk\[geo\]"'):
        fw.Domain.read(tmp_path / "a.shp")


def test_a_layer_of_mixed_type_is_not_passed_over(tmp_path):
    path = tmp_path / "a.gpkg"
    write_layer(path, [shapely.Point(0, 0), shapely.MultiPoint([[1, 1]])], "Unknown", layer="wells")
    write_layer(path, [shapely.box(0, 0, 2, 2)], "Unknown", layer="lake")
    write_layer(path, [shapely.LineString([[0, 0], [9, 9]])], layer="road")
    assert fw.Domain.read(path).bounds.max() == 2 and len(fw.Samples.read(path).points) == 2
    write_layer(path, [shapely.box(0, 0, 1, 1)], layer="plot")
    with pytest.raises(fw.InputError, match="Choose one"):
        fw.Domain.read(path)


def test_an_edge_is_straight_however_long_and_a_doubtful_ring_is_warned_of(geojson):
    band = shapely.box(-179.9, -60, 179.9, 60) - shapely.box(170, 0, 175, 5)
    assert fw.Domain.read(geojson(shapely.orient_polygons(band))).bounds[:, 0].tolist() == [
        -179.9,
        179.9,
    ]
    across = shapely.Polygon([(179, 10), (-178, 10), (-178, 11), (179, 11)])
    with pytest.warns(fw.FemwalkWarning, match="cross the date line, and so to be 3° wide"):
        assert fw.Domain.read(geojson(across)).bounds[:, 0].tolist() == [179, 182]


def test_contours_are_cut_at_the_date_line_and_run_anticlockwise(tmp_path):
    points, cells = grid(2, 20)
    mesh = fw.Mesh(points * 10 + [175, 0], cells, geographic=True)
    field = fw.Field(mesh, np.exp(-((mesh.points - [180, 5]) ** 2).sum(axis=1) / 4))
    field.save(tmp_path / "a.geojson", mass=0.5)
    (written,) = shapely.from_geojson((tmp_path / "a.geojson").read_text()).geoms
    assert written.bounds[::2] == (-180, 180) and all(p.exterior.is_ccw for p in written.geoms)
    assert written.area == pytest.approx(field.contour(0.5).area)


@pytest.mark.parametrize("code", [0, -1])
def test_a_geopackages_undefined_crs_is_none(tmp_path, code):
    write_layer(tmp_path / "a.gpkg", [shapely.box(5e5, 0, 6e5, 1e5)])
    with closing(sqlite3.connect(tmp_path / "a.gpkg")) as base, base:
        for table in ("gpkg_contents", "gpkg_geometry_columns"):
            base.execute(f"update {table} set srs_id = {code}")
    assert fw.Domain.read(tmp_path / "a.gpkg").crs is None
