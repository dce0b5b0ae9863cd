"""Bending straight cells of high order, so that they follow a wall or a surface."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from itertools import combinations

import numpy as np

from femwalk.geometry.cells.simplices import determinants, edge_vectors
from femwalk.geometry.mesh.curved import CurvedCells
from femwalk.numerics.lagrange import powers, values_at
from femwalk.numerics.quadrature import gauss_rule

# A cell is tangled where bending leaves it less than this share of its straight volume.
SQUEEZED = 0.1
# In carrying a bend into a cell, a term counts this many times one of a degree less.
STEEP = 30.0

# Takes `(m, D)` points to those of the true wall that they stand for.
Onto = Callable[[np.ndarray], np.ndarray]


def bent(cells: CurvedCells, facets: np.ndarray, onto: Onto) -> CurvedCells:
    """`cells`, with some linear `facets`, or on a surface cells, taken `onto` the true wall.

    Corners lie on it already. Any cell that would be tangled stays straight.
    """
    mesh = cells.linear
    following = np.isin(np.arange(len(mesh.points)), facets)
    while True:
        points = mesh.points + _shifts(cells, following, onto)
        result = replace(cells, linear=replace(mesh, points=points).under(mesh.metric_function))
        if not following[folded := cells.nodes[tangled(result)]].any():
            return result
        following[folded] = False


def _shifts(cells: CurvedCells, following: np.ndarray, onto: Onto) -> np.ndarray:
    """How far each node moves: first those inside edges, then inside faces, then inside solids."""
    points, dim, order = cells.linear.points, cells.linear.dim, cells.order
    shifts, near = np.zeros(points.shape), cells.nodes[following[cells.nodes].any(axis=1)]
    for span in range(1, min(dim, order - 1) + 1):
        counts, sides = powers(span, order), combinations(range(dim + 1), span + 1)
        own = (powers(dim, order)[:, side].sum(axis=1) == order for side in sides)
        nodes, inside = np.vstack([near[:, each] for each in own]), (counts > 0).all(axis=1)
        nodes = nodes[np.unique(nodes[:, inside.argmax()], return_index=True)[1]]
        inner, rim = nodes[:, inside], shifts[nodes[:, ~inside]]
        # If only the wall's nodes moved, a cell would bend so sharply that it lost its order.
        shifts[inner] = _extension(span, order) @ rim
        if (on_wall := following[inner].all(axis=1)).any():
            places, values, fit = _moments(span, order)
            straight = places @ points[nodes[on_wall][:, counts.argmax(axis=0)]]
            wanted = onto(straight.reshape(-1, points.shape[1])).reshape(straight.shape) - straight
            shifts[inner[on_wall]] = fit @ (wanted - values[:, ~inside] @ rim[on_wall])
    return shifts


@cache
def _moments(dim: int, order: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Points of a simplex, its polynomials there, and what fits the inner ones to values there.

    The misfit has no low moments. With nodes simply put on the wall, rates would lose up to half
    their order to the volume that it leaves out.
    """
    places, weights = gauss_rule(dim, order + 1)
    values, inside = values_at(order, places), (powers(dim, order) > 0).all(axis=1)
    low = np.prod(places[:, None] ** (powers(dim, order)[inside] - 1), axis=2).T * weights
    return places, values, np.linalg.solve(low @ values[:, inside], low)


@cache
def _extension(dim: int, order: int) -> np.ndarray:
    """The matrix that takes values on a simplex's rim to those inside.

    Of all polynomials with those values, it takes the one whose highest terms are least.
    """
    counts = powers(dim, order)
    places, inside = counts / order, (counts > 0).all(axis=1)
    degrees = order - counts[:, 0]
    monomials = (
        np.prod((places[:, None, 1:] - 1 / (dim + 1)) ** counts[:, 1:], axis=2) / STEEP**degrees
    )
    return monomials[inside] @ np.linalg.pinv(monomials[~inside], rcond=0)


def tangled(cells: CurvedCells) -> np.ndarray:
    """Which cells fold over, or nearly, or have a linear part that does."""
    mesh, order, counts = cells.linear, cells.order, powers(cells.linear.dim, cells.order)
    straight = edge_vectors(mesh.points, cells.nodes[:, counts.argmax(axis=0)])
    duals, places = np.linalg.pinv(straight.transpose(2, 0, 1)), powers(mesh.dim, 2 * order)
    tangents = cells.tangents(np.arange(len(duals)), places / (2 * order))
    edges = np.einsum(
        "exc,cxy->eyc", edge_vectors(mesh.points, mesh.cells), duals.repeat(cells.parts, 0)
    )
    shares = determinants(edges) / determinants(edge_vectors(counts[:, 1:] / order, cells.corners))
    volumes = np.c_[np.linalg.det(tangents @ duals[:, None]), shares.reshape(len(duals), -1)]
    return volumes.min(axis=1) < SQUEEZED
