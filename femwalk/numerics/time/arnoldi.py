"""M u' + K u = f for any K, by Arnoldi's method on one backward-Euler step, with restarts.

It rests on no real spectrum. A force that is a polynomial in time joins the state as a few more
unknowns. The error is judged by the change over the last few vectors, which bounds it wherever
each few at least halve it.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import expm

from femwalk.numerics.linear.factor import SingularError
from femwalk.numerics.linear.sizes import check_factor
from femwalk.numerics.linear.system import System
from femwalk.numerics.time.propagate import too_long

NEEDS = ()
# The most vectors in a sweep, and how many lie between two looks at its error.
MOST_VECTORS, STRIDE = 60, 5
# A sweep covers times at most this far apart. Its step is their mean over a number, by symmetry, …
SPAN, RATIO = 30.0, {True: 12.0, False: 30.0}
# … or a cached one within this factor of that.
NEAR = 2.5
# In units of 1 / system.rate, the longest step.
LONGEST_STEP = 1e10
# A sweep gets its share of the time as its share of `tol`, but at least this.
LEAST_SHARE = 0.05
# Rounding leaves this much of a sweep's result, and what has decayed to the second is zero.
ROUNDING, VANISHED = 2e-13, 1e-30
# Where the skew part of K is this share of its diagonal, a sweep passes about so many nodes.
CARRIED, CROSSINGS = 0.5, 150.0
MOST_SWEEPS = 10_000


class Course(NamedTuple):
    """The `states` `(times, n)`, and if they were asked for their `integrals` from the start."""

    states: np.ndarray
    integrals: np.ndarray


def course(
    system: System,
    load: np.ndarray,
    times: np.ndarray,
    tol: float,
    forces: np.ndarray | None = None,
    summed: bool = False,
) -> Course:
    """From M u(0) = `load` to ascending, positive `times`, under the force f₀ or f₀ + t f₁."""
    forces = np.empty((0, system.size)) if forces is None or not forces.any() else forces.copy()
    states, integrals = np.zeros((2, len(times), system.size))
    now, done, reach, first, total = 0.0, 0, _first_reach(system), 0.0, np.zeros(system.size)
    longest, before, ratio = LONGEST_STEP / system.rate, None, RATIO[system.symmetric]
    check_factor(system)
    for _ in range(MOST_SWEEPS):
        if done == len(times) or not (load.any() or len(forces)):
            break
        ahead = times[done:] - now
        horizon = min(ahead[-1], SPAN * ahead[0], reach, SPAN * ratio * longest)
        count = int(np.searchsorted(ahead, horizon * (1 + 1e-12), "right"))
        best = min(np.sqrt(min(ahead[0], horizon)) * np.sqrt(horizon) / ratio, longest)
        step = min([best * NEAR, *system.cached_steps()], key=lambda s: abs(np.log(s / best)))
        step = best if step == best * NEAR else step
        try:
            sweep = _Sweep(system, step, load, forces)
        except SingularError:
            longest = step / SPAN
            continue
        reached = sweep.reach(ahead[:count] if count else np.array([horizon]), tol, times[-1])
        if reached < (ahead[count - 1] if count else horizon):
            reach = reached or min(ahead[0], horizon) / 16
        elif sweep.count < 0.7 * MOST_VECTORS:
            reach *= 2
        if not reached:
            continue
        count = int(np.searchsorted(ahead, reached, "right"))
        found, sums = sweep.at(np.r_[ahead[:count], reached], summed)
        states[done : done + count], integrals[done : done + count] = found[:-1], total + sums[:-1]
        now, done, total, state = now + reached, done + count, total + sums[-1], found[-1]
        load, peak = system.mass.apply(state), np.abs(state).max()
        forces[:1] += reached * forces[1:].sum(axis=0)
        first = max(first, peak, np.abs(sweep.start).max())
        if peak <= VANISHED * first:
            load = np.zeros_like(load)
        elif best == longest and before is not None and np.abs(state - before).max() <= tol * peak:
            states[done:], integrals[done:] = state, total + np.outer(times[done:] - now, state)
            return Course(states, integrals)
        before = state
    else:
        raise too_long(times[done])
    integrals[done:] = total
    return Course(states, integrals)


def _first_reach(system: System) -> float:
    """About how far a sweep gets, if a current outruns diffusion between most nodes."""
    if system.symmetric:
        return np.inf
    skew = abs(system.stiffness - system.stiffness.T).sum(axis=1) / 2
    if np.median(skew / np.maximum(np.abs(system.stiffness.diagonal()), 1e-300)) < CARRIED:
        return np.inf
    return float(CROSSINGS / np.median(skew / system.mass.diagonal))


class _Sweep:
    """An M-orthonormal basis of the powers of (M + `step` K)⁻¹M, from a `load`, under `forces`."""

    def __init__(self, system: System, step: float, load: np.ndarray, forces: np.ndarray) -> None:
        self._system, self._resolvent, self._size = system, system.resolvent(step), system.size
        self._step, self._load, self._given = step, load, forces
        # The added unknowns are 1 and the time, in steps, each in units of the first state's norm.
        self._forces, self._unit = forces * step ** np.arange(1.0, len(forces) + 1)[:, None], 1.0
        self._basis, self._duals = np.empty((2, MOST_VECTORS + 1, system.size + len(forces)))
        self._matrix, self.count = np.zeros((MOST_VECTORS + 1, MOST_VECTORS)), 0
        first = self._stepped(np.r_[load, np.eye(1, len(forces))[0]])
        self.start = first[: self._size].copy()
        scale = np.abs(self.start).max() or 1.0
        self._unit = scale * float(system.mass.norm(self.start / scale)) or 1.0
        first[: self._size] /= self._unit
        self._norm = self._enter(first, 0)

    def _stepped(self, dual: np.ndarray) -> np.ndarray:
        added = np.cumsum(dual[self._size :])
        load = dual[: self._size] + added @ self._forces / self._unit
        return np.r_[self._resolvent.factor.solve(load[None])[0], added]

    def _enter(self, vector: np.ndarray, row: int) -> float:
        dual = np.r_[self._system.mass.apply(vector[: self._size]), vector[self._size :]]
        norm = float(np.sqrt(abs(vector @ dual)))
        self._basis[row], self._duals[row] = vector / (norm or 1), dual / (norm or 1)
        return norm

    def _grow(self) -> bool:
        """Add a vector. False if the basis already holds all that there is."""
        count = self.count = self.count + 1
        vector = self._stepped(self._duals[count - 1])
        for _ in range(2):
            parts = self._duals[:count] @ vector
            vector -= parts @ self._basis[:count]
            self._matrix[:count, count - 1] += parts
        self._matrix[count, count - 1] = norm = self._enter(vector, count)
        return bool(norm > 1e-14 * np.abs(self._matrix[:count, count - 1]).max())

    def _weights(self, count: int, time: float, summed: bool = False) -> np.ndarray:
        """Those of the first `count` vectors in the state at a `time`, and in its integral."""
        inverse = np.linalg.inv(self._matrix[:count, :count])
        rates = np.pad((np.eye(count) - inverse) * (time / self._step), (0, int(summed)))
        if summed:
            rates[:count, count] = inverse[:, 0]
        with np.errstate(all="ignore"):  # too few vectors may give a mode that grows
            grown = expm(rates)
            both = grown[:count, :count] @ inverse[:, 0], summed * time * grown[:count, -1]
            return np.array(both) * self._norm

    def _good(self, time: float, tol: float) -> bool:
        found, rough = (self._weights(n, time)[0] for n in (self.count, self.count - STRIDE))
        with np.errstate(all="ignore"):
            change = found - np.pad(rough, (0, STRIDE))
            if not np.linalg.norm(change) < tol * np.linalg.norm(found) < np.inf:
                return False
        rows = np.array([change, found]) @ self._basis[: self.count, : self._size]
        norms = self._system.mass.norm(rows), np.abs(rows).max(axis=1)
        return all(error <= tol * whole for error, whole in norms)

    def reach(self, times: np.ndarray, tol: float, whole: float) -> float:
        """The last of `times` up to which all are good, or an earlier time, or 0."""
        floor = max(ROUNDING, self._resolvent.rounding / 10)

        def good(time: float) -> bool:
            return self._good(time, max(tol * max(time / whole, LEAST_SHARE) / 2, floor))

        while self.count < MOST_VECTORS:
            if not self._grow():
                return float(times[-1])
            if self.count > STRIDE and not self.count % STRIDE and all(map(good, times[::-1])):
                return float(times[-1])
        passed = next((n for n, time in enumerate(times) if not good(time)), len(times))
        if passed:
            return float(times[passed - 1])
        return next((float(t) for t in times[0] * 0.8 ** np.arange(1, 13) if good(t)), 0.0)

    def at(self, times: np.ndarray, summed: bool) -> np.ndarray:
        """The states and their integrals, `(2, times, n)`."""
        weights = np.stack([self._weights(self.count, time, summed) for time in times], axis=1)
        found = self._unit * weights @ self._basis[: self.count, : self._size]
        powers = np.arange(1, len(self._given) + 1)
        totals = self._load + (times[:, None] ** powers / powers) @ self._given
        self._system.restore(found[0], self._system.sums(totals))
        return found
