"""A table in memory."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from femwalk.errors import InputError, note, warn
from femwalk.formats.tables import names as naming
from femwalk.formats.tables.numbers import MISSING, evidence, parsed, plain

# The cells of a column, and of a table, that are looked at for its decimal mark.
LOOKED_AT = 20_000


@dataclass(frozen=True, eq=False)
class Table:
    """`cells` are text as it was typed, or numbers, indexed by the `unit` that counts rows.

    `decimal` is the mark that the user named, and `likely` the one that the format suggests. A
    file of points has the columns of its `geometry`, and perhaps a `crs`. By column, there may
    be `units` from a row of them, and the place of a formula that is `unsaved`.
    """

    path: Path
    cells: pd.DataFrame
    headed: bool = True
    unit: str = "line"
    decimal: str | None = None
    likely: str | None = None
    geometry: list[str] = field(default_factory=list)
    crs: str | None = None
    units: dict[str, str] = field(default_factory=dict)
    unsaved: dict[str, tuple[int, int]] = field(default_factory=dict)

    @property
    def columns(self) -> list[str]:
        """The names, which may repeat. With no header they are 1, 2, …"""
        return list(self.cells.columns)

    def place(self, row: int) -> str:
        """Where a row is in the file."""
        return f"{self.unit} {self.cells.index[row]}"

    def named(self, names: Sequence[str]) -> list[str]:
        """The one column that each name means, in any letter case."""
        chosen: list[str] = []
        for name in names:
            found = [each for each in self.columns if each == name]
            found = found or [each for each in self.columns if each.lower() == name.strip().lower()]
            if len(found) != 1:
                raise InputError(
                    f"{self.path} has {len(found) or 'no'} columns named {name!r}. {self._listing}"
                )
            chosen += found
        return chosen

    def coordinates(self, dim: int, geographic: bool, taken: Sequence[str] = ()) -> list[str]:
        """The columns that are usual for coordinates, apart from those that are `taken`."""
        free = [name for name in self.columns if name not in taken]
        found = naming.usual(free, dim, geographic)
        if self.geometry:
            rest = naming.usual([*"xy", *free], dim, False)[len(self.geometry) :]
            found = [[name] for name in self.geometry[:dim]] + rest
        if all(len(names) == 1 for names in found):
            return [names[0] for names in found]
        if all(name.isdigit() or not name for name in free):  # with no names to go by
            numbers = [name for name in free if self.is_feature(name, len(free) > dim)]
            if len(numbers) == dim:
                return numbers
        rivals = [" and ".join(names) for names in found if len(names) > 1]
        raise InputError(
            f"cannot tell which columns of {self.path} are the {dim} coordinates"
            + "".join(f": {each} could both be one" for each in rivals[:1])
            + f". {self._listing} Name them, in order, with --columns."
        )

    def is_feature(self, name: str, unless_counting: bool = True) -> bool:
        """Whether most of a column's cells are numbers, and not those of the rows."""
        if self.columns.count(name) > 1:
            twins = (_lenient(_as_text(each)) for _, each in self.cells[name].items())
            if name and any(np.isfinite(each).any() for each in twins):
                self.named([name])  # which refuses a name that two columns have
            return False
        column = self.cells[name]
        if name in self.unsaved:  # which is refused if it is used
            return True
        values = column.to_numpy(float) if column.dtype.kind == "f" else _lenient(column)
        enough = len(values) > (9 if self.headed else 2)
        counts = enough and (np.diff(values) == 1).all() and values[0] % 1 == 0
        if unless_counting and (counts or naming.is_index(name, not (values % 1 > 0).any())):
            return False
        return bool(2 * np.isfinite(values).sum() > len(values))

    def text(self, name: str) -> np.ndarray:
        """A column as `standard` has it."""
        return self._standard(self._column(name)).to_numpy(object)

    def _column(self, name: str) -> pd.Series:
        if name in self.unsaved:
            raise unsaved_formula(self.path, *self.unsaved[name])
        return self.cells[name]

    def eastward(self, name: str) -> np.ndarray:
        """A column as numbers. Degrees to the west or the south are counted the other way."""
        values = self.numbers(name)
        if not naming.is_reversed(name, self.units.get(name, "")):
            return values
        if not (values < 0).any():
            note(f"{self.path}: {name} counts to the west or the south, and so becomes negative")
            return -values
        said = f"{self.path}: the column {name} counts to the west or the south, but is negative"
        if (values > 0).any():
            raise InputError(f"{said} in places. Name it plainly, with east and north positive.")
        warn(f"{said}. That is taken to say the same twice.")
        return values

    def numbers(self, name: str) -> np.ndarray:
        """A column as numbers, with NaN for those that are missing."""
        column = self._column(name)
        if column.dtype.kind == "f":
            values = column.to_numpy(float)
            bad = np.isinf(values)
        else:
            values = self._parsed(column, name)
            bad = ~np.isfinite(values)
            bad[bad] = ~column[bad].str.lower().isin(MISSING).to_numpy(bool)
        if bad.any():
            raise InputError(
                f"{self.path}, {self.place(bad.argmax())}, column {name}: "
                f"{str(column.iloc[bad.argmax()])[:60]!r} is not a number."
            )
        return values

    def standard(self) -> pd.DataFrame:
        """All cells as they were typed, but that a table with decimal commas gets points."""
        return pd.concat([self._standard(column) for _, column in self.cells.items()], axis=1)

    def _standard(self, column: pd.Series) -> pd.Series:
        text = _as_text(column)
        commas = self._marks == {","} if self._marks else self.likely == ","
        typed = any(kind.kind == "f" for kind in self.cells.dtypes)
        if typed or not (self.decimal == "," if self.decimal else commas):
            return text
        numbers = np.isfinite(parsed(text, ","))
        if (numbers | text.str.lower().isin(MISSING)).all() and text.str.contains(",").any():
            return text.where(~numbers, plain(text, ","))
        return text

    def with_rows(self, cells: pd.DataFrame) -> "Table":
        """Other rows of the same file, spelled as these are."""
        return replace(self, cells=cells, likely=self.usual_mark)

    @property
    def usual_mark(self) -> str | None:
        """The one decimal mark that the cells show, or else the `likely` one."""
        return next(iter(self._marks)) if len(self._marks) == 1 else self.likely

    @property
    def _listing(self) -> str:
        return f"Its columns are: {naming.listed(self.columns, 30)}."

    @cached_property
    def _marks(self) -> set[str]:
        """The decimal marks that the table is seen to have."""
        rows = self.cells.iloc[: max(LOOKED_AT // self.cells.shape[1], 20)].to_numpy(object)
        return evidence(cell for cell in rows.ravel() if isinstance(cell, str))[0]

    def _parsed(self, column: pd.Series, name: str) -> np.ndarray:
        mark = self._mark(column, name)
        values = parsed(column, mark)
        if self.decimal is None and np.isnan(values).any():
            # Among 1,5 and 2,5 a cell 3.5 can mean only one thing. But then 1,234 could mean two.
            gaps = np.isnan(values)
            others = parsed(column[gaps], ",."[mark == ","])
            if np.isfinite(others).any():
                self._refuse_doubt(column, name, evidence(column)[1])
            values[gaps] = others
        return values

    def _mark(self, column: pd.Series, name: str) -> str:
        if self.decimal is not None:
            return self.decimal
        commas = column[column.str.contains(",", regex=False)]
        certain, doubtful = evidence([*column.iloc[:LOOKED_AT], *commas.iloc[:LOOKED_AT]])
        if len(certain) == 1:
            return certain.pop()
        marks = self._marks or ({self.likely} if self.likely else set())
        if len(doubtful) == 1 and not certain:
            # One column may be spelled unlike the rest, so those can confirm a mark and no more.
            (mark,) = doubtful
            angle = any(naming.stem(name) in names for names in naming.ANGLES)
            if mark in marks or angle or (mark == "." and not marks):
                return mark
        self._refuse_doubt(column, name, doubtful)
        return "."

    def _refuse_doubt(self, column: pd.Series, name: str, doubtful: dict[str, str]) -> None:
        for mark, cell in doubtful.items():
            raise InputError(
                f"{self.path}, {self.place(int((column == cell).argmax()))}, column {name}: {cell} "
                f"may mean {cell.replace(mark, '.')} or {cell.replace(mark, '')}. Say which mark "
                "is the decimal one, with --decimal point or --decimal comma."
            )


def unsaved_formula(path: Path, row: int, column: int) -> InputError:
    return InputError(
        f"{path}, row {row}, column {column}: the formula has no saved value. Open the workbook in "
        "a spreadsheet program and save it, which works the values out."
    )


def _lenient(column: pd.Series) -> np.ndarray:
    values = parsed(column, ".")
    missing = np.isnan(values)
    return np.where(missing, parsed(column, ","), values) if missing.any() else values


def _as_text(column: pd.Series) -> pd.Series:
    if column.dtype.kind != "f":
        return column
    return column.map(lambda x: "" if np.isnan(x) else repr(x).removesuffix(".0")).astype(str)
