"""Checks a user's cells, and mends what would make the equations singular or wrong."""

from typing import Any, NamedTuple

import numpy as np

from femwalk.checks import as_numbers
from femwalk.errors import InputError
from femwalk.geometry.cells import topology
from femwalk.geometry.cells.simplices import determinants, edge_vectors, lay_flat
from femwalk.numerics.parallel.threads import in_parts

# A cell is flat if its height is below this share of its width, or is mere rounding of its corners.
FLAT = 1e-12


class Repaired(NamedTuple):
    """The cells in new node numbers, the rows of the input that were kept, and what was done.

    `new_node` and `new_cell` give the new number of each row of the input, or −1.
    """

    cells: np.ndarray
    kept_nodes: np.ndarray
    kept_cells: np.ndarray
    new_node: np.ndarray
    new_cell: np.ndarray
    repairs: list[str]


def as_cells(given: Any, points: np.ndarray) -> np.ndarray:
    """`given` as rows of valid node numbers."""
    whole = isinstance(given, np.ndarray) and given.dtype.kind in "iu"
    cells = given if whole else as_numbers(given, "cells")
    if cells.ndim != 2 or not len(cells) or not 2 <= cells.shape[1] <= points.shape[1] + 1:
        raise InputError(
            f"cells must be rows of 2 to {points.shape[1] + 1} node numbers (segments, triangles "
            f"or tetrahedra) for such points; got shape {cells.shape}."
        )
    bad = (cells < 0) | (cells >= len(points))
    if not whole:
        bad |= cells != np.round(cells)
    if bad.any():
        row = int(bad.any(axis=1).argmax())
        last = len(points) - 1
        raise InputError(f"cell {row} is {cells[row].tolist()}, but the nodes are 0 to {last}.")
    return np.array(cells, dtype=np.int64, order="C")


def repair(points: np.ndarray, cells: np.ndarray, scales: np.ndarray) -> Repaired:
    """Drop flat and repeated cells and unused nodes, and orient the cells that are left.

    `scales` makes the axes comparable.
    """
    repairs: list[str] = []
    rounding = 4 * np.finfo(float).eps * np.abs(points * scales).max()
    filling = cells.shape[1] == points.shape[1] + 1

    def shapes(at: slice) -> tuple[np.ndarray, np.ndarray]:
        edges = edge_vectors(points, cells[at]) * scales[:, None]
        flat = lay_flat(edges)
        heights = np.min([flat[i, i] for i in range(len(flat))], axis=0)
        sound = heights > FLAT * np.abs(flat).max(axis=(0, 1)) + rounding
        return sound, determinants(edges) < 0 if filling else sound

    sound, negative = map(np.concatenate, zip(*in_parts(shapes, len(cells)), strict=True))
    kept = np.flatnonzero(sound)
    if not len(kept):
        raise InputError("every cell of the mesh is flat: it has no length, area or volume.")
    _report(repairs, len(cells) - len(kept), "dropped {} flat cell")
    new_cell = np.where(sound, np.cumsum(sound) - 1, -1)
    if topology.may_repeat(cells):
        labels = topology.row_labels(cells[kept])
        first = topology.first_of_each(labels)[labels]
        original = first == np.arange(len(kept))
        _report(repairs, len(kept) - original.sum(), "dropped {} repeated cell")
        new_cell[kept] = (np.cumsum(original) - 1)[first]
        kept = kept[original]
    cells = cells.take(kept, axis=0)
    used = np.bincount(cells.ravel(), minlength=len(points)) > 0
    _report(repairs, (~used).sum(), "dropped {} unused node")
    inverted = negative[kept] if filling else inverted_cells(points, cells)
    cells[inverted, :2] = cells[inverted, 1::-1]
    _report(repairs, inverted.sum(), "turned {} inverted cell")
    new_node = np.where(used, np.cumsum(used) - 1, -1)
    cells = cells if used.all() else new_node[cells]
    return Repaired(cells, np.flatnonzero(used), kept, new_node, new_cell, repairs)


def inverted_cells(points: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Cells of negative volume; on a surface, those that face away from most of their piece."""
    count, corners = cells.shape
    if corners == points.shape[1] + 1:
        return determinants(edge_vectors(points, cells)) < 0
    if corners != 3:
        return np.zeros(count, bool)
    # Each triangle has two sides. Neighbours that run along their edge the same way swap them.
    pairs, edges = topology.shared_facets(cells), topology.facets_of(cells)
    swapped = edges[pairs[:, 0], 0] == edges[pairs[:, 1], 0]
    a, b = pairs.T // 3
    links = np.r_[np.c_[a, b + count * swapped], np.c_[a + count, b + count * ~swapped]]
    front, back = topology.components(2 * count, links).reshape(2, count)
    votes = np.bincount(front, minlength=2 * count)
    return (votes[front] < votes[back]) | ((votes[front] == votes[back]) & (front > back))


def _report(repairs: list[str], count: int, template: str) -> None:
    if count:
        repairs.append(template.format(f"{count:,}") + "s" * bool(count > 1))
