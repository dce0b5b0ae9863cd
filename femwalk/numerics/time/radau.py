"""M(t, u) u' = F(t, u), by Radau's implicit steps of order 5, whose length follows their error.

The method is Radau IIA as in Hairer and Wanner, "Solving Ordinary Differential Equations II".
SciPy's has no mass matrix and no held unknowns, and factors anew whenever its step changes.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import scipy.sparse as sp

from femwalk.errors import InputError, UnfitError
from femwalk.numerics.linear.factor import Analysis, Factor, SingularError
from femwalk.numerics.linear.system import CACHE_BYTES
from femwalk.numerics.time.seeds import Seeds

NODES = np.array([(4 - 6**0.5) / 10, (4 + 6**0.5) / 10, 1])
POWERS = np.arange(1, 4)
# From the stages' changes to their polynomial's coefficients, and to its slopes at the stages.
FIT = np.linalg.inv(NODES[:, None] ** POWERS)
SLOPES = (POWERS * NODES[:, None] ** (POWERS - 1)) @ FIT
WEIGHTS = np.linalg.inv(SLOPES)[-1]
_ROOTS, _VECTORS = np.linalg.eig(SLOPES)
_ORDER = np.argsort(_ROOTS.imag)[1:]
# The stages come apart into one real system and one complex, whose conjugate is the third.
ROOTS, INTO, BACK = _ROOTS[_ORDER], np.linalg.inv(_VECTORS)[_ORDER], _VECTORS[:, _ORDER] * [1, 2]

# A factor serves steps within this ratio of its own, …
NEAR = 1.3
# … until it has cost so many of Newton's iterations more than a fresh one would.
WASTED, MOST_ITERATIONS = 16, 8
# Each step may leave this share of `tol` unsolved, which is what the books miss; up to the second
# number times as much while errors still fade.
UNSOLVED, LAXEST = 0.01, 3.0
# As shares of a run: the first step; one that is taken whatever its error, as over a jump in a
# function; and one that is no step at all.
FIRST, FORCED, SHORTEST = 1e-3, 1e-9, 1e-13
MOST_FORCED = 30
# From a smooth start, the first step is this share of the time in which the field changes.
BOLD = 0.1
# A field that fails as it grows e-fold in less than 1 / this of the run blows up.
RACING = 100.0
# What a step gets wrong soon after a jump is in fast modes, and by the end has faded by about the
# share of the time that had passed, to this power. No step may be off by more than the second.
FADING, ROUGHEST = 0.75, 0.03
# An error is relative to the field's peak, or to this share of its highest peak so far.
FADED = 1e-8


class Equation(Protocol):
    """M u' = F on the `free` unknowns, with the others held.

    If it is `constant`, it is linear in u, and M and ∂F/∂u never change.
    """

    free: np.ndarray
    constant: bool
    symmetric: bool
    bulky: bool

    def held(self, t: float, u: np.ndarray) -> np.ndarray:
        """`u`, with the values at `t` where it is held."""

    def residual(self, t: float, u: np.ndarray, rate: np.ndarray) -> np.ndarray:
        """F − M `rate`, on the free unknowns."""

    def linearised(
        self, t: float, u: np.ndarray, rate: np.ndarray
    ) -> tuple[sp.csr_array, sp.csr_array]:
        """M, and about −∂/∂u of the residual, on the free unknowns."""

    def passed(self, t: float) -> None:
        """Take note that a step has got to `t`."""

    def place(self, unknown: int) -> str:
        """Where an unknown lies."""


# It is told of each stage that counts: its weight in time, its time, its state and its rate.
Witness = Callable[[float, float, np.ndarray, np.ndarray], None]


@dataclass
class _Factors:
    step: float
    both: list[Factor]
    wasted: int = 0
    fresh: bool = True

    def waste(self, iterations: int) -> None:
        self.wasted += iterations

    def age(self) -> None:
        self.fresh = False


class Stepper:
    """Steps for an `equation` that leave about `tol` of the peak, and are at most `longest`.

    At first the field changes by its own size in no less than the time `calm`. Errors in what
    grows are judged by its `seeds`.
    """

    def __init__(
        self,
        equation: Equation,
        tol: float,
        longest: float = np.inf,
        calm: float = 0.0,
        seeds: Seeds | None = None,
    ) -> None:
        self._equation, self._tol, self._longest, self._seeds = equation, tol, longest, seeds
        # The estimate is of order 3, and the steps of order 5.
        self._allowed = max(10 * tol, 0.01 * tol ** (2 / 3))
        self._factors, self._analysis, self._calm = list[_Factors](), Analysis(), calm
        self._step, self._peak, self._since = 0.0, 0.0, 0.0
        self._last: tuple[float, np.ndarray] | None = None
        self._trouble, self._rate = "", np.zeros(0)

    def restart(self) -> None:
        """Take note of a jump or a kink in what drives the field."""
        self._since, self._last = 0.0, None

    def advance(
        self, start: float, u: np.ndarray, end: float, witness: Witness | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The state at `end` and its rate, from `u` at `start`. The time stays short of `end`."""
        span, done, forced = end - start, 0.0, 0
        latest, wish = (
            np.nextafter(end, start),
            self._step or min(max(FIRST * span, BOLD * self._calm), BOLD * span),
        )
        while done < span:
            whole = self._since + span - done
            step = self._fitting(min(wish, self._longest), span - done)
            fading = (whole / (self._since + step)) ** FADING
            times = np.minimum(start + (done + step * NODES), latest)
            self._trouble = ""
            changes, error = self._attempt(start + done, times, u, step, fading)
            tiny = changes is not None and step < FORCED * whole
            forced = forced + 1 if tiny and error > 1 else forced * (step < 100 * FORCED * whole)
            if changes is None or forced > MOST_FORCED or (error > 1 and not tiny):
                wish = step * (0.25 if changes is None else np.clip(0.8 * error**-0.25, 0.1, 0.5))
                if wish < SHORTEST * whole or forced > MOST_FORCED:
                    raise self._failure(start + done, u, whole)
                continue
            rates = SLOPES @ changes / step
            if witness is not None:
                for stage in zip(step * WEIGHTS, times, u + changes, rates, strict=True):
                    witness(*stage)
            u, self._rate, self._last = u + changes[-1], rates[-1], (step, changes)
            done = span if step == span - done else done + step
            self._since, self._peak = (
                (self._since + step) * (error <= 1),
                max(self._peak, abs(u).max()),
            )
            self._equation.passed(times[-1])
            for each in () if self._equation.constant else self._factors:
                each.age()
            # New factors are dear, so a step grows by doublings or not at all.
            growth = 2 ** max(np.floor(np.log2(0.85 * max(error, 1e-8) ** -0.22)), 0)
            wish = max(step * growth, wish * (done == span))
        self._step = wish
        return u, self._rate

    def _fitting(self, wish: float, left: float) -> float:
        """About that step, so that equal ones fill what is `left`; one with factors, if it does."""
        known = [each.step for each in self._factors if 0.6 * wish < each.step <= 1.05 * wish]
        step = max(known, default=wish)
        count = np.ceil(left / step - 0.05)
        return left if count <= 1 else step if known and count > 6 else float(left / count)

    def _factored(self, t: float, u: np.ndarray, step: float) -> _Factors:
        kept = self._factors = [each for each in self._factors if each.wasted < WASTED]
        if near := [each for each in kept if 1 / NEAR < each.step / step < NEAR]:
            return min(near, key=lambda each: abs(each.step - step))
        equation, both = self._equation, []
        mass, stiffness = equation.linearised(t, u, self._rate if self._last else 0 * u)
        if self._seeds is not None:
            self._seeds.look(t, u)
        for root in (ROOTS[0].real, ROOTS[1]):
            matrix = sp.csr_array(root / step * mass + stiffness)
            kind = equation.bulky, equation.symmetric, self._analysis
            both.append(Factor(matrix, matrix.sum(axis=1), *kind))
        kept.append(_Factors(step, both))
        while len(kept) > 1 and sum(f.nbytes for each in kept for f in each.both) > CACHE_BYTES:
            del kept[0]
        return kept[-1]

    def _attempt(
        self, t: float, times: np.ndarray, u: np.ndarray, step: float, fading: float
    ) -> tuple[np.ndarray | None, float]:
        """The stages' changes, and their error as a share of what is allowed."""
        equation, free = self._equation, self._equation.free
        try:
            with np.errstate(over="ignore", invalid="ignore"):
                factors = self._factored(times[1], u, step)
                changes = self._stages(times, u, step, factors, self._tol * min(fading, LAXEST))
                if changes is None and not (factors.fresh and factors.step == step):
                    factors.waste(WASTED)
                    return self._attempt(t, times, u, step, fading)
                if changes is None:
                    return None, np.inf
                scales = self._scales(t, step, u, changes)
                allowed = min(self._allowed * fading, ROUGHEST) * scales
                errors, rate = np.zeros(len(u)), FIT[0] @ changes / step
                for _ in range(2):  # from a rough state, the first overrates what stiff modes do
                    left = equation.residual(t, u + errors, rate)
                    errors[free] = factors.both[0].solve(left[None])[0]
                    if (error := np.abs(errors / allowed).max()) <= 1:
                        break
                return changes, float(np.nan_to_num(error, nan=np.inf))
        except UnfitError as fault:
            self._trouble = str(fault)
        except SingularError:
            pass
        return None, np.inf

    def _scales(self, t: float, step: float, u: np.ndarray, changes: np.ndarray) -> np.ndarray:
        peak = float(max(abs(u).max(), abs(u + changes[-1]).max(), FADED * self._peak, 1e-280))
        scales = peak if self._seeds is None else self._seeds.scales(t, step, u, changes, peak)
        return np.broadcast_to(scales, u.shape)

    def _stages(
        self, times: np.ndarray, u: np.ndarray, step: float, factors: _Factors, tol: float
    ) -> np.ndarray | None:
        """By Newton's iteration with one Jacobian; None if that does not converge."""
        equation, free, changes = self._equation, self._equation.free, np.zeros((3, len(u)))
        exact = equation.constant and abs(factors.step / step - 1) < 1e-9
        if self._last is not None and not exact and step <= 2.1 * self._last[0] < self._since:
            changes = (
                ((1 + NODES * step / self._last[0])[:, None] ** POWERS - 1) @ FIT @ self._last[1]
            )
        changes = (
            np.array([equation.held(*each) for each in zip(times, u + changes, strict=True)]) - u
        )
        before = np.inf
        for number in range(MOST_ITERATIONS):
            stages = zip(times, u + changes, SLOPES @ changes / step, strict=True)
            real, mixed = INTO @ np.array([equation.residual(*each) for each in stages])
            if not np.isfinite(mixed).all():
                return None
            loads = zip(factors.both, (real.real, mixed), strict=True)
            solved = np.vstack([factor.solve(load[None]) for factor, load in loads])
            changes[:, free] += (update := (BACK @ solved).real)
            size = np.abs(update / self._scales(times[0], step, u, changes)[free]).max()
            kept = size / before if number else 0.5
            if exact or size < 1e-14 or size * kept < UNSOLVED * tol * (1 - kept):
                factors.waste(max(number - 1, 0))
                return changes
            if not kept < 0.8:
                return None
            before = size
        return None

    def _failure(self, t: float, u: np.ndarray, whole: float) -> InputError:
        worst = int(np.abs(self._rate if self._last else u).argmax())
        racing = self._last is not None and self._rate[worst] / (u[worst] or 1) > RACING / whole
        if self._trouble and not racing:
            return InputError(f"at t = {t:.6g}, {self._trouble}.")
        fault = "blows up" if racing else "does not converge"
        return InputError(
            f"the field {fault} at t = {t:.6g}, near {self._equation.place(worst)}, where it is "
            f"{u[worst]:.3g}. Check the signs and the smoothness of what is Varying, or end sooner."
        )
