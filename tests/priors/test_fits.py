import json
import pickle

import numpy as np
import pandas as pd
import pytest
from reference import grid
from scipy import optimize, stats
from scipy.special import expit, logsumexp
from sklearn.utils.estimator_checks import check_estimator

import femwalk as fw
from femwalk.priors.families import Tweedie

LINE, PLANE = fw.Mesh(*grid(1, 60)), fw.Mesh(*grid(2, 20))
FIXED = {"domain": LINE, "range": 0.4, "sigma": 0.5}


def tweedie(rng, mean, noise, power):
    counts = rng.poisson(mean ** (2 - power) / (noise * (2 - power)))
    return rng.gamma(counts * (2 - power) / (power - 1), noise * (power - 1) * mean ** (power - 1))


DRAWN = {
    "gaussian": lambda rng, eta: rng.normal(eta, 0.5),
    "poisson": lambda rng, eta: rng.poisson(np.exp(eta)),
    "negative-binomial": lambda rng, eta: rng.negative_binomial(2, 2 / (2 + np.exp(eta))),
    "binomial": lambda rng, eta: rng.binomial(5, expit(eta)),
    "gamma": lambda rng, eta: rng.gamma(2, np.exp(eta) / 2),
    "tweedie": lambda rng, eta: tweedie(rng, np.exp(eta), 0.5, 1.6),
}


def data(family="gaussian", count=200, seed=0):
    rng = np.random.default_rng(seed)
    X = np.c_[rng.random(count), rng.normal(3, 1, count)]
    return X, DRAWN[family](rng, np.sin(7 * X[:, 0]) + 0.4 * X[:, 1] - 0.5).astype(float)


def test_a_gaussian_fit_is_universal_kriging_at_the_peak_of_the_restricted_likelihood():
    X, y = data(count=80)
    F, flat = np.c_[np.ones(80), X[:, 1]], {"range_prior": None, "sigma_prior": None}

    def dense(logs):
        length, sigma, noise = np.exp(logs)
        C = fw.Matern(LINE, length, sigma).covariance(X[:, :1]) + noise**2 * np.eye(80)
        G = F.T @ np.linalg.solve(C, F)
        beta = np.linalg.solve(G, F.T @ np.linalg.solve(C, y))
        log = (
            stats.multivariate_normal(F @ beta, C).logpdf(y)
            - np.linalg.slogdet(G / 2 / np.pi)[1] / 2
        )
        return log, beta, np.linalg.inv(G)

    best = optimize.minimize(lambda logs: -dense(logs)[0], np.log([0.5, 1, 0.5]))
    model = fw.SpatialGLM(domain=LINE, **flat).fit(X, y)
    np.testing.assert_allclose([model.range_, model.sigma_, model.noise_], np.exp(best.x), 0.02)
    assert model.log_marginal_likelihood_ == pytest.approx(-best.fun, abs=2e-3)
    given = dict(zip(("range", "sigma", "noise"), np.exp(best.x), strict=True))
    table = fw.SpatialGLM(domain=LINE, **given).fit(X, y).summary_
    _, beta, covariance = dense(best.x)
    np.testing.assert_allclose(table["estimate"][:2], beta)
    np.testing.assert_allclose(table["std"][:2], np.sqrt(np.diag(covariance)))
    assert (model.summary_["std"][:2] > table["std"][:2]).all()


@pytest.mark.parametrize("family", DRAWN)
def test_each_family_finds_its_slope_its_scatter_and_its_mean(family):
    X, y = data(family, 1500)
    trials = {"trials": 5} if family == "binomial" else {}
    model = fw.SpatialGLM(family, domain=LINE).fit(X, y, **trials)
    true = {"x1": 0.4, "noise": 0.5, "dispersion": 0.5, "power": 1.6}
    for name, row in model.summary_.iterrows():
        assert row["low"] < row["estimate"] < row["high"]
        if name in true:
            assert abs(row["estimate"] - true[name]) < 3 * row["std"] < 0.15
    x = np.linspace(0, 1, 11)
    mean, std = model.predict(np.c_[x, 3 + 0 * x], return_std=True)
    exact = {"gaussian": np.array, "binomial": expit}.get(family, np.exp)(np.sin(7 * x) + 0.7)
    assert 0.3 < np.sqrt(np.mean(((mean - exact) / std) ** 2)) < 2


