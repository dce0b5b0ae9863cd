"""Periodic walls, contacts, bodies of revolution, and what is asked of a wall."""

import numpy as np
import pytest
from reference import grid
from scipy.optimize import brentq

import femwalk as fw

ROD, SQUARE = fw.Domain.box([0], [1]), fw.Domain.box([0, 0], [1, 1])
build = fw.Walk.from_coefficients


def torus(dim):
    return {f"{axis}min": fw.Periodic(f"{axis}max") for axis in "xyz"[:dim]}


def halves(dim, size=0.25):
    mesh = fw.Domain.box([0] * dim, [1] * dim).mesh(
        size, conform=fw.Domain.box([-1] * dim, [0.5, 2, 2][:dim])
    )
    return mesh.with_regions(a=lambda x: x[:, 0] < 0.5, b=lambda x: x[:, 0] > 0.5)


@pytest.mark.parametrize(
    ("dim", "order", "error"), [(1, 1, 0.01), (1, 4, 1e-8), (2, 1, 0.1), (2, 4, 1e-5), (3, 3, 0.01)]
)
def test_walls_whose_meshes_differ_are_tied_to_the_order_of_the_cells(dim, order, error):
    mesh = fw.Domain.box([0] * dim, [1] * dim).mesh(lambda x: 0.02 * dim**2 * (1 + x.sum(1) / dim))
    rates = fw.Walk(mesh, boundary=torus(dim), order=order).spectrum(1 + 2 * dim).eigenvalues
    np.testing.assert_allclose(rates, np.r_[0, [4 * np.pi**2] * 2 * dim], rtol=error)


def test_a_wave_goes_round_and_its_flow_is_booked():
    walk = build(SQUARE, conductivity=0.01, drift=[1, 0.5], boundary=torus(2), max_nodes=2000)
    result = walk.evolve(lambda x: 2 + np.sin(2 * np.pi * x.sum(axis=1)), 0.9)
    x = np.random.default_rng(0).random((100, 2))
    exact = 2 + np.exp(-0.072 * np.pi**2) * np.sin(2 * np.pi * (x.sum(axis=1) - 1.35))
    np.testing.assert_allclose(result(x), exact, atol=2e-4)
    flows = [result.outflow[name] for name in ("xmax", "xmin", "ymax", "boundary")]
    np.testing.assert_allclose(flows, [1.8, -1.8, 0.9, 0], atol=1e-5)


def test_a_globe_has_no_wall_at_its_seam():
    globe = fw.Domain.box([-180, -90], [180, 90], geographic=True)
    walk = fw.Walk(globe, boundary="absorbing", max_nodes=3000)
    rates = walk.spectrum(4).eigenvalues * 6371.0088**2
    np.testing.assert_allclose(rates, [0, 2, 2, 2], rtol=1e-3)


@pytest.mark.parametrize("dim", [1, 2, 3])
@pytest.mark.parametrize("order", [1, 3])
def test_a_joint_resists(dim, order, tmp_path):
    walls = {"xmin": fw.Fixed(90), "xmax": fw.Fixed(0), ("a", "b"): fw.Contact(0.5)}
    walk = build(halves(dim), conductivity={"a": 1, "b": 0.25}, boundary=walls, order=order)
    (result := walk.evolve(0.0, np.inf, tol=1e-9)).save(tmp_path / "a", picture=False)
    probes, loaded = (
        np.array([[0.49, 0.3, 0.3], [0.51, 0.3, 0.3]])[:, :dim],
        fw.load(tmp_path / "a"),
    )
    for found in (result, loaded, loaded.walk.evolve(0, np.inf, tol=1e-9)):
        np.testing.assert_allclose(found(probes), [80.2, 39.2], rtol=1e-7)
        np.testing.assert_allclose(found.flux(probes), [[20, 20]] + [[0, 0]] * (dim - 1), atol=1e-5)
        assert [found.flow["a", "b"], found.flow["boundary"]] == pytest.approx([20, 0], abs=1e-5)
        assert [found.wall_area["a", "b"], found.wall_area["boundary"]] == pytest.approx(
            [1, 2 * dim]
        )
    assert order > 1 or result.mesh_error < 1e-6


def test_a_named_membrane_lets_out_of_its_inside():
    pond, cell = fw.Domain.ball([0, 0], 2), fw.Domain.ball([0, 0], 1)
    mesh = pond.with_boundaries(skin=(pond - cell, cell)).mesh(0.2)
    walls = {"skin": fw.Contact(fw.Varying(lambda t: 2.0)), "boundary": "absorbing"}
    inside = fw.Region(fw.Domain.ball([0, 0], 1), 1.0)
    result = fw.Walk(mesh, boundary=walls, order=2).evolve(0, 30, supply=inside, tol=1e-4)
    assert result([0, 0]) == pytest.approx(np.log(2) / 2 + 1 / 4 + 1 / 4, rel=0.01)
    assert result.flow["skin"] == pytest.approx(np.pi, rel=0.01)


def test_a_fence_slows_the_slowest_mode():
    walk = fw.Walk(halves(1, 0.1), boundary={("a", "b"): fw.Contact(0.5)}, order=4)
    root = brentq(lambda k: k * np.tan(k / 2) - 1, 0.1, 3)
    assert walk.spectrum(2).eigenvalues[1] == pytest.approx(root**2)
    assert walk.hitting_time("xmax")([0.0]) == pytest.approx(0.5 + 0.5 / 0.5)


