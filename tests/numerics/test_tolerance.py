from functools import cache

import numpy as np
import pytest
from reference import exponentials, grid, matrices, worst

import femwalk as fw

pytestmark = pytest.mark.filterwarnings("ignore::femwalk.ResolutionWarning")
DOUBLINGS = 20  # times span 2²⁰, over 1e6


@cache
def problem(dim, boundary, a, b):
    """A walk with a 200× jump, its sources, times and masses, and the dense answer."""
    points, cells = grid(dim, {1: 100, 2: 11, 3: 4}[dim], jitter=0.15)
    rho = np.where(points[cells].mean(axis=1)[:, 0] < 0.5, 1.0, 200.0)
    mesh = fw.Mesh(points, cells)
    walk = fw.Walk(
        mesh, fw.Field(mesh, rho, location="cell"), model=fw.Model(a, b), boundary=boundary
    )
    mass, stiffness = matrices(points, cells, rho**a, rho**b)
    inner = np.flatnonzero(((points > 0) & (points < 1)).all(axis=1))
    free = inner if boundary == "absorbing" else np.arange(len(points))
    stiffness = stiffness[np.ix_(free, free)]
    rates = np.linalg.eigvalsh(stiffness.astype(float) / np.sqrt(np.outer(mass[free], mass[free])))
    # At the last time, 1e-13 survives absorbing walls.
    times = 30 / rates[int(boundary != "absorbing")] * 2.0 ** np.arange(-DOUBLINGS, 1)
    exact = np.zeros((len(times), len(points), len(points)))
    exact[:, free[:, None], free] = exponentials(mass[free], stiffness, times[0], DOUBLINGS)
    sources = inner[[0, len(inner) // 3, -1]]
    return walk, points[sources], times, mass, exact[:, :, sources].transpose(2, 0, 1)


def errors(got, exact, mass):
    in_mass_norm = np.sqrt((got - exact) ** 2 @ mass / (exact**2 @ mass))
    return np.maximum(in_mass_norm, np.abs(got - exact).max(axis=-1) / exact.max(axis=-1))


@pytest.mark.parametrize("tol", [1e-3, 1e-6, 1e-9])
@pytest.mark.parametrize("boundary", ["reflecting", "absorbing"])
@pytest.mark.parametrize(
    ("dim", "a", "b"), [(1, 2, 0), (2, 1, 0), (2, 2, 2), (2, 0, -1), (3, 2 / 3, 0)]
)
def test_tol_is_met_for_every_source_and_time(dim, a, b, boundary, tol):
    walk, sources, times, mass, exact = problem(dim, boundary, a, b)
    assert errors(walk.transition(sources, times, tol=tol).phi.values, exact, mass).max() < tol


@pytest.mark.parametrize("tol", [1e-3, 1e-6, 1e-9])
@pytest.mark.parametrize("boundary", ["reflecting", "absorbing"])
def test_tol_is_met_by_one_source_at_one_time(boundary, tol):
    walk, sources, times, mass, exact = problem(2, boundary, 1, 0)
    for step in range(0, len(times), 2):
        got = walk.transition(sources[step % 3], times[step], tol=tol).phi.values
        assert errors(got, exact[step % 3, step], mass) < tol


@pytest.mark.parametrize(("solver", "order"), [("backward-euler", 1), ("bdf2", 2)])
def test_plain_stepping_converges_at_its_order(solver, order):
    walk, sources, times, _, exact = problem(2, "absorbing", 1, 0)
    steps = [20, 40, 80]
    found = [
        worst(
            walk.transition(sources[2], times[14], solver=solver, time_steps=n).phi.values,
            exact[2, 14],
        )
        for n in steps
    ]
    assert -np.polyfit(np.log(steps), np.log(found), 1)[0] == pytest.approx(order, abs=0.15)


def test_a_source_in_a_fast_draining_piece_keeps_its_accuracy():
    points = np.r_[np.linspace(0, 0.1, 101), np.linspace(1, 2, 101)][:, None]
    starts = np.r_[:100, 101:201]
    walk = fw.Walk(fw.Mesh(points, np.c_[starts, starts + 1]), boundary="absorbing")
    rate = 4 * np.sin(np.pi / 200) ** 2 / 0.001**2  # of the three-point scheme
    got = walk.transition([[0.05], [1.5]], 0.1).phi([[0.05], [1.5]])
    assert got[0, 0] == pytest.approx(20 * np.exp(-rate * 0.1), rel=1e-6, abs=0)
    assert got[0, 1] == got[1, 0] == 0


@pytest.mark.parametrize("t", [1e3, 1e12, 1e300])
def test_late_times_give_the_equilibrium(square, t):
    result = fw.Walk(square, 2.0).transition([0.3, 0.4], t, tol=1e-9)
    np.testing.assert_allclose(result.probability.values, 1, rtol=1e-9)


def test_the_shortest_time_gives_the_impulse(square):
    result = fw.Walk(square).transition(square.points[500], 1e-300)
    assert np.flatnonzero(result.phi.values > 1e-5 * result.phi.values.max()).tolist() == [500]


def test_total_absorption_gives_zeros_and_says_so(square):
    with pytest.warns(fw.FemwalkWarning, match="no walker is left at t = 1e\\+300"):
        result = fw.Walk(square, boundary="absorbing").transition([0.5, 0.5], [0.1, 1e300])
    assert result.mass[0] > 0.1
    assert not result.psi.values[1].any()


def test_a_contrast_of_1e12_settles_on_the_density(square):
    rho = np.where(square.points[square.cells].mean(axis=1)[:, 0] < 0.5, 1, 1e12)
    result = fw.Walk(square, rho).transition([0.1, 0.5], [1.0, 1e6, 1e14], tol=1e-9)
    np.testing.assert_allclose(result.phi[0]([0.9, 0.5]), 0, atol=1e-15)
    np.testing.assert_allclose(
        result.phi.values[2], 1 / fw.Field(square, rho, location="cell").integral(), rtol=1e-8
    )


def test_a_slow_leak_between_two_rods_has_its_closed_form_rate():
    mesh = fw.Mesh(*grid(1, 300))
    rho = np.where(np.abs(np.arange(300) - 149.5) < 50, 1e-4, 1.0)
    walk = fw.Walk(mesh, rho, model="diffusion-map")
    # Capacities of 1/3 either side of a conductance of 3e-8 even out at the rate 18e-8.
    left, right = walk.transition([0.1], 1e7, tol=1e-9).phi([[0.1], [0.9]])
    assert (left - right) / 3 == pytest.approx(np.exp(-1.8), rel=1e-6)


def test_rates_too_far_apart_are_refused():
    rho = np.where(np.abs(np.arange(300) - 149.5) < 50, 1e-12, 1.0)
    with pytest.raises(fw.InputError, match="too far apart"):
        fw.Walk(fw.Mesh(*grid(1, 300)), rho, model="diffusion-map").transition([0.1], 1e23)
