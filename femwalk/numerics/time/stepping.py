"""Plain implicit time stepping: backward Euler (order 1) and BDF2 (order 2)."""

from functools import partial

import numpy as np

from femwalk.numerics.linear.factor import SingularError
from femwalk.numerics.linear.system import System
from femwalk.numerics.time.propagate import too_long

NEEDS = ()
ORDERS = {"backward-euler": 1, "bdf2": 2}
# Rounding is kept well below the error of any practical number of steps.
ROUNDING = 1e-8


def step_to(system: System, loads: np.ndarray, time: float, steps: int, method: str) -> np.ndarray:
    """The states `(count, n)` after `steps` equal steps from M u(0) = `loads` to `time`."""
    rest, order = np.zeros(1), ORDERS[method]
    if system.symmetric:
        rest, loads = system.equilibrium(loads), system.deflated(loads)
    try:
        resolvent = system.resolvent(time / steps * (1 if order == 1 else 2 / 3))
    except SingularError:
        raise too_long(time) from None
    refinements = resolvent.refinements(ROUNDING / steps)

    advance = partial(resolvent.solve, system, refinements=refinements)
    state = advance(loads)
    if order == 2:
        # The mean of one and two steps of 2Δt/3 is a damped step of Δt on the same factor.
        state = (state + advance(system.mass.apply(state))) / 2
    for _ in range(steps - 1):
        previous, loads = loads, system.mass.apply(state)
        state = advance(loads if order == 1 else (4 * loads - previous) / 3)
    return state + rest
