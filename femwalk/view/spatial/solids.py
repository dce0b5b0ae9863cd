"""Ways to show the inside of a solid: shells, slices and a cut."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyvista as pv
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from femwalk.view.colours import MESH_COLOUR, wall_colour
from femwalk.view.scene import Panel, Patch, Scene
from femwalk.view.spatial.arrows import Flow, arrows_on
from femwalk.view.spatial.camera import eye
from femwalk.view.spatial.grid import to_grid
from femwalk.view.spatial.layers import Layer, apart, line_layer
from femwalk.view.spatial.shells import WELD, shells

GHOST, CREASE = "#9aa7b4", "#606a74"
# Faces that meet at more than this many degrees have a line between them.
CREASE_ANGLE = 40
# One with a loose end that is shorter than this is a flaw of the cells, and no edge of the body.
SCRATCH = 0.15
# A cloud is clear where its tones are this near to none.
CLEAR = 0.01
# The opacity of named parts that may hold others.
SHEER = 0.5
# A cut is moved so far into the solid, as one that lies in a wall would be empty.
NUDGE = 1e-6


def opened(scene: Scene, panel: Panel) -> Iterator[Layer]:
    """The solid in the scene's mode. For "volume" and "streamlines", only its ghost."""
    points, mode = scene.placed_points, scene.style.mode
    if mode not in ("skin", "clip"):
        yield from _ghost(scene)
    if panel.values is None and mode == "skin":
        yield from named_skin(scene, panel)
    elif mode == "shells":
        yield from shells(scene, panel)
    elif mode == "skin":
        yield from _faces(scene, panel, _grid(scene, panel, slice(None)), solid=True)
    elif mode in ("slices", "clip"):
        assert panel.through is not None
        spot, towards = scene.placed(panel.through[None])[0] * (1 - NUDGE), eye(scene, panel)
        normals = np.eye(3) if (asked := scene.style.normal) is None else asked[None] * scene.signs
        if mode == "clip":  # along the widest face that shows
            normal = normals[(abs(normals @ towards) / (abs(normals) @ scene.extents)).argmax()]
            normals = normal[None] * (np.sign(normal @ towards) or 1)
            yield from _ghost(scene, (spot, normals[0]))
        for normal in normals:
            heights = ((points - spot) @ normal)[scene.cells]
            kept = heights.min(axis=1) <= 0
            kept &= mode == "clip" or heights.max(axis=1) >= 0
            if not kept.any():
                continue
            part = _grid(scene, panel, kept)
            if mode == "slices" and panel.finer:
                part = _finer(scene, panel.finer.where((points - spot) @ normal))
            if mode == "slices":
                part = part.slice(normal, origin=spot, generate_triangles=True)
            elif panel.values is not None:  # a bare mesh keeps whole cells
                part = part.clip(normal, origin=spot)
            if part.n_cells:
                for layer in _faces(scene, panel, part, solid=mode == "clip"):
                    yield from _unlit_in(layer, spot, normal)
            if part.n_cells and mode == "slices":
                yield from _rim(part)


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


def voxels(scene: Scene, panel: Panel, side: int) -> pv.ImageData:
    """The panel's `tones` on a grid with `side` steps along the longest side; −1 outside."""
    counts = np.maximum(np.ceil(side * scene.extents), 8).astype(int)
    corners = scene.placed(scene.bounds)
    spacing = np.ptp(corners, axis=0) / counts
    box = pv.ImageData(dimensions=counts + 2, spacing=spacing, origin=corners.min(0) - spacing / 2)
    grid = _grid(scene, panel, slice(None))
    if panel.finer and panel.values is not None and not panel.scale.signed:
        seen = np.nan_to_num(panel.scale.tones(panel.values)) - CLEAR
        grid = _finer(scene, panel.finer.where(seen, above=True)) if seen.max() > 0 else grid
    found = box.sample(grid)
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


def _finer(scene: Scene, patch: Patch) -> pv.UnstructuredGrid:
    grid = to_grid(scene.placed(patch.points), patch.cells)
    grid.point_data["values"] = patch.values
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


def _unlit_in(layer: Layer, spot: np.ndarray, normal: np.ndarray) -> Iterator[Layer]:
    """A layer, with its tones in a cut unshaded, so that they are those of the colour bar."""
    if layer.tones is None or not layer.lit:
        yield layer
        return
    flat = (np.abs((layer.points - spot) @ normal) < NUDGE)[layer.cells].all(axis=1)
    if flat.any():
        yield from _rim(pv.PolyData.from_regular_faces(layer.points, layer.cells[flat]))
    for cells, lit in ((layer.cells[~flat], True), (layer.cells[flat], False)):
        used, own = np.unique(cells, return_inverse=True)
        if len(used):
            yield Layer(layer.points[used], own.reshape(-1, 3), layer.tones[used], lit=lit)


def _ghost(scene: Scene, cut: tuple[np.ndarray, np.ndarray] | None = None) -> Iterator[Layer]:
    """Its edges, and its faint walls: beyond a `cut` alone, as they would mottle what is kept."""
    used, faces = np.unique(scene.walls, return_inverse=True)
    points, faces = scene.placed_points[used], faces.reshape(-1, 3)
    surface = pv.PolyData.from_regular_faces(points, faces)
    faint: Any = surface.clip(cut[1], origin=cut[0], invert=False).triangulate() if cut else surface
    if faint.n_cells:
        points, faces = np.array(faint.points), np.array(faint.regular_faces)
        yield Layer(points, faces, colour=GHOST, opacity=0.07, lit=True)
    yield from _creases(surface.compute_normals(cell_normals=False), boundary_edges=False)


def _rim(cut: Any) -> Iterator[Layer]:
    """The outline of a slice or a cut, as flat colours alone give no depth."""
    return _creases(cut.clean(tolerance=WELD, absolute=True), boundary_edges=True)


def _creases(surface: Any, boundary_edges: bool) -> Iterator[Layer]:
    creases = surface.extract_feature_edges(
        CREASE_ANGLE, boundary_edges=boundary_edges, feature_edges=not boundary_edges,
        non_manifold_edges=False, manifold_edges=False,
    )  # fmt: skip
    if creases.n_cells:
        ends = creases.lines.reshape(-1, 3)[:, 1:]
        links = sp.coo_array((np.ones(len(ends)), tuple(ends.T)), (creases.n_points,) * 2)
        chains, lines = (
            connected_components(links, directed=False)[1][ends[:, 0]],
            creases.points[ends],
        )
        lengths = np.bincount(chains, np.linalg.norm(lines[:, 1] - lines[:, 0], axis=1))
        loose = np.bincount(chains, (np.bincount(ends.ravel())[ends] == 1).any(axis=1)) > 0
        yield line_layer(lines[~(loose & (lengths < SCRATCH))[chains]], colour=CREASE)
