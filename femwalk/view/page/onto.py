"""A scene in the user's own Matplotlib axes, whose looks and limits stay theirs."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm, Normalize

from femwalk.errors import InputError
from femwalk.view.colours import colour_map
from femwalk.view.page.curves import draw_chart
from femwalk.view.page.figure import passed_ends
from femwalk.view.page.plane import draw_marks, paint, tags_of
from femwalk.view.page.tags import draw_tags
from femwalk.view.scene import Panel, Scene


def draw_onto(scene: Scene) -> Any:
    """Draw each panel in one of the style's axes, or all curves in one, and give those back."""
    given, panels = scene.style.ax, scene.panels
    every = list(np.ravel(np.array(given, object)))
    if not all(isinstance(each, Axes) for each in every):
        raise InputError(f"ax must be Matplotlib's axes, or an array of them; got {given!r}.")
    if len(scene.extents) == 3:
        raise InputError("ax is for pictures in 1D and 2D. In 3D, give a PyVista plotter.")
    together = len(scene.extents) == 1 and len(every) == 1
    if len(every) != len(panels) and not together:
        raise InputError(
            f"this picture has {len(panels)} panels, and ax has {len(every)}. Give axes for each, "
            "or index the field."
        )
    for axes, own in zip(every, [panels] if together else [[each] for each in panels], strict=True):
        names = scene.axis_names
        if len(names) == 1:
            draw_chart(scene, own, axes)
            names = (*names, scene.style.label or own[0].label)
        else:
            _map(scene, own[0], axes)
        for axis, name in zip((axes.xaxis, axes.yaxis), names, strict=True):
            axis.set_label_text(axis.get_label_text() or name, parse_math=False)
        if title := scene.style.title or (own[0].title * (not together) * (not axes.get_title())):
            axes.set_title(title, parse_math=False)
        if scene.style.axes is False:
            axes.set_axis_off()
    return given


def _map(scene: Scene, panel: Panel, axes: Axes) -> None:
    before = len(axes.collections)
    if scene.cells.shape[1] == 3:
        paint(scene, panel, axes, scene.points)
    for each in axes.collections[before:]:  # a PDF or an SVG would hold every triangle
        each.set_rasterized(True)
    draw_marks(scene, panel, axes)
    axes.update_datalim(scene.bounds)
    axes.autoscale_view()
    if panel.values is not None and scene.style.colorbar:
        norm = (LogNorm if panel.scale.log else Normalize)(panel.scale.low, panel.scale.high)
        colours = ScalarMappable(norm, colour_map(scene, panel))
        bar = axes.figure.colorbar(colours, ax=axes, shrink=0.8, extend=passed_ends(panel))
        bar.set_label(panel.label, parse_math=False)
    draw_tags(axes, list(tags_of(scene)))
