"""Values on a mesh."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from femwalk.errors import InputError
from femwalk.formats.files import PathLike
from femwalk.geometry.intake import read_mended
from femwalk.geometry.mesh import Mesh
from femwalk.geometry.points import as_numbers, as_points, frozen
from femwalk.view.draw import draw
from femwalk.view.scene import Panel, Scene, spread_out

# Points evaluated at once, which bounds the working memory.
CHUNK = 1 << 18


class Field:
    """Values `(..., nodes)` that vary linearly in each cell, or `(..., cells)` that are constant.

    `axes` names the leading axes, such as `("source", "time")`. `name` labels files and pictures.
    """

    def __init__(
        self,
        mesh: Mesh,
        values: ArrayLike,
        *,
        location: Literal["node", "cell"] = "node",
        axes: Sequence[str] | None = None,
        name: str = "value",
    ) -> None:
        if not isinstance(mesh, Mesh):
            raise InputError(f"a Field needs a Mesh; got {type(mesh).__name__}.")
        if location not in ("node", "cell"):
            raise InputError(f"location must be 'node' or 'cell'; got {location!r}.")
        # An array that nobody can write to is shared, as results are large.
        if not (isinstance(values, np.ndarray) and values.dtype == float and _is_frozen(values)):
            values = frozen(as_numbers(values, "a field's values"))
        count = len(mesh.points if location == "node" else mesh.cells)
        if values.shape[-1:] != (count,):
            raise InputError(
                f"the last axis of a field's values must cover the mesh's {count:,} {location}s; "
                f"got shape {values.shape}."
            )
        if axes is None:
            axes = [f"axis {number}" for number in range(values.ndim - 1)]
        if len(axes) != values.ndim - 1:
            raise InputError(f"axes must name the {values.ndim - 1} leading axes; got {axes!r}.")
        self.mesh, self.values, self.location = mesh, values, location
        self.axes, self.name = tuple(axes), name

    @classmethod
    def read(cls, path: PathLike, name: str | None = None) -> "Field":
        """What `save` or `femwalk density` wrote, or the field `name` of any mesh file."""
        if isinstance(path, str | Path) and Path(path, "density.vtu").is_file():
            path = Path(path, "density.vtu")
        record = read_mended(path, None, None, None)
        mesh, saved = Mesh._restore(record), record.notes.get("field")
        if saved is not None and name in (None, saved["name"]):
            name, axes, shape = saved["name"], saved["axes"], saved["shape"][:-1]
        elif name in mesh.fields or (name is None and len(mesh.fields) == 1):
            name, axes, shape = name or next(iter(mesh.fields)), [], []
        else:
            raise InputError(
                f"name one of the fields of {path}: {', '.join(mesh.fields) or 'it has none'}."
            )
        keys = [_array_name(name, index) for index in np.ndindex(*shape)]
        values = np.reshape([mesh.fields[key] for key in keys], (*shape, -1))
        location: Literal["node", "cell"] = "node" if keys[0] in record.node_data else "cell"
        return cls(mesh, values, location=location, axes=axes, name=name)

    def __repr__(self) -> str:
        names = (*self.axes, self.location)
        shape = ", ".join(
            f"{name}: {n:,}" for name, n in zip(names, self.values.shape, strict=True)
        )
        return f"<Field {self.name!r} ({shape})>"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.values, dtype=dtype, copy=copy)

    def __getitem__(self, index: Any) -> "Field":
        """Index the leading axes, with a number, slice or list for each."""
        keys = index if isinstance(index, tuple) else (index,)
        if len(keys) > len(self.axes):
            raise IndexError(f"{self!r} has {len(self.axes)} leading axes; its numbers are .values")
        values, axes = self.values, list(self.axes)
        for axis in reversed(range(len(keys))):
            if keys[axis] is None or keys[axis] is Ellipsis or np.ndim(keys[axis]) > 1:
                raise IndexError("index a field with a number, slice or list for each leading axis")
            picked = values[(slice(None),) * axis + (keys[axis],)]
            if picked.ndim < values.ndim:
                del axes[axis]
            values = picked
        return Field(self.mesh, values, location=self.location, axes=axes, name=self.name)

    def __iter__(self) -> Iterator["Field"]:
        if not self.axes:
            raise TypeError(f"{self!r} has no leading axis to go through; its numbers are .values")
        return (self[index] for index in range(len(self.values)))

    def __call__(self, points: ArrayLike) -> np.ndarray:
        """The values `(..., m)` at `(m, D)` points, or `(...)` at one point `(D,)`. NaN outside."""
        rows = as_points(points, "points", self.mesh.points.shape[1], finite=False)
        result = np.empty((*self.values.shape[:-1], len(rows)))
        for start in range(0, len(rows), CHUNK):
            location = self.mesh._locator.locate(rows[start : start + CHUNK])
            part = result[..., start : start + CHUNK]
            if self.location == "cell":
                part[:] = self.values[..., location.cells]
            else:
                part[:] = 0
                for nodes, weights in zip(location.nodes.T, location.weights.T, strict=True):
                    part += self.values[..., nodes] * weights
            part[..., location.cells < 0] = np.nan
        return result[..., 0][()] if np.ndim(points) < 2 and len(rows) == 1 else result

    def integral(self) -> np.ndarray:
        """The integral over the mesh, with the shape of the leading axes."""
        mesh = self.mesh
        return self.values @ (mesh._node_volumes if self.location == "node" else mesh._volumes)

    def save(self, path: PathLike) -> None:
        """Write the mesh with the field on it: one array, or `name_0`, `name_1`, … for many."""
        from femwalk.formats.mesh_writer import write_mesh  # meshio is slow to import

        record = self.mesh._with(fields={})._record()
        (record.node_data if self.location == "node" else record.cell_data).update(self._arrays())
        record.notes["field"] = {"name": self.name, "axes": self.axes, "shape": self.values.shape}
        write_mesh(path, record)

    def to_pyvista(self) -> Any:
        """A `pyvista.UnstructuredGrid` with the same arrays as `save` writes."""
        from femwalk.view.grid import to_grid  # PyVista is slow to import

        grid = to_grid(self.mesh.points, self.mesh.cells)
        for name, values in self._arrays().items():
            (grid.point_data if self.location == "node" else grid.cell_data)[name] = values.copy()
        return grid

    def plot(self, file: PathLike | None = None) -> None:
        """Draw the field, on the screen or to an image file; each leading index has a panel."""
        draw(self._scene(), file)

    def _scene(self) -> Scene:
        indices = list(np.ndindex(self.values.shape[:-1]))
        panels = [
            Panel(self.values[indices[i]], ", ".join(map("{} {}".format, self.axes, indices[i])))
            for i in spread_out(len(indices))
        ]
        return self.mesh._scene(
            panels=panels, fields=len(indices), label=self.name, on_cells=self.location == "cell"
        )

    def _arrays(self) -> dict[str, np.ndarray]:
        return {
            _array_name(self.name, index): self.values[index]
            for index in np.ndindex(self.values.shape[:-1])
        }


def _array_name(name: str, index: tuple[int, ...]) -> str:
    return "_".join(map(str, (name, *index)))


def _is_frozen(array: Any) -> bool:
    """Whether neither a plain array nor the one that it is a view of can be written to."""
    if type(array) is not np.ndarray or array.flags.writeable:
        return False
    return array.base is None or _is_frozen(array.base)
