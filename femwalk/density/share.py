"""A density scaled to a given mass."""

from collections.abc import Sequence

from femwalk.errors import InputError
from femwalk.fem.expressions.base import Constant, Expression
from femwalk.fem.expressions.composite import Composite, Product
from femwalk.fem.space.space import Space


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
