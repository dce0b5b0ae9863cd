"""Fields that ring where a current outruns the cells, and the least viscosity that calms each."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from femwalk.errors import muted
from femwalk.fem.assembly import DiscreteProblem
from femwalk.fem.space.lagrange import LagrangeSpace
from femwalk.numerics.lagrange import surplus

# A field rings if, in some cell, its terms of top degree or what passes its limits reach this share
# of its range, …
LOUD = 3e-3
# … which counts as at least this share of its peak.
LEVEL = 1e-3
VISCOSITIES = (1 / 256, 1 / 64, 1 / 16, 1 / 4, 1.0)


class Found(NamedTuple):
    """`fields` `(..., unknowns)` with `more`, and the `limits` that the true ones keep within."""

    fields: np.ndarray
    more: Any = None
    limits: tuple[float, float] = (-np.inf, np.inf)


class Calmed(NamedTuple):
    """Such `fields`. Each is from one of some runs, by its number in `runs`."""

    fields: np.ndarray
    runs: np.ndarray
    more: list[Any]


def calmed(
    discrete: DiscreteProblem,
    solve: Callable[[DiscreteProblem], Found],
    judged: np.ndarray | bool = True,
) -> Calmed:
    """The fields that `solve` gives; those that are `judged` and ring, found again.

    A reference is left as it is, so that the error shows what viscosity has smeared. So is what
    will be refined.
    """
    found, space = solve(discrete), discrete.space
    fields, runs, more = calm = Calmed(
        found.fields, np.zeros(found.fields.shape[:-1], int), [found.more]
    )
    final = isinstance(space, LagrangeSpace) and not space.wary and not discrete.problem.accuracy
    if not (discrete.problem.drift and final and fields.flags.writeable):
        return calm
    coarse = space.elements[discrete.transport.cells.coarse]
    least = _ringing(found, coarse, top := surplus(space.mesh.dim, space.order)) * judged
    for run, viscosity in enumerate(VISCOSITIES, 1):
        if not (least > LOUD).any():
            break
        with muted():
            now = _ringing(found := solve(discrete.thickened(viscosity)), coarse, top)
        better = (least > LOUD) & (now < np.maximum(least / 2, LOUD))
        fields[better], runs[better], least = (
            found.fields[better],
            run,
            np.where(better, now, least),
        )
        more.append(found.more)
    return calm


def _ringing(found: Found, cells: np.ndarray, top: np.ndarray) -> np.ndarray:
    loudness, (low, high) = np.zeros(found.fields.shape[:-1]), found.limits
    for index in np.ndindex(loudness.shape) if len(cells) else ():
        field = np.where(np.isfinite(found.fields[index]), found.fields[index], 0)
        scale, own = max(np.ptp(field), LEVEL * np.abs(field).max(), 1e-300), field[cells]
        rough = np.linalg.norm(own / scale @ top, axis=1).max()
        loudness[index] = max(rough, max(low - own.min(), own.max() - high, 0) / scale)
    return loudness
