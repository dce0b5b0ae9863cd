"""φ on a whole space, from loads and times in any order, and the mesh's error in it."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from femwalk.errors import muted
from femwalk.fem.assembly import DiscreteProblem
from femwalk.fem.space.space import Source
from femwalk.files import PathLike, stream
from femwalk.geometry.mesh.triangulation import Triangulation
from femwalk.limits import require_memory
from femwalk.numerics.time.integrator import Integrator

# Halving the size leaves a quarter of the error, so the change is three quarters of it.
RICHARDSON = 4 / 3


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
    what = "the fields of {:,} sources at {:,} times on {:,} nodes".format(*shape)
    cure = "Take fewer at once, stream them to disk with store=, or use kernel."
    require_memory(8.0 * math.prod(shape), what, cure)
    phi = np.empty(shape)
    for sources, steps, block in blocks():
        phi[np.ix_(sources, steps)] = block
    return Solution(phi, totals, methods)


def mesh_error(
    coarse: DiscreteProblem,
    source: Source,
    times: np.ndarray,
    phi: np.ndarray,
    integrator: Integrator,
) -> np.ndarray:
    """The relative L2 error `(S, T)` of `phi`, from the same job on the next level."""
    with muted():  # whatever there is to say has been said
        fine = coarse.refined()
        loads, errors = fine.space.source_loads(source), np.empty(phi.shape[:2])
    batch = max(1, (1 << 24) // (len(times) * fine.mesh.cells.size))
    for start in range(0, len(phi), batch):
        rows = slice(start, start + batch)
        better = solve(fine, loads[rows], times, integrator).phi
        scale = np.maximum(np.abs(better).max(axis=-1, keepdims=True), np.finfo(float).tiny)
        change = (coarse.space.prolonged(phi[rows], fine.space)[1] - better) / scale
        change, size = (_square_integral(fine.mesh, each) for each in (change, better / scale))
        errors[rows] = RICHARDSON * np.sqrt(change / np.where(size > 0, size, 1))
    return errors


def _square_integral(mesh: Triangulation, values: np.ndarray) -> np.ndarray:
    """∫ f², exactly. Summing over nodes would overrate an error that peaks between the old ones."""
    corners = values[..., mesh.cells]
    squares = np.square(corners.sum(axis=-1)) + np.square(corners).sum(axis=-1)
    return squares @ mesh.volumes / ((mesh.dim + 1) * (mesh.dim + 2))
