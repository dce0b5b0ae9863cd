"""Cutting cells along the jumps in a raster, a rule or a function, which no mesher is told of."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from femwalk.errors import muted
from femwalk.fem.problem.medium import Coefficients, Medium
from femwalk.fem.space.quadrature import CHUNK, Quadrature
from femwalk.fem.space.space import Space
from femwalk.geometry.mesh.mapped import MappedCells
from femwalk.geometry.mesh.mesh import mesh_of
from femwalk.geometry.mesh.triangulation import Triangulation

# Cells are cut along all jumps of the least of these factors that crosses few enough edges, …
FACTORS = (1.2, 4.0, 30.0)
# … which is this share of them. More, and they are no borders, but the grain of the medium.
FEW = {1: 1.0, 2: 0.15, 3: 0.4}
# Edges are searched at about so many points in all, and each at a number within these bounds.
SEARCHED, LEAST, MOST = 600_000, 24, 256
# A jump is then found to one part in 2^this of a step.
HALVINGS = 24
# An edge that crosses a barrier gets a corner inside it first, up to so many times.
BARRIERS = 3
# Points go this far into their cell, so that those of an edge along a jump are all on one side.
INWARDS = 1e-7
# A cut follows a jump if it strays by less than this share of the cell's height.
STRAY = 0.005
# Where it does not, cells are halved up to so many times.
ROUNDS = 4

# Takes cells, some of their rows, and places `(m, q, corners)` in those, to logarithms `(k, m, q)`.
Levels = Callable[[MappedCells, np.ndarray, np.ndarray], np.ndarray]


class MediumLevels:
    """The `Levels` of w and κ, on any pieces of a `first` mesh."""

    def __init__(self, medium: Medium, first: Triangulation) -> None:
        self._medium, self._first = medium, first

    @cached_property
    def _found(self) -> Coefficients:
        with muted():  # whatever there is to say is said of the final mesh
            return self._medium.on(Space(mesh_of(self._first)), sketch=True)

    @property
    def unresolved(self) -> bool:
        """Whether they may jump within cells."""
        return self._found.unresolved

    def __call__(self, cells: MappedCells, rows: np.ndarray, places: np.ndarray) -> np.ndarray:
        places = (1 - INWARDS) * places + INWARDS / places.shape[-1]
        weights, points = cells.in_roots(rows, places), cells.points(rows, places)
        roots = cells.roots[rows].repeat(weights.shape[1])
        weights, exact = weights.reshape(len(roots), 1, -1), points.reshape(len(roots), -1)
        with np.errstate(all="ignore"):
            values = np.log(
                self._found.at(Quadrature(self._first, roots, weights, exact=exact))[1:]
            )
        return np.clip(values, -700, 700).reshape(2, *points.shape[:2])


def levels_of(test: Callable[[np.ndarray], np.ndarray]) -> Levels:
    """Those that jump by more than any factor where a `test` on points changes its answer."""

    def levels(cells: MappedCells, rows: np.ndarray, places: np.ndarray) -> np.ndarray:
        points = cells.points(rows, places)
        return 1e4 * test(points.reshape(-1, points.shape[2])).reshape(1, *points.shape[:2])

    return levels


class Jumps(NamedTuple):
    """In the order of their `edges`, and along each: after what `shares` of it, and how large."""

    edges: np.ndarray
    shares: np.ndarray
    sizes: np.ndarray


def cut_along(
    cells: MappedCells, levels: list[Levels], fits: Callable[[MappedCells], bool], finer: bool
) -> tuple[MappedCells, np.ndarray]:
    """`cells` cut along the jumps of `levels`, and which of them were.

    Where a jump is curved they are halved first, so long as the result `fits`, and once more if
    they are to be `finer`.
    """
    cells, count = cells.renewed(), len(cells.cells)
    steps = int(np.clip(SEARCHED // len(cells.edges.ends), LEAST, MOST))
    jumps = _search(cells, levels, np.ones(count, bool), np.log(FACTORS[0]), steps)
    for least in (*np.log(FACTORS), 1e3):
        crossed = np.unique(jumps.edges[jumps.sizes > least])
        if len(crossed) <= max(FEW[cells.dim] * len(cells.edges.ends), LEAST):
            break
    met = np.isin(cells.edges.of, crossed).sum(axis=1) > 0
    if not met.any():
        return cells, met

    def attempt(whole: MappedCells) -> MappedCells:
        return _cut(whole.renewed(), levels, met[whole.parents], least, max(steps // 2, LEAST))

    def halved(whole: MappedCells, chosen: np.ndarray) -> MappedCells:
        return whole.finer(np.where(chosen, 0.6 * whole.sizes, np.inf))

    cut = attempt(cells)
    for _ in range(ROUNDS):
        strays = _strays(cut, levels, np.flatnonzero(met[cells.parents][cut.parents]), least)
        if not len(strays):
            break
        smaller = halved(cells, np.isin(np.arange(len(cells.cells)), cut.parents[strays]))
        if not (fits(smaller) and fits(better := attempt(smaller))):
            break
        cells, cut = smaller, better
    if finer:
        cut = attempt(cells := halved(cells, np.bincount(cut.parents) > 1))
    return replace(cut, parents=cells.parents[cut.parents]), met


def _cut(
    cells: MappedCells, levels: list[Levels], near: np.ndarray, least: float, steps: int
) -> MappedCells:
    """Once no edge crosses two jumps, the new edges of a cut cross none."""
    for round in range(BARRIERS + 1):
        edges, shares, _ = _search(cells, levels, near[cells.parents], least, steps)
        chosen, first, counts = np.unique(edges, return_index=True, return_counts=True)
        if round == BARRIERS or counts.max(initial=0) < 2:
            break
        chosen, first = chosen[counts > 1], first[counts > 1]
        cells = cells.split(chosen, (shares[first] + shares[first + 1]) / 2)
    order = np.argsort(-cells.lengths[chosen], kind="stable")
    return cells.split(chosen[order], shares[first][order])


def _search(
    cells: MappedCells, levels: list[Levels], near: np.ndarray, least: float, steps: int
) -> Jumps:
    """The jumps of over `least` on the edges of the cells that are `near`."""
    edges, corners = cells.edges, np.eye(cells.dim + 1)

    def at(rows: np.ndarray, shares: np.ndarray) -> np.ndarray:
        start, end = corners[edges.corners[rows].T, None]
        places = start + shares[..., None] * (end - start)
        return np.concatenate([each(cells, edges.cell[rows], places) for each in levels])

    def apart(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.abs(first - second).max(axis=0)

    every, grid, found = np.unique(edges.of[near]), (np.arange(steps) + 0.5) / steps, []
    for rows in np.split(every, range(CHUNK // 4 // steps, len(every), CHUNK // 4 // steps)):
        values = at(rows, grid[None])
        row, step = np.nonzero(apart(values[..., 1:], values[..., :-1]) > least)
        found.append((rows[row], grid[step], values[:, row, step].T, values[:, row, step + 1].T))
    rows, shares, before, after = (np.concatenate(each).T for each in zip(*found, strict=True))
    for halving in range(1, HALVINGS + 1) if len(rows) else ():
        middle = at(rows, shares[:, None] + 0.5**halving / steps)[..., 0]
        later = apart(middle, after) > apart(before, middle)
        before, after = np.where(later, middle, before), np.where(later, after, middle)
        shares = shares + later * 0.5**halving / steps
    real = (sizes := apart(before, after)) > least  # and not merely steep
    return Jumps(rows[real], shares[real], sizes[real])


def _strays(cells: MappedCells, levels: list[Levels], rows: np.ndarray, least: float) -> np.ndarray:
    """Those of some cells in which a jump lies between the middle of a facet and just inside it."""
    corners = np.eye(cells.dim + 1)
    heights = np.array([STRAY, 0.2])[:, None, None]
    places = (heights * corners + (1 - heights) * (1 - corners) / cells.dim).reshape(
        -1, len(corners)
    )
    values = np.concatenate([each(cells, rows, places[None]) for each in levels])
    return rows[np.abs(np.subtract(*np.split(values, 2, axis=2))).max(axis=(0, 2)) > least]
