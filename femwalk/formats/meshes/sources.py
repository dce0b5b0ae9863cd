"""The contents of a mesh file, by way of meshio or PyVista."""

import io
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import meshio
import numpy as np

from femwalk.errors import InputError
from femwalk.files import read_text
from femwalk.formats.extras import hdf5_library
from femwalk.formats.isolated import run_script
from femwalk.formats.meshes.cells import Block, Contents
from femwalk.formats.meshes.msh import read_msh
from femwalk.formats.meshes.record import trailer_of
from femwalk.limits import limit

# meshio drops the cells of these that it does not know, and misreads some that PyVista wrote.
VTK_FIRST = (".vtk", ".vtu")
# VTK's numbers for the cells of each kind, of any order.
VTK_TYPES = {
    "vertex": (1,), "line": (3, 21, 35, 68), "triangle": (5, 22, 34, 69), "polygon": (7,),
    "quad": (9, 23, 28, 30, 70), "tetra": (10, 24, 71), "pyramid": (14, 27, 74),
    "wedge": (13, 26, 31, 32, 73), "hexahedron": (12, 25, 29, 33, 72),
}  # fmt: skip
VTK_PIXEL, VTK_VOXEL = 8, 11
VTK_WORKER = Path(__file__).with_name("vtk_worker.py")
# Cell arrays in which a format numbers its groups.
TAGS = (
    "medit:ref", "nastran:ref", "su2:tag", "netgen:index", "ugrid:ref",
    "tetgen:ref", "avsucd:material",
)  # fmt: skip


def read_contents(path: Path) -> Contents:
    """Everything in a file. `meshio.read` is avoided, as it prints and exits."""
    suffix = path.suffix.lower()
    if suffix in (".xdmf", ".xmf", ".med"):
        hdf5_library()
    names = meshio.extension_to_filetypes.get("".join(path.suffixes[-2:]).lower())
    names = names or meshio.extension_to_filetypes.get(suffix, [])
    modules = (getattr(meshio, name.removesuffix("-xml"), None) for name in names)
    readers: list[Callable[[str], Any]] = [m.read for m in modules if m and hasattr(m, "read")]
    own = {".msh": _read_msh, ".obj": _read_obj, ".stl": _read_stl}
    readers = [own[suffix]] if suffix in own else readers
    fault: Exception | None = None
    for reader in readers * (suffix not in VTK_FIRST or bool(trailer_of(path))):
        try:
            with np.errstate(all="ignore"):
                found = reader(str(path))
            return found if isinstance(found, Contents) else _from_meshio(found)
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
    return read_msh(data)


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
    blocks = []
    for number, cells in enumerate(mesh.cells):
        values = {name: np.asarray(data[number]) for name, data in whole.items()}
        block = Block(cells.type, cells.data, values, {})
        for tags in (block.data[name] for name in TAGS if name in block.data):
            for tag in np.unique(tags[tags > 0]).astype(int).tolist():
                block.groups[str(tag)] = np.flatnonzero(tags == tag)
        for name, sets in mesh.cell_sets.items():
            rows = sets[number] if number < len(sets) else None
            if rows is not None and len(rows):
                block.groups[name] = np.asarray(rows, np.int64)
        blocks.append(block)
    return Contents(np.asarray(mesh.points, float), blocks, mesh.point_data, mesh.point_sets)


def _from_pyvista(path: Path, known: bool) -> Contents:
    seconds = limit("FEMWALK_READ_TIMEOUT") + path.stat().st_size / 1e5
    grid = run_script(VTK_WORKER, str(path), seconds)
    if grid is None:
        if known:
            raise ValueError
        raise InputError(f"cannot read {path}: {path.suffix!r} is no format of a mesh or domain.")
    keys, blocks = 256 * np.diff(grid["offsets"]) + grid["types"], []
    for key in np.unique(keys).tolist():
        (width, code), rows = divmod(key, 256), np.flatnonzero(keys == key)
        name = next((kind for kind, codes in VTK_TYPES.items() if code in codes), "polyhedron")
        order = np.arange(width)
        if code in (VTK_PIXEL, VTK_VOXEL):
            order, name = order ^ (order >> 1 & 1), "quad" if code == VTK_PIXEL else "hexahedron"
        values = {label: data[rows] for label, data in grid["cell_data"].items()}
        blocks.append(Block(name, grid["nodes"][grid["offsets"][rows, None] + order], values, {}))
    return Contents(grid["points"], blocks, grid["node_data"], {})
