"""Layers of ever smaller cells, where a field is singular or has a thin skin."""

from collections.abc import Callable, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from femwalk.errors import muted
from femwalk.fem.problem.conditions import Condition, Fixed, Robin
from femwalk.fem.problem.targets import Target
from femwalk.fem.problem.walls import assigned
from femwalk.geometry.cells.simplices import lay_flat, upper_inverse
from femwalk.geometry.cells.topology import (
    Adjacency,
    edges_of,
    facets_of,
    find_rows,
    first_of_each,
    row_labels,
)
from femwalk.geometry.mesh.mapped import SHORTEST, MappedCells

# Towards a corner, and towards a slow material's border, each layer is this share of the last.
CORNER_RATIO, SKIN_RATIO = 0.35, 0.25
# Cells of size h and order p at an exponent α leave an error of up to this × (h / p²)^2α.
CORNER_ERROR = 0.3
# Where a wall changes its kind, h counts as this share of the patch, however small that is.
OF_A_PATCH = 0.3
# Materials whose conductivities differ by this factor meet as a wall does.
UNLIKE = 4.0
# A material that is this many times slower than the next has a skin, …
SLOWER = 1e3
# … as thick as a walker gets into it while one on the other side spreads over this, in the chart.
SPREAD = 0.05
# Layers are no thinner than this share of their cell, for the sake of rounding.
THINNEST = 1e-6

# A side of a cell is within the domain, reflects, or holds the field: at a value, or else NaN.
INNER, REFLECTS, HOLDS = 0, 1, 2


class Singular(NamedTuple):
    """Corners, or in a solid edges, as their `nodes`. Each leaves an `error`, at an `exponent`."""

    nodes: np.ndarray
    errors: np.ndarray
    exponents: np.ndarray
    sizes: np.ndarray

    def depths(self, goal: float) -> np.ndarray:
        """The layers that bring each error down to the `goal`."""
        wanted = np.log(np.maximum(self.errors, goal) / goal) / (2 * self.exponents)
        depths = np.minimum(wanted, np.log(self.sizes / SHORTEST)) / -np.log(CORNER_RATIO)
        return np.maximum(np.round(depths), 0).astype(int)


def singular(
    cells: MappedCells,
    order: int,
    walls: Mapping[str, Condition],
    targets: Sequence[Target],
    conduction: np.ndarray,
) -> Singular:
    """Where the field goes as a fractional power of the distance. `conduction` is log κ in cells.

    Between walls at an angle ω that power is π/ω, and half of it if they are of different kinds.
    """
    kinds, values, active = _sides(cells, walls, targets)
    width = cells.dim + 1
    pairs = np.array(list(combinations(range(width), 2)))
    others = np.array([np.delete(np.arange(width), pair) for pair in pairs])
    near = np.zeros(cells.count, bool)
    near[facets_of(cells.cells)[kinds.ravel() != INNER]] = True
    near[_ranges(cells, conduction)[1] > np.log(UNLIKE)] = True
    rows, pair = np.nonzero(near[cells.cells[:, others]].all(axis=2) & active[:, None])
    if not len(rows):
        return Singular(np.empty((0, width - 2), int), *np.empty((3, 0)))
    ridges = cells.cells[rows[:, None], others[pair]]
    labels, sides = row_labels(ridges), (rows[:, None], pairs[pair])
    angles = _angles(cells, rows, np.eye(width)[others[pair]].mean(axis=1), pairs[pair])

    def most(each: np.ndarray) -> np.ndarray:
        found = np.full(labels.max() + 1, -np.inf)
        np.fmax.at(found, labels, np.fmax.reduce(each.reshape(len(labels), -1), axis=1))
        return found

    reflects, holds = (most(1.0 * (kinds[sides] == kind)) > 0 for kind in (REFLECTS, HOLDS))
    whole = np.bincount(labels, angles)
    best = np.bincount(
        labels, angles * (conduction[rows] > most(conduction[rows])[labels] - np.log(UNLIKE))
    )
    within = np.where(best < whole, np.maximum(best, whole - best), np.pi)
    exponents = np.pi / np.where(reflects | holds, whole * (1 + (reflects & holds)), within)
    exponents[most(values[sides]) > -most(-values[sides])] = 0.5  # the held value itself jumps
    sizes, strengths = most(cells.sizes[rows]), np.abs(exponents - np.maximum(exponents.round(), 1))
    shares = np.where(holds & (exponents < 0.6), OF_A_PATCH, sizes) / order**2
    errors = CORNER_ERROR * (2 * strengths) ** 2 * shares ** (2 * exponents)
    return Singular(ridges[first_of_each(labels)], errors, exponents, sizes)


