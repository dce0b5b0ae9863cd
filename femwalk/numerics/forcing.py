"""M u' + K u = f, with a constant f: its steady state, and the way there."""

from contextlib import suppress

import numpy as np

from femwalk.errors import InputError
from femwalk.numerics.eigen import long_step, too_stiff
from femwalk.numerics.factor import SingularError, one_blas_thread
from femwalk.numerics.integrator import SMALLEST_TOL
from femwalk.numerics.pencil import Pencil
from femwalk.numerics.propagate import LONGEST_STEP, propagate, spans
from femwalk.numerics.series import both_norms, choose_step, sum_series

# Each backward-Euler step towards the steady state gains a factor of 1 + step × λ₁.
STEADY_STEPS, KEPT = 60, 0.05
# A supply and a sink balance if they differ by less than this share: about quadrature's error.
BALANCED = 1e-6


def steady(pencil: Pencil, loads: np.ndarray, tol: float) -> np.ndarray:
    """The solution of K u = `loads` that has no mean on closed pieces, nor their net load."""
    loads = pencil.deflated(loads)
    states, last = np.zeros_like(loads), np.full(len(loads), np.inf)
    if not loads.any():
        return states
    resolvent, leaky = long_step(pencil), ~pencil.closed[pencil.piece]
    # A slow leak needs a longer step: one that takes away most of an even state.
    while resolvent.solve(pencil, pencil.mass[None] * leaky).max() > KEPT:
        resolvent, shorter = long_step(pencil, 100 * resolvent.step), resolvent.step
        if resolvent.step <= shorter:
            raise too_stiff()
    for number in range(STEADY_STEPS):
        change = resolvent.step * resolvent.solve(pencil, loads - pencil.apply(states))
        states += change
        size, peak = np.abs(change).max(axis=1), np.abs(states).max(axis=1)
        # What is left is at most the change again, once each step halves it.
        if number and (size <= np.where(size < last / 2, tol, 1e-14) * peak).all():
            return states
        if number % 8 == 7:  # a narrow neck in a closed piece
            resolvent = long_step(pencil, 1e3 * resolvent.step)
        last = size
    raise too_stiff()


def driven(
    pencil: Pencil, start: np.ndarray, force: np.ndarray, times: np.ndarray, tol: float
) -> np.ndarray:
    """The states `(times, n)` from M u(0) = `start`, at ascending `times` from 0 to infinity.

    The start's decay and the force's effect are found apart. Where they cancel, both are found
    again, more exactly, so that `tol` holds for their sum.
    """
    with one_blas_thread:
        parts = _parts(pencil, start[None], force[None], times, max(tol / 4, SMALLEST_TOL))
        norms = both_norms(pencil, parts / max(np.abs(parts).max(), np.finfo(float).tiny))
        whole = both_norms(
            pencil, parts.sum(axis=0) / max(np.abs(parts).max(), np.finfo(float).tiny)
        )
        kept = np.min(
            whole / np.maximum(norms.sum(axis=1), 1e-300), where=norms.any(axis=1), initial=1
        )
        if kept < 1 / 4:
            parts = _parts(
                pencil, start[None], force[None], times, max(tol * kept / 2, SMALLEST_TOL)
            )
    return parts.sum(axis=0)


def _parts(
    pencil: Pencil, start: np.ndarray, force: np.ndarray, times: np.ndarray, tol: float
) -> np.ndarray:
    """What is left of the start, and what the force has added: `(2, times, n)`."""
    parts = np.zeros((2, len(times), len(pencil.mass)))
    parts[0, times == 0] = start / pencil.mass
    growth = pencil.equilibrium(force)
    if times[-1] == np.inf:
        if (np.abs(growth) > BALANCED * pencil.equilibrium(np.abs(force))).any():
            raise InputError(
                "there is no steady state: more enters than leaves, or less, and nothing makes up "
                "for it. Add decay, or a Fixed, Robin or absorbing wall."
            )
        parts[0, times == np.inf] = pencil.equilibrium(start)
        parts[1, times == np.inf] = steady(pencil, force, tol)
    running = np.flatnonzero((times > 0) & (times < np.inf))
    for span in spans(times[running]):
        rows = running[span]
        if start.any():
            parts[0, rows] = propagate(pencil, start, times[rows], tol)[:, 0]
        if force.any():
            parts[1, rows] = times[rows, None] * growth + _response(
                pencil, force - growth * pencil.mass, times[rows], tol
            )
    return parts


def _response(pencil: Pencil, force: np.ndarray, times: np.ndarray, tol: float) -> np.ndarray:
    """∫ exp(−s M⁻¹K) M⁻¹ force ds from 0 to each of `times`, which lie within one span.

    It has a series of its own. The steady state less its decay would lose an early result, or one
    with a slow leak, to cancellation; that form serves only times too long for a step.
    """
    scale = np.abs(force).max()
    if scale == 0:
        return np.zeros((len(times), force.shape[1]))
    force = force / scale
    if times[-1] < LONGEST_STEP / pencil.rate:
        with suppress(SingularError):
            resolvent = pencil.resolvent(choose_step(pencil, times, tol, 1))
            refinements = resolvent.refinements(tol * resolvent.step / times[-1])
            first = resolvent.solve(pencil, force, refinements)
            states = sum_series(
                pencil, resolvent, first, np.zeros((1, 1)), times, tol, refinements, integral=True
            )
            if states is not None:
                return scale * resolvent.step * states[:, 0]
    final = steady(pencil, force, tol)
    return scale * (final - propagate(pencil, final * pencil.mass, times, tol)[:, 0])
