"""Films: through a scene's panels, or once round it."""

import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from importlib.util import find_spec
from io import BytesIO
from pathlib import Path
from shutil import which
from typing import Any

import numpy as np

from femwalk.errors import FemwalkError, InputError, progress
from femwalk.files import write_bytes
from femwalk.view.defaults import with_defaults
from femwalk.view.draw import destination
from femwalk.view.scene import Scene
from femwalk.view.style import Style

FILMS = ("gif", "mp4")
FRAMES, FPS, DPI = 36, 12, 100
# A GIF counts time in hundredths of a second, and browsers slow down anything faster than this.
FASTEST = 50


class Film:
    """A file that is to get `frames` pictures, `fps` to the second."""

    def __init__(self, file: Any, frames: int, fps: float) -> None:
        self._path, self._format = destination(file, FILMS)
        if not (isinstance(frames, int | np.integer) and frames > 1):
            raise InputError(f"a film needs a whole number of frames, 2 or more; got {frames!r}.")
        if not (isinstance(fps, int | float | np.number) and 0.1 <= float(fps) <= FASTEST):
            raise InputError(f"fps must be from 0.1 to {FASTEST}; got {fps!r}.")
        self._encoder = _ffmpeg() if self._format == "mp4" else None
        self.frames, self._fps = int(frames), float(fps)

    @staticmethod
    def style(options: Any) -> Style:
        """The style of a film, which has fewer pixels than a still unless told."""
        return Style.of({"dpi": DPI, **options})

    def step_through(self, scene: Scene) -> None:
        """Share the scene's panels out among the frames, in their order."""
        scene, count = with_defaults(replace(scene, moving=True)), len(scene.panels) // self.frames
        starts = range(0, len(scene.panels), count)
        self._record([scene.only(scene.panels[i : i + count]) for i in starts])

    def turn(self, scene: Scene) -> None:
        """Turn the scene once round."""
        if len(scene.extents) < 3:
            raise InputError("a turntable is for a surface or a solid in 3D.")
        scene, angles = with_defaults(scene), np.linspace(0, 2 * np.pi, self.frames, endpoint=False)
        self._record([replace(scene, turned=angle, moving=True) for angle in angles])

    def _record(self, scenes: list[Scene]) -> None:
        frames = _frames(scenes)
        content = self._gif(frames) if self._encoder is None else self._mp4(frames)
        write_bytes(self._path, content)

    def _gif(self, frames: Iterator[np.ndarray]) -> bytes:
        from PIL import Image

        first, *rest = (Image.fromarray(frame).quantize(256, kmeans=1) for frame in frames)
        file, duration = BytesIO(), 1000 / self._fps
        first.save(file, "gif", save_all=True, append_images=rest, duration=duration, loop=0)
        return file.getvalue()

    def _mp4(self, frames: Iterator[np.ndarray]) -> bytes:
        with tempfile.TemporaryDirectory() as folder:
            raw, film = Path(folder, "frames"), Path(folder, "film.mp4")
            with raw.open("wb") as file:
                for frame in frames:  # players need even sides
                    even = frame[: len(frame) // 2 * 2, : frame.shape[1] // 2 * 2]
                    file.write(even.tobytes())
            size = f"{even.shape[1]}x{len(even)}"
            source = f"-v error -f rawvideo -pix_fmt rgb24 -s {size} -r {self._fps}"
            target = "-pix_fmt yuv420p -crf 18 -movflags +faststart"
            command: list[Any] = [self._encoder, *source.split(), "-i", raw, *target.split(), film]
            done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
            if done.returncode:
                raise FemwalkError(f"ffmpeg could not write the film: {done.stderr.strip()}")
            return film.read_bytes()


def _ffmpeg() -> str:
    if find_spec("imageio_ffmpeg"):
        from imageio_ffmpeg import get_ffmpeg_exe

        return get_ffmpeg_exe()
    if program := which("ffmpeg"):
        return program
    raise InputError(
        "an MP4 needs ffmpeg, which femwalk's 'web' extra brings. Install it with: "
        'pip install "femwalk[web]". A GIF needs nothing more.'
    )


def _frames(scenes: list[Scene]) -> Iterator[np.ndarray]:
    from matplotlib.backends.backend_agg import FigureCanvasAgg  # slow to import
    from matplotlib.figure import Figure

    from femwalk.view.page.figure import compose

    for number, scene in enumerate(scenes):
        progress("Filming", number / len(scenes))
        canvas = FigureCanvasAgg(Figure())
        compose(scene, canvas.figure)
        canvas.draw()
        yield np.array(canvas.buffer_rgba())[..., :3]
