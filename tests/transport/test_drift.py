"""Currents and tensors, against closed forms and dense matrices."""

import pickle
import warnings

import numpy as np
import pytest
from reference import grid
from scipy.linalg import expm
from scipy.stats import multivariate_normal

import femwalk as fw
from femwalk.front import unwrap
from femwalk.numerics.time.arnoldi import course

ROD, SQUARE = fw.Domain.box([0], [1]), fw.Domain.box([0, 0], [1, 1])
LINE = np.linspace(0, 1, 201)[:, None]
build = fw.Walk.from_coefficients


def swirl(x):
    return np.c_[0.5 - x[:, 1], x[:, 0] - 0.5]


@pytest.mark.parametrize("tol", [1e-3, 1e-6, 1e-10])
@pytest.mark.parametrize("walls", ["reflecting", fw.Open(), "absorbing"])
@pytest.mark.filterwarnings("ignore::femwalk.ResolutionWarning")
def test_tol_is_met_beside_the_dense_exponential(tol, walls):
    walk = build(fw.Mesh(*grid(2, 5)), conductivity=0.01, drift=swirl, boundary=walls, order=3)
    system, free = unwrap(walk).system, unwrap(walk).discrete.free
    mass, times = system.mass.matrix.toarray(), [0.4, 0.5, 7.0, 60.0]
    rates = np.linalg.solve(mass, system.stiffness.toarray())
    start = np.sin(np.pi * walk.mesh.points).prod(axis=1) * walk.mesh.points[:, 0]
    states = course(system, mass @ start[free], np.array(times), tol).states
    for t, state in zip(times, states, strict=True):
        exact = expm(-t * rates) @ start[free]
        assert np.abs(state - exact).max() < tol * np.abs(exact).max()


@pytest.mark.parametrize("dim", [1, 2, 3])
def test_a_puff_drifts_and_stretches_and_knows_its_error(dim):
    tensor = np.array([[5, 2, 1], [2, 4, 0], [1, 0, 3]])[:dim, :dim] / 500
    current, box = np.array([0.3, 0.1, -0.1])[:dim], fw.Domain.box([-0.6] * dim, [0.8] * dim)
    walk = build(box, conductivity=2 * tensor, capacity=2.0, drift=current, max_nodes=1500 * dim)
    x = np.random.default_rng(0).uniform(-0.5, 0.7, (20_000, dim))
    start = multivariate_normal(-0.1 * current, 2 * tensor)
    with warnings.catch_warnings(action="ignore", category=fw.ResolutionWarning):
        result = walk.evolve(start.pdf, 0.2)
    exact = multivariate_normal(0.1 * current, 2.4 * tensor).pdf(x)
    error = np.linalg.norm(result(x) - exact) / np.linalg.norm(exact)
    assert error < [1e-3, 3e-3, 0.15][dim - 1]
    assert dim == 1 or 0.5 < result.mesh_error / error < 4


@pytest.mark.parametrize("order", [1, 2, 3])
def test_the_error_falls_with_the_order_under_a_drift(order):
    def error(cells):
        walls = {"xmin": fw.Fixed(0), "xmax": fw.Fixed(1)}
        walk = build(fw.Mesh(*grid(2, cells)).with_boundaries(
            xmin=lambda x: x[:, 0] < 1e-9, xmax=lambda x: x[:, 0] > 1 - 1e-9
        ), conductivity=[[0.5, 0], [0, 2]], drift=[1, 0], boundary=walls, order=order)  # fmt: skip
        x = np.random.default_rng(0).random((5000, 2))
        exact = np.expm1(2 * x[:, 0]) / np.expm1(2)
        return np.linalg.norm(walk.evolve(0, np.inf, tol=1e-11)(x) - exact)

    assert np.log2(error(4) / error(8)) == pytest.approx(order + 1, abs=0.3)


@pytest.mark.parametrize("where", [ROD, ROD.mesh(0.02), SQUARE, SQUARE.mesh(0.04)])
@pytest.mark.parametrize("peclet", [1e3, 1e6])
@pytest.mark.filterwarnings("ignore::femwalk.ResolutionWarning")
def test_nothing_rings_however_strong_the_current(where, peclet, no_estimate):
    walls, budget = {"xmin": fw.Fixed(400), "xmax": fw.Fixed(300)}, {}
    if isinstance(where, fw.Domain):
        budget["max_nodes"] = 1000 * where.dim**2
    walk = build(
        where, conductivity=1 / peclet, drift=[1, 0][: where.dim], boundary=walls, **budget
    )
    result = walk.evolve(300.0, [0.5, np.inf])
    assert result.values.min() > 299 and result.values.max() < 401
    probes = np.array([[0.15, 0.5], [0.85, 0.5]])[:, : where.dim]
    np.testing.assert_allclose(result(probes), [[400, 300], [400, 400]], atol=1)
    assert result.total[0] - 300 == pytest.approx(-result.outflow["boundary"][0], rel=1e-6)


