"""Ways to show the inside of a solid: shells, slices and a cut."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyvista as pv

from femwalk.view.colours import MESH_COLOUR, SHELLS, colour_map, wall_colour
from femwalk.view.scene import Panel, Scene
from femwalk.view.spatial.arrows import Flow, arrows_on
from femwalk.view.spatial.camera import eye
from femwalk.view.spatial.grid import surface_above, to_grid
from femwalk.view.spatial.layers import Layer, apart, line_layer

GHOST, CREASE = "#9aa7b4", "#606a74"
# Faces that meet at more than this many degrees have a line between them.
CREASE_ANGLE = 40
# The shells let paths show through, at no more than this opacity.
OPACITY_WITH_PATHS = 0.4
# The opacity of named parts that may hold others.
SHEER = 0.5
# A cut is moved so far into the solid, as one that lies in a wall would be empty.
NUDGE = 1e-6


def opened(scene: Scene, panel: Panel) -> Iterator[Layer]:
    """The solid in the scene's mode. For "volume" and "streamlines", only its ghost."""
    points, mode = scene.placed_points, scene.style.mode
    if mode != "skin":
        yield from _ghost(scene)
    if panel.values is None and mode == "skin":
        yield from named_skin(scene, panel)
    elif mode == "shells":
        yield from _shells(scene, panel)
    elif mode == "skin":
        yield from _faces(scene, panel, _grid(scene, panel, slice(None)), solid=True)
    elif mode in ("slices", "clip"):
        assert panel.through is not None
        spot, towards = scene.placed(panel.through[None])[0] * (1 - NUDGE), eye(scene, panel)
        normals = np.eye(3) if (asked := scene.style.normal) is None else asked[None] * scene.signs
        if mode == "clip":  # along the widest face that shows
            normal = normals[(abs(normals @ towards) / (abs(normals) @ scene.extents)).argmax()]
            normals = normal[None] * (np.sign(normal @ towards) or 1)
        for normal in normals:
            heights = ((points - spot) @ normal)[scene.cells]
            kept = heights.min(axis=1) <= 0
            kept &= mode == "clip" or heights.max(axis=1) >= 0
            if not kept.any():
                continue
            part = _grid(scene, panel, kept)
            if mode == "slices":
                part = part.slice(normal, origin=spot, generate_triangles=True)
            elif panel.values is not None:  # a bare mesh keeps whole cells
                part = part.clip(normal, origin=spot)
            if part.n_cells:
                yield from _faces(scene, panel, part, solid=mode == "clip")
            if part.n_cells and mode == "slices":  # flat colours alone give no depth
                yield from _creases(part.clean(), boundary_edges=True)


def named_skin(scene: Scene, panel: Panel) -> Iterator[Layer]:
    """A bare solid or surface, with a colour for each of the panel's names."""
    points, faces = scene.placed_points, named_faces(scene, panel)
    if panel.sheer:
        yield from _ghost(scene)
    for number, facets in faces:
        colour = MESH_COLOUR if number < 0 else wall_colour(number)
        opacity, edges = SHEER if panel.sheer else 1, scene.edges and not panel.sheer
        yield Layer(points, facets, colour=colour, opacity=opacity, lit=True, edges=edges)
        if not edges:
            surface = pv.PolyData.from_regular_faces(points, facets).compute_normals(
                cell_normals=False
            )
            yield from _creases(surface, boundary_edges=False)
            yield from _creases(pv.PolyData.from_regular_faces(points, facets), boundary_edges=True)


def named_faces(scene: Scene, panel: Panel) -> list[tuple[int, np.ndarray]]:
    """The triangles under the number of each of a panel's names, or −1. The smallest part wins."""
    groups, skin = list((panel.names or {}).values()), scene.walls
    skin = scene.cells if scene.cells.shape[1] == 3 else skin[: 0 if panel.sheer else None]
    order = np.argsort(list(map(len, groups)), kind="stable")
    groups = [*(groups[number] for number in order), skin]
    facets, numbers = np.vstack(groups), np.r_[order, -1].repeat(list(map(len, groups)))
    first = np.unique(np.sort(facets, axis=1), axis=0, return_index=True)[1]
    return [(int(n), facets[first[numbers[first] == n]]) for n in np.unique(numbers[first])]


def shell_levels(values: np.ndarray, volumes: np.ndarray) -> list[float]:
    """The levels above which lie the shares of the positive `values` that `SHELLS` lists."""
    order = np.argsort(-values)
    held = np.cumsum(np.maximum(values, 0)[order] * volumes[order])
    return [float(values[order[np.searchsorted(held, share * held[-1])]]) for share, _, _ in SHELLS]


