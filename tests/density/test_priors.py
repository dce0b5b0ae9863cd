import numpy as np
import pytest
import pyvista as pv
import shapely
from reference import grid, worst
from scipy.stats import multivariate_normal, norm

import femwalk as fw


def moments(field):
    """The mass, mean and covariance of a field at nodes."""
    x = field.mesh.points.T
    mass = field.integral()
    mean = fw.Field(field.mesh, field.values * x).integral() / mass
    offsets = x - mean[:, None]
    return (
        mass,
        mean,
        fw.Field(field.mesh, field.values * offsets * offsets[:, None]).integral() / mass,
    )


def test_wide_gaussians_are_their_formula(square):
    means, weights = [[0.4, 0.5], [0.6, 0.45]], [1, 3]
    covariances = [[[0.008, 0.004], [0.004, 0.006]], [[0.003, 0], [0, 0.009]]]
    expected = sum(
        w * multivariate_normal(m, c).pdf(square.points)
        for m, c, w in zip(means, covariances, weights, strict=True)
    )
    assert worst(fw.Gaussians(means, covariances, weights).on(square).values, expected) < 5e-3


@pytest.mark.parametrize("dim", [1, 2, 3])
@pytest.mark.parametrize("deviation", [0, 1e-6, 0.03])
def test_a_gaussian_narrower_than_a_cell_keeps_its_mass_and_place(dim, deviation):
    mass, mean, _ = moments(
        fw.Gaussians([[0.43] * dim], deviation**2, [2]).on(fw.Mesh(*grid(dim, 8)))
    )
    assert mass == pytest.approx(2)
    np.testing.assert_allclose(mean, 0.43)


def test_a_needle_keeps_its_length_and_direction(square):
    along = np.array([0.6, 0.8])
    covariance = 0.01 * np.outer(along, along) + 1e-10 * np.eye(2)
    np.testing.assert_allclose(
        moments(fw.Gaussians([0.5, 0.5], covariance).on(square))[2], covariance, atol=2e-4
    )


@pytest.mark.parametrize("deviation", [0.005, 0.2])
def test_a_gaussian_at_the_wall_keeps_its_weight_inside(square, deviation):
    assert fw.Gaussians([[0, 0.5], [1, 1]], deviation**2).on(square).integral() == pytest.approx(2)


@pytest.mark.parametrize("deviation", [0.005, 0.1])
def test_a_gaussian_far_outside_is_left_out(square, deviation):
    with pytest.warns(fw.FemwalkWarning, match=r"1 of 2 Gaussians .* \(1.5, 0.5\)"):
        assert fw.Gaussians([[0.5, 0.5], [1.5, 0.5]], deviation**2).on(
            square
        ).integral() == pytest.approx(1)


def test_geographic_covariances_are_in_square_kilometres():
    mesh = fw.Domain.ball([20, 60], 50, geographic=True).mesh(2)
    density = fw.Gaussians([[20, 60]], 100).on(mesh)
    got = density([[20, 60], [20, 60 + 10 / 111.195], [20 + 20 / 111.195, 60]])
    np.testing.assert_allclose(got, np.exp([0, -0.5, -0.5]) / (200 * np.pi), rtol=0.02)


def test_a_curve_is_even_along_its_length_and_normal_across(square):
    density = fw.Curves([[[0, 0.5], [0.1, 0.5], [1, 0.5]]], 0.08, [3]).on(square)
    assert worst(density.values, 3 * norm(0.5, 0.08).pdf(square.points[:, 1])) < 0.03


def test_curves_of_any_spelling_keep_their_mass_however_narrow(square):
    line = [[0.2, 0.2], [0.8, 0.2], [0.8, 0.4]]
    for given in (line, np.array([line]), shapely.LineString(line), [shapely.LineString(line)]):
        mass, mean, _ = moments(fw.Curves(given, 1e-5).on(square))
        np.testing.assert_allclose([mass, *mean], [1, 0.575, 0.225], rtol=1e-5)
    partly_outside, point = [[0.5, 0.5], [3, 0.5]], [[0.1, 0.1]]
    assert fw.Curves([partly_outside, point], 0.01).on(square).integral() == pytest.approx(2)


def test_every_prior_works_on_a_surface():
    sphere = pv.Icosphere(nsub=4)
    mesh = fw.Mesh(sphere.points, sphere.regular_faces)
    points = np.random.default_rng(0).normal([0, 0, 5], 1, (200, 3))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    for density in (
        fw.Samples(points, np.full(200, 0.005)),
        fw.Gaussians([[0, 0, 1]], 0.04),
        fw.Gaussians([[0, 0, 1]], 1e-4),
        fw.Curves(points[:2], 0.1),
    ):
        mass, mean, _ = moments(density.on(mesh))
        assert (mass, mean[2]) == pytest.approx((1, 0.96), abs=0.05)


