"""Meshes and time series out, through meshio."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

import meshio
import numpy as np

from femwalk.errors import InputError, warn
from femwalk.files import PathLike, replacing
from femwalk.formats.extras import hdf5_library
from femwalk.formats.meshes.record import (
    BRACKETS,
    SIMPLICES,
    MeshRecord,
    append_trailer,
    stored_name,
    stored_names,
)

# meshio's name and options for each suffix. Its own choice for .msh is ANSYS's format.
WRITERS: dict[str, tuple[str, dict[str, Any]]] = {
    ".vtu": ("vtu", {}),
    ".msh": ("gmsh22", {"binary": True}),
    ".xdmf": ("xdmf", {"data_format": "XML"}),
    ".vtk": ("vtk42", {}),
    ".inp": ("abaqus", {}),
    ".stl": ("stl", {}),
    ".obj": ("obj", {}),
    ".off": ("off", {}),
    ".ply": ("ply", {}),
}
TRIANGLES_ONLY = (".stl", ".obj", ".off", ".ply")


def check_mesh_path(path: PathLike, dim: int) -> str:
    """The suffix of `path`, whose format must hold cells of this dimension."""
    suffix = Path(path).suffix.lower()
    if suffix not in WRITERS:
        raise InputError(f"cannot write a mesh to {path}. Use one of: {', '.join(WRITERS)}.")
    if suffix in TRIANGLES_ONLY and dim != 2:
        raise InputError(f"{suffix} files hold triangles only. Use .vtu or .msh for {path}.")
    if suffix == ".xdmf":
        hdf5_library()
    return suffix


def write_mesh(path: PathLike, record: MeshRecord) -> None:
    """Write `record` whole or not at all. Formats that cannot hold all of it get a warning."""
    suffix = check_mesh_path(path, record.cells.shape[1] - 1)
    mesh = _as_meshio(record, suffix)
    if suffix not in BRACKETS:
        held = {
            "names": record.boundaries or record.regions,
            "CRS or unit": record.notes.get("frame"),
            "fields or metric": suffix != ".vtk" and (record.node_data or record.cell_data),
        }
        if lost := [what for what, there in held.items() if there]:
            warn(f"{path} cannot hold the mesh's {'; '.join(lost)}. A .vtu or .msh file can.")
    name, options = WRITERS[suffix]
    with replacing(path) as draft:
        meshio.write(draft, mesh, file_format=name, **options)
        if suffix in BRACKETS:
            append_trailer(draft, record)


class _SeriesWriter(meshio.xdmf.TimeSeriesWriter):
    """meshio's own puts the HDF5 file in the current folder, where the XDMF does not look."""

    def __enter__(self) -> "_SeriesWriter":
        self.h5_filename = str(self.filename.with_suffix(".h5"))
        self.h5_file = hdf5_library().File(self.h5_filename, "w")
        return self


def write_xdmf(
    path: Path, record: MeshRecord, steps: Iterable[tuple[float, dict[str, np.ndarray]]]
) -> None:
    """Write node values at a series of times as XDMF, with an HDF5 file beside it."""
    mesh = _as_meshio(record, ".xdmf")
    with _SeriesWriter(path) as writer:
        writer.write_points_cells(mesh.points, mesh.cells)
        for time, values in steps:
            writer.write_data(time, point_data=values)


def _as_meshio(record: MeshRecord, suffix: str) -> meshio.Mesh:
    dim = record.cells.shape[1] - 1
    points = np.pad(record.points, ((0, 0), (0, 3 - record.points.shape[1])))
    cells = record.cells.astype(np.int32)
    if suffix not in (*BRACKETS, ".vtk"):
        return meshio.Mesh(points, [(SIMPLICES[dim], cells)])
    written = stored_names(record, suffix)
    if suffix == ".vtu":  # meshio escapes nothing
        quoted = {name: escape(stored, {'"': "&quot;"}) for name, stored in written.items()}
        written = {n: q.encode("ascii", "xmlcharrefreplace").decode() for n, q in quoted.items()}
    mesh = meshio.Mesh(
        points,
        [(SIMPLICES[dim], cells)],
        {written[name]: np.array(values) for name, values in record.node_data.items()},
        {written[name]: [np.array(values)] for name, values in record.cell_data.items()},
    )
    if suffix == ".msh":
        _add_physical_groups(mesh, record)
    return mesh


def _add_physical_groups(mesh: meshio.Mesh, record: MeshRecord) -> None:
    """Show the names to Gmsh and other solvers. A cell in two regions shows in the later one."""
    dim = record.cells.shape[1] - 1
    tags = [np.zeros(len(record.cells), np.int32)]
    for tag, (name, cells) in enumerate(record.regions.items(), 1):
        tags[0][cells] = tag
        mesh.field_data[stored_name(name, ".msh")] = np.array([tag, dim])
    if record.boundaries:
        first = len(record.regions) + 1
        for tag, name in enumerate(record.boundaries, first):
            mesh.field_data[stored_name(name, ".msh")] = np.array([tag, dim - 1])
        groups = list(record.boundaries.values())
        counts = list(map(len, groups))
        tags.append(np.repeat(first + np.arange(len(groups), dtype=np.int32), counts))
        mesh.cells.append(meshio.CellBlock(SIMPLICES[dim - 1], np.vstack(groups).astype(np.int32)))
        for blocks in mesh.cell_data.values():
            blocks.append(np.zeros((sum(counts), *blocks[0].shape[1:])))
    mesh.cell_data["gmsh:physical"] = tags
    mesh.cell_data["gmsh:geometrical"] = [np.maximum(block, 1) for block in tags]
