"""One function for each command."""

from argparse import Namespace
from pathlib import Path

import numpy as np

from femwalk.cli import inputs
from femwalk.cli.demos import swiss_roll
from femwalk.errors import InputError, note, recording
from femwalk.fem.model import as_model
from femwalk.formats.folder import check_destination
from femwalk.formats.mesh_writer import check_mesh_path
from femwalk.geometry.domain import Domain
from femwalk.geometry.mesh import CELL_NAMES, Mesh
from femwalk.walk.fitting import Fitter
from femwalk.walk.marks import Marks
from femwalk.walk.storage import save_density
from femwalk.walk.timing import as_times
from femwalk.walk.transition import Transition
from femwalk.walk.walk import Walk


def demo(options: Namespace) -> None:
    """`femwalk demo`."""
    check_destination(options.output)
    result = swiss_roll()
    _describe(result.walk.mesh)
    _save(result, options.output)


def walk(options: Namespace) -> None:
    """`femwalk walk`."""
    check_destination(options.output)
    shape = inputs.read_shape(options)
    sources, density = inputs.read_sources(options, shape), inputs.read_density(options, shape)
    times = None if options.time is None else as_times(np.concatenate(options.time))
    where = _sized(shape, options)
    if isinstance(where, Mesh):  # before the time that a density takes
        where._locate_inside(sources, "the source")
    walk = Walk(
        where,
        density,
        model=options.model,
        rate=options.rate,
        boundary=dict.fromkeys(options.absorbing, "absorbing"),
        focus=sources if isinstance(where, Domain) else None,
        max_nodes=options.max_nodes,
    )
    _describe(walk.mesh)
    source = sources[0] if len(sources) == 1 else sources
    result = walk.transition(source, times, tol=options.tol, estimate_error=options.estimate_error)
    if result.mesh_error is not None:
        note(f"the mesh's error in φ is at most about {np.max(result.mesh_error):.2%}")
    _save(result, options.output, options.format)


def mesh(options: Namespace) -> None:
    """`femwalk mesh`."""
    shape = inputs.read_shape(options)
    check_mesh_path(options.output, shape.dim)
    if Path(options.output).exists() and Path(options.output).samefile(options.domain):
        raise InputError(f"{options.output} is the input. Write to another file.")
    result = shape.mesh(options.size) if isinstance(shape, Domain) else shape
    _describe(result)
    result.save(options.output)
    note(f"wrote {options.output}")


def density(options: Namespace) -> None:
    """`femwalk density`."""
    check_destination(options.output)
    shape = None if options.domain is None else inputs.read_shape(options)
    samples, angular = inputs.read_samples(options, shape)
    if shape is None:
        geographic = False if options.planar else (angular and options.crs is None) or None
        shape = Domain.around(
            samples.points, geographic=geographic, crs=options.crs, unit=options.unit
        )
    where = _sized(shape, options)
    if isinstance(where, Domain):
        model = as_model("yeang-szummer", where.dim)
        where = Fitter(where, samples, model, None, None, None, options.max_nodes).mesh()
    _describe(where)
    with recording() as warnings:
        estimate = samples._bound(where)
    save_density(estimate, Marks.of(samples, where), options.output, warnings)
    _wrote(options.output, "density.png")


def _sized(shape: Domain | Mesh, options: Namespace) -> Domain | Mesh:
    """`shape`, meshed evenly if --size says so."""
    if isinstance(shape, Mesh) or options.size is None:
        return shape
    if options.max_nodes is not None:
        raise InputError("give --size or --max-nodes, and not both.")
    return shape.mesh(options.size)


def _describe(mesh: Mesh) -> None:
    kind, unit = ["length", "area", "volume"][mesh.dim - 1], mesh._frame.power(mesh.dim)
    measure = f"{kind} {mesh.measure:,.8g} {unit}"
    counts = f"{len(mesh.points):,} nodes, {len(mesh.cells):,} {CELL_NAMES[mesh.dim]}"
    note(f"mesh: {counts}, {measure.strip()}")


def _save(result: Transition, folder: str, format: str = "vtu") -> None:
    result.save(folder, format="xdmf" if format == "xdmf" else "vtu")
    note("times: " + ", ".join(f"{time:g}" for time in np.ravel(result.times)))
    _wrote(folder, "walk.png")


def _wrote(folder: str, picture: str) -> None:
    path = Path(folder, picture)
    note(f"wrote {folder}" + f"; the picture is {path}" * path.exists())
