from dataclasses import replace

import numpy as np
import pytest
import pyvista as pv
from PIL import Image
from reference import grid
from seeing import pixels

import femwalk as fw
from femwalk.fem.fields.field import field_of
from femwalk.fem.fields.pictures import field_scene
from femwalk.front import unwrap
from femwalk.view.defaults import with_defaults
from femwalk.view.spatial.arrows import ARROW, HEAD, SIDES
from femwalk.view.spatial.contents import body, directions
from femwalk.view.style import Style


@pytest.fixture(autouse=True)
def few_lines(monkeypatch):
    monkeypatch.setattr("femwalk.view.spatial.streamlines.WIDEST", 1 / 12)
    monkeypatch.setattr("femwalk.view.spatial.streamlines.ACROSS", 10)
    monkeypatch.setattr("femwalk.view.spatial.streamlines.STEP", 1 / 100)
    monkeypatch.setattr("femwalk.view.spatial.arrows.CANDIDATES", 500)


def vector(mesh, parts, **more):
    return fw.Field(mesh, parts, axes=["component"], name="flux", **more)


def scene_of(field, **options):
    return with_defaults(field_scene(unwrap(field), None, Style.of(options)))


def marks(scene, layers, outline):
    """The tails of the heads or arrows in some layers, and their steps to the tips."""
    points = np.vstack([scene.unplaced(layer.points) for layer in layers])
    rings = points.reshape(-1, len(outline), SIDES, 3)
    return rings[:, 0, 0], rings[:, -1, 0] - rings[:, 0, 0]


def unit(rows):
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True)


def test_streamlines_go_round_a_hole():
    radii, angles = np.linspace(1, 3, 21), np.linspace(0, 2 * np.pi, 81)
    z = np.outer(radii, np.exp(1j * angles)).ravel()
    corner = np.arange(z.size).reshape(21, 81)[:-1, :-1].reshape(-1, 1)
    cells = np.vstack([corner + [0, 81, 82], corner + [0, 82, 1]])  # noqa: RUF005
    flow = np.conj(1 - z**-2)
    scene = scene_of(vector(fw.Mesh(np.c_[z.real, z.imag], cells), [flow.real, flow.imag]))
    (panel,) = scene.panels
    assert (panel.label, panel.scale.high) == ("|flux|", pytest.approx(2))
    layers = list(directions(scene, panel))
    ends = [scene.unplaced(a.points)[a.cells] for a in layers if a.cells.shape[1] == 2]
    start, end = (np.vstack(ends) @ [1, 1j, 0]).T
    assert len(start) > 300
    assert 0.999 < abs(start).min() < abs(start).max() < 3
    assert np.quantile(abs(np.angle((end - start) * (1 - start**-2))), 0.95) < 0.15


def test_no_streamline_crosses_a_slit():
    points, cells = grid(2, 2)
    halves = np.vstack([points, points + np.array([1.0001, 0])]), np.vstack([cells, cells + 9])
    scene = scene_of(vector(fw.Mesh(*halves), np.outer([1, 0], np.ones(18))))
    lines = next(directions(scene, scene.panels[0]))
    x = scene.unplaced(lines.points)[lines.cells, 0]
    assert x.min() < 0.1 < 1.9 < x.max()
    assert ((x[:, 0] < 1.00005) == (x[:, 1] < 1.00005)).all()


@pytest.mark.parametrize("location", ["node", "cell"])
def test_north_east_is_north_east_at_every_latitude(location):
    points, cells = grid(2, 12)
    mesh = fw.Mesh(points * [60, 50] + [0, 20], cells, geographic=True)
    ones = np.ones((2, len(points if location == "node" else cells)))
    scene = scene_of(vector(mesh, ones, location=location))
    heads = [layer for layer in directions(scene, scene.panels[0]) if layer.cells.shape[1] == 3]
    tails, steps = marks(scene, heads, HEAD)
    assert np.ptp(tails[:, 1]) > 25
    latitudes = np.radians(tails[:, 1] + steps[:, 1] / 2)
    np.testing.assert_allclose(steps[:, 1] / steps[:, 0], np.cos(latitudes), rtol=0.1)


