"""Writing a result folder. docs/files.md describes the format."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from femwalk.errors import FemwalkError, InputError, progress, warn
from femwalk.fem.assembly import DiscreteProblem
from femwalk.fem.expressions.base import Constant
from femwalk.fem.fields.files import save_function
from femwalk.fem.fields.function import GridFunction, array_name
from femwalk.fem.fields.pictures import field_scene
from femwalk.fem.problem.stored import is_of_format_1, to_plain
from femwalk.fem.space.stored import packed, record_of
from femwalk.files import PathLike, plain_times
from femwalk.formats.extras import hdf5_library
from femwalk.formats.folder import (
    COEFFICIENTS,
    DENSITY_FILE,
    FORMAT,
    MESH_FILE,
    OWN_FILE,
    PARTS,
    POWERS,
    STEP_FILE,
    result_folder,
)
from femwalk.formats.meshes.record import MeshRecord, append_trailer
from femwalk.formats.meshes.series import Series, write_pvd
from femwalk.geometry.mesh.triangulation import Triangulation
from femwalk.numerics.parallel.threads import mapped
from femwalk.output import reports
from femwalk.output.books import Books
from femwalk.output.paths import save_paths
from femwalk.output.reports import Destination, Extras, Pictures
from femwalk.results.transition import TransitionResult
from femwalk.view.style import Style

FORMATS = ("vtu", "xdmf", "tif")
# Steps that are compressed at once.
WRITERS = 2


def source_array(field: str, source: int, sources: int) -> str:
    """The name of one source's field in a step's file."""
    return field if sources == 1 else array_name(field, (source,))


def save_transition(result: TransitionResult, to: Destination, extras: Extras) -> None:
    folder, format, picture, resolution = to
    discrete, times = result.discrete, result.times.reshape(-1)
    check_format(format, discrete.mesh.dim, discrete.mesh.width, resolution)
    summary = _summary("transition", discrete, times, result.warnings) | {
        "sources": None if result.points is None else result.points.tolist(),
        "mass": result.mass.tolist(),
        "mesh_error": result.error.plain(),
        "axes": result.axes,
        "method": result.method,
        **extras.summary,
    }
    pictures = reports.transition_pictures(result, extras) if picture else {}
    with drawn_folder(folder, summary, pictures) as draft:
        _write_series(draft, discrete, times, partial(_arrays, result), format)
        if format == "tif":
            probability = result.function("probability")
            save_function(probability, draft / "probability.tif", resolution)
            save_function(probability, draft / "contours.geojson")
        if extras.paths is not None:
            save_paths(draft / "paths.vtu", extras.paths, times.max())
        for name, write in extras.files.items():
            write(draft / name)


def save_evolution(books: Books, to: Destination, extras: Extras) -> None:
    """Write the folder of a simulation."""
    (folder, format, picture, resolution), (result, balance) = to, books.kept()
    discrete, times, function = result.discrete, result.times.reshape(-1), result.function
    check_format(format, discrete.mesh.dim, discrete.mesh.width, resolution)
    summary = _summary("evolution", discrete, times, result.warnings) | {
        "field": result.name,
        "axes": function.axes,
        "method": {"solver": result.solver, "tol": result.tol},
        "epoch": result.epoch,
        "positive": bool(result.positive),
        "books": balance and _plain_balance(balance._asdict()),
        "mesh_error": None if result.error.known is None else result.error.known[0].tolist(),
    }
    if result.wells is not None:
        summary["wells"] = result.wells.tolist()
    if result.own is not None:
        summary["format"] = FORMAT
    values = function.shown().values.reshape(len(times), -1)
    pictures = reports.evolution_pictures(function, books, extras) if picture else {}
    with drawn_folder(folder, summary, pictures) as draft:
        _write_series(draft, discrete, times, lambda i: {result.name: values[i]}, format)
        if result.own is not None:
            save_function(replace(function, shown_on=None), draft / OWN_FILE)
        if format == "tif":
            save_function(function, draft / f"{result.name}.tif", resolution)
        for name, write in extras.files.items():
            write(draft / name)


def save_density(
    density: GridFunction, settings: dict[str, Any], folder: PathLike, warnings: list[str]
) -> None:
    """Write an estimate to `folder`, with its picture."""
    mass = float(density.values @ density.space.weights)
    summary = {"kind": "density", **mesh_summary(density.space.mesh), "mass": mass}
    summary |= {"settings": settings, "warnings": warnings}
    pictures = reports.stills("density.png", field_scene(density, None, Style()))
    with drawn_folder(folder, summary, pictures) as draft:
        save_function(density, draft / DENSITY_FILE)


def check_format(format: str, dim: int, coordinates: int, resolution: float | None) -> None:
    """Refuse a format that cannot be written for such a mesh."""
    if format not in FORMATS:
        raise InputError(f"unknown format {format!r}. Use one of: {', '.join(FORMATS)}.")
    if format == "xdmf":
        hdf5_library()
    if format == "tif":
        if (dim, coordinates) != (2, 2):
            raise InputError("the format 'tif' needs a plane or geographic domain in 2D.")
    elif resolution is not None:
        raise InputError("a resolution goes with the format 'tif'.")


def _write_series(
    draft: Path,
    discrete: DiscreteProblem,
    times: np.ndarray,
    arrays: Callable[[int], dict[str, np.ndarray]],
    format: str,
) -> None:
    series = Series(medium := _medium(discrete))
    series.write(draft / MESH_FILE, medium)
    append_trailer(draft / MESH_FILE, medium)
    for key in PARTS:
        parts: Any = getattr(discrete.problem, key) and getattr(discrete.stored(), key)
        if isinstance(name := _plain_parts(parts, key), str):
            space, rows = parts[0].function.space, [part.function.values for part in parts]
            save_function(GridFunction(space, np.array(rows), key, ("component",)), draft / name)
    bare = MeshRecord(medium.points, medium.cells)

    def write(step: int) -> None:
        progress("Saving", step / len(times))
        series.write(draft / STEP_FILE.format(step), replace(bare, node_data=arrays(step)))

    list(mapped(write, range(len(times)), WRITERS))
    # Viewers know no infinite time, so the steady state stands at twice the last finite one.
    steady = 2 * times[np.isfinite(times)].max(initial=0) or 1
    shown = np.where(np.isinf(times), steady, times).tolist()
    write_pvd(draft / "walk.pvd", shown, list(map(STEP_FILE.format, range(len(times)))))
    if format == "xdmf":
        from femwalk.formats.meshes.writer import write_xdmf  # meshio is slow to import

        steps = np.unique(shown, return_index=True)[1]
        write_xdmf(draft / "walk.xdmf", bare, ((shown[i], arrays(i)) for i in steps))


def _plain_parts(parts: Any, key: str) -> Any:
    """The numbers of a drift or a tensor, if it is the same everywhere, or else its file."""
    even = parts is None or all(isinstance(part, Constant) for part in parts)
    return parts and [part.value for part in parts] if even else f"{key}.vtu"


def _plain_balance(entry: Any) -> Any:
    if isinstance(entry, np.ndarray):
        return [None if np.isnan(value) else value for value in entry.tolist()]
    return {name: _plain_balance(each) for name, each in entry.items()}


def mesh_summary(mesh: Triangulation) -> dict[str, Any]:
    """What every summary tells of its mesh."""
    counts = {"nodes": len(mesh.points), "cells": len(mesh.cells), "measure": mesh.measure}
    frame = {key: getattr(mesh.frame, key) for key in ("geographic", "crs", "unit")}
    return {**counts, "mesh_size": float(np.median(mesh.plain_sizes)), **frame}


@contextmanager
def drawn_folder(folder: PathLike, summary: dict[str, Any], pictures: Pictures) -> Iterator[Path]:
    """A result folder that also gets pictures. No fault in drawing may cost the numbers."""
    failures: list[str] = []
    with result_folder(folder, summary) as draft:
        yield draft
        for name, drawing in pictures.items():
            try:
                drawing(draft / name, summary)
            except Exception as error:
                cause = str(error) if isinstance(error, FemwalkError) else repr(error)
                if not any(cause in earlier for earlier in failures):
                    failures.append(f"the numbers are saved, but not the picture {name}: {cause}")
                    summary["warnings"].append(failures[-1])
    for failure in failures:
        warn(failure)


def _arrays(result: TransitionResult, step: int) -> dict[str, np.ndarray]:
    arrays: dict[str, np.ndarray] = {}
    for name in ("psi", "probability", "phi"):
        rows = result.function(name, result.phi[:, step]).values
        arrays |= {source_array(name, source, len(rows)): row for source, row in enumerate(rows)}
    return arrays | {"density": result.discrete.data.node_weight}


def _medium(discrete: DiscreteProblem) -> MeshRecord:
    record, (samples, borders, jumps) = record_of(discrete.space), discrete.overlay
    medium, powers = discrete.problem.medium, {}
    a, b = (1.0, 1.0) if medium.model is None else (float(medium.model.a), float(medium.model.b))
    laws = (None, (1.0, a), (medium.rate, b))
    for name, law, means, values in zip(COEFFICIENTS, laws, *discrete.coefficients, strict=True):
        arrays = packed(name, discrete.space, means, values)
        varies = len(arrays) > 1 and f"{COEFFICIENTS[0]}:0" in record.cell_data
        if varies and law and np.array_equal(values, law[0] * discrete.rho ** law[1]):
            arrays, powers[name] = {name: means}, law
        record.cell_data.update(arrays)
    if powers:
        record.notes[POWERS] = powers
    overlay = {"samples": samples.tolist(), "borders": borders.tolist(), "jumps": jumps}
    return replace(record, notes=record.notes | {"marks": overlay})


def _summary(
    kind: str, discrete: DiscreteProblem, times: np.ndarray, warnings: Sequence[str]
) -> dict[str, Any]:
    problem, model = discrete.stored(), discrete.problem.medium.model
    newer = [problem.drift, problem.tensor, problem.forgotten, discrete.mesh.revolved]
    newer += [not is_of_format_1(each) for each in problem.walls.values()]
    return {
        "kind": kind,
        "format": FORMAT if discrete.space.order > 1 or any(newer) else 1,
        **mesh_summary(discrete.mesh),
        "measure": float(discrete.space.weights.sum()),
        "order": discrete.space.order,
        "accuracy": problem.accuracy,
        "model": problem.medium.name,
        "exponents": None if model is None else [float(model.a), float(model.b)],
        "rate": problem.medium.rate,
        "boundary": to_plain(problem.walls),
        **{key: _plain_parts(getattr(problem, key), key) for key in PARTS},
        "axisymmetric": discrete.mesh.revolved,
        "forgotten": list(problem.forgotten),
        "times": plain_times(times),
        "time_unit": problem.time_unit,
        "settings": dict(discrete.settings),
        "warnings": list(warnings),
    }
