"""A mesh as the ground of a picture."""

from typing import Any

import numpy as np

from femwalk.geometry.cells.topology import find_rows, outer_facets
from femwalk.geometry.mesh.triangulation import Named, Triangulation
from femwalk.geometry.polylines import SHOWN, as_paths
from femwalk.view.scene import Panel, Scene
from femwalk.view.style import Style


def scene_on(mesh: Triangulation, **content: Any) -> Scene:
    frame, chart = mesh.frame, mesh.chart
    scales, axes = chart.factors / chart.factors.max(), frame.axis_names(mesh.width)
    content |= {"upward": frame.up, "earthly": frame.crs is not None or frame.up == "-z"}
    return Scene(mesh.points, mesh.cells, mesh.walls, scales, mesh.node_volumes, axes, **content)


def portrait(mesh: Triangulation, style: Style, several: bool) -> Scene:
    """The bare mesh with its names. In space, showing them all may take `several` panels."""
    walls = {name: facets for name, facets in mesh.boundaries.items() if len(facets)}
    regions = {name: cells for name, cells in mesh.regions.items() if len(cells)}
    panels = [Panel(None)]
    if mesh.width == 3 and mesh.dim > 1:
        whole = style.mode in (None, "skin") and style.through is None and style.normal is None
        panels = _views(mesh, walls, regions)[: None if several and whole else 1]
    if len(panels) == 1:
        panels = [panels[0]._replace(title="")]
    title = f"Mesh of {mesh}"
    return scene_on(mesh, title=title, panels=panels, names=walls, regions=regions, style=style)


def _views(mesh: Triangulation, walls: Named, regions: Named) -> list[Panel]:
    """The skin from two opposite sides, and what is named inside it."""
    parts, inner = {name: mesh.cells[cells] for name, cells in regions.items()}, {}
    if mesh.dim == 3:
        parts = {name: outer_facets(cells)[0] for name, cells in parts.items()}
        inner = {
            n: facets for n, facets in walls.items() if find_rows(facets, mesh.walls).min() < 0
        }
    skin = parts if mesh.dim == 2 else {n: f for n, f in walls.items() if n not in inner}
    views = [Panel(None, names=skin), Panel(None, "from the opposite side", side=-1, names=skin)]
    within = {"regions": parts, "inner walls": inner} if mesh.dim == 3 else {}
    sheer = [
        Panel(None, title, names=names, sheer=True) for title, names in within.items() if names
    ]
    return views[: 1 + bool(skin)] + sheer


def shown_paths(mesh: Triangulation, paths: Any) -> np.ndarray | None:
    """The first of a user's paths, to draw on this mesh."""
    if paths is None:
        return None
    lines = as_paths(paths, mesh.width)[:SHOWN]
    return mesh.wrapped(lines.reshape(-1, lines.shape[2])).reshape(lines.shape)
