"""A simulation's books and probes, as files, tables and curves."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from femwalk.checks import show
from femwalk.errors import InputError, warn
from femwalk.fem.fields.function import MeshError, time_caption
from femwalk.results.evolution import EvolutionResult, MassBalance
from femwalk.view.report import Grid, LineChart
from femwalk.view.scene import evenly_spaced

BOOKS_FILE, PROBES_FILE = "books.csv", "probes.csv"
TIME_COLUMNS = ("time", "clock")
# The most times and names in a report's table, and curves in a chart, which has ten colours.
COLUMNS, ROWS, CURVES = 7, 30, 10


def balance_of(find: Callable[[], MassBalance]) -> MassBalance | None:
    """The balance, or None: a fault in it must not cost the field."""
    try:
        return find()
    except InputError as error:
        warn(f"the field is saved without its books: {error}")
        return None


@dataclass(frozen=True, eq=False)
class Books:
    """A `result`, its `balance` if that could be found, and points by name as `probes`.

    If only some of its times were `asked` for, the others serve the curves alone.
    """

    result: EvolutionResult
    balance: MassBalance | None
    probes: Mapping[str, np.ndarray] = field(default_factory=dict)
    asked: np.ndarray | None = None

    @property
    def times(self) -> np.ndarray:
        return self.result.times.reshape(-1)

    @property
    def rows(self) -> np.ndarray:
        """The times that were asked for, by their numbers, ascending."""
        return np.argsort(self.times) if self.asked is None else self.asked

    def kept(self) -> tuple[EvolutionResult, MassBalance | None]:
        """The result and the balance at the times that were asked for."""
        if (rows := self.asked) is None:
            return self.result, self.balance

        def some(entry: Any) -> Any:
            named = isinstance(entry, Mapping)
            return {name: each[rows] for name, each in entry.items()} if named else entry[rows]

        result, known = self.result, self.result.error.known
        error = MeshError(known=None if known is None else known[:, rows])
        result = replace(result, times=self.times[rows], values=result.values[rows], error=error)
        return result, self.balance and MassBalance._make(map(some, self.balance))

    @cached_property
    def walls(self) -> dict[str, tuple[float, np.ndarray]]:
        """Each wall's area and means. The first is all of them together."""
        return self.result.walls()

    @cached_property
    def ranked(self) -> list[str]:
        """The walls that have an area, those with the greatest flows first."""
        flows = self.balance.flow if self.balance else {}
        names = [name for name, (area, _) in self.walls.items() if area]
        return sorted(names, key=lambda name: -np.abs(flows.get(name, 0.0)).max())

    @cached_property
    def peak(self) -> tuple[np.ndarray, np.ndarray]:
        """The greatest value at each time, and its place."""
        peaks, places = self.result.function.peak()
        return peaks.reshape(-1), places.reshape(len(self.times), -1)

    @cached_property
    def probed(self) -> dict[str, np.ndarray]:
        """Each probe's values."""
        if not self.probes:
            return {}
        values = self.result.function.at(np.array(list(self.probes.values())))
        return dict(zip(self.probes, values.reshape(len(self.times), -1).T, strict=True))

    def write(self, path: Path) -> None:
        """Write the books as CSV, with a row for each time."""
        (peaks, places), geographic = self.peak, self.result.discrete.mesh.frame.geographic
        axes = ("lon", "lat", "z") if geographic else ("x", "y", "z")
        columns = self._sums() | {"peak": peaks}
        columns |= {f"peak {axis}": each for axis, each in zip(axes, places.T, strict=False)}
        for name, (area, means) in self.walls.items():
            if self.balance is not None and name in self.balance.flow:
                columns[f"flow {name}"] = self.balance.flow[name]
                columns[f"outflow {name}"] = self.balance.outflow[name]
            columns |= {f"mean {name}": means, f"area {name}": np.full(len(means), area)}
        self._write(path, columns)

    def write_probes(self, path: Path) -> None:
        """Write the probes as CSV, with a row for each time."""
        self._write(path, self.probed)

    def _write(self, path: Path, columns: dict[str, np.ndarray]) -> None:
        from femwalk.formats.tables.writing import (  # pandas is slow to import
            station_table,
            write_table,
        )

        epoch, times = self.result.epoch, self.times[self.rows]
        clocks = dict(zip(TIME_COLUMNS, [times, epoch + times][: 1 + bool(epoch)], strict=False))
        values = {name: each[self.rows] for name, each in columns.items()}
        write_table(path, station_table(None, clocks, {}), station_table(None, values, {}))

    def _sums(self) -> dict[str, np.ndarray]:
        keys = ("total", "supplied", "decayed") if self.balance else ()
        return {key: getattr(self.balance, key) for key in keys}

    def _label(self, wall: str) -> str:
        return wall + " (all walls)" * (wall == next(iter(self.walls)))

    def grids(self) -> list[Grid]:
        """The report's tables, with a column for each of some times."""
        rows = self.rows[evenly_spaced(len(self.rows), COLUMNS)]
        unit, (peaks, places) = self.result.discrete.problem.time_unit, self.peak
        heads = [time_caption(time, unit) for time in self.times[rows]]
        every, walls = next(iter(self.walls)), self.ranked[:ROWS]

        def cells(values: np.ndarray) -> list[str]:
            return ["–" if np.isnan(value) else f"{value + 0.0:.6g}" for value in values[rows]]

        def by_wall(title: str, values: Mapping[str, np.ndarray]) -> Grid:
            named = (name for name in walls if name in values)
            body = [[self._label(n), f"{self.walls[n][0]:.6g}", *cells(values[n])] for n in named]
            return Grid(title + _some(len(walls), len(self.ranked)), ["", "area", *heads], body)

        sums = self._sums() | ({"outflow": self.balance.outflow[every]} if self.balance else {})
        body = [[name, *cells(values)] for name, values in (sums | {"peak": peaks}).items()]
        body.append(["peak at", *(show(place, 4) for place in places[rows])])
        grids = [Grid("Books", ["", *heads], body)]
        if self.balance:
            grids.append(by_wall("Flow out, by wall", self.balance.flow))
        grids.append(by_wall("Mean, by wall", {n: means for n, (_, means) in self.walls.items()}))
        body = [[n, show(self.probes[n], 7), *cells(v)] for n, v in self.probed.items()][:ROWS]
        grids.append(Grid("Probes" + _some(ROWS, len(self.probes)), ["", "at", *heads], body))
        return [grid for grid in grids if grid.rows]

    def charts(self) -> list[LineChart]:
        """The report's curves, if there are two finite times to join."""
        order = np.argsort(self.times)
        if len(order := order[np.isfinite(self.times[order])]) < 2:
            return []
        times, unit = self.times[order], self.result.discrete.problem.time_unit
        symbol, every = self.result.function.label, next(iter(self.walls))

        def chart(title: str, curves: Mapping[str, np.ndarray], label: str) -> LineChart:
            drawn = {name: values[order] for name, values in list(curves.items())[:CURVES]}
            return LineChart(title + _some(CURVES, len(curves)), times, drawn, unit, label, False)

        flows = self.balance.flow if self.balance else {}
        given = self.result.discrete.problem.walls
        walls = [n for n in self.ranked if (n in given or n == every) and np.any(flows.get(n, 0))]
        means = {self._label(name): self.walls[name][1] for name in walls}
        charts = [
            chart("Probes", self.probed, symbol),
            chart("Peak", {"": self.peak[0]}, symbol),
        ]
        if self.balance:
            # At the very start, the flow through a fixed wall is as great as the cells are small.
            later = {self._label(n): np.where(self.times > 0, flows[n], np.nan) for n in walls}
            moved = self._sums() | {"outflow": self.balance.outflow[every]}
            moved = {name: each for name, each in moved.items() if each[order].any()}
            charts += [
                chart("Total", {"": moved.pop("total", self.balance.total)}, "∫ w φ"),
                chart("Since the start", moved, "amount"),
                chart("Flow out, by wall", later, "flow"),
                chart("Mean, by wall", means, "φ"),
            ]
        return [each for each in charts if each.curves]


def _some(shown: int, count: int) -> str:
    return f" ({shown} of {count:,})" * (shown < count)
