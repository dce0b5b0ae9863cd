"""The action of a path, S = ∫ g(ẋ, ẋ) / 4D dt (eq. 23, 28), and the path with the least."""

from typing import Any

import numpy as np

from femwalk.errors import InputError, warn
from femwalk.fem.operator import Operator
from femwalk.geometry.doors import ragged
from femwalk.geometry.geodesic import Geodesics
from femwalk.geometry.mesh import Mesh
from femwalk.geometry.points import as_points, show

# D is sampled this often in each cell that a path crosses, and at most so often in a step.
PER_CELL, MOST_PER_STEP = 24, 20_000
# A step between two points on a curved wall cuts the corner. It may be off the mesh by this share
# of a cell.
CORNER = 0.5


def action(operator: Operator, path: np.ndarray, time: float) -> float:
    """The action of the straight steps between the points of `path`, evenly spaced over `time`."""
    if np.isnan(path).any():
        return np.nan
    mesh = operator.mesh
    cells = mesh._locate_inside(path, "the path's point").cells
    path = mesh._wrapped(path)
    steps, lengths = np.diff(path, axis=0), mesh._frame.distance(path[:-1], path[1:])
    sizes = np.minimum(mesh._plain_sizes[cells[:-1]], mesh._plain_sizes[cells[1:]])
    counts = np.clip(np.ceil(PER_CELL * lengths / sizes), 1, MOST_PER_STEP).astype(int)
    step, rank = ragged(counts)
    points = path[step] + ((rank + 0.5) / counts[step])[:, None] * steps[step]
    found = mesh._locator.locate(points).cells
    if len(off := np.flatnonzero(found < 0)):
        nearest = mesh._locator.nearest(points[off])
        gaps = mesh._frame.distance(points[off], nearest) / sizes[step[off]]
        if gaps.max() > CORNER:
            warn(
                f"the path leaves the domain at {show(points[off[gaps.argmax()]], 6)}, so its "
                "action is infinite."
            )
            return np.inf
        found[off] = np.where(
            (beside := mesh._locator.locate(nearest).cells) < 0, cells[step[off]], beside
        )
    costs = (
        _squares(mesh, steps[step], points, found)
        * (operator.capacity / operator.conductivity)[found]
    )
    return float((costs / counts[step]).sum() * len(steps) / (4 * time))


def _squares(mesh: Mesh, vectors: np.ndarray, points: np.ndarray, cells: np.ndarray) -> np.ndarray:
    vectors = vectors * mesh._frame.scales(points)
    if mesh._metric is None:
        return np.square(vectors).sum(axis=1)
    return np.einsum("mx,mxy,my->m", vectors, mesh._metric[cells], vectors)


def least_action_path(operator: Operator, start: Any, end: Any, steps: int) -> np.ndarray:
    """The geodesic of g/D, at `steps` + 1 equal times."""
    mesh = operator.mesh
    ends = np.array([one_point(mesh, start, "the start"), one_point(mesh, end, "the end")])
    slowness = np.sqrt(operator.capacity / operator.conductivity)
    found = Geodesics(mesh, slowness, mesh._locator.locate(ends)).shortest()
    if found is None:
        raise InputError(
            f"no path leads from {show(ends[0])} to {show(ends[1])}: they lie in separate pieces."
        )
    corners, along = found
    marks = np.linspace(0, along[-1], steps + 1)
    return np.stack([np.interp(marks, along, axis) for axis in corners.T], axis=1)


def one_point(mesh: Mesh, given: Any, name: str) -> np.ndarray:
    """`given` as one point `(D,)` inside the mesh."""
    points = as_points(given, name, mesh.points.shape[1])
    if len(points) != 1:
        raise InputError(f"{name} must be one point; got {len(points):,}.")
    mesh._locate_inside(points, name)
    return points[0]
