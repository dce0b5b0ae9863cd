"""`femwalk view`."""

import sys
import webbrowser
from argparse import Namespace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from femwalk.cli import inputs
from femwalk.cli.console import end_progress
from femwalk.errors import InputError
from femwalk.explorer.server import check_extra, serve
from femwalk.explorer.session import Session
from femwalk.explorer.walks import Walks
from femwalk.fem.fields.field import Field
from femwalk.fem.fields.function import GridFunction
from femwalk.formats.folder import read_summary
from femwalk.front import unwrap
from femwalk.output.reports import REPORT
from femwalk.view.spatial.opengl import has_screen
from femwalk.walk.transition import Transition
from femwalk.walk.walk import Walk, load

# The maps of a fit or of smoothing, by the names of their files.
MAPS = ("mean", "intensity", "prediction", "std", "chance")
# These make a walk, which a result folder has already.
MAKING = (
    "points", "density", "diffusivity", "classes", "absorbing", "size", "max_nodes", "fill",
    "layer", "planar", "crs", "unit", "columns", "weights", "bandwidth", "time_unit", "model",
    "rate",
)  # fmt: skip


def view(options: Namespace) -> None:
    check_extra()
    if not 0 <= options.port < 1 << 16:
        raise InputError(f"--port must be from 0 to 65535; got {options.port}.")
    path = Path(options.domain).expanduser()
    if path.is_dir():
        walk, source, times, saved = _stored(path, options)
    else:
        shape = inputs.read_shape(options)
        focus = None if options.source is None else inputs.read_sources(options, shape)
        walk, source, times, saved = inputs.walk_maker(options, shape, focus)(), None, None, {}
    if options.source is not None:
        if walk is None:
            raise InputError(f"{path} holds no walk, so --source does not apply.")
        source = inputs.read_sources(options, walk.mesh)[-1]

    def ready(address: str) -> None:
        sys.stderr.write(f"The page is at {address} until you press Ctrl-C.\n")
        sys.stderr.flush()
        if not options.no_browser and has_screen():
            webbrowser.open(address)

    session = Session(
        path.resolve().name, None if walk is None else Walks(walk, source, times), saved
    )
    if options.source is not None or not saved:
        session.begin_with_walk()
    end_progress()
    serve(session, options.port, ready)


class Stored(NamedTuple):
    """Whichever of these a result folder has."""

    walk: Walk | None
    source: np.ndarray | None
    times: np.ndarray | None
    saved: dict[str, GridFunction]


def _stored(path: Path, options: Namespace) -> Stored:
    summary = read_summary(path)
    for name in MAKING:
        if getattr(options, name) not in (None, False, []):
            flag = name.replace("_", "-")
            raise InputError(f"{path} is a result with its own walk, so --{flag} does not apply.")
    if summary.get("kind") in ("smooth", "fit"):
        names = [name for name in MAPS if f"{name}.vtu" in summary["files"]]
        if not names:
            raise InputError(f"{path} holds no map to explore. Open its {REPORT}.")
        return Stored(None, None, None, {n: unwrap(Field.read(path / f"{n}.vtu")) for n in names})
    if summary.get("kind") == "density":
        density = Field.read(path)
        return Stored(Walk(density.mesh, density), None, None, {})
    result = load(path)
    if isinstance(result, Transition) and result.sources is not None:
        return Stored(result.walk, np.atleast_2d(result.sources)[0], result.times, {})
    field = unwrap(result.psi if isinstance(result, Transition) else result)
    times, discrete = np.ravel(result.times), unwrap(result.walk).discrete
    walk = None if discrete.changing or discrete.problem.forgotten else result.walk
    return Stored(walk, None, times[(times > 0) & (times < np.inf)], {f"saved {field.name}": field})
