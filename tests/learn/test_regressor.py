import numpy as np
import pytest
import scipy.sparse as sp
from scipy.special import kv
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern

import femwalk as fw

LINE = fw.Domain.box([0], [1]).mesh(0.002)
RANDOM = np.random.default_rng(0)
X = RANDOM.random((40, 1))
Y = np.sin(7 * X[:, 0]) + RANDOM.normal(0, 0.1, 40) + 100


def kriged(spectrum, at):
    """Ordinary kriging with the unit interval's cosines, at the likeliest ratio of the noise."""
    waves = np.pi * np.arange(60)

    def kernel(a, b):
        return np.cos(a * waves) * spectrum(waves**2) * np.where(waves, 2, 1) @ np.cos(b * waves).T

    fits = []
    for ratio in np.geomspace(1e-6, 1, 600):
        inverse = np.linalg.inv(kernel(X, X) + ratio * np.eye(40))
        mean = inverse.sum(axis=0) @ Y / inverse.sum()
        scale = (Y - mean) @ inverse @ (Y - mean) / 39
        log = np.linalg.slogdet(inverse)[1] - np.log(inverse.sum()) - 39 * np.log(scale)
        fits.append((log, ratio, mean, scale, inverse))
    _, ratio, mean, scale, inverse = max(fits, key=lambda fit: fit[0])
    gains = kernel(at, X) @ inverse
    variance = (kernel(at, at) - gains @ kernel(X, at)).diagonal()
    variance = variance + (1 - gains.sum(axis=1)) ** 2 / inverse.sum()
    return mean + gains @ (Y - mean), np.sqrt(scale * variance), np.sqrt(scale * ratio)


@pytest.mark.parametrize(
    ("options", "spectrum"),
    [
        ({"kernel": "heat"}, lambda rate: np.exp(-0.02 * rate)),
        ({"nu": 1.5}, lambda rate: (1 + 0.02 * rate / 1.5) ** -2),
    ],
)
def test_a_fixed_kernel_gives_ordinary_kriging(options, spectrum):
    model = fw.WalkRegressor(t=0.02, through_walls=False, n_modes=60, domain=LINE, **options)
    at = np.linspace(0, 1, 9)[:, None]
    (mean, std), exact = model.fit(X, Y).predict(at, return_std=True), kriged(spectrum, at)
    np.testing.assert_allclose(mean, exact[0], atol=3e-3)
    np.testing.assert_allclose(std, exact[1], rtol=0.02)
    assert model.noise_ == pytest.approx(exact[2], rel=0.01)


def test_the_time_and_noise_of_a_drawn_process_are_found_and_its_errors_are_as_stated():
    random, waves, scores, times, noises = (
        np.random.default_rng(1),
        np.pi * np.arange(60),
        [],
        [],
        [],
    )
    for _ in range(8):
        x = random.random((400, 1))
        truth = np.cos(x * waves) @ (random.normal(size=60) * np.exp(-0.001 * waves**2 / 2))
        y = truth + random.normal(0, 0.3, 400)
        model = fw.WalkRegressor("heat", domain=LINE).fit(x[:200], y[:200])
        mean, std = model.predict(x[200:], return_std=True)
        scores.append((mean - truth[200:]) / std)
        times.append(model.t_)
        noises.append(model.noise_)
    assert np.median(times) == pytest.approx(0.001, rel=0.25)
    assert np.mean(noises) == pytest.approx(0.3, rel=0.05)
    assert np.std(scores) == pytest.approx(1, abs=0.15)


def test_values_do_not_leak_across_a_slit_and_slopes_reach_the_walls(one_bandwidth):
    slit = fw.Domain.box([-1, -1], [1, 1]) - fw.Domain.box([0, -0.02], [2, 0.02])
    points = np.random.default_rng(0).uniform(-1, 1, (2000, 2))
    points = points[slit.contains(points) & (np.linalg.norm(points, axis=1) > 0.2)]
    truth, mesh, errors = np.arctan2(points[:, 1], -points[:, 0]), slit.mesh(0.11), {}
    for name, options in {
        "walls": {"domain": mesh},
        "level": {"domain": mesh, "through_walls": False},
        "box": {"max_nodes": 400},
    }.items():
        model = fw.WalkRegressor(**options).fit(points[:60], truth[:60])
        errors[name] = np.std(model.predict(points) - truth)
    assert errors["walls"] < errors["level"] < errors["box"] / 5


def test_a_harmonic_is_recovered_on_a_sphere(one_bandwidth):
    points = np.random.default_rng(0).normal(size=(400, 3))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    truth, sphere = points[:, 0] * points[:, 2], fw.Domain.ball([0, 0, 0], 1).surface().mesh(0.14)
    model = fw.WalkRegressor(domain=sphere).fit(points[:50], truth[:50])
    np.testing.assert_allclose(model.predict(points), truth, atol=0.01)


def test_a_point_outside_gets_the_mean_and_a_wide_error():
    model = fw.WalkRegressor(domain=LINE).fit(X, Y)
    with pytest.warns(fw.FemwalkWarning, match="outside the domain"):
        mean, std = model.predict([[3], [0.5]], return_std=True)
    assert abs(mean[0] - 100) < 2 * std[0] and std[0] > 5 * std[1]


