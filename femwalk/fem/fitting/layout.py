"""The cells for a problem, and for what one call adds to it. They can always be made finer."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from femwalk.fem.fitting.jumps import Levels, MediumLevels, cut_along, levels_of
from femwalk.fem.fitting.layers import round_corners, singular, with_skins
from femwalk.fem.fitting.mesher import Mesher
from femwalk.fem.fitting.outflow import against_current
from femwalk.fem.problem.problem import Problem
from femwalk.fem.problem.targets import Target
from femwalk.fem.problem.walls import contacts
from femwalk.fem.space.lagrange import LagrangeSpace
from femwalk.fem.space.space import Space
from femwalk.geometry.exact import Geometry
from femwalk.geometry.mesh.curved import CurvedCells
from femwalk.geometry.mesh.mapped import MappedCells
from femwalk.geometry.mesh.mesh import mesh_of
from femwalk.geometry.mesh.slit import slit
from femwalk.geometry.mesh.triangulation import Triangulation

# Round a spot, an edge may be this share of its distance for each order, up to the whole.
SLOPE = 0.28
# Within this of a spot, in the chart, an error spreads less far than elsewhere.
NEAR = 0.1
# A skin has at most so many layers, and at least so many if it has any.
SKIN_LAYERS = (10, 6, 4, 3, 2)
# Where layers do not fit the budget, their goal is this many times easier, again and again.
EASIER = 3.0
# To see what a rough outline has lost, a mesh follows it this much more closely.
CLOSER = 0.25


class Features(NamedTuple):
    """What one call needs of the cells.

    They are to shrink towards each of the `spots` `(m, D)`, down to its size among `sizes` in the
    chart, and to follow the `borders` and the `targets`.
    """

    spots: np.ndarray = np.empty((0, 0))
    sizes: np.ndarray = np.empty(0)
    borders: tuple[Geometry, ...] = ()
    targets: tuple[Target, ...] = ()

    def __bool__(self) -> bool:
        return bool(len(self.spots) or self.borders or self.targets)

    def is_like(self, other: "Features") -> bool:
        """Whether the same cells surely serve both. A rule may have changed its mind."""
        same = all(map(np.array_equal, self[:2], other[:2])) and self[2:] == other[2:]
        return same and not any(target.rules for target in self.targets)


@dataclass(frozen=True, eq=False)
class Layout:
    """`cells` of an `order` for a `problem`, before they are cut and layered within a `budget`.

    Layers bring the error at a corner down to the `goal`; with none, there are none. `levels` show
    where the medium jumps, and the `mesher` of a domain makes its cells anew. If it is `closer`,
    cuts follow their jumps more closely than the budget allows.
    """

    problem: Problem
    cells: MappedCells
    order: int
    budget: float
    goal: float | None = None
    levels: MediumLevels | None = None
    features: Features = Features()  # noqa: RUF009
    mesher: Mesher | None = None
    remarks: tuple[str, ...] = ()
    closer: bool = False

    def fits(self, cells: MappedCells) -> bool:
        return cells.nodes(self.order) <= self.budget

    @cached_property
    def _cut(self) -> tuple[MappedCells, np.ndarray]:
        first, cells = self.cells.first, self.cells.renewed()
        levels: list[Levels] = [self.levels] if self.levels and self.levels.unresolved else []
        for target in self.features.targets:
            tests = zip(target.tests(first), target.zones(first), strict=True)
            levels += [levels_of(test) for test, zone in tests if zone is None]
        if not levels:
            return cells, np.zeros(len(cells.cells), bool)
        return cut_along(cells, levels, self.fits, self.closer)

    @property
    def is_cut(self) -> bool:
        return bool(self._cut[1].any())

    def _logs(self, cells: MappedCells) -> np.ndarray:
        """log w and log κ in the middle of each cell."""
        if self.levels is None:
            return np.zeros((2, len(cells.cells)))
        middle = np.full((1, 1, cells.dim + 1), 1 / (cells.dim + 1))
        return self.levels(cells, np.arange(len(cells.cells)), middle)[..., 0]

    def _skinned(self, cells: MappedCells, most: int) -> MappedCells:
        return with_skins(cells, self.order, lambda each: -np.subtract(*self._logs(each)), most)

    @property
    def needed(self) -> int:
        """The nodes that it takes to follow jumps and skins."""
        return self._skinned(self._cut[0], SKIN_LAYERS[2]).nodes(self.order)

    @cached_property
    def final(self) -> MappedCells:
        """The cells when cut and layered. Their parents are the `cells`."""
        cells, goal = self._cut[0], self.goal
        if goal is None:
            return cells
        if self.problem.drift is not None:
            levels = self.levels or MediumLevels(self.problem.medium, cells.first)
            cells = against_current(cells, self.order, self.problem, levels, self.fits)
        most = next((n for n in SKIN_LAYERS if self.fits(self._skinned(cells, n))), 0)
        if cells.dim > 1:
            given = self.problem.walls, self.features.targets, self._logs(cells)[1]
            found = singular(cells, self.order, *given)
            touching = np.bincount(cells.cells.ravel())[found.nodes].mean(axis=1)
            room = len(cells.cells) * (self.budget / cells.nodes(self.order) - 1)
            while (depths := found.depths(goal)).any():
                if touching @ depths <= room:  # which the layers have at least
                    layered = self._skinned(round_corners(cells, found, goal), most)
                    if self.fits(layered):
                        return layered
                goal *= EASIER
        return self._skinned(cells, most)

    def space(self, order: int, wary: bool = False) -> Space:
        """The functions of this `order` on the final cells."""
        cells = self.final
        if order == 1:
            return Space(mesh_of(self._slit(cells.mesh)), pieces=cells)
        curved: CurvedCells | None = cells.raised(order)
        if curved and (linear := self._slit(curved.linear)) is not curved.linear:
            curved = CurvedCells.through(linear, order, curved.turned)
        assert curved is not None
        return LagrangeSpace.on(curved, pieces=cells, cut=self._cut[1][cells.parents], wary=wary)

    def _slit(self, mesh: Triangulation) -> Triangulation:
        return slit(mesh, cuts) if (cuts := contacts(mesh, self.problem.walls)) else mesh

    def importance(self) -> np.ndarray:
        """How much each final cell's energy matters. That at a spot is infinite, harmlessly."""
        cells, spots = self.final, self.features.spots
        if not len(spots):
            return np.ones(len(cells.cells))
        chart = cells.first.chart
        tree = KDTree(chart.forward(cells.first.wrapped(spots)))
        return (
            np.minimum((tree.query(chart.forward(cells.centres))[0] + cells.sizes) / NEAR, 1) ** 2
        )

    def reference(self) -> "Layout":
        """What to compare with at one order more: the same cells, unless they miss something."""
        if self.cells.rough and self.mesher is not None:
            following = self.mesher.following
            closer = following._replace(coarseness=CLOSER * following.coarseness)
            return self.remeshed(replace(self.mesher, following=closer))
        return replace(self, closer=True) if self.is_cut else self

    def remeshed(self, mesher: Mesher) -> "Layout":
        """The same on another first mesh."""
        cells = mesher.cells()
        levels = self.levels and MediumLevels(self.problem.medium, cells.first)
        return replace(self, cells=self.graded(cells), levels=levels, mesher=mesher, remarks=())

    def anew(self, more: float) -> "Layout | None":
        """The same on a first mesh of up to so many times the nodes, if the budget leaves room."""
        more = min(more, 0.9 * self.budget / self.final.nodes(self.order))
        if self.mesher is None or more <= 1.2:
            return None
        return self.remeshed(replace(self.mesher, nodes=more * self.mesher.nodes))

    def having(self, features: Features) -> "Layout":
        """The layout for a call with these `features`."""
        layout = replace(self, features=features)
        shapes = [*features.borders, *(shape for each in features.targets for shape in each.shapes)]
        if self.mesher is not None and (mesher := self.mesher.along(shapes)) is not self.mesher:
            return layout.remeshed(mesher)
        return replace(layout, cells=layout.graded(self.cells))

    def graded(self, cells: MappedCells) -> MappedCells:
        """`cells` that shrink towards the spots, as far as the budget allows."""
        return cells.towards(*self.features[:2], min(SLOPE * self.order, 1), self.fits)
