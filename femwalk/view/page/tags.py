"""The names of walls and regions on a page, moved apart where they would cover each other."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb

from femwalk.view.colours import INK, LABEL_STYLE

# In points: the width of a letter, the room round a text, and the height of a tag.
LETTER, PADDING, HEIGHT = 5.0, 6.0, 13.0
# A tag that must move tries so many directions, on so many rings this many points apart.
DIRECTIONS, RINGS, STEP = 12, 8, 16.0
# A tag is its part's colour, with this share of white.
PALE = 0.7


class Tag(NamedTuple):
    """The `name` of what has a `colour` at a `spot`. What is `thin` would be hidden under it."""

    name: str
    spot: Any
    colour: Any
    thin: bool = False
    hidden: bool = False


def draw_tags(axes: Axes, tags: list[Tag]) -> None:
    """Each at its spot, or as near as there is room, with a line to it. Hidden ones are dashed."""
    axes.apply_aspect()
    turns = np.exp(2j * np.pi * (np.arange(DIRECTIONS) / DIRECTIONS + 0.25))
    moves = np.r_[0, np.outer(STEP * np.arange(1, RINGS + 1), turns).ravel()]
    moves, scale = np.c_[moves.real, moves.imag], 72 / axes.figure.dpi
    spots = scale * axes.transData.transform(np.reshape([tag.spot for tag in tags], (-1, 2)))
    page = scale * np.array(axes.figure.bbox.size)
    # The middles and half sides of what no tag may cover: other tags, and the spots of thin parts.
    taken = [np.r_[spot, 3, 3] for spot, tag in zip(spots, tags, strict=True) if tag.thin]
    for spot, tag in sorted(zip(spots, tags, strict=True), key=lambda each: each[1].thin):
        half, boxes = (
            np.array([LETTER * len(tag.name) + PADDING, HEIGHT]) / 2,
            np.reshape(taken, (-1, 4)),
        )
        free = (abs(spot + moves[:, None] - boxes[:, :2]) > half + boxes[:, 2:]).any(2).all(1)
        move = moves[(free & (abs(spot + moves - page / 2) < page / 2 - half).all(1)).argmax()]
        taken.append(np.r_[spot + move, half])
        stroke: dict[str, Any] = {"linewidth": 0.8, "linestyle": "--" if tag.hidden else "-"}
        pale = PALE + (1 - PALE) * np.array(to_rgb(tag.colour))
        box = LABEL_STYLE["bbox"] | stroke | {"facecolor": pale, "edgecolor": tag.colour}
        line = {"arrowstyle": "-", "color": INK, "shrinkA": 0, "shrinkB": 0, **stroke}
        axes.annotate(
            tag.name, tag.spot, tuple(move), textcoords="offset points", annotation_clip=False,
            arrowprops=line if move.any() else None, **LABEL_STYLE | {"bbox": box},
        )  # fmt: skip
        if move.any():
            axes.plot(*tag.spot, "o", ms=2, color=INK, scalex=False, scaley=False, clip_on=False)