def test_constant_values_stay_constant():
    mean, std = fw.WalkRegressor().fit(X, np.full(40, 7.0)).predict(X + 0.01, return_std=True)
    np.testing.assert_allclose([mean - 7, std], 0, atol=1e-9)


def test_beyond_the_data_or_off_their_line_there_is_a_warning_and_a_wide_error():
    x = np.linspace(0, 1, 30)
    model = fw.WalkRegressor().fit(np.c_[x, x], 3 * x)
    with pytest.warns(fw.FemwalkWarning, match="2 of the 3 rows lie beyond the data"):
        mean, std = model.predict([[1.6, 1.6], [0.9, 0.1], [0.5, 0.5]], return_std=True)
    assert abs(mean[0] - 4.8) < 2 * std[0] and std[1] > 100 * std[2]


def test_errors_at_new_points_of_a_graph_are_about_as_stated():
    rows = np.random.default_rng(0).uniform(0, 3, (600, 6))
    truth = np.sin(rows).sum(axis=1)
    model = fw.WalkRegressor().fit(rows[:300], truth[:300] + RANDOM.normal(0, 0.1, 300))
    mean, std = model.predict(rows[300:], return_std=True)
    assert np.std((mean - truth[300:]) / std) == pytest.approx(1, abs=0.35)


def test_a_column_that_a_larger_unit_hides_is_reported():
    with pytest.warns(fw.FemwalkWarning, match="StandardScaler"):
        fw.WalkRegressor().fit(np.c_[X, 1e4 * RANDOM.random(40)], Y)


@pytest.mark.parametrize("options", [{"nu": 1.5}, {"nu": 0.8}, {"kernel": "heat"}])
def test_in_open_space_a_fixed_kernel_is_scikit_learns_process(options):
    rows = np.random.default_rng(2).normal(size=(120, 5))
    y = np.sin(rows[:, 0]) + rows[:, 1] / 2 + RANDOM.normal(0, 0.1, 120)
    model = fw.WalkRegressor(t=4.5, noise=0.1, **options).fit(rows[:80], y[:80])
    # A constant of a huge variance is an unknown mean.
    kernel = ConstantKernel() * Matern(3, "fixed", options.get("nu", np.inf))
    peer = GaussianProcessRegressor(kernel + ConstantKernel(1e4, "fixed"), alpha=0.01)
    expected = peer.fit(rows[:80], y[:80]).predict(rows[80:], return_std=True)
    np.testing.assert_allclose(model.predict(rows[80:], return_std=True), expected, atol=5e-3)


def test_columns_that_do_not_matter_are_found_out():
    rows = np.random.default_rng(3).uniform(-2, 2, (500, 10)) * np.geomspace(1, 1000, 10)
    truth = np.sin(2 * rows[:, 0]) * rows[:, 1]
    model = fw.WalkRegressor().fit(rows[:250], truth[:250] + RANDOM.normal(0, 0.1, 250))
    assert np.std(model.predict(rows[250:]) - truth[250:]) < 0.1 * truth.std()
    assert model.noise_ == pytest.approx(0.1, rel=0.3) and not hasattr(model, "field_")


def test_a_rough_field_in_a_domain_is_fitted_by_sparse_solves():
    random = np.random.default_rng(4)
    x, mesh = random.random((700, 2)), fw.Domain.box([0, 0], [1, 1]).mesh(0.025)
    scaled = np.sqrt(8) / 0.25 * np.linalg.norm(x[:, None] - x, axis=2) + 1e-12
    covariance = scaled * kv(1, scaled)
    truth = np.linalg.cholesky(covariance + 1e-9 * np.eye(700)) @ random.normal(size=700)
    y = truth[:500] + random.normal(0, 0.1, 500)
    model = fw.WalkRegressor(domain=mesh).fit(x[:500], y)
    best = covariance[500:, :500] @ np.linalg.solve(covariance[:500, :500] + np.eye(500) / 100, y)
    assert (model.nu_, model.n_modes_) == (1, len(mesh.points))
    assert model.t_ == pytest.approx(0.25**2 / 8, rel=0.6)
    assert np.std(model.predict(x[500:]) - truth[500:]) < 1.1 * np.std(best - truth[500:])
    np.testing.assert_allclose(model.field_(x[:9]), model.predict(x[:9]), atol=1e-9)


@pytest.mark.parametrize("width", [2, 6])
def test_repeated_rows_and_far_ones_do_no_harm_in_open_space(width):
    random = np.random.default_rng(0)
    x, at = random.random((2, 150, width))
    truth, wanted = (np.sin(3 * each[:, 0]) + each[:, 1] ** 2 for each in (x, at))
    y, again = truth + random.normal(0, 0.05, 150), np.r_[:150, :15]
    model = fw.WalkRegressor().fit(x[again], y[again])
    assert model.noise_ == pytest.approx(0.05, rel=0.2)
    with pytest.warns(fw.FemwalkWarning, match="they get the mean"):
        assert model.predict([[50] * width]) == pytest.approx(y[again].mean())
    with pytest.warns(fw.FemwalkWarning, match="30 rows repeat others with other values"):
        model = fw.WalkRegressor(noise=0).fit(
            x[again], truth[again] + np.r_[[0] * 150, [1e-3] * 15]
        )
    assert np.std(model.predict(at if width < 3 else sp.csr_matrix(at)) - wanted) < 0.02
