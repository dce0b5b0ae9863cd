import numpy as np
import pytest
import pyvista as pv
from reference import grid, matrices
from scipy.linalg import eigh

import femwalk as fw


@pytest.mark.parametrize(("parts", "count"), [(4, 25), (18, 12)])
def test_modes_match_a_dense_solver(parts, count):
    points, cells = grid(2, parts, jitter=0.2)
    rho = np.random.default_rng(0).uniform(1, 200, len(cells))
    mass, stiffness = matrices(points, cells, rho, np.ones(len(cells)))
    rates, vectors = eigh(stiffness.astype(float), np.diag(mass))
    got = fw.Walk(fw.Mesh(points, cells), rho).spectrum(count)
    np.testing.assert_allclose(got.eigenvalues, rates[:count], rtol=1e-8, atol=1e-12)
    overlaps = np.abs(got.functions.values * mass @ vectors[:, :count])
    np.testing.assert_allclose(overlaps, np.eye(count), atol=1e-6)


def test_every_copy_is_found_on_a_star_of_equal_arms():
    arms, length = 12, 60
    angles = 2 * np.pi * np.arange(arms) / arms
    radii = np.arange(1, length + 1) / length
    points = np.vstack(
        [
            [0, 0],
            (radii[None, :, None] * np.c_[np.cos(angles), np.sin(angles)][:, None]).reshape(-1, 2),
        ]
    )
    ends = np.arange(1, len(points))
    cells = np.c_[np.where(ends % length == 1, 0, ends - 1), ends]
    got = fw.Walk(fw.Mesh(points, cells)).spectrum(14).eigenvalues
    np.testing.assert_allclose(got, np.pi**2 * np.array([0] + [0.25] * 11 + [1, 2.25]), rtol=1e-3)


def test_a_repeated_eigenvalue_has_one_basis_however_many_modes_are_asked_for():
    sphere = pv.Icosphere(nsub=3)
    points = np.round(np.asarray(sphere.points, float), 5)
    few, many = (fw.Walk(fw.Mesh(points, sphere.regular_faces)).spectrum(k) for k in (2, 9))
    np.testing.assert_allclose(many.eigenvalues, [0] + [2] * 3 + [6] * 5, rtol=0.01)
    np.testing.assert_allclose(few.functions.values, many.functions.values[:2], atol=1e-6)


def test_each_piece_has_its_own_modes():
    points, cells = grid(2, 15)
    mesh = fw.Mesh(
        np.vstack([points + np.array([2 * i, 0]) for i in range(12)]),
        np.vstack([cells + len(points) * i for i in range(12)]),
    )
    got = fw.Walk(mesh).spectrum(37).eigenvalues
    np.testing.assert_allclose(got, np.pi**2 * np.array([0] * 12 + [1] * 24 + [2]), rtol=0.02)


def test_the_ground_state_is_positive_and_zero_on_absorbing_walls(square):
    got = fw.Walk(square, boundary="absorbing").spectrum(1)
    assert got.eigenvalues == pytest.approx([2 * np.pi**2], rel=3e-3)
    expected = 2 * np.sin(np.pi * square.points).prod(axis=1)
    np.testing.assert_allclose(got.functions.values[0], expected, atol=5e-3)


@pytest.mark.parametrize("k", [0, 2.5, 10**6])
def test_an_impossible_count_is_refused(square, k):
    with pytest.raises(fw.InputError, match="from 1 to 1,681"):
        fw.Walk(square).spectrum(k)


def test_a_very_leaky_wall_is_an_absorbing_one(square):
    walk = fw.Walk(square, boundary=fw.Robin(1e20))
    np.testing.assert_allclose(
        walk.spectrum(3).eigenvalues, np.pi**2 * np.array([2, 5, 5]), rtol=5e-3
    )
    assert walk.transition([0.5, 0.5], 0.2).mass == pytest.approx(
        16 / np.pi**2 * np.exp(-0.4 * np.pi**2), rel=0.01
    )


@pytest.mark.parametrize("deviation", [0.15, 0.11, 0.08, 0.05])
def test_extreme_contrast_gives_the_right_rate_or_a_refusal(deviation):
    points, cells = grid(1, 100)
    rho = np.exp(-((points[cells].mean(axis=1)[:, 0] - 0.5) ** 2) / (2 * deviation**2))
    # The Green's matrix of a chain is its resistances, and loses nothing to cancellation.
    position, mass = np.r_[0, np.cumsum(rho**2 / 100)], np.r_[0.5, np.ones(99), 0.5] / 100
    centring = np.eye(101) - np.outer(np.sqrt(mass), np.sqrt(mass))
    green = -np.abs(position[:, None] - position) / 2 * np.sqrt(np.outer(mass, mass))
    expected = 1 / np.linalg.eigvalsh(centring @ green @ centring)[-1]
    try:
        got = fw.Walk(fw.Mesh(points, cells), rho, model="fick").spectrum(3).eigenvalues[1]
    except fw.InputError as error:
        assert deviation < 0.1 and "too far apart" in str(error)
    else:
        assert got == pytest.approx(expected, rel=1e-6)
