"""What a command will need later, got ready in other processes while it does other things."""

import atexit
import gc
import os
from argparse import Namespace
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from femwalk.isolated import start_ahead

# Its package is not imported for this, as that takes as long as the mesher's own start.
MESHER = Path(__file__).parents[1] / "geometry" / "mesher" / "gmsh_worker.py"
MESHING = ("walk", "demo", "mesh", "density", "simulate", "fit")
FLAT = ("femwalk.view.page.figure", "femwalk.view.report", "femwalk.view.web")
SPATIAL = ("femwalk.view.spatial.render", "pyvista.plotting", "femwalk.fem.fields.closeup")


def warm_up(options: Namespace) -> None:
    # The collector would go through the libraries' objects again and again, and at the exit.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # Idle threads of BLAS would spin on the core that meshes or draws.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    if options.command in MESHING:
        start_ahead(MESHER)


def drawing_beside(spatial: bool) -> AbstractContextManager[None]:
    """A block whose pictures are drawn on another core, if there is one."""
    from femwalk.numerics.parallel.threads import cores
    from femwalk.view.studio import studio

    return studio(FLAT + SPATIAL * spatial, spatial) if cores() > 1 else nullcontext()
