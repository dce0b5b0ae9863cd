"""The contents of a mesh file, by way of meshio or PyVista."""

import io
import re
import threading
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple
from unittest.mock import patch

import meshio
import numpy as np
from meshio._helpers import reader_map
from meshio._vtk_common import vtk_to_meshio_type

from femwalk.errors import InputError
from femwalk.formats.cells import Block
from femwalk.formats.files import read_text

# meshio drops the cells of these that it does not know, and misreads some that PyVista wrote.
VTK_FIRST = (".vtk", ".vtu")
VTK_PIXEL, VTK_VOXEL, VTK_POLY_LINE, VTK_STRIP = 8, 11, 4, 6
# Cell arrays in which a format numbers its groups.
TAGS = (
    "gmsh:physical", "medit:ref", "nastran:ref", "su2:tag", "netgen:index", "ugrid:ref",
    "tetgen:ref", "avsucd:material",
)  # fmt: skip
_PATCHING = threading.Lock()


class Contents(NamedTuple):
    """`node_groups` are named sets of nodes."""

    points: np.ndarray
    blocks: list[Block]
    node_data: dict[str, np.ndarray]
    node_groups: dict[str, np.ndarray]


def read_contents(path: Path) -> Contents:
    """Everything in a file. `meshio.read` is avoided, as it prints and exits."""
    suffix = path.suffix.lower()
    names = meshio.extension_to_filetypes.get("".join(path.suffixes[-2:]).lower())
    names = names or meshio.extension_to_filetypes.get(suffix, [])
    readers: list[Callable[[str], Any]] = [reader_map[n] for n in names if n in reader_map]
    own = {".msh": _read_msh, ".obj": _read_obj, ".stl": _read_stl}
    readers = [own[suffix]] if suffix in own else readers
    fault: Exception | None = None
    for reader in readers * (suffix not in VTK_FIRST):
        try:
            with np.errstate(all="ignore"):
                return _from_meshio(reader(str(path)))
        except InputError:
            raise
        except Exception as error:  # meshio raises whatever its parser met
            fault = error
    if suffix not in (".msh", ".stl", ".xdmf"):
        try:
            return _from_pyvista(path, known=bool(readers))
        except InputError:
            raise
        except Exception as error:
            fault = fault or error
    detail = str(fault).strip().splitlines()[:1]
    raise InputError(
        f"cannot read a mesh from {path}: it is cut off, damaged or of another format"
        + (f" ({detail[0][:200]})." if detail else ".")
    ) from fault


def _read_msh(name: str) -> Any:
    data = Path(name).read_bytes()
    if not data.lstrip().startswith((b"$MeshFormat", b"$Comments")):
        return meshio.ansys.read(name)
    if b"$EndElements" not in data:
        raise ValueError("no $EndElements")

    def unchecked(points: Any, cells: Any, **rest: Any) -> Any:
        return SimpleNamespace(points=points, cells=cells, point_sets={}, **rest)

    # meshio's own result refuses a Gmsh 4.1 file in which only some entities are in groups.
    with _PATCHING, patch("meshio.gmsh._gmsh41.Mesh", unchecked):
        return meshio.gmsh.read(name)


def _read_obj(name: str) -> Any:
    """meshio fails on textures and normals, so it is shown only the vertices and faces."""
    text = read_text(Path(name))
    faces = re.findall(r"^[ \t]*f[ \t][^#\r\n]*", text, re.MULTILINE)
    if any(" -" in face for face in faces):
        raise ValueError("relative indices")  # which PyVista reads
    vertices = re.findall(r"^[ \t]*v(?:[ \t]+\S+){3}", text, re.MULTILINE)
    mesh = meshio.obj.read(io.StringIO("\n".join(vertices + faces)))
    mesh.cell_data.clear()
    return mesh


def _read_stl(name: str) -> Any:
    data = Path(name).read_bytes()
    binary = len(data) == 84 + 50 * int.from_bytes(data[80:84], "little")
    if not binary and b"endsolid" not in data[-1000:].lower():
        raise ValueError("no endsolid")
    return meshio.stl.read(name)


def _from_meshio(mesh: Any) -> Contents:
    whole = {name: data for name, data in mesh.cell_data.items() if len(data) == len(mesh.cells)}
    names = {
        (int(value[0]), int(value[1])): name
        for name, value in mesh.field_data.items()
        if np.shape(value) == (2,)
    }
    blocks = []
    for number, cells in enumerate(mesh.cells):
        block = Block(
            cells.type, cells.data, {n: np.asarray(d[number]) for n, d in whole.items()}, {}
        )
        for tags in (block.data[name] for name in TAGS if name in block.data):
            for tag in np.unique(tags[tags > 0]).astype(int).tolist():
                block.groups[names.get((tag, block.dim), str(tag))] = np.flatnonzero(tags == tag)
        for name, sets in mesh.cell_sets.items():
            rows = sets[number] if number < len(sets) and not name.startswith("gmsh:") else None
            if rows is not None and len(rows):
                block.groups[name] = np.asarray(rows, np.int64)
        blocks.append(block)
    return Contents(np.asarray(mesh.points, float), blocks, mesh.point_data, mesh.point_sets)


def _from_pyvista(path: Path, known: bool) -> Contents:
    import pyvista as pv  # slow to import

    try:
        reader = pv.get_reader(path)
    except ValueError:
        if known:
            raise
        raise InputError(
            f"cannot read {path}: {path.suffix!r} is no format of a mesh or domain."
        ) from None
    with pv.vtk_verbosity("off"), pv.VtkErrorCatcher(send_to_logging=False) as catcher:
        data = reader.read()
    for event in catcher.events:  # VTK carries on with whatever it got
        raise ValueError(event.alert)
    if isinstance(data, pv.MultiBlock):
        data = data.combine(merge_points=True)
    if path.suffix.lower() == ".obj":  # its reader gives each face its own corners
        data = data.clean(tolerance=0)
        data.clear_data()
    grid = data.cast_to_unstructured_grid()
    if np.isin(grid.celltypes, (VTK_POLY_LINE, VTK_STRIP)).any():
        grid = grid.triangulate()
    starts, widths = grid.cell_offsets[:-1], np.diff(grid.cell_offsets)
    blocks = []
    for key in np.unique(widths * 256 + grid.celltypes).tolist():
        width, code = divmod(key, 256)
        rows = np.flatnonzero((grid.celltypes == code) & (widths == width))
        order, name = np.arange(width), vtk_to_meshio_type.get(code, "polyhedron")
        if code in (VTK_PIXEL, VTK_VOXEL):
            order, name = order ^ (order >> 1 & 1), "quad" if code == VTK_PIXEL else "hexahedron"
        values = {key: np.array(grid.cell_data[key])[rows] for key in grid.cell_data}
        blocks.append(Block(name, grid.cell_connectivity[starts[rows, None] + order], values, {}))
    node_data = {key: np.array(grid.point_data[key]) for key in grid.point_data}
    return Contents(np.array(grid.points, float), blocks, node_data, {})
