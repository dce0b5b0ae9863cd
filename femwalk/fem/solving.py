"""φ on a whole space, from loads and times in any order."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from femwalk.fem.assembly import DiscreteProblem
from femwalk.formats.files import PathLike
from femwalk.formats.store import stream
from femwalk.numerics.memory import require_memory
from femwalk.numerics.time.integrator import Integrator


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
) -> Solution:
    """The solution from M φ(0) = each row of `loads`, in memory or mapped from the file `store`."""
    shape, order = (loads.shape[0], len(times), discrete.space.size), np.argsort(times)
    totals, methods = np.empty(shape[:2]), set[str]()

    def blocks() -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        free = discrete.restricted(loads)
        for when, which, states, ran in integrator.blocks(discrete.system, free, times[order]):
            block = discrete.extended(states)
            totals[np.ix_(which, order[when])] = (block @ discrete.mass.totals).T
            methods.update(ran)
            yield which, order[when], block.swapaxes(0, 1)

    if store is not None:
        return Solution(stream(store, shape, blocks()), totals, methods)
    require_memory(
        8.0 * math.prod(shape),
        "the fields of {:,} sources at {:,} times on {:,} nodes".format(*shape),
        "Take fewer at once, stream them to disk with store=, or use kernel.",
    )
    phi = np.empty(shape)
    for sources, steps, block in blocks():
        phi[np.ix_(sources, steps)] = block
    return Solution(phi, totals, methods)
