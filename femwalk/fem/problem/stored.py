"""Walls' conditions as files and pickles hold them: with no function of the user's."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from femwalk.fem.expressions.base import Expression, Function
from femwalk.fem.expressions.changing import Changing, Forgotten, Pointwise, Record
from femwalk.fem.expressions.composite import Product, Sum
from femwalk.fem.problem import conditions as kinds
from femwalk.fem.problem.conditions import Active, Condition, Fixed, Flux, Robin
from femwalk.fem.problem.walls import Wall

KINDS = {
    name.lower(): getattr(kinds, name)
    for name in ("Robin", "Fixed", "Flux", "Open", "Periodic", "Contact", "Joint")
}


@dataclass(frozen=True)
class WallValues:
    """A user's function, as its `values` at the `points` of a wall."""

    points: list[list[float]]
    values: list[float]

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return np.array(self.values)[KDTree(self.points).query(points)[1]]


@dataclass(frozen=True)
class WallRecords:
    """A `Varying` on a wall: `terms` at some `points`. Of a function, only its `names` are left."""

    what: str
    names: list[str]
    points: list[list[float]]
    terms: list[dict[str, Any]] | None

    @property
    def _inner(self) -> Expression:
        if self.terms is None:
            return Changing(Forgotten(self.what), frozenset(self.names))
        return Sum([self._term(**each) for each in self.terms])

    def _term(self, weights: list[float], **record: Any) -> Expression:
        fixed = Function(WallValues(self.points, weights))
        if not record:
            return fixed
        table = Record(np.array(record["times"]), np.array(record["values"]), record["steps"])
        return Product([fixed, Changing(table, frozenset("t"))])


def _kept(found: Pointwise) -> WallValues | WallRecords:
    points = found.points.tolist()
    if not found.names:
        return WallValues(points, found.fixed.tolist())
    if not found.tabled:
        return WallRecords(found.name, sorted(found.names), [], None)
    terms = [
        {"weights": weights.tolist()}
        | {k: np.asarray(v).tolist() for each in factors for k, v in vars(each.function).items()}
        for weights, factors in found.terms
        if weights.any()
    ]
    return WallRecords(found.name, ["t"], points, terms)


def _stored(wall: Wall) -> Active:
    condition, changes = wall.condition, dict[str, Any]()
    for key, given in vars(condition).items():
        if key in ("h", "value", "outside", "total") and not isinstance(given, float | None):
            changes[key] = _kept(wall.h if key == "h" else wall.value)
    return Flux(changes["total"]) if "total" in changes else replace(condition, **changes)


def stored_conditions(
    conditions: Mapping[str, Condition], walls: list[Wall]
) -> dict[str, Condition]:
    """`conditions` with each function as its values on its wall, less those with no wall."""
    result: dict[str, Any] = {}
    for name, condition in conditions.items():
        own = tuple(_stored(wall) for wall in walls if wall.name == name)
        if condition == "reflecting" or (own and isinstance(condition, str)):
            result[name] = condition
        elif own:
            result[name] = own if isinstance(condition, tuple) else own[0]
    return result


def is_of_format_1(condition: Condition) -> bool:
    """Whether the first release knew a stored condition."""
    if not isinstance(condition, Robin | Fixed | Flux):
        return isinstance(condition, str)
    given = vars(condition)
    even = isinstance(given.get("h", 0.0), float) and given.get("total") is None
    return even and not any(isinstance(each, WallRecords) for each in given.values())


def to_plain(conditions: Mapping[str, Condition]) -> Any:
    """Stored conditions as JSON holds them."""
    plain = {name: _plain(condition) for name, condition in conditions.items()}
    return {"all": plain[""]} if "" in plain else {"named": plain}


def _plain(given: Any) -> Any:
    if isinstance(given, tuple):
        return list(map(_plain, given))
    if isinstance(given, Active):
        entries = {key: _plain(each) for key, each in vars(given).items() if each is not None}
        return {"kind": type(given).__name__.lower(), **entries}
    return vars(given) if isinstance(given, WallValues | WallRecords) else given


def from_plain(plain: Any) -> dict[str, Condition]:
    """The inverse of `to_plain`."""
    named = {"": plain["all"]} if "all" in plain else plain["named"]
    return {name: _condition(each) for name, each in named.items()}


def _condition(plain: Any) -> Any:
    if not isinstance(plain, dict):
        return plain if isinstance(plain, str) else tuple(map(_condition, plain))
    given: dict[str, Any] = {
        key: (WallRecords if "terms" in each else WallValues)(**each)
        if type(each) is dict
        else each
        for key, each in plain.items()
    }
    return KINDS[given.pop("kind")](**given)
