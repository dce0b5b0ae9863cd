"""Where a click lands. It comes as a ray: the line through two placed points."""

import numpy as np

from femwalk.errors import InputError
from femwalk.geometry.mesh.triangulation import Triangulation
from femwalk.view.scene import Scene


def picked(mesh: Triangulation, scene: Scene, ray: np.ndarray) -> np.ndarray:
    """The first point of the `mesh` on the ray; in a solid, that on the cut of the `scene`."""
    origin, along = ray[0], ray[1] - ray[0]
    if mesh.dim == 1:  # a line has no width to be hit
        offsets = scene.placed_points - origin
        offsets[:, 1] *= len(scene.extents) > 1
        return mesh.points[np.square(np.cross(offsets, along)).sum(1).argmin()]
    if (mesh.dim, mesh.width) == (2, 3):
        reach = _reach(origin, along, scene.placed_points[mesh.cells])
    else:
        normal, through = scene.style.normal, scene.style.through
        number = 2 if normal is None else int(np.abs(normal).argmax())
        level = 0 if through is None else scene.placed(through[None])[0, number]
        reach = (level - origin[number]) / along[number] if along[number] else np.inf
    if np.isfinite(reach):
        spot = scene.unplaced(origin + reach * along)[None, : mesh.width]
        if mesh.dim < mesh.width:  # single precision has left it just off the mesh
            spot = mesh.locator.nearest(spot)
        elif mesh.dim == 3 and through is not None:
            spot[0, number] = through[number]
        if mesh.locator.locate(spot).cells[0] >= 0:
            return spot[0]
    raise InputError(f"Click on the {'cut' if mesh.dim == 3 else 'shape'} to move the source.")


def _reach(origin: np.ndarray, along: np.ndarray, triangles: np.ndarray) -> float:
    """The least multiple of `along` that gets from `origin` to a triangle (Möller and Trumbore)."""
    first, second = (triangles[:, i] - triangles[:, 0] for i in (1, 2))
    offsets = origin - triangles[:, 0]
    across, turned = np.cross(along, second), np.cross(offsets, first)
    with np.errstate(all="ignore"):
        volumes = np.vecdot(first, across)
        u, v = np.vecdot(offsets, across) / volumes, turned @ along / volumes
        hit = (u >= 0) & (v >= 0) & (u + v <= 1)
        return float((np.vecdot(second, turned) / volumes)[hit].min(initial=np.inf))
