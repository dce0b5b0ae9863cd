"""What a `Domain` and a `Mesh` share in naming walls and regions."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from femwalk.errors import InputError
from femwalk.geometry.cells.topology import facets_of, shared_facets

EVERY_WALL = "boundary"


def as_named(names: Any, keywords: Mapping[str, Any]) -> dict[str, Any]:
    """The values by name, from a dict and from keywords."""
    if not isinstance(names, Mapping | None):
        raise InputError(f"give names as keywords, or in a dict; got {type(names).__name__}.")
    named = {**(names or {}), **keywords}
    if bad := [name for name in named if not is_name(name) or name == ""]:
        raise InputError(f"a name is a text or a whole number; got {bad[0]!r}.")
    return {str(name): value for name, value in named.items()}


def is_name(given: Any) -> bool:
    return isinstance(given, str | int | np.integer) and not isinstance(given, bool)


def as_parts(given: Any, what: str) -> list[Any]:
    """The items of a list, or the one thing that is given."""
    parts = list(given) if isinstance(given, list | set | range | np.ndarray) else [given]
    if not parts:
        raise InputError(f"{what} is empty: its list has no entry.")
    return parts


def as_pair(given: tuple[Any, ...], what: str) -> tuple[Any, Any]:
    """The two regions that an inner wall lies between."""
    if len(given) != 2:
        raise InputError(
            f"{what}: a tuple is the two regions that an inner wall lies between, and this has "
            f"{len(given)} entries. To join walls, give a list."
        )
    return given[0], given[1]


def unknown(what: str, name: Any, kind: str, known: Iterable[str]) -> InputError:
    """The error for a `name` that is none of those `known` of its `kind`."""
    listed = ", ".join(dict.fromkeys(known)) or "none"
    return InputError(f"{what}: there is no {kind} named {str(name)!r}. The names are: {listed}.")


def wrong_kind(what: str, given: Any) -> InputError:
    return InputError(
        f"{what} needs a Domain, a function of points, a name, or a list of those; got {given!r}."
    )


def between(cells: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The facets between the `cells` that two masks mark. Where both do, the second holds."""
    if not (first & ~second).any():  # it would leave nothing of the first
        first, second = second, first
    slots = shared_facets(cells)
    slots = np.vstack([slots, slots[:, ::-1]])
    near, far = (slots // cells.shape[1]).T
    return facets_of(cells)[slots[(first & ~second)[near] & second[far], 0]]


def joined(groups: Iterable[np.ndarray]) -> np.ndarray:
    """The facets of several walls, each once."""
    facets = np.vstack(list(groups))
    return facets[np.sort(np.unique(np.sort(facets), return_index=True, axis=0)[1])]
