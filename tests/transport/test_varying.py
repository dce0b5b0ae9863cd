"""What depends on the time or on the field, against closed forms and SciPy's integrators."""

import pickle

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.optimize import brentq
from scipy.special import erf

import femwalk as fw

ROD, V = fw.Domain.box([0], [1]), fw.Varying
LINE = np.linspace(0, 1, 51)[:, None]


def build(where=ROD, **options):
    budget = {"max_nodes": 150 * where.dim**2} if isinstance(where, fw.Domain) else {}
    return fw.Walk.from_coefficients(where, **budget | options)


def closes(result, start):
    change = result.supplied - result.decayed - result.outflow["boundary"]
    np.testing.assert_allclose(result.total - start, change, atol=1e-6 * np.abs(result.total).max())


@pytest.mark.parametrize("tol", [1e-3, 1e-6, 1e-9])
def test_tol_is_met_from_a_rough_start_beside_scipy(tol):
    mesh = fw.Mesh(np.linspace(0, 1, 41)[:, None], np.c_[np.arange(40), np.arange(1, 41)])
    start, times = 1.0 * (mesh.points[:, 0] < 0.3), [0.01, 0.3, 2.0]

    def rates(t, u):
        bends = np.diff(np.r_[u[1], u, u[-2]], 2) * 1600
        return 0.1 * (1 + np.sin(9 * t) / 2) * bends + 4 * u * (1 - u) * np.cos(t)

    exact = solve_ivp(rates, (0, 2), start, "Radau", times, rtol=1e-12, atol=1e-13).y.T
    walk = build(mesh, conductivity=V(lambda t: 0.1 * (1 + np.sin(9 * t) / 2)))
    result = walk.evolve(start, times, supply=V(lambda t, u: 4 * u * (1 - u) * np.cos(t)), tol=tol)
    assert np.abs(result.values - exact).max() < tol


@pytest.mark.parametrize(
    ("level", "grown"),
    [
        (0, lambda t, u: u * (1 - u)),
        (1, lambda t, u: u * (u - 1)),
        (0, lambda t, u: np.tanh(t - 6) * u * (1 - u)),
    ],
    ids=["invades", "retreats", "waits"],
)
def test_tol_is_met_where_the_thin_edge_of_a_front_decides(level, grown):
    mesh = fw.Mesh(np.linspace(0, 80, 161)[:, None], np.c_[np.arange(160), np.arange(1, 161)])
    start = np.abs(level - np.exp(-(mesh.points[:, 0] ** 2) / 8))

    def rates(t, u):
        return np.diff(np.r_[u[1], u, u[-2]], 2) * 4 + grown(t, u)

    exact = solve_ivp(rates, (0, 20), start, "DOP853", rtol=1e-13, atol=1e-18).y[:, -1]
    result = build(mesh).evolve(start, 20, supply=V(grown), tol=1e-4)
    assert np.abs(result.values - exact).max() < 1e-4


@pytest.mark.parametrize("dim", [1, 2, 3])
@pytest.mark.parametrize("order", [1, 2])
def test_everything_varies_at_once_and_the_books_close(dim, order):
    """φ = 1 + t + x solves this, with a supply that is worked out by hand."""

    def exact(x, t):
        return 1 + t + x[:, 0]

    def supply(x, t, u):
        return (1 + t) + (1 + t) * t - 1 + t * (1 + t) * u * u

    walls = {
        "xmin": fw.Fixed(V(exact)),
        "xmax": [
            fw.Open(),
            fw.Robin(V(lambda u: u), V(lambda t: 3 + t)),
            fw.Flux(V(lambda t, u: u - 2 - t)),
        ],
    }
    walk = build(
        fw.Domain.box([0] * dim, [1] * dim).mesh([0.02, 0.15, 0.35][dim - 1]),
        conductivity=V(lambda u: u),
        capacity=V(lambda t: 1 + t),
        drift=V(lambda t: t * np.eye(dim)[0]),
        boundary=walls,
        order=order,
    )
    result = walk.evolve(
        lambda x: exact(x, 0), [0.2, 0.5], supply=V(supply), decay=V(lambda t, u: t * u), tol=1e-5
    )
    wanted = [exact(result.mesh.points, t) for t in result.times]
    np.testing.assert_allclose(result.values, wanted, atol=1e-5 if order > 1 else 0.04)
    closes(result, 1.5)
    t = result.times
    np.testing.assert_allclose(result.flow["xmin"], (1 + t) * (1 - t * (1 + t)), rtol=0.05)


