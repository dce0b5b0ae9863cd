"""A record in time, from two columns of a table."""

import re

import numpy as np

from femwalk.errors import InputError
from femwalk.files import PathLike
from femwalk.formats.tables.reading import Reading, read_table

TIME = re.compile(r"(t|time|seconds?|minutes?|hours?|days?|years?)(\W.*|_.*)?", re.IGNORECASE)


def read_record(
    path: PathLike, column: str, time: str | None, reading: Reading | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The times and the values. By default the times are so named, or else come first."""
    table = read_table(path, reading or Reading())
    (name,) = table.named([str(column)])
    if time is None:
        others = [each for each in table.columns if each != name]
        named = [each for each in others if TIME.fullmatch(each.strip())]
        if len(named) > 1 or not (named or table.columns[0] != name):
            raise InputError(
                f"{table.path}: say which column has the times, with time=. Its others are: "
                f"{', '.join(others) or 'none'}."
            )
        time = (named or others)[0]
    both = [table.named([str(time)])[0], name]
    times, values = numbers = np.array([table.numbers(each) for each in both])
    if (missing := np.isnan(numbers)).any():
        row = int(missing.any(axis=0).argmax())
        raise InputError(
            f"{table.path}, {table.place(row)}, column {both[missing[:, row].argmax()]}: a record "
            "can have no gap. Fill it in, or take the row out."
        )
    return times, values
