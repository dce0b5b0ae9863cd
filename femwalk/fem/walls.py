"""What happens to a walker at a wall."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from numbers import Real
from typing import Any

import numpy as np

from femwalk.errors import InputError
from femwalk.geometry.mesh import Mesh
from femwalk.geometry.points import as_positive
from femwalk.geometry.topology import find_rows

EVERY_WALL = "boundary"


@dataclass(frozen=True)
class Robin:
    """A leaky wall: c κ ∂φ/∂n = −h (φ − outside). Walkers take no notice of `outside`."""

    h: float
    outside: float = 0.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "h", as_positive(self.h, "Robin's h", or_zero=True))
        if not (isinstance(self.outside, Real) and np.isfinite(float(self.outside))):
            raise InputError(f"Robin's outside must be a finite number; got {self.outside!r}.")
        object.__setattr__(self, "outside", float(self.outside))


Condition = str | Robin
Boundary = Condition | Mapping[str, Condition]


def as_conditions(boundary: Boundary) -> dict[str, Condition]:
    """The checked conditions, by the name of their wall."""
    named = dict(boundary) if isinstance(boundary, Mapping) else {EVERY_WALL: boundary}
    for condition in named.values():
        known = isinstance(condition, str) and condition in ("reflecting", "absorbing")
        if not (known or isinstance(condition, Robin)):
            raise InputError(
                f"unknown kind of wall {condition!r}. Use 'reflecting', 'absorbing', Robin(h), "
                "or a dict of those by wall name."
            )
    # A mesh may have a wall of its own by that name, so a plain condition is kept apart.
    return named if isinstance(boundary, Mapping) else {"": named[EVERY_WALL]}


def assign(
    mesh: Mesh, conditions: Mapping[str, Condition]
) -> Iterator[tuple[np.ndarray, Condition]]:
    """The facets of each condition but reflection. A facet takes the last name that has it.

    "boundary" stands for the walls that no other name has, unless the mesh has a wall so named.
    """
    general = [
        name for name in conditions if name in ("", EVERY_WALL) and name not in mesh.boundaries
    ]
    if list(conditions.values()) == ["reflecting"] and general:
        return
    taken = np.empty((0, mesh.dim), np.int64)
    for name in [*(name for name in reversed(list(conditions)) if name not in general), *general]:
        if name not in general and name not in mesh.boundaries:
            known = ", ".join([*mesh.boundaries, f"{EVERY_WALL} (every wall)"])
            raise InputError(f"there is no wall named {name!r}. The names are: {known}.")
        facets = mesh._walls if name in general else mesh.boundaries[name]
        if conditions[name] != "reflecting" and not len(facets):
            raise InputError("the mesh is closed: it has no wall that could absorb or leak.")
        facets = facets[find_rows(facets, taken) < 0]
        taken = np.vstack([taken, facets])
        if conditions[name] != "reflecting" and len(facets):
            yield facets, conditions[name]


def to_plain(conditions: Mapping[str, Condition]) -> Any:
    """The `boundary` argument as JSON holds it."""
    plain = {
        name: each if isinstance(each, str) else {"kind": "robin", **asdict(each)}
        for name, each in conditions.items()
    }
    return {"all": plain[""]} if "" in plain else {"named": plain}


def from_plain(plain: Any) -> dict[str, Condition]:
    """The inverse of `to_plain`."""
    named = {"": plain["all"]} if "all" in plain else plain["named"]
    return {
        name: each if isinstance(each, str) else Robin(each["h"], each["outside"])
        for name, each in named.items()
    }
