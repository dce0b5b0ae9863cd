"""What a page adds to a view in 3D: sources, which a solid might hide, names and axes."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from femwalk.view.colours import BORDER_COLOUR, PATH_COLOUR, SOURCE_STYLE, wall_colour
from femwalk.view.page.tags import Tag, draw_tags
from femwalk.view.scene import Panel, Scene
from femwalk.view.spatial.camera import Camera, rulers

if TYPE_CHECKING:
    from femwalk.view.spatial.render import Image

# In points: the length of a tick, the room for each tick's label, and the least axis to name.
TICK, TICK_ROOM, SHORTEST = 3, 42, 10


def draw_view(scene: Scene, panel: Panel, axes: Axes, image: "Image", seen: set[str]) -> None:
    """Put `image` on `axes`, with its marks. Names that no view has `seen` are marked too."""
    size = (image.pixels.shape[1], image.pixels.shape[0])
    axes.imshow(image.pixels)
    axes.set_autoscale_on(False)
    axes.set_axis_off()
    if panel.sources is not None:
        axes.scatter(*image.camera.pixels(scene.placed(panel.sources), size).T, **SOURCE_STYLE)
    if panel.paths is not None:
        axes.plot([], [], color=PATH_COLOUR, lw=1, label="paths")
    draw_tags(axes, list(_tags(scene, panel, image, seen, size)))
    if scene.boxed:
        _draw_rulers(scene, axes, image.camera, size)


def _tags(
    scene: Scene, panel: Panel, image: "Image", seen: set[str], size: tuple[int, int]
) -> Iterator[Tag]:
    def pixel(simplices: np.ndarray) -> np.ndarray:
        return image.camera.pixels(scene.placed(scene.middle_of(simplices)[None]), size)[0]

    names = (panel.names or {}) if scene.style.mode in ("skin", None) else {}
    for number, (name, facets) in enumerate(names.items()):
        if name in image.labels:
            yield Tag(name, image.labels[name], wall_colour(number))
        elif panel.sheer or (name not in seen and panel.side > 0):
            yield Tag(name, pixel(facets), wall_colour(number), True, not panel.sheer)
    for number, (name, rim) in enumerate(scene.names.items() if scene.cells.shape[1] < 4 else ()):
        yield Tag(name, pixel(rim), wall_colour(len(names) + number), True)


def _draw_rulers(scene: Scene, axes: Axes, camera: Camera, size: tuple[int, int]) -> None:
    points_a_pixel = axes.bbox.width / axes.figure.dpi * 72 / size[0]
    middle = camera.pixels(np.zeros((1, 3)), size)[0]
    taken: list[tuple[np.ndarray, np.ndarray]] = []  # the middles and half sides of labels
    for axis, ends in enumerate(rulers(scene, camera.axes)):
        start, end = camera.pixels(ends, size)
        length, (low, high) = np.linalg.norm(end - start), scene.bounds[:, axis]
        if length * points_a_pixel < SHORTEST:
            continue
        along = (end - start) / length
        outward = np.array([-along[1], along[0]])
        outward *= np.sign(outward @ (start - middle)) or 1
        axes.plot(*np.c_[start, end], color=BORDER_COLOUR, lw=0.6, clip_on=False)
        count = round(length * points_a_pixel / TICK_ROOM)
        ruler = MaxNLocator(count + 1, steps=[1, 2, 5, 10], min_n_ticks=min(count + 1, 2))
        slack = 1e-6 * (high - low)
        ticks = [at for at in ruler.tick_values(low, high) if low - slack <= at <= high + slack]
        texts = [f"{tick + 0.0:.9g}".replace("-", "−") for tick in np.round(ticks, 14)]
        # Labels are boxes, which need more distance sideways than above or below.
        half = np.array([2.3 * max(map(len, texts), default=1), 4])
        box = np.abs(outward) @ half
        for tick, text in zip(ticks, texts, strict=True):
            spot = start + (end - start) * (tick - low) / (high - low)
            tip = spot + outward * TICK / points_a_pixel
            axes.plot(*np.c_[spot, tip], color=BORDER_COLOUR, lw=0.6, clip_on=False)
            place = tip + outward * (box + 1.5) / points_a_pixel
            if any((abs(place - at) * points_a_pixel < half + its + 3).all() for at, its in taken):
                continue
            taken.append((place, half))
            axes.text(
                place[0], place[1], text, fontsize=7, color="#555555", ha="center", va="center"
            )
        place = (start + end) / 2 + outward * (TICK + 2 * box + 9) / points_a_pixel
        slope = (np.degrees(np.arctan2(-along[1], along[0])) + 89) % 180 - 89
        name = scene.axis_names[axis]
        axes.text(
            place[0], place[1], name, fontsize=8, ha="center", va="center",
            rotation=slope * (len(name) > 2), parse_math=False,
        )  # fmt: skip
