"""A fractional power as a short sum of simple fractions, all of them positive."""

from functools import cache

import numpy as np
from scipy.optimize import least_squares

# The share of a field's variance that may be put at the wrong scales, and the most terms for that.
MISPLACED, MOST_POLES = 3e-3, 8
POINTS = 200


@cache
def fractions(power: float, decay: float, decades: int) -> tuple[np.ndarray, np.ndarray, float]:
    """The weights r, poles p and constant c in  λ^−power ≈ c + Σ r / (λ + p),  for 0 < power < 1.

    It holds from λ = 1 through so many `decades`, of which each matters in proportion to λ^−decay.
    """
    logs = np.linspace(0, min(decades * np.log(10), 12 / decay), POINTS)
    shares, values = np.exp(-decay * logs), np.exp(logs)[:, None]
    shares /= shares.sum()

    def misses(unknowns: np.ndarray) -> np.ndarray:
        weights, poles = np.exp(unknowns[1:]).reshape(2, -1)
        sums = np.exp(unknowns[0]) + (weights / (values + poles)).sum(axis=1)
        return np.sqrt(shares) * (sums * values[:, 0] ** power - 1)

    for count in range(1, MOST_POLES + 1):
        poles = np.linspace(-1, 0.6 * logs[-1], count)
        first = np.r_[-power * logs[-1] - 1, (1 - power) * poles - 1, poles]
        best = least_squares(misses, first, bounds=(-60, 60))
        if np.abs(best.fun) @ np.sqrt(shares) < MISPLACED:
            break
    weights, poles = np.exp(best.x[1:]).reshape(2, -1)
    return weights, poles, float(np.exp(best.x[0]))
