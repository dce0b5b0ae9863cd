"""A page of panels, with the colour bars and the legend that PyVista's images lack."""

import textwrap
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from femwalk.errors import InputError
from femwalk.view.colours import SAMPLE_COLOUR, colour_map, shell_key
from femwalk.view.page.curves import compose_curves, log_ticks
from femwalk.view.page.dots import compose_dots
from femwalk.view.page.labels import draw_view
from femwalk.view.page.pixels import painted
from femwalk.view.page.plane import MARGIN, draw_map, rasterise
from femwalk.view.scale import UNSEEN
from femwalk.view.scene import Dots, Panel, Scene
from femwalk.view.spatial.camera import reaches
from femwalk.view.style import LARGEST_PAGE, Style

# The longer side of a panel, in inches, by the number of columns.
PANEL_SIDE = {1: 6.0, 2: 4.4}
SMALL_PANEL_SIDE = 3.5
LONG_PANEL_SIDE = 9.0
# Room in inches for the labels of axes, a colour bar, a title or the legend, and the least panel.
LEFT, DIGIT, BOTTOM, BAR, LINE, LEAST = 0.35, 0.07, 0.5, 1.0, 0.3, 0.9
# For a title: the room for each further line, and for a letter.
MORE_LINES, LETTER = 0.2, 0.09
# The legend needs a page this wide.
NARROWEST = 4.5
# PyVista draws at this multiple of the final resolution, which smooths the edges.
OVERSAMPLING = 1.5


def compose(scene: Scene | Dots, figure: Figure) -> None:
    """Draw a `scene`, which has its defaults, on an empty figure."""
    if isinstance(scene, Dots):
        figure.set_dpi(Style.dpi)
        compose_dots(scene, figure)
        return
    figure.set_dpi(scene.style.dpi)
    colour_map(scene, scene.panels[0])  # an unknown one is refused before any work
    if len(scene.extents) == 1:
        compose_curves(scene, figure)
    else:
        _panels(scene, figure)


