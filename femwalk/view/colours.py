"""The colours of all pictures."""

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import Colormap, ListedColormap

from femwalk.view.scene import Panel

# Perceptually uniform, and from pale to dark, so that a field stands out on paper and the domain
# still shows where the field is zero. The near-black end would hide detail and outlines.
SEQUENTIAL = ListedColormap(colormaps["magma_r"](np.linspace(0, 0.82, 256)))
DIVERGING = colormaps["RdBu_r"]
# In a volume: the share of the field inside each shell, its place on the colour map, its opacity.
SHELLS = ((0.5, 0.8, 0.95), (0.9, 0.45, 0.35), (0.99, 0.17, 0.2))
SOURCE_COLOUR, INK = "#00d0e8", "#303030"
SAMPLE_COLOUR, MESH_COLOUR = "#146c60", "#dfe8f0"


PATH_COLOUR = "#12a5c9"


def colour_map(panel: Panel) -> Colormap:
    """The map that suits the panel's values."""
    return DIVERGING if panel.limits[0] < 0 else SEQUENTIAL


def wall_colour(number: int) -> tuple[float, ...]:
    """One of twenty distinct colours, the ten strong ones first."""
    return tuple(colormaps["tab20"](2 * number % 20 + number // 10 % 2)[:3])
