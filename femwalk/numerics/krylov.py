"""exp(−t M⁻¹K) for many sources at once, by block Lanczos iteration on a backward-Euler step.

Long walks from different sources end in the same few slow modes, so the iterates of each source
serve all the others, and about half the solves of the series are enough. With x and p as in
`series.py`, the result is V p(T) R. Its error is the next block, times the divided differences of p
between each Ritz value and the true eigenvalues; those are unknown, so the worst one is taken.
"""

import numpy as np

from femwalk.numerics.pencil import Pencil, Resolvent
from femwalk.numerics.series import MAX_LOSS, both_norms
from femwalk.numerics.threads import in_parts

# t/γ at which it converges soonest, and the steps after which the series would have been done.
RATIO, MOST_STEPS = 2.0, 12
# Directions this much smaller than the largest are rounding.
FAINT = 1e-7
# The error is an estimate in the max norm, so it must be this far under `tol`.
SAFETY = 0.7
# Nodes whose part of a block stays in a processor's cache.
PART = 1 << 12

_X = np.sin(np.linspace(0, np.pi / 2, 33)) ** 2


def by_lanczos(
    pencil: Pencil, resolvent: Resolvent, loads: np.ndarray, times: np.ndarray, tol: float
) -> np.ndarray | None:
    """The states `(times, count, n)`; None if they do not converge soon, or are tiny."""
    root, count, ratios = np.sqrt(pencil.mass), len(loads), times / resolvent.step
    if resolvent.refinements(tol / max(ratios[-1], 1)):
        return None
    rest = pencil.equilibrium(loads)
    first = resolvent.solve(pencil, loads - rest * pencil.mass)
    first *= root
    sizes = np.maximum(np.sqrt(np.einsum("cn,cn->c", first, first)), 1e-300)
    first /= sizes[:, None]
    start = orthonormalise(first) * sizes
    at_rest = pencil.norm(np.broadcast_to(rest, loads.shape))
    basis, coupling, matrix = [first], start, np.zeros((0, 0))
    heights = np.full((len(times), count), np.inf)  # bounds on the results' peaks, once measured
    for _ in range(MOST_STEPS):
        following = resolvent.solve(pencil, basis[-1] * root)
        following *= root
        matrix = np.pad(matrix, (0, count))
        if len(basis) > 1:
            subtract(following, coupling, basis[-2])
            matrix[-count:, -2 * count : -count] = coupling
        overlaps = inner(following, basis[-1])
        matrix[-count:, -count:] = (overlaps + overlaps.T) / 2
        subtract(following, matrix[-count:, -count:], basis[-1])
        coupling = orthonormalise(following)
        values, vectors = np.linalg.eigh(matrix)
        weights, last = vectors[:count].T @ start, coupling @ vectors[-count:]
        sums = [_p(values, ratio)[:, None] * weights for ratio in ratios]
        # After two steps the slowest mode is roughly known. If even that fades, give up early.
        faded = (
            len(basis) > 1
            and (MAX_LOSS * (_p(values[-1:], ratios[-1]) * sizes + at_rest) < sizes).any()
        )
        if faded:
            return None
        norms = np.hypot(np.linalg.norm(sums, axis=1), at_rest)
        errors = np.array([_error(values, ratio, last, weights) for ratio in ratios])
        if (np.linalg.norm(errors, axis=2) <= SAFETY * tol * norms).all():
            if (MAX_LOSS * norms < sizes).any():
                return None
            peaks = _peaks(errors.reshape(-1, count), following, root).reshape(norms.shape)
            if (peaks <= SAFETY * tol * heights).all():
                states = _states([vectors @ each for each in sums], basis, root)
                for state in states:
                    pencil.deflate(state)
                states += rest
                heights = both_norms(pencil, states)[1] + peaks
                if (peaks <= SAFETY * tol * (heights - 2 * peaks)).all():
                    return states
        basis.append(following)
    return None


def inner(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The products of each row of `first` with each of `second`."""
    return np.sum(in_parts(lambda at: first[:, at] @ second[:, at].T, first.shape[1], PART), axis=0)


def subtract(rows: np.ndarray, amounts: np.ndarray, others: np.ndarray) -> None:
    """Take `amounts @ others` from `rows`, in place."""

    def part(at: slice) -> None:
        rows[:, at] -= amounts @ others[:, at]

    in_parts(part, rows.shape[1], PART)


def combined(amounts: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`amounts @ rows`, on all cores."""
    sums = np.empty((len(amounts), rows.shape[1]))
    amounts = np.ascontiguousarray(amounts)
    in_parts(lambda at: np.matmul(amounts, rows[:, at], out=sums[:, at]), rows.shape[1], PART)
    return sums


def orthonormalise(rows: np.ndarray) -> np.ndarray:
    """Make `rows` orthonormal in place, and return the R for which the old ones are Rᵀ times them.

    The relation is exact, but a direction that is mere rounding comes out shorter than 1.
    """
    squares, turn = np.linalg.eigh(inner(rows, rows))
    sizes = np.sqrt(np.maximum(squares, max(FAINT**2 * squares[-1], 1e-300)))

    def part(at: slice) -> None:
        rows[:, at] = (turn / sizes).T @ rows[:, at]

    in_parts(part, rows.shape[1], PART)
    return (turn * sizes).T


def _p(x: np.ndarray, ratio: float) -> np.ndarray:
    x = np.clip(x, 1e-9, 1 + 1e-6)
    return np.exp(-ratio * (1 / x - 1)) / x


def _error(values: np.ndarray, ratio: float, last: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each source, its error's part of each row of the next block, at the worst eigenvalue."""
    trials = np.where(np.abs(_X[:, None] - values) < 1e-6, values - 1e-6, _X[:, None])
    slopes = (_p(trials, ratio) - _p(values, ratio)) / (trials - values)
    parts = (last * slopes[:, None]) @ weights
    return parts[np.linalg.norm(parts, axis=1).argmax(axis=0), :, np.arange(weights.shape[1])]


def _peaks(amounts: np.ndarray, rows: np.ndarray, root: np.ndarray) -> np.ndarray:
    found = in_parts(
        lambda at: np.abs(amounts @ (rows[:, at] / root[at])).max(axis=1), len(root), PART
    )
    return np.max(found, axis=0)


def _states(amounts: list[np.ndarray], basis: list[np.ndarray], root: np.ndarray) -> np.ndarray:
    states, mixing = np.empty((len(amounts), *basis[0].shape)), np.swapaxes(amounts, 1, 2)

    def part(at: slice) -> None:
        states[..., at] = mixing @ np.vstack([block[:, at] for block in basis]) / root[at]

    in_parts(part, len(root), PART)
    return states
