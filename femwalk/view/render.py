"""Panels as PyVista draws them."""

from typing import Any, NamedTuple

import numpy as np
import pyvista as pv
from scipy import ndimage

from femwalk.view.colours import (
    INK,
    MESH_COLOUR,
    PATH_COLOUR,
    SHELLS,
    SOURCE_COLOUR,
    colour_map,
    wall_colour,
)
from femwalk.view.flat import rasterise
from femwalk.view.grid import surface_above, to_grid
from femwalk.view.opengl import has_opengl, opengl
from femwalk.view.scene import Panel, Scene

OBLIQUE = np.array([0.62, -0.66, 0.42])


class Image(NamedTuple):
    """The pixels, and the column and row of each source, which a solid might hide.

    `labels` has the same for a spot well inside each named wall that shows.
    """

    pixels: np.ndarray
    sources: np.ndarray
    labels: dict[str, tuple[int, int]]


def render(scene: Scene, size: tuple[int, int]) -> list[Image]:
    """An image of each panel, of `size` pixels. That of a plane mesh is just its bounding box."""
    if len(scene.extents) == 2 and not has_opengl():
        return [Image(rasterise(scene, each, size), np.empty((0, 2)), {}) for each in scene.panels]
    images = []
    with opengl():
        plotter = pv.Plotter(
            off_screen=True, window_size=list(size), theme=pv.themes.DocumentTheme()
        )
        try:
            for panel in scene.panels:
                plotter.clear_actors()
                _add_panel(plotter, scene, panel, annotate=False)
                if len(scene.extents) == 2:
                    plotter.camera.parallel_scale = scene.extents[1] / 2
                plotter.render()  # or the screenshot would be of the panel before
                sources = scene.points[:0] if panel.sources is None else panel.sources
                pixels = _on_screen(plotter.camera, scene.placed(sources), size)
                image = plotter.screenshot(return_img=True)
                images.append(Image(image, pixels, _label_spots(plotter, scene)))
        finally:
            plotter.close()
    return images


def show(scene: Scene) -> None:
    """Open a window in which the panels turn together."""
    rows, columns = scene.grid
    with opengl():
        plotter = pv.Plotter(shape=(rows, columns), border=False, title="femwalk")
        for number, panel in enumerate(scene.panels):
            plotter.subplot(*divmod(number, columns))
            _add_panel(plotter, scene, panel, annotate=True)
            plotter.add_text(panel.title or scene.heading, font_size=9, color=INK)
        plotter.link_views()
        plotter.show()


def shell_levels(values: np.ndarray, volumes: np.ndarray) -> list[float]:
    """The levels above which lie the shares of the positive `values` that `SHELLS` lists."""
    order = np.argsort(-values)
    held = np.cumsum(np.maximum(values, 0)[order] * volumes[order])
    return [float(values[order[np.searchsorted(held, share * held[-1])]]) for share, _, _ in SHELLS]


def _add_panel(plotter: Any, scene: Scene, panel: Panel, annotate: bool) -> None:
    points, dim = scene.placed(scene.points), scene.cells.shape[1] - 1
    plane = len(scene.extents) == 2
    skin = to_grid(points, scene.walls if dim == 3 else scene.cells)
    if panel.values is None and dim == 3 and scene.names:
        for number, facets in _named_faces(scene):
            colour = MESH_COLOUR if number < 0 else wall_colour(number)
            plotter.add_mesh(
                to_grid(points, facets),
                color=colour,
                ambient=0.35,
                diffuse=0.7,
                show_edges=True,
                edge_color=INK,
                edge_opacity=0.25,
            )
    elif panel.values is None:
        plotter.add_mesh(
            skin, color=MESH_COLOUR, show_edges=True, edge_color=INK, lighting=not plane
        )
    elif dim == 3 and panel.levels is None:
        _add_shells(plotter, scene, panel, points)
        plotter.add_mesh(skin, color="#9aa7b4", opacity=0.12)
        creases = skin.extract_feature_edges(40, non_manifold_edges=False, manifold_edges=False)
        if creases.n_cells:
            plotter.add_mesh(creases, color="#606a74", line_width=1.5)
    else:
        if dim == 3:
            skin = to_grid(points, scene.cells)
        elif panel.values.ndim == 2:
            corners = np.arange(scene.cells.size).reshape(scene.cells.shape)
            skin = to_grid(points[scene.cells.ravel()], corners)
        (skin.cell_data if scene.on_cells else skin.point_data)["values"] = panel.values.flatten()
        plotter.add_mesh(
            skin,
            scalars="values",
            cmap=colour_map(panel),
            clim=panel.limits,
            lighting=not plane,
            smooth_shading=dim == 2 and not plane,
            split_sharp_edges=dim == 2 and not plane,
            ambient=0.35,
            diffuse=0.7,
            line_width=6,
            show_scalar_bar=annotate,
            scalar_bar_args={"title": f"{scene.label} {panel.title}", "n_labels": 3, "fmt": "%.2g"},
        )
    paths = [] if panel.paths is None or (plane and not annotate) else list(panel.paths)
    for path in paths:
        path = scene.placed(path[~np.isnan(path).any(axis=1)])
        if len(path) > 1 and np.ptp(path, axis=0).any():  # a tube, so that a surface cannot hide it
            tube = pv.lines_from_points(path).tube(radius=0.005 / len(paths) ** 0.3, n_sides=6)
            plotter.add_mesh(tube, color=PATH_COLOUR, ambient=0.4)
    direction = panel.side * OBLIQUE
    if panel.sources is not None:
        sources = scene.placed(panel.sources)
        if annotate:
            plotter.add_mesh(pv.Sphere(radius=0.012, center=sources[0]), color=SOURCE_COLOUR)
        if dim == 2 and not plane:
            direction = _facing(points, scene.cells, sources[0])
    _aim(plotter, points, np.array([0.0, 0.0, 1.0]) if plane else direction)


