import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from reference import grid
from scipy.special import gamma, kv

import femwalk as fw
from femwalk.numerics.linear.cholesky import Cholesky
from femwalk.numerics.linear.dissection import Pattern

LINE, SQUARE = fw.Domain.box([0], [10]), fw.Domain.box([0, 0], [4, 4])


def correlation(r, nu):
    x = np.sqrt(8 * nu) * r
    return 2 ** (1 - nu) / gamma(nu) * x**nu * kv(nu, x)


@pytest.mark.parametrize("pieces", [1, 3])
@pytest.mark.parametrize("dim", [1, 2, 3])
def test_the_sparse_factor_agrees_with_dense_algebra(dim, pieces):
    rng = np.random.default_rng(dim)
    points = rng.random((600, dim)) + 3 * rng.integers(pieces, size=(600, 1))
    near = np.linalg.norm(points[:, None] - points, axis=2) < (0.01, 0.08, 0.2)[dim - 1]
    dense = near * (entries := rng.normal(size=near.shape)) + near * entries.T
    dense += np.diag(np.abs(dense).sum(axis=1) + 1)
    pattern = Pattern(sp.csr_array(near), points)
    factor, inverse = Cholesky(pattern, pattern.values(sp.csr_array(dense))), np.linalg.inv(dense)
    assert factor.log_det == pytest.approx(np.linalg.slogdet(dense)[1])
    np.testing.assert_allclose(factor.solve(points), inverse @ points, atol=1e-12)
    np.testing.assert_allclose(factor.inverse, inverse[pattern.rows, pattern.columns], atol=1e-12)
    draws = factor.draws(200, rng)
    assert np.mean(draws * (dense @ draws)) == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("nu", [0.3, 0.5, 1.0, 1.5, 2.7, 5.5, 12.2])
def test_any_smoothness_has_materns_correlation_and_draws_that_follow_it(nu):
    prior, r = fw.Matern(LINE, 1.5, 2.0, nu=nu), np.array([0.1, 0.3, 0.6, 1.0])
    nodes = prior.mesh.points[np.argsort(prior.mesh.points[:, 0])]
    x = nodes[nodes[:, 0].searchsorted(np.r_[4, 4 + 1.5 * r])]
    exact = np.r_[1, correlation((x[1:, 0] - x[0, 0]) / 1.5, nu)]
    np.testing.assert_allclose(
        prior.covariance(x[:1], x)[0] / 4, exact, atol=0.03 if nu < 0.5 else 0.008
    )
    np.testing.assert_allclose(np.cov(prior.sample(3000, 0)(x).T)[0] / 4, exact, atol=0.09)


def test_in_the_plane_the_mesh_follows_the_range():
    r = np.array([0.25, 0.5, 1.0])
    prior = fw.Matern(SQUARE, 1.2)
    got = prior.covariance([[1.5, 2]], np.c_[1.5 + 1.2 * r, 2 + 0 * r])[0]
    np.testing.assert_allclose(got, correlation(r, 1), atol=0.012)
    assert len(fw.Matern(SQUARE, 2.4).mesh.points) < len(prior.mesh.points) / 3


def test_in_a_solid_the_correlation_is_exponential():
    prior, r = fw.Matern(fw.Mesh(*grid(3, 16)), 0.4), np.array([2, 3, 4]) / 16
    got = prior.covariance([[0.375, 0.5, 0.5]], np.c_[0.375 + r, 0.5 + 0 * r, 0.5 + 0 * r])[0]
    np.testing.assert_allclose(got, np.exp(-2 * r / 0.4), atol=0.12)


@pytest.mark.parametrize("nu", [None, 0.6, 2.0])
def test_the_precision_gives_sigma_at_every_node_and_the_covariance(nu):
    prior = fw.Matern(fw.Mesh(*grid(2, 10, jitter=0.2)), 0.8, 0.7, nu=nu)
    A, inverse = prior.projector(prior.mesh.points), np.linalg.inv(prior.precision.toarray())
    np.testing.assert_allclose(np.diag(covariance := A @ inverse @ A.T), 0.49)
    np.testing.assert_allclose(prior.covariance(prior.mesh.points), covariance, atol=1e-9)
    back = pickle.loads(pickle.dumps(prior))
    np.testing.assert_array_equal(back.sample(2, 5).values, prior.sample(2, 5).values)


def test_a_walk_stretches_the_range_and_keeps_its_joins():
    mesh = LINE.mesh(0.02, conform=fw.Domain.box([0], [5]))
    mesh = mesh.with_regions(a=lambda x: x[:, 0] < 5, b=lambda x: x[:, 0] > 5)
    walls = {("a", "b"): fw.Contact(1e-6), "xmin": "absorbing"}
    walk = fw.Walk.from_coefficients(mesh, conductivity={"a": 1, "b": 0.25}, boundary=walls)
    got = fw.Matern(walk, 1.0).covariance([[2], [7], [4.98], [0]], [[2.5], [7.24], [5.02], [0]])
    np.testing.assert_allclose(np.diag(got), [*correlation(np.r_[0.5, 0.48], 1.5), 0, 1], atol=5e-3)
    ring = fw.Matern(fw.Walk(mesh, boundary={"xmin": fw.Periodic("xmax")}), 1.0)
    assert ring.covariance([[0.2]], [[9.7]]) == pytest.approx(correlation(0.5, 1.5), abs=5e-3)


def test_a_range_that_the_mesh_cannot_show_warns():
    with pytest.warns(fw.ResolutionWarning, match="spans only 2 edges"):
        fw.Matern(LINE.mesh(0.1), 0.2)


def test_a_precision_that_rounding_spoils_warns_but_the_field_is_right():
    prior = fw.Matern(LINE.mesh(0.01), 5.0, nu=4.5)
    np.testing.assert_allclose(np.diag(prior.covariance([[0], [5]])), 1)
    with pytest.warns(fw.FemwalkWarning, match="rounding spoils"):
        assert prior.precision.shape == (1001, 1001)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: fw.Matern("lake", 1), "a Domain, a Mesh or a Walk"),
        (lambda: fw.Matern(LINE, -1), "range must be"),
        (lambda: fw.Matern(LINE, 1, nu=99), "up to 25"),
        (lambda: fw.Matern(fw.Walk(LINE.mesh(0.1), drift=[1]), 1), "symmetry"),
        (lambda: fw.Matern(LINE, 1).projector([[11]]), "outside"),
        (lambda: fw.Matern(LINE, 1).sample(10**12), "would need"),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises(fw.InputError, match=message):
        make()
