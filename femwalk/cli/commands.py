"""One function for each command."""

from argparse import Namespace
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from femwalk.checks import percent, show
from femwalk.cli import demos, inputs, passage
from femwalk.cli.guard import draw_beside
from femwalk.cli.warming import drawing_beside
from femwalk.density.base import tabulated
from femwalk.errors import FemwalkError, InputError, note, recording, warn
from femwalk.fem.fields.function import Display
from femwalk.fem.fitting.choice import linear_mesh
from femwalk.fem.problem.medium import DensityMedium, as_model, choices_of
from femwalk.fem.problem.problem import Problem, overlay_of
from femwalk.fem.space.space import Space
from femwalk.files import check_writable
from femwalk.formats.folder import check_destination
from femwalk.formats.tables.names import stem
from femwalk.front import unwrap
from femwalk.geometry.domain import Domain
from femwalk.geometry.mesh.mesh import Mesh, mesh_of
from femwalk.geometry.mesh.triangulation import CELL_NAMES
from femwalk.markov.timing import as_times
from femwalk.markov.transition import previewing
from femwalk.output.folders import check_format, save_density
from femwalk.output.reports import REPORT, Destination, Extras, Pictures, begin_picture
from femwalk.output.scenes import as_fields
from femwalk.results.transition import TransitionResult
from femwalk.view.movie import FPS, FRAMES, Film
from femwalk.view.style import Style
from femwalk.walk.transition import Transition, filmed, save_with_survival
from femwalk.walk.walk import Walk


def demo(options: Namespace) -> None:
    check_destination(options.output)
    extras = _extras(options)
    with drawing_beside(options.name in demos.IN_SPACE):
        result, extras = _previewed(getattr(demos, options.name.replace("-", "_")), extras)
        describe(result.walk.mesh, result.walk.order)
        _save(result, options, extras, Destination(options.output))


def _previewed(solve: Callable[[], Transition], extras: Extras) -> tuple[Transition, Extras]:
    """The result, and `extras` with its picture, which is begun while the error is being found."""
    begun: list[Callable[[], bytes] | None] = [None]

    def begin(result: TransitionResult) -> None:
        with suppress(Exception):  # which must not cost the numbers; saving will tell of it
            begun.append(begin_picture(result, extras))

    with previewing(begin):
        return solve(), replace(extras, begun=begun[-1])


def walk(options: Namespace) -> None:
    asked_for = {
        "stations.csv": options.at,
        "paths.vtu": options.paths,
        "survival.csv": options.target,
    }
    check_destination(options.output, ["walk.png", REPORT, *filter(asked_for.get, asked_for)])
    shape = inputs.read_shape(options)
    check_format(options.format, shape.dim, inputs.coordinates(shape), options.resolution)
    sources, extras = inputs.read_sources(options, shape), _extras(options)
    check_looks(options, shape)
    maker = inputs.walk_maker(options, shape, sources)
    stations = None if options.at is None else inputs.read_stations(options, shape)
    targets = passage.read_targets(options, shape)
    times = None if options.time is None else as_times(np.concatenate(options.time))
    with drawing_beside(inputs.coordinates(shape) == 3):
        walk = maker()
        describe(walk.mesh, walk.order)
        locate = unwrap(walk.mesh).locator.locate
        if stations is not None and (outside := locate(stations.features).cells < 0).any():
            warn(f"{outside.sum():,} of {len(outside):,} stations are outside, and get no values.")
        source = sources[0] if len(sources) == 1 else sources
        asked = {name: getattr(options, name) for name in ("tol", "estimate_error", "client")}
        solve = partial(walk.transition, source, times, **asked)
        result, extras = _previewed(solve, extras) if options.paths is None else (solve(), extras)
        if result.walk is not walk:
            describe(result.walk.mesh, result.walk.order)
        extras = _with_asked(extras, result, walk, options, stations, targets)
        to = Destination(options.output, options.format, resolution=options.resolution)
        _save(result, options, extras, to)


def _with_asked(
    extras: Extras,
    result: Transition,
    walk: Walk,
    options: Namespace,
    stations: Any,
    targets: list[Any],
) -> Extras:
    """`extras`, with what --at, --absorbing, --target and --paths add."""
    sources = np.atleast_2d(np.asarray(result.sources))
    if stations is not None:
        columns = unwrap(result.probability).columns(stations.features)
        extras = replace(extras, files={"stations.csv": partial(stations.write, added=columns)})
    if options.absorbing:
        shares = walk.absorbed(sources, np.reshape(result.times, -1), tol=options.tol)
        extras = replace(extras, summary={"absorbed": {n: v.tolist() for n, v in shares.items()}})
    if targets:
        extras = passage.with_passage(extras, result, targets)
    if options.paths is not None:
        paths = passage.sampled_paths(result, options.paths, options.seed)
        extras = replace(extras, paths=paths, summary=extras.summary | {"seed": options.seed})
    return extras


