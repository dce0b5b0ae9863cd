"""Shapes on a line."""

from typing import Any

import numpy as np

from femwalk.geometry.shapes.shape import Operation, Shape, nothing_left


class Intervals(Shape):
    """Disjoint intervals, as ascending rows `(start, end)`."""

    dim = 1

    def __init__(self, ends: np.ndarray) -> None:
        self.ends = ends

    @property
    def bounds(self) -> np.ndarray:
        return np.array([[self.ends[0, 0]], [self.ends[-1, 1]]])

    @property
    def measure(self) -> float:
        return float(np.diff(self.ends).sum())

    def contains(self, points: np.ndarray, margin: float = 0.0) -> np.ndarray:
        slack, x = margin * self.extents[0], points[:, 0]
        last = np.searchsorted(self.ends[:, 0] - slack, x, side="right") - 1
        return (last >= 0) & (x <= self.ends[last, 1] + slack)

    def seeds(self) -> np.ndarray:
        return self.ends.reshape(-1, 1)

    def combined(self, other: "Intervals", operation: Operation) -> "Intervals":
        cuts = np.union1d(self.ends, other.ends)
        middles = (cuts[:-1, None] + cuts[1:, None]) / 2
        a, b = self.contains(middles), other.contains(middles)
        kept = {"union": a | b, "intersection": a & b, "difference": a & ~b}[operation]
        if not kept.any():
            raise nothing_left(operation)
        return Intervals(cuts[np.diff(kept, prepend=False, append=False)].reshape(-1, 2))

    def state(self) -> dict[str, Any]:
        return {"kind": "intervals", "ends": self.ends.tolist()}
