"""Samples on a mesh, in folds for cross-validation."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from femwalk.density.parts import CHUNK, Part, Partitions
from femwalk.errors import progress
from femwalk.fem.space.space import Space
from femwalk.geometry.cells.topology import first_of_each
from femwalk.geometry.mesh.curved import CurvedCells
from femwalk.geometry.mesh.locator import Location, Locator
from femwalk.geometry.mesh.mesh import mesh_of
from femwalk.geometry.mesh.triangulation import Triangulation
from femwalk.numerics.lagrange import powers

FOLDS = 5
# Every point trains, but about this many held-out ones are plenty to score.
SCORED = 200_000


@dataclass(frozen=True, eq=False)
class Folds:
    """Points as `loads` on the nodes, `(FOLDS, nodes)`, and a sample of each fold to score with.

    A point's fold follows from its place in the mesh. So repeated points share a fold and cannot
    vouch for each other, and the order of the rows does not matter. `count` is their effective
    number. `lost` counts the points outside, of which `stray` is the first.
    """

    space: Space
    count: float
    loads: np.ndarray
    held_out: list[tuple[sp.csr_array, np.ndarray]]
    lost: int
    stray: np.ndarray

    @classmethod
    def of(cls, space: Space, parts: Partitions) -> "Folds":
        loads, lost, stray, held = np.zeros((FOLDS, space.size)), 0, np.empty(0), []
        shared = space.mesh.locator, space.size, parts.count
        for number, found in enumerate(parts.each(_place, shared)):
            progress("Placing the samples", number / len(parts))
            loads += found.loads
            stray = stray if lost else found.stray
            lost += found.lost
            held += found.held
        matrices, all_folds, all_weights = zip(*held, strict=True)
        matrix, fold = sp.vstack(matrices, format="csr"), np.concatenate(all_folds)
        weights, numbers = np.concatenate(all_weights), np.flatnonzero(loads.sum(axis=1))
        held_out = [(matrix[fold == n], weights[fold == n]) for n in numbers]
        return cls(space, parts.effective, loads, held_out, lost, stray)

    @property
    def mesh(self) -> Triangulation:
        return self.space.mesh

    @property
    def numbers(self) -> np.ndarray:
        """The folds that have points."""
        return np.flatnonzero(self.loads.sum(axis=1))

    def on_corners(self, curved: CurvedCells) -> "Folds":
        """The same on the corners alone, of cells whose nodes these are."""
        shares, first = powers(self.mesh.dim, curved.order), first_of_each(curved.nodes.ravel())
        cells, places = np.divmod(first, len(shares))
        used, corners = np.unique(curved.corners, return_inverse=True)
        corners = corners.reshape(curved.corners.shape)
        rows = Location(cells, corners[cells], shares[places] / curved.order).matrix(len(used))
        flat = curved.linear.points[used], corners, self.mesh.frame
        mesh = Triangulation(*flat, revolved=self.mesh.revolved).under(self.mesh.metric_function)
        held_out = [(matrix @ rows, weights) for matrix, weights in self.held_out]
        return replace(self, space=Space(mesh_of(mesh)), loads=self.loads @ rows, held_out=held_out)

    @cached_property
    def training(self) -> sp.csr_array:
        """For each fold that has points, the load of all the others, scaled to sum 1."""
        others = np.array([np.delete(self.loads, n, axis=0).sum(axis=0) for n in self.numbers])
        return sp.csr_array(others / others.sum(axis=1, keepdims=True))

    def score(self, densities: np.ndarray) -> np.ndarray:
        """The folds' log likelihood `(T,)`, under densities `(folds, T, nodes)` from `training`.

        One point's worth of mass is spread evenly, so that a lone outlier does not decide.
        """
        even = 1 / (self.count * self.mesh.measure)
        scores = [
            weights @ np.log(np.maximum(matrix @ density.T, 0) + even)
            for (matrix, weights), density in zip(self.held_out, densities, strict=True)
        ]
        return np.sum(scores, axis=0)


class _Placed(NamedTuple):
    """What one part adds to `Folds`. `held` has interpolations, folds and weights to score with."""

    loads: np.ndarray
    lost: int
    stray: np.ndarray
    held: list[tuple[sp.csr_array, np.ndarray, np.ndarray]]


def _place(shared: tuple[Locator, int, int], part: Part) -> _Placed:
    (locator, nodes, total), (points, weights) = shared, part
    loads, outside, held = np.zeros(FOLDS * nodes), np.zeros(len(points), bool), []
    for start in range(0, len(points), CHUNK):
        rows = slice(start, start + CHUNK)
        location = locator.locate(points[rows])
        outside[rows] = location.cells < 0
        weight = np.where(outside[rows], 0, weights[rows])
        keys = _hash(location.cells, location.weights)
        if total <= CHUNK:  # few enough to deal out evenly
            keys[weight > 0] = np.unique(keys[weight > 0], return_inverse=True)[1]
        folds = (keys % FOLDS).astype(np.int64)
        slots, shares = folds[:, None] * nodes + location.nodes, location.weights * weight[:, None]
        loads += np.bincount(slots.ravel(), shares.ravel(), FOLDS * nodes)
        scored = (weight > 0) & (keys // FOLDS % -(-total // SCORED) == 0)
        scored = scored if scored.any() else weight > 0
        held.append((location.matrix(nodes)[scored], folds[scored], weight[scored]))
    stray = points[outside][:1].ravel()
    return _Placed(loads.reshape(FOLDS, nodes), int(outside.sum()), stray, held)


def _hash(cells: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """A well-mixed number for each place, which rounding in the coordinates seldom changes."""
    keys = cells.astype(np.uint64)
    for column in np.floor(weights[:, 1:] * 61 + 0.37).astype(np.uint64).T:
        keys = (keys + column) * np.uint64(0x9E3779B97F4A7C15)
        keys ^= keys >> np.uint64(29)
    return keys
