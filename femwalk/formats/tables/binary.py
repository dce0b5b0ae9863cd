"""Tables that are not delimited text: workbooks, Parquet, arrays, and files of points."""

import json
import re
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
import pandas as pd
import shapely

from femwalk.errors import FemwalkError, InputError, note
from femwalk.formats.crs import WGS84, describe_crs
from femwalk.formats.extras import require
from femwalk.formats.outlines import read_attributed
from femwalk.formats.tables.delimited import Row, trimmed
from femwalk.formats.tables.names import is_coordinate
from femwalk.formats.tables.table import Table

WORKBOOKS, PARQUET = (".xlsx", ".xlsm"), (".parquet", ".pq")
POINTS = (".geojson", ".json", ".shp", ".gpkg")
UNREAD = (".xls", ".ods", ".npz", ".pkl", ".pickle", ".zip", ".gz")
BATCH_CELLS = 1 << 21


@contextmanager
def _reading(path: Path, kind: str) -> Iterator[None]:
    """A damaged file makes these libraries raise errors of every sort."""
    try:
        yield
    except (FemwalkError, MemoryError):
        raise
    except Exception as error:
        raise InputError(f"{path} is damaged, or no {kind}: {error}") from None


def typed(frame: pd.DataFrame) -> pd.DataFrame:
    """Each column as floats if they hold it exactly, or else as text."""

    def column(cells: pd.Series) -> pd.Series:
        kind = cells.dtype.kind
        if kind == "f" or (kind in "iu" and not (cells.abs() >= 2**53).any()):
            return pd.Series(cells.to_numpy(float, na_value=np.nan), cells.index)
        if cells.dtype == object:  # which may hold bytes, or half a Unicode character
            cells = cells.map(lambda cell: str(cell).encode(errors="replace").decode(), "ignore")
        return cells.astype(object).where(cells.notna(), "").astype(str).str.strip()

    columns = [column(cells) for _, cells in frame.items()]
    return pd.concat(columns, axis=1).set_axis([str(name).strip() for name in frame], axis=1)


def workbook_rows(path: Path, sheet: str | None) -> tuple[list[Row], list[tuple[int, int]]]:
    """The rows of the `sheet`; or of the only one that has any, or that has coordinates.

    Also gives the row and column of each formula that has no saved value.
    """
    openpyxl = require("openpyxl", "tables", f"reading {path}")

    def rows(name: str) -> Iterator[Row]:
        book[name].reset_dimensions()  # some programs record them wrongly
        cells = book[name].iter_rows(values_only=True)
        return trimmed(enumerate((map(_cell, row) for row in cells), 1))

    with _reading(path, "workbook"), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of styles and extensions, which are of no matter here
        with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
            heads = {each.title: list(islice(rows(each.title), 30)) for each in book.worksheets}
            filled = [name for name, head in heads.items() if len(head) > 1]
            placed = [n for n in filled if any(sum(map(is_coordinate, c)) > 1 for _, c in heads[n])]
            names = [sheet] if sheet is not None else placed or filled or list(heads)[:1]
            if len(names) != 1 or names[0] not in heads:
                raise InputError(f"{path} has the sheets: {', '.join(heads)}. Choose with --sheet.")
            if len(filled) > 1:
                note(f"{path}: the sheet {names[0]}")
            found = list(rows(names[0]))
            # A formula that gave empty text has a type of its own.
            cells = (c for row in book[names[0]].iter_rows() for c in row if hasattr(c, "row"))
            blank = {
                (c.row, c.column): c.value for c in cells if not c.value and c.data_type == "n"
            }
        if not blank:
            return found, []
        with closing(openpyxl.load_workbook(path, read_only=True)) as book:
            book[names[0]].reset_dimensions()
            cells = (c for row in book[names[0]].iter_rows() for c in row)
            formulas = [(c.row, c.column) for c in cells if c.data_type == "f"]
        # Some programs save 0 for every formula, and ask that the workbook be worked out anew.
        if formulas and blank.keys() >= set(formulas) and _is_stale(path):
            return found, formulas
        return found, [place for place in formulas if blank.get(place, 0) is None]


def _is_stale(path: Path) -> bool:
    with ZipFile(path) as book:
        return bool(re.search(rb'fullCalcOnLoad="(1|true)"', book.read("xl/workbook.xml")))


def _cell(value: Any) -> str:
    return "" if value is None else str(value).removesuffix(" 00:00:00")


