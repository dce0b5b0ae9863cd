"""A space in a mesh file, which holds the linear mesh through its nodes."""

from dataclasses import replace

import numpy as np

from femwalk.errors import warn
from femwalk.fem.space.lagrange import LagrangeSpace
from femwalk.fem.space.space import Space
from femwalk.formats.meshes.record import MeshRecord
from femwalk.geometry.mesh.curved import CurvedCells
from femwalk.geometry.mesh.mesh import mesh_of
from femwalk.geometry.mesh.triangulation import Triangulation

TURNED = "femwalk:turned"


def record_of(space: Space, bare: bool = False) -> MeshRecord:
    """The mesh with its order; if `bare`, without the values that it came with."""
    mesh = replace(space.mesh, node_data={}, cell_data={}) if bare else space.mesh
    record = mesh.record()
    if isinstance(space, LagrangeSpace):
        record.notes["order"], record.cell_data[TURNED] = space.order, 1.0 * space.curved.turned
    return record


def space_of(record: MeshRecord) -> Space:
    """The inverse of `record_of`. Cells that another program has changed are linear."""
    mesh, order = Triangulation.from_record(record), record.notes.get("order", 1)
    if order > 1 and TURNED in record.cell_data:
        if curved := CurvedCells.through(mesh, order, record.cell_data[TURNED].ravel() > 0):
            return LagrangeSpace.on(curved)
        warn(f"the cells of order {order} were changed after saving, and are linear now.")
    return Space(mesh_of(mesh))


def packed(name: str, space: Space, means: np.ndarray, values: np.ndarray) -> dict[str, np.ndarray]:
    """Cell arrays for a coefficient's `means`, and for its `values` as the forms take them."""
    if np.array_equal(space.at_quadrature(means), values):
        return {name: means}
    layers = np.pad(values, (0, -len(values) % len(means)), "edge").reshape(-1, len(means))
    return {name: means} | {f"{name}:{number}": each for number, each in enumerate(layers)}


def unpacked(
    name: str, space: Space, arrays: dict[str, np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """The inverse of `packed`."""
    values = space.at_quadrature(means := arrays[name].reshape(len(space.mesh.cells)))
    if space.order == 1 or f"{name}:0" not in arrays:
        return means, values
    layers = [arrays[f"{name}:{number}"] for number in range(-(-len(values) // len(means)))]
    return means, np.ravel(layers)[: len(values)]