@pytest.mark.parametrize("nonlinear", [False, True])
def test_no_entry_of_a_record_is_passed_over(nonlinear):
    pulse = V.table([0, 500, 500.01], [0, 300, 0], steps=True)
    ramp = V.table([100, 101, 102], [0, 2, 0]) * fw.Points([[0.3]], 2.0)
    supply = pulse + ramp + (V(lambda u: 0 * u) if nonlinear else 0)
    result = build(ROD.mesh(0.05)).evolve(0.0, [1000, 101, 500], supply=supply)
    np.testing.assert_allclose([result.total, result.supplied], [[7, 2, 4]] * 2, rtol=1e-7)
    np.testing.assert_allclose(result.values[0], 7, rtol=1e-6)


@pytest.mark.parametrize("nonlinear", [False, True])
def test_a_wall_that_jumps_and_ramps_is_the_sum_of_its_parts(nonlinear):
    record = V.table([0.1, 0.1, 0.2, 0.3], [0, 2, 2, 5])
    walk = build(boundary={"xmin": fw.Fixed(record)})
    result = walk.evolve(
        0.0, [0.1, 0.15, 0.3, np.inf], supply=V(lambda u: 0 * u) if nonlinear else 0
    )
    waves = (np.arange(4000)[:, None] + 0.5) * np.pi
    shapes, rates = 2 * np.sin(waves * LINE[:, 0]) / waves, waves**2
    ramped = 0.1 - (shapes * -np.expm1(-0.1 * rates) / rates).sum(axis=0)
    jumped = [2 - 2 * (shapes * np.exp(-rates * t)).sum(axis=0) for t in (0.05, 0.2)]
    exact = [0 * ramped, jumped[0], jumped[1] + 30 * ramped, 0 * ramped + 5]
    np.testing.assert_allclose(result(LINE), exact, atol=3e-5)
    np.testing.assert_allclose(result.total[:3], -result.outflow["xmin"][:3], atol=1e-6)
    inflow = (4 * np.exp(-0.2 * rates) - 60 * np.expm1(-0.1 * rates) / rates).sum()
    assert -result.flow["xmin"][2] == pytest.approx(inflow, rel=1e-3)


def test_a_run_that_goes_on_keeps_its_clock(tmp_path):
    walk, supply = build(ROD.mesh(0.25)), V(lambda t: 2 * t)
    second = walk.evolve(walk.evolve(0.0, [2, 1], supply=supply), 1, supply=supply)
    second.save(tmp_path / "a", picture=False)
    second.save(tmp_path / "a.vtu")
    assert (second.times, second.clock) == (1, 3)
    for start in (second, fw.load(tmp_path / "a"), fw.Field.read(tmp_path / "a.vtu")):
        assert walk.evolve(start, 2, supply=supply).total == pytest.approx(25)


def test_a_switch_in_a_function_is_found():
    result = build(ROD.mesh(0.25)).evolve(0.0, 10, supply=V(lambda t: 1.0 * (t > np.pi)))
    assert result.total == pytest.approx(10 - np.pi, rel=1e-5)


def test_ice_melts_as_neumann_says():
    capacity = V(lambda u: 1 + 2 / 0.02 / np.sqrt(np.pi) * np.exp(-((u / 0.02) ** 2)))
    walk = build(ROD.mesh(0.04), capacity=capacity, boundary={"xmin": fw.Fixed(1)})
    result = walk.evolve(-0.06, 0.2, tol=1e-4)
    speed = brentq(lambda s: s * np.exp(s**2) * erf(s) * np.sqrt(np.pi) - 1 / 2.06, 0.1, 1)
    assert result([0.2]) == pytest.approx(1 - erf(0.1 / 0.2**0.5) / erf(speed), abs=0.03)
    stored = result.total + 0.06 * (1 + 100 / np.sqrt(np.pi) * np.exp(-9))
    assert stored == pytest.approx(-result.outflow["xmin"], abs=1e-3)


@pytest.mark.parametrize(("start", "end"), [(0.01, 0), (0.29, 0), (0.31, 1), (5.0, 1)])
def test_the_steady_state_is_the_one_that_the_start_leads_to(start, end):
    walk = build(ROD.mesh(0.2))
    result = walk.evolve(start, np.inf, supply=V(lambda u: u * (1 - u) * (u - 0.3)))
    np.testing.assert_allclose(result.values, end, atol=1e-6)


def test_a_body_that_only_radiates_settles_from_absolute_zero():
    walls = {"xmax": [fw.Flux(V(lambda u: -5.67e-8 * u**4)), fw.Flux(total=1000)]}
    result = build(conductivity=50.0, boundary=walls).evolve(0.0, np.inf, supply=3000.0)
    assert result([1.0]) == pytest.approx((4000 / 5.67e-8) ** 0.25)
    assert result.flow["xmax"] == pytest.approx(3000)


