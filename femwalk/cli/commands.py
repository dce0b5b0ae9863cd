"""One function for each command."""

from argparse import Namespace
from functools import partial
from pathlib import Path

import numpy as np

from femwalk.checks import show
from femwalk.cli import demos, inputs, passage
from femwalk.density.medium import DensityMedium
from femwalk.errors import FemwalkError, InputError, note, recording, warn
from femwalk.fem.model import as_model
from femwalk.formats.folder import check_destination
from femwalk.formats.meshes.writer import check_mesh_path
from femwalk.formats.tables.names import stem
from femwalk.geometry.domain import Domain
from femwalk.geometry.mesh.mesh import CELL_NAMES, Mesh
from femwalk.view.movie import FPS, FRAMES, Film
from femwalk.view.style import Style
from femwalk.walk.fitting import Fitter
from femwalk.walk.marks import Marks
from femwalk.walk.pictures import as_fields
from femwalk.walk.reports import REPORT, Extras
from femwalk.walk.storage import check_format, save_density, save_transition
from femwalk.walk.timing import as_times
from femwalk.walk.transition import Transition


def demo(options: Namespace) -> None:
    """`femwalk demo`."""
    check_destination(options.output)
    extras = _extras(options)
    result = getattr(demos, options.name.replace("-", "_"))()
    _describe(result.walk.mesh)
    _save(result, options, extras, "vtu", None)


def walk(options: Namespace) -> None:
    """`femwalk walk`."""
    check_destination(options.output)
    shape = inputs.read_shape(options)
    check_format(options.format, shape.dim, inputs.coordinates(shape), options.resolution)
    sources, extras = inputs.read_sources(options, shape), _extras(options)
    if options.mode and shape.dim < 3:
        raise InputError("--mode opens up a solid, and the domain is none.")
    if (options.up or options.turntable) and inputs.coordinates(shape) < 3:
        raise InputError("--up and --turntable are for domains in 3D.")
    maker = inputs.walk_maker(options, shape, sources)
    stations = None if options.at is None else inputs.read_stations(options, shape)
    targets = passage.read_targets(options, shape)
    times = None if options.time is None else as_times(np.concatenate(options.time))
    walk = maker()
    _describe(walk.mesh)
    if (
        stations is not None
        and (outside := walk.mesh._locator.locate(stations.features).cells < 0).any()
    ):
        warn(f"{outside.sum():,} of {len(outside):,} stations are outside, and get no values.")
    source = sources[0] if len(sources) == 1 else sources
    result = walk.transition(
        source, times, tol=options.tol, estimate_error=options.estimate_error, client=options.client
    )
    if result.mesh_error is not None:
        note(f"the mesh's error in φ is at most about {np.max(result.mesh_error):.2%}")
    if stations is not None:
        columns = result.probability._columns(stations.features)
        extras.files["stations.csv"] = partial(stations.write, added=columns)
    if options.absorbing:
        shares = walk.absorbed(sources, np.reshape(result.times, -1), tol=options.tol)
        extras.summary["absorbed"] = {name: each.tolist() for name, each in shares.items()}
    if targets:
        passage.add_passage(extras, result, targets)
    if options.paths is not None:
        passage.add_paths(extras, result, options.paths, options.seed)
    _save(result, options, extras, options.format, options.resolution)


def _extras(options: Namespace) -> Extras:
    """How the pictures are to look."""
    style = Style.of({"log": options.log, "mode": options.mode, "up": options.up})
    for format in filter(None, (options.animate, options.turntable)):
        Film(f"walk.{format}", FRAMES, FPS)  # a missing encoder is named before the work
    return Extras(fields=as_fields(options.field.split(",")), style=style)


def _save(
    result: Transition, options: Namespace, extras: Extras, format: str, resolution: float | None
) -> None:
    look = {"field": extras.fields, "paths": extras.paths, "log": options.log}
    look |= {"mode": options.mode, "up": options.up}
    if options.animate:
        extras.films[f"walk.{options.animate}"] = lambda path, _: result.animate(path, **look)
    if options.turntable:
        name = f"turntable.{options.turntable}"
        extras.films[name] = lambda path, _: result.turntable(path, **look)
    save_transition(result, options.output, format, True, resolution, extras)
    note(f"solver: {result.settings['solver']}")
    note("times: " + ", ".join(f"{time:g}" for time in np.ravel(result.times)))
    _wrote(options.output, "walk.png")


def mesh(options: Namespace) -> None:
    """`femwalk mesh`."""
    shape = inputs.read_shape(options)
    check_mesh_path(options.output, shape.dim)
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
    samples, table = inputs.read_samples(options, shape)
    if shape is None:
        shape = inputs.domain_around(samples.points, table.names, table.crs, options)
    where = inputs.sized(shape, options)
    if isinstance(where, Domain):
        medium = DensityMedium(samples, as_model("yeang-szummer", where.dim))
        where = Fitter(where, medium, None, None, options.max_nodes).mesh()
    if [stem(name) for name in table.names[2:]] == ["depth"] and (samples.points[:, 2] >= 0).all():
        where = where._with(up="-z")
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


def _wrote(folder: str, picture: str) -> None:
    shown = [str(path) for name in (picture, REPORT) if (path := Path(folder, name)).exists()]
    note(f"wrote {folder}" + f"; see {' and '.join(shown)}" * bool(shown))