@pytest.mark.parametrize(("noise", "power"), [(0.02, 1.1), (1.0, 1.5), (12.0, 1.6), (0.01, 1.95)])
def test_tweedies_density_is_a_poisson_mixture_of_gammas(noise, power):
    y, counts, high, low = (
        np.array([0, 0.3, 2.0, 9.0]),
        np.arange(1, 20_000)[:, None],
        2 - power,
        power - 1,
    )
    rate, family = 2**high / (noise * high), Tweedie(y, 1, noise, power)
    each = stats.poisson.logpmf(counts, rate) + stats.gamma.logpdf(
        y[1:], counts * high / low, scale=noise * low * 2**low
    )
    ours = family.terms(np.log([2.0] * 4)).logs.sum() + family.constant()
    assert ours == pytest.approx(logsumexp(each, axis=0).sum() - rate, abs=1e-7)


@pytest.mark.parametrize(
    ("family", "options", "log_density"),
    [
        ("poisson", {}, lambda y, eta: stats.poisson.logpmf(y, np.exp(eta))),
        ("binomial", {}, lambda y, eta: stats.binom.logpmf(y, 5, expit(eta))),
        ("gamma", {"noise": 0.5}, lambda y, eta: stats.gamma.logpdf(y, 2, scale=np.exp(eta) / 2)),
        (
            "negative-binomial",
            {"noise": 0.5},
            lambda y, eta: stats.nbinom.logpmf(y, 2, 2 / (2 + np.exp(eta))),
        ),
    ],
)
def test_the_evidence_and_the_mean_are_those_of_importance_sampling(family, options, log_density):
    (X, y), rng = data(family, 25), np.random.default_rng(1)
    trials = {"trials": 5} if family == "binomial" else {}
    model = fw.SpatialGLM(family, **FIXED, **options).fit(X[:, :1], y, **trials)
    level = rng.normal(model.intercept_, 0.6, (40_000, 1))
    eta = level + model.prior_.sample(len(level), 2)(X[:, :1])
    logs = log_density(y, eta).sum(axis=1) - stats.norm.logpdf(level[:, 0], model.intercept_, 0.6)
    assert model.log_marginal_likelihood_ == pytest.approx(
        logsumexp(logs, b=1 / len(logs)), abs=0.25
    )
    means = np.exp(logs - logsumexp(logs)) @ (expit if trials else np.exp)(eta)
    np.testing.assert_allclose(model.predict(X[:, :1]), means, rtol=0.06)


def test_an_exposure_and_an_offset_shift_the_intercept():
    X, y = data("poisson")
    fits = [
        fw.SpatialGLM("poisson", **FIXED).fit(X, y, **given).intercept_
        for given in ({}, {"exposure": np.full(200, np.e)}, {"offset": 2.0, "exposure": np.e})
    ]
    np.testing.assert_allclose(fits[0] - np.array(fits[1:]), [1, 3], atol=1e-5)


