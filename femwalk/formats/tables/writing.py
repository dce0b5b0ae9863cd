"""Tables that go back to the user."""

import re
from itertools import chain, count
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from femwalk.checks import as_numbers
from femwalk.errors import InputError, warn
from femwalk.formats.tables import names as naming
from femwalk.formats.tables.numbers import is_number


def write_table(path: Path, given: pd.DataFrame, added: pd.DataFrame) -> None:
    """Write both as CSV. Text that a spreadsheet would run gets an apostrophe."""

    def inert(text: Any) -> Any:
        runs = isinstance(text, str) and re.match(r"\s*([=@]|[-+].)", text, re.DOTALL)
        return "'" + text if runs and not is_number(text) else text

    def unused(name: str) -> str:
        free = next(n for n in chain([name], (f"{name}_{i}" for i in count(2))) if n not in given)
        if free != name:
            warn(f"the table has a column {name!r} already, so the new one is {free!r}.")
        return free

    parts = given.reset_index(drop=True), added.rename(columns=unused).reset_index(drop=True)
    table = pd.concat(parts, axis=1).astype(object)
    cells = np.frompyfunc(inert, 1, 1)(table.to_numpy())
    frame = pd.DataFrame(cells, columns=list(map(inert, table.columns)), dtype=object)
    frame.to_csv(path, index=False, lineterminator="\r\n")  # so that either sign is quoted


def coordinates_of(given: Any, dim: int, geographic: bool) -> Any:
    """The columns of a data frame that are its coordinates. Anything else stays as it is."""
    if not isinstance(given, pd.DataFrame):
        return given
    names = list(map(str, given.columns))
    found = naming.usual(names, dim, geographic)
    if all(len(each) == 1 for each in found):
        signs = [-1 if naming.is_reversed(name) else 1 for (name,) in found]
        return (
            as_numbers(given.iloc[:, [names.index(name) for (name,) in found]], "stations") * signs
        )
    if len(names) != dim:
        raise InputError(
            f"cannot tell which of the columns {naming.listed(names)} are the {dim} coordinates. "
            "Name them x, y and z, or lon and lat."
        )
    return given


def station_table(
    given: Any, coordinates: dict[str, np.ndarray], values: dict[str, np.ndarray]
) -> pd.DataFrame:
    """The `given` data frame, or else one of `coordinates`, with `values` in further columns."""
    table = given if isinstance(given, pd.DataFrame) else pd.DataFrame(coordinates)
    return pd.concat([table, pd.DataFrame(values, index=table.index)], axis=1)
