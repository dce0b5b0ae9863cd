"""Functions of a symmetric matrix S whose eigenvalues lie in [−1, 1], from products alone.

A graph in many dimensions has no sparse factor, and needs none: its rates are bounded. Both Sᵗ and
exp(−t (I − S)) have Chebyshev series of about 9 √t terms.
"""

import numpy as np
import scipy.sparse as sp
from scipy.fft import dct

from femwalk.limits import check_limit

# Up to this power, plain products are no slower, and keep the smallest probabilities exact.
PLAIN_POWER = 128


def power(matrix: sp.csr_array, columns: np.ndarray, steps: int) -> np.ndarray:
    """Sᵗ `columns`."""
    if steps <= PLAIN_POWER:
        for _ in range(steps):
            columns = matrix @ columns
        return columns
    angles = _angles(steps)
    values = np.exp(steps / 2 * np.log1p(-(np.sin(angles) ** 2))) * np.sign(np.cos(angles)) ** steps
    return _sum(matrix, columns, values[None])[0]


def exponentials(matrix: sp.csr_array, columns: np.ndarray, times: np.ndarray) -> np.ndarray:
    """exp(−t (I − S)) `columns` for each of `times`, stacked."""
    angles = _angles(times.max())
    return _sum(matrix, columns, np.exp(-2 * times[:, None] * np.sin(angles / 2) ** 2))


def _angles(time: float) -> np.ndarray:
    check_limit("FEMWALK_MAX_STEPS", time, "the walk would take {} steps", "Take fewer.")
    terms = 2 * int(4.5 * np.sqrt(time) + 8)
    return np.pi * (np.arange(terms) + 0.5) / terms


def _sum(matrix: sp.csr_array, columns: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The series of functions with `values` at the cosines of the angles."""
    series = dct(values, axis=1) / values.shape[1]
    tails = np.maximum.accumulate(np.abs(series[:, ::-1]), axis=1)[:, ::-1]
    total = np.multiply.outer(series[:, 0] / 2, columns)
    previous, current = columns, matrix @ columns
    for term in range(1, series.shape[1]):
        for row in np.flatnonzero(tails[:, term] > 1e-16):
            total[row] += series[row, term] * current
        previous, current = current, 2 * (matrix @ current) - previous
    return total