def test_categories_and_rasters_are_the_columns_that_they_stand_for():
    rng = np.random.default_rng(0)
    x, kind = rng.random((150, 2)), rng.choice(["oak", "ash", "elm"], 150)
    pixels, y = np.array([[1.0, 2], [4, 4]]), rng.normal(size=150) + (kind == "oak")
    cover = pixels[1 * (x[:, 1] < 0.5), 1 * (x[:, 0] > 0.5)]
    plain = np.c_[x, kind == "elm", kind == "oak", cover == 2, cover == 4, x[:, 0] ** 2]
    fixed = FIXED | {"domain": PLANE, "noise": 1.0}
    given = {"cover": fw.Raster(pixels, [[0, 0], [1, 1]]), "bend": lambda p: p[:, 0] ** 2}
    table = pd.DataFrame({"x": x[:, 0], "y": x[:, 1], "tree": kind})
    model = fw.SpatialGLM(covariates=given, categories=["cover"], **fixed).fit(table, y)
    other = fw.SpatialGLM(**fixed).fit(plain, y)
    assert list(model.summary_.index[1:6]) == [
        "tree[elm]",
        "tree[oak]",
        "cover[2]",
        "cover[4]",
        "bend",
    ]
    np.testing.assert_allclose(model.coef_, other.coef_)
    np.testing.assert_allclose(model.predict(table[:5], True), other.predict(plain[:5], True))
    with pytest.warns(fw.FemwalkWarning, match="no row in which tree is fir"):
        assert np.isnan(model.predict(table[:1].assign(tree="fir")))


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_totals_chances_and_deviations_are_those_of_the_draws(family):
    X, y = data(family)
    model, zone = fw.SpatialGLM(family, domain=LINE).fit(X[:, :1], y), fw.Domain.box([0.2], [0.55])
    draws, (estimate, low, high) = model.sample(6000, seed=1), model.total(zone)
    sums = draws.integral(zone)
    assert (
        estimate == pytest.approx(model.field_.integral(zone)) == pytest.approx(sums.mean(), 5e-3)
    )
    np.testing.assert_allclose(
        [low, high], np.quantile(sums, [0.025, 0.975]), atol=0.06 * (high - low)
    )
    np.testing.assert_allclose(model.std_.values, draws.values.std(axis=0), rtol=0.06)
    level = np.median(model.field_.values)
    np.testing.assert_allclose(
        model.exceedance(level).values, (draws.values > level).mean(0), atol=0.03
    )
    assert model.total(X[:, :1], weights=2.0).estimate == pytest.approx(2 * y.sum(), rel=1e-6)


def test_with_no_domain_the_mesh_follows_the_range_and_far_rows_get_the_prior():
    rng = np.random.default_rng(0)
    x = rng.random((1500, 1)) * 100
    y = fw.Matern(fw.Domain.box([0], [100]), 2.0).sample(1, 0)(x)[0] + rng.normal(7, 0.2, 1500)
    model = fw.SpatialGLM().fit(x, y)
    assert model.summary_.loc["range", "low"] < 2 < model.summary_.loc["range", "high"] < 3
    assert len(model.prior_.mesh.points) > 600
    mean, std = model.predict([[1e4]], return_std=True)
    assert mean == pytest.approx(model.intercept_) and 1 < std / model.sigma_ < 1.1


