"""The result of a walk."""

from collections.abc import Mapping
from functools import cached_property
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from femwalk.errors import InputError
from femwalk.fem.captions import label, time_caption
from femwalk.fem.field import Field
from femwalk.formats.files import PathLike
from femwalk.geometry.points import frozen, show
from femwalk.geometry.polylines import as_paths
from femwalk.view.draw import draw
from femwalk.view.scene import MOST_PANELS, Panel, Scene, spread_out

if TYPE_CHECKING:
    from femwalk.walk.walk import Walk

FIELDS = ("phi", "probability", "psi")


class Transition:
    """Where walkers are, for each source and time. `Walk.transition` and `load` make one.

    Its fields have values `([S,] [T,] nodes)`, and `mass` is `([S,] [T])`: an axis is there when
    the argument had it.
    """

    def __init__(
        self,
        walk: "Walk",
        sources: np.ndarray | None,
        times: np.ndarray,
        phi: np.ndarray,
        settings: dict[str, Any],
        warnings: list[str],
        errors: np.ndarray | None,
    ) -> None:
        self._walk, self._times, self._phi = walk, frozen(times), frozen(phi)
        self._sources = None if sources is None else frozen(sources)
        self._settings, self._warnings = settings, tuple(warnings)
        self._errors = None if errors is None else frozen(errors)

    def __repr__(self) -> str:
        sources, times, nodes = self._phi.shape
        return f"<Transition (sources: {sources:,}, times: {times:,}, nodes: {nodes:,})>"

    @property
    def walk(self) -> "Walk":
        """The walk behind the result."""
        return self._walk

    @property
    def sources(self) -> np.ndarray | None:
        """The starting points, shaped as given; None if the start was a density."""
        return self._sources

    @property
    def times(self) -> np.ndarray:
        """The times, shaped and ordered as given."""
        return self._times[()]

    @property
    def settings(self) -> Mapping[str, Any]:
        """The walk's settings, with the `solver` that ran and its `tol` or `time_steps`."""
        return MappingProxyType({**self.walk.settings, **self._settings})

    @property
    def warnings(self) -> tuple[str, ...]:
        """The warnings given on the way to this result."""
        return self._warnings

    @property
    def mass(self) -> np.ndarray:
        """The chance that the walker is still inside: 1 within reflecting walls."""
        return self._shaped(self._phi @ self.walk._operator.mass)[()]

    @property
    def mesh_error(self) -> np.ndarray | None:
        """With `estimate_error=True`, the mesh's relative L2 error in φ, shaped as `mass`."""
        return None if self._errors is None else self._shaped(self._errors)[()]

    @cached_property
    def phi(self) -> Field:
        """The heat kernel k_t(source, ·), which is symmetric in its two points."""
        return self._field("phi")

    @cached_property
    def probability(self) -> Field:
        """The density of the walker's position, φ ρᵃ. Its integral is `mass`."""
        return self._field("probability")

    @cached_property
    def psi(self) -> Field:
        """φ ρ, scaled to integral 1 at each time: the data that the walk has reached."""
        return self._field("psi")

    def save(
        self,
        folder: PathLike,
        *,
        format: str = "vtu",
        picture: bool = True,
        resolution: float | None = None,
    ) -> None:
        """Write a result folder, which `load`, ParaView and PyVista read.

        It appears whole or not at all, and replaces only an earlier result. `format="xdmf"` adds
        the series in that format too; "tif" adds the probability as a GeoTIFF at this `resolution`,
        and its contours as GeoJSON. If the picture cannot be drawn, the numbers are still saved and
        a warning says why.
        """
        from femwalk.walk.storage import save_transition  # meshio is slow to import

        save_transition(self, folder, format, picture, resolution)

    def plot(
        self, file: PathLike | None = None, *, field: str = "psi", paths: ArrayLike | None = None
    ) -> None:
        """Draw "psi", "probability" or "phi", on the screen or to an image file.

        Each time and source has a panel with its own colour scale. Of very many, some are shown.
        `paths` are taken to run to the last time, and each panel has them up to its own.
        """
        draw(self._scene(field, paths), file)

    @property
    def _axes(self) -> list[str]:
        many = self._sources is not None and self._sources.ndim == 2
        return ["source"] * many + ["time"] * self._times.ndim

    def _shaped(self, values: np.ndarray) -> np.ndarray:
        """`(S, T, ...)` values, without the axes that the arguments did not have."""
        source, time = (slice(None) if axis in self._axes else 0 for axis in ("source", "time"))
        return values[source, time, ...]

    def _values(self, name: str, phi: np.ndarray) -> np.ndarray:
        """One of the three fields, from any part of φ."""
        mesh = self.walk.mesh
        if name == "phi":
            return phi
        if name == "probability":
            return phi * (self.walk._operator.mass / mesh._node_volumes)
        values = phi * self.walk._node_density
        totals = (values @ mesh._node_volumes)[..., None]
        return values / np.where(totals > 0, totals, np.inf)

    def _field(self, name: str, phi: np.ndarray | None = None) -> Field:
        """One of the three fields, for all sources and times or for one `phi`."""
        mesh, unit = self.walk.mesh, self.walk.time_unit
        if phi is None:
            values = self._shaped(frozen(self._values(name, self._phi)))
            field = Field(
                mesh, values, axes=self._axes, name=name, times=self._times, time_unit=unit
            )
        else:
            field = Field(mesh, self._values(name, phi), name=name)
        field._factor = {
            "probability": self.walk._operator.capacity,
            "psi": self.walk._density,
        }.get(name)
        return field

    def _drawn(self, name: str, phi: np.ndarray) -> np.ndarray:
        """A field to draw. Where the density jumps it has values at each cell's own corners."""
        field, mesh = self._field(name, phi), self.walk.mesh
        if name == "phi" or not self.walk._marks.jumps or mesh.dim == 3:
            return field.values
        return field.values[mesh.cells] * field._sharpening()

    def _from(self, source: int, paths: ArrayLike | None) -> np.ndarray | None:
        """Those of `paths` that start nearer to this source than to any other."""
        if paths is None or self._sources is None:
            return None
        lines = as_paths(paths, self._sources.shape[1])
        gaps = self.walk.mesh._frame.distance(lines[:, :1], self._sources)
        return lines[gaps[:, source] <= gaps.min(axis=1)]

    def _scene(self, name: str, paths: ArrayLike | None = None) -> Scene:
        if name not in FIELDS:
            raise InputError(f"unknown field {name!r}. Use one of: {', '.join(FIELDS)}.")
        mesh, times = self.walk.mesh, self._times.reshape(-1)
        sources = spread_out(len(self._phi), MOST_PANELS // min(len(times), 3))
        steps = spread_out(
            len(times), min(MOST_PANELS // len(sources), 4 if len(sources) > 1 else 12)
        )
        panels = []
        for source in sources:
            point = None if self._sources is None else np.atleast_2d(self._sources)[source]
            origin = f"from {show(point, 7)}, " if point is not None and len(self._phi) > 1 else ""
            marks = None if point is None else mesh._wrapped(point[None])
            lines = mesh._shown(paths if len(self._phi) == 1 else self._from(source, paths))
            for step in steps:
                values = self._drawn(name, self._phi[source, step])
                panel = Panel(
                    values, origin + time_caption(times[step], self.walk.time_unit), marks
                )
                if lines is not None:
                    reached = round((lines.shape[1] - 1) * times[step] / times.max())
                    panel = panel._replace(paths=lines[:, : reached + 1])
                panels.append(panel)
        return mesh._scene(
            panels=panels,
            columns=len(steps) if len(sources) > 1 and len(steps) > 1 else None,
            label=label(name, mesh),
            samples=self.walk._marks.samples,
            borders=self.walk._marks.borders,
            fields=len(self._phi) * len(times),
        )
