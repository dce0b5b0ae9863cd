"""The estimators at their defaults, beside peers, on sets that they were not tuned on.

python benchmarks/tables.py [tuning] [clusters] [labels] [regression]; docs/benchmarks.md has the
method, and contest/suite.py the sets. With `tuning` it runs on the other half.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from contest.suite import HOME, REGRESSIONS, SHAPES, TABLES, half
from sklearn.cluster import HDBSCAN, SpectralClustering
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern, WhiteKernel
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture

import femwalk as fw

DRAWS, MOST_COMPONENTS, TRAINED = 10, 20, 700
TUNING = "tuning" in sys.argv


def mixture(X):
    fits = (GaussianMixture(count + 1, random_state=0).fit(X) for count in range(MOST_COMPONENTS))
    return min(fits, key=lambda fit: fit.bic(X)).predict(X)


def clusters(X, y):
    spectral = SpectralClustering(y.max() + 1, affinity="nearest_neighbors", random_state=0)
    found = {
        "femwalk": fw.WalkClustering().fit_predict(X),
        "HDBSCAN": HDBSCAN().fit_predict(X),
        "mixture": mixture(X),
        "femwalk, told": fw.WalkClustering(int(y.max()) + 1).fit_predict(X),
        "spectral, told": spectral.fit_predict(X),
    }
    return {name: adjusted_rand_score(y, labels) for name, labels in found.items()}


def labels(X, truth):
    sys.path.append(str(HOME))
    import graphlearning as gl

    near = gl.weightmatrix.knnsearch(X, 11, method="kdtree")
    weights, scores = gl.weightmatrix.knn(None, 10, knn_data=near), []
    for each, seed in np.ndindex(2, DRAWS):
        random, y, count = np.random.default_rng(seed), np.full(len(X), -1), 1 + 4 * each
        for label in np.unique(truth):
            y[random.choice(np.flatnonzero(truth == label), count, replace=False)] = label
        found = {"femwalk": fw.WalkClassifier().fit(X, y).transduction_}
        for name, peer in ("Poisson", gl.ssl.poisson), ("Laplace", gl.ssl.laplace):
            found[name] = peer(weights).fit_predict(np.flatnonzero(y >= 0), y[y >= 0])
        scores.append({f"{name}, {count}": (z == truth)[y < 0].mean() for name, z in found.items()})
    return pd.DataFrame(scores).mean()


def regression(X, y):
    known = np.arange(len(y)) < min(TRAINED, 0.7 * len(y))
    peer = GaussianProcessRegressor(1.0 * Matern() + WhiteKernel(), normalize_y=True)
    ours, theirs = (
        np.sqrt(np.mean((model.fit(X[known], y[known]).predict(X[~known]) - y[~known]) ** 2))
        for model in (fw.WalkRegressor(), peer)
    )
    return {"femwalk": ours, "Matérn process": theirs, "ratio": ours / theirs}


def report(score, *lists):
    parts = [
        pd.DataFrame({name: score(X, y) for name, X, y in half(sets, TUNING)}).T for sets in lists
    ]
    means = {"mean": pd.concat(parts).mean(), "mean of the tables": parts[0].mean()}
    print(pd.concat([*parts, pd.DataFrame(means).T[: len(lists)]]).round(3).to_string(), flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    jobs = {clusters: (TABLES, SHAPES), labels: (TABLES,), regression: (REGRESSIONS,)}
    for score in [each for each in jobs if each.__name__ in sys.argv] or jobs:
        report(score, *jobs[score])
