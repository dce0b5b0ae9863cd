"""Functions on a space, with the words that go with them."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from femwalk.fem.space.space import Space
from femwalk.view.scene import Overlay

SYMBOLS = {"phi": "φ", "psi": "ψ"}
# The fields that femwalk makes which are amounts for each unit of length, area or volume.
PER_MEASURE = ("probability", "psi", "amount", "density")


class Display(NamedTuple):
    """What pictures of a function show beside its values.

    One that is `levelled` is like a temperature: its level matters, on one scale for all times.
    Values under `tol` × the peak are noise. `sources` has a point for each leading index.
    """

    levelled: bool = False
    tol: float | None = None
    overlay: Overlay | None = None
    sources: np.ndarray | None = None


@dataclass(frozen=True, eq=False, repr=False)
class GridFunction:
    """`values` `(..., unknowns)` on a `space`; see `Field`. One that `fades` needs a floor."""

    space: Space
    values: np.ndarray
    name: str = "value"
    axes: tuple[str, ...] = ()
    times: np.ndarray | None = None
    time_unit: str | None = None
    fades: bool = False
    display: Display = Display()  # noqa: RUF009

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
        return replace(self, values=values, axes=tuple(axes), times=times, display=display)

    @property
    def indices(self) -> list[tuple[int, ...]]:
        """Every index of the leading axes."""
        return list(np.ndindex(self.values.shape[:-1]))

    @property
    def label(self) -> str:
        """Its symbol, with its unit where that is known."""
        if self.name == "hitting time":
            return "mean time to the target" + f" ({self.time_unit})" * bool(self.time_unit)
        mesh = self.space.mesh
        per = mesh.frame.power(mesh.dim) if self.name in PER_MEASURE else ""
        return SYMBOLS.get(self.name, self.name) + f" (per {per})" * bool(per)

    def caption(self, index: tuple[int, ...], style: str = ",.6g") -> str:
        """Which field `index` picks: its place on each axis, and its time."""
        places, time = dict(zip(self.axes, index, strict=True)), self.times
        if time is not None and "time" in places:
            time = time[places.pop("time")]
        words = [f"{axis} {number}" for axis, number in places.items()]
        if time is not None:
            words.append(time_caption(float(time), self.time_unit, style))
        return ", ".join(words)

    def arrays(self) -> dict[str, np.ndarray]:
        """An array for each leading index, by its name in files."""
        return {array_name(self.name, index): self.values[index] for index in self.indices}

    def columns(self, points: np.ndarray) -> dict[str, np.ndarray]:
        """The values at `points` for each leading index, by its heading in tables."""
        values = self.space.evaluate(self.values, points)
        return {f"{self.name} {self.caption(i, '.12g')}".strip(): values[i] for i in self.indices}


def array_name(name: str, index: tuple[int, ...]) -> str:
    """The name in files of one leading index."""
    return "_".join(map(str, (name, *index)))


def time_caption(time: float, unit: str | None, style: str = ",.6g") -> str:
    return "steady state" if np.isinf(time) else f"t = {time:{style}} {unit or ''}".strip()
