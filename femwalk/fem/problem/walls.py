"""What happens at a wall."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from femwalk.checks import as_finite, as_positive, call_on_points, check_not_of_time, show
from femwalk.errors import InputError, warn
from femwalk.geometry.cells.topology import find_rows
from femwalk.geometry.mesh.triangulation import Triangulation

EVERY_WALL = "boundary"

Value = float | Callable[[np.ndarray], np.ndarray]


class _Valued:
    def __post_init__(self: Any) -> None:
        if not callable(value := getattr(self, name := _value_name(self))):
            what = f"{type(self).__name__}'s {name}, unless it is a function of points,"
            object.__setattr__(self, name, as_finite(value, what))


@dataclass(frozen=True)
class Robin(_Valued):
    """A leaky wall: c κ ∂φ/∂n = −h (φ − outside). `outside` is a number or a function of points.

    Only `evolve` takes notice of `outside`.
    """

    h: float
    outside: Value = 0.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "h", as_positive(self.h, "Robin's h", or_zero=True))
        super().__post_init__()


@dataclass(frozen=True)
class Fixed(_Valued):
    """A wall where `evolve` holds φ at `value`, a number or a function of points.

    It absorbs walkers.
    """

    value: Value


@dataclass(frozen=True)
class Flux(_Valued):
    """A wall where `evolve` lets `value` in, for each unit of time and of wall: c κ ∂φ/∂n = value.

    `value` is a number or a function of points. The wall reflects walkers.
    """

    value: Value


Active = Robin | Fixed | Flux
Condition = str | Active
Boundary = Condition | Mapping[Any, Condition]
CONDITIONS: dict[str, type[Active]] = {"robin": Robin, "fixed": Fixed, "flux": Flux}


class WallValues:
    """A user's function, as its values at the nodes of a wall. It can be saved."""

    def __init__(self, points: ArrayLike, values: ArrayLike) -> None:
        self.points, self.values = np.asarray(points), np.asarray(values)

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return self.values[KDTree(self.points).query(points)[1]]


def as_conditions(boundary: Boundary) -> dict[str, Condition]:
    """The checked conditions, by the name of their wall. One for all walls has the name ""."""
    given = boundary if isinstance(boundary, Mapping) else {"": boundary}
    named = {str(name): condition for name, condition in given.items()}
    for condition in named.values():
        known = isinstance(condition, str) and condition in ("reflecting", "absorbing")
        if not (known or isinstance(condition, Active)):
            raise InputError(
                f"unknown kind of wall {condition!r}. Use 'reflecting', 'absorbing', Robin(h), "
                "Fixed(value), Flux(value), or a dict of those by wall name."
            )
    return named


def assigned(
    mesh: Triangulation, conditions: Mapping[str, Condition]
) -> Iterator[tuple[str, np.ndarray, Active]]:
    """The name, facets and condition of each wall that does not reflect.

    A facet takes the last name that has it. "boundary" stands for the walls that no other name has,
    unless the mesh has a wall so named.
    """
    general = [n for n in conditions if n in ("", EVERY_WALL) and n not in mesh.boundaries]
    if list(conditions.values()) == ["reflecting"] and general:
        return
    taken, owners = np.empty((0, mesh.dim), np.int64), np.empty(0, object)
    for name in [*(name for name in reversed(list(conditions)) if name not in general), *general]:
        if name not in general and name not in mesh.boundaries:
            known = ", ".join([*mesh.boundaries, f"{EVERY_WALL} (every wall)"])
            raise InputError(f"there is no wall named {name!r}. The names are: {known}.")
        facets = mesh.walls if name in general else mesh.boundaries[name]
        condition = conditions[name]
        if condition != "reflecting" and not len(facets):
            raise InputError("the mesh is closed: it has no wall that could absorb or leak.")
        rows = find_rows(facets, taken)
        rivals = [n for n in dict.fromkeys(owners[rows[rows >= 0]]) if conditions[n] != condition]
        if rivals and name not in general and (rows < 0).any():
            place = mesh.points[facets[(owners[rows] == rivals[0]) & (rows >= 0)][0]].mean(axis=0)
            warn(
                f"the walls {name!r} and {rivals[0]!r} overlap, as at {show(place)}. There the "
                f"later, {rivals[0]!r}, holds."
            )
        facets = facets[rows < 0]
        taken, owners = (
            np.vstack([taken, facets]),
            np.r_[owners, np.full(len(facets), name, object)],
        )
        if condition != "reflecting" and len(facets):
            yield name, facets, Fixed(0.0) if isinstance(condition, str) else condition


