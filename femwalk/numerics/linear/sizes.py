"""Rough sizes of a system's factor and of its spectrum. Costs are in seconds on two cores."""

import numpy as np

from femwalk.limits import capacity, require_memory
from femwalk.numerics.linear import multigrid
from femwalk.numerics.linear.factor import PEAK_BYTES, factor_size
from femwalk.numerics.linear.system import System

# A node holds this many (λ / its rate)^(d/2) of the modes below λ.
WEYL = 0.3


def check_factor(system: System) -> None:
    """Refuse a system whose factor cannot fit in memory, if multigrid cannot stand in for it."""
    if system.dim and PEAK_BYTES * factor_size(system.size, system.dim)[0] > capacity():
        needed, what = (
            PEAK_BYTES * factor_size(system.size, system.dim, system.width)[0],
            "the factor",
        )
        if system.iterable and (lean := multigrid.PEAK_BYTES * system.stiffness.nnz) < needed:
            needed, what = lean, "multigrid"
        require_memory(needed, f"{what} for {system.size:,} nodes", "Use a coarser mesh.")


def modes_below(system: System, rate: float) -> float:
    """Weyl's estimate."""
    with np.errstate(over="ignore", divide="ignore"):
        return float(np.minimum(WEYL * (rate / system.node_rates) ** (system.dim / 2), 1).sum())


def rate_of_mode(system: System, number: int) -> float:
    """The inverse of that, for the slow modes."""
    slowest = system.node_rates.min()
    return float(slowest * (number / modes_below(system, slowest)) ** (2 / system.dim))
