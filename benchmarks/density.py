"""Held-out log density of `Samples`, adaptive and fixed, beside SciPy's Gaussian estimate.

The data are generated. Given a folder of public files, it also takes the gorillas' nests, whose
folds are the row numbers modulo 5.
"""

import sys

import numpy as np
from scipy.stats import gaussian_kde

import femwalk as fw


def scores(mesh, train, test):
    found = [fw.Samples(train, adaptive=each).on(mesh)(test) / len(train) for each in (True, False)]
    kernel = gaussian_kde(train.T)
    found.append(kernel(test.T) / fw.Field(mesh, kernel(mesh.points.T)).integral())
    with np.errstate(divide="ignore"):
        return np.log(found).sum(axis=1)


def report(name, mesh, splits):
    means = sum(scores(mesh, *split) for split in splits) / sum(len(test) for _, test in splits)
    print(f"{name}: adaptive {means[0]:.3f}, fixed {means[1]:.3f}, gaussian_kde {means[2]:.3f}")


def generated(kind, dim, random, count=6000):
    if kind == "one Gaussian":
        points = random.normal(0, 0.25, (count, dim))
    elif kind == "clusters of three widths":
        which = random.integers(3, size=(count, 1))
        points = random.normal(0.45 * (which - 1), np.array([0.03, 0.3, 0.09])[which], (count, dim))
    elif kind == "heavy tails":
        points = 0.08 * random.standard_t(2, (count, dim))
    else:
        points = random.uniform(-1, 1, (count, dim))
    points = points[(np.abs(points) < 1).all(axis=1)]
    return points[:500], points[500:]


for dim in (1, 2, 3):
    mesh = fw.Domain.box([-1] * dim, [1] * dim).mesh()
    for kind in ("one Gaussian", "clusters of three widths", "heavy tails", "uniform"):
        report(f"{dim}D, {kind}", mesh, [generated(kind, dim, np.random.default_rng(0))])
for folder in sys.argv[1:]:
    points = np.loadtxt(f"{folder}/gorillas_nests.csv", delimiter=",", skiprows=1, usecols=(0, 1))
    fold = np.arange(len(points)) % 5
    report(
        "the gorillas' nests",
        fw.Domain.read(f"{folder}/gorillas_boundary.geojson").mesh(),
        [(points[fold != k], points[fold == k]) for k in range(5)],
    )
