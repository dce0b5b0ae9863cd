"""The colours and marks of all pictures."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.collections import LineCollection
from matplotlib.colors import Colormap, ListedColormap

from femwalk.errors import InputError
from femwalk.view.scene import Panel, Scene

# Perceptually uniform, and from pale to dark, so that a field stands out on paper and the domain
# still shows where the field is zero. The near-black end would hide detail and outlines.
SEQUENTIAL = ListedColormap(colormaps["magma_r"](np.linspace(0, 0.82, 256)))
# Thin tubes would not show in the palest of those.
STRONG = ListedColormap(colormaps["magma_r"](np.linspace(0.18, 0.85, 256)))
DIVERGING = colormaps["RdBu_r"]
# In a volume: the share of the field inside each shell, its place on the colour map, its opacity.
SHELLS = ((0.5, 0.8, 0.95), (0.9, 0.45, 0.35), (0.99, 0.17, 0.2))
SOURCE_COLOUR, INK = "#00d0e8", "#303030"
SAMPLE_COLOUR, MESH_COLOUR = "#146c60", "#dfe8f0"
PATH_COLOUR, BORDER_COLOUR, NO_VALUE = "#12a5c9", "#8a8a8a", "#c8c8c8"
# How bright red, green and blue look, and the brightness below which white shows better than ink.
LUMA, DARK = (0.299, 0.587, 0.114), 0.45
SOURCE_STYLE: dict[str, Any] = {
    "marker": "o", "s": 26, "c": SOURCE_COLOUR, "edgecolors": "black", "linewidths": 0.9,
    "label": "source", "zorder": 5,
}  # fmt: skip
LABEL_STYLE: dict[str, Any] = {
    "ha": "center", "va": "center", "fontsize": 8, "parse_math": False,
    "bbox": {"boxstyle": "round,pad=0.2", "facecolor": "white", "alpha": 0.85, "linewidth": 0},
}  # fmt: skip


def colour_map(scene: Scene, panel: Panel) -> Colormap:
    """The map that was asked for, or the one that suits the panel's values."""
    name = scene.style.cmap
    if name is None and scene.style.mode == "streamlines":
        return STRONG
    if name is None:
        return DIVERGING if panel.scale.signed else SEQUENTIAL
    if not isinstance(name, str) or name not in colormaps:
        raise InputError(f"cmap must name a Matplotlib colour map, as 'viridis'; got {name!r}.")
    return colormaps[name]


def is_dark(scene: Scene, panel: Panel, values: np.ndarray) -> np.ndarray:
    """Whether each of `values` has a colour on which marks must be white."""
    return colour_map(scene, panel)(panel.scale.tones(values))[..., :3] @ LUMA < DARK


def shell_key(scene: Scene, panel: Panel) -> list[tuple[Any, float, str]]:
    """The colour, opacity and words that a legend has for each shell."""
    signed = any(each.scale.signed for each in scene.panels)
    names = dict.fromkeys(each.label.partition(" (")[0] for each in scene.panels)
    whole = (" of " + " or ".join(names)) * any(names) + " (red above zero, blue below)" * signed
    colours = (lambda _: "grey") if signed else colour_map(scene, panel)
    return [
        (colours(tone), (1 + 2 * opacity) / 3, f"{share:.0%}" + whole * (share == SHELLS[0][0]))
        for share, tone, opacity in SHELLS
    ]


def path_lines(paths: np.ndarray) -> LineCollection:
    """`(n, m, 2)` paths, the fainter the more there are."""
    few = len(paths) < 3 and paths.shape[1] < 2000
    width, opacity = (1.4, 1.0) if few else (0.5, 0.75 if len(paths) < 12 else 0.45)
    return LineCollection(list(paths), colors=PATH_COLOUR, lw=width, alpha=opacity, label="paths")


def region_colour(scene: Scene, number: int) -> tuple[float, ...]:
    """A pale colour for a region, beside which the walls stand out."""
    return tuple((1 + each) / 2 for each in wall_colour(len(scene.names) + number))


def wall_colour(number: int) -> tuple[float, ...]:
    """One of twenty distinct colours, the ten strong ones first."""
    return tuple(colormaps["tab20"](2 * number % 20 + number // 10 % 2)[:3])
