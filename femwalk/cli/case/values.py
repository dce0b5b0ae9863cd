"""A case's values: numbers, rasters, fields, and records in time."""

from argparse import Namespace
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from femwalk.cli import inputs
from femwalk.cli.case.entries import Entry
from femwalk.cli.case.shapes import Guard, Shape
from femwalk.cli.case.times import rounded
from femwalk.density.base import Density, as_expression
from femwalk.density.raster import Raster
from femwalk.density.varying import Varying
from femwalk.errors import InputError
from femwalk.fem.fields.field import Field
from femwalk.fem.fields.function import COMPONENT
from femwalk.formats import rasters
from femwalk.formats.meshes.vectors import as_components
from femwalk.front import unwrap
from femwalk.geometry.mesh.mesh import Mesh

WANTED = "a number, a raster, field:NAME, FILE:NAME, or a record in time"
RECORD = ("times", "values", "file", "column", "time", "steps", "repeat")
# In FILE:NAME, these are tables with a record, and others meshes with a field.
TABLES = (".csv", ".tsv", ".txt", ".xlsx", ".parquet")
# The solver stops at each entry of a record, so more would take hours.
MOST_ENTRIES = 200_000


@dataclass
class Values:
    """Reads values on a `shape`, for a run to `times` since its `epoch`.

    It gathers the `corners` of the records, as times of that run.
    """

    shape: Shape
    options: Namespace
    guard: Guard
    times: np.ndarray
    epoch: float = 0.0
    corners: np.ndarray = field(default_factory=lambda: np.empty(0))

    def start_at(self, epoch: float) -> None:
        """Count the records that are read from now on from this time."""
        self.epoch = epoch

    def scalar(self, entry: Entry, low: float = -np.inf, high: float = np.inf) -> float | Density:
        """One number for each place and time. A number or a record is from `low` to `high`."""
        found = self._any(entry, ())
        if isinstance(found, Field) and found.axes:
            raise InputError(f"{entry.place} takes one number for each place; got {found!r}.")
        known = unwrap(found).function.values if isinstance(found, Varying) else found  # type: ignore[attr-defined]
        if isinstance(known, float | np.ndarray) and not np.all((known >= low) & (known <= high)):
            raise entry.fault(
                f"values from {low:g} to {high:g}" if high < np.inf else "no negative value"
            )
        return Density(as_expression(found)) if isinstance(found, Field) else found

    def even(self, entry: Entry) -> float | Density:
        """A number or a record: a total, which has no place."""
        if not isinstance(found := self.scalar(entry), float | Varying):
            raise entry.fault("a number or a record in time")
        return found

    def positive(self, entry: Entry) -> float | Density:
        if (found := self.scalar(entry, low=0)) == 0:
            raise entry.fault("a positive value")
        return found

    def tensor(self, entry: Entry) -> Any:
        """A positive scalar, or a matrix, for which its diagonal may stand."""
        if not isinstance(entry.value, list):
            return self.positive(entry)
        width = inputs.coordinates(self.shape)
        wanted = f"one value, {width} numbers along the axes, or a {width} × {width} matrix"
        found = entry.numbers(wanted, lambda shape: shape in ((width,), (width, width)))
        return np.diag(found) if found.ndim == 1 else found

    def vector(self, entry: Entry) -> Any:
        """A value for each axis, a vector field, or a record of vectors."""
        width = inputs.coordinates(self.shape)
        wanted = f"{width} values, one for each axis, or a vector field"
        if isinstance(entry.value, list):
            if len(entry.value) != width:
                raise entry.fault(wanted)
            return [self.scalar(part) for part in entry.parts()]
        found = self._any(entry, (width,) * (width > 1))
        if isinstance(found, Field) and found.axes == (COMPONENT,):
            return found
        if width > 1 and not (isinstance(entry.value, dict) and "values" in entry.value):
            raise entry.fault(wanted)
        return found

    def _any(self, entry: Entry, row: tuple[int, ...]) -> Any:
        with entry.blamed():
            if isinstance(entry.value, dict):
                return self._record(entry, row)
            if isinstance(entry.value, str):
                return self._read(entry)
            return float(entry.numbers(WANTED, lambda shape: not shape))

    def _read(self, entry: Entry) -> Any:
        file, _, name = entry.value.rpartition(":")
        if file == "field":
            return self._field(name)
        if file and not entry.path().exists():
            if Path(file).suffix.lower() in TABLES:
                return self._record(replace(entry, value={"file": file, "column": name}), ())
            return Field.read(self.guard(replace(entry, value=file).path()), name)
        if not (path := entry.path()).exists() or not entry.value:
            raise InputError(f"there is no file {path}. Give {WANTED}.")
        if path.suffix.lower() in TABLES:
            raise InputError(f"name the record's column, as in {entry.value}:COLUMN.")
        return (Raster if rasters.is_grid(path) else Field).read(self.guard(path))

    def _field(self, name: str) -> Field:
        mesh = unwrap(self.shape) if isinstance(self.shape, Mesh) else None
        known = {} if mesh is None else mesh.arrays | mesh.vectors
        if mesh is None or name not in known:
            listed = ", ".join(known) or "none"
            raise InputError(f"the shape has no field {name!r}. Its fields: {listed}.")
        assert isinstance(self.shape, Mesh)
        location, values = known[name]
        if name not in mesh.vectors:
            return Field(self.shape, values, location=location)
        parts = as_components(values, mesh.width, name)
        return Field(self.shape, parts, location=location, axes=[COMPONENT], name=name)

    def _record(self, entry: Entry, row: tuple[int, ...]) -> Varying:
        own = entry.table(RECORD)
        if own.keys() & {"file", "column", "time"}:
            from femwalk.formats.tables.records import read_record  # pandas is slow to import

            entry.table(RECORD[2:], ("file", "column"))
            names = own["column"].name(), own["time"].name() if "time" in own else None
            reading = inputs.reading(self.options, main=False)
            times, values = read_record(self.guard(own["file"].path()), *names, reading)
        else:
            entry.table(RECORD, ("times", "values"))
            times = own["times"].numbers("a list of numbers", lambda shape: len(shape) == 1)
            wanted = f"a {'vector' if row else 'number'} for each of the {len(times)} times"
            values = own["values"].numbers(wanted, lambda shape: shape == (len(times), *row))
        steps = "steps" in own and own["steps"].of(bool, "true or false")
        record = Varying.table(times, values, steps=steps)
        if "repeat" in own:
            times, values = self._repeated(own["repeat"], times, values)
            record = Varying.table(times, values, steps=steps)
        self.corners = np.union1d(self.corners, times - self.epoch)
        return record

    def _repeated(
        self, repeat: Entry, times: np.ndarray, values: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The entries of every cycle that the run meets, and of one more on each side."""
        period, span = repeat.of(float, "a period"), times[-1] - times[0]
        if not (0 < period < np.inf and rounded(span) <= period):
            raise repeat.fault(f"a period that is positive, and no less than the record's {span:g}")
        if np.isinf(self.times[-1]):
            raise InputError(
                f"{repeat.place}: what repeats has no steady state. Ask for finite times, or give "
                "its mean."
            )
        first, last = np.floor((self.epoch + np.r_[0, self.times[-1]] - times[0]) / period)
        if (last - first) * len(times) > MOST_ENTRIES:
            raise InputError(
                f"{repeat.place}: the run has {last - first:,.0f} cycles, which is too many to "
                "follow. Give their mean."
            )
        starts = period * np.arange(first - 1, last + 2)
        every = np.maximum.accumulate(rounded(np.add.outer(starts, times).ravel()))
        return every, np.concatenate([values] * len(starts))
