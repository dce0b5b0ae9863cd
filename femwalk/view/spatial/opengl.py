"""Whether this machine can render, found out without the risk of a crash."""

import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from femwalk.errors import FemwalkError

WINDOW_VARIABLE = "VTK_DEFAULT_OPENGL_WINDOW"
TRIAL_SECONDS = 60
# With no OpenGL, VTK says that it has some and then crashes, so a child process tries first.
_TRIAL = """
import vtkmodules.vtkRenderingOpenGL2
from vtkmodules.vtkCommonCore import vtkUnsignedCharArray
from vtkmodules.vtkRenderingCore import vtkRenderer, vtkRenderWindow
renderer, window, pixels = vtkRenderer(), vtkRenderWindow(), vtkUnsignedCharArray()
renderer.SetBackground(1, 0, 0)
window.SetOffScreenRendering(1)
window.SetSize(8, 8)
window.AddRenderer(renderer)
window.Render()
window.GetPixelData(4, 4, 4, 4, 1, pixels, 0)
if pixels.GetTuple3(0) == (255, 0, 0):
    print(window.GetClassName())
"""
_LOCK = threading.RLock()


def has_screen() -> bool:
    """Whether a window could be opened."""
    return sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))


@cache
def _working_window(wanted: str | None, display: str | None) -> str | None:
    """The kind of render window that works. The arguments are there for the cache."""
    try:
        command, seconds = [sys.executable, "-P", "-c", _TRIAL], TRIAL_SECONDS
        done = subprocess.run(command, input="", capture_output=True, text=True, timeout=seconds)
    except subprocess.TimeoutExpired:
        return None
    return done.stdout.split()[-1] if done.returncode == 0 and done.stdout.strip() else None


def has_opengl() -> bool:
    with _LOCK:
        return _working_window(os.getenv(WINDOW_VARIABLE), os.getenv("DISPLAY")) is not None


@contextmanager
def opengl() -> Iterator[None]:
    """A block in which PyVista may render, one thread at a time."""
    with _LOCK:
        wanted = os.environ.get(WINDOW_VARIABLE)
        window = _working_window(wanted, os.environ.get("DISPLAY"))
        if window is None:
            raise FemwalkError(
                "windows and pictures in 3D need OpenGL, and this machine has none that works. On "
                "Debian or Ubuntu, run: sudo apt-get install libegl1 libgl1-mesa-dri "
                "(or libosmesa6)"
            )
        os.environ[WINDOW_VARIABLE] = window  # VTK would first try, and complain of, the others
        try:
            yield
        finally:
            if wanted is None:
                del os.environ[WINDOW_VARIABLE]
            else:
                os.environ[WINDOW_VARIABLE] = wanted
