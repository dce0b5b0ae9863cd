"""Classifiers and smoothers with default settings, beside their Python peers.

Each figure is a mean over 20 draws of labels or noise. graphlearning runs if it is installed. Given
a folder of public files, it also smooths the Aral Sea's chlorophyll, in five folds by row number.
"""

import sys
import warnings
from importlib.util import find_spec

import numpy as np
import shapely
from contest.suite import spirals
from scipy.interpolate import RBFInterpolator
from sklearn import datasets
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern, WhiteKernel
from sklearn.model_selection import KFold
from sklearn.semi_supervised import LabelSpreading

import femwalk as fw

DRAWS = 20
warnings.simplefilter("ignore")


def classifiers(X, method):
    found = {
        "femwalk": lambda y: fw.WalkClassifier(method=method).fit(X, y).transduction_,
        "LabelSpreading": lambda y: (
            LabelSpreading("knn", n_neighbors=10, alpha=0.99, max_iter=1000).fit(X, y).transduction_
        ),
    }
    if find_spec("graphlearning"):
        import graphlearning as gl

        near = gl.weightmatrix.knnsearch(X, 11, method="kdtree")
        weights = gl.weightmatrix.knn(None, 10, knn_data=near)
        even = lambda y: np.full(y.max() + 1, 1 / (y.max() + 1))  # noqa: E731
        for name, make in {
            "Poisson": lambda y: gl.ssl.poisson(weights),
            "Poisson MBO, told the classes' sizes": lambda y: gl.ssl.poisson_mbo(weights, even(y)),
        }.items():
            found[f"graphlearning {name}"] = lambda y, make=make: make(y).fit_predict(
                np.flatnonzero(y >= 0), y[y >= 0]
            )
    return found


def classify(name, X, truth, each, method="auto"):
    contenders, scores = classifiers(X, method), []
    for seed in range(DRAWS):
        random, y = np.random.default_rng(seed), np.full(len(X), -1)
        for label in np.unique(truth):
            y[random.choice(np.flatnonzero(truth == label), each, replace=False)] = label
        scores.append([(run(y) == truth)[y < 0].mean() for run in contenders.values()])
    report(f"{name}, {each} a class: accuracy", contenders, np.mean(scores, axis=0))


def thin_plate(X, y, at):
    def error(smoothing):
        return sum(
            np.square(RBFInterpolator(X[a], y[a], smoothing=smoothing)(X[b]) - y[b]).sum()
            for a, b in KFold(5, shuffle=True, random_state=0).split(X)
        )

    return RBFInterpolator(X, y, smoothing=min(np.geomspace(1e-4, 10, 11), key=error))(at)


def smoothers(domain):
    def flat(X, y, at):
        kernel = 1.0 * Matern() + WhiteKernel()
        return GaussianProcessRegressor(kernel, normalize_y=True).fit(X, y).predict(at)

    return {
        "femwalk": lambda X, y, at: fw.WalkRegressor(domain=domain).fit(X, y).predict(at),
        "scikit-learn's Matérn process": flat,
        "SciPy's thin plate": thin_plate,
    }


def horseshoe(noise):
    bend = 0.5 * np.exp(1j * np.linspace(np.pi / 2, 3 * np.pi / 2, 200))
    band = shapely.LineString([(3, 0.5), *np.c_[bend.real, bend.imag], (3, -0.5)]).buffer(0.4)

    def draw(count, random):
        points = random.uniform([-1, -1], [3.5, 1], (4 * count, 2))
        x, y = points[shapely.contains_xy(band, *points.T)][:count].T
        along = np.where(x > 0, np.sign(y) * (np.pi / 4 + x), np.arctan2(y, -x) / 2)
        return np.c_[x, y], along + (np.hypot(np.minimum(x, 0), y) - 0.5) ** 2

    contenders, errors = smoothers(fw.Domain.polygon(band)), []
    at, truth = draw(3000, np.random.default_rng(DRAWS))
    for random in map(np.random.default_rng, range(DRAWS)):
        X, y = draw(200, random)
        y += random.normal(0, noise, len(y))
        errors.append([np.mean((run(X, y, at) - truth) ** 2) for run in contenders.values()])
    report(f"horseshoe, noise {noise}: RMSE", contenders, np.sqrt(errors).mean(axis=0))


def report(title, names, scores):
    print(title, *(f"  {name}: {s:.3f}" for name, s in zip(names, scores, strict=True)), sep="\n")


classify("moons", *datasets.make_moons(1000, noise=0.08, random_state=0), 1, "mesh")
classify("spirals", *spirals(), 1, "mesh")
for each in (1, 5):
    classify("digits", *datasets.load_digits(return_X_y=True), each)
for noise in (0.1, 1):
    horseshoe(noise)
for folder in sys.argv[1:]:
    table = np.genfromtxt(f"{folder}/aral_chlorophyll.csv", delimiter=",", skip_header=1)
    table = table[~np.isnan(table).any(axis=1)]
    X, y, fold = table[:, :2], table[:, 2], np.arange(len(table)) % 5
    contenders = smoothers(fw.Domain.read(f"{folder}/aral_boundary.geojson"))
    squares = [
        sum(np.sum((run(X[~k], y[~k], X[k]) - y[k]) ** 2) for k in fold == np.c_[:5])
        for run in contenders.values()
    ]
    report("the Aral Sea: RMSE", contenders, np.sqrt(np.divide(squares, len(y))))
