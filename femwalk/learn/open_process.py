"""A Gaussian process of the walk in open space, whose kernels have closed forms in any dimension.

With many columns the walk has a diffusivity of its own along each, which the likelihood chooses.
"""

from dataclasses import dataclass, replace
from math import factorial
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.linalg import cho_factor, cho_solve, solve_triangular
from scipy.linalg.lapack import dpotri, dpstrf
from scipy.optimize import minimize
from scipy.special import gammaln, kve
from sklearn.metrics.pairwise import euclidean_distances

from femwalk.errors import note, progress
from femwalk.learn.process import Chosen, KernelSearch
from femwalk.markov.neighbours import places_of
from femwalk.numerics.evidence import Posterior

# Those for which the Matérn kernel is an exponential times a polynomial.
SMOOTHNESSES = (0.5, 1.5, 2.5, 4.5)
# The rows on which the smoothness is chosen, and then the rest; and the most that carry a kernel.
FEW, MANY, MOST = 400, 1200, 2000
# Between these numbers, each column has its own length. Their logarithms spread about so far.
COLUMNS, SPREAD = (4, 50), 1.0
# Lengths are sought within this factor of the rows' typical distance, …
RANGE = 300.0
# … and the noise's variance within these shares of the signal's. The last keeps a factor sound.
RATIOS, JITTER = (1e-14, 1e4), 1e-10


def matern(squares: np.ndarray, nu: float) -> tuple[np.ndarray, np.ndarray]:
    """The kernel at squared distances, in units of √(2Dt), and −2 times its slope in those."""
    if nu == np.inf:
        return (values := np.exp(-squares / 2)), values
    x = np.maximum(np.sqrt(2 * nu * squares), 1e-9)
    if (p := int(nu)) + 0.5 == nu < 10:
        terms = [
            factorial(2 * p - n) / factorial(p - n) / factorial(n) * 2**n for n in range(p + 1)
        ]
        shape, fading = np.polynomial.Polynomial(terms) / terms[0], np.exp(-x)
        slope = np.polyval((shape - shape.deriv()).coef[::-1], x)
        return np.polyval(shape.coef[::-1], x) * fading, 2 * nu * slope * fading / x
    with np.errstate(all="ignore"):  # the Bessel function overflows where the kernel is 1
        size = (1 - nu) * np.log(2) - gammaln(nu) + nu * np.log(x) - x
        values, slopes = (np.exp(size + np.log(kve(order, x))) for order in (nu, nu - 1))
    return np.fmin(values, 1), np.nan_to_num(2 * nu * slopes / x, posinf=0)


class Kernel(NamedTuple):
    """The logarithms of the noise's ratio and of the lengths, and what follows from them."""

    log: float
    nu: float
    place: np.ndarray
    scale: float


@dataclass(frozen=True, eq=False)
class OpenProcess:
    """The kernels at the `anchors`, made orthonormal by their `root`, and their `posterior`.

    A row out of reach gets the `level` of the values.
    """

    chosen: Chosen
    centre: np.ndarray | None
    lengths: np.ndarray
    anchors: Any
    root: np.ndarray
    posterior: Posterior
    level: float

    def features(self, points: Any) -> np.ndarray:
        squares = euclidean_distances(
            self.anchors, _scaled(points, self.centre, self.lengths), squared=True
        )
        return solve_triangular(self.root, matern(squares, self.chosen.nu)[0], lower=True).T

    def at(self, loads: sp.csr_array, points: Any, with_variance: bool) -> np.ndarray:
        features = self.features(points) * (placed := loads.sum(axis=1) > 0)[:, None]
        found = self.posterior.at(features, with_variance)
        found[1] += self.chosen.unknown * placed * np.maximum(1 - np.vecdot(features, features), 0)
        found[:, ~placed] = [[self.level], [0]]
        return found


def open_process(search: KernelSearch, points: Any, y: np.ndarray) -> OpenProcess:
    """The likeliest process for the values `y` at some `points`."""
    # A row that comes again with its value, as in a bootstrap, would seem to show that there is no
    # noise. So the kernel is chosen without it.
    firsts = np.unique(np.c_[places_of(points), y], axis=0, return_index=True)[1]
    order, width = np.random.default_rng(0).permutation(np.sort(firsts)), points.shape[1]
    centre = None if sp.issparse(points) else np.median(points, axis=0)
    units = np.ones(1)
    if centre is not None and search.time is None and COLUMNS[0] <= width <= COLUMNS[1]:
        units = np.ptp(np.quantile(points, [0.1, 0.9], axis=0), axis=0)
        units = np.where(units > 0, units, np.where(np.ptp(points, axis=0), points.std(axis=0), 1))
    distances = euclidean_distances(_scaled(points[order[:FEW]], centre, units))
    units = units * (np.median(distances[distances > 0]) if distances.any() else 1)
    units = units if search.time is None else np.sqrt([2 * search.time])
    rows = _scaled(points, centre, units)
    first = np.r_[np.log((search.noise or 1e-3) / (y.var() or 1)), np.zeros(len(units))]
    nus = SMOOTHNESSES if len(search.smoothnesses) > 1 else search.smoothnesses
    tried = [_likeliest(search, nu, first, rows[order[:FEW]], y[order[:FEW]]) for nu in nus]
    best = max(tried, key=lambda each: each.log)
    if len(order) > FEW:
        best = _likeliest(search, best.nu, best.place, rows[order[:MANY]], y[order[:MANY]])
    lengths, ratio = units * np.exp(best.place[1:]), float(np.exp(best.place[0]))
    anchors = _scaled(points[order[:MOST]], centre, lengths)
    gram = matern(euclidean_distances(anchors, squared=True), best.nu)[0]
    root, pivots, rank, _ = dpstrf(gram, tol=JITTER, lower=True)
    if rank == MOST < len(y):
        note(f"detail finer than the kernels at {MOST:,} of the rows counts as noise")
    time = float(np.exp(2 * np.log(lengths).mean()) / 2)
    chosen = Chosen(search.time or time, best.nu, best.scale * ratio, best.log, rank, best.scale)
    basis = anchors[pivots[:rank] - 1], np.tril(root[:rank, :rank])
    process = OpenProcess(chosen, centre, lengths, *basis, Posterior(first, first), y.mean())
    posterior, log = _posterior(process, points, y, ratio + JITTER)
    return replace(process, chosen=chosen._replace(log=log), posterior=posterior)


