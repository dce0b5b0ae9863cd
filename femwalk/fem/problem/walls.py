"""The walls of a mesh, each with its condition and its values."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from femwalk.checks import call_on_points, check_not_of_time, show
from femwalk.errors import InputError, warn
from femwalk.fem.expressions.base import Expression
from femwalk.fem.expressions.changing import Pointwise
from femwalk.fem.forms import facet_integrals
from femwalk.fem.problem.conditions import (
    Active,
    Condition,
    Contact,
    Fixed,
    Flux,
    Joint,
    Periodic,
)
from femwalk.fem.space.quadrature import Quadrature
from femwalk.fem.space.space import Space
from femwalk.front import inner_of
from femwalk.geometry.cells.topology import find_rows, first_of_each, row_labels
from femwalk.geometry.mesh.groups import between
from femwalk.geometry.mesh.triangulation import Triangulation

EVERY_WALL = "boundary"
# The names of a globe's two ends, which no user's wall can have.
SEAM = ("\0west", "\0east")


def _facets(mesh: Triangulation, name: str, condition: Condition) -> np.ndarray:
    if name in mesh.boundaries:
        return mesh.boundaries[name]
    if not isinstance(condition, Joint):
        known = ", ".join([*mesh.boundaries, f"{EVERY_WALL} (every wall)"])
        raise InputError(f"there is no wall named {name!r}. The names are: {known}.")
    if not len(facets := between(mesh.cells, *_sides(mesh, condition))):
        raise InputError(f"the regions {name} share no facet, so they have no contact.")
    return facets


def _sides(mesh: Triangulation, joint: Joint) -> list[np.ndarray]:
    """Which cells are in each of its two regions."""
    return [np.isin(np.arange(len(mesh.cells)), mesh.region(name)) for name in joint.regions]


def _check_seams(mesh: Triangulation, walls: list["Wall"]) -> None:
    """Refuse a joint whose regions also meet across a periodic wall, which would bypass it."""
    named = {wall.name: wall for wall in walls}
    joints = [wall for wall in walls if isinstance(wall.condition, Joint)]
    for wall in (each for each in walls if joints and isinstance(each.condition, Periodic)):
        if (twin := named.get(getattr(wall.condition, "other", ""))) is None:
            continue
        shift = mesh.points[twin.nodes].min(axis=0) - mesh.points[wall.nodes].min(axis=0)
        middles = mesh.points[wall.facets].mean(axis=1)
        near, far = (
            mesh.locator.locate(middles + share * shift).cells for share in (1e-9, 1 - 1e-9)
        )
        for joint in joints:
            first, second = _sides(mesh, joint.condition)  # type: ignore[arg-type]
            kinds = (first + 2 * second)[[near, far]]
            if (met := (kinds > 0).all(axis=0) & (kinds[0] != kinds[1])).any():
                raise InputError(
                    f"the regions of the contact {joint.name} also meet across a periodic wall, at "
                    f"{show(middles[met.argmax()])}, where no contact can be. Shift the shape, so "
                    "that this wall lies within one region."
                )


def twins(mesh: Triangulation, facets: np.ndarray) -> np.ndarray:
    """The pairs `(2, m, dim)` of `facets` that lie in one place, corner for corner."""
    nodes, numbers = np.unique(facets, return_inverse=True)
    spots = np.unique(mesh.points[nodes], axis=0, return_inverse=True)[1].ravel()[numbers]
    labels = row_labels(spots := spots.reshape(facets.shape))
    paired = np.flatnonzero(np.bincount(labels)[labels] == 2)
    ordered = np.take_along_axis(facets, np.argsort(spots, axis=1), axis=1)
    return ordered[paired[np.argsort(labels[paired], kind="stable")].reshape(-1, 2).T]


def contacts(mesh: Triangulation, conditions: Mapping[str, Condition]) -> dict[str, np.ndarray]:
    """By name, the facets of the contacts along which `mesh` is still to be slit."""
    cuts = {}
    for name, condition in conditions.items():
        if isinstance(condition, Contact):
            facets = _facets(mesh, name, condition)
            outer = facets[find_rows(facets, mesh.walls) >= 0]
            lone = outer[find_rows(outer, twins(mesh, facets).reshape(-1, mesh.dim)) < 0]
            if len(lone):
                raise InputError(
                    f"a Contact lies between cells, but the wall {name!r} is on the outside at "
                    f"{show(mesh.points[lone[0]].mean(axis=0))}. There, use Robin."
                )
            if not twins(mesh, facets).size:
                cuts[name] = facets
    return cuts


def assigned(
    mesh: Triangulation, conditions: Mapping[str, Condition]
) -> Iterator[tuple[str, np.ndarray, Active]]:
    """The name, facets and condition of each wall that does not reflect; one for each of a list.

    A facet takes the last name that has it. "boundary" stands for the walls that no other name has,
    unless the mesh has a wall so named. A globe's two ends are one, unless they are named.
    """
    general = [n for n in conditions if n in ("", EVERY_WALL) and n not in mesh.boundaries]
    if list(conditions.values()) == ["reflecting"] and general:
        conditions, general = {}, []
    taken, owners = np.empty((0, mesh.dim), np.int64), np.empty(0, object)
    for name in [*(name for name in reversed(list(conditions)) if name not in general), *general]:
        condition = conditions[name]
        facets = mesh.true_walls if name in general else _facets(mesh, name, condition)
        if mesh.revolved and name not in general:
            facets = facets[~mesh.on_axis(facets)]
            if not len(facets):
                if condition != "reflecting":
                    raise InputError(
                        f"the wall {name!r} is the axis of revolution, which is no wall."
                    )
                continue
        if condition != "reflecting" and not len(facets) and not mesh.seam:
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
        taken = np.vstack([taken, facets])
        owners = np.r_[owners, np.full(len(facets), name, object)]
        if condition != "reflecting" and len(facets):
            for each in condition if isinstance(condition, tuple) else [condition]:
                yield name, facets, Fixed(0.0) if isinstance(each, str) else each
    ends = [mesh.walls[rows] for rows in mesh.seam]
    if ends and all(map(len, ends := [each[find_rows(each, taken) < 0] for each in ends])):
        yield from zip(SEAM, ends, map(Periodic, SEAM[::-1]), strict=True)


def name_of_all(mesh: Triangulation) -> str:
    """The name under which results give all walls together. No wall of the mesh has it."""
    return "every wall" if EVERY_WALL in mesh.boundaries else EVERY_WALL


class Wall(NamedTuple):
    """The `facets` that have one condition, their `nodes`, and its `value` and `h` at those.

    A Robin wall's value is that outside. What a condition has not is zero.
    """

    name: str
    facets: np.ndarray
    condition: Active
    nodes: np.ndarray
    value: Pointwise
    h: Pointwise

    def spread(self, values: np.ndarray, size: int) -> np.ndarray:
        """`values` at its nodes, among zeros at all others."""
        return np.bincount(self.nodes, values, size)


def walls_on(space: Space, conditions: Mapping[str, Condition]) -> list[Wall]:
    """The walls of a space's mesh that do not reflect."""
    walls = []
    for name, facets, condition in assigned(space.mesh, conditions):
        nodes, kind, given = np.unique(facets), type(condition).__name__, vars(condition)
        keys = (key for key in ("value", "outside", "total") if given.get(key) is not None)
        key, at_nodes = next(keys, "value"), partial(_at_nodes, space, nodes, kind)
        value = at_nodes(given.get(key, 0.0), f"the {key} of the wall {name or EVERY_WALL!r}", True)
        if "u" in value.names and (isinstance(condition, Fixed) or key == "total"):
            raise InputError(f"{kind}'s {key} cannot depend on u, as on the wall {name!r}.")
        if isinstance(condition, Flux) and key == "total":
            if not (area := facet_integrals(space, facets).sum()) > 0:
                raise InputError(f"the wall {name!r} has no area to spread a total over.")
            terms = [(values / area, factors) for values, factors in value.terms]
            value = Pointwise(terms, value.points, value.name)
        h = at_nodes(given.get("h", 0.0), f"the h of the wall {name or EVERY_WALL!r}", False)
        walls.append(Wall(name, facets, condition, nodes, value, h))
    for name in conditions.keys() - {EVERY_WALL, "", *(wall.name for wall in walls)}:
        if conditions[name] != "reflecting":
            warn(f"the condition on {name!r} has no effect: later entries cover all of that wall.")
    _check_seams(space.mesh, walls)
    return walls


def _at_nodes(
    space: Space, nodes: np.ndarray, kind: str, given: Any, name: str, signed: bool
) -> Pointwise:
    points, mesh = space.points[nodes], space.mesh
    if (expression := inner_of(given, Expression)) is not None:
        cells, corners = np.divmod(first_of_each(mesh.cells.ravel())[nodes], mesh.dim + 1)
        at = Quadrature(mesh, cells, np.eye(mesh.dim + 1)[corners, None], signed, exact=points)

        def fixed(part: Expression) -> np.ndarray:
            return at.checked(part.bind(space).at(at), name)

        return Pointwise.of(expression, fixed, points, name, signed)
    if not callable(given):
        return Pointwise([(np.full(len(nodes), given), ())], points, name)
    check_not_of_time(given, what := f"the function in {kind}")
    values = call_on_points(given, points.copy(), what)
    if not (good := np.isfinite(values) & (signed | (values >= 0))).all():
        fault = "negative" if np.isfinite(values[good.argmin()]) else "not finite"
        raise InputError(f"{what} is {fault} at {show(points[good.argmin()])}.")
    return Pointwise([(values, ())], points, name)
