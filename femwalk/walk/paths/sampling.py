"""Random paths."""

from typing import Any

import numpy as np

from femwalk.checks import as_points, show
from femwalk.density.base import Density, as_density
from femwalk.errors import InputError
from femwalk.fem.operator import Operator
from femwalk.geometry.mesh.locator import Location
from femwalk.geometry.mesh.mesh import Mesh
from femwalk.limits import check_limit, limit
from femwalk.numerics.eigen.slowest import relaxation_time
from femwalk.numerics.memory import require_memory
from femwalk.walk.paths.action import one_point
from femwalk.walk.paths.bridge import Bridge
from femwalk.walk.paths.flights import Flock
from femwalk.walk.paths.terrain import Terrain

# Walkers that move at once: enough to hide Python's cost, and few enough for a processor's cache.
FLOCK = 1 << 14
# Leaky walls leave next to no walker after so many relaxation times.
LIFETIMES = 20
# Bridges that end behind a wall are drawn again, unless so many do that the rest would be biased.
TRIES, MOST_MISSED = 6, 0.05
MOVES = "FEMWALK_MAX_MOVES"
ON_A_FACET = 1e-9


def sample_paths(
    operator: Operator, source: Any, time: float, count: int, end: Any, steps: int, seed: Any
) -> np.ndarray:
    """Paths `(count, steps + 1, D)`; see `Walk.sample_paths`."""
    mesh = operator.mesh
    needed = 16.0 * count * (steps + 1) * mesh.points.shape[1]
    require_memory(needed, f"{count:,} paths of {steps:,} steps", "Take them in parts.")
    try:
        random = np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise InputError(f"seed must be a whole number, not negative; got {seed!r}.") from None
    starts, terrain = _starts(mesh, source, count, random, end is not None), Terrain(operator, time)
    _check_work(operator, terrain, starts, time, end is not None)
    paths = np.full((count, steps + 1, mesh.points.shape[1]), np.nan)
    loads, bridge = starts.matrix(len(mesh.points)), None
    paths[:, 0] = loads @ mesh.points
    if end is not None:
        bridge = Bridge(operator, starts, one_point(mesh, end, "the end"), time / steps, steps)

    def walked(rows: np.ndarray) -> np.ndarray:
        """Fill in these paths, and return their last cells."""
        cells = [rows[:0]]
        for first in range(0, len(rows), FLOCK):
            part = rows[first : first + FLOCK]
            flock = Flock(
                terrain, starts.cells[part], starts.weights[part], time / steps, random, bridge
            )
            found = np.full((len(part), *paths.shape[1:]), np.nan)
            cells.append(flock.fill(found, (first / len(rows), len(part) / len(rows))))
            paths[part] = found
        return np.concatenate(cells)

    if bridge is None:  # one that starts on an absorbing wall goes nowhere
        free = operator.restricted(loads).sum(axis=1)
        walked(np.flatnonzero((free > ON_A_FACET) | (starts.weights.min(axis=1) > ON_A_FACET)))
        return paths
    rows = np.arange(count)
    for _ in range(TRIES):
        rows = rows[bridge.missed(walked(rows))]
        if not len(rows):
            paths[:, -1] = bridge.end
            return paths
        if len(rows) > 2 + MOST_MISSED * count:
            break
    raise InputError(
        f"walkers do not find the way round a wall to {show(bridge.end)} by t = {time:g}. Give "
        "more time, or use a finer mesh there."
    )


def _starts(
    mesh: Mesh, source: Any, count: int, random: np.random.Generator, bound: bool
) -> Location:
    if not (isinstance(source, Density) or callable(source)):
        points = as_points(source, "the source", mesh.points.shape[1])
        if len(points) not in (1, count):
            raise InputError(
                f"the source must be one point, or one for each of the {count:,} paths; got "
                f"{len(points):,}."
            )
        found = mesh._locate_inside(points, "the source")
        return Location(*(np.repeat(each, count // len(points), axis=0) for each in found))
    if bound:
        raise InputError("a bridge starts at a point, and not from a density.")
    loads = as_density(source)._bound(mesh)._project(mesh).corner_loads()
    if not loads.any():
        raise InputError("the source density is zero throughout the domain.")
    cells = random.choice(len(loads), count, p=loads.sum(axis=1) / loads.sum())
    # In each cell, the linear density with these loads is a mixture of one for each corner.
    shares = np.maximum(loads[cells] - loads[cells].sum(axis=1, keepdims=True) / (mesh.dim + 2), 0)
    corners = (shares / random.exponential(size=shares.shape)).argmax(axis=1)
    weights = random.gamma(1 + np.eye(mesh.dim + 1)[corners])
    return Location(cells, mesh.cells[cells], weights / weights.sum(axis=1, keepdims=True))


def _check_work(
    operator: Operator, terrain: Terrain, starts: Location, time: float, bound: bool
) -> None:
    mesh, system = operator.mesh, operator.system
    weights = operator.capacity * mesh._volumes
    lasting, rate = time, np.average(terrain.moves_per_time(), weights=weights)
    if not bound and not system.closed.any() and time * rate > limit(MOVES):
        load = operator.restricted(starts.matrix(len(mesh.points))).sum(axis=0)
        lasting = min(time, LIFETIMES * relaxation_time(system, load[None]))
    fault = f"t = {time:g} would take each walker about {lasting * rate:.2g} moves"
    cure = f"Keep t under {limit(MOVES) / rate:.2g}, or use a coarser mesh."
    check_limit(MOVES, lasting * rate, fault, cure)
