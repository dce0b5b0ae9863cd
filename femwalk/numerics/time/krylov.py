"""exp(−t M⁻¹K) for many sources at once, by block Lanczos iteration on a backward-Euler step.

Long walks from different sources end in the same few slow modes, so the iterates of each source
serve all the others, and about half the solves of the series are enough. With x and p as in
`series.py`, the result is V p(T) R. Its error is the next block, times the divided differences of p
between each Ritz value and the true eigenvalues; those are unknown, so the worst one is taken.
"""

import numpy as np

from femwalk.numerics.linear.blocks import PART, inner, orthonormalise, subtract
from femwalk.numerics.linear.system import Needs, Resolvent, System
from femwalk.numerics.parallel.threads import in_parts
from femwalk.numerics.time.series import MAX_LOSS, both_norms

NEEDS = (Needs.SYMMETRY,)
# t/γ at which it converges soonest, and the steps after which the series would have been done.
RATIO, MOST_STEPS = 2.0, 12
# The error is an estimate in the max norm, so it must be this far under `tol`.
SAFETY = 0.7
# From this `tol` on, single precision will do for a result that is `MAX_LOSS` times smaller.
SINGLE = 1e-3

_X = np.sin(np.linspace(0, np.pi / 2, 33)) ** 2


def evolved(
    system: System, resolvent: Resolvent, loads: np.ndarray, times: np.ndarray, tol: float
) -> np.ndarray | None:
    """The states `(times, count, n)`; None if they do not converge soon, or are tiny."""
    mass, root, count, ratios = system.mass, system.mass.root, len(loads), times / resolvent.step
    if resolvent.refinements(tol / max(ratios[-1], 1)):
        return None
    rest = system.equilibrium(loads)
    first = resolvent.solve(system, system.deflated(loads), spare=True)
    first *= root
    sizes = np.maximum(np.sqrt(np.einsum("cn,cn->c", mass.overlap(first), first)), 1e-300)
    first /= sizes[:, None]
    start = orthonormalise(first, mass) * sizes
    at_rest = system.mass.norm(np.broadcast_to(rest, loads.shape))
    basis, coupling, matrix = [first], start, np.zeros((0, 0))
    del first
    heights = np.full((len(times), count), np.inf)  # bounds on the results' peaks, once measured
    for _ in range(MOST_STEPS):
        following = resolvent.solve(
            system, np.multiply(mass.overlap(basis[-1]), root, order="C"), spare=True
        )
        following *= root
        matrix = np.pad(matrix, (0, count))
        if len(basis) > 1:
            subtract(following, coupling, basis[-2])
            matrix[-count:, -2 * count : -count] = coupling
            if tol >= SINGLE:  # from now on it only goes into the sums
                basis[-2] = basis[-2].astype(np.float32)
        overlaps = inner(mass.overlap(following), basis[-1])
        matrix[-count:, -count:] = (overlaps + overlaps.T) / 2
        subtract(following, matrix[-count:, -count:], basis[-1])
        coupling = orthonormalise(following, mass)
        values, vectors = np.linalg.eigh(matrix)
        weights, last = vectors[:count].T @ start, coupling @ vectors[-count:]
        sums = [_p(values, ratio)[:, None] * weights for ratio in ratios]
        # After two steps the slowest mode is roughly known. If even that fades, give up early.
        left = _p(values[-1:], ratios[-1]) * sizes + at_rest
        faded = len(basis) > 1 and (MAX_LOSS * left < sizes).any()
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
                    system.deflate(state)
                states += rest
                heights = both_norms(system, states)[1] + peaks
                if (peaks <= SAFETY * tol * (heights - 2 * peaks)).all():
                    return states
                del states, state
        basis.append(following)
    return None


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
    found = in_parts(lambda at: abs(amounts @ (rows[:, at] / root[at])).max(1), len(root), PART)
    return np.max(found, axis=0)


def _states(amounts: list[np.ndarray], basis: list[np.ndarray], root: np.ndarray) -> np.ndarray:
    states, mixing = np.empty((len(amounts), *basis[0].shape)), np.swapaxes(amounts, 1, 2)

    def part(at: slice) -> None:
        states[..., at] = mixing @ np.vstack([block[:, at] for block in basis]) / root[at]

    in_parts(part, len(root), PART // len(basis))
    return states
