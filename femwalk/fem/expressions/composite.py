"""Expressions that are made of others."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import product

import numpy as np

from femwalk.checks import show
from femwalk.errors import InputError, warn
from femwalk.fem.expressions.base import Constant, Expression
from femwalk.fem.space.quadrature import Quadrature
from femwalk.fem.space.space import PointMasses, Space
from femwalk.geometry.exact import Geometry
from femwalk.geometry.frame import Frame
from femwalk.geometry.mesh.triangulation import Triangulation

KEY = "a Domain in the dict"


class Composite(Expression):
    """An expression of `terms`."""

    def __init__(self, terms: Sequence[Expression]) -> None:
        # Flattened, so that a sum of thousands of terms does not recurse.
        self.terms: list[Expression] = []
        for term in terms:
            self.terms += term.terms if isinstance(term, type(self)) else [term]

    def with_terms(self, terms: Sequence[Expression]) -> Expression:
        """The same kind of expression, of other terms."""
        return type(self)(terms)

    def bind(self, space: Space) -> Expression:
        return self.with_terms([term.bind(space) for term in self.terms])

    def mapped(self, change: Callable[[Expression], Expression]) -> Expression:
        return self.with_terms([term.mapped(change) for term in self.terms])

    def parts(self) -> Iterator[Expression]:
        for term in self.terms:
            yield from term.parts()

    def has_node_values(self) -> bool:
        return any(term.has_node_values() for term in self.terms)


class Sum(Composite):
    """The sum of its terms."""

    def at(self, quadrature: Quadrature) -> np.ndarray:
        return reduce(np.add, (term.at(quadrature) for term in self.terms))

    def called(self, points: np.ndarray, frame: Frame) -> np.ndarray:
        return reduce(np.add, (term.called(points, frame) for term in self.terms))

    def point_masses(self) -> list[PointMasses]:
        return [masses for term in self.terms for masses in term.point_masses()]

    def summands(self) -> list[Expression]:
        return [each for term in self.terms for each in term.summands()]


class Product(Composite):
    """The product of its terms."""

    def at(self, quadrature: Quadrature) -> np.ndarray:
        return reduce(np.multiply, (term.at(quadrature) for term in self.terms))

    def called(self, points: np.ndarray, frame: Frame) -> np.ndarray:
        return reduce(np.multiply, (term.called(points, frame) for term in self.terms))

    def point_masses(self) -> list[PointMasses]:
        masses = [term.point_masses() for term in self.terms]
        if sum(map(bool, masses)) > 1:
            raise InputError("a product of two Points has no meaning. Multiply their amounts.")
        others = [term for term, own in zip(self.terms, masses, strict=True) if not own]
        return [each.times(Product([Constant(1.0), *others]).at) for own in masses for each in own]

    def summands(self) -> list[Expression]:
        factors = [term.summands() for term in self.terms]
        if sum(len(terms) > 1 for terms in factors) > 1:  # multiplied out, they could be millions
            factors = [[Sum(terms)] if terms else [] for terms in factors]
        return [Product(terms) for terms in product(*factors)]


@dataclass(eq=False)
class Border(Expression):
    """Where a `ByRegion` jumps: the border of a `zone`. It is a part with no values."""

    zone: Geometry

    jumps, varies = True, False

    def border(self, bounds: np.ndarray) -> Geometry:
        return self.zone


class ByRegion(Composite):
    """A term for each of `names`: a region of the mesh, or a shape. Where two overlap, the later.

    What none of them has is zero if it is `padded`, and otherwise an error. It is `unresolved` on
    a mesh that does not follow its shapes.
    """

    jumps = True

    def __init__(
        self,
        names: Sequence[str | Geometry],
        terms: Sequence[Expression],
        padded: bool = False,
        unresolved: bool = False,
    ) -> None:
        self.names, self.terms, self.padded = names, list(terms), padded
        self.unresolved = self.varies = unresolved
        self._zones = [name for name in names if isinstance(name, Geometry)]

    def with_terms(self, terms: Sequence[Expression]) -> Expression:
        return ByRegion(self.names, terms, self.padded, self.unresolved)

    def _owners(
        self, mesh: Triangulation, cells: np.ndarray, points: np.ndarray | None
    ) -> np.ndarray:
        """The term, or −1, for `points` `(cells, q, D)` in some `cells`; with none, for those."""
        owners = np.full((len(cells), 1 if points is None else points.shape[1]), -1)
        for number, name in enumerate(self.names):
            owners = np.where(_inside(name, mesh, cells, points), number, owners)
        return owners

    def _owners_at(self, quadrature: Quadrature) -> np.ndarray:
        mesh, cells = quadrature.mesh, quadrature.cells
        if all(zone in mesh.zones for zone in self._zones):
            return self._owners(mesh, cells, None)
        owners = self._owners(mesh, cells, quadrature.points.reshape(len(cells), -1, mesh.width))
        if not self.padded and (rows := (owners < 0).any(axis=1)).any():
            owners[rows] = np.where(owners[rows] < 0, self._whole(mesh, cells[rows]), owners[rows])
        return owners

    def _whole(self, mesh: Triangulation, cells: np.ndarray) -> np.ndarray:
        """The term of each of `cells`. One across a bay in a curved wall takes a corner's."""
        owners = self._owners(mesh, cells, None)
        if self._zones and (bare := owners[:, 0] < 0).any():
            corners = self._owners(mesh, cells[bare], mesh.points[mesh.cells[cells[bare]]])
            outside = (corners >= 0).all(axis=1) & np.isin(mesh.cells[cells[bare]], mesh.walls).any(
                1
            )
            owners[bare, 0] = np.where(outside, corners.max(axis=1), -1)
        return owners

    def bind(self, space: Space) -> Expression:
        mesh = space.mesh
        owners = self._whole(mesh, np.arange(len(mesh.cells)))[:, 0]
        if not self.padded and (bare := owners < 0).any():
            names = ", ".join(repr(n) for n, cells in mesh.regions.items() if bare[cells].any())
            what = f"the region {names}" if names else f"{bare.sum():,} cells in no region"
            place = show(mesh.centres[bare.argmax()])
            cure = " For a background, give the whole Domain as the first key." * bool(self._zones)
            raise InputError(f"no value is given for {what}, as at {place}.{cure}")
        self._report_overlaps(mesh, owners)
        self._report_idle(mesh, owners)
        unresolved = any(zone not in mesh.zones for zone in self._zones)
        return ByRegion(self.names, [t.bind(space) for t in self.terms], self.padded, unresolved)

    def _report_overlaps(self, mesh: Triangulation, owners: np.ndarray) -> None:
        """Those of named regions only: a Domain is the usual way to give a background."""
        values = [term.value if isinstance(term, Constant) else term for term in self.terms]
        for name, value in zip(self.names, values, strict=True):
            if isinstance(name, Geometry):
                continue
            cells = mesh.region(name)
            for winner in (n for n in np.unique(owners[cells]) if values[n] != value):
                lost, later = cells[owners[cells] == winner], self.names[winner]
                if not isinstance(later, Geometry):
                    warn(
                        f"the regions {name!r} and {later!r} share {len(lost):,} cells, as at "
                        f"{show(mesh.centres[lost[0]])}. There the later, {later!r}, holds."
                    )

    def _report_idle(self, mesh: Triangulation, owners: np.ndarray) -> None:
        """An entry that holds nowhere is a slip, unless it is a background that is not needed."""
        for number in np.setdiff1d(range(len(self.names)), owners) if self._zones else ():
            name = self.names[number]
            own = owners[_inside(name, mesh, np.arange(len(owners)), None)[:, 0]]
            if len(own) and len(np.unique(own)) == 1:
                warn(
                    f"the value for {name} has no effect: a later entry covers all of it. "
                    "Give the background first."
                )
            elif not len(own) and isinstance(name, Geometry) and _misses(name, mesh):
                warn(f"the value for {name} has no effect: that lies outside the mesh.")

    def at(self, quadrature: Quadrature) -> np.ndarray:
        owners = self._owners_at(quadrature)
        values = np.zeros((len(owners), quadrature.rule.shape[-2]))
        for number, term in enumerate(self.terms):
            if (rows := (own := owners == number).any(axis=1)).any():
                values[rows] = np.where(own[rows], term.at(quadrature.part(rows)), values[rows])
        return values

    def parts(self) -> Iterator[Expression]:
        yield self
        yield from map(Border, self._zones)
        yield from super().parts()

    def doubtful_cells(self, mesh: Triangulation) -> np.ndarray:
        loose = (zone.on(mesh, KEY) for zone in self._zones if zone not in mesh.zones)
        return np.concatenate([super().doubtful_cells(mesh), *(z.cells_met(mesh) for z in loose)])

    def point_masses(self) -> list[PointMasses]:
        return [
            each.times(lambda at, n=number: self._owners_at(at) == n)
            for number, term in enumerate(self.terms)
            for each in term.point_masses()
        ]

    def summands(self) -> list[Expression]:
        return [self.with_terms([Sum([Constant(0.0), *term.summands()]) for term in self.terms])]


