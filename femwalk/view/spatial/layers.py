"""Dots, lines and triangles in space, which PyVista and a browser both can draw."""

from typing import Any, NamedTuple

import numpy as np

from femwalk.view.colours import INK


class Layer(NamedTuple):
    """Cells of 1, 2 or 3 placed points, with one `colour` or with `tones` at the points."""

    points: np.ndarray
    cells: np.ndarray
    tones: np.ndarray | None = None
    colour: Any = INK
    opacity: float = 1.0
    width: float = 1.5
    lit: bool = False
    edges: bool = False

    @property
    def ambient(self) -> float:
        """The share of its colour that needs no light. Tones must stay near to the colour bar's."""
        return 1.0 if not self.lit else 0.35 if self.tones is None else 0.55


def line_layer(lines: np.ndarray, **look: Any) -> Layer:
    """The layer of `(m, 2, 3)` lines."""
    return Layer(lines.reshape(-1, 3), np.arange(2 * len(lines)).reshape(-1, 2), **look)


def apart(points: np.ndarray, cells: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each cell with corners of its own, for values that are given in cells or at their corners."""
    corners = np.broadcast_to(values.reshape(len(cells), -1), cells.shape).ravel()
    return points[cells.ravel()], np.arange(cells.size).reshape(cells.shape), corners
