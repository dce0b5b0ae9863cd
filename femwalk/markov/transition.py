"""From a source to where its walkers are."""

import numpy as np
import scipy.sparse as sp

from femwalk.errors import InputError, recording
from femwalk.fem.assembly import DiscreteProblem
from femwalk.fem.expressions.base import Expression
from femwalk.fem.solving import mesh_error, solve
from femwalk.files import PathLike
from femwalk.markov.timing import RESOLVED, check_resolution, check_survivors, default_times
from femwalk.numerics.time.integrator import Integrator
from femwalk.results.transition import TransitionResult

# The film of a single time starts at most this many times earlier.
RUN_UP = 100


def transition(
    discrete: DiscreteProblem,
    source: np.ndarray | Expression,
    times: np.ndarray | None,
    integrator: Integrator,
    estimate_error: bool = False,
    store: PathLike | None = None,
) -> TransitionResult:
    """See `Walk.transition`."""
    points = source if isinstance(source, np.ndarray) else None
    with recording() as warnings:
        source = source if isinstance(source, np.ndarray) else source.pinned(discrete.space)
        loads = discrete.space.source_loads(source)
        times = default_times(discrete, loads) if times is None else times
        if points is not None:
            check_resolution(discrete, loads, np.atleast_2d(points), times.min())
        phi, mass, methods = solve(discrete, loads, times.reshape(-1), integrator, store)
        check_survivors(mass, times.reshape(-1))
    said, method = tuple(dict.fromkeys(discrete.warnings + warnings)), integrator.settings(methods)
    errors = None
    if estimate_error:
        errors = mesh_error(discrete, source, times.reshape(-1), phi, integrator)
    return TransitionResult(discrete, points, times, phi, mass, method, said, errors)


def resampled(result: TransitionResult, sources: np.ndarray, count: int) -> TransitionResult:
    """The walks from some `sources` at `count` times in equal ratios, over the result's span."""
    discrete, given, integrator = result.discrete, result.times, Integrator(tol=result.tol)
    first, last = given.min(), given.max()
    points = None if result.points is None else result.points[sources]
    if points is not None:
        loads = discrete.space.source_loads(points)
        if first == last:
            resolved = RESOLVED * (loads @ discrete.crossing_times).max()
            first = np.clip(resolved, last / RUN_UP, last / 2)
    elif first == last:
        raise InputError("a film from a density needs a result with at least two times.")
    times = np.geomspace(first, last, count)
    digits = 2 - int(np.floor(np.log10(min(times[1] / times[0] - 1, 1))))
    times[:-1] = np.clip([float(f"{time:.{digits}g}") for time in times[:-1]], first, last)
    if points is not None:
        phi = solve(discrete, loads, times, integrator).phi
    else:  # the start is not kept, but the walk goes on from any of its states
        phi = result.phi[:, [given.argmin()]].repeat(count, axis=1)
        later, loads = times > first, sp.csr_array(discrete.mass.apply(phi[:, 0]))
        phi[:, later] = solve(discrete, loads, times[later] - first, integrator).phi
    mass = phi @ discrete.mass.totals
    return TransitionResult(discrete, points, times, phi, mass, {"tol": result.tol})
