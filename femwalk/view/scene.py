"""What a picture shows."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from femwalk.view.scale import Scale
from femwalk.view.style import Style, direction

MOST_PANELS = 12


def evenly_spaced(count: int, most: int = MOST_PANELS) -> np.ndarray:
    """At most `most` of `count` indices, evenly spaced from the first to the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


class Patch(NamedTuple):
    """Tetrahedra, and the triangles of the `walls`, with `values` at their `points`."""

    points: np.ndarray
    cells: np.ndarray
    walls: np.ndarray
    values: np.ndarray


class Finer(Protocol):
    """A field in a solid that has more detail than its values at the nodes show."""

    def where(self, heights: np.ndarray, above: bool = False) -> Patch:
        """Round where some `heights` at the nodes are 0, with the walls `above`; or all of that."""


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
    label: str = ""  # of its colour bar
    vectors: np.ndarray | None = None  # (nodes, D) in true proportions; `values` are their lengths
    singular: bool = False  # as a flux may be, so that its peak would take all the colours
    # In space, a bare mesh's triangles to pick out by name; the rest is a ghost if it is `sheer`.
    names: dict[str, np.ndarray] | None = None
    sheer: bool = False
    finer: Finer | None = None
    # These two are chosen by `with_defaults`.
    scale: Scale = Scale()
    through: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Scene:
    """Panels on one mesh.

    `walls` are the facets on its border, `scales` gives the axes their true proportions, and
    `volumes` is the measure round each node. `fields` counts those shown and those left out.
    `names` has the facets of walls to pick out, `regions` the cells of regions, and `observed` a
    value for each of `samples`. A bare mesh may be shown without its `edges`.
    An `earthly` scene has a map for its first two axes.
    A frame of a film is `moving`, and one of a turntable is `turned` by an angle.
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
    title: str = ""
    on_cells: bool = False
    samples: np.ndarray | None = None
    borders: np.ndarray | None = None
    names: dict[str, np.ndarray] = field(default_factory=dict)
    regions: dict[str, np.ndarray] = field(default_factory=dict)
    edges: bool = True
    observed: np.ndarray | None = None
    style: Style = field(default_factory=Style)
    upward: str = "z"
    earthly: bool = False
    moving: bool = False
    turned: float | None = None

    @property
    def up(self) -> np.ndarray:
        """The placed direction that is drawn upwards."""
        return self._own_up * self.signs

    @property
    def _own_up(self) -> np.ndarray:
        return direction(self.upward, "up") if self.style.up is None else self.style.up

    @property
    def signs(self) -> np.ndarray:
        """What turns a direction into a placed one. A depth is mirrored, or the map would be."""
        return np.array([1, 1, -1 if self.earthly and self._own_up[2] == -1 else 1])

    @property
    def boxed(self) -> bool:
        """Whether there are axes. They would jump in a turn, and be outside a close view."""
        if self.turned is not None or self.style.zoom > 1:
            return False
        if self.style.axes is not None:
            return self.style.axes
        # A field on a surface with no unit is better served by the room that they take.
        surface = (self.cells.shape[1], len(self.axis_names)) == (3, 3)
        return not surface or self.panels[0].values is None or self.axis_names[0] != "x"

    @property
    def heading(self) -> str:
        """The title over all panels."""
        shown = len(self.panels)
        if self.style.title is not None:
            return self.style.title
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
        asked = self.style.columns or self.columns
        columns = asked or {1: 1, 2: 2, 4: 2}.get(count, 3 if count <= 9 else 4)
        if asked is None and len(self.extents) == 2 and self.extents[1] < 0.4:
            columns = 1 if count <= 3 or self.extents[1] < 0.15 else 2
        return -(-count // columns), min(columns, count)

    @cached_property
    def _factors(self) -> np.ndarray:
        longest = (np.ptp(self.bounds, axis=0) * self.scales).max()
        return self.signs[: len(self.scales)] * self.scales / longest

    def placed(self, points: np.ndarray) -> np.ndarray:
        """`points` in 3D, centred and at unit size, since OpenGL has single precision."""
        centred = (points - self.bounds.mean(axis=0)) * self._factors
        return np.pad(centred, ((0, 0), (0, 3 - points.shape[1])))

    def placed_vectors(self, vectors: np.ndarray) -> np.ndarray:
        """`vectors` in 3D, mirrored as the points are."""
        return np.pad(vectors, ((0, 0), (0, 3 - vectors.shape[1]))) * self.signs

    def unplaced(self, points: np.ndarray) -> np.ndarray:
        """The inverse of `placed`, but still in 3D."""
        missing = (0, 3 - len(self.scales))
        factors = np.pad(self._factors, missing, constant_values=self._factors.max())
        return points / factors + np.pad(self.bounds.mean(axis=0), missing)

    @cached_property
    def placed_points(self) -> np.ndarray:
        return self.placed(self.points)

    def middle_of(self, simplices: np.ndarray) -> np.ndarray:
        """The centre of the one among `simplices` that is nearest to the middle of them all."""
        centres = self.points[simplices].mean(axis=1)
        return centres[np.square((centres - centres.mean(axis=0)) * self.scales).sum(1).argmin()]

    def only(self, panels: list[Panel]) -> "Scene":
        """The scene with just these panels, as one frame of many."""
        return replace(self, panels=panels, fields=len(panels), moving=True)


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


class Overlay(NamedTuple):
    """Sample points, the segments `(m, 2, D)` of region borders, and whether the density jumps."""

    samples: np.ndarray
    borders: np.ndarray
    jumps: bool

    def added_to(self, scene: Scene) -> Scene:
        """`scene` with the samples and borders."""
        return replace(scene, samples=self.samples, borders=self.borders)
