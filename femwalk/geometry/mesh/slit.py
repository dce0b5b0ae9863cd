"""Cutting a mesh open along some facets, so that a field can jump there."""

from dataclasses import replace

import numpy as np

from femwalk.geometry.cells.topology import (
    Adjacency,
    components,
    facets_of,
    find_rows,
    first_of_each,
    row_labels,
)
from femwalk.geometry.mesh.triangulation import Triangulation


def slit(mesh: Triangulation, cuts: dict[str, np.ndarray]) -> Triangulation:
    """`mesh` with nodes of their own on each side of some facets, which become walls by name.

    A copy comes right after its node, so the corners of every cell stay in their order.
    """
    cells, adjacency = mesh.cells, Adjacency(mesh.cells)
    cut = find_rows(adjacency.nodes, np.vstack(list(cuts.values()))) >= 0
    corners = facets_of(np.arange(cells.size).reshape(cells.shape))
    ranked = np.take_along_axis(corners, np.argsort(cells.ravel()[corners], axis=1), axis=1)
    joined = np.flatnonzero(~cut[adjacency.facet])
    pairs = np.c_[ranked[joined].ravel(), ranked[adjacency.across()[joined]].ravel()]
    whole = np.flatnonzero(~np.isin(cells.ravel(), adjacency.nodes[cut]))
    pairs = np.r_[pairs, np.c_[whole, first_of_each(cells.ravel())[cells.ravel()[whole]]]]
    labels = components(cells.size, pairs)
    olds = cells.ravel()[first_of_each(labels)]
    order = np.argsort(olds, kind="stable")
    numbers, olds = np.argsort(order)[labels], olds[order]

    def facets(old: np.ndarray) -> np.ndarray:
        sides = numbers[corners[adjacency.sides(find_rows(old, adjacency.nodes))[1]]]
        return sides[np.sort(first_of_each(row_labels(sides)))]

    named = replace(mesh, boundaries=mesh.boundaries | cuts)
    rest = np.arange(len(cells)), facets, lambda values: values[olds], facets(mesh.walls)
    return named.divided(mesh.points[olds], numbers.reshape(cells.shape), *rest)
