"""`mesh_error` beside the true error, at the defaults: python benchmarks/accuracy.py [FOLDER]

The folder has the public files that `contest/cases.py` names; without it, those are left out.
"""

import sys
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from contest import cases, shapes
from scipy.special import exp1, j0, j1, jn_zeros

import femwalk as fw

SQUARE, DISK = fw.Domain.box([0, 0], [1, 1]), fw.Domain.ball([0, 0], 1)
BALL = fw.Domain.ball([0, 0, 0], 1)
L_SHAPE = fw.Domain.box([-1, -1], [1, 1]) - fw.Domain.box([0, 0], [2, 2])


def field_case(found, domain, exact, error=None):
    """The reported error of a field, its true one, and its mesh."""
    probes = cases.inside(domain, 20_000, margin=0.001)
    return error or found.mesh_error, cases.error(found(probes), exact(probes)), found.mesh


def rate_case(walk, exact):
    found = walk.spectrum(len(exact))
    with np.errstate(all="ignore"):
        errors = np.where(exact, np.abs(found.eigenvalues / exact - 1), 0)
    return found.mesh_error.max(), errors.max(), found.functions.mesh


def job_case(job, true):
    result = shapes.walk_of(job).transition(job["sources"], job["time"])
    return result.mesh_error.max(), cases.error(result.phi(job["probes"]), true), result.walk.mesh


def radii(points):
    return np.linalg.norm(points, axis=1)


def box(dim, t, meshed=None):
    """A walk from a point of the unit box, by the method of images."""
    domain, source = fw.Domain.box([0] * dim, [1] * dim), np.full(dim, 0.31)
    images = np.r_[0.31 + 2 * np.arange(-3, 4), -0.31 + 2 * np.arange(-3, 4)]

    def exact(x):
        bells = np.exp(-((x[..., None] - images) ** 2) / (4 * t)) / np.sqrt(4 * np.pi * t)
        return bells.sum(axis=2).prod(axis=1)

    walk = fw.Walk(domain.mesh(meshed) if meshed else domain)
    return field_case(walk.transition(source, t, tol=1e-10).phi, domain, exact)


def cooling_disk():
    zeros = jn_zeros(0, 200)[:, None]
    found = fw.Walk(DISK, boundary="absorbing").evolve(1.0, 0.001, tol=1e-10)
    weights = 2 * np.exp(-0.001 * zeros**2) / (zeros * j1(zeros))
    return field_case(found, DISK, lambda x: (weights * j0(zeros * radii(x))).sum(axis=0))


def well():
    domain, t = fw.Domain.ball([0, 0], 5000), 1 / 24
    walk = fw.Walk.from_coefficients(domain, conductivity=500.0, capacity=1e-4)
    found = walk.evolve(0.0, t, supply=fw.Points([[0, 0]], [1000.0]), tol=1e-10)
    return field_case(found, domain, lambda x: exp1(radii(x) ** 2 / (2e7 * t)) / (2 * np.pi))


def tiny_target(size=1e-4):
    found = fw.Walk(DISK).hitting_time(fw.Domain.ball([0, 0], size))
    return field_case(
        found, DISK, lambda x: np.log(radii(x) / size) / 2 - (radii(x) ** 2 - size**2) / 4
    )


def road():
    """One column of 200 is 10,000 times slower."""
    values = np.ones((200, 200))
    values[:, 99] = 1e-4
    found = fw.Walk.from_diffusivity(SQUARE, fw.Raster(values), model="fick").hitting_time("xmax")

    def exact(x):
        return (1 - x[:, 0] ** 2 + 9999 * (0.25 - x[:, 0].clip(0.495, 0.5) ** 2)) / 2

    return field_case(found, SQUARE, exact)


def ruled_core():
    """The cored disk, with a rule in place of the core's shape."""
    capacity = 1 + fw.Region(lambda x: radii(x) < 0.5, 19)
    found = fw.Walk.from_coefficients(DISK, capacity=capacity).transition([0, 0], 0.4).phi
    return field_case(found, DISK, lambda x: cases.radial(x, 0.4))


def ornstein():
    disk = fw.Domain.ball([0, 0], 8)
    walk = fw.Walk(disk, lambda x: np.exp(-(radii(x) ** 2) / 2), model=fw.Model(1, 1))
    return rate_case(walk, np.repeat([0.0, 1, 2, 3], [1, 2, 3, 4]))


def rates(domain, exact, **options):
    return rate_case(fw.Walk(domain, **options), np.array(exact, float))


CASES = {
    "a walk in a square": partial(box, 2, 5e-4),
    "the same on a user's linear mesh": partial(box, 2, 5e-3, 0.02),
    "a walk in a cube": partial(box, 3, 0.01),
    "a walk in a ball": partial(job_case, *cases.ball()),
    "a ball with a dense core": partial(job_case, *cases.cored(3)),
    "a disk with a dense core, given by a rule": ruled_core,
    "a disk that cools": cooling_disk,
    "a pumped well": well,
    "the time to a target of radius 1e-4": tiny_target,
    "the time to cross a road one pixel wide": road,
    "the first rate of an L": partial(rates, L_SHAPE, [9.6397238440219], boundary="absorbing"),
    "the first rate of a ball": partial(rates, BALL, [np.pi**2], boundary="absorbing"),
    "100 rates of a sphere": partial(
        rates, BALL.surface(), [n * (n + 1) for n in range(10) for _ in range(2 * n + 1)]
    ),
    "10 rates under a Gaussian density": ornstein,
}

if __name__ == "__main__":
    warnings.simplefilter("ignore", fw.ResolutionWarning)
    for name in cases.FILES if sys.argv[1:] else ():
        CASES[f"a walk in `{Path(name)}`"] = partial(job_case, *cases.from_file(sys.argv[1], name))
    print("| Case | Nodes | True error | Reported | Ratio |\n|---|---|---|---|---|")
    for name, case in CASES.items():
        reported, true, mesh = case()
        row = f"{len(mesh.points):,}", f"{true:.1e}", f"{reported:.1e}", f"{reported / true:.2f}"
        print(f"| {name} | {' | '.join(row)} |", flush=True)
