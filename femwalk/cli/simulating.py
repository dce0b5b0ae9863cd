"""`femwalk simulate`."""

from argparse import Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from femwalk.checks import percent, show
from femwalk.cli import inputs
from femwalk.cli.case.description import read_case
from femwalk.cli.case.probes import read_probes
from femwalk.cli.case.shapes import Shape, read_shape
from femwalk.cli.case.terms import read_terms
from femwalk.cli.case.times import curve_times, read_times
from femwalk.cli.case.values import Values
from femwalk.cli.commands import check_looks, describe, style_of, wrote
from femwalk.cli.guard import surviving
from femwalk.cli.warming import drawing_beside
from femwalk.errors import InputError, note, warn
from femwalk.fem.fields.field import field_of
from femwalk.fem.fields.function import time_caption
from femwalk.fem.problem.problem import bounds_of
from femwalk.formats.folder import check_destination
from femwalk.front import unwrap
from femwalk.markov.evolution.run import Run, evolve
from femwalk.numerics.time.integrator import Integrator
from femwalk.output.books import BOOKS_FILE, PROBES_FILE, Books, balance_of
from femwalk.output.folders import check_format, save_evolution
from femwalk.output.reports import PICTURE, REPORT, Destination, Extras, Pictures
from femwalk.results.evolution import EvolutionResult
from femwalk.view.movie import FRAMES
from femwalk.view.scene import evenly_spaced
from femwalk.walk.walk import Walk

# The terminal lists no more walls or probes than this.
LISTED = 12
# The options that go to `Walk` as they are.
PASSED = ("max_nodes", "time_unit", "order", "accuracy", "axisymmetric")


def simulate(flags: Namespace) -> None:
    case = read_case(flags)
    options, guard = case.options, partial(surviving, case.options.output)
    for name in filter(None, (flags.domain, options.at)):
        guard(name)
    planned = [PICTURE, REPORT, BOOKS_FILE, *[PROBES_FILE] * bool(case.probes or options.at)]
    check_destination(options.output, planned)
    asked, tol = read_times(case.whole.get("times")), float(Integrator(tol=options.tol).tol)
    style, shape = style_of(options), read_shape(case, guard)
    _check_output(options, shape, asked)
    values = Values(shape, options, guard, asked)
    terms, probes = read_terms(case, values), read_probes(case, shape)

    with drawing_beside(bounds_of(shape).shape[1] == 3):
        where, coefficients, (start, supply, decay) = terms.on(inputs.sized(shape, options))
        passed = {key: getattr(options, key) for key in PASSED}
        walk = Walk.from_coefficients(where, **coefficients, **passed)
        describe(walk.mesh, walk.order)
        _warn_of_outsiders(probes, walk)
        times, even = curve_times(asked, values.corners, len(walk.mesh.points))
        judged = np.isin(times, asked)
        run = Run(start, times, supply, decay, False, tol, values.epoch, judged)
        result = evolve(unwrap(walk).discrete, run)
        if result.discrete.space.front is not walk.mesh:
            describe(result.discrete.space.front, result.discrete.space.order)
        if options.estimate_error:
            result.error()

        rows = np.flatnonzero(judged)
        books = Books(result, balance_of(result.balance), probes, rows)
        files: dict[str, Callable[[Path], None]] = {BOOKS_FILE: books.write}
        if probes:
            files[PROBES_FILE] = books.write_probes
        extras = Extras(style=style, files=files, films=_films(options, result, rows, even))
        to = Destination(options.output, options.format, resolution=options.resolution)
        save_evolution(books, to, extras)
        _tell(books, list(terms.walls))
        wrote(options.output, PICTURE)


def _check_output(options: Namespace, shape: Shape, times: np.ndarray) -> None:
    check_format(options.format, shape.dim, bounds_of(shape).shape[1], options.resolution)
    check_looks(options, shape)
    if options.animate and not ((times > 0) & (times < np.inf)).any():
        raise InputError("--animate needs a time to run to. Give one with --time.")


def _warn_of_outsiders(probes: dict[str, np.ndarray], walk: Walk) -> None:
    if not probes:
        return
    outside = unwrap(walk.mesh).locator.locate(np.array(list(probes.values()))).cells < 0
    if outside.any():
        first = list(probes)[outside.argmax()]
        warn(
            f"{outside.sum():,} of {len(probes):,} probes are outside, such as {first}, and get "
            "no values."
        )


def _films(
    options: Namespace, result: EvolutionResult, rows: np.ndarray, even: np.ndarray
) -> Pictures:
    """A film has evenly spaced times if those were found, and else the `rows` that were asked."""
    look = {key: getattr(options, key) for key in ("log", "mode", "up")}
    field, films = field_of(result.function), Pictures()
    if options.animate:
        steps = np.searchsorted(result.times, even[evenly_spaced(len(even), FRAMES + 1)])
        frames = field[np.minimum(steps, len(result.times) - 1) if len(even) else rows]
        films[f"walk.{options.animate}"] = lambda path, _: frames.animate(path, **look)
    if options.turntable:
        last = field[int(rows[-1])]
        films[f"turntable.{options.turntable}"] = lambda path, _: last.turntable(path, **look)
    return films


def _tell(books: Books, walls: list[str]) -> None:
    """The last lines. A steady state comes after the last finite time, and not in its place."""
    result, (peaks, places) = books.result, books.peak
    when = partial(time_caption, unit=result.discrete.problem.time_unit)
    told = books.rows[-1 - int(np.isinf(result.times[-1])) :]
    note(f"solver: {result.solver}")
    for row in told:
        note(f"{when(result.times[row])}:")
        note(f"  peak {peaks[row]:.6g} at {show(places[row], 6)}")
        _tell_flows(books, walls, row)
        for name, curve in list(books.probed.items())[:LISTED]:
            note(f"  probe {name}: {curve[row]:.6g}")
    if len(books.probed) > LISTED:
        note(f"the other probes are in {PROBES_FILE}")
    top = int(peaks.argmax())
    if peaks[top] - result.tol * abs(peaks[top]) > peaks[told].max():
        place = f"{show(places[top], 6)}, {when(result.times[top])}"
        note(f"the highest peak that was seen is {peaks[top]:.6g} at {place}")
    if result.wells is not None:
        note("φ has no bound at a point supply, so a peak there depends on the mesh")
    if (errors := result.error.known) is not None:
        note(f"the mesh's error in φ is at most about {percent(errors.max())}")


def _tell_flows(books: Books, walls: list[str], row: int) -> None:
    """Those through the `walls` that have conditions, and through all together."""
    every = next(iter(books.walls))
    names = [name for name in books.ranked if name in walls and name != every][:LISTED]
    for name in (*names, every):
        area, means = books.walls[name]
        if area and books.balance is not None:
            note(
                f"  flow out through {'all walls' if name == every else name}: "
                f"{books.balance.flow[name][row] + 0.0:.6g}; area {area:.6g}, mean {means[row]:.6g}"
            )
