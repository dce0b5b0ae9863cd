"""Plain implicit time stepping: backward Euler (order 1) and BDF2 (order 2)."""

import numpy as np

from femwalk.numerics.linear.factor import SingularError
from femwalk.numerics.linear.system import System
from femwalk.numerics.time.propagate import too_long

ORDERS = {"backward-euler": 1, "bdf2": 2}
# Rounding is kept well below the error of any practical number of steps.
ROUNDING = 1e-8


def step_to(system: System, loads: np.ndarray, time: float, steps: int, order: int) -> np.ndarray:
    """The states `(count, n)` after `steps` equal steps from M u(0) = `loads` to `time`."""
    rest = system.equilibrium(loads)
    loads = loads - rest * system.mass
    try:
        resolvent = system.resolvent(time / steps * (1 if order == 1 else 2 / 3))
    except SingularError:
        raise too_long(time) from None
    refinements = resolvent.refinements(ROUNDING / steps)

    def advance(state: np.ndarray) -> np.ndarray:
        return resolvent.solve(system, state * system.mass, refinements)

    previous = loads / system.mass
    current = advance(previous)
    if order == 2:
        # The mean of one and two steps of 2Δt/3 is a damped step of Δt on the same factor.
        current = (current + advance(current)) / 2
    for _ in range(steps - 1):
        previous, current = (
            current,
            advance(current if order == 1 else (4 * current - previous) / 3),
        )
    return current + rest
