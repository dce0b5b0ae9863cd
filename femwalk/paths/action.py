"""The action of a path, S = ∫ g(ẋ, ẋ) / 4D dt (eq. 23, 28), and the path with the least."""

from dataclasses import replace
from typing import Any

import numpy as np

from femwalk.checks import show
from femwalk.errors import InputError, warn
from femwalk.fem.assembly import DiscreteProblem
from femwalk.fem.problem.conditions import Contact, Periodic
from femwalk.fem.problem.walls import SEAM
from femwalk.geometry.cells.topology import ragged
from femwalk.geometry.mesh.geodesic import Geodesics
from femwalk.geometry.mesh.triangulation import Triangulation
from femwalk.limits import require_memory
from femwalk.paths.terrain import isotropic

# D is sampled this often in each cell that a path crosses, and at most so often in a step.
PER_CELL, MOST_PER_STEP = 24, 20_000
# A step between two points on a curved wall cuts the corner. It may be off the mesh by this share
# of a cell. Unless it comes back beside where it left, it must also keep to this shallow an angle.
CORNER, SHALLOW = 0.5, 0.15
# A step that cuts off more, as of a cape, goes round, if it is then about as long as the others.
DETOUR = 1.05


def action(discrete: DiscreteProblem, path: np.ndarray, time: float) -> float:
    """The action of the straight steps between the points of `path`, evenly spaced over `time`."""
    if np.isnan(path).any():
        return np.nan
    require_unbroken(discrete, "the action")
    mesh, kappa = isotropic(discrete)
    cells = mesh.locate_inside(path, "the path's point").cells
    path = mesh.wrapped(path)
    steps, lengths = np.diff(path, axis=0), mesh.frame.distance(path[:-1], path[1:])
    sizes = np.minimum(mesh.plain_sizes[cells[:-1]], mesh.plain_sizes[cells[1:]])
    counts = np.clip(np.ceil(PER_CELL * lengths / sizes), 1, MOST_PER_STEP).astype(int)
    step, rank = ragged(counts)
    points = path[step] + ((rank + 0.5) / counts[step])[:, None] * steps[step]
    found = mesh.locator.locate(points).cells
    cutting = np.empty(0, int)
    if len(off := np.flatnonzero(found < 0)):
        nearest = mesh.locator.nearest(points[off])
        depths = mesh.frame.distance(points[off], nearest)
        run = np.cumsum(np.diff(off, prepend=-2) > 1) - 1
        widths = np.bincount(run, (lengths / counts)[step[off]])[run]
        bounded = np.r_[cells[0], found, cells[-1]]
        left = mesh.cells[bounded[off[np.searchsorted(run, run)]]]
        back = mesh.cells[bounded[off[np.searchsorted(run, run, "right") - 1] + 2]]
        close = (left[:, :, None] == back[:, None]).any(axis=(1, 2))
        deep = (depths > CORNER * sizes[step[off]]) | (~close & (depths > SHALLOW * widths))
        cutting, beside = np.unique(step[off[deep]]), mesh.locator.locate(nearest).cells
        found[off] = np.where(beside < 0, cells[step[off]], beside)
    slowness = discrete.capacity / kappa
    costs = np.bincount(step, _squares(mesh, steps[step], points, found) * slowness[found]) / counts
    usual = np.quantile(costs, 0.9)
    for each in cutting:
        reach = lengths[max(each - 2, 0) : each + 3].max()
        detour = _detour(mesh, slowness, path[each : each + 2], cells[each : each + 2], reach) ** 2
        if detour > DETOUR**2 * max(costs[each], usual):
            warn(
                f"the path leaves the domain after {show(path[each], 6)}, so its action is "
                "infinite."
            )
            return np.inf
        costs[each] = detour
    return float(costs.sum() * len(steps) / (4 * time))


def _detour(
    mesh: Triangulation, slowness: np.ndarray, ends: np.ndarray, cells: np.ndarray, reach: float
) -> float:
    """The least length over √D between two points, within `reach` of the first."""
    near = (mesh.frame.distance(mesh.points, ends[:1]) < 2 * reach)[mesh.cells].any(axis=1)
    near[np.isin(mesh.cells, mesh.cells[cells]).any(axis=1)] = True
    metric = None if mesh.metric is None else mesh.metric[near]
    location = mesh.locator.locate(ends)._replace(cells=(np.cumsum(near) - 1)[cells])
    patch = replace(mesh, cells=mesh.cells[near], metric=metric)
    found = Geodesics(patch, np.sqrt(slowness[near]), location).shortest()
    return np.inf if found is None else float(found[1][-1])


def _squares(
    mesh: Triangulation, vectors: np.ndarray, points: np.ndarray, cells: np.ndarray
) -> np.ndarray:
    vectors = vectors * mesh.frame.scales(points)
    if mesh.metric is None:
        return np.square(vectors).sum(axis=1)
    return np.einsum("mx,mxy,my->m", vectors, mesh.metric[cells], vectors)


def least_action_path(discrete: DiscreteProblem, start: Any, end: Any, steps: int) -> np.ndarray:
    """The geodesic of g/D, at `steps` + 1 equal times."""
    require_unbroken(discrete, "the path of least action")
    mesh, kappa = isotropic(discrete)
    if any(wall.name in SEAM for wall in discrete.walls):
        warn(f"the path of least action does not cross longitude {mesh.bounds[1, 0]:g}.")
    require_memory(32.0 * steps * mesh.width, f"a path of {steps:,} steps", "Take fewer.")
    ends = np.array([one_point(mesh, start, "the start"), one_point(mesh, end, "the end")])
    slowness = np.sqrt(discrete.capacity / kappa)
    found = Geodesics(mesh, slowness, mesh.locator.locate(ends)).shortest()
    if found is None:
        raise InputError(
            f"no path leads from {show(ends[0])} to {show(ends[1])}: they lie in separate pieces."
        )
    corners, along = found
    ticks = np.linspace(0, along[-1], steps + 1)
    return np.stack([np.interp(ticks, along, axis) for axis in corners.T], axis=1)


def require_unbroken(discrete: DiscreteProblem, what: str) -> None:
    """Refuse `what` cannot follow a walker through a contact or a periodic wall."""
    for wall in discrete.walls:
        if isinstance(wall.condition, Contact | Periodic) and wall.name not in SEAM:
            kind = "Contact" if isinstance(wall.condition, Contact) else "Periodic"
            raise InputError(f"{what} cannot be followed through the {kind} wall {wall.name!r}.")


def one_point(mesh: Triangulation, given: Any, name: str) -> np.ndarray:
    """`given` as one point `(D,)` inside the mesh."""
    points = mesh.as_points(given, name)
    if len(points) != 1:
        raise InputError(f"{name} must be one point; got {len(points):,}.")
    mesh.locate_inside(points, name)
    return points[0]