def name_of_all(mesh: Triangulation) -> str:
    """The name under which results give all walls together. No wall of the mesh has it."""
    return "every wall" if EVERY_WALL in mesh.boundaries else EVERY_WALL


def _value_name(condition: Active) -> str:
    return fields(condition)[-1].name


def _values(condition: Active, points: np.ndarray) -> np.ndarray:
    """The wall's value, or for a Robin wall the value outside, at `points`."""
    value = getattr(condition, _value_name(condition))
    if not callable(value):
        return np.full(len(points), value)
    name = f"the function in {type(condition).__name__}"
    check_not_of_time(value, name)
    values = call_on_points(value, points.copy(), name)
    if not np.isfinite(values).all():
        raise InputError(f"{name} is not finite at {show(points[np.isfinite(values).argmin()])}.")
    return values


class Wall(NamedTuple):
    """The `facets` that have one condition, their `nodes`, and the condition's `values` there."""

    name: str
    facets: np.ndarray
    condition: Active
    nodes: np.ndarray
    values: np.ndarray


def walls_on(mesh: Triangulation, conditions: Mapping[str, Condition]) -> list[Wall]:
    """The walls of `mesh` that do not reflect."""
    walls = []
    for name, facets, condition in assigned(mesh, conditions):
        nodes = np.unique(facets)
        walls.append(Wall(name, facets, condition, nodes, _values(condition, mesh.points[nodes])))
    for name in conditions.keys() - {EVERY_WALL, *(wall.name for wall in walls)}:
        if conditions[name] != "reflecting":
            warn(f"the condition on {name!r} has no effect: later entries cover all of that wall.")
    return walls


def stored_conditions(
    mesh: Triangulation, conditions: Mapping[str, Condition], walls: list[Wall]
) -> dict[str, Condition]:
    """`conditions` with each function as its values on its wall, less those with no wall."""
    result: dict[str, Condition] = {n: c for n, c in conditions.items() if c == "reflecting"}
    for name, _, condition, nodes, values in walls:
        table: dict[str, Any] = {_value_name(condition): WallValues(mesh.points[nodes], values)}
        varies = callable(getattr(condition, _value_name(condition)))
        result[name] = replace(condition, **table) if varies else conditions[name]
    return {name: result[name] for name in conditions if name in result}


def to_plain(conditions: Mapping[str, Condition]) -> Any:
    """Stored conditions as JSON holds them."""
    plain: dict[str, Any] = dict(conditions)
    for name, condition in conditions.items():
        if not isinstance(condition, str):
            plain[name] = {"kind": type(condition).__name__.lower(), **vars(condition)}
            if isinstance(table := plain[name][key := _value_name(condition)], WallValues):
                plain[name][key] = {k: array.tolist() for k, array in vars(table).items()}
    return {"all": plain[""]} if "" in plain else {"named": plain}


def from_plain(plain: Any) -> dict[str, Condition]:
    """The inverse of `to_plain`."""
    conditions = {"": plain["all"]} if "all" in plain else dict(plain["named"])
    for name, each in conditions.items():
        if not isinstance(each, str):
            given: Any = {k: WallValues(**v) if isinstance(v, dict) else v for k, v in each.items()}
            conditions[name] = CONDITIONS[given.pop("kind")](**given)
    return conditions
