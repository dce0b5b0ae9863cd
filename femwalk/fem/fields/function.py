"""Functions on a space, with the words that go with them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from femwalk.checks import frozen, show
from femwalk.errors import warn
from femwalk.fem.space.space import Space
from femwalk.formats.meshes.vectors import as_rows
from femwalk.geometry.mesh.mesh import Mesh
from femwalk.view.scene import Overlay

COMPONENT = "component"
SYMBOLS = {"phi": "φ", "psi": "ψ"}
# The fields that femwalk makes which are amounts for each unit of length, area or volume.
PER_MEASURE = ("probability", "psi", "amount", "density", "intensity")
# The search for a peak closes in so many times, by this share.
ZOOMS, SHRINKING = 18, 0.6


class Display(NamedTuple):
    """What pictures of a function show beside its values.

    One that is `levelled` is like a temperature: its level matters, on one scale for all times.
    Values under `tol` × the peak are noise. `sources` has a point for each leading index.
    One that was picked from a vector has the name of its `component`. It is infinite at `wells`.
    """

    levelled: bool = False
    tol: float | None = None
    overlay: Overlay | None = None
    sources: np.ndarray | None = None
    component: str = ""
    wells: np.ndarray | None = None


class MeshError:
    """An error that is `known`, or that `find` gives when it is first asked for, or else None."""

    def __init__(
        self, find: Callable[[], np.ndarray] | None = None, known: np.ndarray | None = None
    ) -> None:
        self._find, self.known = find, known

    def __reduce__(self) -> tuple[Any, ...]:  # what finds it may hold a user's function
        return MeshError, (None, self.known)

    def __call__(self) -> np.ndarray | None:
        if self._find is not None:
            self.known, self._find = self._find(), None
        return None if self.known is None else frozen(self.known)

    def may_exceed(self, share: float) -> bool:
        """Whether it is not known to be within this `share`."""
        return self.known is None or bool(self.known.max() > share)

    def shaped(self, shape: tuple[int, ...]) -> Any:
        """The error as users get it."""
        return None if (errors := self()) is None else errors.reshape(shape)[()]

    def plain(self) -> Any:
        """What is known, as JSON holds it."""
        return None if self.known is None else self.known.tolist()

    @classmethod
    def from_plain(cls, plain: Any) -> "MeshError":
        return cls(known=None if plain is None else np.array(plain, float))


@dataclass(frozen=True, eq=False, repr=False)
class GridFunction:
    """`values` `(..., unknowns)` on a `space`; see `Field`. One that `fades` needs a floor.

    Between its nodes it stays within its `limits`. If it was solved for on cells of its own, users
    see its values at the nodes of the mesh that it is `shown_on`. Its `times` count from an
    `epoch`.
    """

    space: Space
    values: np.ndarray
    name: str = "value"
    axes: tuple[str, ...] = ()
    times: np.ndarray | None = None
    time_unit: str | None = None
    fades: bool = False
    display: Display = Display()  # noqa: RUF009
    limits: tuple[float, float | None] | None = None
    error: MeshError | None = None
    shown_on: Mesh | None = None
    epoch: float = 0.0

    def __str__(self) -> str:
        sizes = zip((*self.axes, self.space.location), self.values.shape, strict=True)
        return f"<Field {self.name!r} ({', '.join(f'{name}: {n:,}' for name, n in sizes)})>"

    def __getitem__(self, keys: tuple[Any, ...]) -> "GridFunction":
        values, axes, times = self.values, list(self.axes), self.times
        sources = self.display.sources
        if times is not None and "time" in axes[: len(keys)]:
            times = times[keys[axes.index("time")]]
        for axis in reversed(range(len(keys))):
            key = (slice(None),) * axis + (keys[axis],)
            picked, sources = values[key], None if sources is None else sources[key]
            if picked.ndim < values.ndim:
                del axes[axis]
            values = picked
        display = self.display._replace(sources=sources)
        if self.components and axes[-1:] != [COMPONENT]:
            display = display._replace(component=str(np.array(self.components)[keys[-1]]))
        own: Any = {"values": values, "axes": tuple(axes), "times": times, "display": display}
        return replace(self, **own, error=None)

    def at(self, points: np.ndarray, sharp: bool = False) -> np.ndarray:
        """The values `(..., m)` at `(m, D)` points; NaN outside."""
        values = self.space.evaluate(self.values, points, sharp)
        if self.space.order == 1 or self.limits is None:
            return values
        low, high = self.limits  # which the nodes themselves may pass, by a solver's noise
        return np.clip(values, np.minimum(low, self.values.min(axis=-1, keepdims=True)), high)

    @property
    def clock(self) -> float:
        """The time of one field, from the very start. A steady state took no time."""
        own = 0.0 if self.times is None else float(self.times)
        return self.epoch + (own if np.isfinite(own) else 0)

    def peak(self) -> tuple[np.ndarray, np.ndarray]:
        """The greatest value `(...)`, and where it is, `(..., D)`. It may lie between nodes."""
        space, mesh, rows = self.space, self.space.mesh, self.values.reshape(-1, self.space.size)
        nodes, every = rows.argmax(axis=1), np.arange(len(rows))
        peaks, places = rows[every, nodes], space.points[nodes]
        if space.order > 1:
            steps = np.array(list(product((-1, 0, 1), repeat=mesh.width)))
            near = (mesh.points[mesh.cells[(mesh.cells == node).any(axis=1)]] for node in nodes)
            reach = [
                np.abs(own - place).max(axis=(0, 1))
                for own, place in zip(near, places, strict=True)
            ]
            for share in SHRINKING ** np.arange(1, ZOOMS + 1):
                trials = places[:, None] + share * np.array(reach)[:, None] * steps
                location = mesh.locator.locate(trials.reshape(-1, mesh.width))
                basis = space.basis(location)
                terms = rows[every.repeat(len(steps))[:, None], basis.nodes] * basis.weights
                values = np.where(location.cells < 0, -np.inf, terms.sum(axis=1))
                best = (values := values.reshape(len(rows), -1)).argmax(axis=1)
                better = values[every, best] > peaks
                peaks[better], places[better] = (
                    each[every, best][better] for each in (values, trials)
                )
        shape = self.values.shape[:-1]
        return peaks.reshape(shape), places.reshape(*shape, -1)

    def check_extremes(self, places: np.ndarray) -> None:
        """Warn if any of the `places` `(..., D)` of extremes lies within a cell of a well."""
        if (wells := self.display.wells) is None:
            return
        mesh = self.space.mesh
        places = places.reshape(-1, mesh.width)
        for well, size in zip(
            wells, mesh.plain_sizes[mesh.locator.locate(wells).cells], strict=True
        ):
            if (mesh.frame.distance(places, well) <= size).any():
                warn(
                    f"the extreme lies at the point supply {show(well)}. While that runs, the true "
                    "field is infinite there, so the figure depends on the mesh. Call the field a "
                    "little way off, or supply a small Region."
                )
                return

    def extreme(self, sign: int) -> np.ndarray:
        """The greatest value `(...)`, or with a `sign` of −1 the least, as users get it."""
        values, places = (self if sign > 0 else replace(self, values=-self.values)).peak()
        self.check_extremes(places)
        return sign * values

    def shown(self) -> "GridFunction":
        """The function as users see its values: at the nodes of the mesh that it is shown on."""
        if self.shown_on is None:
            return self
        points, locator = self.shown_on.points, self.space.mesh.locator
        values = self.at(points)
        if (missed := np.isnan(values).reshape(-1, len(points)).any(axis=0)).any():
            values[..., missed] = self.at(locator.nearest(points[missed]))
        return replace(self, space=Space(self.shown_on), values=values, shown_on=None)

    @property
    def indices(self) -> list[tuple[int, ...]]:
        """Every index of the leading axes."""
        return list(np.ndindex(self.values.shape[:-1]))

    @property
    def components(self) -> tuple[str, ...]:
        """The names along the last leading axis if this is a vector, and otherwise none."""
        mesh = self.space.mesh
        if self.axes[-1:] != (COMPONENT,) or self.values.shape[-2] != mesh.width:
            return ()
        return (("east", "north", "z") if mesh.frame.geographic else ("x", "y", "z"))[: mesh.width]

    @property
    def label(self) -> str:
        """Its symbol, with its unit where that is known."""
        if self.name == "hitting time":
            return "mean time to the target" + f" ({self.time_unit})" * bool(self.time_unit)
        mesh = self.space.mesh
        per = mesh.frame.power(mesh.dim) if self.name in PER_MEASURE else ""
        part = f", {self.display.component}" * bool(self.display.component)
        return SYMBOLS.get(self.name, self.name) + part + f" (per {per})" * bool(per)

    def caption(self, index: tuple[int, ...], style: str = ",.6g") -> str:
        """Which field `index` picks: its place on each axis, and its time."""
        places, time = dict(zip(self.axes, index, strict=True)), self.times
        if time is not None and "time" in places:
            time = time[places.pop("time")]
        words = [f"{axis} {number}" for axis, number in places.items()]
        if self.components:
            words[-1] = self.components[index[-1]]
        if time is not None:
            words.append(time_caption(float(time), self.time_unit, style))
        return ", ".join(words)

    def arrays(self) -> dict[str, np.ndarray]:
        """An array for each leading index, by its name in files. A vector's parts share one."""
        if self.components:
            others = np.ndindex(self.values.shape[:-2])
            return {array_name(self.name, index): as_rows(self.values[index]) for index in others}
        return {array_name(self.name, index): self.values[index] for index in self.indices}

    def columns(self, points: np.ndarray) -> dict[str, np.ndarray]:
        """The values at `points` for each leading index, by its heading in tables."""
        values = self.at(points)
        return {f"{self.name} {self.caption(i, '.12g')}".strip(): values[i] for i in self.indices}


def array_name(name: str, index: tuple[int, ...]) -> str:
    """The name in files of one leading index."""
    return "_".join(map(str, (name, *index)))


def time_caption(time: float, unit: str | None, style: str = ",.6g") -> str:
    return "steady state" if np.isinf(time) else f"t = {time:{style}} {unit or ''}".strip()
