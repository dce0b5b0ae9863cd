"""Panels as PyVista draws them."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyvista as pv
from scipy import ndimage

from femwalk.errors import InputError
from femwalk.view.colours import INK, NO_VALUE, SOURCE_COLOUR, colour_map
from femwalk.view.scene import Panel, Scene
from femwalk.view.spatial.camera import Camera, aim
from femwalk.view.spatial.contents import body, markers
from femwalk.view.spatial.glass import SHARP, glass, is_glass
from femwalk.view.spatial.grid import to_grid
from femwalk.view.spatial.layers import Layer
from femwalk.view.spatial.opengl import opengl
from femwalk.view.spatial.solids import named_faces, voxels

# Steps along the longest side of a solid that is drawn as a cloud.
VOXELS = 96
# Widths of lines and dots are in pixels of an image this high.
NOMINAL_HEIGHT = 700
GLOSS: dict[str, Any] = {"specular": 0.5, "specular_power": 30}
# VTK's font has no Greek letters.
SPELLED = str.maketrans({"φ": "phi", "ψ": "psi", "λ": "rate", "ρ": "density"})


class Image(NamedTuple):
    """The pixels, their camera, and the column and row well inside each named part that shows."""

    pixels: np.ndarray
    camera: Camera
    labels: dict[str, tuple[int, int]]


def render(scene: Scene, size: tuple[int, int]) -> list[Image]:
    """An image of each panel, of `size` pixels."""
    images = []
    with opengl():
        plotter = pv.Plotter(off_screen=True, window_size=[*size], theme=pv.themes.DocumentTheme())
        try:
            for panel in scene.panels:
                plotter.clear_actors()
                layers = [*body(scene, panel), *markers(scene, panel)]
                camera = aim(scene, panel, size[0] / size[1], scene.boxed)
                opaque = [layer for layer in layers if not is_glass(layer)]
                _add(plotter, scene, panel, opaque, np.array, max(size) / NOMINAL_HEIGHT)
                if sheer := list(filter(is_glass, layers)):
                    plotter.renderer.SetUseOIT(False)  # which would average them in any order
                    plotter.add_mesh(
                        glass(sheer, camera.axes[2]), scalars="colours", rgb=True, ambient=0.35,
                        diffuse=0.7, interpolation="phong", reset_camera=False, render=False,
                        **GLOSS,
                    )  # fmt: skip
                _look(plotter, camera)
                plotter.render()  # or the screenshot would be of the panel before
                image = plotter.screenshot(return_img=True)
                images.append(Image(image, camera, _label_spots(plotter, scene, panel)))
        finally:
            plotter.close()
    return images


def open_window(scene: Scene) -> None:
    """Open a window in which the panels turn together."""
    rows, columns = scene.grid
    with opengl():
        plotter = pv.Plotter(shape=(rows, columns), border=False, title="femwalk")
        for number, panel in enumerate(scene.panels):
            plotter.subplot(*divmod(number, columns))
            plotter.enable_depth_peeling(8)
            _add_annotated(plotter, scene, panel, np.array)
            _look(plotter, aim(scene, panel, plotter.renderer.GetTiledAspectRatio()))
        plotter.link_views()
        plotter.show()


def add_to(plotter: Any, scene: Scene) -> None:
    """Draw into a user's plotter, in the mesh's own coordinates, from its active subplot on."""
    if not isinstance(plotter, pv.BasePlotter):
        raise InputError(f"plotter must be a pyvista.Plotter; got {type(plotter).__name__}.")
    scene, views = replace(scene, earthly=False), plotter.renderers  # nothing is mirrored there
    first, count = views.active_index, len(scene.panels)
    if first + count > len(views):
        raise InputError(
            f"the picture has {count} panels, and the plotter room for {len(views) - first}. Use "
            f"pyvista.Plotter(shape={scene.grid}), or draw one, as in result.psi[-1].plot(...)."
        )
    for number, panel in [*enumerate(scene.panels, first)][::-1]:  # to end on the first
        plotter.subplot(*np.atleast_1d(views.index_to_loc(number)))
        _add_annotated(plotter, scene, panel, scene.unplaced)
        if not plotter.camera_set or scene.style.camera is not None:
            axes = aim(scene, panel, 1).axes
            plotter.view_vector(axes[2], axes[1], render=False)
            plotter.camera.zoom(scene.style.zoom)


def _add_annotated(
    plotter: Any, scene: Scene, panel: Panel, move: Callable[[np.ndarray], np.ndarray]
) -> None:
    _add(plotter, scene, panel, [*body(scene, panel), *markers(scene, panel)], move, 1)
    if panel.values is not None and scene.style.mode != "shells":
        scale, colours = panel.scale, colour_map(scene, panel)
        table = pv.LookupTable(colours, scalar_range=(scale.low, scale.high), log_scale=scale.log)
        mapper = pv.DataSetMapper(pv.PolyData())
        mapper.lookup_table = table
        # VTK takes bars for the borders of a table, and drops them.
        title = re.sub(r"^\|(.+)\|$", r"norm of \1", panel.label).translate(SPELLED)
        while title in plotter.scalar_bars:  # bars of one name would be merged
            title += " "
        sizes = {"title_font_size": 14, "label_font_size": 12}
        plotter.add_scalar_bar(title, mapper=mapper, n_labels=4, fmt="%.2g", **sizes)
    if panel.sources is not None:
        spots = move(scene.placed(panel.sources))
        plotter.add_points(spots, color=SOURCE_COLOUR, point_size=12, render_points_as_spheres=True)
        plotter.add_point_labels(
            spots, ["source"] * len(spots), font_size=11, show_points=False, always_visible=True,
            shape_color=SOURCE_COLOUR, justification_horizontal="left",
            justification_vertical="bottom",
        )  # fmt: skip
    if names := scene.names if panel.names is None else panel.names:
        spots = move(scene.placed(np.array(list(map(scene.middle_of, names.values())))))
        plotter.add_point_labels(spots, list(names), font_size=11, always_visible=True)
    plotter.add_text((panel.title or scene.heading).translate(SPELLED), font_size=9, color=INK)


def _add(
    plotter: Any,
    scene: Scene,
    panel: Panel,
    layers: list[Layer],
    move: Callable[[np.ndarray], np.ndarray],
    thickness: float,
) -> None:
    colours = colour_map(scene, panel)
    for layer in layers:
        if not len(layer.cells):
            continue
        corners = layer.cells.shape[1]
        cells = np.c_[np.full(len(layer.cells), corners), layer.cells]
        kind: dict[str, Any] = {("verts", "lines", "faces")[corners - 1]: cells}
        data = pv.PolyData(move(layer.points), **kind)
        paint: dict[str, Any] = {"color": layer.colour}
        if layer.tones is not None:
            data.point_data["tones"] = layer.tones
            paint = {"scalars": "tones", "cmap": colours, "clim": (0, 1), "nan_color": NO_VALUE}
        smooth = layer.lit and not layer.edges
        actor = plotter.add_mesh(
            data, opacity=layer.opacity, lighting=layer.lit, smooth_shading=smooth,
            split_sharp_edges=smooth, feature_angle=SHARP, ambient=layer.ambient * layer.lit,
            diffuse=1.05 - layer.ambient if layer.lit else 1,
            show_edges=layer.edges, edge_color=INK,
            edge_opacity=0.4 if layer.lit else 1, point_size=layer.width * thickness,
            line_width=1 if layer.edges else layer.width * thickness, show_scalar_bar=False,
            reset_camera=False, render=False, **paint,
        )  # fmt: skip
        if corners == 2 and scene.cells.shape[1] == 3:  # or the surface would hide half of it
            actor.mapper.SetResolveCoincidentTopologyToPolygonOffset()
            actor.mapper.SetRelativeCoincidentTopologyLineOffsetParameters(0, -400)
    if scene.style.mode == "volume" and panel.values is not None:
        cloud = voxels(scene, panel, VOXELS)
        origin, far = move(np.array([cloud.origin, np.add(cloud.origin, cloud.spacing)]))
        cloud.origin, cloud.spacing = origin, far - origin
        tones = np.linspace(0, 1, 256)
        strength = np.abs(2 * tones - 1) if panel.scale.signed else tones
        cloud["tones"] = np.where(cloud["tones"] < 0, panel.scale.signed / 2, cloud["tones"])
        plotter.add_volume(
            cloud, scalars="tones", cmap=colours, clim=(0, 1), show_scalar_bar=False,
            opacity=255 * np.minimum(4 * strength, 1) ** 2, reset_camera=False,
            render=False, opacity_unit_distance=cloud.length / 10,
            blending="composite" if panel.scale.signed else "maximum",
        ).prop.interpolation_type = "linear"  # fmt: skip


def _look(plotter: Any, camera: Camera) -> None:
    _, up, towards = camera.axes
    plotter.camera_position = [tuple(camera.middle + 4 * towards), tuple(camera.middle), tuple(up)]
    plotter.camera.enable_parallel_projection()
    plotter.camera.parallel_scale = camera.reach
    plotter.camera.clipping_range = (2, 6)


def _label_spots(plotter: Any, scene: Scene, panel: Panel) -> dict[str, tuple[int, int]]:
    """Draw each part in a flat colour that spells its number, and see where it shows."""
    if scene.style.mode not in ("skin", None) or not panel.names:
        return {}
    plotter.clear_actors()
    for number, facets in named_faces(scene, panel):
        faces, code = to_grid(scene.placed_points, facets), [*divmod(number + 1, 256), 0]
        plotter.add_mesh(faces, color=code, lighting=False, reset_camera=False)
    plotter.render()
    seen = plotter.screenshot(return_img=True)[::3, ::3].astype(int) @ [256, 1, 1 << 16] - 1
    spots = {}
    for number, name in enumerate(panel.names):
        depth = ndimage.distance_transform_edt(np.pad(seen == number, 1))[1:-1, 1:-1]
        if depth.max() > 1.5:  # thinner streaks are the blending of two other colours
            row, column = np.unravel_index(depth.argmax(), depth.shape)
            spots[name] = (3 * int(column), 3 * int(row))
    return spots
