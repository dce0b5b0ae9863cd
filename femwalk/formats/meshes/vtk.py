"""One mesh from the parts that VTK has read."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from femwalk.formats.meshes.cells import Block, Contents, first_at_place, welded

# VTK's numbers for the cells of each kind, of any order.
VTK_TYPES = {
    "vertex": (1, 2), "line": (3, 21, 35, 68), "triangle": (5, 22, 34, 69), "polygon": (7,),
    "quad": (9, 23, 28, 30, 70), "tetra": (10, 24, 71), "pyramid": (14, 27, 74),
    "wedge": (13, 26, 31, 32, 73), "hexahedron": (12, 25, 29, 33, 72),
}  # fmt: skip
VTK_PIXEL, VTK_VOXEL = 8, 11

# The marks of a cell that another piece has, that finer ones replace, or that is blanked out.
GHOSTS, NO_PART = "vtkGhostType", 1 | 8 | 32
# The mark of a node that another piece owns.
COPY = 1


def joined_parts(parts: list[dict[str, Any]], nodes: str) -> Contents:
    """See `vtk_worker.contents`. A part's name is that of its cells, or of its nodes."""
    holders = parts[:1] if nodes == "all" else parts
    counts = [len(part["points"]) for part in holders]
    points = np.vstack([np.empty((0, 3)), *(part["points"] for part in holders)])
    first, starts = np.arange(len(points)), np.zeros(len(parts), int)
    if len(holders) > 1 or nodes == "place":
        pieces = np.arange(len(holders)).repeat(counts) if nodes == "seams" else None
        first, starts = first_at_place(points, pieces), np.cumsum([0, *counts[:-1]])
    blocks = [
        block._replace(nodes=start + block.nodes)
        for part, start in zip(parts, starts, strict=False)
        for block in _blocks(part)
    ]
    fields = [dict(part["node_data"]) for part in holders]
    marks = [each.pop(GHOSTS, np.zeros(count)) for each, count in zip(fields, counts, strict=True)]
    body = welded(points, blocks, fields, first, np.concatenate([[], *marks]).astype(int) & COPY)
    groups = {name: b.nodes.ravel() for b in body.blocks if b.name == "vertex" for name in b.groups}
    return body._replace(node_groups=groups)


def _blocks(part: dict[str, Any]) -> Iterator[Block]:
    keys, data = 256 * np.diff(part["offsets"]) + part["types"], dict(part["cell_data"])
    real = (data.pop(GHOSTS, np.zeros(len(keys))).astype(int) & NO_PART == 0) & (part["types"] > 0)
    nodes = part["nodes"]
    if len(nodes) and not 0 <= nodes.min() <= nodes.max() < len(part["points"]):
        raise ValueError("a cell uses a node that is not in the file")
    for key in np.unique(keys[real]).tolist():
        (width, code), rows = divmod(key, 256), np.flatnonzero((keys == key) & real)
        name = next((kind for kind, codes in VTK_TYPES.items() if code in codes), "polyhedron")
        order = np.arange(width)
        if code in (VTK_PIXEL, VTK_VOXEL):
            order, name = order ^ (order >> 1 & 1), "quad" if code == VTK_PIXEL else "hexahedron"
        values = {label: each[rows] for label, each in data.items()}
        groups = {part["name"]: np.arange(len(rows))} if part["name"] else {}
        yield Block(name, nodes[part["offsets"][rows, None] + order], values, groups)
