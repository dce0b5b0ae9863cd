"""What a user can say of a wall."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from femwalk.checks import as_finite, as_positive
from femwalk.errors import InputError
from femwalk.fem.expressions.base import Expression
from femwalk.front import Front, inner_of

Value = float | Callable[[np.ndarray], np.ndarray] | Front[Expression]


def _check(condition: Any, name: str, rate: bool = False) -> None:
    value, what = getattr(condition, name), f"{type(condition).__name__}'s {name}"
    if not callable(value) and inner_of(value, Expression) is None:
        what += "" if rate else ", unless it is a function of points,"
        number = as_positive(value, what, or_zero=True) if rate else as_finite(value, what)
        object.__setattr__(condition, name, number)


@dataclass(frozen=True)
class Robin:
    """A leaky wall: h (φ − outside) goes out, for each unit of time and of wall.

    Parameters
    ----------
    h : float, function from (m, D) points to (m,) values, or Varying
        How easily the wall leaks. It must not be negative, and at 0 the wall reflects.
    outside : float, function from (m, D) points to (m,) values, or Varying
        The value beyond the wall. Only `evolve` takes notice of it.

    Examples
    --------
    >>> walls = {"xmin": fw.Fixed(100), "xmax": fw.Robin(1, outside=20)}
    >>> walk = fw.Walk.from_coefficients(fw.Domain.box([0], [1]).mesh(0.05), boundary=walls)
    >>> print(walk.evolve(0, np.inf)([1]).round(3))
    60.0
    """

    h: Value
    outside: Value = 0.0

    def __post_init__(self) -> None:
        _check(self, "h", rate=True)
        _check(self, "outside")


@dataclass(frozen=True)
class Fixed:
    """A wall where `evolve` holds φ at `value`. It absorbs walkers.

    Parameters
    ----------
    value : float, function from (m, D) points to (m,) values, or Varying
        The value of φ on the wall.

    Examples
    --------
    >>> walls = {"xmin": fw.Fixed(100), "xmax": fw.Fixed(20)}
    >>> walk = fw.Walk.from_coefficients(fw.Domain.box([0], [1]).mesh(0.05), boundary=walls)
    >>> print(walk.evolve(0, np.inf)([0.25]).round(3))
    80.0
    """

    value: Value

    def __post_init__(self) -> None:
        _check(self, "value")


@dataclass(frozen=True)
class Flux:
    """A wall where `evolve` lets `value` in. It reflects walkers.

    Parameters
    ----------
    value : float, function from (m, D) points to (m,) values, or Varying, optional
        What comes in, for each unit of time and of wall. A negative value goes out.
    total : float or Varying of t, optional
        In place of `value`, what comes in through the whole wall. It is spread evenly.

    Examples
    --------
    >>> walls = {"xmin": fw.Flux(3)}
    >>> walk = fw.Walk.from_coefficients(fw.Domain.box([0], [1]).mesh(0.05), boundary=walls)
    >>> print(walk.evolve(0, 2).total.round(3))
    6.0
    """

    value: Value | None = None
    total: Value | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        if (self.value is None) == (self.total is None):
            raise InputError("Flux takes a value for each unit of wall, or else a total=.")
        if callable(self.total) and inner_of(self.total, Expression) is None:
            raise InputError("Flux's total is a number, or a Varying of t; not a plain function.")
        _check(self, "value" if self.total is None else "total")

    def __repr__(self) -> str:
        return (
            f"Flux(value={self.value!r})" if self.total is None else f"Flux(total={self.total!r})"
        )


@dataclass(frozen=True)
class Open:
    """A wall through which a drift carries out what it meets. Nothing comes in, or diffuses out.

    Examples
    --------
    >>> river = fw.Domain.box([0], [1]).mesh(0.1)
    >>> walk = fw.Walk.from_coefficients(river, drift=[2], boundary={"xmax": fw.Open()})
    >>> print(walk.evolve(0, np.inf, supply=1)([1]).round(3))  # the supply over the speed
    0.5
    """


@dataclass(frozen=True)
class Periodic:
    """A wall that is one with another wall: what leaves through either comes in at the other.

    Parameters
    ----------
    other : str
        The name of the other wall, which is a shifted copy of this one. It needs no condition.

    Examples
    --------
    >>> walls = {"xmin": fw.Periodic("xmax")}
    >>> walk = fw.Walk.from_coefficients(fw.Domain.box([0], [1]).mesh(0.05), boundary=walls)
    >>> ends = walk.evolve(lambda p: p[:, 0], 0.01)([[0], [1]])
    >>> bool(np.isclose(ends[0], ends[1]))
    True
    """

    other: str

    def __post_init__(self) -> None:
        if not isinstance(self.other, str | int | np.integer):
            raise InputError(f"Periodic takes the name of the other wall; got {self.other!r}.")
        object.__setattr__(self, "other", str(self.other))


@dataclass(frozen=True)
class Contact:
    """An inner wall where φ may jump: a joint, a membrane, a road or a fence.

    Give it under the name of an inner wall, or under the key `(region, region)` for their border.

    Parameters
    ----------
    h : float, function from (m, D) points to (m,) values, or Varying
        h × the jump passes, for each unit of time and of wall. It must not be negative. The `u` of
        a `Varying` is the mean of the two sides'.

    Examples
    --------
    >>> halves = {"left": fw.Domain.box([0], [1]), "right": fw.Domain.box([1], [2])}
    >>> rod = fw.Domain.box([0], [2]).with_regions(halves).mesh(0.25)
    >>> walls = {"xmin": fw.Fixed(3), "xmax": fw.Fixed(0), ("left", "right"): fw.Contact(1)}
    >>> steady = fw.Walk.from_coefficients(rod, boundary=walls).evolve(0, np.inf)
    >>> steady([[0.99], [1.01]]).round(1).tolist()
    [2.0, 1.0]
    """

    h: Value

    def __post_init__(self) -> None:
        _check(self, "h", rate=True)


@dataclass(frozen=True)
class Joint(Contact):
    """The contact between two `regions`. What passes from the first to the second counts as out."""

    regions: Sequence[str]


Active = Robin | Fixed | Flux | Open | Periodic | Contact
Condition = str | Active | tuple[Robin | Flux | Open, ...]
# A checker takes a mixed list or dict for one of objects, so their items are left open.
Boundary = Condition | list[Any] | Mapping[Any, object]


def as_conditions(boundary: Boundary) -> dict[str, Condition]:
    """The checked conditions, by the name of their wall. One for all walls has the name ""."""
    named: dict[str, Condition] = {}
    for key, given in (boundary if isinstance(boundary, Mapping) else {"": boundary}).items():
        condition = _checked(given)
        if isinstance(key, tuple):
            if len(key) != 2 or key[0] == key[1] or not isinstance(condition, Contact):
                raise InputError(
                    f"a key such as {key!r} is two regions, and takes Contact(h). For one "
                    "condition on several walls, use dict.fromkeys(names, condition)."
                )
            condition = Joint(condition.h, list(map(str, key)))
        elif isinstance(condition, Contact | Periodic) and key in ("", "boundary"):
            raise InputError(f"{condition!r} goes on one wall: give boundary={{name: condition}}.")
        named[str(key)] = condition
    for name, condition in list(named.items()):
        if isinstance(condition, Periodic):
            other = condition.other
            if other == name or named.setdefault(other, Periodic(name)) != Periodic(name):
                raise InputError(f"the wall {other!r} is tied to {name!r}, and takes nothing else.")
    return named


def _checked(given: Any) -> Condition:
    if isinstance(given, list | tuple) and len(given) == 1:
        return _checked(given[0])
    if isinstance(given, list | tuple) and given:
        adding = all(isinstance(each, Robin | Flux | Open) for each in given)
        if not adding or given.count(Open()) > 1:
            raise InputError(
                f"the conditions on one wall add up, so a list takes Flux, Robin and one Open; got "
                f"{given!r}."
            )
        return tuple(given)
    if isinstance(given, Active) or (
        isinstance(given, str) and given in ("reflecting", "absorbing")
    ):
        return given
    raise InputError(
        f"unknown kind of wall {given!r}. Use 'reflecting', 'absorbing', Robin(h), Fixed(value), "
        "Flux(value), Open(), Periodic(other), Contact(h), or a dict of those by wall name."
    )
