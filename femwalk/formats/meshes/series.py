"""The VTU files of a result folder, in which equal arrays are packed once and stored once.

meshio would pack the mesh again for each step, and has no way to let two names share their bytes.
"""

import base64
import hashlib
import zlib
from collections.abc import Sequence
from html import escape
from pathlib import Path

import numpy as np

from femwalk.formats.meshes.record import MeshRecord, stored_names

# VTK's number for a simplex, by its corners.
CELL_TYPES = {2: 3, 3: 5, 4: 10}
KINDS = {"f": "Float", "i": "Int", "u": "UInt"}
# With three blocks, an array's header needs no padding in base64. meshio decodes from an array to
# the end of the appended text, where padding can only do harm.
BLOCKS = 3
OPENING = (
    '<?xml version="1.0"?>\n<VTKFile type="UnstructuredGrid" version="0.1" '
    'byte_order="LittleEndian" compressor="vtkZLibDataCompressor">\n<UnstructuredGrid>'
)


class Series:
    """Writes files that all have the points and cells of `mesh`. Threads may share it."""

    def __init__(self, mesh: MeshRecord) -> None:
        count, corners = mesh.cells.shape
        points = np.pad(mesh.points, ((0, 0), (0, 3 - mesh.points.shape[1])))
        cells = {
            "connectivity": mesh.cells.astype(np.int32).ravel(),
            "offsets": corners * np.arange(1, count + 1, dtype=np.int32),
            "types": np.full(count, CELL_TYPES[corners], np.uint8),
        }
        self._piece = f'<Piece NumberOfPoints="{len(points)}" NumberOfCells="{count}">'
        self._mesh = {"Points": {"Points": points}, "Cells": cells}
        self._texts = {_key(data): _packed(data) for data in map(_bytes, (points, *cells.values()))}

    def write(self, path: Path, record: MeshRecord) -> None:
        """One file, with the arrays of a `record` on that mesh."""
        names = stored_names(record, ".vtu")
        fields = {"PointData": record.node_data, "CellData": record.cell_data}
        lines, appended, offsets = [OPENING, self._piece], list[str](), dict[bytes, int]()

        def element(name: str, values: np.ndarray) -> str:
            start = f'<DataArray Name="{escape(names.get(name, name))}" {_kind(values)}'
            if (key := _key(data := _bytes(values))) not in offsets:
                if "=" in (text := self._texts.get(key) or _packed(data)):
                    return f'{start} format="binary">{text}</DataArray>'
                offsets[key] = sum(map(len, appended))
                appended.append(text)
            return f'{start} format="appended" offset="{offsets[key]}"/>'

        for tag, arrays in (self._mesh | fields).items():
            if arrays:
                lines += [f"<{tag}>", *map(element, arrays, arrays.values()), f"</{tag}>"]
        lines.append("</Piece>\n</UnstructuredGrid>")
        if appended:
            lines.append(f'<AppendedData encoding="base64">\n_{"".join(appended)}\n</AppendedData>')
        path.write_bytes("\n".join([*lines, "</VTKFile>\n"]).encode("ascii", "xmlcharrefreplace"))


def write_pvd(path: Path, times: Sequence[float], files: Sequence[str]) -> None:
    """Write the ParaView index of a series of files. A repeated time is listed once."""
    steps = sorted(dict(zip(times, files, strict=True)).items())
    lines = [f'    <DataSet timestep="{time!r}" part="0" file="{name}"/>\n' for time, name in steps]
    path.write_text(
        '<?xml version="1.0"?>\n<VTKFile type="Collection" version="0.1">\n  <Collection>\n'
        f"{''.join(lines)}  </Collection>\n</VTKFile>\n"
    )


def _kind(values: np.ndarray) -> str:
    kind = f'type="{KINDS[values.dtype.kind]}{8 * values.itemsize}"'
    return kind if values.ndim == 1 else f'{kind} NumberOfComponents="{values.shape[1]}"'


def _bytes(values: np.ndarray) -> bytes:
    return values.astype(values.dtype.newbyteorder("<"), copy=False).tobytes()


def _key(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()


def _packed(data: bytes) -> str:
    """The text of an array. Only the shortest have padding."""
    size = -(-len(data) // (8 * BLOCKS)) * 8
    blocks = [zlib.compress(data[start : start + size]) for start in range(0, len(data), size)]
    last = len(data) - size * (len(blocks) - 1)
    header = np.array([len(blocks), size, last, *map(len, blocks)], "<u4").tobytes()
    body = b"".join(blocks)
    return (base64.b64encode(header) + base64.b64encode(body + bytes(-len(body) % 3))).decode()
