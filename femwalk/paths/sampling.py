"""Random paths."""

from typing import Any

import numpy as np

from femwalk.checks import as_random, show
from femwalk.errors import InputError
from femwalk.fem.assembly import DiscreteProblem
from femwalk.fem.space.space import Source, Space
from femwalk.geometry.mesh.locator import Location
from femwalk.limits import check_limit, limit, require_memory
from femwalk.numerics.eigen.slowest import relaxation_time
from femwalk.paths.action import one_point, require_unbroken
from femwalk.paths.bridge import Bridge
from femwalk.paths.flights import Flock
from femwalk.paths.terrain import Terrain

# Walkers that move at once: enough to hide Python's cost, and few enough for a processor's cache.
FLOCK = 1 << 14
# Leaky walls leave next to no walker after so many relaxation times.
LIFETIMES = 20
# Bridges that end behind a wall are drawn again, unless so many do that the rest would be biased.
TRIES, MOST_MISSED = 6, 0.05
MOVES, ALL_MOVES = "FEMWALK_MAX_MOVES", "FEMWALK_MAX_ALL_MOVES"
ON_A_FACET = 1e-9


def sample_paths(
    discrete: DiscreteProblem,
    source: Source,
    time: float,
    count: int,
    end: Any,
    steps: int,
    seed: Any,
) -> np.ndarray:
    """Paths `(count, steps + 1, D)`; see `Walk.sample_paths`."""
    mesh = discrete.mesh
    needed = 16.0 * count * (steps + 1) * mesh.width
    require_memory(needed, f"{count:,} paths of {steps:,} steps", "Take them in parts.")
    check_limit(MOVES, steps, "each walker would take at least {} moves", "Take fewer steps.")
    random = as_random(seed)
    if end is not None and not isinstance(source, np.ndarray):
        raise InputError("a bridge starts at a point, and not from a density.")
    discrete.require_constant()
    if end is not None:
        discrete.require_symmetry("a bridge")
        require_unbroken(discrete, "a bridge")
    starts, terrain = _starts(discrete.space, source, count, random), Terrain(discrete, time)
    _check_work(discrete, terrain, starts, time, end is not None)
    paths = np.full((count, steps + 1, mesh.width), np.nan)
    loads, bridge = discrete.space.interpolation(starts), None
    paths[:, 0] = loads @ mesh.points
    if end is not None:
        bridge = Bridge(discrete, starts, one_point(mesh, end, "the end"), time / steps, steps)

    def walked(rows: np.ndarray) -> np.ndarray:
        """Fill in these paths, and return their last cells."""
        cells = [rows[:0]]
        for first in range(0, len(rows), FLOCK):
            part = rows[first : first + FLOCK]
            where = starts.cells[part], starts.weights[part]
            flock = Flock(terrain, *where, time / steps, random, bridge)
            found = np.full((len(part), *paths.shape[1:]), np.nan)
            cells.append(flock.fill(found, (first / len(rows), len(part) / len(rows))))
            paths[part] = found
        return np.concatenate(cells)

    if bridge is None:  # one that starts on an absorbing wall goes nowhere
        free = discrete.restricted(loads).sum(axis=1)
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


def _starts(space: Space, source: Source, count: int, random: np.random.Generator) -> Location:
    mesh = space.mesh
    if isinstance(source, np.ndarray):
        points = np.atleast_2d(source)
        if len(points) not in (1, count):
            raise InputError(
                f"the source must be one point, or one for each of the {count:,} paths; got "
                f"{len(points):,}."
            )
        found = mesh.locate_inside(points, "the source")[:3]
        return Location(*(np.repeat(each, count // len(points), axis=0) for each in found))
    bound = source.bind(space)
    loads, masses = space.cell_loads(bound, "the density"), bound.point_masses()
    chances = np.concatenate([loads.sum(axis=1), *(each.amounts for each in masses)])
    if not chances.any() or chances.min() < 0:
        raise InputError("the source density is zero throughout the domain, or negative.")
    drawn = random.choice(len(chances), count, p=chances / chances.sum())
    cells = np.hstack([np.arange(len(loads)), *(each.location.cells for each in masses)])[drawn]
    # In each cell, the linear density with these loads is a mixture of one for each corner.
    shares = np.maximum(loads[cells] - loads[cells].sum(axis=1, keepdims=True) / (mesh.dim + 2), 0)
    corners = (shares / random.exponential(size=shares.shape)).argmax(axis=1)
    weights = random.gamma(1 + np.eye(mesh.dim + 1)[corners])
    if (exact := drawn >= len(loads)).any():
        weights[exact] = np.vstack([m.location.weights for m in masses])[drawn[exact] - len(loads)]
    return Location(cells, mesh.cells[cells], weights / weights.sum(axis=1, keepdims=True))


def _check_work(
    discrete: DiscreteProblem, terrain: Terrain, starts: Location, time: float, bound: bool
) -> None:
    mesh, system = discrete.mesh, discrete.system
    weights = discrete.capacity * mesh.volumes
    lasting, rate = time, np.average(terrain.moves_per_time(), weights=weights)
    count = len(starts.cells)
    most = min(limit(MOVES), limit(ALL_MOVES) / count)
    if not bound and system.symmetric and not system.closed.any() and time * rate > most:
        load = discrete.restricted(discrete.space.interpolation(starts)).sum(axis=0)
        lasting = min(time, LIFETIMES * relaxation_time(system, load[None]))
    fault = f"t = {time:g} would take each walker about {{}} moves"
    cure = f"Keep t under {limit(MOVES) / rate:.2g}, or use a coarser mesh."
    check_limit(MOVES, lasting * rate, fault, cure)
    fault = f"{count:,} paths would take about {{}} moves"
    check_limit(ALL_MOVES, count * lasting * rate, fault, "Take fewer, or use a coarser mesh.")
