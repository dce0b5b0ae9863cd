"""Meshes in."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import meshio
import numpy as np

from femwalk.errors import InputError
from femwalk.formats.meshes.cells import KINDS, Block, first_at_place
from femwalk.formats.meshes.record import SIMPLICES, MeshRecord, with_trailer
from femwalk.formats.meshes.sources import read_contents
from femwalk.formats.meshes.vectors import as_rows, holds_vectors

# These repeat a vertex wherever its normal or colour changes. In a solver's mesh, it marks a crack.
GRAPHICS = (".obj", ".ply", ".off", ".vtp", ".gltf", ".glb", ".wrl")

# An edge whose middle strays by less than this share of its length has only been rounded.
STRAIGHT = 1e-5


def read_vtu(path: Path) -> MeshRecord:
    """A file of a result folder."""
    try:
        mesh = meshio.vtu.read(str(path))
    except Exception as error:  # meshio raises whatever its parser met
        raise InputError(f"cannot read {path}: it is missing, cut off or damaged.") from error
    cell_data = {name: blocks[0] for name, blocks in mesh.cell_data.items()}
    cells = mesh.cells[0].data.astype(np.int64)
    record = MeshRecord(mesh.points, cells, node_data=mesh.point_data, cell_data=cell_data)
    return with_trailer(path, record) or record


def read_mesh(path: Path) -> tuple[MeshRecord, list[str], dict[str, np.ndarray]]:
    """Any mesh file's cells of the highest dimension, as simplices.

    Also gives what was done to get those, and the file's named sets of nodes.
    """
    points, blocks, node_data, node_groups = read_contents(path)
    blocks = [block for block in blocks if block.nodes.size]
    dim = max((block.dim for block in blocks), default=0)
    if dim == 0:
        raise InputError(f"{path} holds no segments, faces or solid cells.")
    for block in blocks:
        if block.kind not in KINDS:
            raise InputError(f"{path} has {block.name} cells. Convert them to tetrahedra first.")
        if block.nodes.min() < 0 or block.nodes.max() >= len(points):
            raise InputError(f"{path} is damaged: a cell uses a node that is not in the file.")
    if path.suffix.lower() == ".ply":  # whose readers stop where the file does
        stated = re.search(rb"element\s+face\s+(\d+)", path.read_bytes())
        if stated and (found := sum(len(block.nodes) for block in blocks)) < int(stated[1]):
            raise InputError(
                f"{path} is cut off: it has {found:,} of its {int(stated[1]):,} faces."
            )
    changes = []
    if path.suffix.lower() in GRAPHICS:
        first = first_at_place(points)
        if repeats := (first != np.arange(len(points))).sum():
            changes.append(f"joined {repeats:,} nodes to others in the same place")
            blocks = [block._replace(nodes=first[block.nodes]) for block in blocks]
    top = [block for block in blocks if block.dim == dim]
    cells, regions, cell_data = _joined(top, points, False)
    walls = [block for block in blocks if block.dim == dim - 1]
    if any(block.free for block in walls):
        walls = [_outer(block, cells, points) if block.free else block for block in walls]
    facets, groups, _ = _joined(walls, points, True) if walls else (cells, {}, {})
    boundaries = {name: facets[rows] for name, rows in groups.items()}
    width = int(np.flatnonzero(points.any(axis=0)).max(initial=dim - 1)) + 1
    data = _numeric(node_data, width), _numeric(cell_data, width)
    record = MeshRecord(points, cells, boundaries, regions, *data)
    record = with_trailer(path, record) or replace(record, points=points[:, :width])
    ends, shifts = map(np.concatenate, zip(*(block.bends(points) for block in top), strict=True))
    lengths = np.linalg.norm(np.subtract(*points[ends.T]), axis=1)
    if (bent := np.linalg.norm(shifts, axis=1) > STRAIGHT * lengths).any():
        ends, first = np.unique(np.sort(ends[bent]), return_index=True, axis=0)
        record = replace(record, bends=(ends, shifts[bent][first, : record.points.shape[1]]))
        changes.append("kept the cells' curves for order=2 or more")
    return record, changes + [change for block in top for change in block.changes()], node_groups


def _outer(block: Block, cells: np.ndarray, points: np.ndarray) -> Block:
    """Those faces of a `block`, all of them in each of its groups, that just one cell has."""
    facets, width = block.simplices(points, True)[0], cells.shape[1]
    sides = [np.delete(cells, corner, axis=1) for corner in range(width)]
    labels = np.unique(np.sort(np.vstack([facets, *sides])), return_inverse=True, axis=0)[1].ravel()
    counts = np.bincount(labels[len(facets) :], minlength=labels.max() + 1)
    facets = facets[counts[labels[: len(facets)]] == 1]
    return Block(
        SIMPLICES[width - 2], facets, {}, dict.fromkeys(block.groups, np.arange(len(facets)))
    )


def _joined(
    blocks: list[Block], points: np.ndarray, as_faces: bool
) -> tuple[np.ndarray, dict[str, np.ndarray], dict[str, np.ndarray]]:
    """The simplices of `blocks`, those in each named group, and the values that all blocks have."""
    simplices, groups, data, count = [], defaultdict(list), defaultdict(list), 0
    for block in blocks:
        nodes, parents = block.simplices(points, as_faces)
        simplices.append(nodes)
        for name, rows in block.groups.items():
            if len(rows):
                groups[name].append(count + np.flatnonzero(np.isin(parents, rows)))
        for name, values in block.data.items():
            data[name].append(values[parents])
        count += len(nodes)
    whole = {name: np.concatenate(rows) for name, rows in data.items() if len(rows) == len(blocks)}
    return np.vstack(simplices), {name: np.concatenate(r) for name, r in groups.items()}, whole


def _numeric(data: dict[str, np.ndarray], width: int) -> dict[str, np.ndarray]:
    """The arrays with one number or one vector in each row, and femwalk's own."""
    kept = {}
    for name, values in data.items():
        values = np.asarray(values)
        if values.dtype.kind in "biuf" and not np.isnan(values).all():
            if values.size == len(values):
                kept[name] = values.astype(float).ravel()
            elif name.startswith("femwalk:"):
                kept[name] = values
            elif holds_vectors(values, width):
                kept[name] = as_rows(values.T)
    return kept