def _layout(scene: Scene, barred: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """In inches: the page, the lower left corner of the panels, their spacing, and their size."""
    (rows, columns), plane, size = scene.grid, len(scene.extents) == 2, scene.style.size
    shape = np.maximum(scene.extents, 1e-3) + 2 * MARGIN
    if not plane:
        width, height = reaches(scene, scene.panels[0], scene.boxed)
        shape = np.array([1, np.clip(height / width, 0.65, 1.1)])
    left = LEFT + DIGIT * (len(f"{np.abs(scene.bounds[:, 1]).max():.0f}"[:8]) + 3)
    corner = np.array([left, BOTTOM + LINE] if plane and scene.boxed else [0.15, LINE])
    heading = _heading(scene)
    top = (LINE + MORE_LINES * heading.count("\n")) * bool(heading) + 0.05
    fixed = corner + np.array([0.1 if barred else 0.25, top])
    gaps, counts = np.array([BAR if barred else 0.1, LINE]), np.array([columns, rows])
    if size is not None:
        side = (((size - fixed) / counts - gaps) / shape).min()
        if side < LEAST / 2:
            raise InputError(
                f"size leaves no room for {len(scene.panels)} panels and their labels. Make it "
                "larger, or give fewer columns."
            )
    elif shape[1] < 0.19 and columns == 1:
        side = LONG_PANEL_SIDE
    else:
        side = PANEL_SIDE.get(columns, SMALL_PANEL_SIDE)
    slot = np.maximum(shape * side, LEAST if size is None else 0) + gaps
    needed = fixed + slot * counts
    page = np.maximum(needed, [NARROWEST, 0]) if size is None else size
    page = np.where(np.isfinite(page), page, needed)
    return page, corner + (page - needed + slot - gaps - shape * side) / 2, slot, shape * side


def _heading(scene: Scene) -> str:
    """The title, in lines that fit the page."""
    width = NARROWEST + 2 if scene.style.size is None else scene.style.size[0]
    letters = max(int(width / LETTER), 10)
    return "\n".join(textwrap.fill(line, letters) for line in scene.heading.splitlines())


def _images(scene: Scene, inches: np.ndarray) -> list[Any]:
    plane = len(scene.extents) == 2
    if plane and scene.cells.shape[1] == 2:
        return [None] * len(scene.panels)
    if plane:
        inches = np.maximum(scene.extents, 1e-3) * inches.max() / (1 + 2 * MARGIN)
    # In the plane, a line covers the jagged edge.
    smooth = plane and scene.panels[0].values is not None and not scene.on_cells
    pixels = inches * scene.style.dpi * (min(OVERSAMPLING, 1) if smooth else OVERSAMPLING)
    width, height = np.maximum((pixels * min(1, LARGEST_PAGE / 2 / pixels.max())).round(), 2)
    size = (int(width), int(height))
    if plane and scene.panels[0].values is not None:
        return painted(scene, scene.panels, size)
    if plane:
        return [rasterise(scene, panel, size) for panel in scene.panels]
    from femwalk.view.spatial.render import render  # PyVista is slow to import

    return render(scene, size)


def _panels(scene: Scene, figure: Figure) -> None:
    (rows, columns), first = scene.grid, scene.panels[0]
    barred = first.values is not None and scene.style.mode != "shells"
    page, corner, slot, inches = _layout(scene, barred)
    if page.max() * scene.style.dpi > LARGEST_PAGE:
        raise InputError(f"the picture would be over {LARGEST_PAGE:,} pixels. Lower its dpi.")
    figure.set_size_inches(*page)
    mixed = len({panel.label for panel in scene.panels}) > 1
    handles: dict[Any, Any] = {}
    images = _images(scene, inches)
    for number, (panel, image) in enumerate(zip(scene.panels, images, strict=True)):
        row, column = divmod(number, columns)
        place = corner + slot * [column, rows - 1 - row]
        axes = figure.add_axes((*(place / page), *(inches / page)))
        named = panel.label.partition(" (")[0] * (mixed and not barred)
        title = ", ".join(filter(None, (named, panel.title)))
        axes.set_title(title, size=10, y=1, parse_math=False)  # with no y, ticks are measured
        if len(scene.extents) == 2:
            draw_map(scene, panel, axes, image, column == 0, number + columns >= len(scene.panels))
        else:
            alike = (i for p, i in zip(scene.panels, images, strict=True) if p.names is panel.names)
            draw_view(scene, panel, axes, image, {name for each in alike for name in each.labels})
        if barred:
            last = column == columns - 1 or number == len(scene.panels) - 1
            _colour_bar(scene, panel, axes, inches, mixed or last)
        if scene.samples is not None and len(scene.samples):  # larger than in the picture
            axes.scatter([], [], s=7, c=SAMPLE_COLOUR, lw=0, label="samples")
        handles |= {each.get_label(): each for each in axes.get_legend_handles_labels()[0]}
    if first.values is not None and not barred:
        for colour, opacity, words in shell_key(scene, first):
            handles[words] = Patch(color=colour, alpha=opacity, lw=0, label=words)
    if handles:
        figure.legend(
            handles=handles.values(), loc="lower center", ncols=6, frameon=False, columnspacing=1.2,
            fontsize=9 if page[0] >= NARROWEST else 7, handletextpad=0.4, handlelength=1.4,
        )  # fmt: skip
        for text in figure.legends[0].get_texts():
            text.set_parse_math(False)
    if scene.heading:
        figure.suptitle(_heading(scene), y=1 - 0.08 / page[1], fontsize=11, parse_math=False)


def passed_ends(panel: Panel) -> str:
    """Which ends of its scale a singular field goes beyond, in Matplotlib's words."""
    if not panel.singular or panel.values is None:
        return "neither"
    low, high, log = panel.scale
    under = not log and (panel.values < low - UNSEEN * (high - low)).any()
    return ("neither", "min", "max", "both")[int(under) + 2 * int((panel.values > high).any())]


def _colour_bar(scene: Scene, panel: Panel, axes: Axes, inches: np.ndarray, labelled: bool) -> None:
    (width, height), scale = inches, panel.scale
    share = max(0.8 if len(scene.extents) == 2 else 0.65, 0.9 * LEAST / height)
    place = axes.inset_axes((1 + 0.1 / width, (1 - share) / 2, 0.11 / width, share))
    norm = (LogNorm if scale.log else Normalize)(scale.low, scale.high)
    colours = ScalarMappable(norm, colour_map(scene, panel))
    text = None if scale.log else scale.text
    bar = axes.figure.colorbar(colours, cax=place, format=text, extend=passed_ends(panel))
    if scale.log:
        log_ticks(place.yaxis, scale)
    else:
        bar.locator = MaxNLocator(5, steps=[1, 2, 2.5, 5, 10])
    bar.outline.set_linewidth(0.4)
    place.tick_params(labelsize=8, which="both")
    if labelled:
        bar.set_label(panel.label, fontsize=9, parse_math=False)
