"""Writing a result folder. docs/files.md describes the format."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from femwalk.density.base import FromField
from femwalk.errors import FemwalkError, InputError, warn
from femwalk.fem.walls import to_plain
from femwalk.formats.files import PathLike
from femwalk.formats.folder import result_folder
from femwalk.formats.mesh_record import MeshRecord
from femwalk.formats.mesh_writer import write_mesh, write_pvd, write_step, write_xdmf
from femwalk.geometry.mesh import Mesh
from femwalk.view.draw import draw
from femwalk.walk.marks import Marks

if TYPE_CHECKING:
    from femwalk.walk.transition import Transition
    from femwalk.walk.walk import Walk

logger = logging.getLogger(__name__)

MESH_FILE, DENSITY_FILE = "mesh.vtu", "density.vtu"
CELL_ARRAYS = ("femwalk:density", "femwalk:capacity", "femwalk:conductivity")


def step_file(step: int) -> str:
    """The name of the file for one time."""
    return f"walk_{step:04d}.vtu"


def array_name(field: str, source: int, sources: int) -> str:
    """The name of one source's field in a step's file."""
    return field if sources == 1 else f"{field}_{source}"


def save_transition(result: "Transition", folder: PathLike, format: str, picture: bool) -> None:
    """Write `result` to `folder`."""
    if format not in ("vtu", "xdmf"):
        raise InputError(f"unknown format {format!r}. Use 'vtu' or 'xdmf'.")
    walk, summary = result.walk, _summary(result)
    bare, times = MeshRecord(walk.mesh.points, walk.mesh.cells), summary["times"]
    with _folder(folder, summary, result.plot if picture else None, "walk.png") as draft:
        _write_walk(walk, draft / MESH_FILE)
        for step in range(len(times)):
            logger.debug("Saving", extra={"progress": step / len(times)})
            write_step(draft / step_file(step), replace(bare, node_data=_arrays(result, step)))
        write_pvd(draft / "walk.pvd", times, list(map(step_file, range(len(times)))))
        if format == "xdmf":
            steps = np.unique(times, return_index=True)[1]
            write_xdmf(draft / "walk.xdmf", bare, ((times[i], _arrays(result, i)) for i in steps))


def save_density(estimate: FromField, marks: Marks, folder: PathLike, warnings: list[str]) -> None:
    """Write an estimate to `folder`, with its picture."""
    mesh = estimate.field.mesh
    field, unit = estimate._field(mesh), mesh._frame.power(mesh.dim)
    scene = replace(
        field._scene(), samples=marks.samples, label="density" + f" (per {unit})" * bool(unit)
    )
    summary = {"kind": "density", **_mesh_summary(mesh), "mass": float(field.integral())}
    summary |= {"settings": estimate.settings, "warnings": warnings}
    with _folder(folder, summary, partial(draw, scene), "density.png") as draft:
        field.save(draft / DENSITY_FILE)


def _mesh_summary(mesh: Mesh) -> dict[str, Any]:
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
def _folder(
    folder: PathLike, summary: dict[str, Any], plot: Callable[[Path], None] | None, picture: str
) -> Iterator[Path]:
    """A result folder that also gets a picture. No fault in drawing may cost the numbers."""
    failure = None
    with result_folder(folder, summary) as draft:
        yield draft
        try:
            if plot is not None:
                plot(draft / picture)
        except Exception as error:
            cause = error if isinstance(error, FemwalkError) else repr(error)
            failure = f"the numbers are saved, but not the picture: {cause}"
            summary["warnings"].append(failure)
    if failure:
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


def _summary(result: "Transition") -> dict[str, Any]:
    walk, mesh, sources = result.walk, result.walk.mesh, result.sources
    return {
        "kind": "transition",
        **_mesh_summary(mesh),
        "model": walk.model.name,
        "exponents": [float(walk.model.a), float(walk.model.b)],
        "rate": walk.rate,
        "boundary": to_plain(walk._operator.conditions),
        "sources": None if sources is None else np.atleast_2d(sources).tolist(),
        "times": np.reshape(result.times, -1).tolist(),
        "mass": np.reshape(result.mass, result._phi.shape[:2]).tolist(),
        "mesh_error": None if result._errors is None else result._errors.tolist(),
        "axes": result._axes,
        "settings": dict(walk.settings),
        "method": result._settings,
        "warnings": list(result.warnings),
    }