def _named_faces(scene: Scene) -> list[tuple[int, np.ndarray]]:
    """The facets of a solid's border under each name's number, or −1. The smallest wall wins."""
    groups = list(scene.names.values())
    order = np.argsort(list(map(len, groups)), kind="stable")
    facets = np.vstack([*(groups[number] for number in order), scene.walls])
    numbers = np.r_[order, -1].repeat(
        [*(len(groups[number]) for number in order), len(scene.walls)]
    )
    first = np.unique(np.sort(facets, axis=1), axis=0, return_index=True)[1]
    return [(int(n), facets[first[numbers[first] == n]]) for n in np.unique(numbers[first])]


def _label_spots(plotter: Any, scene: Scene) -> dict[str, tuple[int, int]]:
    """Draw each wall in a flat colour that spells its number, and see where it shows."""
    if scene.cells.shape[1] != 4 or not scene.names:
        return {}
    plotter.clear_actors()
    points = scene.placed(scene.points)
    for number, facets in _named_faces(scene):
        code = [*divmod(number + 1, 256), 0]
        plotter.add_mesh(to_grid(points, facets), color=code, lighting=False, reset_camera=False)
    plotter.render()
    seen = plotter.screenshot(return_img=True)[::3, ::3].astype(int) @ [256, 1, 1 << 16] - 1
    spots = {}
    for number, name in enumerate(scene.names):
        depth = ndimage.distance_transform_edt(np.pad(seen == number, 1))[1:-1, 1:-1]
        if depth.max() > 1.5:  # thinner streaks are the blending of two other colours
            row, column = np.unravel_index(depth.argmax(), depth.shape)
            spots[name] = (3 * int(column), 3 * int(row))
    return spots


def _add_shells(plotter: Any, scene: Scene, panel: Panel, points: np.ndarray) -> None:
    assert panel.values is not None
    grid = to_grid(points, scene.cells)
    (grid.cell_data if scene.on_cells else grid.point_data)["values"] = np.nan_to_num(panel.values)
    values = np.array(
        grid.cell_data_to_point_data()["values"] if scene.on_cells else grid["values"]
    )
    signed = panel.limits[0] < 0
    for sign in (1, -1) if signed else (1,):
        if (sign * values).max() <= 0:
            continue
        scaled = sign * values / np.abs(values).max()
        for level, (_, tone, opacity) in zip(
            shell_levels(scaled, scene.volumes), SHELLS, strict=True
        ):
            inside = surface_above(points, scene.cells, scaled / (level * (1 - 1e-4)), False)
            if inside.n_cells:
                tone = (1 + sign * tone) / 2 if signed else tone
                plotter.add_mesh(
                    inside,
                    color=colour_map(panel)(tone)[:3],
                    opacity=opacity,
                    smooth_shading=True,
                    split_sharp_edges=True,
                    feature_angle=60,
                    ambient=0.3,
                )


def _facing(points: np.ndarray, triangles: np.ndarray, source: np.ndarray) -> np.ndarray:
    """A direction from which a point on a surface is seen, a little from the side."""
    corners = points[triangles]
    nearest = corners[np.linalg.norm(corners.mean(axis=1) - source, axis=1).argmin()]
    normal = np.cross(nearest[1] - nearest[0], nearest[2] - nearest[0])
    normal /= np.linalg.norm(normal)
    # The open side is the one with less of the surface in front of it.
    offsets = points - source
    heights = offsets @ normal
    cone = np.abs(heights) > np.maximum(0.8 * np.linalg.norm(offsets, axis=1), 0.01)
    blocked = np.sign(heights[cone]).sum()
    if blocked > 0 or (blocked == 0 and normal @ OBLIQUE < 0):
        normal = -normal
    direction = normal + 0.6 * OBLIQUE
    return direction / np.linalg.norm(direction)


def _on_screen(camera: Any, points: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    right = np.cross(camera.direction, camera.up)
    right /= np.linalg.norm(right)
    axes = np.array([right, np.cross(camera.direction, right)])
    return (points - camera.focal_point) @ axes.T * size[1] / (2 * camera.parallel_scale) + (
        np.array(size) - 1
    ) / 2


def _aim(plotter: Any, points: np.ndarray, direction: np.ndarray) -> None:
    """Look at all of `points` from `direction`, with no perspective."""
    up = np.eye(3)[1 if abs(direction[2]) > 0.95 else 2]
    right = np.cross(up, direction)
    right /= np.linalg.norm(right)
    axes = np.array([right, np.cross(direction / np.linalg.norm(direction), right)])
    seen = points @ axes.T
    middle = (seen.min(axis=0) + seen.max(axis=0)) / 2 @ axes
    plotter.camera_position = [tuple(middle + 4 * direction), tuple(middle), tuple(up)]
    plotter.camera.enable_parallel_projection()
    width, height = np.ptp(seen, axis=0)
    plotter.camera.parallel_scale = 0.53 * max(
        height, width / plotter.renderer.GetTiledAspectRatio()
    )
    plotter.camera.clipping_range = (2, 6)
