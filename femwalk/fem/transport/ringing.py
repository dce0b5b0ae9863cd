"""Fields that ring where a current outruns the cells, and the least viscosity that calms each."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from femwalk.errors import muted
from femwalk.fem.assembly import DiscreteProblem
from femwalk.fem.space.lagrange import LagrangeSpace
from femwalk.numerics.lagrange import surplus

# A field rings if, in some cell, its terms of top degree pass this share of its range, …
LOUD = 3e-3
# … which counts as at least this share of its peak.
LEVEL = 1e-3
VISCOSITIES = (1 / 256, 1 / 64, 1 / 16, 1 / 4, 1.0)


class Calmed(NamedTuple):
    """`fields` `(..., unknowns)`. Each is from one of some runs, by its number in `runs`."""

    fields: np.ndarray
    runs: np.ndarray
    more: list[Any]


def calmed(
    discrete: DiscreteProblem,
    solve: Callable[[DiscreteProblem], tuple[np.ndarray, Any]],
    judged: np.ndarray | bool = True,
) -> Calmed:
    """The fields that `solve` gives, with `more`; those that are `judged` and ring, found again.

    A reference is left as it is, so that the error shows what viscosity has smeared. So is what
    will be refined.
    """
    (fields, more), space = solve(discrete), discrete.space
    found = Calmed(fields, np.zeros(fields.shape[:-1], int), [more])
    final = isinstance(space, LagrangeSpace) and not space.wary and not discrete.problem.accuracy
    if not (discrete.problem.drift and final and fields.flags.writeable):
        return found
    coarse = space.elements[discrete.transport.cells.coarse]
    least = _ringing(fields, coarse, surplus(space.mesh.dim, space.order)) * judged
    for run, viscosity in enumerate(VISCOSITIES, 1):
        if not (least > LOUD).any():
            break
        with muted():
            others, more = solve(discrete.thickened(viscosity))
        now = _ringing(others, coarse, surplus(space.mesh.dim, space.order))
        better = (least > LOUD) & (now < np.maximum(least / 2, LOUD))
        fields[better], found.runs[better], least = (
            others[better],
            run,
            np.where(better, now, least),
        )
        found.more.append(more)
    return found


def _ringing(fields: np.ndarray, cells: np.ndarray, top: np.ndarray) -> np.ndarray:
    found = np.zeros(fields.shape[:-1])
    for index in np.ndindex(found.shape):
        field = np.where(np.isfinite(fields[index]), fields[index], 0)
        field /= max(np.ptp(field), LEVEL * np.abs(field).max(), 1e-300)
        found[index] = np.linalg.norm(field[cells] @ top, axis=1).max(initial=0)
    return found
