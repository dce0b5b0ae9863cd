"""One function for each command."""

from argparse import Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from femwalk.cli import demos, inputs, passage
from femwalk.density.medium import DensityMedium
from femwalk.errors import FemwalkError, InputError, note, recording, warn
from femwalk.fem.model import as_model
from femwalk.formats.folder import check_destination
from femwalk.formats.mesh_writer import check_mesh_path
from femwalk.geometry.domain import Domain
from femwalk.geometry.mesh import CELL_NAMES, Mesh
from femwalk.geometry.points import show
from femwalk.walk.fitting import Fitter
from femwalk.walk.marks import Marks
from femwalk.walk.storage import Extras, check_format, save_density, save_transition
from femwalk.walk.timing import as_times
from femwalk.walk.transition import Transition
from femwalk.walk.walk import Walk


def demo(options: Namespace) -> None:
    """`femwalk demo`."""
    check_destination(options.output)
    result = getattr(demos, options.name.replace("-", "_"))()
    _describe(result.walk.mesh)
    result.save(options.output)
    _report(result, options.output)


def walk(options: Namespace) -> None:
    """`femwalk walk`."""
    check_destination(options.output)
    shape = inputs.read_shape(options)
    check_format(options.format, shape.dim, inputs.coordinates(shape), options.resolution)
    sources, maker = inputs.read_sources(options, shape), _maker(options, shape)
    stations = None if options.at is None else inputs.read_stations(options, shape)
    targets = passage.read_targets(options, shape)
    times = None if options.time is None else as_times(np.concatenate(options.time))
    where = inputs.sized(shape, options)
    if isinstance(where, Mesh):  # before the time that a density takes
        where._locate_inside(sources, "the source")
    walk = maker(
        where=where,
        model=options.model,
        boundary=dict.fromkeys(options.absorbing, "absorbing"),
        focus=sources if isinstance(where, Domain) else None,
        max_nodes=options.max_nodes,
        time_unit=options.time_unit,
    )
    _describe(walk.mesh)
    if (
        stations is not None
        and (outside := walk.mesh._locator.locate(stations.points).cells < 0).any()
    ):
        warn(f"{outside.sum():,} of {len(outside):,} stations are outside, and get no values.")
    source = sources[0] if len(sources) == 1 else sources
    result = walk.transition(source, times, tol=options.tol, estimate_error=options.estimate_error)
    if result.mesh_error is not None:
        note(f"the mesh's error in φ is at most about {np.max(result.mesh_error):.2%}")
    extras = Extras()
    if stations is not None:
        columns = result.probability._columns(stations.points)
        extras.files["stations.csv"] = partial(stations.write, values=columns)
    if options.absorbing:
        shares = walk.absorbed(sources, np.reshape(result.times, -1), tol=options.tol)
        extras.summary["absorbed"] = {name: each.tolist() for name, each in shares.items()}
    if targets:
        passage.add_passage(extras, result, targets)
    if options.paths is not None:
        passage.add_paths(extras, result, options.paths, options.seed)
    save_transition(result, options.output, options.format, True, options.resolution, extras)
    _report(result, options.output)


def _maker(options: Namespace, shape: Domain | Mesh) -> Callable[..., Walk]:
    """The constructor of the walk, with its density or diffusivity."""
    if options.diffusivity is None and (options.classes is None or options.density is not None):
        return partial(Walk, density=inputs.read_density(options, shape), rate=options.rate)
    if options.points is not None or options.density is not None or options.rate != 1:
        raise InputError("a diffusivity takes the place of --points, --density and --rate.")
    return partial(
        Walk.from_diffusivity, D=inputs.read_value(options.diffusivity, shape, options.classes)
    )


def mesh(options: Namespace) -> None:
    """`femwalk mesh`."""
    shape = inputs.read_shape(options)
    check_mesh_path(options.output, shape.dim)
    inputs.check_not_input(options.output, options.domain)
    result = shape.mesh(options.size) if isinstance(shape, Domain) else shape
    _describe(result)
    result.save(options.output)
    decimals = 3 - int(np.log10(np.ptp(result.points, axis=0).max()))
    for name, facets in result.boundaries.items():
        middle = result.points[facets].mean(axis=(0, 1)).round(decimals) + 0.0
        note(f"wall {name}: {len(facets):,} facets round {show(middle)}")
    for name, cells in result.regions.items():
        note(f"region {name}: {len(cells):,} {CELL_NAMES[result.dim]}")
    if result.fields:
        note(f"fields: {', '.join(result.fields)}")
    picture = Path(f"{options.output}.png")
    try:
        result.plot(picture)
    except FemwalkError as error:
        warn(f"the mesh is saved, but not its picture: {error}")
    note(f"wrote {options.output}" + f"; the picture is {picture}" * picture.exists())


def density(options: Namespace) -> None:
    """`femwalk density`."""
    check_destination(options.output)
    shape = None if options.domain is None else inputs.read_shape(options)
    samples, angular = inputs.read_samples(options, shape)
    if shape is None:
        shape = inputs.domain_around(samples.points, angular, options)
    where = inputs.sized(shape, options)
    if isinstance(where, Domain):
        medium = DensityMedium(samples, as_model("yeang-szummer", where.dim))
        where = Fitter(where, medium, None, None, options.max_nodes).mesh()
    _describe(where)
    with recording() as warnings:
        estimate = samples._bound(where)
    save_density(estimate, Marks.of([samples], where), options.output, warnings)
    _wrote(options.output, "density.png")


def _describe(mesh: Mesh) -> None:
    kind, unit = ["length", "area", "volume"][mesh.dim - 1], mesh._frame.power(mesh.dim)
    measure = f"{kind} {mesh.measure:,.8g} {unit}"
    counts = f"{len(mesh.points):,} nodes, {len(mesh.cells):,} {CELL_NAMES[mesh.dim]}"
    note(f"mesh: {counts}, {measure.strip()}")


def _report(result: Transition, folder: str) -> None:
    note("times: " + ", ".join(f"{time:g}" for time in np.ravel(result.times)))
    _wrote(folder, "walk.png")


def _wrote(folder: str, picture: str) -> None:
    path = Path(folder, picture)
    note(f"wrote {folder}" + f"; the picture is {path}" * path.exists())
