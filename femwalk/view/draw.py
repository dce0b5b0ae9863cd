"""Sends a scene to a file, a notebook or the screen.

Matplotlib and PyVista take seconds to import, so they are imported only when there is a picture.
"""

import io
import logging
import os
import sys
from pathlib import Path

from femwalk.errors import InputError, warn
from femwalk.view.opengl import has_screen
from femwalk.view.scene import Dots, Scene

logger = logging.getLogger(__name__)

FORMATS = ("png", "jpg", "jpeg", "pdf", "svg")


def draw(scene: Scene | Dots, file: str | os.PathLike[str] | None) -> None:
    """Draw to `file`; with none, into the running notebook or a window."""
    if file is not None:
        path = Path(file).expanduser()
        if path.suffix[1:].lower() not in FORMATS:
            raise InputError(f"cannot draw to {path}. Use one of: .{', .'.join(FORMATS)}.")
        image = _encoded(scene, path.suffix[1:].lower())
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(image)
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}.") from error
    elif _in_notebook():
        from IPython.display import Image, display

        display(Image(_encoded(scene, "png")))
    elif not has_screen():
        warn("there is no screen to draw on. Name a file: plot('picture.png').")
    elif isinstance(scene, Dots) or len(scene.extents) == 1:
        import matplotlib.pyplot as plt

        from femwalk.view.figure import compose

        compose(scene, plt.figure())
        plt.show()
    else:
        from femwalk.view.render import show

        show(scene)


def _in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


def _encoded(scene: Scene | Dots, format: str) -> bytes:
    logger.debug("Drawing", extra={"progress": None})
    from matplotlib.figure import Figure

    from femwalk.view.figure import DPI, compose

    figure, image = Figure(), io.BytesIO()
    compose(scene, figure)
    figure.savefig(image, format=format, dpi=DPI)
    return image.getvalue()
