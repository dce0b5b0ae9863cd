import logging

import numpy as np
import pytest
from reference import grid
from scipy.spatial.distance import cdist

import femwalk as fw

LINE = fw.Domain.box([0], [1]).mesh(0.002)


def cosines(x, t):
    """The diffusion map of the unit interval."""
    waves = np.pi * np.arange(1, 200)
    return np.sqrt(2) * np.exp(-(waves**2) * t) * np.cos(waves * x)


@pytest.mark.parametrize("t", [0.003, 0.1, 2.0])
@pytest.mark.parametrize("count", [3, 300])
def test_distance_is_that_in_the_map_even_when_it_is_tiny(t, count):
    x, y = np.linspace(0, 1, count)[:, None], np.array([[0.2], [0.0]])
    exact = cdist(cosines(x, t), cosines(y, t))
    np.testing.assert_allclose(fw.Walk(LINE).distance(x, y, t=t), exact, atol=1e-3 * exact.max())


def test_separate_pieces_stay_apart_for_ever():
    walk = fw.Walk((fw.Domain.box([0], [1]) | fw.Domain.box([2], [5])).mesh(0.05))
    apart = np.sqrt(4 * (1 + 1 / 3))
    got = walk.distance([0.1, 0.9, 3], t=100)
    np.testing.assert_allclose(got, apart * np.array([[0, 0, 1], [0, 0, 1], [1, 1, 0]]), atol=1e-9)


def test_the_posterior_of_two_starts_is_logistic_and_is_the_prior_out_of_reach():
    y = np.array([0.38, 0.4, 0.43, 1.0])
    with pytest.warns(fw.FemwalkWarning, match="no start reaches 1 of the 4 points"):
        got = fw.Walk(LINE).posterior([0.35, 0.45], y, t=0.001, prior=[3, 1])
    odds = 3 * np.exp(((y - 0.45) ** 2 - (y - 0.35) ** 2) / 0.004)
    np.testing.assert_allclose(got[0], [*(odds / (1 + odds))[:3], 0.75], atol=1e-3)
    np.testing.assert_allclose(got.sum(axis=0), 1)


@pytest.mark.parametrize("boundary", ["reflecting", "absorbing"])
@pytest.mark.parametrize("tol", [1e-3, 1e-8])
def test_many_points_take_the_spectrum_and_meet_tol(boundary, tol, caplog):
    mesh = fw.Mesh(*grid(2, 20, jitter=0.2))
    walk = fw.Walk(mesh, lambda x: np.where(x[:, 0] < 0.5, 200, 1), boundary=boundary)
    points = mesh.points[(np.abs(mesh.points - 0.5) < 0.49).all(axis=1)]
    exact = walk.kernel(points, t=4, tol=1e-12, solver="chebyshev")
    for X, by_modes in ((points[:3], False), (points, True)):
        with caplog.at_level(logging.DEBUG, "femwalk"):
            got = walk.kernel(X, points, t=4, tol=tol)
        assert ("from the spectrum" in caplog.text) == by_modes
        assert (
            np.abs(got - exact[: len(X)]).max(axis=1) <= tol * exact[: len(X)].max(axis=1)
        ).all()


def test_the_suggested_time_lies_between_mixing_and_crossing():
    def wells(x):
        return np.where(np.abs(x[:, 0] - 0.5) < 0.05, 0.01, 1)

    walk = fw.Walk(LINE, wells, model="diffusion-map")
    mixing, crossing = 0.45**2 / np.pi**2, 0.45 * 0.1 / 1e-4 / 2
    assert 10 * mixing < walk.suggest_time() < crossing / 10
    # Each well holds both classes, so their labels ask for a time before it is mixed.
    x = np.linspace(0.01, 0.44, 20)
    assert walk.suggest_time(np.r_[x, 1 - x], np.tile(x > 0.2, 2)) < 3 * mixing
    assert walk.suggest_time([0.44, 0.99, 0.2], ["a", "b", None]) > mixing