def check_looks(options: Namespace, shape: Domain | Mesh) -> None:
    """Refuse a picture that cannot be made of such a shape."""
    if options.mode and shape.dim < 3:
        raise InputError("--mode opens up a solid, and the domain is none.")
    if (options.up or options.turntable) and inputs.coordinates(shape) < 3:
        raise InputError("--up and --turntable are for domains in 3D.")


def style_of(options: Namespace) -> Style:
    """How the pictures are to look."""
    style = Style.of({"log": options.log, "mode": options.mode, "up": options.up})
    for format in filter(None, (options.animate, options.turntable)):
        Film(f"walk.{format}", FRAMES, FPS)  # a missing encoder is named before the work
    return style


def _extras(options: Namespace) -> Extras:
    return Extras(style=style_of(options), fields=as_fields(options.field.split(",")))


def _save(result: Transition, options: Namespace, extras: Extras, to: Destination) -> None:
    look = {"field": extras.fields, "paths": extras.paths, "log": options.log}
    look |= {"mode": options.mode, "up": options.up}
    films: Pictures = {}
    if options.animate:
        try:
            frames = Transition(result.walk, filmed(unwrap(result)))
            films[f"walk.{options.animate}"] = lambda path, _: frames.animate(path, **look)
        except FemwalkError as error:  # which must not cost the numbers
            warn(f"there will be no film: {error}")
    if options.turntable:
        films[f"turntable.{options.turntable}"] = lambda path, _: result.turntable(path, **look)
    extras = replace(extras, films=films)
    save_with_survival(unwrap(result), to, extras)
    note(f"solver: {result.settings['solver']}")
    note("times: " + ", ".join(f"{time:g}" for time in np.ravel(result.times)))
    if (errors := unwrap(result).error.known) is not None:
        note(f"the mesh's error in φ is at most about {percent(errors.max())}")
    wrote(options.output, "walk.png")


def mesh(options: Namespace) -> None:
    from femwalk.formats.meshes.writer import check_mesh_path  # meshio is slow to import

    shape = inputs.read_shape(options)
    check_mesh_path(options.output, shape.dim)
    check_writable(Path(options.output).expanduser())
    result = shape.mesh(options.size) if isinstance(shape, Domain) else shape
    describe(result)
    result.save(options.output)
    decimals = 3 - int(np.log10(np.ptp(result.points, axis=0).max()))
    for name, facets in result.boundaries.items():
        middle = result.points[facets].mean(axis=(0, 1)).round(decimals) + 0.0
        note(f"wall {name}: {len(facets):,} facets round {show(middle)}")
    for name, cells in result.regions.items():
        note(f"region {name}: {len(cells):,} {CELL_NAMES[result.dim]}")
    if result.fields:
        note(f"fields: {', '.join(result.fields)}")
    picture = None
    try:
        picture = draw_beside(Path(f"{options.output}.png"), result.plot)
    except FemwalkError as error:
        warn(f"the mesh is saved, but not its picture: {error}")
    note(f"wrote {options.output}" + f"; the picture is {picture}" * bool(picture))


def density(options: Namespace) -> None:
    check_destination(options.output)
    shape = None if options.domain is None else inputs.read_shape(options)
    samples, table = inputs.read_samples(options, shape)
    if shape is None:
        shape = inputs.domain_for(samples.points, table.names, table.crs, options)
    model, density = as_model("yeang-szummer", shape.dim), unwrap(samples)
    medium, where = DensityMedium(model.name, density, model), inputs.sized(shape, options)
    mesh = unwrap(linear_mesh(Problem(where, medium, max_nodes=options.max_nodes)))
    if [stem(name) for name in table.names[2:]] == ["depth"] and (samples.points[:, 2] >= 0).all():
        mesh = replace(mesh, frame=replace(mesh.frame, up="-z"))
    space = Space(mesh_of(mesh))
    describe(space.front)
    with recording() as warnings:
        estimate = density.bind(space)
    display = Display(overlay=overlay_of([density], mesh))
    function = replace(tabulated(estimate, space), display=display)
    save_density(function, choices_of(estimate), options.output, warnings)
    wrote(options.output, "density.png")


def describe(mesh: Mesh, order: int = 1) -> None:
    dim = mesh.dim + unwrap(mesh).revolved
    kind, unit = ["length", "area", "volume"][dim - 1], unwrap(mesh).frame.power(dim)
    note(
        f"mesh: {unwrap(mesh)}, {kind} {mesh.measure:,.8g} {unit}".strip()
        + f", order {order}" * (order > 1)
    )


def wrote(folder: str, picture: str) -> None:
    shown = [str(path) for name in (picture, REPORT) if (path := Path(folder, name)).exists()]
    note(f"wrote {folder}" + f"; see {' and '.join(shown)}" * bool(shown))
