"""Expressions that depend on the time or on the field, and their values at fixed points."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from femwalk.checks import as_numbers, show
from femwalk.errors import InputError, UnfitError
from femwalk.fem.expressions.base import Constant, Expression
from femwalk.fem.expressions.composite import ByRegion, Product, Sum
from femwalk.fem.space.space import Space

# A difference quotient takes this share of the field's size.
NUDGE = 1e-7


@dataclass(eq=False)
class Changing(Expression):
    """A `function` of those among x, t and u that are in its `names`.

    If it gives vectors `width` long, this is their part along one `axis`.
    """

    function: Callable[..., Any]
    names: frozenset[str]
    axis: int | None = None
    width: int = 0

    def bind(self, space: Space) -> Expression:
        raise InputError(
            "a density or a start cannot vary with t or u. Varying stands for a supply, a decay, "
            "a wall's value, a drift, or a coefficient of from_coefficients or from_diffusivity."
        )

    def value(self, x: np.ndarray, t: float, u: np.ndarray | None, name: str) -> np.ndarray:
        """One value, or one for each point."""
        given: dict[str, Any] = {"x": x, "t": t, "u": u}
        arguments = {key: t if key == "t" else given[key].copy() for key in self.names}
        with np.errstate(all="ignore"):  # the caller names the time and the place
            values = as_numbers(self.function(**arguments), f"the values of {name}")
        if self.axis is not None and self.width > 1:
            if values.shape not in ((self.width,), (len(x), self.width)):
                raise InputError(
                    f"{name} must give {self.width} parts: as one vector, or as a row for each of "
                    f"the {len(x):,} points. It gave shape {values.shape}."
                )
            return values[..., self.axis]
        if values.shape not in ((), (1,), (len(x),), (len(x), 1)):
            raise InputError(
                f"{name} must give one value, or one for each of the {len(x):,} points; it gave "
                f"shape {values.shape}. The first coordinate is x[:, 0]."
            )
        return values.reshape(-1)


@dataclass(frozen=True, eq=False)
class Record:
    """`values` at ascending `times`, joined by lines or held in `steps`, and held beyond them."""

    times: np.ndarray
    values: np.ndarray
    steps: bool

    def __call__(self, t: float) -> np.ndarray:
        row = max(int(np.searchsorted(self.times, t, "right")) - 1, 0)
        if self.steps or row == len(self.times) - 1 or t <= self.times[0]:
            return self.values[row]
        share = (t - self.times[row]) / (self.times[row + 1] - self.times[row])
        return self.values[row] + share * (self.values[row + 1] - self.values[row])


@dataclass(frozen=True)
class Forgotten:
    """What stands for a user's function in a result that was stored."""

    what: str

    def __call__(self, **_: Any) -> Any:
        raise InputError(
            f"{self.what} was a function, which a stored result cannot hold. To go on, make the "
            "Walk again and give it this result as its start."
        )


class Term(NamedTuple):
    """What stays as it is, times some `factors`."""

    fixed: Expression
    factors: tuple[Changing, ...]

    @property
    def names(self) -> set[str]:
        return {name for factor in self.factors for name in factor.names}


def changes(given: Expression) -> bool:
    """Whether it depends on the time or on the field."""
    return any(isinstance(part, Changing) for part in given.parts())


def nominal(given: Expression) -> Expression:
    """`given` with 1 for whatever changes, which is good enough to plan cells by."""
    return given.mapped(lambda part: Constant(1.0) if isinstance(part, Changing) else part)


def terms_of(given: Expression) -> list[Term]:
    """Terms that add up to an expression."""
    if not changes(given):
        return [Term(given, ())]
    if isinstance(given, Changing):
        return [Term(Constant(1.0), (given,))]
    assert isinstance(given, Sum | Product | ByRegion)
    inner = list(map(terms_of, given.terms))
    if isinstance(given, Product):
        return [
            Term(Product([each.fixed for each in terms]), sum((each.factors for each in terms), ()))
            for terms in product(*inner)
        ]
    if isinstance(given, Sum):
        return [term for terms in inner for term in terms]
    zeros: list[Expression] = [Constant(0.0)] * len(inner)
    return [
        Term(given.with_terms([*zeros[:number], term.fixed, *zeros[number + 1 :]]), term.factors)
        for number, terms in enumerate(inner)
        for term in terms
    ]


class Pointwise:
    """An expression at some `points`: a sum of fixed values there, each times its factors.

    It is called with the time and the field at the points. Messages give it a `name`. Unless it is
    `signed`, it may not be negative.
    """

    def __init__(
        self,
        terms: Sequence[tuple[np.ndarray, Sequence[Changing]]],
        points: np.ndarray,
        name: str,
        signed: bool = True,
    ) -> None:
        self.terms, self.points, self.name, self._signed = terms, points, name, signed
        self.fixed = sum((own for own, factors in terms if not factors), np.zeros(len(points)))
        self._terms = []
        for own, factors in terms:  # a function is called only where it counts
            if factors and own.any():
                rows = slice(None) if own.all() else np.flatnonzero(own)
                self._terms.append((rows, own[rows], points[rows], factors))
        self.factors = [factor for *_, factors in self._terms for factor in factors]
        self.names = {name for factor in self.factors for name in factor.names}
        self.tabled = all(
            len(f) == 1 and isinstance(f[0].function, Record) for *_, f in self._terms
        )

    @classmethod
    def of(
        cls,
        given: Expression,
        fixed: Callable[[Expression], np.ndarray],
        points: np.ndarray,
        name: str,
        signed: bool = True,
    ) -> "Pointwise":
        """From an expression, whose `fixed` parts have these values."""
        terms = [(fixed(term.fixed).ravel(), term.factors) for term in terms_of(given)]
        return cls(terms, points, name, signed)

    def __call__(self, t: float, u: np.ndarray | None = None) -> np.ndarray:
        if not self._terms:
            return self.fixed
        total = self.fixed.copy()
        with np.errstate(all="ignore"):
            for rows, values, x, factors in self._terms:
                for factor in factors:
                    values = values * factor.value(x, t, None if u is None else u[rows], self.name)
                total[rows] += values
        if not (good := np.isfinite(total) & (self._signed | (total >= 0))).all():
            row = int(good.argmin())
            fault = "negative" if np.isfinite(total[row]) else "not finite"
            field = f", where u = {u[row]:.6g}" if u is not None and "u" in self.names else ""
            raise UnfitError(f"{self.name} is {fault} at {show(self.points[row], 6)}{field}")
        return total

    def slope(self, t: float, u: np.ndarray) -> np.ndarray:
        """Its derivative by u."""
        if "u" not in self.names:
            return np.zeros(len(u))
        nudges = NUDGE * (np.abs(u) + (0.01 * np.abs(u).max() or 1))
        try:
            return (self(t, u + nudges) - self(t, u)) / nudges
        except UnfitError:  # at the end of its range
            return (self(t, u) - self(t, u - nudges)) / nudges


def breaks_of(factors: Sequence[Changing]) -> np.ndarray:
    """The times of all entries of their records."""
    records = [each.function.times for each in factors if isinstance(each.function, Record)]
    return np.unique(np.concatenate([np.empty(0), *records]))
