"""What the live page shows, for each setting of its controls. It knows nothing of servers."""

from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from femwalk.checks import show
from femwalk.errors import InputError
from femwalk.fem.assembly import DiscreteProblem
from femwalk.fem.expressions.tabulated import Interpolant
from femwalk.fem.fields.function import time_caption
from femwalk.fem.problem.medium import MODELS, DensityMedium, as_model
from femwalk.front import unwrap
from femwalk.geometry.mesh.pictures import scene_on
from femwalk.markov.timing import default_times
from femwalk.output.scenes import as_fields, picture
from femwalk.view.defaults import with_defaults
from femwalk.view.draw import encoded
from femwalk.view.scene import Scene
from femwalk.view.spatial.contents import body
from femwalk.view.style import Style
from femwalk.walk.transition import Transition
from femwalk.walk.walk import Walk

# The places of the sliders for the time and for the plane.
NOTCHES = 100
PATHS, PATH_STEPS = 5, 300
# Finer than the colours of a screen. A log scale and a saved field get the usual tolerance.
SCREEN_TOL, FINE_TOL = 1e-4, 1e-6


@dataclass(frozen=True)
class Controls:
    """`time` and `offset` are the notches of their sliders. A solid is cut across `axis`."""

    model: str
    time: int = NOTCHES // 2
    field: str = "psi"
    log: bool = False
    paths: bool = False
    mode: str = "slices"
    axis: str = "y"
    offset: int = NOTCHES // 2