def _sides(
    cells: MappedCells, walls: Mapping[str, Condition], targets: Sequence[Target]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The kind and the value of each side of each cell, and which cells walkers are in."""
    mesh, every, width = cells.mesh, facets_of(cells.cells), cells.dim + 1
    across = Adjacency(cells.cells).across()
    kinds = np.where(across == np.arange(len(across)), REFLECTS, INNER)
    values, active = np.full(len(kinds), np.nan), np.ones(len(cells.cells), bool)
    with muted():
        for _, facets, condition in assigned(mesh, walls):
            if isinstance(condition, Fixed | Robin):
                kinds[own := find_rows(every, facets) >= 0] = HOLDS
                fixed = isinstance(condition, Fixed) and isinstance(condition.value, float)
                values[own] = getattr(condition, "value", np.nan) if fixed else np.nan
    for number, target in reversed(list(enumerate(targets))):
        named, held = target.named(mesh), target.held(mesh, cells.centres)
        inside = [find_rows(cells.cells, rows) >= 0 for rows in named if rows.shape[1] == width]
        stopped = np.any([~active, *inside, *(each for each, _ in held)], axis=0) & active
        rims = [rows for rows in (*named, *(rows for _, rows in held)) if rows.shape[1] < width]
        own = stopped[across // width] | (find_rows(every, np.vstack([every[:0], *rims])) >= 0)
        kinds[own], values[own] = HOLDS, number == 0
        active &= ~stopped
    return kinds.reshape(-1, width), values.reshape(-1, width), active


def _gradients(cells: MappedCells, rows: np.ndarray, places: np.ndarray) -> np.ndarray:
    """At a place in each of some cells, those of its corners' weights: `(m, corners, dim)`."""
    mesh = cells.first
    tangents = cells.tangents(rows, places) * mesh.frame.scales(cells.centres[rows])[:, None]
    if mesh.metric is not None:
        tangents = tangents @ np.linalg.cholesky(mesh.metric[cells.roots[rows]])
    with np.errstate(all="ignore"):  # a cell with two faces on one wall is flat between them
        inverse = upper_inverse(lay_flat(tangents.transpose(1, 2, 0))).transpose(2, 0, 1)
    return np.concatenate([-inverse.sum(axis=1, keepdims=True), inverse], axis=1)


def _angles(
    cells: MappedCells, rows: np.ndarray, places: np.ndarray, pairs: np.ndarray
) -> np.ndarray:
    """The true angles between `pairs` of sides of some cells, at `places` where they meet."""
    first, second = _gradients(cells, rows, places)[np.arange(len(rows)), pairs.T]
    with np.errstate(all="ignore"):
        cosines = -np.vecdot(first, second) / np.sqrt(
            np.vecdot(first, first) * np.vecdot(second, second)
        )
    return np.arccos(np.clip(np.nan_to_num(cosines, nan=-1), -1, 1))


def _ranges(cells: MappedCells, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """At each corner, the greatest of the `values` in its cells, and how far below the least is."""
    high, low = np.full(cells.count, -np.inf), np.full(cells.count, np.inf)
    np.maximum.at(high, cells.cells, values[:, None])
    np.minimum.at(low, cells.cells, values[:, None])
    return high, high - low


def parted(cells: MappedCells, marked: np.ndarray, along: np.ndarray) -> MappedCells:
    """With a corner on each edge between two `marked` ones, but for the edges of those `along`."""
    ends = cells.edges.ends
    kept = edges_of(along).reshape(-1, 2) if along.shape[1] > 1 else ends[:0]
    joining = np.flatnonzero(marked[ends].all(axis=1) & (find_rows(ends, kept) < 0))
    return cells.split(joining[np.argsort(-cells.lengths[joining], kind="stable")])


def round_corners(cells: MappedCells, found: Singular, goal: float) -> MappedCells:
    """`cells` with the layers that bring the error at each corner down to the `goal`."""
    if not (wanted := found.depths(goal)).any():
        return cells
    depths = np.zeros(cells.count, int)
    np.maximum.at(depths, found.nodes, wanted[:, None])
    cells = parted(cells, depths > 0, found.nodes[wanted > 0])
    depths = np.pad(depths, (0, cells.count - len(depths)))
    return cells.layered(depths, np.full(cells.count, CORNER_RATIO), depths == 0)


def with_skins(
    cells: MappedCells, order: int, speeds: Callable[[MappedCells], np.ndarray], most: int
) -> MappedCells:
    """`cells` with up to `most` layers inside any very slow material. `speeds` gives log D."""
    logs = speeds(cells)
    if np.ptp(logs) < np.log(SLOWER):
        return cells
    width, across = cells.dim + 1, Adjacency(cells.cells).across()
    slots = np.flatnonzero((gaps := logs[across // width] - logs.repeat(width)) > np.log(SLOWER))
    if not len(slots):
        return cells
    (rows, sides), facets = np.divmod(slots, width), facets_of(cells.cells)[slots]
    slopes = _gradients(cells, rows, np.full((len(rows), width), 1 / width))[
        np.arange(len(rows)), sides
    ]
    heights = 1 / (np.linalg.norm(slopes, axis=1) * cells.first.chart.length)
    wanted = order / 2 * SPREAD * np.exp(-gaps[slots] / 2)
    # One share for all, so that layers by a curved border stay parallel.
    share = np.clip(np.median(wanted / heights), max(THINNEST, SHORTEST / np.median(heights)), 1)
    if not (depth := min(round(np.log(share) / np.log(SKIN_RATIO)), most)) > 0:
        return cells
    marked = np.isin(np.arange(cells.count), facets)
    cells = parted(cells, marked, facets)
    marked, logs = np.pad(marked, (0, cells.count - len(marked))), speeds(cells)
    fastest = np.where(marked, _ranges(cells, logs)[0], -np.inf)[cells.cells].max(axis=1)
    far = np.isin(np.arange(cells.count), cells.cells[logs < fastest - np.log(SLOWER) / 2])
    return cells.layered(depth * marked, np.full(cells.count, share ** (1 / depth)), far)
