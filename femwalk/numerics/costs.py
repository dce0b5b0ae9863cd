"""Which method gets a job done soonest, by rough estimates.

Costs are seconds on two cores of about 2020. Only their ratios matter, and only where two methods
are far apart is much to be lost.
"""

from functools import partial

import numpy as np
import scipy.sparse as sp

from femwalk.numerics import krylov, patches
from femwalk.numerics.memory import capacity, require_memory
from femwalk.numerics.pencil import Pencil
from femwalk.numerics.products import expected_products
from femwalk.numerics.series import choose_step

# On fewer nodes, everything is quick. Below this `tol`, only the series keeps rounding in hand.
FEWEST_NODES, FINEST_TOL = 5000, 1e-10
# A product: for each entry, and for the call. In a block, a column costs this share.
ENTRY, CALL, BLOCK_PRODUCT = 1.1e-9, 2e-5, 0.6
# A solve, for each entry of the factor, and the share of that for a column in a block.
SOLVE, BLOCK_SOLVE = 1.8e-9, 0.27
# Finding and cutting out a patch: for each node of the mesh, and for the calls.
PATCH_NODE, PATCH_CALLS = 1e-8, 4e-3
# Block Lanczos iteration needs this many sources, and no more slow modes than so many for each.
FEWEST_SHARING, MODES_EACH = 16, 2.0
# Modes count as slow up to this λ t. A node holds this many (λ / its rate)^(d/2) of them.
SLOW, WEYL = 7.0, 0.3
# While a factor is made, each of its entries takes about this many bytes.
PEAK_BYTES = 22


def factor_size(pencil: Pencil, width: float | None = None) -> tuple[float, float]:
    """The entries of the factor and its cost. A solid may be known to be `width` nodes across."""
    size = len(pencil.mass)
    if pencil.dim < 3:
        entries = size * (2 if pencil.dim == 1 else 6 * size**0.19)
        return entries, 6e-8 * entries
    # The cube is the worst shape. A plate or a rod has less across it.
    width = min(width or np.inf, 1.6 * size ** (2 / 3))
    entries = size * 0.38 * width**0.36 * size**0.37
    return entries, 8e-6 * size + 1.5e-10 * entries**2 / size


def products_cost(
    pencil: Pencil, count: int, times: np.ndarray, tol: float, fastest: float
) -> float:
    """The cost of the series with no factor, if no rate is above `fastest`."""
    entries = pencil.stiffness.nnz + len(pencil.mass) * len(times) / 2
    each = CALL + ENTRY * entries * (1 + (count - 1) * BLOCK_PRODUCT)
    return each * expected_products(pencil, times[-1], tol, fastest)


def whole_method(pencil: Pencil, count: int, times: np.ndarray, tol: float) -> tuple[str, float]:
    """The method for `count` sources on all the nodes, and its cost."""
    solves = 4 - 2.7 * np.log10(tol) + 9 * np.log10(times[-1] / times[0])
    ready = choose_step(pencil, times, tol, count) in pencil.cached_steps()

    def by_factor(width: float | None) -> float:
        entries, making = factor_size(pencil, width)
        if PEAK_BYTES * entries > capacity() and not ready:
            return np.inf
        # Whoever has already spent the price of a factor on products is likely to go on.
        making = 0 if ready else max(making - pencil.spent, 0)
        return making + solves * SOLVE * entries * (1 + (count - 1) * BLOCK_SOLVE)

    cost, by_products = by_factor(None), partial(products_cost, pencil, count, times, tol)
    # The closer look has a cost of its own.
    if tol >= FINEST_TOL and by_products(pencil.node_rates.max()) < cost:
        cost = by_factor(pencil.width)
        if (without := by_products(pencil.fastest)) < cost:
            return "products", without
    if np.isinf(cost):
        check_factor(pencil)
    shared = min(count, sharing_width(pencil, len(times)))
    modes = _modes_below(pencil, SLOW / times[0])
    if shared >= FEWEST_SHARING and modes <= MODES_EACH * shared and tol >= FINEST_TOL:
        return "lanczos", cost
    return "chebyshev", cost


def _modes_below(pencil: Pencil, rate: float) -> float:
    """Weyl's estimate."""
    with np.errstate(over="ignore", divide="ignore"):
        return float(np.minimum(WEYL * (rate / pencil.node_rates) ** (pencil.dim / 2), 1).sum())


def rate_of_mode(pencil: Pencil, number: int) -> float:
    """The inverse of that, for the slow modes."""
    slowest = pencil.node_rates.min()
    return float(slowest * (number / _modes_below(pencil, slowest)) ** (2 / pencil.dim))


def check_factor(pencil: Pencil) -> None:
    """Refuse a factor that cannot fit in memory."""
    if pencil.dim and PEAK_BYTES * factor_size(pencil)[0] > capacity():
        require_memory(
            PEAK_BYTES * factor_size(pencil, pencil.width)[0],
            f"the factor for {len(pencil.mass):,} nodes",
            "Use a coarser mesh.",
        )


def sharing_width(pencil: Pencil, times: int) -> int:
    """The sources in a block of Lanczos iteration, whose basis is to stay under a gigabyte."""
    return min(64, (1 << 27) // (len(pencil.mass) * (krylov.MOST_STEPS + 2 * times)))


def methods(
    pencil: Pencil, loads: sp.csr_array, times: np.ndarray, tol: float, local: bool
) -> dict[str, np.ndarray]:
    """The loads that each method should get. Patches are considered only if `local`."""
    everyone = np.arange(loads.shape[0])
    if not pencil.dim or len(pencil.mass) < FEWEST_NODES or not len(everyone):
        return {"chebyshev": everyone}
    method, cost = whole_method(pencil, len(everyone), times, tol)
    if local and tol >= FINEST_TOL:
        nodes = patches.expected_nodes(pencil, loads, times[-1], tol)
        near, far = everyone[np.isfinite(nodes)], everyone[np.isinf(nodes)]
        each = PATCH_CALLS + PATCH_NODE * len(pencil.mass) + 2e-6 * pencil.dim * nodes[near]
        others, more = (
            whole_method(pencil, len(far), times, tol) if 0 < len(far) < len(nodes) else (method, 0)
        )
        if len(near) and each.sum() + more < cost:
            return {"patches": near, others: far}
    return {method: everyone}
