"""What a command will need later, got ready in other processes while it does other things."""

from argparse import Namespace
from pathlib import Path

from femwalk.formats.isolated import start_ahead

# Its package is not imported for this, as that takes as long as the mesher's own start.
MESHER = Path(__file__).parents[1] / "geometry" / "mesher" / "gmsh_worker.py"
MESHING = ("walk", "demo", "mesh", "density", "simulate", "fit")


def warm_up(options: Namespace) -> None:
    if options.command in MESHING:
        start_ahead(MESHER)
