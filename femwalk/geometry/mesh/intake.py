"""A user's mesh, from arrays or a file, made valid with its names and fields."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from femwalk.checks import as_points
from femwalk.errors import InputError, warn
from femwalk.files import PathLike, existing
from femwalk.formats.folder import COEFFICIENTS, MESH_FILE, WEIGHED_BY, WEIGHT, coefficient_arrays
from femwalk.formats.meshes.record import MeshRecord
from femwalk.geometry.cells import topology
from femwalk.geometry.cells.repair import repair
from femwalk.geometry.frame import Frame

# Formats of computer graphics, in which y points up.
Y_UP = (".obj", ".gltf", ".glb")


def read_valid(path: PathLike, geographic: bool | None, crs: Any, unit: str | None) -> MeshRecord:
    """The valid mesh in a file. The arguments override what the file says of its coordinates."""
    from femwalk.formats.meshes.reader import read_mesh  # meshio is slow to import

    path = existing(path)
    record, changes, node_groups = read_mesh(path)
    if (
        re.fullmatch(r"walk(_\d+\.vtu|\.xdmf|\.pvd)", path.name)
        and path.with_name(MESH_FILE).is_file()
    ):
        record = _completed(record, read_mesh(path.with_name(MESH_FILE))[0])
    record = replace(record, points=as_points(record.points, f"the nodes of {path}"))
    walls = topology.outer_facets(record.cells)[0] if node_groups else record.cells
    for name, nodes in node_groups.items():
        if (facets := walls[np.isin(walls, nodes).all(axis=1)]).size:
            known = record.boundaries.setdefault(name, facets)
            if not np.array_equal(np.unique(known), np.unique(facets)):
                record.boundaries[f"{name} (nodes)"] = facets
    if path.suffix.lower() in Y_UP and record.points.shape[1] == 3:
        record.notes["up"] = "y"
    frame = Frame(**record.notes.pop("frame", {}))
    if (geographic, crs, unit) != (None, None, None):
        native = frame.unit if frame.scale == 1 and not frame.geographic else None
        frame = Frame.of(record.points, geographic, crs or frame.crs, unit, native=native)
    return mended(record, frame, str(path), changes)


def _completed(step: MeshRecord, whole: MeshRecord) -> MeshRecord:
    """A `step` of a result folder, with the names, frame and weights of the folder's mesh."""
    own = {
        name: data
        for name, data in coefficient_arrays(whole).items()
        if name.startswith("femwalk:")
    }
    if not (np.array_equal(whole.cells, step.cells) and own.keys() >= set(COEFFICIENTS)):
        return step
    for name, number in WEIGHED_BY.items():
        keys = [key for key in own if key.startswith(COEFFICIENTS[number])]
        own |= {key.replace(COEFFICIENTS[number], WEIGHT.format(name)): own[key] for key in keys}
    return replace(whole, node_data=step.node_data, cell_data=step.cell_data | own)


def mended(record: MeshRecord, frame: Frame, name: str, changes: Sequence[str] = ()) -> MeshRecord:
    """`record` repaired, with one warning that lists the repairs and any earlier `changes`."""
    points, cells = record.points, record.cells
    if frame.geographic and (np.ptp(points[cells, 0], axis=1) > 180).any():
        raise InputError(
            f"{name} has a cell that spans over 180° of longitude. Across the date line, use "
            "longitudes that run on past 180."
        )
    fixed = repair(points, cells, frame.scales(points[cells[0]].mean(axis=0)))
    repairs, boundaries = [*changes, *fixed.repairs], {}
    for wall, facets in record.boundaries.items():
        facets = facets[np.sort(topology.first_of_each(topology.row_labels(facets)))]
        kept = fixed.new_node[facets]
        kept = kept[(kept >= 0).all(axis=1)]
        kept = kept[topology.find_rows(kept, topology.facets_of(fixed.cells)) >= 0]
        if lost := len(facets) - len(kept):
            repairs.append(f"dropped {lost:,} facets of {wall!r} that no cell has")
        if len(kept):
            boundaries[wall] = kept
    if repairs:
        warn(f"{name} was repaired: {', '.join(repairs)}.")
    regions = {key: np.setdiff1d(fixed.new_cell[rows], -1) for key, rows in record.regions.items()}
    regions = {key: rows for key, rows in regions.items() if len(rows)}
    nodes, notes = fixed.kept_nodes, record.notes | frame.notes()
    at_nodes = {key: values[nodes] for key, values in record.node_data.items()}
    in_cells = {key: values[fixed.kept_cells] for key, values in record.cell_data.items()}
    named = boundaries, regions, at_nodes, in_cells
    bends = record.bends and (fixed.new_node[record.bends[0]], record.bends[1])
    return MeshRecord(points[nodes], fixed.cells, *named, notes, nodes, bends)
