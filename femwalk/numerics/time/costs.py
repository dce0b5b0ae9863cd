"""Which method gets a job done soonest, by rough estimates.

Costs are seconds on two cores of about 2020. Only their ratios matter, and only where two methods
are far apart is much to be lost.
"""

from functools import partial
from types import ModuleType

import numpy as np
import scipy.sparse as sp

from femwalk.limits import capacity
from femwalk.numerics.linear.factor import PEAK_BYTES, SOLVE, factor_size
from femwalk.numerics.linear.sizes import check_factor, modes_below
from femwalk.numerics.linear.system import System
from femwalk.numerics.time import krylov, patches, products
from femwalk.numerics.time.series import choose_step, usual_solves

# On fewer nodes, everything is quick. Below this `tol`, only the series keeps rounding in hand.
FEWEST_NODES, FINEST_TOL = 5000, 1e-10
# A product: for each entry, and for the call. In a block, a column costs this share.
ENTRY, CALL, BLOCK_PRODUCT = 1.1e-9, 2e-5, 0.6
# The same share for a solve.
BLOCK_SOLVE = 0.27
# Finding and cutting out a patch: for each node of the mesh, and for the calls.
PATCH_NODE, PATCH_CALLS = 1e-8, 4e-3
# Block Lanczos iteration needs this many sources, and no more slow modes than so many for each.
FEWEST_SHARING, MODES_EACH = 16, 2.0
# Modes count as slow up to this λ t.
SLOW = 7.0


def _may_run(method: ModuleType, system: System, tol: float) -> bool:
    return tol >= FINEST_TOL and not system.lacks(method.NEEDS)


def products_cost(system: System, count: int, times: np.ndarray, tol: float, bound: float) -> float:
    """The cost of the series with no factor, if no rate is above `bound`."""
    entries = system.stiffness.nnz + system.size * len(times) / 2
    each = CALL + ENTRY * entries * (1 + (count - 1) * BLOCK_PRODUCT)
    return each * products.expected_products(system, times[-1], tol, bound)


def whole_method(system: System, count: int, times: np.ndarray, tol: float) -> tuple[str, float]:
    """The method for `count` sources on all the nodes, and its cost."""
    solves = usual_solves(times, tol)
    ready = choose_step(system, times, tol, count) in system.cached_steps()

    def by_factor(width: float | None) -> float:
        if np.isfinite(iterating := system.multigrid_cost(count * solves)):
            return iterating
        entries, making = factor_size(system.size, system.dim, width)
        if PEAK_BYTES * entries > capacity() and not ready:
            return np.inf
        # Whoever has already spent the price of a factor on products is likely to go on.
        making = 0 if ready else max(making - system.spent(), 0)
        return making + solves * SOLVE * entries * (1 + (count - 1) * BLOCK_SOLVE)

    cost, by_products = by_factor(None), partial(products_cost, system, count, times, tol)
    # The closer look has a cost of its own.
    if _may_run(products, system, tol) and by_products(system.node_rates.max()) < cost:
        cost = by_factor(system.width)
        if (without := by_products(system.fastest)) < cost:
            return "products", without
    check_factor(system)
    shared = min(count, sharing_width(system, len(times)))
    modes = modes_below(system, SLOW / times[0])
    if shared >= FEWEST_SHARING and modes <= MODES_EACH * shared and _may_run(krylov, system, tol):
        return "lanczos", cost
    return "chebyshev", cost


def sharing_width(system: System, times: int) -> int:
    """The sources in a block of Lanczos iteration, whose basis is to stay under a gigabyte."""
    return min(64, (1 << 27) // (system.size * (krylov.MOST_STEPS + 2 * times)))


def methods(
    system: System, loads: sp.csr_array, times: np.ndarray, tol: float, local: bool
) -> dict[str, np.ndarray]:
    """The loads that each method should get. Patches are considered only if `local`."""
    everyone = np.arange(loads.shape[0])
    if not system.dim or system.size < FEWEST_NODES or not len(everyone):
        return {"chebyshev": everyone}
    method, cost = whole_method(system, len(everyone), times, tol)
    if local and _may_run(patches, system, tol):
        nodes = patches.expected_nodes(system, loads, times[-1], tol)
        near, far = everyone[np.isfinite(nodes)], everyone[np.isinf(nodes)]
        each = PATCH_CALLS + PATCH_NODE * system.size + 2e-6 * system.dim * nodes[near]
        mixed = 0 < len(far) < len(nodes)
        others, more = whole_method(system, len(far), times, tol) if mixed else (method, 0)
        if len(near) and each.sum() + more < cost:
            return {"patches": near, others: far}
    return {method: everyone}
