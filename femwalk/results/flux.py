"""The flux of a result."""

import numpy as np

from femwalk.fem.assembly import DiscreteProblem
from femwalk.fem.fields.function import Display, GridFunction
from femwalk.limits import require_memory


def flux_of(
    discrete: DiscreteProblem,
    like: GridFunction,
    phi: np.ndarray,
    times: np.ndarray,
    positive: bool,
) -> GridFunction:
    """That of `phi` `(rows, unknowns)` at each row's time, with the axes and labels of a field.

    It jumps between materials, so each cell has a polynomial of its own.
    """
    discrete.require_whole()
    transport, width = discrete.transport, discrete.mesh.width
    needed = 16.0 * len(phi) * width * discrete.space.elements.size
    require_memory(needed, "the flux", "Take fewer times or sources at once.")
    rows = [transport.flux(row, float(t), positive) for row, t in zip(phi, times, strict=True)]
    values = np.reshape(rows, (*like.values.shape[:-1], width, -1))
    labels = "flux", (*like.axes, "component"), like.times, like.time_unit
    display, shown = Display(overlay=like.display.overlay), like.shown_on or like.space.front
    return GridFunction(transport.calculus.broken, values, *labels, display=display, shown_on=shown)
