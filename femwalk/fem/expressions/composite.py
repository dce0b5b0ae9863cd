"""Expressions that are made of others."""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from itertools import product

import numpy as np

from femwalk.checks import show
from femwalk.errors import InputError, warn
from femwalk.fem.expressions.base import Constant, Expression
from femwalk.fem.space.quadrature import Quadrature
from femwalk.fem.space.space import PointMasses, Space
from femwalk.geometry.mesh.triangulation import Triangulation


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

    def point_masses(self) -> list[PointMasses]:
        return [masses for term in self.terms for masses in term.point_masses()]

    def summands(self) -> list[Expression]:
        return [each for term in self.terms for each in term.summands()]


class Product(Composite):
    """The product of its terms."""

    def at(self, quadrature: Quadrature) -> np.ndarray:
        return reduce(np.multiply, (term.at(quadrature) for term in self.terms))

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


class ByRegion(Composite):
    """A term for each named region of a mesh. A cell in two regions takes the later."""

    jumps, varies = True, False

    def __init__(self, names: Sequence[str], terms: Sequence[Expression]) -> None:
        self.names, self.terms = names, list(terms)

    def with_terms(self, terms: Sequence[Expression]) -> Expression:
        return ByRegion(self.names, terms)

    def _owners(self, mesh: Triangulation) -> np.ndarray:
        owners = np.full(len(mesh.cells), -1)
        for number, name in enumerate(self.names):
            owners[mesh.region(name)] = number
        return owners

    def bind(self, space: Space) -> Expression:
        mesh = space.mesh
        owners = self._owners(mesh)
        if (bare := owners < 0).any():
            names = ", ".join(repr(n) for n, cells in mesh.regions.items() if bare[cells].any())
            what = f"the region {names}" if names else f"{bare.sum():,} cells in no region"
            place = show(mesh.centres[bare.argmax()])
            raise InputError(f"no value is given for {what}, as at {place}.")
        self._report_overlaps(mesh, owners)
        return super().bind(space)

    def _report_overlaps(self, mesh: Triangulation, owners: np.ndarray) -> None:
        values = [term.value if isinstance(term, Constant) else term for term in self.terms]
        for name, value in zip(self.names, values, strict=True):
            cells = mesh.region(name)
            for winner in (n for n in np.unique(owners[cells]) if values[n] != value):
                lost, later = cells[owners[cells] == winner], self.names[winner]
                warn(
                    f"the regions {name!r} and {later!r} share {len(lost):,} cells, as at "
                    f"{show(mesh.centres[lost[0]])}. There the later, {later!r}, holds."
                )

    def at(self, quadrature: Quadrature) -> np.ndarray:
        owners = self._owners(quadrature.mesh)[quadrature.cells]
        values = np.empty((len(owners), quadrature.rule.shape[-2]))
        for number, term in enumerate(self.terms):
            if (rows := owners == number).any():
                values[rows] = term.at(quadrature.part(rows))
        return values

    def parts(self) -> Iterator[Expression]:
        yield self
        yield from super().parts()

    def point_masses(self) -> list[PointMasses]:
        return [
            each.times(lambda at, n=number: (self._owners(at.mesh)[at.cells] == n)[:, None])
            for number, term in enumerate(self.terms)
            for each in term.point_masses()
        ]

    def summands(self) -> list[Expression]:
        return [self.with_terms([Sum([Constant(0.0), *term.summands()]) for term in self.terms])]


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
