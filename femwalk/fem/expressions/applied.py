"""NumPy's functions of expressions."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from femwalk.errors import InputError
from femwalk.fem.expressions.base import Constant, Expression
from femwalk.fem.expressions.changing import changes
from femwalk.fem.expressions.composite import Composite, Product, Sum
from femwalk.fem.expressions.tabulated import NOISE, Interpolant
from femwalk.fem.space.quadrature import Quadrature
from femwalk.fem.space.space import PointMasses
from femwalk.geometry.frame import Frame


class Applied(Composite):
    """A `function` of its terms, which may be of either sign."""

    def __init__(self, function: np.ufunc, terms: Sequence[Expression]) -> None:
        if any(map(changes, terms)):
            raise InputError(
                f"a Varying takes + − and *, but not {function.__name__}. Put that inside its "
                "function."
            )
        self._function, self.terms = function, list(terms)

    def with_terms(self, terms: Sequence[Expression]) -> Expression:
        return Applied(self._function, terms)

    def at(self, quadrature: Quadrature) -> np.ndarray:
        signed = replace(quadrature, signed=True)
        return self._of(
            [term.at(quadrature if _is_positive(term) else signed) for term in self.terms]
        )

    def called(self, points: np.ndarray, frame: Frame) -> np.ndarray:
        return self._of([term.called(points, frame) for term in self.terms])

    def _of(self, values: list[np.ndarray]) -> np.ndarray:
        with np.errstate(all="ignore"):  # whoever needs finite values names the place
            return np.asarray(self._function(*values), float)

    def point_masses(self) -> list[PointMasses]:
        if any(term.point_masses() for term in self.terms):
            raise InputError(f"Points have no {self._function.__name__}. Change their amounts.")
        return []


def _is_positive(term: Expression) -> bool:
    """Whether it is a field that is below zero only by a solver's noise, if at all."""
    if not isinstance(term, Interpolant):
        return False
    return bool(term.function.values.min() >= -NOISE * term.function.values.max())


def combined(function: np.ufunc, terms: list[Expression]) -> Expression:
    """Sums and products stay such, so that releases and what varies go through them."""
    terms = [
        Applied(np.positive, [term])
        if isinstance(term, Interpolant) and not _is_positive(term)
        else term
        for term in terms
    ]
    if function in (np.subtract, np.negative):
        terms[-1] = Product([terms[-1], Constant(-1.0)])
    elif function is np.true_divide:
        terms[-1] = Applied(np.reciprocal, terms[-1:])
    if function in (np.add, np.subtract, np.negative):
        return Sum(terms)
    return Product(terms) if function in (np.multiply, np.true_divide) else Applied(function, terms)
