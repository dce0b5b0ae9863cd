"""The result of a walk."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from femwalk.checks import frozen
from femwalk.fem.field import Field
from femwalk.formats.files import PathLike
from femwalk.numerics.memory import require_memory
from femwalk.numerics.time.integrator import Integrator
from femwalk.view.draw import draw
from femwalk.view.movie import FPS, FRAMES, Film
from femwalk.view.scene import MOST_PANELS
from femwalk.view.style import Options, Style
from femwalk.walk.pictures import as_fields, film, picture

if TYPE_CHECKING:
    from femwalk.walk.walk import Walk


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
        mass: np.ndarray | None = None,
    ) -> None:
        self._mass = frozen(phi @ walk._operator.mass if mass is None else mass)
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
        return self._shaped(self._mass).copy()[()]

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
        and its contours as GeoJSON. `picture=False` leaves out the picture and the report. If they
        cannot be drawn, the numbers are still saved and a warning says why.
        """
        from femwalk.walk.storage import save_transition  # meshio is slow to import

        save_transition(self, folder, format, picture, resolution)

    def plot(
        self,
        file: PathLike | None = None,
        *,
        field: str | Sequence[str] = "psi",
        paths: ArrayLike | None = None,
        plotter: Any = None,
        **options: Unpack[Options],
    ) -> None:
        """Draw to an image file, into a PyVista `plotter`, or else in the notebook or a window.

        Each time and source has a panel. Of very many, some are shown.

        Parameters
        ----------
        field : "psi", "probability", "phi" or "density", or a list of those to stand side by side
        paths : (n, m, D) array, optional
            They are taken to run to the last time, and each panel has them up to its own.
        log : bool
            A log scale, which leaves out the solver's noise.
        limits : (low, high) or "shared"
            The colour range. By default each panel has its own.
        cmap : the name of a Matplotlib colour map
        mode : "shells", "slices", "clip", "volume" or "skin"
            How a solid is shown. Slices and the clip go `through` a point, by default the source,
            and may have a `normal`.
        camera, up : a direction, such as "x", "-z" or (1, 1, 0)
            Towards the eye, and upwards. `zoom` above 1 closes in on the source.
        size : a width, or a width and a height, in inches
            The picture has `dpi` pixels to the inch, its panels in `columns`, and `axes` or none.
        title, label, captions, axis_labels : texts
            For the page, the colour bar, each panel, and each coordinate.
        """
        draw(picture(self, as_fields(field), paths, Style.of(options)), file, plotter)

    def animate(
        self,
        file: PathLike,
        *,
        field: str | Sequence[str] = "psi",
        paths: ArrayLike | None = None,
        frames: int | None = None,
        fps: float = FPS,
        **options: Unpack[Options],
    ) -> None:
        """Write a GIF or an MP4 of the walk through time. The other arguments are those of `plot`.

        A result with 12 times or more gives a frame for each. Otherwise, or if `frames` is given,
        the walk is solved again at so many times (36) in equal ratios, from its first to its last.
        A single time gets a run-up.
        """
        if frames is None and self._times.size < MOST_PANELS:
            frames = FRAMES
        reel = Film(file, self._times.size if frames is None else frames, fps)
        reel.step_through(film(self, as_fields(field), paths, reel.style(options), frames))

    def turntable(
        self,
        file: PathLike,
        *,
        field: str | Sequence[str] = "psi",
        paths: ArrayLike | None = None,
        frames: int = FRAMES,
        fps: float = FPS,
        **options: Unpack[Options],
    ) -> None:
        """Write a GIF or an MP4 in which the picture of `plot` turns once round."""
        reel = Film(file, frames, fps)
        reel.turn(picture(self, as_fields(field), paths, reel.style(options)))

    @property
    def _tol(self) -> float:
        return self._settings.get("tol", Integrator.tol)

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
        require_memory(
            16.0 * phi.size, f"all of {name}", "Index .phi, or take fewer sources at once."
        )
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
            if self._sources is not None:
                starts = np.atleast_2d(self._sources)[:, None]
                field._sources = self._shaped(starts.repeat(self._times.size, axis=1))
        else:
            field = Field(mesh, self._values(name, phi), name=name)
        field._factor = {
            "probability": self.walk._operator.capacity,
            "psi": self.walk._density,
        }.get(name)
        field._tol, field._marks = self._tol, self.walk._marks
        return field