@pytest.mark.parametrize(("order", "error"), [(1, 0.01), (3, 1e-5)])
def test_half_a_disk_turned_is_a_ball(order, error, tmp_path):
    half = fw.Domain.ball([0, 0], 1) & fw.Domain.box([0, -2], [2, 2])
    walk = fw.Walk(half, axisymmetric=True, boundary=fw.Robin(2), order=order, max_nodes=1500)
    walk.evolve(0, np.inf, supply=6.0).save(tmp_path / "a", picture=False)
    result = fw.load(tmp_path / "a").walk.evolve(0, np.inf, supply=6.0)
    found = [result.peak, result.flow["boundary"], result.wall_area["boundary"], result.total]
    np.testing.assert_allclose(found, [2, 8 * np.pi, 4 * np.pi, 28 * np.pi / 15], rtol=error)
    assert result.wall_mean["boundary"] == pytest.approx(1, rel=error)
    absorbing = fw.Walk(half, axisymmetric=True, boundary="absorbing", order=order, max_nodes=1500)
    assert absorbing.spectrum(1).eigenvalues[0] == pytest.approx(np.pi**2, rel=error)


def test_the_peak_is_found_between_nodes():
    dome = fw.Fixed(lambda x: 5 - np.square(x - [0.41, 0.27]).sum(axis=1))
    result = fw.Walk(fw.Mesh(*grid(2, 3)), boundary=dome, order=2).evolve(0, [np.inf], supply=4)
    np.testing.assert_allclose([*result.peak, *result.peak_at[0]], [5, 0.41, 0.27], atol=1e-4)


@pytest.mark.parametrize("order", [1, 3])
def test_conditions_on_one_wall_add_up_and_h_may_depend_on_the_place(order, tmp_path):
    """φ = 1 + y leaves by the top just what these take."""
    top = [fw.Robin(lambda x: 1 + x[:, 0], 5), fw.Flux(lambda x: -3 * x[:, 0]), fw.Flux(total=-4)]
    strip = fw.Domain.box([0, 0], [2, 1]).mesh(0.1)
    fw.Walk(strip, boundary={"ymin": fw.Fixed(1), "ymax": top}, order=order).evolve(0, 1).save(
        tmp_path / "a", picture=False
    )
    result = fw.load(tmp_path / "a").walk.evolve(0, np.inf)
    np.testing.assert_allclose(result.values, 1 + result.mesh.points[:, 1], atol=1e-2 / order**8)
    assert [result.flow["ymax"], result.flow["ymin"]] == pytest.approx([-2, 2], rel=1e-3)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"boundary": {"xmin": fw.Periodic("ymax")}}, "shifted copy"),
        ({"boundary": {"xmin": fw.Periodic("far")}}, "no wall named 'far'"),
        ({"boundary": {"xmin": fw.Periodic("xmax"), "xmax": "absorbing"}}, "takes nothing else"),
        ({"boundary": {"xmin": fw.Contact(1)}}, "on the outside"),
        ({"boundary": {("a", "c"): fw.Contact(1)}}, "no region named 'c'"),
        ({"boundary": {("xmin", "xmax"): fw.Fixed(1)}}, "two regions"),
        ({"boundary": {"xmin": [fw.Fixed(1), fw.Flux(2)]}}, "add up"),
        ({"boundary": fw.Robin(lambda x: x[:, 0] - 0.5)}, "negative at"),
    ],
)
def test_a_wall_that_makes_no_sense_is_named(options, words):
    with pytest.raises(fw.InputError, match=words):
        fw.Walk(halves(2), **options)


def test_only_a_plane_shape_beside_the_axis_is_turned():
    for shape in (fw.Domain.ball([0, 0], 1), fw.Domain.box([0, 0, 0], [1, 1, 1])):
        with pytest.raises(fw.InputError, match="axisymmetric"):
            fw.Walk(shape, axisymmetric=True)


def test_the_axis_is_no_part_of_a_named_wall():
    rod = fw.Domain.box([0, 0], [1, 8]).with_boundaries(skin="boundary")
    options = {"axisymmetric": True, "max_nodes": 1500}
    result = fw.Walk(rod, boundary={"skin": fw.Fixed(0)}, **options).evolve(0, np.inf, supply=4)
    assert result([0, 4]) == pytest.approx(1, rel=1e-3)
    with pytest.raises(fw.InputError, match="axis of revolution"):
        fw.Walk(rod, boundary={"xmin": fw.Fixed(0)}, **options)


@pytest.mark.parametrize("pair", [("chip", "plate"), ("plate", "chip")])
def test_a_region_within_another_has_a_contact_either_way_round(pair):
    line = fw.Domain.box([0], [3])
    mesh = line.with_regions(plate=line, chip=fw.Domain.box([1], [2])).mesh(0.1)
    walk = fw.Walk(mesh, boundary={pair: fw.Contact(1), "boundary": "absorbing"}, order=2)
    result = walk.evolve(0, np.inf, supply={"chip": 2})
    assert result([1.5]) == pytest.approx(1 + 1 + 0.25)
    name = next(name for name in result.flow if "chip" in name)
    assert result.flow[name] == pytest.approx(2 if pair[0] == "chip" else -2)


def test_a_contact_that_a_periodic_wall_would_bypass_is_refused():
    joint = {("a", "b"): fw.Contact(1)}
    with pytest.raises(fw.InputError, match="also meet across a periodic wall"):
        fw.Walk(halves(2, 0.2), boundary=joint | {"xmin": fw.Periodic("xmax")})
    assert fw.Walk(halves(2, 0.2), boundary=joint | {"ymin": fw.Periodic("ymax")}).order == 1