def parquet_parts(path: Path) -> Iterator[Table]:
    """The table in runs of rows. The points of GeoParquet are its geometry."""
    parquet = require("pyarrow.parquet", "tables", f"reading {path}")
    with _reading(path, "Parquet file"), parquet.ParquetFile(path) as file:
        names = file.schema_arrow.names
        about = json.loads((file.schema_arrow.metadata or {}).get(b"geo", "{}"))
        if not (file.metadata.num_rows and names):
            raise InputError(f"{path} has no rows.")
        start = 1
        for batch in file.iter_batches(max(BATCH_CELLS // len(names), 1), columns=names):
            frame = batch.to_pandas(ignore_metadata=True, integer_object_nulls=True)
            # An index with no name gets none, as in a CSV.
            frame.columns = [re.sub(r"^__index_level_\d+__$", "", name) for name in names]
            frame.index += start
            start += len(frame)
            if not about:
                yield Table(path, typed(frame), unit="row")
                continue
            cells, column = (
                frame.pop(about["primary_column"]),
                about["columns"][about["primary_column"]],
            )
            shapes, crs = (
                _shapes(cells, column.get("encoding", "WKB"), path),
                column.get("crs", WGS84),
            )
            yield _placed(path, shapes, frame, json.dumps(crs) if isinstance(crs, dict) else crs)


def _shapes(cells: pd.Series, encoding: str, path: Path) -> np.ndarray:
    if encoding == "point":
        axes = pd.DataFrame([cell or {} for cell in cells])
        return shapely.points(axes.reindex(columns=[*"xy", *"z" * ("z" in axes)]).to_numpy(float))
    if encoding != "WKB":
        raise InputError(f"{path} has the encoding {encoding!r}. Save its geometry as WKB.")
    return shapely.from_wkb(cells.to_numpy())


def read_array(path: Path) -> Table:
    """A NumPy array of numbers, or of records."""
    with _reading(path, "array of numbers"), path.open("rb") as file:
        array = np.lib.format.read_array(file, allow_pickle=False)
        if array.dtype.kind not in "iufV" or array.ndim not in (1, 2) or not array.size:
            raise InputError(f"{path} must hold rows of numbers, not {array.dtype} {array.shape}.")
        frame = pd.DataFrame(array.astype(array.dtype.newbyteorder("="), copy=False))
    frame.index += 1
    if array.dtype.names is None:
        frame.columns += 1
    return Table(path, typed(frame), array.dtype.names is not None, "row")


def read_features(path: Path, layer: str | None) -> Table:
    """The points of a GIS file, each with its attributes."""
    found, attributes = read_attributed(path, layer)
    shapes = np.array(found.geometries, object)
    frame = pd.DataFrame(attributes, index=np.arange(len(shapes)), dtype=object)
    frame.index += 1
    return _placed(path, shapes, frame, found.crs, found.degrees_by_default)


def _placed(
    path: Path, shapes: np.ndarray, frame: pd.DataFrame, crs: str | None, degrees: bool = False
) -> Table:
    """A row for each point. A feature with none keeps a row with no coordinates."""
    wrong = ~np.isin(shapely.get_type_id(shapes), (-1, 0, 4))
    if wrong.any() or not len(shapes):
        kind = f"a {shapes[wrong.argmax()].geom_type}" if len(shapes) else "no features"
        raise InputError(f"{path} must hold points, but it has {kind}.")
    points, owners = shapely.get_coordinates(shapes, include_z=True, return_index=True)
    bare = np.setdiff1d(np.arange(len(shapes)), owners)
    points, owners = np.r_[points, np.full((len(bare), 3), np.nan)], np.r_[owners, bare]
    order = np.argsort(owners, kind="stable")
    points, frame = points[order], frame.iloc[owners[order]]
    fits = not (np.abs(points[:, :2]) > (360, 90)).any()
    crs = describe_crs(crs).name if crs else WGS84 if degrees and fits else None
    angular = crs and describe_crs(crs).geographic
    axes = [*(("lon", "lat") if angular else "xy"), *"z" * bool(np.nan_to_num(points[:, 2]).any())]
    names = [f"{'point_' * (axis in map(str.lower, frame.columns))}{axis}" for axis in axes]
    cells = pd.DataFrame(points[:, : len(names)], frame.index, names)
    table = typed(pd.concat([cells, frame], axis=1).reset_index(drop=True)).set_axis(frame.index)
    return Table(path, table, unit="feature", likely=".", geometry=names, crs=crs)