def test_arrows_cover_a_sphere_and_point_along_the_field():
    sphere = pv.Icosphere(nsub=3)
    mesh = fw.Mesh(sphere.points, sphere.regular_faces)
    scene = scene_of(vector(mesh, np.cross([0, 0, 1], mesh.points).T))
    tails, steps = marks(scene, directions(scene, scene.panels[0]), ARROW)
    middles, lengths = tails + steps / 2, np.linalg.norm(steps, axis=1)
    assert len(np.unique(np.sign(middles), axis=0)) == 8
    np.testing.assert_allclose(unit(steps), unit(np.cross([0, 0, 1], middles)), atol=1e-6)
    assert lengths[abs(middles[:, 2]) > 0.9].max() < lengths[abs(middles[:, 2]) < 0.3].min()


def test_a_solid_has_streamlines_inside_and_arrows_outside_its_skin():
    mesh = fw.Mesh(*grid(3, 3))
    field = vector(mesh, np.outer([0, 0, -1e-30], np.ones(64)))
    scene = scene_of(field)
    tubes, heads = directions(scene, scene.panels[0])
    assert np.ptp(scene.unplaced(tubes.points)[:, 2]) > 0.9
    assert unit(marks(scene, [heads], HEAD)[1])[:, 2] == pytest.approx(-1)
    assert all(a.opacity < 0.2 for a in body(scene, scene.panels[0]) if a.cells.shape[1] == 3)
    scene = scene_of(field, mode="skin")
    tails, steps = marks(scene, list(body(scene, scene.panels[0]))[1:], ARROW)
    assert abs(tails + steps - 0.5).max(axis=1).min() > 0.499


def test_a_well_does_not_take_all_the_colours_and_a_plume_keeps_its_peak():
    mesh = fw.Mesh(*grid(2, 100))
    offsets = (mesh.points - 0.5).T + 1e-12
    well = vector(mesh, offsets / (offsets**2).sum(axis=0))
    assert 5 < scene_of(well).panels[0].scale.high < 40
    (part,) = scene_of(well[0]).panels
    assert (part.label, part.vectors, part.scale.signed) == ("flux, x", None, True)
    assert 5 < part.scale.high < 40
    plume = vector(mesh, np.outer([3, 4], np.exp(-(offsets**2).sum(axis=0) / 0.05**2)))
    assert scene_of(plume).panels[0].scale.high == pytest.approx(5)


def test_on_a_line_a_vector_keeps_its_sign():
    mesh = fw.Mesh(*grid(1, 4))
    (panel,) = scene_of(vector(mesh, mesh.points.T - 0.5)).panels
    assert (panel.label, list(panel.values)) == ("flux", [-0.5, -0.25, 0, 0.25, 0.5])


def test_a_broken_field_has_only_the_true_walls():
    points, cells = grid(2, 3)
    apart = fw.Mesh(points[cells.ravel()], np.arange(cells.size).reshape(-1, 3))
    broken = replace(unwrap(vector(apart, apart.points.T)), shown_on=fw.Mesh(points, cells))
    assert len(scene_of(field_of(broken)).walls) == 12


def test_a_film_has_a_frame_for_each_time_and_lines_where_there_is_flow(tmp_path):
    mesh = fw.Mesh(*grid(2, 2))
    values = np.multiply.outer([[0, 0], [np.nan, 1], [1, 0]], np.ones(9))
    field = fw.Field(mesh, values, axes=["time", "component"], times=[0, 1, 2])
    assert [panel.title for panel in scene_of(field).panels] == ["t = 0", "t = 1", "t = 2"]
    field.animate(tmp_path / "a.gif", size=4, limits=(0, 100))
    stripes = []
    with Image.open(tmp_path / "a.gif") as film:
        for frame in range(film.n_frames):
            film.seek(frame)
            column = pixels(film)[0, 100:200, 150]
            stripes.append((np.diff(column) < -0.1).sum())
    assert stripes[:2] == [0, 0]
    assert stripes[2] >= 3


def test_streamlines_are_refused_for_a_scalar_or_with_a_cut(tmp_path):
    field = vector(mesh := fw.Mesh(*grid(3, 1)), mesh.points.T)
    with pytest.raises(fw.InputError, match="need a vector field"):
        field[0].plot(tmp_path / "a.png", mode="streamlines")
    with pytest.raises(fw.InputError, match="take no cut"):
        field.plot(tmp_path / "a.png", mode="streamlines", normal="x")