def voxels(scene: Scene, panel: Panel, side: int) -> pv.ImageData:
    """The panel's `tones` on a grid with `side` steps along the longest side; −1 outside."""
    counts = np.maximum(np.ceil(side * scene.extents), 8).astype(int)
    corners = scene.placed(scene.bounds)
    spacing = np.ptp(corners, axis=0) / counts
    box = pv.ImageData(dimensions=counts + 2, spacing=spacing, origin=corners.min(0) - spacing / 2)
    found = box.sample(_grid(scene, panel, slice(None)))
    tones = np.nan_to_num(panel.scale.tones(np.array(found["values"])), nan=-1)
    box.point_data["tones"] = np.where(found["vtkValidPointMask"], tones, -1)
    return box


def _grid(scene: Scene, panel: Panel, kept: Any) -> pv.UnstructuredGrid:
    grid = to_grid(scene.placed_points, scene.cells[kept])
    if panel.values is not None and scene.on_cells:
        grid.cell_data["values"] = np.array(panel.values[kept])
    elif panel.values is not None:
        grid.point_data["values"] = np.array(panel.values)
    if panel.vectors is not None:
        grid.point_data["vectors"] = scene.placed_vectors(panel.vectors)
    return grid


def _faces(scene: Scene, panel: Panel, part: Any, solid: bool) -> Iterator[Layer]:
    """A slice, or the skin of a `solid` part, in colour and with any arrows."""
    surface = part.extract_surface(algorithm=None).triangulate()
    yield _painted(surface, panel, lit=solid)
    if panel.vectors is not None:
        flow = Flow.of(scene, panel)._replace(vectors=np.array(surface["vectors"]))
        hidden = (lambda points: part.find_containing_cell(points) >= 0) if solid else None
        faces = np.array(surface.points), np.array(surface.regular_faces)
        yield from arrows_on(scene, panel, flow, *faces, hidden)


def _painted(surface: Any, panel: Panel, lit: bool) -> Layer:
    points, cells = np.array(surface.points), np.array(surface.regular_faces)
    if panel.values is None:
        return Layer(points, cells, colour=MESH_COLOUR, lit=True, edges=True)
    values = np.array(surface["values"])
    if "values" in surface.cell_data:
        points, cells, values = apart(points, cells, values)
    return Layer(points, cells, panel.scale.tones(values), lit=lit)


def _ghost(scene: Scene) -> Iterator[Layer]:
    used, faces = np.unique(scene.walls, return_inverse=True)
    points, faces = scene.placed_points[used], faces.reshape(-1, 3)
    yield Layer(points, faces, colour=GHOST, opacity=0.12, lit=True)
    surface = pv.PolyData.from_regular_faces(points, faces).compute_normals(cell_normals=False)
    yield from _creases(surface, boundary_edges=False)


def _creases(surface: Any, boundary_edges: bool) -> Iterator[Layer]:
    creases = surface.extract_feature_edges(
        CREASE_ANGLE, boundary_edges=boundary_edges, feature_edges=not boundary_edges,
        non_manifold_edges=False, manifold_edges=False,
    )  # fmt: skip
    if creases.n_cells:
        yield line_layer(creases.points[creases.lines.reshape(-1, 3)[:, 1:]], colour=CREASE)


def _shells(scene: Scene, panel: Panel) -> Iterator[Layer]:
    if panel.values is None:
        return
    values = np.nan_to_num(panel.values, posinf=0, neginf=0)
    if scene.on_cells:
        corners = scene.cells.ravel()
        values = np.bincount(corners, values.repeat(4)) / np.bincount(corners)
    signed = panel.scale.signed
    for sign in (1, -1) if signed else (1,):
        if (sign * values).max() <= 0:
            continue
        scaled = sign * values / np.abs(values).max()
        levels = shell_levels(scaled, scene.volumes)
        for level, (_, tone, opacity) in zip(levels, SHELLS, strict=True):
            heights = scaled / (level * (1 - 1e-4))
            inside = surface_above(scene.placed_points, scene.cells, heights, False)
            if inside.n_cells:
                colour = colour_map(scene, panel)((1 + sign * tone) / 2 if signed else tone)[:3]
                shown = opacity if panel.paths is None else min(opacity, OPACITY_WITH_PATHS)
                faces = np.array(inside.points), np.array(inside.regular_faces)
                yield Layer(*faces, colour=colour, opacity=shown, lit=True)