def test_an_invasion_from_a_patch_does_not_blow_up_from_its_dips():
    start = fw.Region(fw.Domain.box([0], [5]), 1.0)
    walk = fw.Walk(fw.Domain.box([0], [120]), max_nodes=800)
    result = walk.evolve(start, [30, 40], supply=V(lambda u: u * (1 - u)), tol=1e-4)
    assert np.diff(result.total)[0] == pytest.approx(20 - 1.5 * np.log(4 / 3), rel=0.005)


@pytest.mark.parametrize(
    ("options", "run", "words"),
    [
        ({}, {"t": 2, "supply": V(lambda u: u**2)}, r"blows up at t = (1|0\.9999\d*), near \("),
        ({}, {"t": np.inf, "supply": V(lambda u: np.exp(u))}, "no steady state.*blows up"),
        ({}, {"t": np.inf, "supply": V(lambda u: 1 + 0 * u)}, "no steady state"),
        ({}, {"t": np.inf, "supply": V(lambda t: t)}, "supply is a function of t"),
        ({"conductivity": V(lambda t: 1 - t)}, {"t": 2}, r"t = 1, the conductivity is negative at"),
        ({}, {"t": 2, "decay": V(lambda u: np.log(u - 2))}, "decay is not finite.*u = 1"),
        ({}, {"t": 1, "supply": V(lambda t: [1, 2])}, "one value"),
    ],
)
def test_a_run_that_cannot_go_on_says_when_and_where(options, run, words):
    with pytest.raises(fw.InputError, match=words):
        build(ROD.mesh(0.25), **options).evolve(1.0, tol=1e-5, **run)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: V(lambda time: time), "must be named x"),
        (lambda: V(3), "needs a function"),
        (lambda: V.table([1, 0], [1, 2]), "ascend"),
        (lambda: V.table([0, 1], [1, np.nan]), "row 1"),
        (lambda: fw.Walk(ROD.mesh(0.2), V(lambda t: t)), "density or a start cannot vary"),
        (lambda: build(boundary=fw.Fixed(V(lambda u: u))), "cannot depend on u"),
        (
            lambda: build(conductivity=V(lambda u: u)).transition([0.5], 1),
            "conductivity is Varying",
        ),
        (lambda: build(boundary=fw.Robin(V(lambda t: t))).spectrum(2), "is Varying with t"),
        (lambda: build(drift=V(lambda t: t)).sample_paths([0.5], 1, 2), "drift is Varying"),
        (lambda: fw.Walk.from_diffusivity(ROD, V(lambda u: u)), "fick"),
    ],
)
def test_what_cannot_vary_is_named(call, words):
    with pytest.raises(fw.InputError, match=words):
        call()


def test_animals_keep_their_number_through_the_seasons():
    def habitat(x):
        return 1 + x[:, 0]

    mesh, season = ROD.mesh(0.02), V(lambda t: 2 * t)
    found = fw.Walk.from_diffusivity(mesh, season * habitat).transition([0.3], 0.2).probability
    same = fw.Walk.from_diffusivity(mesh, habitat).transition([0.3], 0.04).probability
    np.testing.assert_allclose(found.values, same.values, atol=1e-5)


def test_a_record_is_read_from_a_table(tmp_path):
    (path := tmp_path / "pump.csv").write_text("rate;Time (h)\n1,5;0\n0;2\n")
    supply = V.read(path, "rate", steps=True)
    assert build(ROD.mesh(0.25)).evolve(0.0, 5, supply=supply).total == pytest.approx(3)
    path.write_text("day,rate\n0,1\n1,\n2,3\n")
    with pytest.raises(fw.InputError, match="line 3, column rate"):
        V.read(path, "rate")


def test_a_stored_result_keeps_its_records_and_names_its_functions(tmp_path):
    record = 2 * V.table([0, 2], [0, 1])
    walk = build(boundary={"xmin": fw.Fixed(record), "xmax": fw.Flux(total=record)})
    walk.evolve(0.0, 1).save(tmp_path / "a", picture=False)
    loaded = fw.load(tmp_path / "a")
    np.testing.assert_allclose(loaded.walk.evolve(loaded, 2).values, walk.evolve(0, 3).values, 1e-5)
    for options, words in (
        ({"boundary": {"xmin": fw.Flux(V(lambda u: 1 - u))}}, "wall 'xmin' was a function"),
        ({"conductivity": V(lambda u: 1 + u)}, "conductivity was a function"),
    ):
        (result := build(**options).evolve(0.5, 1)).save(tmp_path / "b", picture=False)
        for again in (fw.load(tmp_path / "b"), pickle.loads(pickle.dumps(result))):
            assert [again([0.3]), again.total] == pytest.approx([result([0.3]), result.total])
            with pytest.raises(fw.InputError, match=words):
                again.walk.evolve(again, 1)
