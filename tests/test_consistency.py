"""One quantity, reached by two roads, has one value."""

import meshio
import numpy as np
import pytest
import pyvista as pv
import rasterio
from reference import grid, worst
from sklearn.base import clone
from sklearn.datasets import make_blobs

import femwalk as fw
from femwalk.front import unwrap
from femwalk.geometry.mesh.pictures import scene_on

SPOT = [[0.31, 0.42]]


def left(x):
    return x[:, 0] < 0.5


def fast_on_the_left(dim, parts, contrast=100):
    mesh = fw.Mesh(*grid(dim, parts))
    return fw.Walk.from_diffusivity(mesh, lambda x: np.where(left(x), contrast, 1))


@pytest.mark.parametrize("dim", [1, 2, 3])
@pytest.mark.parametrize("suffix", ["vtu", "msh", "xdmf"])
def test_a_saved_field_keeps_the_share_of_each_zone(dim, suffix, tmp_path):
    walk, path = fast_on_the_left(dim, 6), tmp_path / f"a.{suffix}"
    result = walk.transition([0.2] * dim, [1e3, 1e4])
    for field in (result.probability, result.psi[1], walk.evolve(1, 1e3, amounts=True)):
        field.save(path)
        back = fw.Field.read(path)
        np.testing.assert_array_equal(back.values, field.values)
        np.testing.assert_allclose(back.integral(left), 1 / 101, rtol=1e-5)


def test_so_do_a_step_of_a_result_folder_and_a_geotiff(tmp_path):
    result = fast_on_the_left(2, 10).transition(SPOT[0], 1e3)
    result.save(tmp_path / "out", format="tif", resolution=0.01, picture=False)
    step = fw.Field.read(tmp_path / "out/walk_0000.vtu", "probability")
    assert step.integral(left) == pytest.approx(1 / 101, rel=1e-5)
    with rasterio.open(tmp_path / "out/probability.tif") as file:
        assert file.read(1)[:, :50].sum() * 1e-4 == pytest.approx(1 / 101, rel=1e-3)


def test_on_a_closed_curve_values_stay_where_they_were_given(tmp_path):
    angles, values = np.arange(8) * np.pi / 4, np.tile([1.0, 9.0], 4)
    ring = fw.Mesh(np.c_[np.cos(angles), np.sin(angles)], np.c_[0:8, np.roll(np.arange(8), -1)])
    for location, means in (("cell", values), ("node", 5)):
        fw.Field(ring, values, location=location, name="rho").save(tmp_path / "a.vtu")
        read = fw.Mesh.read(tmp_path / "a.vtu")
        np.testing.assert_allclose(fw.Walk(read, 2 * read.fields["rho"]).density.values, 2 * means)
        finer = read.refined()
        assert fw.Walk(finer, finer.fields["rho"]).density.values.max() == pytest.approx(
            9 if location == "cell" else 7
        )
    with pytest.warns(fw.FemwalkWarning, match="as many cells as nodes"):
        fw.Walk(ring, values)


@pytest.mark.parametrize("dim", [1, 2, 3])
def test_a_walk_goes_on_exactly_from_its_own_probability(dim):
    walk = fast_on_the_left(dim, 8, 4)
    midway, whole = walk.transition([0.4] * dim, [0.04, 0.07], tol=1e-10).probability
    assert worst(walk.transition(midway, 0.03, tol=1e-10).probability.values, whole.values) < 1e-6
    again = walk.evolve(midway, 0.03, amounts=True, tol=1e-10)
    assert worst(again.values, whole.values) < 1e-6


@pytest.mark.parametrize(
    "release",
    [
        fw.Points(SPOT, 3),
        3 * fw.Points(SPOT),
        fw.Points(SPOT) + fw.Points(SPOT, 2) + 0,
        fw.Points(SPOT, 3 / 0.31) * (lambda x: x[:, 0]),
        {"left": fw.Points(SPOT, 3), "right": 0},
    ],
)
def test_a_release_is_one_amount_however_it_is_written_and_whatever_the_capacity(release):
    mesh = fw.Mesh(*grid(2, 16)).with_regions(left=left, right=lambda x: ~left(x))
    walk = fw.Walk.from_coefficients(mesh, capacity=lambda x: 4 + x[:, 1])
    kernel = 3 * walk.transition(SPOT[0], 0.2, tol=1e-9).phi.values
    start = walk.evolve(release, 0.2, tol=1e-9)
    assert start.total == pytest.approx(3) and worst(start.values, kernel) < 1e-7
    plain = walk.evolve(0, 0.2, supply=fw.Points(SPOT, 3), tol=1e-9).values
    assert worst(walk.evolve(0, 0.2, supply=release, tol=1e-9).values, plain) < 1e-7