def thinned(rate, peak, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.random((rng.poisson(peak), 2))
    return x[rng.random(len(x)) < rate(x) / peak]


def test_a_pattern_has_a_gamma_total_and_its_effort_is_taken_out():
    def effort(x):
        return 0.2 + 0.8 * x[:, 1]

    points = thinned(lambda x: 900 * np.exp(-2 * x[:, 0]) * effort(x), 900)
    own = {"covariates": {"east": lambda x: x[:, 0]}, "range": 0.5, "sigma": 0.2}
    estimate, *ends = fw.CoxProcess(PLANE, **own).fit(points).total()
    assert estimate == pytest.approx(len(points))
    np.testing.assert_allclose(ends, stats.gamma(len(points)).interval(0.95), rtol=1e-3)
    model = fw.CoxProcess(PLANE, effort=effort, **own).fit(points)
    _, low, high = model.total(lambda x: x[:, 1] < 0.5)
    assert low < 225 * (1 - np.exp(-2)) < high < 1.6 * low
    assert model.summary_.loc["east", "low"] < -2 < model.summary_.loc["east", "high"]


def test_a_pattern_sees_a_covariate_that_is_finer_than_the_mesh():
    stripes = fw.Raster(np.arange(60.0)[None] % 3 == 0, [[0, 0], [1, 1]])
    points = thinned(lambda x: np.where(np.floor(60 * x[:, 0]) % 3 == 0, 4000, 1000), 4000)
    model = fw.CoxProcess(
        fw.Mesh(*grid(2, 11, jitter=0.2)), covariates={"ridge": stripes}, range=0.9, sigma=0.05
    )
    inside = (np.floor(60 * points[:, 0]) % 3 == 0).mean()
    assert model.fit(points).coef_[0] == pytest.approx(np.log(2 * inside / (1 - inside)), abs=0.02)


def test_a_pattern_on_a_sphere_finds_its_trend():
    rng = np.random.default_rng(0)
    x = (x := rng.normal(size=(2000, 3))) / np.linalg.norm(x, axis=1, keepdims=True)
    x, globe = x[rng.random(2000) < np.exp(x[:, 2] - 1)], fw.Domain.ball([0, 0, 0], 1).surface()
    model = fw.CoxProcess(globe.mesh(0.25), covariates={"z": lambda p: p[:, 2]}, range=1.5).fit(x)
    assert model.summary_.loc["z", "low"] < 1 < model.summary_.loc["z", "high"] < 1.5


@pytest.mark.parametrize("pattern", [False, True])
def test_a_fit_is_saved_whole(pattern, tmp_path, monkeypatch):
    monkeypatch.setattr("femwalk.priors.atlas.ROUGH", 0.5)
    mesh = fw.Mesh(PLANE.points * 1e3 + [5e5, 5e6], PLANE.cells, crs="EPSG:32632")
    rng = np.random.default_rng(0)
    x = rng.random((300, 2)) * 1e3 + [5e5, 5e6]
    raster = fw.Raster(rng.random((4, 4)), [[5e5, 5e6], [5.01e5, 5.001e6]])
    given = {"=a": raster, "b": fw.Field(mesh, np.sin(PLANE.points[:, 0]))}
    if pattern:
        model = fw.CoxProcess(mesh, covariates=given, effort=2.0, range=400).fit(x)
    else:
        x = pd.DataFrame({"x": x[:, 0], "y": x[:, 1], "c": rng.choice(["p", "q"], 300)})
        model = fw.SpatialGLM(
            "poisson", domain=mesh, covariates=given, range=400, sigma_prior=(1, 0.1)
        )
        model.fit(x, rng.poisson(3, 300))
    model.save(tmp_path / "fit", resolution=50, picture=False)
    fw.load(tmp_path / "fit").save(tmp_path / "again", picture=False)
    for back in (fw.load(tmp_path / "again"), pickle.loads(pickle.dumps(model))):
        assert type(back) is type(model) and back.range == 400
        pd.testing.assert_frame_equal(back.summary_, model.summary_)
        np.testing.assert_allclose(back.predict(x, True), model.predict(x, True))
        np.testing.assert_allclose(back.sample(2, 0).values, model.sample(2, 0).values)
        np.testing.assert_allclose(back.prior_.precision.data, model.prior_.precision.data)
    picture = fw.Raster.read(tmp_path / "fit" / ("intensity.tif" if pattern else "mean.tif"))
    assert picture.crs == "EPSG:32632"
    assert picture.values.mean() == pytest.approx(150e-6 if pattern else 3, rel=0.08)
    assert "'=a" in (tmp_path / "fit" / "estimates.csv").read_text()
    (tmp_path / "fit" / "fit.npz").write_text("cut short")
    with pytest.raises(fw.InputError, match="damaged"):
        fw.load(tmp_path / "fit")


def test_a_saved_fit_says_that_it_has_lost_a_function(tmp_path):
    X, y = data()
    model = fw.SpatialGLM(covariates={"wave": lambda x: np.cos(9 * x[:, 0])}, **FIXED).fit(
        X[:, :1], y
    )
    model.save(tmp_path / "fit", picture=False)
    assert json.loads((tmp_path / "fit" / "summary.json").read_text())["kind"] == "fit"
    back = fw.load(tmp_path / "fit")
    assert back.total() == pytest.approx(model.total())
    with pytest.warns(fw.FemwalkWarning, match="lost the function behind wave"):
        np.testing.assert_allclose(back.predict(X[:, :1]), model.predict(X[:, :1]), atol=0.01)


X, Y = data("poisson")
GAPS = np.where(np.isin(np.arange(200), [3, 77]), np.nan, Y)


@pytest.mark.parametrize(
    ("rows", "y", "family", "message"),
    [
        (X, GAPS, "poisson", r"2 of the 200 rows have missing .* 2 in y.*rows 3, 77"),
        (np.c_[X, 2 * X[:, 1] + 1], Y, "poisson", "'x2' is collinear with x1"),
        (np.c_[X, np.ones(200)], Y, "gaussian", "'x2' is constant"),
        (X, X[:, 1] > 3, "binomial", "separation: x1"),
        (np.c_[X, (Y == 0) & (X[:, 0] < 0.6)], Y, "poisson", "separation: x2"),
        (X, Y + 0.5, "poisson", "is for counts, but row 0"),
        (np.c_[X[:, 0].round() * 0.5, X[:, 1]], Y, "poisson", "repeat only 2 places"),
        (np.r_[X, X], np.r_[Y, Y], "gaussian", "200 rows repeat the place and the very value"),
        (np.r_[X, [[2, 0]]], np.r_[Y, 1], "poisson", "1 of 201 rows are outside.*: rows 200"),
    ],
)
def test_doubtful_data_warn_and_give_finite_answers(rows, y, family, message):
    with pytest.warns(fw.FemwalkWarning, match=message):
        model = fw.SpatialGLM(family, domain=LINE).fit(rows, y)
    assert (np.abs(model.predict(rows[:200], return_std=True)) < 50).all()


def test_a_fit_that_does_not_converge_says_which_parameter(monkeypatch):
    with pytest.warns(fw.FemwalkWarning, match="noise did not converge, but ran to its lower"):
        fw.SpatialGLM(**FIXED).fit(X, X[:, 0])
    monkeypatch.setattr("femwalk.numerics.summit.ROUNDS", 1)
    with pytest.warns(fw.FemwalkWarning, match="did not converge: the evidence has no clear peak"):
        fw.SpatialGLM(domain=LINE).fit(X, Y)


@pytest.mark.parametrize(
    ("fit", "message"),
    [
        (lambda: fw.SpatialGLM("poisson").fit(X, 0 * Y), "all the values are zero"),
        (lambda: fw.SpatialGLM("poisson").fit(X, Y - 1), "no negative values, but row"),
        (lambda: fw.SpatialGLM("gamma").fit(X, Y), "use 'tweedie'"),
        (lambda: fw.SpatialGLM("binomial").fit(X, Y), "number of trials"),
        (lambda: fw.SpatialGLM("normal").fit(X, Y), "unknown family"),
        (lambda: fw.SpatialGLM().fit(X, Y, exposure=Y + 1), "needs a log link"),
        (lambda: fw.SpatialGLM("poisson").fit(X, Y, exposure=Y), "exposure must be positive"),
        (lambda: fw.SpatialGLM("poisson", noise=1).fit(X, Y), "has no noise"),
        (lambda: fw.SpatialGLM(range_prior=3).fit(X, Y), "chance of lying below"),
        (lambda: fw.SpatialGLM(domain=LINE, categories=["z"]).fit(X, Y), "covariates are: x1"),
        (lambda: fw.SpatialGLM(covariates={"range": 1}).fit(X, Y), "Rename"),
        (lambda: fw.SpatialGLM(**FIXED).fit(X, Y).total(), "x1 is known only at rows"),
        (lambda: fw.SpatialGLM().fit(0 * X, Y), "the same point"),
        (lambda: fw.CoxProcess(LINE).fit(np.empty((0, 1))), "no points"),
        (
            lambda: fw.CoxProcess(LINE, effort=lambda x: x[:, 0] > 0.5).fit(X[:, 0]),
            "effort is zero",
        ),
    ],
)
def test_bad_input_is_named(fit, message):
    with pytest.raises(fw.InputError, match=message):
        fit()


def test_points_that_repeat_warn():
    with pytest.warns(fw.FemwalkWarning, match="200 of the 400 points repeat"):
        fw.CoxProcess(**FIXED).fit(np.r_[X[:, 0], X[:, 0]])


@pytest.mark.filterwarnings("ignore::femwalk.FemwalkWarning")
def test_scikit_learns_checks_pass():
    check_estimator(fw.SpatialGLM(max_nodes=30, range=1.0, sigma=0.5), on_skip=None)


@pytest.mark.parametrize("family", ["poisson", "binomial"])
def test_a_steep_decay_along_a_long_covariate_is_no_separation(family):
    rng = np.random.default_rng(0)
    rows = np.c_[rng.random(300), np.r_[rng.uniform(0, 4, 250), rng.uniform(0, 1000, 50)]]
    y, trials = DRAWN[family](rng, 1.5 - rows[:, 1]), {"trials": 5} if family == "binomial" else {}
    model = fw.SpatialGLM(family, **FIXED | {"sigma": 0.01}).fit(rows, y, **trials)
    slope, (mean, std) = model.summary_.loc["x1"], model.predict([[0.5, 4], [0.5, 900]], True)
    assert slope["low"] < -1 < slope["high"] < -0.7 and mean[1] + std[1] < 1e-6
    assert std[0] / mean[0] > 2 * slope["std"]


def test_a_separated_effect_has_an_open_interval():
    with pytest.warns(fw.FemwalkWarning, match="separation"):
        model = fw.SpatialGLM("binomial", **FIXED).fit(X, X[:, 1] > 3)
    assert model.summary_.loc["x1", "low"] > 0 and model.summary_.loc["x1", "high"] == np.inf


def test_a_pattern_follows_a_steep_trend_and_tiny_plots():
    rng, own = np.random.default_rng(0), {"range": 0.8, "sigma": 0.01}
    x = np.c_[rng.exponential(1 / 200, 600), rng.random(600)]
    model = fw.CoxProcess(fw.Mesh(*grid(2, 8)), covariates={"d": lambda p: p[:, 0]}, **own).fit(x)
    assert model.coef_[0] == pytest.approx(-1 / x[:, 0].mean(), rel=0.01)
    middles = rng.uniform(0.1, 0.9, (3, 2))
    x = middles.repeat(50, axis=0) + rng.uniform(-0.004, 0.004, (150, 2))
    plots = fw.Region(lambda p: (np.abs(p[:, None] - middles).max(axis=2) < 0.004).any(axis=1))
    model = fw.CoxProcess(fw.Mesh(*grid(2, 8)), effort=plots, **own).fit(x)
    assert model.total().estimate == pytest.approx(50 / 0.008**2, rel=0.02)


def test_noise_alone_gives_a_sigma_that_may_be_zero():
    model = fw.SpatialGLM(domain=LINE).fit(X[:, :1], np.random.default_rng(1).normal(size=200))
    assert model.summary_.loc["sigma", "low"] == 0


def test_tables_are_taken_as_they_were_meant_or_warned_of():
    frame = pd.DataFrame({"x": X[:, 0], "z": pd.Series([pd.NA, *X[1:, 1]], dtype=object)})
    masked, slopes = np.ma.masked_equal(np.r_[[[0.5, -9999]], X[1:]], -9999), []
    for rows in (frame, masked):
        with pytest.warns(fw.FemwalkWarning, match="1 of the 200 rows have missing"):
            slopes += fw.SpatialGLM("poisson", **FIXED).fit(rows, Y).coef_.tolist()
    assert slopes == pytest.approx(
        2 * [fw.SpatialGLM("poisson", **FIXED).fit(X[1:], Y[1:]).coef_[0]]
    )
    with pytest.warns(fw.FemwalkWarning, match="numbers as text"):
        fw.SpatialGLM(**FIXED).fit(frame.assign(z=X[:, 1].round(1).astype(str)), Y)
    places = pd.DataFrame({"lon": 10 + X[:, 0], "lat": 60 + X[:, 1] / 9})
    model = fw.SpatialGLM(range=50, sigma=1, max_nodes=300).fit(places, Y)
    assert model.prior_.mesh.geographic
    with pytest.warns(fw.FemwalkWarning, match="margins included"):
        model.total()
    with pytest.warns(fw.FemwalkWarning, match="are the coordinates, and not lat"):
        fw.SpatialGLM(range=5, sigma=1, max_nodes=300).fit(
            frame[["x"]].rename(columns={"x": "d"}).join(places), Y
        )


def test_with_no_field_a_slope_has_students_interval():
    rng = np.random.default_rng(0)
    X = rng.random((12, 3))
    y = 2 * X[:, 2] + rng.normal(size=12)
    found = fw.SpatialGLM(range=1, sigma=1e-3).fit(X, y).summary_.iloc[1]
    line, degrees = stats.linregress(X[:, 2], y), 12 - 3  # a flat prior on the noise takes one
    reach = line.stderr * (10 / degrees) ** 0.5 * stats.t.ppf(0.975, degrees)
    assert [found.low, found.high] == pytest.approx(
        line.slope + reach * np.r_[-1, 1], abs=0.02 * reach
    )
