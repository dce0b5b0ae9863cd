"""A mesh as the ground of a picture."""

from typing import Any

import numpy as np

from femwalk.geometry.mesh.triangulation import Triangulation
from femwalk.geometry.polylines import SHOWN, as_paths
from femwalk.view.scene import Panel, Scene
from femwalk.view.style import Style


def scene_on(mesh: Triangulation, **content: Any) -> Scene:
    frame, chart = mesh.frame, mesh.chart
    scales, axes = chart.factors / chart.factors.max(), frame.axis_names(mesh.width)
    content |= {"upward": frame.up, "earthly": frame.crs is not None or frame.up == "-z"}
    return Scene(mesh.points, mesh.cells, mesh.walls, scales, mesh.node_volumes, axes, **content)


def portrait(mesh: Triangulation, style: Style, both_sides: bool) -> Scene:
    """The bare mesh. A solid's named walls may be shown from behind too."""
    behind = both_sides and mesh.dim == 3 and mesh.boundaries
    panels = [Panel(None, side=side) for side in ((1, -1) if behind else (1,))]
    title = f"Mesh of {mesh}"
    return scene_on(mesh, title=title, panels=panels, names=mesh.boundaries, style=style)


def shown_paths(mesh: Triangulation, paths: Any) -> np.ndarray | None:
    """The first of a user's paths, to draw on this mesh."""
    if paths is None:
        return None
    lines = as_paths(paths, mesh.width)[:SHOWN]
    return mesh.wrapped(lines.reshape(-1, lines.shape[2])).reshape(lines.shape)
