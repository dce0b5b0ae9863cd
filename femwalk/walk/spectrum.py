"""The modes of a walk."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Generic, TypeVar, Unpack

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

if TYPE_CHECKING:
    from femwalk.view.hints import Axes, Plotter

# A `Field` on a mesh, and an array on a graph.
Functions = TypeVar("Functions", bound=Field | np.ndarray, covariant=True)


@dataclass(frozen=True, eq=False)
class Spectrum(Generic[Functions]):
    """The slowest solutions of K v = λ M v, with vᵀ M v = 1.

    `Walk.spectrum` and `GraphWalk.spectrum` make one.

    Attributes
    ----------
    eigenvalues : (k,) array
        The decay rates, ascending. Each connected piece inside reflecting walls has a zero.
    functions : Field, or (k, n) array
        `functions[i]` is the mode with rate `eigenvalues[i]`: a `Field`, or for a `GraphWalk` an
        array with a value for each node.

    Examples
    --------
    >>> modes = fw.Walk(fw.Domain.box([0], [1])).spectrum(2)
    >>> print(modes.eigenvalues[1].round(2))  # π²
    9.87
    >>> abs(modes.functions[1]([[0.0], [0.5]])).round(2)  # √2 cos(πx)
    array([1.41, 0.  ])
    """

    eigenvalues: np.ndarray
    functions: Functions
    _error: MeshError = field(default_factory=MeshError, repr=False)

    @property
    def mesh_error(self) -> np.ndarray | None:
        """The relative error that the cells leave in each rate; see `Transition.mesh_error`."""
        return self._error()

    def plot(
        self,
        file: PathLike | None = None,
        *,
        plotter: "Plotter | None" = None,
        **options: Unpack[Options],
    ) -> "Axes | Sequence[Axes] | np.ndarray | None":
        """Draw each mode with its rate, as `Transition.plot` draws; of many, the slowest.

        The modes of a `GraphWalk` lie on no mesh, and cannot be drawn.

        Parameters
        ----------
        file, plotter, options
            As for `Transition.plot`.

        Returns
        -------
        Matplotlib axes, or None
            The option `ax` as it was given. Without it, None.

        Examples
        --------
        >>> modes = fw.Walk(fw.Domain.box([0], [1])).spectrum(3)
        >>> modes.plot("modes.png")
        """
        if not isinstance(self.functions, Field):
            raise InputError("a graph's modes lie on no mesh. Plot .functions against your points.")
        titles = [f"mode {n}, λ = {rate:.4g}" for n, rate in enumerate(self.eigenvalues)]
        modes = zip(self.functions.values, titles[:MOST_PANELS], strict=False)
        panels = [Panel(values, title, label="mode") for values, title in modes]
        mesh, count = unwrap(self.functions.mesh), len(self.eigenvalues)
        return draw(
            scene_on(mesh, panels=panels, fields=count, style=Style.of(options)), file, plotter
        )
