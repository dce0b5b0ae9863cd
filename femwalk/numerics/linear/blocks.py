"""Dense products of blocks of long rows, on all cores."""

import numpy as np

from femwalk.numerics.linear.mass import Mass
from femwalk.numerics.parallel.threads import in_parts

# Directions this much smaller than the largest are rounding.
FAINT = 1e-7
# Nodes whose part of a block stays in a processor's cache.
PART = 1 << 12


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


def orthonormalise(rows: np.ndarray, mass: Mass) -> np.ndarray:
    """Make `rows` orthonormal in place, and return the R for which the old ones are Rᵀ times them.

    They are states times `mass.root`. A direction that is mere rounding comes out shorter than 1.
    """
    squares, turn = np.linalg.eigh(inner(mass.overlap(rows), rows))
    sizes = np.sqrt(np.maximum(squares, max(FAINT**2 * squares[-1], 1e-300)))

    def part(at: slice) -> None:
        rows[:, at] = (turn / sizes).T @ rows[:, at]

    in_parts(part, rows.shape[1], PART)
    return (turn * sizes).T
