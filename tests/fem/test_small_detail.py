"""What is far smaller than the domain still counts, with nothing asked for."""

import numpy as np
import pytest
from scipy.special import exp1

import femwalk as fw

SQUARE, DISK = fw.Domain.box([0, 0], [1, 1]), fw.Domain.ball([0, 0], 1)
pytestmark = pytest.mark.usefixtures("smaller")


@pytest.fixture
def smaller(monkeypatch):
    monkeypatch.setattr("femwalk.fem.fitting.choice.DEFAULT_NODES", {1: 2000, 2: 8000, 3: 8000})


def test_a_re_entrant_corner_costs_no_digits():
    shape = fw.Domain.box([-1, -1], [1, 1]) - fw.Domain.box([0, 0], [2, 2])
    rate = fw.Walk(shape, boundary="absorbing").spectrum(1).eigenvalues[0]
    assert rate == pytest.approx(9.6397238440219, rel=1e-4)


def test_the_field_round_a_well_is_theis_s():
    walk = fw.Walk.from_coefficients(fw.Domain.ball([0, 0], 3000), conductivity=200, capacity=1e-3)
    r = np.array([0.5, 5, 50, 200])
    found = walk.evolve(0, 0.1, supply=fw.Points([[30, 0]], [800]))(np.c_[30 + 0 * r, r])
    np.testing.assert_allclose(found, exp1(r**2 / 8e4) / np.pi, rtol=2e-3)


@pytest.mark.parametrize("dim", [2, 3])
def test_a_tiny_target_takes_long_to_find(dim, no_estimate):
    size, r, centre = 2e-4, 0.6, [0] * dim
    time = fw.Walk(fw.Domain.ball(centre, 1)).hitting_time(fw.Domain.ball(centre, size))
    exact = np.log(r / size) / 2 - r**2 / 4 if dim == 2 else (1 / size - 1 / r) / 3 - r**2 / 6
    assert time([r, *centre[1:]]) == pytest.approx(exact, rel=0.01)


@pytest.mark.parametrize("half", [0.01, 0.004])
def test_a_narrow_exit_holds_walkers_as_long_as_it_should(half):
    """From the centre it takes 1/4 − ln c: c is half the radius for an arc, and all for a bay."""
    walk = fw.Walk(DISK)
    arc = walk.hitting_time(lambda x: x[:, 0] > np.cos(half))([0, 0])
    bay = walk.hitting_time(fw.Domain.ball([1, 0], half))([0, 0])
    assert [arc, bay] == pytest.approx(0.25 - np.log([half / 2, half]), rel=2e-3)


@pytest.mark.parametrize("slow", [1e-4, 1e-8])
def test_a_slow_material_takes_up_only_what_its_skin_holds(slow, no_estimate):
    """Beside a held value of 1, that is 2 √(D t / π) for each unit of border."""
    right = fw.Domain.box([0.5, 0], [1, 1])
    conductivity = slow + fw.Region(fw.Domain.box([0, 0], [0.5, 1]), 100)
    walk = fw.Walk.from_coefficients(
        SQUARE, conductivity=conductivity, boundary={"xmin": fw.Fixed(1)}
    )
    assert walk.evolve(0, 1).integral(right) == pytest.approx(2 * np.sqrt(slow / np.pi), rel=0.01)


@pytest.mark.parametrize("kind", ["raster", "rule"])
def test_a_thin_barrier_keeps_its_resistance(kind):
    """In series, resistances add."""
    pixels = np.ones((250, 250))
    pixels[:, 80] = 1e-4
    given = (
        fw.Raster(pixels)
        if kind == "raster"
        else lambda x: np.where(np.abs(x[:, 0] - 0.322) < 0.002, 1e-4, 1)
    )
    walls = {"xmin": fw.Fixed(1), "xmax": "absorbing"}
    result = fw.Walk.from_coefficients(SQUARE, conductivity=given, boundary=walls).evolve(0, np.inf)
    assert result.flow["xmax"] == pytest.approx(1 / 40.996, rel=2e-3)


def test_samples_that_are_tighter_than_the_cells_say_so_and_a_fitted_mesh_shows_them(one_bandwidth):
    samples = fw.Samples(np.random.default_rng(0).normal([0.4, 0.5], 0.002, (1000, 2)))
    with pytest.warns(fw.ResolutionWarning, match="cluster more tightly than the cells"):
        samples.on(SQUARE.mesh(0.02))
    fitted = samples.on(fw.Walk(SQUARE, samples, floor=1).mesh)
    assert fitted.contour(0.95).area == pytest.approx(-2 * np.log(0.05) * np.pi * 0.002**2, rel=0.3)