def _scaled(points: Any, centre: np.ndarray | None, lengths: np.ndarray) -> Any:
    if centre is None:
        return points / lengths[0]
    return ((points.toarray() if sp.issparse(points) else points) - centre) / lengths


def _likeliest(
    search: KernelSearch, nu: float, start: np.ndarray, rows: Any, y: np.ndarray
) -> Kernel:
    """By the likelihood with the mean integrated out, and a prior that keeps the lengths alike."""
    free, scales, y = len(y) - 1, {}, y - y.mean()

    def cost(place: np.ndarray) -> tuple[float, np.ndarray]:
        progress("Fitting the kernel")
        ratio, spread = np.exp(place[0]), (place[1:] - place[1:].mean()) / SPREAD
        x = rows / np.exp(place[1:] if len(place) > 2 else place[1])
        values, slopes = matern(squares := euclidean_distances(x, squared=True), nu)
        values[np.diag_indices(len(y))] += ratio + JITTER
        try:
            root = cho_factor(values, lower=True, overwrite_a=True, check_finite=False)[0]
        except np.linalg.LinAlgError:  # by rounding, for which more noise is the cure
            return 1e9, -np.eye(len(place))[0]
        volume = 2 * np.log(root.diagonal()).sum()
        inverse = np.tril(dpotri(root, lower=True, overwrite_c=True)[0])
        inverse += np.tril(inverse, -1).T
        level = inverse.sum(axis=0)
        inverse -= np.outer(level / level.sum(), level)
        misfit = (gains := inverse @ y) @ y
        scale = search.noise / ratio if search.noise else max(misfit / free, 1e-200)
        scales[place.tobytes()] = scale
        pull = inverse - np.outer(gains / scale, gains)
        by_noise = ratio * np.trace(pull) + (misfit / scale - free if search.noise else 0)
        pull *= slopes
        if len(place) > 2:
            by_lengths = 2 * (pull.sum(axis=0) @ x**2 - np.einsum("nd,nd->d", x, pull @ x))
        else:
            by_lengths = np.vdot(pull, squares)
        twice = misfit / scale + volume + np.log(level.sum()) + free * np.log(scale)
        return (twice + spread @ spread) / 2, np.r_[by_noise, by_lengths + 2 * spread / SPREAD] / 2

    reach = np.log(RANGE) * (search.time is None)
    bounds = [np.log(RATIOS), *[(-reach, reach)] * (len(start) - 1)]
    # A gain of this much in the log likelihood is of no account.
    options = {"ftol": 0.05 / len(y), "maxfun": 60}
    found = minimize(cost, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    return Kernel(-found.fun, nu, found.x, scales.get(found.x.tobytes(), 1.0))


def _posterior(
    process: OpenProcess, points: Any, y: np.ndarray, ratio: float
) -> tuple[Posterior, float]:
    """That of the features' coefficients and the mean, and the log likelihood of all the rows."""
    size, scale, level = len(process.root) + 1, process.chosen.unknown, y.mean()
    normal, loads = np.diag(np.r_[np.full(size - 1, ratio), 0]), np.zeros(size)
    for start in range(0, len(y), MOST):
        progress("Fitting the values", start / len(y))
        features = process.features(points[start : start + MOST])
        features = np.c_[features, np.ones(len(features))]
        normal += features.T @ features
        loads += (y[start : start + MOST] - level) @ features
    factor = cho_factor(normal, lower=True)
    mean, free = cho_solve(factor, loads), len(y) - 1
    misfit = max(np.square(y - level).sum() - mean @ loads, 0) / ratio
    volume = (
        2 * np.log(factor[0].diagonal()).sum() + (len(y) - size) * np.log(ratio) - np.log(len(y))
    )
    log = -(misfit / scale + volume + free * np.log(2 * np.pi * scale)) / 2
    covariance = scale * ratio * cho_solve(factor, np.eye(size))
    return Posterior(mean + level * np.eye(1, size, size - 1)[0], covariance), float(log)
