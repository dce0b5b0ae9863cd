"""`femwalk fit`."""

from argparse import Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from femwalk.cli import inputs
from femwalk.cli.commands import wrote
from femwalk.cli.guard import surviving
from femwalk.errors import InputError, muted, note, warn
from femwalk.formats.folder import check_destination
from femwalk.formats.tables.frames import frame_of
from femwalk.formats.tables.names import are_angles, is_coordinate, listed
from femwalk.formats.tables.numbers import MISSING
from femwalk.formats.tables.reading import read_table
from femwalk.formats.tables.sheet import Sheet
from femwalk.front import unwrap
from femwalk.geometry.domain import Domain
from femwalk.geometry.mesh.mesh import Mesh
from femwalk.learn.spatial.cox import CoxProcess, window_of
from femwalk.learn.spatial.glm import SpatialGLM
from femwalk.output.reports import REPORT
from femwalk.priors.fit import Fit
from femwalk.priors.folders import ESTIMATES, PICTURE, check_resolution, save_fit

# The options that name a column beside the values.
SIZES = ("offset", "exposure", "trials")
PASSED = ("range", "sigma", "range_prior", "sigma_prior", "max_nodes")
ROWS_FILE = "table.csv"


def fit(options: Namespace) -> None:
    check_destination(options.output, [PICTURE, REPORT, ESTIMATES])
    _check_task(options)
    shape = None if options.domain is None else inputs.read_shape(options)
    table = read_table(options.table, inputs.reading(options))
    named = [_named(text, table.columns) for text in options.covariate]
    known = {name.lower() for name, _ in named}
    named += [(name, None) for name in options.category if name.lower() not in known]
    columns = table.named([name for name, source in named if source is None])
    if columns and options.value is None:
        raise InputError(
            f"a pattern's covariates must be known everywhere, and {columns[0]} is a column. Give "
            "a raster, as --covariate NAME=FILE."
        )
    sizes = {key: name for key in SIZES if (name := getattr(options, key))}
    taken = [*filter(None, [options.value]), *columns, *sizes.values()]
    sheet = Sheet(table, inputs.wanted(options, shape), taken)
    points, names = _places(sheet, options, shape)
    shape = shape or _shape_round(points, names, sheet.crs, options)
    check_resolution(options.resolution, shape.dim if shape else len(names), len(names))

    def read(text: str) -> Any:
        return inputs.read_value(str(surviving(options.output, text)), shape, options)

    same = {each.lower(): each for each in columns}
    settings: dict[str, Any] = {key: getattr(options, key) for key in PASSED} | {
        "domain": shape and inputs.sized(shape, options),
        "covariates": {name: read(source) for name, source in named if source is not None},
        "categories": [same.get(name.lower(), name) for name in options.category],
    }
    files: dict[str, Callable[[Path], None]] = {}
    model: CoxProcess | SpatialGLM
    if options.value is None:
        model = CoxProcess(effort=options.effort and read(options.effort), **settings).fit(points)
    else:
        given = dict(zip(names, points.T, strict=True))
        X = frame_of(
            given
            | {name: _covariate(sheet, name, table.is_feature(name, False)) for name in columns}
        )
        model = SpatialGLM(options.family or "gaussian", **settings)
        model.fit(
            X, sheet.numbers(options.value), **{k: sheet.numbers(v) for k, v in sizes.items()}
        )
        with muted():  # the fit has told of rows with gaps, or outside
            added = dict(zip(("prediction", "std"), model.predict(X, True), strict=True))
        files[ROWS_FILE] = partial(sheet.write, added=added)
    total = None if columns or (options.value and not options.domain) else model.total()
    save_fit(
        unwrap(model), options.output, options.resolution, called=options.value, files=files,
        level=options.exceed, total=total,
    )  # fmt: skip
    _tell(unwrap(model))
    if total is not None:
        note(f"total: {total.estimate:.5g} ({total.low:.5g} to {total.high:.5g})")
    wrote(options.output, PICTURE)


def _check_task(options: Namespace) -> None:
    if options.value is not None and options.effort is not None:
        raise InputError("--effort is for a pattern of points. With --value, use --exposure.")
    for key in ("family", *SIZES) if options.value is None else ():
        if getattr(options, key) is not None:
            raise InputError(
                f"--{key} goes with --value; without it, the rows are a point pattern."
            )


def _named(text: str, columns: list[str]) -> tuple[str, str | None]:
    """A covariate's name, and where it comes from unless that is the table."""
    if text.strip().lower() in map(str.lower, columns):
        return text, None
    name, equals, source = text.partition("=")
    if equals:
        return name.strip(), source
    return (Path(text).stem, text) if Path(text).expanduser().exists() else (text, None)


def _places(sheet: Sheet, options: Namespace, shape: Any) -> tuple[np.ndarray, list[str]]:
    """With no domain and no --columns, they are the two coordinates of a map."""
    if shape is None and not options.columns and len(sheet.names) > 2:
        if not all(map(is_coordinate, sheet.names[:2])):
            raise InputError(
                f"cannot tell which of {listed(sheet.names)} are the coordinates. Name them, in "
                "order, with --columns."
            )
        note(f"the places are {listed(sheet.names[:2])} alone; --columns names others")
        return sheet.features[:, :2], sheet.names[:2]
    return sheet.features, sheet.names


def _shape_round(
    points: np.ndarray, names: list[str], crs: str | None, options: Namespace
) -> Domain | Mesh | None:
    """None, unless the coordinates have a meaning that a plain box would lose."""
    angular = are_angles(names) and not options.planar
    if options.value is None:
        warn("with no --domain, the points are taken to have been looked for in their own box.")
        crs = options.crs or crs
        geographic = False if options.planar else (angular and crs is None) or None
        low, high = window_of(points)
        return Domain.box(low, high, geographic=geographic, crs=crs, unit=options.unit)
    if are_angles(names) or crs or options.crs or options.unit or options.size or len(names) > 2:
        return inputs.domain_for(points, names, crs, options)
    return None


def _covariate(sheet: Sheet, name: str, numeric: bool) -> np.ndarray:
    """Numbers if most cells are, so that a slip among them is an error; or else text."""
    text = sheet.text(name)
    empty = np.isin([each.lower() for each in text], list(MISSING))
    if numeric or (empty.mean() >= 0.5 and _are_numbers(sheet, name)):
        return sheet.numbers(name)
    text[empty] = None
    return text


def _are_numbers(sheet: Sheet, name: str) -> bool:
    try:
        sheet.numbers(name)
    except InputError:
        return False
    return True


def _tell(found: Fit) -> None:
    table, mesh = found.table(), found.prior.ground.mesh
    note(f"{len(found.points):,} rows on {mesh}; estimates with 95% intervals:")
    for name, (estimate, std, low, high) in table.items():
        interval = f"({low:.4g} to {high:.4g})" if std > 0 else "(fixed)" * (std == 0)
        unit = f" {mesh.frame.unit}" * (name == "range" and bool(mesh.frame.unit))
        said = "left out" if np.isnan(estimate) else f"{estimate:.4g}{unit} {interval}"
        note(f"  {name:{max(map(len, table))}}  {said}")
