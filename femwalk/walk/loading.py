"""Reading a result folder."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from femwalk.errors import InputError
from femwalk.fem.balance import Books
from femwalk.fem.model import Law, Model
from femwalk.fem.operator import Operator
from femwalk.fem.walls import from_plain
from femwalk.formats.files import PathLike
from femwalk.formats.folder import read_summary
from femwalk.formats.meshes.reader import read_vtu
from femwalk.geometry.mesh.mesh import Mesh
from femwalk.walk.evolution import Evolution
from femwalk.walk.marks import Marks
from femwalk.walk.storage import CELL_ARRAYS, MESH_FILE, array_name, step_file
from femwalk.walk.transition import Transition
from femwalk.walk.walk import Walk


def load(folder: PathLike) -> Any:
    """The `Transition` or `Evolution` in a result folder, with a walk that can go on."""
    summary = read_summary(folder)
    if summary.get("kind") in ("density", "smooth"):
        raise InputError(f"{folder} holds a field, and not a walk. Use Field.read on its .vtu.")
    try:
        reader = {"transition": _transition, "evolution": _evolution}[summary["kind"]]
        return reader(Path(folder).expanduser(), summary)
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, IndexError) as error:
        raise InputError(f"{folder} is damaged: its files do not agree ({error!r}).") from error


def _transition(folder: Path, summary: dict[str, Any]) -> Transition:
    walk = _walk(folder, summary)
    times, count = np.array(summary["times"], float), len(summary["mass"])
    phi = np.empty((count, len(times), len(walk.mesh.points)))
    for step in range(len(times)):
        arrays = read_vtu(folder / step_file(step)).node_data
        phi[:, step] = [arrays[array_name("phi", source, count)] for source in range(count)]
    sources = None if summary["sources"] is None else np.array(summary["sources"], float)
    if sources is not None and "source" not in summary["axes"]:
        sources = sources[0]
    if "time" not in summary["axes"]:
        times = times.reshape(())
    errors = None if summary["mesh_error"] is None else np.array(summary["mesh_error"], float)
    return Transition(walk, sources, times, phi, summary["method"], summary["warnings"], errors)


def _evolution(folder: Path, summary: dict[str, Any]) -> Evolution:
    times, name = np.array(summary["times"], float), summary["field"]
    values = np.array(
        [read_vtu(folder / step_file(step)).node_data[name] for step in range(len(times))]
    )
    times = times if summary["axes"] else times.reshape(())
    books, tol = partial(_books, summary["books"]), summary["method"]["tol"]
    return Evolution(_walk(folder, summary), values, times, name, books, tol, summary["warnings"])


def _books(plain: dict[str, Any] | None) -> Books:
    if plain is None:
        raise InputError("this result was saved without its books.")
    total, supplied, decayed = (np.array(plain[key], float) for key in Books._fields[:3])
    flow, outflow = (
        {name: np.array(v, float) for name, v in plain[key].items()} for key in Books._fields[3:]
    )
    return Books(total, supplied, decayed, flow, outflow)


def _walk(folder: Path, summary: dict[str, Any]) -> Walk:
    record = read_vtu(folder / MESH_FILE)
    density, capacity, conductivity = (record.cell_data.pop(name) for name in CELL_ARRAYS)
    marks = Marks.from_plain(record.notes["marks"], record.points.shape[1])
    operator = Operator(
        Mesh._restore(record), capacity, conductivity, from_plain(summary["boundary"])
    )
    name, exponents = summary["model"], summary["exponents"]
    model = None if exponents is None else Model(exponents[0], exponents[1], name=name)
    law = Law(name, model, summary["rate"], summary["time_unit"])
    walk = object.__new__(Walk)
    walk._define(operator, law, density, summary["settings"], marks, [])
    return walk