class Session:
    """A source that moves on a walk. The walk of each model is kept, with its factors."""

    def __init__(
        self, walk: Walk, source: np.ndarray | None = None, times: np.ndarray | None = None
    ) -> None:
        discrete = unwrap(walk).discrete
        self.mesh, name = discrete.mesh, discrete.problem.medium.name
        self.models = list(dict.fromkeys([name, *MODELS * (walk.model is not None)]))
        self.source = _central(discrete) if source is None else self.mesh.wrapped(source[None])[0]
        self._first, self._walks = walk, {name: walk}
        self._given = {} if times is None or not np.size(times) else {name: np.ravel(times)}
        self._times: dict[str, np.ndarray] = {}
        self._last: tuple[tuple, Transition] | None = None
        self._traced: tuple[tuple, np.ndarray] | None = None
        self._bare = scene_on(self.mesh)
        notches = self._ladder(name)
        start = np.quantile(self._given.get(name, notches), 0.4, method="nearest")
        self.start = Controls(name, int(np.abs(np.log(notches / start)).argmin()))
        if self.solid:
            axis = "xyz"[int(self._bare.extents.argmin())]
            self.start = replace(self.start, axis=axis, offset=self.notch_of_source(axis))

    @property
    def solid(self) -> bool:
        """Whether the mesh needs a cut to be seen into."""
        return self.mesh.dim == 3

    def notch_of_source(self, axis: str) -> int:
        """The offset at which the plane across `axis` is nearest to the source."""
        number = "xyz".index(axis)
        return round(np.interp(self.source[number], self._bare.bounds[:, number], [0, NOTCHES]))

    def scene(self, controls: Controls) -> Scene:
        """The scene, of one panel, with every default chosen."""
        result = self.result(controls, FINE_TOL if controls.log else SCREEN_TOL)
        paths = None
        if controls.paths and len(self.source) > 1:
            key = (controls.model, controls.time, *self.source)
            if self._traced is None or self._traced[0] != key:
                walk, time = result.walk, float(result.times)
                lines = walk.sample_paths(self.source, time, PATHS, steps=PATH_STEPS, seed=0)
                self._traced = (key, lines)
            paths = self._traced[1]
        scene = picture(unwrap(result), as_fields(controls.field), paths, self._style(controls))
        return with_defaults(replace(scene, moving=True))

    def result(self, controls: Controls, tol: float) -> Transition:
        """The walk from the source."""
        key = (controls.model, controls.time, tol, *self.source)
        if self._last is None or self._last[0] != key:
            time = self._time(controls)
            walk = self._walk(controls.model)
            self._last = (key, walk.transition(self.source, time, tol=tol, estimate_error=False))
        return self._last[1]

    def pick(self, ray: np.ndarray, controls: Controls) -> None:
        """Move the source to where the line through two placed points first meets the picture."""
        origin, along = ray[0], ray[1] - ray[0]
        if self.solid:
            scene = self.scene(replace(controls, mode=controls.mode.replace("shells", "slices")))
            faces = [each for each in body(scene, scene.panels[0]) if each.tones is not None]
            reach = min((_reach(origin, along, f.points[f.cells]) for f in faces), default=np.inf)
        elif (self.mesh.dim, len(self._bare.extents)) == (2, 3):
            reach = _reach(origin, along, self._bare.placed_points[self.mesh.cells])
        elif self.mesh.dim == 1:  # a line has no width to be hit
            offsets = self._bare.placed_points - origin
            offsets[:, 1] *= len(self._bare.extents) > 1
            self.source = self.mesh.points[np.square(np.cross(offsets, along)).sum(1).argmin()]
            return
        else:
            reach = -origin[2] / along[2]
        if np.isfinite(reach):
            spot = self._bare.unplaced(origin + reach * along)[None, : len(self.source)]
            if len(self.source) == 3:  # single precision has left it just off the mesh
                spot = self.mesh.locator.nearest(spot) if self._outside(spot) else spot
            if not self._outside(spot):
                self.source = spot[0]
                return
        raise InputError(f"Click on the {'cut' if self.solid else 'shape'} to move the source.")

    def picture(self, controls: Controls) -> bytes:
        """A PNG of what is shown."""
        return encoded(self.scene(controls), "png")

    def field(self, controls: Controls) -> bytes:
        """A VTU of the field that is shown."""
        result = self.result(controls, FINE_TOL)
        (name,) = as_fields(controls.field)
        with TemporaryDirectory() as folder:
            path = Path(folder, "field.vtu")
            (result.walk.density if name == "density" else getattr(result, name)).save(path)
            return path.read_bytes()

    @property
    def warnings(self) -> tuple[str, ...]:
        """Those of the result that was last found."""
        return () if self._last is None else self._last[1].warnings

    def caption(self, controls: Controls) -> str:
        return time_caption(self._time(controls), self._first.time_unit)

    def describe(self) -> str:
        """Where the source is."""
        digits = 5 - int(np.log10(np.ptp(self._bare.bounds, axis=0).max()))
        return f"source {show(self.source.round(digits) + 0.0)}"

    def describe_cut(self, controls: Controls) -> str:
        """Where the plane is."""
        number = "xyz".index(controls.axis)
        digits = 4 - int(np.log10(np.ptp(self._bare.bounds[:, number])))
        return f"at {controls.axis} = {round(self._through(controls)[number], digits) + 0.0:.9g}"

    def _through(self, controls: Controls) -> np.ndarray:
        """A point of the plane. At the notch nearest to the source, it is the source."""
        point, number = self.source.copy(), "xyz".index(controls.axis)
        if controls.offset != self.notch_of_source(controls.axis):
            point[number] = np.interp(controls.offset, [0, NOTCHES], self._bare.bounds[:, number])
        return point

    def _outside(self, spot: np.ndarray) -> bool:
        return bool(self.mesh.locator.locate(spot).cells[0] < 0)

    def _style(self, controls: Controls) -> Style:
        shells = self.solid and controls.mode == "shells"
        options: dict[str, object] = {"log": bool(controls.log) and not shells}
        if self.solid:
            options["mode"] = controls.mode
        if self.solid and controls.mode != "shells":
            options |= {"through": self._through(controls), "normal": controls.axis}
        return Style.of(options)

    def _walk(self, model: str) -> Walk:
        if model not in self._walks:
            first, exponents = unwrap(self._first).discrete, as_model(model, self.mesh.dim)
            density, problem = Interpolant(first.density_function), first.stored()
            medium = DensityMedium(model, density, exponents, problem.medium.rate)
            self._walks[model] = Walk(replace(problem, medium=medium))
        return self._walks[model]

    def _time(self, controls: Controls) -> float:
        return float(self._ladder(controls.model)[np.clip(controls.time, 0, NOTCHES)])

    def _ladder(self, model: str) -> np.ndarray:
        """The time at each notch: from just resolved to nearly mixed, and any that were given."""
        if model not in self._times:
            discrete = unwrap(self._walk(model)).discrete
            loads = discrete.space.source_loads(self.source)
            given = self._given.get(model, np.empty(0))
            ends = np.r_[default_times(discrete, loads), given]
            times = np.geomspace(ends.min(), ends.max(), NOTCHES + 1)
            times = np.array([float(f"{time:.3g}") for time in times])
            times[np.abs(np.log(times / given[:, None])).argmin(axis=1)] = given
            self._times[model] = times
        return self._times[model]


def _central(discrete: DiscreteProblem) -> np.ndarray:
    """A place to start: in the cell that is nearest to the middle of the density."""
    mesh = discrete.mesh
    weights, centres = discrete.density * mesh.volumes, mesh.centres
    return centres[mesh.frame.distance(centres, weights @ centres / weights.sum()).argmin()]


def _reach(origin: np.ndarray, along: np.ndarray, triangles: np.ndarray) -> float:
    """The least multiple of `along` that gets from `origin` to a triangle (Möller and Trumbore)."""
    first, second = (triangles[:, i] - triangles[:, 0] for i in (1, 2))
    offsets = origin - triangles[:, 0]
    across, turned = np.cross(along, second), np.cross(offsets, first)
    with np.errstate(all="ignore"):
        volumes = np.vecdot(first, across)
        u, v = np.vecdot(offsets, across) / volumes, turned @ along / volumes
        hit = (u >= 0) & (v >= 0) & (u + v <= 1)
        return float((np.vecdot(second, turned) / volumes)[hit].min(initial=np.inf))
