"""Writing a result folder. docs/files.md describes the format."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from femwalk.density.base import FromField
from femwalk.errors import FemwalkError, InputError, warn
from femwalk.fem.pictures import field_scene
from femwalk.fem.walls import to_plain
from femwalk.formats.extras import hdf5_library
from femwalk.formats.files import PathLike, plain_times
from femwalk.formats.folder import result_folder
from femwalk.formats.gis import geotiff_library
from femwalk.formats.meshes.record import MeshRecord
from femwalk.formats.meshes.writer import write_mesh, write_pvd, write_step, write_xdmf
from femwalk.geometry.mesh.mesh import Mesh
from femwalk.view.style import Style
from femwalk.walk.marks import Marks
from femwalk.walk.paths.export import save_paths
from femwalk.walk.reports import Extras, Pictures, evolution_pictures, stills, transition_pictures

if TYPE_CHECKING:
    from femwalk.walk.evolution import Evolution
    from femwalk.walk.transition import Transition
    from femwalk.walk.walk import Walk

logger = logging.getLogger(__name__)

FORMATS = ("vtu", "xdmf", "tif")
MESH_FILE, DENSITY_FILE = "mesh.vtu", "density.vtu"
CELL_ARRAYS = ("femwalk:density", "femwalk:capacity", "femwalk:conductivity")


def step_file(step: int) -> str:
    """The name of the file for one time."""
    return f"walk_{step:04d}.vtu"


def array_name(field: str, source: int, sources: int) -> str:
    """The name of one source's field in a step's file."""
    return field if sources == 1 else f"{field}_{source}"


def save_transition(
    result: "Transition",
    folder: PathLike,
    format: str,
    picture: bool,
    resolution: float | None,
    extras: Extras | None = None,
) -> None:
    """Write `result` to `folder`."""
    walk, sources, extras = result.walk, result.sources, extras or Extras()
    check_format(format, walk.mesh.dim, walk.mesh.points.shape[1], resolution)
    summary = _summary("transition", walk, result.times, result.warnings) | {
        "sources": None if sources is None else np.atleast_2d(sources).tolist(),
        "mass": np.reshape(result.mass, result._phi.shape[:2]).tolist(),
        "mesh_error": None if result._errors is None else result._errors.tolist(),
        "axes": result._axes,
        "method": result._settings,
        **extras.summary,
    }
    pictures = transition_pictures(result, extras) if picture else {}
    with folder_with_pictures(folder, summary, pictures) as draft:
        _write_series(draft, walk, np.reshape(result.times, -1), partial(_arrays, result), format)
        if format == "tif":
            result.probability.save(draft / "probability.tif", resolution=resolution)
            result.probability.save(draft / "contours.geojson")
        if extras.paths is not None:
            save_paths(draft / "paths.vtu", extras.paths, np.max(result.times))
        for name, write in extras.files.items():
            write(draft / name)


def save_evolution(
    result: "Evolution", folder: PathLike, format: str, picture: bool, resolution: float | None
) -> None:
    """Write `result` to `folder`."""
    walk, times = result.walk, np.reshape(result.times, -1)
    check_format(format, walk.mesh.dim, walk.mesh.points.shape[1], resolution)
    summary = _summary("evolution", walk, times, result.warnings)
    summary |= {
        "field": result.name,
        "axes": result.axes,
        "method": {"solver": "chebyshev", "tol": result._tol},
    }
    try:
        summary["books"] = _plain_books(result._books._asdict())
    except InputError as error:
        summary["books"] = None
        warn(f"the field is saved without its books: {error}")
    values = result.values.reshape(len(times), -1)
    pictures = evolution_pictures(result) if picture else {}
    with folder_with_pictures(folder, summary, pictures) as draft:
        _write_series(draft, walk, times, lambda step: {result.name: values[step]}, format)
        if format == "tif":
            result.save(draft / f"{result.name}.tif", resolution=resolution)


def save_density(estimate: FromField, marks: Marks, folder: PathLike, warnings: list[str]) -> None:
    """Write an estimate to `folder`, with its picture."""
    mesh = estimate.field.mesh
    field = estimate.on(mesh)
    summary = {"kind": "density", **mesh_summary(mesh), "mass": float(field.integral())}
    summary |= {"settings": estimate.settings, "warnings": warnings}
    scene = marks.added_to(field_scene(field, None, Style()))
    with folder_with_pictures(folder, summary, stills("density.png", scene)) as draft:
        field.save(draft / DENSITY_FILE)


def check_format(format: str, dim: int, coordinates: int, resolution: float | None) -> None:
    """Refuse a format that cannot be written for such a mesh."""
    if format not in FORMATS:
        raise InputError(f"unknown format {format!r}. Use one of: {', '.join(FORMATS)}.")
    if format == "xdmf":
        hdf5_library()
    if format == "tif":
        geotiff_library()
        if (dim, coordinates) != (2, 2):
            raise InputError("the format 'tif' needs a plane or geographic domain in 2D.")
    elif resolution is not None:
        raise InputError("a resolution goes with the format 'tif'.")


def _write_series(
    draft: Path,
    walk: "Walk",
    times: np.ndarray,
    arrays: Callable[[int], dict[str, np.ndarray]],
    format: str,
) -> None:
    _write_walk(walk, draft / MESH_FILE)
    bare = MeshRecord(walk.mesh.points, walk.mesh.cells)
    for step in range(len(times)):
        logger.debug("Saving", extra={"progress": step / len(times)})
        write_step(draft / step_file(step), replace(bare, node_data=arrays(step)))
    # Viewers know no infinite time, so the steady state stands at twice the last finite one.
    shown = np.where(
        np.isinf(times), 2 * times[np.isfinite(times)].max(initial=0) or 1, times
    ).tolist()
    write_pvd(draft / "walk.pvd", shown, list(map(step_file, range(len(times)))))
    if format == "xdmf":
        steps = np.unique(shown, return_index=True)[1]
        write_xdmf(draft / "walk.xdmf", bare, ((shown[i], arrays(i)) for i in steps))


def _plain_books(entry: Any) -> Any:
    if isinstance(entry, np.ndarray):
        return [None if np.isnan(value) else value for value in entry.tolist()]
    return {name: _plain_books(each) for name, each in entry.items()}


def mesh_summary(mesh: Mesh) -> dict[str, Any]:
    """What every summary tells of its mesh."""
    return {
        "nodes": len(mesh.points),
        "cells": len(mesh.cells),
        "measure": mesh.measure,
        "mesh_size": float(np.median(mesh._plain_sizes)),
        "geographic": mesh.geographic,
        "crs": mesh.crs,
        "unit": mesh.unit,
    }


@contextmanager
def folder_with_pictures(
    folder: PathLike, summary: dict[str, Any], pictures: Pictures
) -> Iterator[Path]:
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


def _arrays(result: "Transition", step: int) -> dict[str, np.ndarray]:
    arrays: dict[str, np.ndarray] = {}
    for name in ("psi", "probability", "phi"):
        values = result._values(name, result._phi[:, step])
        arrays |= {array_name(name, source, len(values)): row for source, row in enumerate(values)}
    return arrays | {"density": result.walk._node_density}


def _write_walk(walk: "Walk", path: Path) -> None:
    record, operator = walk.mesh._record(), walk._operator
    arrays = (walk._density, operator.capacity, operator.conductivity)
    record.cell_data.update(zip(CELL_ARRAYS, arrays, strict=True))
    record.notes["marks"] = walk._marks.to_plain()
    write_mesh(path, record)


def _summary(kind: str, walk: "Walk", times: np.ndarray, warnings: Sequence[str]) -> dict[str, Any]:
    model = walk.model
    return {
        "kind": kind,
        **mesh_summary(walk.mesh),
        "model": walk._law.name,
        "exponents": None if model is None else [float(model.a), float(model.b)],
        "rate": walk.rate,
        "boundary": to_plain(walk._operator.conditions),
        "times": plain_times(np.reshape(times, -1)),
        "time_unit": walk.time_unit,
        "settings": dict(walk.settings),
        "warnings": list(warnings),
    }
