"""The way of a changing equation through time, from one entry of its records to the next."""

from functools import cached_property

import numpy as np
import scipy.sparse as sp

from femwalk.errors import InputError, UnfitError, progress
from femwalk.fem.expressions.changing import Forgotten, Record, breaks_of
from femwalk.markov.evolution.changing import ChangingEquation
from femwalk.numerics.linear.factor import Factor, one_blas_thread
from femwalk.numerics.quadrature import gauss_rule
from femwalk.numerics.time.arnoldi import course
from femwalk.numerics.time.forcing import driven
from femwalk.numerics.time.radau import Stepper
from femwalk.numerics.time.seeds import Seeds
from femwalk.numerics.time.settling import settled
from femwalk.results.evolution import MassBalance

# A function of the time is looked at in at least so many steps.
FEWEST_STEPS = 25
# The points at which a capacity is summed from the last state to the steady one.
ALONG = 32
# A linear equation that only records drive is solved exactly between entries, to this share of
# `tol`.
EACH = 0.25


class March:
    """One run of an `equation`, whose clock starts at `epoch`. It keeps books if it is `booked`."""

    def __init__(self, equation: ChangingEquation, epoch: float, tol: float, booked: bool) -> None:
        self._equation, self._epoch, self._tol, self._booked = equation, epoch, tol, booked
        self._factors = [factor for each in equation.every for factor in each.factors]
        self._timed = [
            each.name
            for each in equation.every
            if any("t" in f.names and not isinstance(f.function, Record) for f in each.factors)
        ]
        self._exact = equation.constant and all(each.tabled for each in equation.forces)
        self._varies = "capacity" in equation.discrete.transport.varying
        self._sums = np.zeros(3 + len(equation.ledger.names)) if booked else np.zeros(1)
        self._rows, self._order, self._now = list[np.ndarray](), np.empty(0, int), epoch
        self._rising = np.zeros(equation.discrete.space.size)
        self.solver = "arnoldi" if self._exact else "radau"

    def states(self, start: np.ndarray, times: np.ndarray) -> np.ndarray:
        """φ `(times, nodes)` from M φ(0) = `start`, at `times` since then in any order."""
        for factor in (each for each in self._factors if isinstance(each.function, Forgotten)):
            factor.function()
        if np.isinf(times).any() and self._timed:
            raise InputError(
                f"there is no steady state, as {self._timed[0]} is a function of t. Ask for "
                "finite times."
            )
        stops, self._order = np.unique(self._epoch + times, return_inverse=True)
        try:
            with one_blas_thread:
                return np.array(self._through(start, stops))[self._order]
        except UnfitError as fault:
            raise InputError(f"at t = {self._now:.6g}, {fault}.") from None

    def _through(self, start: np.ndarray, stops: np.ndarray) -> list[np.ndarray]:
        equation, found = self._equation, []
        breaks, last = breaks_of(self._factors), stops[np.isfinite(stops)].max(initial=self._epoch)
        if np.isinf(stops[-1]):
            last = max(last, breaks.max(initial=last))
        breaks = breaks[(breaks > self._epoch) & (breaks <= last)]
        longest = (last - self._epoch) / FEWEST_STEPS if self._timed else np.inf
        u = np.zeros(len(start))
        equation.passed(self._epoch)
        if self._varies:
            u = equation.discrete.mass.solve(start[None])[0]
            start = equation.mass(self._epoch, u) @ u
        self._sums[0] = start.sum()
        u, rate = self._jumped(start, u), None
        seeds = Seeds(equation.growth, self._epoch, last, self._tol)
        stepper = Stepper(equation, self._tol, longest, 0 if self._exact else self._calm(u), seeds)
        for end in np.union1d(stops[np.isfinite(stops)], breaks).tolist():
            if end > self._now:
                progress("Solving", (self._now - self._epoch) / (last - self._epoch))
                if self._exact:
                    u, rate = self._exactly(u, end), None
                else:
                    u, rate = stepper.advance(
                        self._now, u, end, self._book if self._booked else None
                    )
            self._now, seen = end, max(np.nextafter(end, -np.inf), self._epoch)
            equation.passed(seen)
            if end in stops:
                found.append(u)
                self._enter(seen, u, rate)
            if end in breaks:
                stepper.restart()
                before, after = equation.held(seen, u), equation.held(end, u)
                if np.abs(after - before).max() > 1e-12 * np.abs(u).max():
                    u = self._jumped(equation.mass(end, u) @ u, u)
        return [*found, self._steady(u)] if np.isinf(stops[-1]) else found

    def _calm(self, u: np.ndarray) -> float:
        """The time in which the start would change by its own size."""
        equation = self._equation
        rate = self._solved(equation.mass(self._now, u), equation.residual(self._now, u, 0 * u))
        return float(np.abs(u).max() / max(np.abs(rate).max(), 1e-100))

    @cached_property
    def _fixed_mass(self) -> Factor:
        return self._factor(sp.csr_array(self._equation.discrete.mass.matrix))

    def _factor(self, mass: sp.csr_array) -> Factor:
        own = mass[self._equation.free][:, self._equation.free]
        return Factor(own, own.sum(axis=1), self._equation.bulky)

    def _solved(self, mass: sp.csr_array, load: np.ndarray) -> np.ndarray:
        return (self._factor(mass) if self._varies else self._fixed_mass).solve(load[None])[0]

    def _jumped(self, load: np.ndarray, u: np.ndarray) -> np.ndarray:
        """The state with this `load`, once the fixed walls have taken or given what they need."""
        equation, mass = self._equation, self._equation.mass(self._now, u)
        u = equation.held(self._now, np.zeros(len(u)))
        u[equation.free] = self._solved(mass, (load - mass @ u)[equation.free])
        if self._booked:
            lost = load - mass @ u
            self._sums += np.r_[-lost.sum(), 0, 0, equation.ledger.flows(lost[None], {})[0]]
        return u

    def _book(self, weight: float, t: float, u: np.ndarray, rate: np.ndarray) -> None:
        self._sums += weight * self._equation.accounts(t, u, rate)

    def _exactly(self, u: np.ndarray, end: float) -> np.ndarray:
        """The state at `end`, under a force and held values that are linear in time."""
        equation, free, span = self._equation, self._equation.free, end - self._now
        times, still = (self._now, float(np.nextafter(end, self._now))), np.zeros(len(u))
        first, after = (equation.held(t, still).copy() for t in times)
        self._rising = (after - first) / span
        forces = np.array(
            [
                equation.residual(t, g, self._rising)
                for t, g in zip(times, (first, after), strict=True)
            ]
        )
        forces[1] = (forces[1] - forces[0]) / span
        system, tol = equation.discrete.decaying(self._rates), EACH * self._tol
        forces, load = forces[: 1 + forces[1].any()], system.mass.apply(u[free])
        found, mean = (
            course(system, load, np.array([span]), tol, forces, self._booked),
            first + after,
        )
        after[free], mean[free] = found.states[0], 2 * found.integrals[0] / span
        if self._booked:  # the accounts are linear too
            self._book(span, self._now + span / 2, mean / 2, (after - u) / span)
        return after

    def _enter(self, t: float, u: np.ndarray, rate: np.ndarray | None) -> None:
        equation = self._equation
        if not self._booked:
            return
        if rate is None:
            rate = self._rising.copy()
            rate[equation.free] = self._solved(equation.mass(t, u), equation.residual(t, u, rate))
        self._rows.append(np.array([self._sums, equation.accounts(t, u, rate)]))

    def _steady(self, u: np.ndarray) -> np.ndarray:
        equation, self._now = self._equation, np.inf
        equation.outlast()
        if self._exact:
            still, system = np.zeros(len(u)), equation.discrete.decaying(self._rates)
            found = equation.held(0, still).copy()
            force, load = equation.residual(0, found, still), system.mass.apply(u[equation.free])
            found[equation.free] = driven(system, load, force, np.array([np.inf]), self._tol)[0]
        else:
            found = settled(equation, u, self._tol, equation.grows(u))
        if self._booked:
            places, shares = gauss_rule(1, ALONG if self._varies else 1)
            masses = (equation.mass(0, state) for state in places @ np.array([u, found]))
            stored = shares @ [(mass @ (found - u)).sum() for mass in masses]
            self._sums = np.r_[self._sums[0] + stored, np.nan * self._sums[1:]]
            self._enter(0, found, np.zeros(len(u)))
        return found

    @cached_property
    def _rates(self) -> np.ndarray:
        """Those of a decay that stays as it is, as the forms take them."""
        discrete = self._equation.discrete
        return self._equation.decay.fixed.reshape(len(discrete.w), -1)[:, 0]

    def balance(self) -> MassBalance:
        """The books at the times of `states`."""
        (sums, rates), names = np.transpose(self._rows, (1, 2, 0)), self._equation.ledger.names
        sums, rates = sums[:, self._order], rates[:, self._order]
        flows = (dict(zip(names, each[3:], strict=True)) for each in (rates, sums))
        return MassBalance(sums[0], sums[1], sums[2], *flows)
