"""What a picture shows."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

MOST_PANELS = 12
# A field that dips less than this share of its peak below zero has noise there, not a sign.
SIGNED = 0.2


def spread_out(count: int, most: int = MOST_PANELS) -> np.ndarray:
    """At most `most` of `count` indices, evenly spaced from the first to the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


class Panel(NamedTuple):
    """One field, or None for the bare mesh, and the points to mark as its sources.

    Values are given at nodes, in cells, or `(cells, corners)` at the corners of each cell.
    """

    values: np.ndarray | None
    title: str = ""
    sources: np.ndarray | None = None
    side: int = 1  # −1 shows a solid from behind
    # The range of a field such as a temperature, whose level matters and not where most of it is.
    levels: tuple[float, float] | None = None
    paths: np.ndarray | None = None  # (n, m, D), with NaN after each one's end

    @property
    def limits(self) -> tuple[float, float]:
        """The values at the ends of the colour map. The first is below zero for a signed field."""
        if self.levels is not None and 0 < self.levels[0] < self.levels[1] * (1 - 1e-4):
            return self.levels
        finite = np.zeros(1) if self.values is None else self.values[np.isfinite(self.values)]
        finite = finite if self.levels is None else np.array(self.levels)
        low, high = float(finite.min(initial=0)), float(finite.max(initial=0))
        if -low > SIGNED * high:
            return -max(high, -low), max(high, -low)
        return 0.0, high or 1.0


@dataclass(frozen=True, eq=False)
class Scene:
    """Panels on one mesh.

    `walls` are the facets on its border, `scales` gives the axes their true proportions, and
    `volumes` is the measure round each node. `fields` counts those shown and those left out.
    `names` has the facets of walls to pick out.
    """

    points: np.ndarray
    cells: np.ndarray
    walls: np.ndarray
    scales: np.ndarray
    volumes: np.ndarray
    axis_names: tuple[str, ...]
    panels: list[Panel] = field(default_factory=lambda: [Panel(None)])
    fields: int = 1
    columns: int | None = None
    label: str = ""
    title: str = ""
    on_cells: bool = False
    samples: np.ndarray | None = None
    borders: np.ndarray | None = None
    names: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def heading(self) -> str:
        """The title over all panels."""
        shown = len(self.panels)
        return self.title or (f"{shown} of {self.fields:,} fields" if shown < self.fields else "")

    @cached_property
    def bounds(self) -> np.ndarray:
        """The corners `(2, D)` of the mesh's bounding box."""
        return np.array([self.points.min(axis=0), self.points.max(axis=0)])

    @cached_property
    def extents(self) -> np.ndarray:
        """The true sides of the bounding box; the longest is 1."""
        extents = np.ptp(self.bounds, axis=0) * self.scales
        return extents / extents.max()

    @property
    def grid(self) -> tuple[int, int]:
        """The rows and columns of panels."""
        count = len(self.panels)
        columns = self.columns or {1: 1, 2: 2, 4: 2}.get(count, 3 if count <= 9 else 4)
        if self.columns is None and len(self.extents) == 2 and self.extents[1] < 0.4:
            columns = 1 if count <= 3 or self.extents[1] < 0.15 else 2
        return -(-count // columns), columns

    def placed(self, points: np.ndarray) -> np.ndarray:
        """`points` in 3D, centred and at unit size, since OpenGL has single precision."""
        factors = self.scales / (np.ptp(self.bounds, axis=0) * self.scales).max()
        centred = (points - self.bounds.mean(axis=0)) * factors
        return np.pad(centred, ((0, 0), (0, 3 - points.shape[1])))


@dataclass(frozen=True, eq=False)
class Dots:
    """`(m, 2)` points with `values`: numbers, or with `names` the number of a group, or −1.

    `ground` is a plane mesh under them, whose cells may belong to `zones` of those groups.
    """

    points: np.ndarray
    values: np.ndarray
    axis_names: tuple[str, ...]
    title: str = ""
    label: str = ""
    names: list[str] | None = None
    ringed: np.ndarray | None = None
    aspect: float | None = 1.0
    ground: Scene | None = None
    zones: np.ndarray | None = None
