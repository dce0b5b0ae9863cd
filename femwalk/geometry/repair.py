"""Checks a user's cells, and mends what would make the equations singular or wrong."""

from typing import Any, NamedTuple

import numpy as np

from femwalk.errors import InputError
from femwalk.geometry.points import as_numbers
from femwalk.geometry.simplices import determinants, edge_vectors, lay_flat
from femwalk.geometry.topology import first_of_each, row_labels

# A cell is flat if its height is below this share of its width, or is mere rounding of its corners.
FLAT = 1e-12


class Repaired(NamedTuple):
    """The cells in new node numbers, the rows of the input that were kept, and what was done."""

    cells: np.ndarray
    kept_nodes: np.ndarray
    kept_cells: np.ndarray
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
        raise InputError(
            f"cell {row} is {cells[row].tolist()}, but the nodes are 0 to {len(points) - 1}."
        )
    return np.array(cells, dtype=np.int64, order="C")


def repair(points: np.ndarray, cells: np.ndarray, scales: np.ndarray) -> Repaired:
    """Drop flat and repeated cells and unused nodes, and orient the cells that are left.

    `scales` makes the axes comparable.
    """
    repairs: list[str] = []
    edges = edge_vectors(points, cells) * scales[:, None]
    flat = lay_flat(edges)
    heights = np.min([flat[i, i] for i in range(len(flat))], axis=0)
    rounding = 4 * np.finfo(float).eps * np.abs(points * scales).max()
    solid = heights > FLAT * np.abs(flat).max(axis=(0, 1)) + rounding
    if not solid.any():
        raise InputError("every cell of the mesh is flat: it has no length, area or volume.")
    if edges.shape[0] == edges.shape[1]:
        inverted = solid & (determinants(edges) < 0)
        cells[inverted, :2] = cells[inverted, 1::-1]
        _report(repairs, inverted.sum(), "turned {} inverted cell")
    _report(repairs, (~solid).sum(), "dropped {} flat cell")
    kept = np.flatnonzero(solid)
    kept = kept[np.sort(first_of_each(row_labels(cells[kept])))]
    _report(repairs, solid.sum() - len(kept), "dropped {} repeated cell")
    cells = cells[kept]
    used = np.bincount(cells.ravel(), minlength=len(points)) > 0
    _report(repairs, (~used).sum(), "dropped {} unused node")
    if not used.all():
        cells = (np.cumsum(used) - 1)[cells]
    return Repaired(cells, np.flatnonzero(used), kept, repairs)


def _report(repairs: list[str], count: int, template: str) -> None:
    if count:
        repairs.append(template.format(f"{count:,}") + "s" * bool(count > 1))
