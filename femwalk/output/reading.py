"""Reading a result folder."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from femwalk.errors import InputError
from femwalk.fem.assembly import DiscreteProblem
from femwalk.fem.expressions.base import Constant, Expression
from femwalk.fem.expressions.tabulated import Interpolant
from femwalk.fem.fields.files import read_function
from femwalk.fem.fields.function import MeshError
from femwalk.fem.problem.medium import Model, StoredMedium
from femwalk.fem.problem.problem import Problem
from femwalk.fem.problem.stored import from_plain
from femwalk.fem.space.stored import space_of, unpacked
from femwalk.files import PathLike
from femwalk.formats.folder import (
    COEFFICIENTS,
    MESH_FILE,
    OWN_FILE,
    PARTS,
    STEP_FILE,
    coefficient_arrays,
    damage_named,
    read_summary,
)
from femwalk.formats.meshes.reader import read_vtu
from femwalk.output.folders import source_array
from femwalk.results.evolution import EvolutionResult, MassBalance
from femwalk.results.transition import TransitionResult
from femwalk.view.scene import Overlay


def read_result(folder: PathLike) -> TransitionResult | EvolutionResult:
    summary = read_summary(folder)
    if summary.get("kind") in ("density", "smooth"):
        raise InputError(f"{folder} holds a field, and not a walk. Use Field.read on its .vtu.")
    if summary.get("kind") == "fit":
        raise InputError(f"{folder} holds a fit, and not a walk. Its maps are .vtu files.")
    with damage_named(folder):
        reader: Any = {"transition": _transition, "evolution": _evolution}[summary["kind"]]
        return reader(Path(folder).expanduser(), summary)


def _transition(folder: Path, summary: dict[str, Any]) -> TransitionResult:
    discrete = _discrete(folder, summary)
    times, count = np.array(summary["times"], float), len(summary["mass"])
    phi = np.empty((count, len(times), discrete.space.size))
    for step in range(len(times)):
        arrays = read_vtu(folder / STEP_FILE.format(step)).node_data
        phi[:, step] = [arrays[source_array("phi", source, count)] for source in range(count)]
    sources = None if summary["sources"] is None else np.array(summary["sources"], float)
    errors = MeshError.from_plain(summary["mesh_error"])
    sources = sources if sources is None or "source" in summary["axes"] else sources[0]
    times = times if "time" in summary["axes"] else times.reshape(())
    mass, said = np.reshape(summary["mass"], phi.shape[:2]), tuple(summary["warnings"])
    return TransitionResult(discrete, sources, times, phi, mass, summary["method"], said, errors)


def _evolution(folder: Path, summary: dict[str, Any]) -> EvolutionResult:
    discrete, times = _discrete(folder, summary), np.array(summary["times"], float)
    name, files = summary["field"], map(STEP_FILE.format, range(len(times)))
    steps = [read_vtu(folder / file).node_data[name] for file in files]
    values = np.reshape(steps, (len(times), discrete.space.size))
    times, tol = times if summary["axes"] else times.reshape(()), summary["method"]["tol"]
    balance, said = partial(_balance, summary["books"]), tuple(summary["warnings"])
    error, own = MeshError.from_plain((plain := summary.get("mesh_error")) and [plain]), None
    if OWN_FILE in summary["files"]:
        function = read_function(folder / OWN_FILE, None)
        own, values = function.space, function.values.reshape(len(steps), -1)
    run = summary.get("epoch", 0.0), summary["method"]["solver"], summary.get("positive", False)
    wells = np.array(summary["wells"], float) if "wells" in summary else None
    return EvolutionResult(
        discrete, name, times, values, tol, balance, said, error, own, *run, wells=wells
    )


def _balance(plain: dict[str, Any] | None) -> MassBalance:
    if plain is None:
        raise InputError("this result was saved without its books.")
    total, supplied, decayed = (np.array(plain[key], float) for key in MassBalance._fields[:3])
    walls = plain["flow"], plain["outflow"]
    flow, outflow = ({name: np.array(v, float) for name, v in each.items()} for each in walls)
    return MassBalance(total, supplied, decayed, flow, outflow)


def _discrete(folder: Path, summary: dict[str, Any]) -> DiscreteProblem:
    record = read_vtu(folder / MESH_FILE)
    space, shown, width = space_of(record), record.notes["marks"], record.points.shape[1]
    arrays = coefficient_arrays(record)
    means, forms = zip(*(unpacked(key, space, arrays) for key in COEFFICIENTS), strict=True)
    name, exponents = summary["model"], summary["exponents"]
    model = None if exponents is None else Model(exponents[0], exponents[1], name=name)
    medium = StoredMedium(name, space, means, forms, model, summary["rate"], summary["settings"])
    samples, borders = np.reshape(shown["samples"], (-1, width)), shown["borders"]
    overlay = Overlay(samples, np.reshape(borders, (-1, 2, width)), shown["jumps"])
    walls, unit = from_plain(summary["boundary"]), summary["time_unit"]
    own: Any = {key: _parts(folder, key, summary.get(key)) for key in PARTS}
    own["forgotten"] = tuple(summary.get("forgotten", ()))
    problem = Problem(space.front, medium, walls, time_unit=unit, overlay=overlay, **own)
    return DiscreteProblem(problem, space)


def _parts(folder: Path, key: str, plain: Any) -> tuple[Expression, ...] | None:
    if not isinstance(plain, str):
        return plain and tuple(map(Constant, plain))
    function = read_function(folder / f"{key}.vtu", None)
    return tuple(Interpolant(function[index]) for index in function.indices)
