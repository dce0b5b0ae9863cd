"""The picture of a fit, and its result folder."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np

from femwalk.checks import as_positive
from femwalk.errors import InputError
from femwalk.fem.fields.files import save_function
from femwalk.fem.fields.pictures import panels_of
from femwalk.fem.problem.problem import SHOWN_SAMPLES
from femwalk.files import PathLike
from femwalk.formats.folder import FORMAT
from femwalk.formats.tables.frames import write_named_rows
from femwalk.geometry.mesh.pictures import scene_on
from femwalk.output.folders import drawn_folder, mesh_summary
from femwalk.output.reports import REPORT, Pictures
from femwalk.priors.fit import Estimate, Fit, Total
from femwalk.priors.stored import write_fit
from femwalk.view.draw import draw
from femwalk.view.report import Grid, write_report
from femwalk.view.scene import Scene, evenly_spaced
from femwalk.view.style import Style

PICTURE, ESTIMATES = "fit.png", "estimates.csv"


def fit_scene(fit: Fit, style: Style, called: str | None = None) -> Scene:
    """The mean, or what that is `called`, beside its standard deviation, with the data's places."""
    (mean, std), mesh = fit.maps(drawn=True), fit.atlas.space.mesh
    label = called or mean.label
    panels = [
        panels_of(each, [()], style.log)[0]._replace(title=title, label=label)
        for each, title in ((mean, called or fit.name), (std, "its standard deviation"))
    ]
    title = "with the table's covariates at their means" * bool(fit.own_columns)
    samples = mesh.wrapped(fit.points[evenly_spaced(len(fit.points), SHOWN_SAMPLES)])
    return scene_on(mesh, panels=panels, fields=2, samples=samples, style=style, title=title)


def check_resolution(resolution: float | None, dim: int, width: int) -> None:
    if resolution is not None and as_positive(resolution, "resolution") and (dim, width) != (2, 2):
        raise InputError("a resolution is that of a GeoTIFF, which needs a plane domain in 2D.")


def save_fit(
    fit: Fit,
    folder: PathLike,
    resolution: float | None = None,
    picture: bool = True,
    called: str | None = None,
    files: Mapping[str, Callable[[Path], None]] | None = None,
    level: float | None = None,
    total: Total | None = None,
) -> None:
    """Write the folder, with any further `files`, `total`, and chance of exceeding a `level`."""
    mesh, table = fit.prior.ground.mesh, fit.table()
    check_resolution(resolution, mesh.dim, mesh.width)
    mapped = (mesh.dim, mesh.width) == (2, 2) and (mesh.frame.crs or resolution is not None)
    summary: dict[str, Any] = {
        "kind": "fit",
        "format": FORMAT,
        "family": fit.kind.NAME,
        "field": fit.name,
    }
    summary |= {"rows": len(fit.points), **mesh_summary(mesh)}
    summary |= {"log_marginal_likelihood": fit.evidence, **deepcopy(fit.told)}
    summary |= {"level": level, "total": total and total._asdict()}

    def report(path: Path, summary: dict[str, Any]) -> None:
        rows = [
            [name, *("" if np.isnan(x) else f"{x:.4g}" for x in each)]
            for name, each in table.items()
        ]
        grid = Grid("Estimates, with 95% intervals", ["", *Estimate._fields], rows)
        shown = {key: value for key, value in summary.items() if key not in ("fit", "estimator")}
        write_report(path, shown, {"": fit_scene(fit, Style(), called)}, [PICTURE], None, [grid])

    pictures: Pictures = {
        PICTURE: lambda path, _: draw(fit_scene(fit, Style(), called), path),
        REPORT: report,
    }
    with drawn_folder(folder, summary, pictures if picture else {}) as draft:
        summary["fit"] = write_fit(fit, draft)
        write_named_rows(draft / ESTIMATES, table)
        for each in (*fit.maps(), *(() if level is None else [fit.exceeding(level)])):
            save_function(each, draft / f"{each.name}.vtu")
            if mapped:
                save_function(each, draft / f"{each.name}.tif", resolution)
        for name, write in (files or {}).items():
            write(draft / name)
