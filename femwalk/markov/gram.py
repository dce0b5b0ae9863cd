"""Kernels, distances and posteriors between loads, from any way to find their fields."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from femwalk.checks import as_numbers
from femwalk.errors import InputError, warn
from femwalk.limits import require_memory
from femwalk.numerics.linear.system import System
from femwalk.numerics.time.series import peak

# The fields held at once: 32 MB of them, and no more than stay in a processor's cache.
BLOCK_VALUES, BLOCK_WIDTH = 1 << 22, 64
# A squared distance below this share of its terms is rounding.
ROUNDING = 1e-13
# A value within this many times its error is taken as zero: a ratio of such values is noise.
MARGIN = 100

# A row for each point.
Loads: TypeAlias = sp.csr_array


class KernelBlock(NamedTuple):
    """The kernel `(sources, targets)`, each source's with itself, and the peak of its field."""

    values: np.ndarray
    own: np.ndarray
    peaks: np.ndarray

    @classmethod
    def of(cls, fields: np.ndarray, sources: Loads, targets: Loads) -> "KernelBlock":
        """What is kept of the `fields` of some sources."""
        return cls((targets @ fields.T).T, sources.multiply(fields).sum(axis=1), peak(fields))

    def enter(self, which: slice | np.ndarray, part: "KernelBlock") -> None:
        """Fill in the rows of some sources."""
        for whole, rows in zip(self, part, strict=True):
            whole[which] = rows


Reader = Callable[[Loads, Loads], KernelBlock]


def check_room(sources: Loads, targets: Loads) -> None:
    """Refuse a kernel that cannot fit in memory, with the copy that makes it symmetric."""
    rows, columns = sources.shape[0], targets.shape[0]
    what = f"a kernel of {rows:,} × {columns:,} points"
    require_memory(16.0 * rows * columns, what, "Take some of the points at a time.")


def empty_block(sources: Loads, targets: Loads) -> KernelBlock:
    check_room(sources, targets)
    count = sources.shape[0]
    return KernelBlock(np.empty((count, targets.shape[0])), np.empty(count), np.empty(count))


def read(walked: Callable[[np.ndarray], np.ndarray], sources: Loads, targets: Loads) -> KernelBlock:
    """The fields that `walked` makes of `sources`, read at `targets`, a few at a time."""
    block, (count, size) = empty_block(sources, targets), sources.shape
    width = int(np.clip(BLOCK_VALUES // size, 1, BLOCK_WIDTH))
    for first in range(0, count, width):
        loads = sources[which := slice(first, first + width)]
        block.enter(which, KernelBlock.of(walked(loads.toarray()), loads, targets))
    return block


def between(reader: Reader, first: Loads, second: Loads) -> np.ndarray:
    """k(x, y), with the fewer loads as sources."""
    if second.shape[0] < first.shape[0]:
        return reader(second, first).values.T
    values = reader(first, second).values
    return (values + values.T) / 2 if first is second else values


def with_diagonals(reader: Reader, first: Loads, second: Loads) -> tuple[np.ndarray, ...]:
    """k(x, y), k(x, x) and k(y, y)."""
    block = reader(first, second)
    if first is second:
        return (block.values + block.values.T) / 2, block.own, block.own
    return block.values, block.own, reader(second, second[:0]).own


def distances(reader: Reader, system: System, first: Loads, second: Loads) -> np.ndarray:
    """Diffusion distances, from a `reader` of the kernel at twice the time, less its equilibrium.

    The equilibrium is added apart, as its rounding would drown the late distances.
    """
    squares = _squares(*with_diagonals(reader, first, second))
    if len(system.closed) > 1:
        levels = system.closed / np.sqrt(np.bincount(system.piece, system.mass.totals))
        ends = sp.csr_array((levels[system.piece], (np.arange(system.size), system.piece)))
        a, b = first @ ends, second @ ends
        squares += _squares((a @ b.T).toarray(), a.power(2).sum(axis=1), b.power(2).sum(axis=1))
    return np.sqrt(system.mass.totals.sum() * squares)


def _squares(values: np.ndarray, own: np.ndarray, other: np.ndarray) -> np.ndarray:
    terms = np.abs(own)[:, None] + np.abs(other)
    squares = terms - 2 * values
    return np.where(squares > ROUNDING * terms, squares, 0)


def as_prior(given: ArrayLike | None, count: int) -> np.ndarray:
    """Chances for `count` starts that sum to 1; by default equal."""
    if not count:
        raise InputError("there are no starts: the list is empty.")
    prior = np.ones(count) if given is None else as_numbers(given, "prior")
    if prior.shape != (count,) or not ((prior >= 0) & (prior < np.inf)).all() or not prior.any():
        raise InputError(
            f"prior must be {count:,} finite numbers, one for each start, none negative and not "
            "all zero."
        )
    return prior / prior.sum()


def backward(kernel: np.ndarray, errors: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """Bayes' rule on `kernel` `(starts, m)`, whose rows are good to within `errors`."""
    joint = np.maximum(kernel, 0) * prior[:, None]
    totals = joint.sum(axis=0)
    lost = totals <= MARGIN * (errors @ prior)
    if lost.any():
        warn(
            f"no start reaches {lost.sum():,} of the {len(lost):,} points, the first in row "
            f"{lost.argmax()}, so they get the prior. They are cut off, or t is too short."
        )
    return np.where(lost, prior[:, None], joint / np.where(lost, 1, totals))
