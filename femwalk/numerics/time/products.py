"""exp(−t M⁻¹K) as a Chebyshev series in M⁻¹K itself, which needs no factor.

With every rate at most L, the eigenvalues y of Y = 1 − 2 M⁻¹K / L lie in [−1, 1], and
exp(−tλ) = exp(−z (1 − y)) for z = t L / 2. Its coefficients are scaled Bessel functions of z, of
which about 4 √(t L) count.
"""

from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import scipy.sparse as sp
from scipy.linalg.blas import daxpy
from scipy.special import ive

from femwalk.errors import progress
from femwalk.numerics.linear.system import Needs, System
from femwalk.numerics.parallel.threads import cores
from femwalk.numerics.time.series import both_norms

NEEDS = (Needs.SYMMETRY, Needs.LUMPING)
# Rounding in each product, and in the matrix for each unit of t L, beside the first state.
ROUNDING = 1e-15
# SciPy's Bessel functions give NaN soon beyond this t L.
LONGEST = 1e9
# The result is first measured when the tail is this many times too long for the first state, …
EARLIEST = 0.5
# … and a product is shared among the cores from this many multiplications on.
SHARED = 1 << 17
# Progress is reported after so many multiplications, which take about a second.
REPORTED = 1 << 30


def expected_products(system: System, time: float, tol: float, fastest: float) -> float:
    """The length of the series from an impulse; infinite if rounding would exceed `tol`."""
    if not time * fastest < min(tol / 10 / ROUNDING, LONGEST):
        return np.inf
    return float(np.sqrt(time * fastest * np.log(system.size / 30 / tol + 2)) + 10)


def evolved(system: System, loads: np.ndarray, times: np.ndarray, tol: float) -> np.ndarray | None:
    """The states `(times, count, n)`; None if one is so small that rounding would exceed `tol`."""
    rest = system.equilibrium(loads)
    start = system.mass.solve(loads) - rest
    halves = times[:, None] * system.fastest / 2
    series = ive(np.arange(int(9 * np.sqrt(halves.max()) + 30)), halves)
    series[:, 1:] *= 2
    tails = np.cumsum(series[:, ::-1], axis=1)[:, ::-1] - series
    order, bands = _doubled(system, len(loads))
    # ‖T_k(Y)‖ ≤ 1 in the M norm; in the max norm we take the largest iterate that was looked at.
    reach = both_norms(system, start)
    current = np.ascontiguousarray(start.T[order])
    previous, total = np.zeros_like(current), np.multiply.outer(series[:, 0], current)
    states, wanted = np.empty((len(times), *loads.shape)), np.full(len(times), EARLIEST * tol)
    between_reports = max(1, REPORTED // (system.stiffness.nnz * len(loads)))

    def advance(band: tuple[slice, sp.csr_array]) -> None:
        """Put the next iterate in the place of the previous one, and add it to the sums."""
        rows, matrix = band
        following = previous[rows]
        np.subtract(matrix @ current, following, out=following)
        if term == 1:
            following /= 2
        for when in unfinished:
            daxpy(following.ravel(), total[when, rows].ravel(), a=series[when, term])

    with ThreadPoolExecutor(len(bands)) as pool:
        for term in range(1, series.shape[1]):
            unfinished = np.flatnonzero(tails[:, term - 1] > ROUNDING / 10)
            others = [pool.submit(advance, band) for band in bands[1:]]
            advance(bands[0])
            for each in others:
                each.result()
            previous, current = current, previous
            if term % between_reports == 0:
                progress("Solving", term / (tails[-1] > wanted[-1] / 1e4).sum())
            if term & (term - 1) == 0:
                reach[1] = np.maximum(reach[1], np.abs(current).max(axis=0))
            if (tails[:, term] > wanted).any():
                continue
            states[:, :, order] = total.swapaxes(1, 2)
            for state in states:
                system.deflate(state)
            states += rest
            sizes = both_norms(system, states).swapaxes(0, 1) / np.maximum(reach, 1e-300)
            sizes = np.where(reach > 0, sizes, 1).min(axis=(1, 2))
            errors = tails[:, term] + ROUNDING * np.sqrt(term)
            if (errors <= tol * (sizes - errors)).all():
                return states
            wanted = np.minimum(wanted, tol * np.maximum(sizes - errors, errors / 10) / 2)
            if wanted.min() < ROUNDING * np.sqrt(term):
                break
    return None


def _doubled(system: System, count: int) -> tuple[np.ndarray, list[tuple[slice, sp.csr_array]]]:
    """An order of the nodes, and 2Y in that order as a band of rows for each core."""
    order, stiffness = system.banded
    scaling = sp.diags_array(-4 / system.fastest / system.mass.diagonal[order])
    matrix = sp.csr_array(scaling @ stiffness + 2 * sp.eye_array(len(order)))
    parts = int(np.clip(matrix.nnz * count // SHARED, 1, cores()))
    ends = np.linspace(0, len(order), parts + 1).astype(int)
    bands = [slice(*pair) for pair in pairwise(ends)]
    return order, [(rows, matrix[rows] if parts > 1 else matrix) for rows in bands]
