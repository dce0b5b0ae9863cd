"""Runs the mesher's process, and never waits for it for ever."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from femwalk.errors import FemwalkError, InputError
from femwalk.geometry.cells.topology import find_rows
from femwalk.isolated import CrashError, run_script
from femwalk.limits import limit

# gmsh breaks ties by the last digit, so its input is rounded to this grid: a domain that is moved
# or rescaled then gets the same mesh.
GRID = 2.0**-23
WORKER = Path(__file__).with_name("gmsh_worker.py")
# gmsh makes over 10,000 nodes a second, so a job that takes this long has hung.
BASE_SECONDS = 60
SECONDS_PER_NODE = 2e-3
# After a larger job the mesher ends, and so gives its memory back.
KEPT_NODES = 50_000
TIMEOUT_VARIABLE = "FEMWALK_MESH_TIMEOUT"
SYSTEM_LIBRARIES = "libglu1-mesa libgl1 libxrender1 libxcursor1 libxft2 libxinerama1 libgomp1"


class MesherError(FemwalkError):
    """gmsh ran, and failed on this shape."""


def rounded(value: Any) -> Any:
    """A job's coordinates, on the grid."""
    if isinstance(value, dict):
        return {key: rounded(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [rounded(item) for item in value]
    if isinstance(value, np.ndarray) and value.dtype == float:
        return np.round(value / GRID) * GRID
    return value


def run_mesher(job: dict[str, Any], nodes: float) -> dict[str, Any]:
    """The worker's answer to a `job` that should make about `nodes` nodes."""
    seconds = limit(TIMEOUT_VARIABLE, BASE_SECONDS + SECONDS_PER_NODE * nodes)
    try:
        job = {"retry": False, **job, "parent": os.getpid()}
        answer = run_script(WORKER, job, seconds, nodes < KEPT_NODES)
    except TimeoutError:
        raise FemwalkError(
            f"the mesher was stopped after {seconds:.3g} s. Try another size or a simpler "
            f"shape, or allow more seconds in the environment variable {TIMEOUT_VARIABLE}."
        ) from None
    except CrashError as error:
        raise MesherError(f"the mesher crashed: {error}.") from None
    if "failure" in answer:
        raise _explained(answer["failure"], answer["message"])
    return answer


def piece_numbers(answer: dict[str, Any]) -> np.ndarray:
    """For each cell of an `answer`, the number of the face or volume that gmsh made it in."""
    cells, pieces = answer["cells"], answer["pieces"]
    if not pieces:
        return np.zeros(len(cells), np.int64)
    numbers = np.arange(1, len(pieces) + 1).repeat(list(map(len, pieces)))
    return np.r_[numbers, 0][find_rows(cells, np.vstack(pieces))]


def _explained(failure: str, message: str) -> FemwalkError:
    if failure == "EmptyError":
        return InputError("the domain is empty: its boolean operations leave nothing to mesh.")
    if failure == "OSError":
        return FemwalkError(
            f"gmsh cannot start ({message}). On Debian or Ubuntu, run: "
            f"sudo apt-get install {SYSTEM_LIBRARIES}"
        )
    if failure in ("ImportError", "ModuleNotFoundError"):
        return FemwalkError(
            f"meshing needs gmsh and pygmsh ({message}). Where pip has no gmsh, as on Linux for "
            "Arm, install python-gmsh from conda-forge, then run: pip install --no-deps pygmsh"
        )
    return MesherError(f"gmsh failed on the shape: {message}. For thin parts, try a smaller size.")
