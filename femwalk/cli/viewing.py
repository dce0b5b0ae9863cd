"""`femwalk view`."""

import sys
import webbrowser
from argparse import Namespace
from pathlib import Path

import numpy as np

from femwalk.cli import inputs
from femwalk.cli.console import end_progress
from femwalk.errors import InputError, warn
from femwalk.explorer.server import check_extra, serve
from femwalk.explorer.session import Session
from femwalk.fem.fields.field import Field
from femwalk.formats.folder import read_summary
from femwalk.output.reports import REPORT
from femwalk.view.spatial.opengl import has_screen
from femwalk.walk.transition import Transition
from femwalk.walk.walk import Walk, load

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
    source, times, path = None, None, Path(options.domain).expanduser()
    if path.is_dir():
        walk, source, times = _stored(path, options)
    else:
        shape = inputs.read_shape(options)
        focus = None if options.source is None else inputs.read_sources(options, shape)
        walk = inputs.walk_maker(options, shape, focus)()
    if options.source is not None:
        source = inputs.read_sources(options, walk.mesh)[-1]

    def ready(address: str) -> None:
        sys.stderr.write(f"The page is at {address} until you press Ctrl-C.\n")
        sys.stderr.flush()
        if not options.no_browser and has_screen():
            webbrowser.open(address)

    session = Session(walk, source, times)
    end_progress()
    serve(session, path.resolve().name, options.port, ready)


def _stored(path: Path, options: Namespace) -> tuple[Walk, np.ndarray | None, np.ndarray | None]:
    """The walk of a result folder, and its first source and its times if it has them."""
    kind = read_summary(path).get("kind")
    for name in MAKING:
        if getattr(options, name) not in (None, False, []):
            flag = name.replace("_", "-")
            raise InputError(f"{path} is a result with its own walk, so --{flag} does not apply.")
    if kind == "smooth":
        raise InputError(f"{path} holds no walk to explore. Open its report.html.")
    if kind == "density":
        density = Field.read(path)
        return Walk(density.mesh, density), None, None
    result = load(path)
    if isinstance(result, Transition) and result.sources is not None:
        return result.walk, np.atleast_2d(result.sources)[0], result.times
    warn(f"the page walks from a point. For this result's saved fields, open {path / REPORT}.")
    times = np.ravel(result.times)
    return result.walk, None, times[(times > 0) & (times < np.inf)]