def _inside(
    name: str | Geometry, mesh: Triangulation, cells: np.ndarray, points: np.ndarray | None
) -> np.ndarray:
    """Which of `points` `(cells, q, D)`, or else which `cells`, are in a region or a shape."""
    if not isinstance(name, Geometry):
        inside = np.zeros(len(mesh.cells), bool)
        inside[mesh.region(name)] = True
        return inside[cells, None]
    if name in mesh.zones:
        return mesh.zones[name][cells, None]
    if name.shape in (mesh.shape, getattr(mesh.shape, "body", None)):  # however its cells stray
        return np.ones((len(cells), 1), bool)
    points = mesh.centres[cells, None] if points is None else points
    return name.on(mesh, KEY).contains(points.reshape(-1, mesh.width)).reshape(points.shape[:2])


def _misses(zone: Geometry, mesh: Triangulation) -> bool:
    """Whether a `zone` that holds no whole cell has no part of one either."""
    return zone in mesh.zones or not len(zone.on(mesh, KEY).cells_met(mesh))


def padded(given: Expression) -> Expression:
    """`given`, with zero wherever a dict in it names no value."""
    if not isinstance(given, Composite):
        return given
    terms = list(map(padded, given.terms))
    if isinstance(given, ByRegion):
        return ByRegion(given.names, terms, True, given.unresolved)
    return given.with_terms(terms)


class Share(Composite):
    """`density`, scaled so that it has the integral `mass` on whatever mesh it meets."""

    def __init__(self, density: Expression, mass: float, name: str) -> None:
        self.terms, self._mass, self._name = [density], mass, name

    def with_terms(self, terms: Sequence[Expression]) -> Expression:
        return Share(terms[0], self._mass, self._name)

    def bind(self, space: Space) -> Expression:
        bound = self.terms[0].bind(space)
        total = float(bound.project(space.mesh, self._name).mean() @ space.mesh.volumes)
        if not total:
            raise InputError(f"{self._name} is zero throughout the domain. Do the two overlap?")
        return Product([bound, Constant(self._mass / total)])
