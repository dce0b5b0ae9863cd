"""The slowest modes of a graph, whose rates lie between 0 and 2.

They need only a small absolute error, so groups that are all but cut off from each other are no
trouble. Whether a factor pays depends on the graph: in many dimensions it is dense.
"""

import numpy as np
import scipy.sparse as sp
from scipy.linalg import eigh
from scipy.sparse.csgraph import dijkstra

from femwalk.numerics.eigen.blocks import basis_fits, block_modes
from femwalk.numerics.eigen.slowest import Modes, in_order, largest_modes
from femwalk.numerics.linear.system import Needs, Resolvent, System

NEEDS = (Needs.SYMMETRY, Needs.LUMPING)
DENSE_NODES = 400
# A step of this length tells apart rates down to about its inverse, and rounds little.
STEP = 1e6
# A dense block of this many nodes factors in about a second.
WIDEST = 2500
# With fewer hops than this from end to end, products alone converge fast.
FEWEST_HOPS = 12


def is_slender(system: System) -> bool:
    """Whether the graph is long and thin, so that products converge slowly and a factor is sparse.

    The nodes at any number of hops from a start cut the graph in two, so the widest such level is
    about the largest dense block of the factor.
    """
    starts = system.order[np.unique(system.piece[system.order], return_index=True)[1]]
    hops = dijkstra(abs(system.stiffness), indices=starts, unweighted=True, min_only=True)
    levels = np.bincount(hops.astype(int))
    return len(levels) > FEWEST_HOPS and levels.max() <= max(WIDEST, 8 * np.sqrt(len(hops)))


def _by_blocks(system: System, count: int, tol: float) -> Modes | None:
    """The factor is not cached, as it would stay with every fitted estimator."""
    if not basis_fits(system, count):
        return None
    found = block_modes(system, Resolvent(system, STEP), count, tol)
    return found and (np.clip(found[0], 0, 2), found[1])


def bounded_modes(system: System, count: int, tol: float) -> Modes:
    """At least `count` decaying modes of one connected, closed piece."""
    system.require(NEEDS, "the spectrum of a graph")
    size, root = system.size, system.mass.root
    slender = size > max(DENSE_NODES, 5 * count) and is_slender(system)
    if slender and (found := _by_blocks(system, count, tol)) is not None:
        return in_order(*found, root)
    scaling, even = sp.diags_array(1 / root), root / np.linalg.norm(root)
    laplacian = sp.csr_array(scaling @ system.stiffness @ scaling)
    if size <= max(DENSE_NODES, 5 * count):
        rates, columns = eigh(laplacian.toarray() + 3 * np.outer(even, even))
        return in_order(np.clip(rates[:-1], 0, 2), columns.T[:-1], root)

    def step(rows: np.ndarray) -> np.ndarray:
        if slender:
            return root * system.resolvent(STEP).solve(system, root * rows)
        return 2 * (rows - np.outer(rows @ even, even)) - (laplacian @ rows.T).T

    vectors = largest_modes(step, system.mass, count)
    rates = np.einsum("kn,nk->k", vectors, laplacian @ vectors.T)
    return in_order(np.clip(rates, 0, 2), vectors, root)
