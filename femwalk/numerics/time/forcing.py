"""M u' + K u = f, with a constant f: its steady state, and the way there."""

from contextlib import suppress

import numpy as np

from femwalk.errors import InputError
from femwalk.numerics.linear.factor import SingularError, one_blas_thread
from femwalk.numerics.linear.steady import carried, steady
from femwalk.numerics.linear.system import System
from femwalk.numerics.time.arnoldi import Course, course
from femwalk.numerics.time.integrator import SMALLEST_TOL
from femwalk.numerics.time.propagate import LONGEST_STEP, propagate, spans
from femwalk.numerics.time.series import both_norms, choose_step, sum_series, usual_solves

# A supply and a sink balance if they differ by less than this share: about quadrature's error.
BALANCED = 1e-6


def driven(
    system: System, start: np.ndarray, force: np.ndarray, times: np.ndarray, tol: float
) -> np.ndarray:
    """The states `(times, n)` from M u(0) = `start`, at ascending `times` from 0 to infinity.

    The start's decay and the force's effect are found apart. Where they cancel, both are found
    again, more exactly, so that `tol` holds for their sum.
    """
    with one_blas_thread:
        if not system.symmetric:
            return drifted(system, start, force, times, tol).states
        start, force = start[None], force[None]
        parts = _parts(system, start, force, times, max(tol / 4, SMALLEST_TOL))
        scaled = parts / max(np.abs(parts).max(), np.finfo(float).tiny)
        norms, whole = both_norms(system, scaled), both_norms(system, scaled.sum(axis=0))
        kept = (whole / np.maximum(norms.sum(1), 1e-300)).min(where=norms.any(axis=1), initial=1)
        if kept < 1 / 4:
            parts = _parts(system, start, force, times, max(tol * kept / 2, SMALLEST_TOL))
    return parts.sum(axis=0)


def drifted(
    system: System,
    start: np.ndarray,
    force: np.ndarray,
    times: np.ndarray,
    tol: float,
    summed: bool = False,
) -> Course:
    """The same for any K, with the integrals up to the finite times if they are to be `summed`."""
    found, running = np.zeros((2, len(times), system.size)), (times > 0) & (times < np.inf)
    if times[0] == 0:
        found[0, times == 0] = system.mass.solve(start[None])
    if times[-1] == np.inf:
        _check_balanced(system, force[None])
        found[0, times == np.inf] = carried(system, start[None], system.deflated(force[None]), tol)
    found[:, running] = course(system, start, times[running], tol, force[None], summed)
    return Course(*found)


def _check_balanced(system: System, force: np.ndarray) -> None:
    if (np.abs(system.equilibrium(force)) > BALANCED * system.equilibrium(np.abs(force))).any():
        raise InputError(
            "there is no steady state: more enters than leaves, or less, and nothing makes up "
            "for it. Add decay, or a Fixed, Robin or absorbing wall."
        )


def _parts(
    system: System, start: np.ndarray, force: np.ndarray, times: np.ndarray, tol: float
) -> np.ndarray:
    """What is left of the start, and what the force has added: `(2, times, n)`."""
    parts = np.zeros((2, len(times), system.size))
    if times[0] == 0:
        parts[0, times == 0] = system.mass.solve(start)
    growth = system.equilibrium(force)
    if times[-1] == np.inf:
        _check_balanced(system, force)
        parts[0, times == np.inf] = system.equilibrium(start)
        parts[1, times == np.inf] = steady(system, force, tol)
    running = np.flatnonzero((times > 0) & (times < np.inf))
    for span in spans(times[running]):
        rows = running[span]
        if start.any():
            parts[0, rows] = propagate(system, start, times[rows], tol)[:, 0]
        if force.any():
            response = _response(system, system.deflated(force), times[rows], tol)
            parts[1, rows] = times[rows, None] * growth + response
    return parts


def _response(system: System, force: np.ndarray, times: np.ndarray, tol: float) -> np.ndarray:
    """∫ exp(−s M⁻¹K) M⁻¹ force ds from 0 to each of `times`, which lie within one span.

    It has a series of its own. The steady state less its decay would lose an early result, or one
    with a slow leak, to cancellation; that form serves only times too long for a step.
    """
    scale = np.abs(force).max()
    if scale == 0:
        return np.zeros((len(times), force.shape[1]))
    force = force / scale
    if times[-1] < LONGEST_STEP / system.rate:
        with suppress(SingularError):
            resolvent = system.resolvent(
                choose_step(system, times, tol, 1), usual_solves(times, tol)
            )
            refinements = resolvent.refinements(tol * resolvent.step / times[-1])
            first, rest = resolvent.solve(system, force, refinements), np.zeros((1, 1))
            states = sum_series(system, resolvent, first, rest, times, tol, refinements, True)
            if states is not None:
                return scale * resolvent.step * states[:, 0]
    final = steady(system, force, tol)
    return scale * (final - propagate(system, system.mass.apply(final), times, tol)[:, 0])
