"""The result of a walk."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from types import MappingProxyType
from typing import Any, Generic, TypeVar, Unpack

import numpy as np
from numpy.typing import ArrayLike

from femwalk.errors import FemwalkError, muted
from femwalk.fem.fields.field import Field, field_of
from femwalk.files import PathLike
from femwalk.formats.netcdf import dataset_of
from femwalk.markov.transition import resampled
from femwalk.output.reports import Destination, Extras, Survival
from femwalk.output.scenes import as_fields, film, followed, picture
from femwalk.paths.arrival import survival
from femwalk.results.transition import TransitionResult
from femwalk.view.draw import draw
from femwalk.view.movie import FPS, FRAMES, Film
from femwalk.view.scene import MOST_PANELS
from femwalk.view.style import Options, Style
from femwalk.view.summary import summary_html

# The class of the walk, which imports this module and so cannot be named here.
WalkType = TypeVar("WalkType")
# The times and the tolerance of a report's survival curve.
CURVE_TIMES, CURVE_TOL = 40, 1e-3


class Transition(Generic[WalkType]):
    """Where walkers are, for each source and time. `Walk.transition` and `load` make one.

    Its fields have values `([S,] [T,] nodes)`, and `mass` is `([S,] [T])`: an axis is there when
    the argument had it.
    """

    def __init__(self, walk: WalkType, result: TransitionResult) -> None:
        self._walk, self._inner = walk, result

    def __repr__(self) -> str:
        sources, times, nodes = self._inner.phi.shape
        return f"<Transition (sources: {sources:,}, times: {times:,}, nodes: {nodes:,})>"

    def _repr_html_(self) -> str:
        own = self._inner
        entries = {"mesh": str(own.discrete.mesh), "times": self.times, "mass": self.mass}
        return summary_html(
            repr(self), {**entries, "mesh's error": own.error.known, "warnings": self.warnings}
        )

    @property
    def walk(self) -> WalkType:
        """The walk behind the result. With an `accuracy`, it has the mesh that reached that."""
        return self._walk

    @property
    def sources(self) -> np.ndarray | None:
        """The starting points, shaped as given; None if the start was a density."""
        return self._inner.sources

    @property
    def times(self) -> np.ndarray:
        """The times, shaped and ordered as given."""
        return self._inner.times[()]

    @property
    def settings(self) -> Mapping[str, Any]:
        """The walk's settings, with the `solver` that ran and its `tol` or `time_steps`."""
        return MappingProxyType({**self._inner.discrete.settings, **self._inner.method})

    @property
    def warnings(self) -> tuple[str, ...]:
        """The warnings given on the way to this result."""
        return self._inner.warnings

    @property
    def mass(self) -> np.ndarray:
        """The chance that the walker is still inside: 1 within reflecting walls."""
        return self._inner.shaped(self._inner.mass).copy()[()]

    @property
    def mesh_error(self) -> np.ndarray | None:
        """The relative L2 error in φ that the cells leave, curved walls included; shaped as `mass`.

        On a user's own mesh it is found when first asked for, by solving again at one order more.
        It is None with `estimate_error=False`, or if the result was saved before it was found.
        """
        return self._inner.error.shaped(np.shape(self.mass))

    @cached_property
    def phi(self) -> Field:
        """The heat kernel k_t(source, ·), symmetric in its two points if nothing drifts."""
        return field_of(self._inner.function("phi"))

    @cached_property
    def probability(self) -> Field:
        """The density of the walker's position, φ ρᵃ. Its integral is `mass`."""
        return field_of(self._inner.function("probability"))

    @cached_property
    def psi(self) -> Field:
        """φ ρ, scaled to integral 1 at each time: the data that the walk has reached."""
        return field_of(self._inner.function("psi"))

    @cached_property
    def flux(self) -> Field:
        """−κ∇φ + w φ v: how the probability flows, with "component" as its last leading axis."""
        return field_of(self._inner.flux())

    def to_xarray(self, *, resolution: float | None = None, like: Any = None) -> Any:
        """An `xarray.Dataset` of `probability`, `phi` and `psi`; see `Field.to_xarray`."""
        fields = self.probability, self.phi, self.psi
        return dataset_of([each.to_xarray(resolution=resolution, like=like) for each in fields])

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
        save_with_survival(self._inner, Destination(folder, format, picture, resolution), Extras())

    def plot(
        self,
        file: PathLike | None = None,
        *,
        field: str | Sequence[str] = "psi",
        paths: ArrayLike | None = None,
        plotter: Any = None,
        **options: Unpack[Options],
    ) -> Any:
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
        ax : Matplotlib axes, one for each panel
            In 1D and 2D, they are drawn into and returned; `colorbar=False` leaves that out.
        """
        return draw(picture(self._inner, as_fields(field), paths, Style.of(options)), file, plotter)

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
        reel = Film(file, frame_count(self._inner) if frames is None else frames, fps)
        names, style = as_fields(field), reel.style(options)
        reel.step_through(film(filmed(self._inner, frames), names, paths, style))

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
        reel.turn(picture(self._inner, as_fields(field), paths, reel.style(options)))


def frame_count(result: TransitionResult) -> int:
    """The frames of a film, unless the user says how many."""
    return FRAMES if result.times.size < MOST_PANELS else result.times.size


def filmed(result: TransitionResult, frames: int | None = None) -> TransitionResult:
    """A result with a time for each frame of the film."""
    if frames is None and frame_count(result) == result.times.size:
        return result
    return resampled(result, followed(result), frames or FRAMES)


def save_with_survival(result: TransitionResult, to: Destination, extras: Extras) -> None:
    """Solve for the curve that the report needs, if walkers are lost, and then write the folder."""
    from femwalk.output.folders import save_transition  # meshio is slow to import

    discrete, points = result.discrete, result.points
    if to.picture and not (extras.survival or points is None or discrete.closed):
        times = np.linspace(0, result.times.max(), CURVE_TIMES + 1)
        # The first times are our choice, and may be too short. The masses can stand in for it.
        with muted(), suppress(FemwalkError):
            shares = survival(discrete, points[followed(result)], times, None, CURVE_TOL)
            extras = replace(extras, survival=Survival(times, shares))
    save_transition(result, to, extras)
