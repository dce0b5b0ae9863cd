"""Sends a scene to a file, a notebook or the screen.

Matplotlib and PyVista take seconds to import, so they are imported only when there is a picture.
"""

import io
import os
import sys
from pathlib import Path
from typing import Any

from femwalk.errors import InputError, progress, warn
from femwalk.files import PathLike, write_bytes
from femwalk.view.defaults import with_defaults
from femwalk.view.scene import Dots, Scene
from femwalk.view.spatial.opengl import has_screen
from femwalk.view.studio import order

FORMATS = ("png", "jpg", "jpeg", "pdf", "svg")


def draw(scene: Scene | Dots, file: PathLike | None, plotter: Any = None) -> Any:
    """Draw to `file`, a PyVista `plotter` or the style's axes, which are returned.

    With none of those, it goes into the notebook or a window.
    """
    scene = with_defaults(scene) if isinstance(scene, Scene) else scene
    if isinstance(scene, Scene) and scene.style.ax is not None:
        if file is not None or plotter is not None:
            raise InputError("give a file, a plotter or ax. For a file, call ax.figure.savefig.")
        from femwalk.view.page.onto import draw_onto

        return draw_onto(scene)
    if plotter is not None and isinstance(scene, Scene):
        if file is not None:
            raise InputError("give a file or a plotter. For both, call plotter.screenshot(file).")
        from femwalk.view.spatial.render import add_to

        add_to(plotter, scene)
    elif file is not None:
        path, format = destination(file, FORMATS)
        progress("Drawing")
        write_bytes(path, order(encoded, scene, format)())
    elif _in_notebook():
        from IPython.display import Image, display

        display(Image(encoded(scene, "png")))
    elif not has_screen():
        warn("there is no screen to draw on. Name a file: plot('picture.png').")
    elif isinstance(scene, Dots) or len(scene.extents) < 3:
        import matplotlib.pyplot as plt

        from femwalk.view.page.figure import compose

        compose(scene, plt.figure())
        plt.show()
    else:
        from femwalk.view.spatial.render import open_window

        open_window(scene)
    return None


def destination(file: Any, formats: tuple[str, ...]) -> tuple[Path, str]:
    """The path of a picture and its format, which must be one of `formats`."""
    if not isinstance(file, str | os.PathLike):
        raise InputError(f"expected the path of a picture; got {type(file).__name__}.")
    path = Path(file).expanduser()
    if path.suffix[1:].lower() not in formats:
        raise InputError(f"cannot draw to {path}. Use one of: .{', .'.join(formats)}.")
    return path, path.suffix[1:].lower()


def _in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


def encoded(scene: Scene | Dots, format: str) -> bytes:
    """The image file of a scene that has its defaults."""
    from matplotlib.figure import Figure

    from femwalk.view.page.figure import compose

    figure, image = Figure(), io.BytesIO()
    compose(scene, figure)
    figure.savefig(image, format=format, dpi=figure.dpi)
    return image.getvalue()