def test_walkers_pile_up_in_a_thin_layer_and_none_is_lost():
    walk = build(ROD, conductivity=1e-4, drift=[1.0], max_nodes=1500)
    result, depths = walk.transition([0.2], [5.0, 1e9], tol=1e-3), np.array([0, 1e-4, 3e-4])
    np.testing.assert_allclose(result.mass, 1, rtol=1e-12)
    np.testing.assert_allclose(result.phi(1 - depths), [1e4 * np.exp(-1e4 * depths)] * 2, atol=3)


def test_first_passage_follows_the_backward_equation():
    walk, x = build(ROD, conductivity=0.2, capacity=2.0, drift=[0.5], max_nodes=300), LINE[:, 0]
    exact = 2 * (1 - x) - 0.4 * (np.exp(-5 * x) - np.exp(-5))
    np.testing.assert_allclose(walk.hitting_time("xmax")(LINE), exact, atol=1e-7)
    times = np.linspace(0, 25, 501)
    left = walk.survival([0.3], times, target="xmax")
    assert np.trapezoid(left, times) == pytest.approx(exact[60], rel=1e-3)
    lossy = build(ROD, conductivity=0.25, drift=[1.0], boundary="absorbing", max_nodes=300)
    assert lossy.absorbed([0.3])["xmax"] == pytest.approx(np.expm1(-1.2) / np.expm1(-4))
    walls = {"xmin": "absorbing", "xmax": fw.Open()}
    draining = build(ROD, conductivity=0.25, drift=[1.0], boundary=walls, max_nodes=300)
    assert draining.absorbed([0.3])["xmax"] == pytest.approx(-np.expm1(-1.2))
    assert draining.survival([0.3], 0.5) == pytest.approx(
        draining.transition([0.3], 0.5).mass, 1e-5
    )


def test_a_drift_turns_a_field_on_a_sphere_and_goes_east_on_a_map():
    sphere = fw.Domain.ball([0, 0, 0], 1).surface()
    walk = build(
        sphere, conductivity=0.1, drift=lambda x: np.cross([0, 0, 1], x) + x, max_nodes=3000
    )
    x = np.array([[1, 0, 0], [0, 0.6, 0.8]])
    exact = np.exp(-0.2) * x @ [np.cos(1), np.sin(1), 0]
    np.testing.assert_allclose(walk.evolve(lambda x: x[:, 0], 1)(x), exact, atol=2e-4)
    sea = fw.Domain.box([10, 59.5], [12, 60.5], geographic=True)
    spot = build(sea, conductivity=30.0, drift=[20, 0], max_nodes=4000).transition([10.7, 60], 1.0)
    step = 20 / (111.195 * np.cos(np.radians(60)))
    assert np.ptp(spot.phi([[10.6 + step, 60], [10.8 + step, 60]])) < 2e-3 * spot.phi.values.max()


def test_every_way_to_give_a_current_is_the_same_current():
    mesh = SQUARE.mesh(0.1).with_regions(all=lambda x: x[:, 0] > -1)
    even = np.tile([0.5, -0.25], (len(mesh.points), 1))
    ways = [
        lambda x: np.tile([0.5, -0.25], (len(x), 1)),
        {"all": [0.5, -0.25]},
        even,
        fw.Field(mesh, even.T, axes=["component"]),
        [fw.Raster(np.full((3, 3), 0.5)), fw.Raster(np.full((3, 3), -0.25))],
        fw.Varying(lambda x: [0.5, -0.25]),
        fw.Varying(lambda t: [0.5, -0.25]),
        fw.Varying.table([0, 9], [[0.5, -0.25]] * 2),
    ]
    first, *others = (
        build(mesh, conductivity=0.1, drift=way).transition([0.4, 0.6], 0.5).phi.values
        for way in ([0.5, -0.25], *ways)
    )
    np.testing.assert_allclose(others, [first] * len(ways), atol=2e-5)


