"""Rough sizes of a system's factor and of its spectrum. Costs are in seconds on two cores."""

import numpy as np

from femwalk.limits import capacity, require_memory
from femwalk.numerics.linear.system import System

# A node holds this many (λ / its rate)^(d/2) of the modes below λ.
WEYL = 0.3
# While a factor is made, each of its entries takes about this many bytes.
PEAK_BYTES = 22


def factor_size(system: System, width: float | None = None) -> tuple[float, float]:
    """The entries of the factor and its cost. A solid may be known to be `width` nodes across."""
    size = system.size
    if system.dim < 3:
        entries = size * (2 if system.dim == 1 else 6 * size**0.19)
        return entries, 6e-8 * entries
    # The cube is the worst shape. A plate or a rod has less across it.
    width = min(width or np.inf, 1.6 * size ** (2 / 3))
    entries = size * 0.38 * width**0.36 * size**0.37
    return entries, 8e-6 * size + 1.5e-10 * entries**2 / size


def check_factor(system: System) -> None:
    """Refuse a factor that cannot fit in memory."""
    if system.dim and PEAK_BYTES * factor_size(system)[0] > capacity():
        needed = PEAK_BYTES * factor_size(system, system.width)[0]
        require_memory(needed, f"the factor for {system.size:,} nodes", "Use a coarser mesh.")


def modes_below(system: System, rate: float) -> float:
    """Weyl's estimate."""
    with np.errstate(over="ignore", divide="ignore"):
        return float(np.minimum(WEYL * (rate / system.node_rates) ** (system.dim / 2), 1).sum())


def rate_of_mode(system: System, number: int) -> float:
    """The inverse of that, for the slow modes."""
    slowest = system.node_rates.min()
    return float(slowest * (number / modes_below(system, slowest)) ** (2 / system.dim))
