"""Short walks, each solved on the few nodes that it can reach.

A patch's rim absorbs, so its matrix is a part of K and stays semidefinite. What the rim takes, and
how high the field stands there, tell afterwards whether the patch was large enough.
"""

from collections.abc import Callable

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import dijkstra

from femwalk.numerics.linear.system import Needs, System

NEEDS = (Needs.SYMMETRY, Needs.LUMPING)
# K_ii / M_ii is about this many times D / h², in each dimension.
RATE_PER_STEP = {1: 2.0, 2: 4.0, 3: 7.0}
# The nodes in a ball whose radius is one edge.
BALL = {1: 2.0, 2: 3.6, 3: 6.0}
# The rim may take this share of `tol`.
RIM_SHARE = 0.1
# Paths along edges are longer than straight ones, and a short walk has a heavier tail than a
# Gaussian: a factor for the one, and some edges for each e-fold of the other.
DETOUR, SPARE_EDGES = 1.2, 0.28
# A larger share of the mesh is better solved whole, with other sources.
LARGEST = 0.1

Solver = Callable[[System, np.ndarray], np.ndarray]


def expected_nodes(system: System, loads: sp.csr_array, time: float, tol: float) -> np.ndarray:
    """The size of each load's patch, were all cells like its own; infinite unless it is a point."""
    edges = _reach(time, tol) / _edge_times(system, loads) + SPARE_EDGES * _folds(tol)
    counts = np.diff(loads.indptr)
    with np.errstate(over="ignore"):
        nodes = BALL[system.dim] * edges**system.dim
    small = (counts > 0) & (counts <= system.dim + 1) & (nodes < LARGEST * system.size)
    return np.where(small, nodes, np.inf)


def on_patches(
    system: System, loads: sp.csr_array, times: np.ndarray, tol: float, solve: Solver
) -> tuple[np.ndarray, np.ndarray]:
    """The states `(times, count, n)`, and which loads got none as their walks go too far."""
    stiffness, size = system.stiffness, system.size
    states, missed = np.zeros((len(times), *loads.shape)), np.ones(loads.shape[0], bool)
    steps = np.sqrt(RATE_PER_STEP[system.dim] / system.node_rates)
    lengths = (steps[stiffness.indices] + steps.repeat(np.diff(stiffness.indptr))) / 2
    graph = sp.csr_array((lengths, stiffness.indices, stiffness.indptr))
    radii = _reach(times[-1], tol) + SPARE_EDGES * _folds(tol) * _edge_times(system, loads)
    starts = np.ravel(loads.argmax(axis=1))
    for row, distances in enumerate(dijkstra(graph, indices=starts, limit=radii.max())):
        nodes, load = np.flatnonzero(distances <= radii[row]), loads[[row]].toarray()
        whole = np.count_nonzero(load[0, nodes] > 0) == np.count_nonzero(load) > 0
        if not whole or len(nodes) > LARGEST * size or system.leak[nodes].any():
            continue
        rows = stiffness[nodes]
        inner = rows[:, nodes]
        rim = np.diff(rows.indptr) > np.diff(inner.indptr)
        patch = System(system.mass.part(nodes), inner, inner.sum(axis=1) * rim, system.dim)
        found = solve(patch, load[:, nodes])[:, 0]
        kept = found @ patch.mass.totals / load.sum()
        heights = np.abs(found[:, rim]).max(axis=1, initial=0) / found.max(axis=1, initial=1e-300)
        if np.max(np.abs([1 - kept, heights])) <= RIM_SHARE * tol:
            states[:, row, nodes], missed[row] = found / kept[:, None], False
    return states, missed


def _reach(time: float, tol: float) -> float:
    """How far a walk gets, where an edge is h / √D long."""
    return DETOUR * float(np.sqrt(4 * time * _folds(tol)))


def _folds(tol: float) -> float:
    """How often the field must fall by e on its way to the rim."""
    return float(np.log(10 / (RIM_SHARE * tol)))


def _edge_times(system: System, loads: sp.csr_array) -> np.ndarray:
    """h / √D at each load."""
    weights = abs(loads)
    rates = weights @ system.node_rates / np.maximum(weights.sum(axis=1), 1e-300)
    return np.sqrt(RATE_PER_STEP[system.dim] / np.maximum(rates, 1e-300))
