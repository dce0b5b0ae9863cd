"""The slowest modes by block Lanczos iteration, for the usual case that is neither stiff nor tied.

Solves in a block cost a third as much, and a block sees as many copies of a repeated eigenvalue as
it is wide. Whatever it cannot vouch for is left to the slower search in `slowest.py`.
"""

import numpy as np

from femwalk.errors import progress
from femwalk.numerics.linear.blocks import combined, inner, orthonormalise, subtract
from femwalk.numerics.linear.system import Resolvent, System

# Rates this close, relatively, are one repeated rate, …
SAME = 1e-8
# … and a block full of rates this close may have missed more of them.
TIED = 1e-3
# Rounding is relative to the largest eigenvalue of the step, so they may span only so much.
SPAN = 1e5
# A direction that has shrunk by more than this in one pass is made orthogonal again.
SHRUNK = 1e-3


def most_vectors(count: int) -> int:
    """The basis at which the search for `count` modes gives up."""
    return 4 * count + 200


def basis_fits(system: System, count: int) -> bool:
    """Whether the system is large beside that basis."""
    return 2 * most_vectors(count) <= system.size


def block_modes(
    system: System, resolvent: Resolvent, count: int, tol: float
) -> tuple[np.ndarray, np.ndarray] | None:
    """The rates of `count` or more decaying modes, and their scaled vectors; None if in doubt."""
    mass, root = system.mass, system.mass.root
    width, most = 8 if count < 100 else 16, most_vectors(count)
    if not basis_fits(system, count) or resolvent.refinements(max(tol, 1e-7)):
        return None

    def step(rows: np.ndarray) -> np.ndarray:
        images = resolvent.solve(system, mass.overlap(rows) * root, spare=True)
        images *= root
        return images

    basis, matrix = np.empty((most, len(root))), np.zeros((most, most))
    block = step(np.random.default_rng(0).standard_normal((width, len(root))))
    for _ in range(2):
        orthonormalise(block, mass)
    look = 2 * count
    for end in range(width, most + 1, width):
        progress("Finding modes", min(end / (3 * count + 60), 0.99))
        basis[end - width : end] = block
        block, coupling = step(block), np.eye(width)
        # Nearly all that goes lies in the last two blocks. The second pass takes the rounding.
        for known in (slice(max(end - 2 * width, 0), end), slice(end), slice(end)):
            overlaps = inner(mass.overlap(block), basis[known])
            subtract(block, overlaps, basis[known])
            matrix[end - width : end, known] += coupling.T @ overlaps
            if known.start is None:
                change = orthonormalise(block, mass)
                coupling, sizes = change @ coupling, np.linalg.norm(change, axis=1)
                if sizes.min() > SHRUNK * max(sizes.max(), np.abs(overlaps).max()):
                    break
        else:
            return None
        if end < look:
            continue
        look = end + end // 20
        values, vectors = (each[..., ::-1] for each in np.linalg.eigh(matrix[:end, :end]))
        residuals = np.linalg.norm(coupling @ vectors[-width:], axis=0)
        found = int((values + residuals >= values[count - 1] * (1 - SAME))[: count + width].sum())
        if (residuals[:found] <= tol * values[:found]).all():
            values = values[:found]
            tied = values[width - 1 :] > values[: 1 - width] * (1 - max(TIED, 10 * tol))
            if tied.any() or values[0] > min(SPAN * values[-1], 1 - 1 / SPAN):
                return None
            del block
            return (1 / values - 1) / resolvent.step, combined(vectors[:, :found].T, basis[:end])
    return None
