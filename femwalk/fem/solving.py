"""φ on a whole space, from loads and times in any order."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from femwalk.fem.assembly import DiscreteProblem
from femwalk.files import PathLike, stream
from femwalk.limits import require_memory
from femwalk.numerics.time.integrator import Integrator

# Cells of high order ring round what they cannot show. A field dips at most this share of its peak.
DIP = 5e-6


class Solution(NamedTuple):
    """φ `(loads, times, unknowns)`, each field's total, and the methods that gave them."""

    phi: np.ndarray
    totals: np.ndarray
    methods: set[str]


def solve(
    discrete: DiscreteProblem,
    loads: sp.csr_array,
    times: np.ndarray,
    integrator: Integrator,
    store: PathLike | None = None,
    filled: bool = True,
) -> Solution:
    """The solution from M φ(0) = each row of `loads`, in memory or mapped from the file `store`.

    Its dips are `filled`, unless they are still to be looked at.
    """
    shape, order = (loads.shape[0], len(times), discrete.space.size), np.argsort(times)
    totals, methods = np.empty(shape[:2]), set[str]()

    def blocks() -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        free = discrete.restricted(loads)
        for when, which, states, ran in integrator.blocks(discrete.system, free, times[order]):
            block = discrete.extended(states)
            totals[np.ix_(which, order[when])] = (block @ discrete.mass.totals).T
            if discrete.space.order > 1 and filled:
                fill_dips(block, discrete.mass.totals)
            methods.update(ran)
            yield which, order[when], block.swapaxes(0, 1)

    if store is not None:
        return Solution(stream(store, shape, blocks()), totals, methods)
    what = "the fields of {:,} sources at {:,} times on {:,} nodes".format(*shape)
    cure = "Take fewer at once, stream them to disk with store=, or use kernel."
    require_memory(8.0 * math.prod(shape), what, cure)
    phi = np.empty(shape)
    for sources, steps, block in blocks():
        phi[np.ix_(sources, steps)] = block
    return Solution(phi, totals, methods)


def fill_dips(fields: np.ndarray, weights: np.ndarray) -> None:
    """Take the negative values from `fields` that dip too far, and keep their totals."""
    if not (deep := fields.min(axis=-1) < -DIP * fields.max(axis=-1)).any():
        return
    filled = np.maximum(fields[deep], 0)
    before, after = fields[deep] @ weights, filled @ weights
    scales = np.divide(before, after, np.ones_like(after), where=(before > 0) & (after > 0))
    fields[deep] = filled * scales[:, None]