def test_groundwater_carries_its_plume(no_estimate):
    rock = 1 + fw.Region(fw.Domain.ball([0.5, 0.5], 0.2), 9)
    heads = {"xmin": fw.Fixed(1), "xmax": fw.Fixed(0)}
    water = build(SQUARE, conductivity=rock, boundary=heads, max_nodes=3000).evolve(0, np.inf)
    walls = {"xmin": fw.Fixed(7), "xmax": fw.Open()}
    walk = build(SQUARE, conductivity=0.02, drift=water.flux, boundary=walls, max_nodes=3000)
    plume = walk.evolve(0, np.inf)
    np.testing.assert_allclose(plume.values, 7, rtol=0.01)
    assert plume.flow["xmax"] == pytest.approx(7 * water.flow["xmax"], rel=2e-3)


def test_layered_rock_conducts_as_its_tensors_say():
    mesh = SQUARE.mesh(0.2, conform=fw.Domain.box([0, 0], [0.5, 1]))
    mesh = mesh.with_regions(a=lambda x: x[:, 0] < 0.5, b=lambda x: x[:, 0] > 0.5)

    def level(x):
        return np.where(x[:, 0] < 0.5, 5 * x[:, 0], 1.5 + 2 * x[:, 0]) + x[:, 1]

    def tensors(x):
        return np.where(x[:, 0, None, None] < 0.5, np.eye(2), [[2, 1], [1, 3]])

    for given in ({"a": 1, "b": [[2, 1], [1, 3]]}, tensors):
        result = build(mesh, conductivity=given, boundary=fw.Fixed(level)).evolve(0, np.inf)
        fluxes = result.flux([[0.2, 0.4], [0.7, 0.4]])
        np.testing.assert_allclose(fluxes, [[-5, -5], [-1, -5]], rtol=1e-5)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"drift": [1, 0, 0]}, "has 2 parts"),
        ({"drift": 3.0}, "has 2 parts"),
        ({"drift": lambda x: x[:, 0]}, "a row for each"),
        ({"drift": [np.nan, 0]}, "drift is not finite"),
        ({"conductivity": [[1, 2], [2, 1]]}, "positive definite"),
        ({"conductivity": [[1, 0.5], [0, 1]]}, "symmetric"),
        ({"conductivity": np.eye(3)}, "2 × 2"),
    ],
)
def test_a_bad_current_or_tensor_is_named(options, words):
    with pytest.raises(fw.InputError, match=words):
        build(fw.Mesh(*grid(2, 3)), **options)


def test_what_needs_symmetry_refuses_a_drift_by_name():
    walk, x = fw.Walk(ROD.mesh(0.02), drift=[1.0]), [[0.2], [0.4]]
    for call in (
        lambda: walk.spectrum(3),
        lambda: walk.kernel(x, t=0.1),
        lambda: walk.distance(x, t=0.1),
        walk.suggest_time,
        lambda: walk.action(x, 1),
        lambda: walk.least_action_path(*x),
        lambda: walk.sample_paths(x[0], 1, 2, end=x[1]),
        lambda: walk.transition(x, 0.1, solver="chebyshev"),
    ):
        with pytest.raises(fw.InputError, match="drift"):
            call()
    assert fw.Walk(ROD.mesh(0.02), drift=[0.0]).spectrum(2).eigenvalues[0] == 0


@pytest.mark.parametrize("order", [1, 3])
@pytest.mark.filterwarnings("ignore::femwalk.ResolutionWarning")
def test_a_stored_walk_goes_on_with_its_current_and_its_tensor(order, tmp_path, no_estimate):
    def tensors(x):
        return np.array([[0.05, 0.02], [0.02, 0.03]]) * (1 + x[:, 0, None, None])

    walk = build(SQUARE, conductivity=tensors, drift=swirl, order=order, max_nodes=600)
    (result := walk.transition([0.4, 0.6], [0.3, 1])).save(tmp_path / "a", picture=False)
    for again in (fw.load(tmp_path / "a"), pickle.loads(pickle.dumps(result))):
        found = again.walk.transition([0.4, 0.6], result.times[-1]).phi.values
        np.testing.assert_allclose(found, result.phi.values[-1], rtol=1e-4)
        np.testing.assert_allclose(again.flux([0.3, 0.3]), result.flux([0.3, 0.3]), rtol=1e-6)
