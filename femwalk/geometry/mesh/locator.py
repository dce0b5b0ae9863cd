"""Where points lie in a mesh, and why some may have missed it."""

from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from femwalk.errors import InputError
from femwalk.formats.crs import WGS84, reprojection
from femwalk.geometry.cells.search import SimplexSearch
from femwalk.geometry.cells.topology import outer_facets
from femwalk.geometry.frame import Chart, Frame, fits_the_globe
from femwalk.geometry.shapes.shape import ON_THE_WALL, Shape

# A point this near a surface or curve, as a share of its extent, is taken to lie on it.
SNAP = 0.1
TRIED = 1000
# Coordinates this large are those of a map grid, such as UTM.
MAP_GRID = 1e4


class Location(NamedTuple):
    """Each point's cell, −1 outside the mesh, and its weights at that cell's nodes.

    A curved cell needs the `points` themselves too, since those by a wall have been moved onto it.
    """

    cells: np.ndarray
    nodes: np.ndarray
    weights: np.ndarray
    points: np.ndarray | None = None

    def matrix(self, size: int) -> sp.csr_array:
        """The interpolation from `size` nodes to the points. Its rows are also their loads."""
        count, width = self.nodes.shape
        entries = self.weights.ravel(), self.nodes.ravel(), width * np.arange(count + 1)
        return sp.csr_array(entries, shape=(count, size))


class Locator:
    """Finds points in a mesh. Those inside `shape` but just off the mesh go to its nearest wall."""

    def __init__(
        self, points: np.ndarray, cells: np.ndarray, frame: Frame, chart: Chart, shape: Shape | None
    ) -> None:
        self._points, self._cells = chart.forward(points), cells
        self._frame, self._chart, self._shape = frame, chart, shape
        self._search = SimplexSearch(self._points, cells)
        self._embedded = cells.shape[1] <= points.shape[1]

    @cached_property
    def _walls(self) -> tuple[SimplexSearch, np.ndarray, np.ndarray]:
        facets, owners = outer_facets(self._cells)
        return SimplexSearch(self._points, facets), facets, owners

    def locate(self, points: np.ndarray) -> Location:
        """Locate `(m, D)` points. A row that is not finite is outside."""
        points = self._frame.wrapped(points, self._chart.origin[0])
        charted = self._chart.forward(points)
        charted[~(np.abs(charted) < 2).all(axis=1)] = 2  # anywhere beyond the mesh will do
        if self._embedded:
            cells, weights = self._search.nearest(charted, SNAP)
            return Location(cells, self._cells[cells], weights, points)
        cells, weights = self._search.containing(charted)
        missed = np.flatnonzero(cells < 0)
        if len(missed):
            search, facets, owners = self._walls
            reach = ON_THE_WALL
            if self._shape is not None:
                missed = missed[self._shape.contains(points[missed], ON_THE_WALL)]
                reach += 2 * self._search.radii[owners].max()
            walls, shares = search.nearest(charted[missed], reach)
            missed, shares, walls = missed[walls >= 0], shares[walls >= 0], walls[walls >= 0]
            cells[missed] = owners[walls]
            same = self._cells[owners[walls], :, None] == facets[walls, None, :]
            weights[missed] = np.einsum("mcf,mf->mc", same, shares)
        return Location(cells, self._cells[cells], weights, points)

    def nearest(self, points: np.ndarray) -> np.ndarray:
        """The point of the mesh nearest to each of `points`, which lie outside it."""
        search, simplices = (self._search, self._cells) if self._embedded else self._walls[:2]
        charted = self._chart.forward(self._frame.wrapped(points, self._chart.origin[0]))
        found, weights = search.nearest(np.clip(charted, -1e6, 1e6), np.inf)
        return self._chart.back(np.einsum("mk,mkx->mx", weights, self._points[simplices[found]]))


def outside_hint(points: np.ndarray, frame: Frame, locator: Locator, nodes: np.ndarray) -> str:
    """A sentence that begins with a space, or nothing."""
    sample = points[:: max(1, len(points) // TRIED)]

    def inside(points: np.ndarray) -> bool:
        return bool((locator.locate(points).cells >= 0).mean() > 0.5)

    if points.shape[1] < 2 or inside(sample):
        return ""
    swapped = np.c_[sample[:, 1::-1], sample[:, 2:]]
    if inside(swapped):
        return f" Are the axes swapped? {'Longitude' if frame.geographic else 'x'} comes first."
    angular = fits_the_globe(sample).all() or fits_the_globe(swapped).all()
    if frame.geographic and not angular:
        return " They are in another CRS: the domain is in longitude and latitude. Reproject them."
    if angular and frame.crs and not frame.geographic:
        with suppress(InputError):
            projected = reprojection(WGS84, frame.crs)
            if inside(projected(sample)) or inside(projected(swapped)):
                return f" They are longitudes and latitudes. Reproject them to {frame.crs[:40]}."
    if angular and (np.abs(nodes[:, :2]) > MAP_GRID).any(axis=1).all():
        return " They look like longitudes and latitudes, and the domain is in another CRS."
    return ""
