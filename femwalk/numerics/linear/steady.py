"""K u = f, by backward-Euler steps so long that they act as K⁻¹."""

from contextlib import suppress

import numpy as np

from femwalk.errors import InputError, StiffError
from femwalk.numerics.linear.factor import SingularError
from femwalk.numerics.linear.sizes import check_factor
from femwalk.numerics.linear.system import MANY, Resolvent, System

# In units of 1 / system.rate: the longest backward-Euler step that still solves accurately.
LONGEST_STEP = 1e10
# Each backward-Euler step towards the steady state gains a factor of 1 + step × λ₁.
STEADY_STEPS, KEPT = 60, 0.05
# It seldom takes more solves.
STEADY_SOLVES = 5
# Under a drift, a steady state is given up if rounding leaves more than this share of it open.
FLOOR = 1e-6


def steady(system: System, loads: np.ndarray, tol: float) -> np.ndarray:
    """The solution of K u = `loads` that has no mean on closed pieces, nor their net load."""
    if not system.symmetric:
        return carried(system, np.zeros_like(loads), loads, tol)
    loads = system.deflated(loads)
    states, last = np.zeros_like(loads), np.full(len(loads), np.inf)
    if not loads.any():
        return states
    solves = STEADY_SOLVES * len(loads)
    resolvent, leaky = long_step(system, None, solves), ~system.closed[system.piece]
    # A slow leak needs a longer step: one that takes away most of an even state.
    while resolvent.solve(system, system.mass.totals[None] * leaky).max() > KEPT:
        resolvent, shorter = long_step(system, 100 * resolvent.step, solves), resolvent.step
        if resolvent.step <= shorter:
            raise too_stiff()
    for number in range(STEADY_STEPS):
        change = resolvent.step * resolvent.solve(system, loads - system.apply(states))
        states += change
        size, peak = np.abs(change).max(axis=1), np.abs(states).max(axis=1)
        # What is left is at most the change again, once each step halves it.
        if number and (size <= np.where(size < last / 2, tol, 1e-14) * peak).all():
            return states
        if number % 8 == 7:  # a narrow neck in a closed piece
            resolvent = long_step(system, 1e3 * resolvent.step, solves)
        last = size
    raise too_stiff()


def carried(system: System, starts: np.ndarray, loads: np.ndarray, tol: float) -> np.ndarray:
    """The steady states under a drift, from M u(0) = `starts`. Closed pieces have no net load."""
    starts = starts * system.closed[system.piece]
    if not (starts.any() or loads.any()):
        return starts
    resolvent, totals, last = long_step(system), system.sums(starts), np.inf
    states = resolvent.solve(system, starts)
    for _ in range(STEADY_STEPS):
        before = states
        states = states + resolvent.step * resolvent.solve(system, loads - system.apply(states))
        system.restore(states, totals)
        peaks = np.maximum(np.abs(states).max(axis=1), 1e-300)
        change = (np.abs(states - before).max(axis=1) / peaks).max()
        # Without differences to take, rounding sets a floor, where the changes stop falling.
        if change <= (tol if change < last / 2 else min(10 * resolvent.rounding, FLOOR) + 1e-14):
            return states
        if change > last / 2:
            resolvent = long_step(system, 1e3 * resolvent.step)
        last = change
    raise InputError(
        "the drift holds walkers back so strongly that they all but never leave, and floating "
        "point cannot tell where this ends. Ask for finite times, or let a wall downstream be Open."
    )


def long_step(system: System, step: float | None = None, solves: float = MANY) -> Resolvent:
    """A backward-Euler step so long that it acts as K⁻¹M."""
    # n² / rate is about the mixing time of a chain of n nodes, the slowest shape there is. The rate
    # is a typical node's, so that a few stiff cells do not shorten the step more than they must.
    typical = min(float(np.median(system.node_rates)), system.rate)
    step = step or min(system.size**2, LONGEST_STEP) / (typical or system.rate)
    check_factor(system)
    for shortening in (1, 1e2, 1e4, 1e6):
        with suppress(SingularError):
            return system.resolvent(
                min(step, 1e4 * LONGEST_STEP / system.rate) / shortening, solves
            )
    raise too_stiff()


def too_stiff() -> InputError:
    """The error for rates that floating point cannot hold together."""
    return StiffError(
        "the walk's fastest and slowest rates are too far apart for floating point. "
        "Lower the contrast of its coefficients: for a density, with floor=."
    )
