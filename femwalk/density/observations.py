"""What densities made of weighted observations have in common."""

import numpy as np
from numpy.typing import ArrayLike

from femwalk.checks import as_numbers, show
from femwalk.errors import InputError, warn
from femwalk.fem.space.space import Space
from femwalk.geometry.mesh.triangulation import Triangulation


def as_weights(weights: ArrayLike | None, count: int, all_zero: bool = False) -> np.ndarray:
    """Checked weights for `count` observations. Only a part of them may be `all_zero`."""
    values = np.ones(()) if weights is None else as_numbers(weights, "weights")
    if values.shape not in ((), (count,)):
        raise InputError(f"there are {count:,} observations, but weights has shape {values.shape}.")
    values = np.broadcast_to(values, count)
    good = (values >= 0) & (values < np.inf)
    if not good.all():
        row = good.argmin()
        raise InputError(f"weights must be finite and not negative; row {row} is {values[row]}.")
    if not (all_zero or values.any()):
        raise InputError("the weights are all zero.")
    return values


def check_width(points: np.ndarray, mesh: Triangulation, name: str) -> None:
    """Refuse points with another number of coordinates than the mesh has."""
    if points.shape[1] != mesh.width:
        raise InputError(
            f"{name} have {points.shape[1]} coordinates each, but the mesh has "
            f"{mesh.width}. Give one point to a row."
        )


def deposit(
    load: np.ndarray,
    space: Space,
    points: np.ndarray,
    shares: np.ndarray,
    owners: np.ndarray,
    weights: np.ndarray,
    least: float = 0.0,
) -> np.ndarray:
    """Add observations, each a set of `points` with `shares` that sum to 1, to the nodes' `load`.

    The points inside carry their owner's whole weight. Returns which observations have more than
    the share `least` there.
    """
    location = space.mesh.locator.locate(points)
    shares = np.where(location.cells >= 0, shares, 0)
    inside = np.bincount(owners, shares, len(weights))
    placed = inside > least
    shares *= (weights / np.where(placed, inside, np.inf))[owners]
    load += shares @ space.interpolation(location)
    return placed


def leave_out(
    outside: np.ndarray, points: np.ndarray, load: np.ndarray, mesh: Triangulation, noun: str
) -> None:
    """Report the rows of `points` that are `outside`: a warning for a few, an error for most."""
    if len(outside):
        report_outside(len(outside), len(points), points[outside[0]], points, load, mesh, noun)


def report_outside(
    lost: int,
    total: int,
    example: np.ndarray,
    some: np.ndarray,
    load: np.ndarray,
    mesh: Triangulation,
    noun: str,
) -> None:
    """The same from counts, an `example` that is outside, and `some` of all the points."""
    message = f"{lost:,} of {total:,} {noun} are outside the domain, such as {show(example)}"
    if 2 * lost > total or not load.any():
        hint = mesh.outside_hint(some) or " Are they in its coordinates?"
        raise InputError(f"{message}.{hint}")
    warn(f"{message}. They are left out.")
