"""The contents of a mesh file, by way of the reader that has its format right."""

import io
import re
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import meshio
import numpy as np

from femwalk.errors import InputError, warn
from femwalk.files import read_text
from femwalk.formats.extras import hdf5_library
from femwalk.formats.meshes.cells import Block, Contents
from femwalk.formats.meshes.decks.abaqus import read_abaqus
from femwalk.formats.meshes.decks.nastran import read_nastran
from femwalk.formats.meshes.msh import by_tags, read_msh
from femwalk.formats.meshes.record import trailer_of
from femwalk.formats.meshes.vtk import joined_parts
from femwalk.formats.meshes.xdmf import read_grids
from femwalk.isolated import run_script
from femwalk.limits import limit

# meshio drops the cells of these that it does not know, and misreads some that PyVista wrote.
VTK_FIRST = (".vtk", ".vtu", ".e", ".exo", ".ex2")
# A binary STL file may be filled up to a block of this many bytes.
PADDING = 4096
NASTRAN = (".bdf", ".nas", ".fem", ".blk")
VTK_WORKER, MSH_WORKER = map(Path(__file__).with_name, ("vtk_worker.py", "msh_worker.py"))
# Cell arrays in which a format numbers its groups.
TAGS = (
    "medit:ref", "su2:tag", "netgen:index", "ugrid:ref",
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
    own: dict[str, Callable[[str], Any]] = {
        ".msh": _read_msh,
        ".obj": _read_obj,
        ".stl": _read_stl,
        ".inp": _read_inp,
    }
    own |= dict.fromkeys(NASTRAN, lambda name: read_nastran(Path(name)))
    readers += [read_grids] * (suffix in (".xdmf", ".xmf")) + [_read_dat] * (suffix == ".dat")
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
    if suffix not in (".msh", ".stl", *NASTRAN):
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
    if not data.lstrip().startswith((b"$MeshFormat", b"$Comments", b"$NOD")):
        return meshio.ansys.read(name)
    if re.search(rb"\$MeshFormat\s+2", data) and b"$ParametricNodes" not in data:
        return read_msh(data, name)
    # gmsh would run any other text as a script, and reads as far as a file goes.
    whole = re.search(rb"\$(End\w+|ENDELM)\s*$", data[-100:])
    if not (whole and data.startswith((b"$MeshFormat", b"$Comments", b"$NOD"))):
        raise ValueError("it does not begin and end as a section does")
    found = _isolated(MSH_WORKER, Path(name))
    if (counts := found["partitions"])[0] < counts[1]:
        warn("{} has {} of its mesh's {} partitions. Save all in one file.".format(name, *counts))
    return by_tags(*found["mesh"])


def _read_inp(name: str) -> Contents:
    if not re.search(r"^\s*\*", read_text(Path(name)), re.MULTILINE):
        raise ValueError("no keyword")  # AVS has the same suffix, and PyVista reads that
    return read_abaqus(Path(name))


def _read_dat(name: str) -> Contents:
    if not re.search(r"^(GRID|BEGIN +BULK)\b", read_text(Path(name)), re.MULTILINE | re.IGNORECASE):
        raise ValueError("no bulk data")
    return read_nastran(Path(name))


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
    """meshio takes neither padding nor capitals, so it is shown a copy."""
    data = Path(name).read_bytes()
    size = 84 + 50 * int.from_bytes(data[80:84], "little")
    binary = 0 <= len(data) - size < PADDING
    if not binary and b"endsolid" not in data[-1000:].lower():
        raise ValueError("no endsolid")
    with TemporaryDirectory() as folder:
        (copy := Path(folder, "a.stl")).write_bytes(data[:size] if binary else data.lower())
        mesh = meshio.stl.read(copy)
    mesh.cell_data.clear()  # the normals, which only repeat the shape
    return mesh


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
    if (found := _isolated(VTK_WORKER, path)) is not None:
        return joined_parts(**found)
    if known:
        raise ValueError
    raise InputError(f"cannot read {path}: {path.suffix!r} is no format of a mesh or domain.")


def _isolated(worker: Path, path: Path) -> Any:
    seconds = limit("FEMWALK_READ_TIMEOUT") + path.stat().st_size / 1e5
    try:
        return run_script(worker, str(path), seconds)
    except TimeoutError as error:
        raise InputError(
            f"reading {path} gave {error}: the limit (FEMWALK_READ_TIMEOUT)."
        ) from None
