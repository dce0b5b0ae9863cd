"""Data frames as columns of numbers and of classes, and back."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from femwalk.checks import as_numbers
from femwalk.errors import InputError
from femwalk.formats.tables.writing import write_table

NUMBERS = ("floating", "integer", "mixed-integer-float", "decimal", "boolean", "date", "datetime")


@dataclass(frozen=True)
class Classes:
    """For each row, the number of its class among the `labels`, or −1 if it has none."""

    codes: np.ndarray
    labels: list[str]

    @classmethod
    def of(cls, values: Any) -> "Classes":
        """Those of text, numbers or a column of categories, whose order is kept."""
        if isinstance(values, Classes):
            return values
        own = pd.Categorical(values)
        return cls(
            own.codes, [f"{x:.15g}" if isinstance(x, float) else str(x) for x in own.categories]
        )

    def __getitem__(self, rows: np.ndarray) -> "Classes":
        return Classes(self.codes[rows], self.labels)


def is_frame(given: Any) -> bool:
    return isinstance(given, pd.DataFrame)


def missing(column: np.ndarray | Classes) -> np.ndarray:
    return column.codes < 0 if isinstance(column, Classes) else np.isnan(column)


def parted(given: Any, width: int) -> tuple[Any, dict[str, np.ndarray | Classes]]:
    """The first columns of a data frame or an array, and the others by name."""
    table, columns = pd.DataFrame(given), dict[str, np.ndarray | Classes]()
    for label, column in table.iloc[:, width:].items():
        if (name := label if isinstance(label, str) else f"x{label}") in columns:
            raise InputError(f"X has two columns named {name!r}.")
        kind = pd.api.types.infer_dtype(column) if column.dtype == object else None
        if kind == "mixed" and not column.map(pd.api.types.is_hashable).all():
            raise InputError(f"the column {name!r} has lists, and not numbers or categories.")
        numbers = column.dtype.kind in "fiubcmM" or kind in NUMBERS
        columns[name] = as_numbers(column, name) if numbers else Classes.of(column)
    return table.iloc[:, :width], columns


def unpacked(given: Any, points: np.ndarray) -> pd.DataFrame:
    """The `points` of some geometries as the first columns, before any others that they have."""
    places = pd.DataFrame(points, columns=[f"geometry {axis}" for axis in "xyz"[: points.shape[1]]])
    if not is_frame(given):
        return places
    rest = pd.DataFrame(given.drop(columns=given.geometry.name)).rename(columns=str)
    return pd.concat([places, rest.reset_index(drop=True)], axis=1)


def frame_of(columns: Mapping[str, Any]) -> pd.DataFrame:
    return pd.DataFrame(columns)


def named_rows(rows: Mapping[str, tuple[float, ...]]) -> pd.DataFrame:
    """A frame of named tuples, indexed by their names."""
    return pd.DataFrame(rows.values(), list(rows))


def write_named_rows(path: Path, rows: Mapping[str, tuple[float, ...]]) -> None:
    write_table(path, pd.DataFrame({"name": list(rows)}), named_rows(rows))
