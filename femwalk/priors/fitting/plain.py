"""The regression with no field, which a fit starts from, and which shows separation."""

import numpy as np
from scipy.optimize import linprog

from femwalk.errors import InputError
from femwalk.numerics.linear.factor import SingularError
from femwalk.priors.families import Family
from femwalk.priors.fitting.laplace import Dense, Slope, climb

# A coefficient is looked for under this precision. If its variance then grows by the second number
# on the way, it may be running off. One that is gets a prior with the third as its deviation.
FAINT, SUSPECT, RESTRAINT = 1e-12, 1e4, 2.5


def plain(X: np.ndarray, offset: np.ndarray, family: Family) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients, and their priors' precisions: none, unless the data give them no bound."""
    if len(X) <= X.shape[1]:
        raise InputError(
            f"{len(X)} samples are too few for {X.shape[1]} coefficients. Leave covariates out."
        )
    first, ridge = np.r_[family.level(offset), np.zeros(X.shape[1] - 1)], np.zeros(X.shape[1])
    if family.QUADRATIC:
        return np.linalg.lstsq(X, family.y - offset)[0], ridge

    def peak(ridge: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        def at(place: np.ndarray) -> Slope:
            logs, scores, weights = family.terms(offset + X @ place)
            return Slope(logs.sum() - ridge @ place**2 / 2, scores @ X - ridge * place, weights)

        def curvature(weights: np.ndarray) -> Dense:
            return Dense((X.T * weights) @ X + np.diag(ridge))

        found, slope = climb(at, curvature, first)
        before, after = (np.square(curvature(s.weights).root).sum(1) for s in (at(first), slope))
        return found, after > SUSPECT * before

    try:
        found, running = peak(FAINT * len(X) * (np.arange(len(first)) > 0))
        if running[1:].any() and _is_separated(X, family):
            ridge[1:] = running[1:] / RESTRAINT**2
            found = peak(ridge)[0]
    except SingularError:
        raise InputError(
            "the fit does not converge even with no field. Look for extreme values, offsets or "
            "covariates; an offset is on the scale of the link, and so mostly a logarithm."
        ) from None
    return found, ridge


def _is_separated(X: np.ndarray, family: Family) -> bool:
    """Whether the coefficients can move so that some rows fit ever better, and none worse."""
    ways = family.open_ways()
    free, held = (
        np.unique(each, axis=0) for each in ((X * ways[:, None])[ways != 0], X[ways == 0])
    )
    if not len(free):
        return False
    best = linprog(
        -free.sum(axis=0), -free, np.zeros(len(free)), held, np.zeros(len(held)), (-1, 1)
    )
    return bool(best.success and -best.fun > 1e-5)
