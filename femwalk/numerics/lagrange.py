"""Lagrange polynomials on a simplex, of any dimension and order, at barycentric coordinates."""

from functools import cache, reduce
from itertools import combinations_with_replacement
from operator import imul

import numpy as np

from femwalk.numerics.quadrature import gauss_rule


@cache
def lattice(dim: int, order: int) -> np.ndarray:
    """Each node as the `order` corners that it is the mean of, `(nodes, order)`."""
    return np.array(list(combinations_with_replacement(range(dim + 1), order)))


@cache
def powers(dim: int, order: int) -> np.ndarray:
    """Each node's barycentric coordinates times `order`, `(nodes, dim + 1)`."""
    return (lattice(dim, order)[..., None] == np.arange(dim + 1)).sum(axis=1)


def _factors(order: int, places: np.ndarray, slopes: bool) -> list[list[np.ndarray]]:
    """Each corner's factor of each polynomial, `(nodes, ...)`, and its derivative if `slopes`.

    Silvester's factor of the power m is 1 at m / order, and 0 at smaller multiples of 1 / order.
    """
    places = np.moveaxis(places, -1, 0)
    values, rises = np.ones((order + 1, *places.shape)), np.zeros((order + 1, *places.shape))
    for m in range(order):
        step = (order * places - m) / (m + 1)
        np.multiply(values[m], step, out=values[m + 1])
        if slopes:
            rises[m + 1] = rises[m] * step + order / (m + 1) * values[m]
    counts = list(enumerate(powers(len(places) - 1, order).T))
    return [[each[m, corner] for corner, m in counts] for each in (values, rises)[: 1 + slopes]]


def values_at(order: int, places: np.ndarray) -> np.ndarray:
    """The polynomials `(..., nodes)` at `places`, `(..., dim + 1)`."""
    found = reduce(imul, _factors(order, places, False)[0])
    return np.ascontiguousarray(np.moveaxis(found, 0, -1))


def slopes_at(order: int, places: np.ndarray) -> np.ndarray:
    """Their derivatives along the edges from the first corner, `(..., dim, nodes)`."""
    values, rises = _factors(order, places, True)
    partial = [reduce(imul, values[:n] + values[n + 1 :], own) for n, own in enumerate(rises)]
    found = np.array(partial)[1:] - partial[0]
    return np.ascontiguousarray(np.moveaxis(found, (0, 1), (-2, -1)))


@cache
def surplus(dim: int, order: int) -> np.ndarray:
    """From values at a cell's nodes to their polynomial's orthonormal terms of the top degree."""
    places, shares = gauss_rule(dim, order + 1)
    own, lower = (values_at(each, places) * np.sqrt(shares)[:, None] for each in (order, order - 1))
    _, sizes, directions = np.linalg.svd(own - lower @ np.linalg.pinv(lower) @ own)
    return (directions.T * sizes)[:, : own.shape[1] - lower.shape[1]]
