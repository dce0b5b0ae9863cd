"""The modes of a walk."""

from dataclasses import dataclass, field
from typing import Any, Unpack

import numpy as np

from femwalk.errors import InputError
from femwalk.fem.fields.field import Field
from femwalk.fem.fields.function import MeshError
from femwalk.files import PathLike
from femwalk.front import unwrap
from femwalk.geometry.mesh.pictures import scene_on
from femwalk.view.draw import draw
from femwalk.view.scene import MOST_PANELS, Panel
from femwalk.view.style import Options, Style


@dataclass(frozen=True, eq=False)
class Spectrum:
    """The slowest solutions of K v = λ M v, with vᵀ M v = 1.

    `eigenvalues` are decay rates, ascending; each connected piece inside reflecting walls has a
    zero. `functions[i]` is the mode with rate `eigenvalues[i]`: a `Field`, or for a `GraphWalk` an
    array with a value for each node.
    """

    eigenvalues: np.ndarray
    functions: Any
    _error: MeshError = field(default_factory=MeshError, repr=False)

    @property
    def mesh_error(self) -> np.ndarray | None:
        """The relative error that the cells leave in each rate; see `Transition.mesh_error`."""
        return self._error()

    def plot(
        self, file: PathLike | None = None, *, plotter: Any = None, **options: Unpack[Options]
    ) -> Any:
        """Draw each mode with its rate, as `Transition.plot` draws; of many, the slowest."""
        if not isinstance(self.functions, Field):
            raise InputError("a graph's modes lie on no mesh. Plot .functions against your points.")
        titles = [f"mode {n}, λ = {rate:.4g}" for n, rate in enumerate(self.eigenvalues)]
        modes = zip(self.functions.values, titles[:MOST_PANELS], strict=False)
        panels = [Panel(values, title, label="mode") for values, title in modes]
        mesh, count = unwrap(self.functions.mesh), len(self.eigenvalues)
        return draw(
            scene_on(mesh, panels=panels, fields=count, style=Style.of(options)), file, plotter
        )
