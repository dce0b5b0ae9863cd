"""Where a mesh's edges and faces truly run, and the polynomials that follow them."""

from functools import cache
from itertools import combinations, permutations
from typing import NamedTuple

import numpy as np

from femwalk.geometry.cells.simplices import determinants
from femwalk.geometry.cells.topology import find_rows
from femwalk.numerics.lagrange import lattice, powers, slopes_at, values_at
from femwalk.numerics.quadrature import gauss_rule

# A cell is tangled where bending leaves it less than this share of its straight volume.
SQUEEZED = 0.02
# In carrying a bend into a cell, a term counts this many times one of a degree less.
STEEP = 30.0


class Bends(NamedTuple):
    """The `shifts` from their straight places of some Lagrange nodes, all of one order.

    A node's key is the corners that it is the mean of, by the `sites` of the mesh's nodes. The mesh
    is `rough` if it has lost detail of its shape that no bend follows.
    """

    sites: np.ndarray
    keys: np.ndarray
    shifts: np.ndarray
    rough: bool = False

    @property
    def order(self) -> int:
        return self.keys.shape[1]

    def rows(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The `cells` that touch a bend, and the row of each of their nodes, or −1."""
        corners = self.sites[cells]
        near = np.flatnonzero(np.isin(corners, self.keys).any(axis=1))
        keys = corners[near][:, nodes := lattice(cells.shape[1] - 1, self.order)]
        return near, find_rows(keys.reshape(-1, self.order), self.keys).reshape(-1, len(nodes))

    def by_nodes(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The keys in those `cells`' own numbers, and their shifts."""
        near, rows = self.rows(cells)
        keys = np.sort(cells[near][:, lattice(cells.shape[1] - 1, self.order)][rows >= 0])
        keys, first = np.unique(keys, return_index=True, axis=0)
        return keys, self.shifts[rows[rows >= 0][first]]


def carried_inside(shifts: np.ndarray, known: np.ndarray, dim: int, order: int) -> np.ndarray:
    """The `shifts` `(cells, nodes, D)`, with those that are not `known` made to follow the rest.

    If only the wall's nodes moved, a cell would bend so sharply that it lost its order.
    """
    shifts = shifts * known[..., None]
    for span, inner, rim in _sides(dim, order):
        free = np.flatnonzero(~known[:, inner[0]])[:, None]
        shifts[free, inner] = _extension(span, order) @ shifts[free, rim]
    return shifts


@cache
def _sides(dim: int, order: int) -> list[tuple[int, np.ndarray, np.ndarray]]:
    """Edges, then faces, then the solid: each one's dimension, and its inner and outer nodes."""
    sides = []
    for span in range(1, min(dim, order - 1) + 1):
        inside = (powers(span, order) > 0).all(axis=1)
        for side in combinations(range(dim + 1), span + 1):
            own = np.flatnonzero(powers(dim, order)[:, side].sum(axis=1) == order)
            sides.append((span, own[inside], own[~inside]))
    return sides


@cache
def _extension(dim: int, order: int) -> np.ndarray:
    """The matrix that takes values on a simplex's rim to those inside.

    Of all polynomials with those values, it takes the one whose highest terms are least.
    """
    counts = powers(dim, order)
    places, inside = counts / order, (counts > 0).all(axis=1)
    if dim == 1:
        return places[inside]
    degrees = order - counts[:, 0]
    monomials = np.prod((places[:, None, 1:] - 1 / (dim + 1)) ** counts[:, 1:], axis=2)
    monomials /= STEEP**degrees
    found = monomials[inside] @ np.linalg.pinv(monomials[~inside], rcond=0)
    # Made the same from every corner, as the two cells of a face may count them differently.
    turns = [_renumbering(dim, order, turn) for turn in permutations(range(dim + 1))]
    whole = np.zeros((len(counts),) * 2)
    whole[np.ix_(inside, ~inside)] = found
    return np.mean([whole[np.ix_(turn, turn)] for turn in turns], axis=0)[np.ix_(inside, ~inside)]


def _renumbering(dim: int, order: int, corners: tuple[int, ...]) -> np.ndarray:
    counts = powers(dim, order)
    return (counts[:, None, corners] == counts).all(axis=2).argmax(axis=1)


@cache
def moments(dim: int, order: int, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`count ** dim` points of a simplex, its polynomials there, and what fits the inner ones.

    The misfit has no low moments. With nodes simply put on the wall, rates would lose up to half
    their order to the volume that it leaves out.
    """
    places, weights = gauss_rule(dim, count)
    values, inside = values_at(order, places), (powers(dim, order) > 0).all(axis=1)
    low = np.prod(places[:, None] ** (powers(dim, order)[inside] - 1), axis=2).T * weights
    return places, values, np.linalg.solve(low @ values[:, inside], low)


@cache
def refitting(dim: int, given: int, order: int) -> np.ndarray:
    """The matrix from a polynomial's values at nodes of the `given` order to those of its fit."""
    fitted = values_at(given, powers(dim, order) / order)
    for span, inner, rim in _sides(dim, order) if order < given else ():
        places, values, fit = moments(span, order, given)
        corners = np.eye(dim + 1)[powers(dim, order)[inner[0]] > 0]
        outer = values[:, (powers(span, order) == 0).any(axis=1)]
        fitted[inner] = fit @ (values_at(given, places @ corners) - outer @ fitted[rim])
    return fitted


def stretches(corners: np.ndarray, shifts: np.ndarray, order: int) -> np.ndarray:
    """At Gauss's points, the volume of each bent cell over that of the straight one."""
    edges, dim = corners[:, 1:] - corners[:, :1], corners.shape[1] - 1
    slopes = slopes_at(order, gauss_rule(dim, order + 1)[0])
    along = slopes.reshape(-1, slopes.shape[2]) @ (shifts @ np.linalg.pinv(edges))
    jacobians = along.reshape(len(edges), -1, dim, dim) + np.eye(dim)
    return determinants(jacobians.reshape(-1, dim, dim).transpose(1, 2, 0)).reshape(len(edges), -1)
