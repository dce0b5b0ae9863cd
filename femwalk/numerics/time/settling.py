"""F(u) = 0: the steady state that a nonlinear equation gets to from a start."""

from contextlib import suppress

import numpy as np
import scipy.sparse as sp

from femwalk.errors import InputError, UnfitError
from femwalk.numerics.linear.factor import Factor, SingularError
from femwalk.numerics.time.radau import Equation, Stepper

# In units of a typical node's time: the step of Newton's iteration, so long that only a closed
# piece feels it, and the first stretch of time that is followed where the iteration is not enough.
LONG, FIRST = 1e9, 10.0
# Each stretch is ten times the last, at a rough tolerance.
STRETCHES, ROUGH = 16, 1e-3
MOST_ITERATIONS, LEAST_SHARE = 40, 1e-3
# Where things grow, a root counts once the field has come this near, as a share of the peak.
NEAR = 0.05


def settled(equation: Equation, u: np.ndarray, tol: float, grows: bool) -> np.ndarray:
    """The steady state of an equation that does not depend on the time.

    Newton's iteration may find any root. So where the field `grows` by itself, or the iteration
    fails, the field is followed in time until it draws near one.
    """
    mass, stiffness = equation.linearised(0, u, 0 * u)
    rates = np.abs(stiffness.diagonal() / mass.diagonal())
    unit, start = 1 / (np.median(rates) or rates.max() or 1), np.abs(u).max()
    stepper, now, before = Stepper(equation, ROUGH), 0.0, u
    for stretch in FIRST * unit * 10.0 ** np.arange(STRETCHES):
        scale = max(np.abs(u).max(), NEAR * start)
        if not grows or np.abs(u - before).max() < 10 * NEAR * scale or not scale:
            root = _root(equation, u, tol, max(LONG * unit, 1e3 * now), start)
            if root is not None:
                gap, earlier = (np.abs(root - each).max() for each in (u, before))
                if not grows or gap <= max(tol * scale, min(NEAR * scale, earlier / 2)):
                    return root
        try:
            before, u, now = u, stepper.advance(now, u, stretch)[0], stretch
        except InputError as fault:
            raise InputError(f"no steady state is reached: on the way, {fault}") from None
    worst = int(np.abs(u - before).argmax())
    raise InputError(
        f"no steady state is reached: at t = {now:.3g} the field still changes, most near "
        f"{equation.place(worst)}, where it is {u[worst]:.3g}. Can as much leave as enters?"
    )


def _root(
    equation: Equation, u: np.ndarray, tol: float, step: float, start: float
) -> np.ndarray | None:
    """By Newton's iteration, with steps that are cut until the next one would be smaller."""
    still, free = np.zeros(len(u)), equation.free
    with suppress(SingularError, UnfitError), np.errstate(over="ignore", invalid="ignore"):
        for _ in range(MOST_ITERATIONS):
            mass, stiffness = equation.linearised(0, u, 0 * u)
            matrix = sp.csr_array(mass / step + stiffness)
            factor = Factor(matrix, matrix.sum(axis=1), equation.bulky, equation.symmetric)
            change, share = still.copy(), 1.0
            change[free] = factor.solve(equation.residual(0, u, still)[None])[0]
            if (size := np.abs(change).max()) <= tol * max(np.abs(u).max(), tol * start):
                return u + change
            while True:
                with suppress(UnfitError):
                    left = equation.residual(0, u + share * change, still)
                    if np.abs(factor.solve(left[None])).max() <= (1 - share / 4) * size:
                        break
                if (share := share / 2) < LEAST_SHARE:
                    return None
            u = u + share * change
    return None