@pytest.mark.parametrize(("dim", "share"), [(1, 0.2), (2, 0.45), (3, 0.7)])
def test_a_walk_follows_a_half_space(dim, share):
    """The plane x + (y + z) / 2 = 0.8 leaves this share of the cube, less a corner in 3D."""
    rule = fw.Region.half_space([1, 0.5, 0.5][:dim], 0.8, 4)
    walk = fw.Walk(fw.Domain.box([0] * dim, [1] * dim), 1 + rule, max_nodes=1500)
    assert set(walk.density.values.round(6)) == {1, 5}
    assert walk.density.integral() == pytest.approx(1 + 4 * (share - 0.2**3 / 1.5 * (dim == 3)))


def test_any_rule_makes_a_region(square):
    assert fw.Region(lambda x: x[:, 1] < x[:, 0] ** 2, 6).on(square).integral() == pytest.approx(
        2, rel=1e-3
    )


def test_any_prior_can_be_the_start(square):
    start = fw.Gaussians([[0.5, 0.5]], 0.004, [7]) * fw.Region.half_space([0, 0.1], 0)
    got = fw.Walk(square).transition(start, 0.003).probability.values
    assert worst(got, multivariate_normal([0.5, 0.5], 0.01).pdf(square.points)) < 0.02


def test_a_saved_density_serves_another_mesh_of_the_domain(tmp_path):
    disk = fw.Domain.ball([0, 0], 1) - fw.Domain.ball([0.5, 0], 0.2)
    fw.Gaussians([[-0.3, 0]], 0.2, [5]).on(disk.mesh(0.06)).save(tmp_path / "a.vtu")
    saved = fw.Field.read(tmp_path / "a.vtu")
    assert fw.Walk(disk.mesh(0.15), saved).density.integral() == pytest.approx(5, rel=5e-3)
    with pytest.raises(fw.InputError, match="does not cover"):
        fw.Walk(fw.Domain.ball([0, 0], 2).mesh(0.2), saved)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: fw.Gaussians([[0, 0]], [[1, 2], [2, 1]]), "semidefinite"),
        (lambda: fw.Gaussians([[0, 0]], np.nan), "covariance 0"),
        (lambda: fw.Gaussians([[0, 0]], np.eye(3)), "shape"),
        (lambda: fw.Curves([], 1), "polylines"),
        (lambda: fw.Curves([[[0, 0], [1, 1]]], 0), "width"),
        (lambda: fw.Curves([shapely.box(0, 0, 1, 1)], 1), "Polygon"),
        (lambda: fw.Region.half_space([0, 0]), "normal"),
    ],
)
def test_bad_priors_are_named(make, message):
    with pytest.raises(fw.InputError, match=message):
        make()


def test_a_gaussian_far_longer_than_the_domain_is_a_flat_ridge(square):
    ridge = fw.Gaussians([[0.5, 0.5]], [[1e4, 0], [0, 1e-4]]).on(square)
    strips = [ridge.integral(fw.Domain.box([x, 0], [x + 0.2, 1])) for x in (0, 0.4)]
    np.testing.assert_allclose(strips, 0.2, rtol=0.05)


def test_detail_finer_than_the_cells_keeps_its_mass():
    coarse, hot = fw.Mesh(*grid(2, 10, jitter=0.2)), np.zeros((700, 900))
    hot[333, 401] = hot.size
    fine = fw.Gaussians([[0.512, 0.507]], 0.004**2).on(fw.Mesh(*grid(2, 150)))
    thin = fw.Region(fw.Domain.box([0.1, 0.512], [0.9, 0.513]), 1 / 0.0008)
    for density in (fine, thin, fw.Raster(hot)):
        assert fw.Walk(coarse, density, floor=1e-9).density.integral() == pytest.approx(1, rel=0.03)


def test_a_saved_estimate_keeps_its_floor(square, tmp_path):
    samples = fw.Samples(np.random.default_rng(0).normal(0.3, 0.05, (100, 2)))
    samples.on(square).save(tmp_path / "a.vtu")
    floors = [
        fw.Walk(square, each).settings["floor"]
        for each in (samples, fw.Field.read(tmp_path / "a.vtu"))
    ]
    assert floors[1] == pytest.approx(floors[0]) != 0


def test_a_floor_that_swamps_the_density_is_reported():
    with pytest.warns(fw.FemwalkWarning, match="times its mass"):
        fw.Walk(fw.Mesh(*grid(1, 100_000)), fw.Gaussians([0.5], 1e-9))
