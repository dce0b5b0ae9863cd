"""Lagrange polynomials on a simplex, of any dimension and order, at barycentric coordinates."""

from functools import cache
from itertools import combinations_with_replacement

import numpy as np


@cache
def lattice(dim: int, order: int) -> np.ndarray:
    """Each node as the `order` corners that it is the mean of, `(nodes, order)`."""
    return np.array(list(combinations_with_replacement(range(dim + 1), order)))


@cache
def powers(dim: int, order: int) -> np.ndarray:
    """Each node's barycentric coordinates times `order`, `(nodes, dim + 1)`."""
    return (lattice(dim, order)[..., None] == np.arange(dim + 1)).sum(axis=1)


def _factors(order: int, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Silvester's factors and their derivatives, `(..., nodes, dim + 1)`.

    That of the power m is 1 at m / order, and 0 at each smaller multiple of 1 / order.
    """
    values, slopes = [np.ones(places.shape)], [np.zeros(places.shape)]
    for m in range(order):
        slopes.append((slopes[m] * (order * places - m) + order * values[m]) / (m + 1))
        values.append(values[m] * (order * places - m) / (m + 1))
    dim = places.shape[-1] - 1
    picked = ..., np.arange(dim + 1), powers(dim, order)
    return np.stack(values, axis=-1)[picked], np.stack(slopes, axis=-1)[picked]


def values_at(order: int, places: np.ndarray) -> np.ndarray:
    """The polynomials `(..., nodes)` at `places`, `(..., dim + 1)`."""
    return _factors(order, places)[0].prod(axis=-1)


def slopes_at(order: int, places: np.ndarray) -> np.ndarray:
    """Their derivatives along the edges from the first corner, `(..., dim, nodes)`."""
    values, slopes = _factors(order, places)
    corners = np.eye(places.shape[-1], dtype=bool)
    partial = np.stack([np.where(own, slopes, values).prod(axis=-1) for own in corners], axis=-2)
    return partial[..., 1:, :] - partial[..., :1, :]
