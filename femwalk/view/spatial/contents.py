"""The layers of a panel."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from femwalk.view import colours
from femwalk.view.scene import Panel, Scene
from femwalk.view.spatial.arrows import Flow, arrows_on
from femwalk.view.spatial.layers import Layer, apart, line_layer

# Marks lie this far above a plane, so that it does not hide them.
LIFT = np.array([0, 0, 0.01])
# The height of a line's curve beside its length.
CURVE_HEIGHT = 0.5


def body(scene: Scene, panel: Panel) -> Iterator[Layer]:
    """The mesh or the field itself."""
    points, cells, values = scene.placed_points, scene.cells, panel.values
    lit = len(scene.extents) == 3 and cells.shape[1] > 2
    if cells.shape[1] == 4:
        from femwalk.view.spatial.solids import opened  # PyVista is slow to import

        yield from opened(scene, panel)
    elif panel.names:
        from femwalk.view.spatial.solids import named_skin

        yield from named_skin(scene, panel)
    elif values is None:
        colour: Any = colours.MESH_COLOUR if cells.shape[1] == 3 else colours.INK
        yield Layer(
            points, cells, colour=colour, lit=lit, edges=scene.edges and cells.shape[1] == 3
        )
        for number, rows in enumerate(scene.regions.values() if cells.shape[1] == 3 else ()):
            colour = colours.region_colour(scene, number)
            above = points + LIFT / (2 + len(rows) / len(cells) * 100)  # the smallest is on top
            yield Layer(above, cells[rows], colour=colour, edges=scene.edges)
    else:
        if scene.on_cells or values.ndim == 2:
            points, cells, values = apart(points, cells, values)
        tones = panel.scale.tones(values)
        if len(scene.extents) == 1:
            rise = np.nan_to_num(tones)[:, None] * [0, CURVE_HEIGHT, 0]
            yield Layer(points + rise, cells, width=3)
        yield Layer(points, cells, tones, width=6, lit=lit)


def directions(scene: Scene, panel: Panel) -> Iterator[Layer]:
    """The streamlines or arrows of a vector field. Those on the cuts of a solid come with them."""
    if panel.vectors is None or scene.style.mode not in (None, "streamlines"):
        return
    from femwalk.view.spatial.streamlines import in_plane, in_solid  # PyVista is slow to import

    flow, lines = Flow.of(scene, panel), []
    if scene.cells.shape[1] == 4:
        yield from in_solid(scene, panel, flow)
        return
    if (scene.cells.shape[1], len(scene.extents)) == (3, 2):
        lines = list(in_plane(scene, panel, flow))
    # A domain may be too thin for any streamline.
    yield from lines or arrows_on(scene, panel, flow, scene.placed_points, scene.cells)


def markers(scene: Scene, panel: Panel) -> Iterator[Layer]:
    """Outlines, directions, samples and paths."""
    lift = LIFT * (len(scene.extents) < 3)
    yield from (each._replace(points=each.points + lift) for each in directions(scene, panel))
    if scene.cells.shape[1] == 3 and len(scene.extents) == 2:
        yield line_layer(scene.placed_points[scene.walls] + lift)
        if scene.borders is not None and len(scene.borders):
            lines = scene.placed(scene.borders.reshape(-1, 2)).reshape(-1, 2, 3) + lift
            yield line_layer(lines, colour=colours.BORDER_COLOUR, width=1)
    for number, facets in enumerate(scene.names.values() if scene.cells.shape[1] == 3 else ()):
        lines = scene.placed_points[facets] + 2 * lift
        yield line_layer(
            lines, colour=colours.wall_colour(len(panel.names or ()) + number), width=4
        )
    if scene.samples is not None and len(scene.samples):
        dots = scene.placed(scene.samples) + lift
        yield Layer(dots, np.arange(len(dots))[:, None], colour=colours.SAMPLE_COLOUR, width=2.5)
    if panel.paths is not None and len(scene.extents) > 1:
        count, length, width = panel.paths.shape
        places = scene.placed(panel.paths.reshape(-1, width)) + 3 * lift
        starts = np.arange(count * length).reshape(count, length)[:, :-1].ravel()
        steps = np.c_[starts, starts + 1]
        steps = steps[np.isfinite(places[steps]).all(axis=(1, 2))]
        if len(steps):
            places = np.nan_to_num(places)
            yield Layer(places, steps, colour=colours.PATH_COLOUR, width=4 / count**0.3)
