"""exp(−t M⁻¹K) as a Chebyshev series in one backward-Euler step.

The step B = (M + γK)⁻¹M has its eigenvalues x = 1 / (1 + γλ) in (0, 1], however stiff K is, and
exp(−tλ) = x p(x) with p(x) = exp(−(t/γ)(1/x − 1)) / x. The factor x is taken first, since it
smooths an impulse; p is expanded on [0, 1]. The iterates do not depend on t, so they serve
many times at once. The integral of the exponential over time, γ x (1 − exp(…)) / (1 − x), is
expanded in the same way.
"""

from functools import lru_cache

import numpy as np
from scipy.fft import dct
from scipy.linalg.blas import dger

from femwalk.limits import require_memory
from femwalk.numerics.linear.system import Needs, Resolvent, System

NEEDS = (Needs.SYMMETRY,)
# Enough for t/γ from 0.03 to 3000 at full precision.
TERMS = 512
SHORTEST, LONGEST = 0.03, 3000.0
# Coefficients below this share of the largest are rounding noise.
NOISE = 4e-16
# Rounding errors are relative to the first iterate, so a result may be only so much smaller.
MAX_LOSS = 1e3
# A factorisation costs about as much as this many solves with one right-hand side, and a solve
# in a block about a quarter of one alone.
FACTOR_COST = 25
BLOCK_SAVING = 4
# For each time there are so many arrays of coefficients, and copies of the state.
ARRAYS, COPIES = 6, 2

_X = (1 + np.cos(np.pi * (np.arange(TERMS) + 0.5) / TERMS)) / 2


def check_many_times(count: int, size: int) -> None:
    """Refuse to follow one state of this `size` to more times at once than memory holds."""
    needed = 8.0 * count * (ARRAYS * TERMS + COPIES * size)
    require_memory(needed, f"{count:,} times on {size:,} nodes", "Take fewer times at once.")


def coefficients(ratios: np.ndarray, integral: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """For each t/γ, the series of p, and the bound on what is left after each of its terms."""
    with np.errstate(under="ignore"):
        exponents = -ratios[:, None] * (1 / _X - 1)
        values = -np.expm1(exponents) / (1 - _X) if integral else np.exp(exponents) / _X
    series = dct(values, axis=1) / TERMS
    series[:, 0] /= 2
    sizes = np.abs(series)
    sizes[sizes < NOISE * sizes.max(axis=1, keepdims=True)] = 0
    tails = np.zeros_like(sizes)
    tails[:, :-1] = np.cumsum(sizes[:, :0:-1], axis=1)[:, ::-1]
    return series, tails


@lru_cache(maxsize=4096)
def _expected_solves(first: float, last: float, tol: float) -> float:
    """The length of the series for t/γ from `first` to `last`."""
    if first < SHORTEST or last > LONGEST:
        return np.inf
    ratios = np.array([first, last])
    # From an impulse, the peak of the first iterate exceeds the result's by about this much.
    excess = 4 * (1 + ratios[:, None])
    return float((coefficients(ratios)[1] * excess <= tol).argmax(axis=1).max() + 1)


def usual_solves(times: np.ndarray, tol: float) -> float:
    """About how many solves take one state to ascending `times`."""
    return float(4 - 2.7 * np.log10(tol) + 9 * np.log10(times[-1] / times[0]))


def choose_step(system: System, times: np.ndarray, tol: float, count: int) -> float:
    """The γ that gets `count` states to `times` soonest. A cached factor has a head start."""
    solve_cost = 1 + (count - 1) / BLOCK_SAVING
    cached = system.cached_steps()
    steps = cached + [float(times[-1]) / 2**power for power in range(1, 11)]
    solves = [_expected_solves(float(times[0]) / s, float(times[-1]) / s, tol) for s in steps]
    costs = solve_cost * np.array(solves) + FACTOR_COST * ~np.isin(steps, cached)
    return steps[costs.argmin()]


def sum_series(
    system: System,
    resolvent: Resolvent,
    first: np.ndarray,
    rest: np.ndarray,
    times: np.ndarray,
    tol: float,
    refinements: int,
    integral: bool = False,
) -> np.ndarray | None:
    """The decaying part of the states at `times`, `(times, count, n)`, from `first` = B u(0).

    The error is within `tol` of the whole result, `rest` included, in the M norm and the max
    norm. Returns None if a result is too small beside `first` for that to be possible. With
    `integral`, the states are summed over time, in units of the step.
    """
    series, tails = coefficients(times / resolvent.step, integral)
    total = series[:, 0, None, None] * first
    flat = total.reshape(len(times), -1).T
    # ‖T_k(2B − 1)‖ ≤ 1 in the M norm; in the max norm we take the largest iterate so far.
    reach = both_norms(system, first)
    # Upper bounds on the norms of the results, so that they are measured only near the end.
    bounds = np.full((len(times), *reach.shape), np.inf)
    previous, current = first, first
    for term in range(1, TERMS):
        following = resolvent.solve(system, system.mass.apply(current), refinements)
        following *= 2
        following -= current
        if term > 1:
            following *= 2
            following -= previous
        previous, current = current, following
        dger(1.0, current.ravel(), series[:, term], a=flat, overwrite_a=True)
        reach[1] = np.maximum(reach[1], peak(current))
        errors = tails[:, term, None, None] * reach
        if (errors > tol * bounds).any() and tails[:, term].max() > tol:
            continue
        norms = np.stack([both_norms(system, state + rest) for state in total])
        bounds = norms + errors
        if (MAX_LOSS * bounds[:, 0] < reach[0]).any():
            return None
        if (errors <= tol * (norms - errors)).all():
            break
    return total


def peak(states: np.ndarray) -> np.ndarray:
    """The max norms along the last axis, with no copy of the states."""
    return np.maximum(states.max(axis=-1), -states.min(axis=-1))


def both_norms(system: System, states: np.ndarray) -> np.ndarray:
    """The M norms and the max norms along the last axis, stacked."""
    return np.stack([system.mass.norm(states), peak(states)])
