"""The named points at which a case's field is followed."""

from argparse import Namespace
from collections import Counter

import numpy as np

from femwalk.cli import inputs
from femwalk.cli.case.description import Case
from femwalk.cli.case.shapes import Shape
from femwalk.cli.case.terms import check_inside
from femwalk.errors import InputError, note
from femwalk.formats.tables.names import stem
from femwalk.output.books import TIME_COLUMNS

# The usual headings of stations' names, the likeliest first.
HEADINGS = ("name", "station", "probe", "sensor", "well", "site", "label", "id")


def read_probes(case: Case, shape: Shape) -> dict[str, np.ndarray]:
    """The points by name: the case's own, and then the stations of its table."""
    probes = []
    for name, entry in case.probes.items():
        probes.append((name, point := entry.point(inputs.coordinates(shape))))
        check_inside(entry, point, shape)
    if case.options.at is not None:
        probes += _stations(case.options, shape)
    name, count = Counter([*TIME_COLUMNS, *(name for name, _ in probes)]).most_common(1)[0]
    if count > 1:
        raise InputError(f"probes.csv would have two columns {name!r}. Rename that probe.")
    return dict(probes)


def _stations(options: Namespace, shape: Shape) -> list[tuple[str, np.ndarray]]:
    sheet = inputs.read_stations(options, shape)
    others = [name for name in sheet.columns if name and name not in sheet.names]
    usual = [name for heading in HEADINGS for name in others if heading in stem(name).split()]
    column = next(iter(usual or others), None)
    if column is not None:
        note(f"{options.at}: the names are in the column {column}")
    texts = [None] * len(sheet.features) if column is None else sheet.text(column)
    rows = zip(np.flatnonzero(sheet.complete) + 1, texts, strict=True)
    # A missing cell is None, or a NaN.
    names = [f"station {row}" if text in (None, "") or text != text else text for row, text in rows]
    return list(zip(map(str, names), sheet.features, strict=True))
