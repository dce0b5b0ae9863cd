"""Meshes in."""

from pathlib import Path

import meshio
import numpy as np

from femwalk.errors import InputError
from femwalk.formats.mesh_record import MeshRecord, apply_trailer


def read_vtu(path: Path) -> MeshRecord:
    """A VTU file that femwalk wrote."""
    try:
        mesh = meshio.vtu.read(str(path))
    except Exception as error:  # meshio raises whatever its parser met
        raise InputError(f"cannot read {path}: it is missing, cut off or damaged.") from error
    cell_data = {name: blocks[0] for name, blocks in mesh.cell_data.items()}
    cells = mesh.cells[0].data.astype(np.int64)
    record = MeshRecord(mesh.points, cells, node_data=mesh.point_data, cell_data=cell_data)
    apply_trailer(path, record)
    return record
