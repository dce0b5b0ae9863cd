"""The result of a walk."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Generic, TypeVar, Unpack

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

if TYPE_CHECKING:
    from femwalk.density.raster import Raster
    from femwalk.formats.hints import DataArray, Dataset
    from femwalk.view.hints import Axes, Plotter

# The class of the walk, which imports this module and so cannot be named here.
WalkType = TypeVar("WalkType")
# The times and the tolerance of a report's survival curve.
CURVE_TIMES, CURVE_TOL = 40, 1e-3


class Transition(Generic[WalkType]):
    """Where walkers are, for each source and time. `Walk.transition` and `load` make one.

    Its fields have values `([S,] [T,] nodes)`, and `mass` is `([S,] [T])`: an axis is there when
    the argument had it.

    Examples
    --------
    >>> result = fw.Walk(fw.Domain.box([0], [1])).transition([0.5], t=[0.01, 1.0])
    >>> result.probability([[0.5]]).round(2)  # 1 / √(4πt) at first, and even at last
    array([[2.82],
           [1.  ]])
    >>> result.mass.round(3)
    array([1., 1.])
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

    def to_xarray(
        self,
        *,
        resolution: float | None = None,
        like: "DataArray | Raster | PathLike | None" = None,
    ) -> "Dataset":
        """The fields as means in the pixels of a grid; see `Field.to_xarray`.

        Parameters
        ----------
        resolution : float, optional
            The width of the pixels, in the mesh's unit.
        like : DataArray, Raster or the path of a raster, optional
            A grid whose pixels are used instead.

        Returns
        -------
        xarray.Dataset
            It has `probability`, `phi` and `psi`. Each has any axes of sources and times, and then
            those of the grid.

        Examples
        --------
        >>> result = fw.Walk(fw.Domain.box([0], [1])).transition([0.5], t=0.05)
        >>> grid = result.to_xarray(resolution=0.01)["probability"]
        >>> grid.size, round(float(grid.sum()) * 0.01, 2)  # the pixels hold the whole chance
        (100, 1.0)
        """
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

        Parameters
        ----------
        folder : str or path
            It appears whole or not at all, and replaces only an earlier result.
        format : "vtu", "xdmf" or "tif"
            "xdmf" adds the series in that format too. "tif" adds the probability as a GeoTIFF, and
            its contours as GeoJSON.
        picture : bool
            False leaves out the picture and the report. If they cannot be drawn, the numbers are
            still saved and a warning says why.
        resolution : float, optional
            The width of the GeoTIFF's pixels, in the mesh's unit.

        Examples
        --------
        >>> result = fw.Walk(fw.Domain.box([0], [1])).transition([0.5], t=[0.01, 0.1])
        >>> result.save("result", picture=False)
        >>> fw.load("result").times
        array([0.01, 0.1 ])
        """
        save_with_survival(self._inner, Destination(folder, format, picture, resolution), Extras())

    def plot(
        self,
        file: PathLike | None = None,
        *,
        field: str | Sequence[str] = "psi",
        paths: ArrayLike | None = None,
        plotter: "Plotter | None" = None,
        **options: Unpack[Options],
    ) -> "Axes | Sequence[Axes] | np.ndarray | None":
        """Draw to an image file, into a PyVista `plotter`, or else in the notebook or a window.

        Each time and source has a panel. Of very many, some are shown.

        Parameters
        ----------
        file : str or path, optional
            A .png, .jpg, .pdf or .svg file.
        field : "psi", "probability", "phi" or "density", or a list of those to stand side by side
        paths : (n, m, D) array, optional
            They are taken to run to the last time, and each panel has them up to its own.
        plotter : pyvista.Plotter, optional
            The picture is added to it. Give this or a file, and not both.
        options : keywords
            log : bool
                A log scale, which leaves out the solver's noise.
            limits : (low, high) or "shared"
                The colour range. By default each panel has its own.
            cmap : the name of a Matplotlib colour map
            mode : "shells", "slices", "clip", "volume" or "skin"
                How a solid is shown. Slices and the clip go `through` a point, by default the
                source, and may have a `normal`.
            camera, up : a direction, such as "x", "-z" or (1, 1, 0)
                Towards the eye, and upwards. `zoom` above 1 closes in on the source.
            size : a width, or a width and a height, in inches
                The picture has `dpi` pixels to the inch, its panels in `columns`, and `axes` or
                none.
            title, label, captions, axis_labels : texts
                For the page, the colour bar, each panel, and each coordinate.
            ax : Matplotlib axes, one for each panel
                In 1D and 2D, they are drawn into. `colorbar=False` leaves the colour bar out.

        Returns
        -------
        Matplotlib axes, or None
            The option `ax` as it was given. Without it, None.

        Examples
        --------
        >>> result = fw.Walk(fw.Domain.box([0], [1])).transition([0.3], t=[0.01, 0.1])
        >>> result.plot("walk.png", field="probability", title="A walk from 0.3")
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
        """Write a GIF or an MP4 of the walk through time.

        A result with 12 times or more gives a frame for each. Otherwise, or if `frames` is given,
        the walk is solved again at so many times (36) in equal ratios, from its first to its last.
        A single time gets a run-up.

        Parameters
        ----------
        file : str or path
            A .gif or .mp4 file.
        field, paths, options
            As for `plot`.
        frames : int, optional
            The number of frames.
        fps : float
            The number of frames in a second.

        Examples
        --------
        >>> result = fw.Walk(fw.Domain.box([0], [1])).transition([0.3], t=[0.01, 0.1])
        >>> result.animate("walk.gif", frames=2, size=3)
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
        """Write a GIF or an MP4 in which the picture of `plot` turns once round.

        Parameters
        ----------
        file : str or path
            A .gif or .mp4 file.
        field, paths, options
            As for `plot`.
        frames : int
            The number of frames in the turn.
        fps : float
            The number of frames in a second.

        Examples
        --------
        >>> cube = fw.Domain.box([0, 0, 0], [1, 1, 1]).mesh(0.25)
        >>> result = fw.Walk(cube).transition([0.3, 0.5, 0.5], t=0.5)
        >>> result.turntable("cube.gif", frames=2, size=3)
        """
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
