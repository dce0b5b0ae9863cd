"""States at given times, to a tolerance: u(t) = exp(−t M⁻¹K) M⁻¹ load."""

import numpy as np

from femwalk.errors import InputError
from femwalk.numerics.linear.factor import SingularError
from femwalk.numerics.linear.system import Resolvent, System
from femwalk.numerics.time.series import MAX_LOSS, choose_step, sum_series, usual_solves

# One factor serves times this far apart. Wider spans cost more solves than a second factor.
SPAN = 100 * (1 + 1e-9)
# In units of 1 / system.rate. Over a longer step, rounding in K would swamp M.
LONGEST_STEP = 1e12
# A step that rounding limits is repeated only so often before the job is refused.
SLOW_STEPS = 16
# What has decayed to this share of its start is zero.
VANISHED = 1e-250
# Steps that each lose MAX_LOSS get there in about 100, so each has this share of the tolerance.
STEP_SHARE = 1 / 128


def spans(times: np.ndarray) -> list[slice]:
    """Split ascending `times` into the runs that share a factor."""
    found, start = [], 0
    while start < len(times):
        stop = int(np.searchsorted(times / SPAN, times[start], side="right"))
        found.append(slice(start, stop))
        start = stop
    return found


def propagate(system: System, loads: np.ndarray, times: np.ndarray, tol: float) -> np.ndarray:
    """The states `(times, count, n)` at ascending, positive `times` that lie within one span.

    Each closed piece's equilibrium is set aside, so its total is exact at any tolerance and any
    time. The rest decays. One series usually reaches every time; where it would lose too much
    on the way, as after long absorption, it restarts from states in between.
    """
    rest = system.equilibrium(loads)
    loads = system.deflated(loads)
    result = np.empty((len(times), *loads.shape))
    result[:] = rest
    start = _size(loads)
    loads, scale = loads / start, start
    now, taken, done, end = 0.0, 0.0, 0, len(times)
    longest = horizon = LONGEST_STEP / system.rate
    while done < end:
        ahead = times[done:end] - now
        if horizon == longest <= taken and ahead[0] > SLOW_STEPS * longest:
            raise too_long(times[done])
        count = int(np.searchsorted(ahead, min(horizon, SPAN * ahead[0]), side="right"))
        steps = ahead[:count] if count else np.array([horizon])
        share = tol if count == len(times) and now == 0 else tol * STEP_SHARE
        try:
            step = choose_step(system, steps, share, len(loads))
            resolvent = system.resolvent(step, len(loads) * usual_solves(steps, share))
        except SingularError:
            longest = horizon = steps[-1] / SPAN
            continue
        refinements = resolvent.refinements(share * resolvent.step / steps[-1])
        first = resolvent.solve(system, loads, refinements)
        states = sum_series(system, resolvent, first, rest / scale, steps, share, refinements)
        if states is None:
            horizon = min(steps[-1] / 4, _safe_step(system, first, rest / scale))
            end = min(end, int(np.searchsorted(times, now + _lifetime(system, resolvent))))
            continue
        states *= scale
        result[done : done + count] += states[:count]
        done += count
        if done >= end:
            break
        now, taken = times[done - 1] if count else now + horizon, horizon
        state = states[-1]
        state[_faded(system, state, rest, start, tol)] = 0
        if not state.any():
            break
        scale = _size(state)
        state = state / scale
        horizon = min(longest, _safe_step(system, state, rest / scale))
        loads = system.mass.apply(state)
        if (closed := system.equilibrium(loads)).any():  # rounding, magnified by the rescaling
            loads -= closed * system.mass.totals
    return result


def too_long(time: float) -> InputError:
    """The error for a time that floating point cannot reach."""
    return InputError(
        f"t = {time:g} is too long for this walk: its fastest and slowest rates are too far apart "
        "for floating point. Shorten the time, or lower the density's contrast with floor=."
    )


def _size(rows: np.ndarray) -> np.ndarray:
    largest = np.abs(rows).max(axis=1, keepdims=True)
    return np.where(largest > 0, largest, 1.0)


def _faded(
    system: System, state: np.ndarray, rest: np.ndarray, start: np.ndarray, tol: float
) -> np.ndarray:
    """Which decaying states no longer show beside their equilibrium, or have vanished."""
    peak = np.abs(state).max(axis=1)
    total = system.mass.totals.sum()
    level = system.mass.norm(np.broadcast_to(rest, state.shape)) / np.sqrt(total)
    return (peak <= tol * STEP_SHARE * level) | (peak <= VANISHED * start[:, 0] / total)


def _safe_step(system: System, states: np.ndarray, rest: np.ndarray) -> float:
    """A time within which no state can shrink by MAX_LOSS."""
    level = system.mass.norm(np.broadcast_to(rest, states.shape))
    exposed = system.mass.norm(states) > 0.5 * MAX_LOSS * level
    fastest = system.decay_rates(states[exposed]).max(initial=0.0)
    return float(0.9 * np.log(MAX_LOSS) / fastest) if fastest > 0 else np.inf


def _lifetime(system: System, resolvent: Resolvent) -> float:
    """A time by which every state has vanished, so that it need not be followed there."""
    if system.closed.any():
        return np.inf
    # The largest row sum of B bounds its eigenvalues where its entries are positive. On
    # tetrahedra a few are not, hence the factor 2.
    kept = resolvent.solve(system, system.mass.totals[None]).max()
    if kept > 0.99:
        return np.inf
    return float(-2 * np.log(VANISHED) * resolvent.step * kept / (1 - kept))