def test_loads_add_up(square):
    parts = [fw.Gaussians(SPOT, 1e-3), fw.Points(SPOT), square.points[:, 0] ** 2]
    parts.append(fw.Region(fw.Domain.ball([0.6, 0.5], 0.13), 5))
    whole = parts[0] + parts[1] + parts[2] + parts[3]
    *each, together = (fw.Walk(square).evolve(0, 0.1, supply=p, tol=1e-9) for p in (*parts, whole))
    assert worst(together.values, sum(field.values for field in each)) < 1e-7


@pytest.mark.parametrize("h", [1, 100, 1e6])
def test_no_leak_makes_a_probability_negative(h):
    walk = fw.Walk(fw.Mesh(*grid(2, 20)), boundary=fw.Robin(20 * h))
    with pytest.warns(fw.ResolutionWarning):
        values = walk.transition([0.04, 0.5], [2e-4, 1e-3, 5e-3], tol=1e-10).phi.values
    assert (values.min(axis=1) > -1e-9 * values.max(axis=1)).all()


def test_node_values_and_cell_values_of_one_name_are_both_kept(tmp_path):
    points, cells = grid(2, 3)
    at_nodes, in_cells = 1 + points[:, 0], 10.0 + np.arange(len(cells))
    data = {"point_data": {"T": at_nodes}, "cell_data": {"T": [in_cells]}}
    meshio.write_points_cells(
        tmp_path / "a.vtu", np.c_[points, 0 * at_nodes], {"triangle": cells}, **data
    )
    for source, copy in (("a.vtu", "b.vtu"), ("b.vtu", "c.msh"), ("c.msh", "d.vtu")):
        with pytest.warns(fw.FemwalkWarning, match="'T' both in cells and at nodes"):
            mesh = fw.Mesh.read(tmp_path / source)
        np.testing.assert_array_equal(mesh.fields["T"], in_cells)
        np.testing.assert_array_equal(mesh.fields["T (nodes)"], at_nodes)
        mesh.save(tmp_path / copy)
    assert fw.Field.read(tmp_path / "d.vtu", "T (nodes)")([0.25, 0.5]) == pytest.approx(1.25)
    assert [len(mesh.refined().fields[name]) for name in ("T", "T (nodes)")] == [72, 49]


@pytest.mark.parametrize(
    "kind", [fw.DiffusionMap, fw.WalkClustering, fw.WalkClassifier, fw.WalkRegressor]
)
def test_a_second_fit_keeps_nothing_of_the_first(kind):
    wide, y = make_blobs(60, 6, centers=2, random_state=0)
    model = kind(max_nodes=200).fit(wide[:, :2], y)
    assert hasattr(model, "field_") == (kind is fw.WalkRegressor)  # which is found on first use
    on_a_mesh = set(vars(model))
    fresh = set(vars(clone(model).fit(wide, y)))
    assert set(vars(model.fit(wide, y))) == fresh
    assert kind is fw.WalkClustering or on_a_mesh - fresh
    with pytest.raises(fw.InputError):
        model.fit(np.nan * wide, y)
    assert not hasattr(model, "walk_")


def test_what_is_made_from_an_obj_keeps_y_up(tmp_path):
    pv.save_meshio(tmp_path / "a.obj", pv.Cube().triangulate().clean())
    cube, corner = fw.Domain.read(tmp_path / "a.obj"), fw.Domain.box([0, 0, 0], [1, 1, 1])
    meshes = [each.mesh(0.4) for each in (cube, cube - corner, corner & cube, cube.surface())]
    meshes[1].save(tmp_path / "b.vtu")
    meshes += [fw.Mesh.read(tmp_path / "a.obj").refined(), fw.Mesh.read(tmp_path / "b.vtu")]
    assert [scene_on(unwrap(mesh)).up.tolist() for mesh in meshes] == [[0, 1, 0]] * 6
    assert scene_on(unwrap(corner.mesh(0.4))).up.tolist() == [0, 0, 1]
