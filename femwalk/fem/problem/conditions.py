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

    Each is a number, a function of points or a `Varying`. Only `evolve` takes notice of `outside`.
    """

    h: Value
    outside: Value = 0.0

    def __post_init__(self) -> None:
        _check(self, "h", rate=True)
        _check(self, "outside")


@dataclass(frozen=True)
class Fixed:
    """A wall where `evolve` holds φ at `value`: a number, a function of points or a `Varying`.

    It absorbs walkers.
    """

    value: Value

    def __post_init__(self) -> None:
        _check(self, "value")


@dataclass(frozen=True)
class Flux:
    """A wall where `evolve` lets `value` in, for each unit of time and of wall.

    `value` is a number, a function of points or a `Varying`. A `total` in its place is for the
    whole wall, and is spread evenly. The wall reflects walkers.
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
    """A wall through which a drift carries out what it meets. Nothing comes in, or diffuses out."""


@dataclass(frozen=True)
class Periodic:
    """A wall that is one with the wall named `other`, which is a shifted copy of it."""

    other: str

    def __post_init__(self) -> None:
        if not isinstance(self.other, str | int | np.integer):
            raise InputError(f"Periodic takes the name of the other wall; got {self.other!r}.")
        object.__setattr__(self, "other", str(self.other))


@dataclass(frozen=True)
class Contact:
    """An inner wall, or under the key `(region, region)` their border, where φ may jump.

    h × the jump passes, for each unit of time and of wall: a joint, a membrane, a road or a fence.
    `h` is a number, a function of points or a `Varying`, whose `u` is the mean of the two sides'.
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
