"""Where a scene is seen from. There is no perspective, so lengths can be compared."""

from typing import NamedTuple

import numpy as np

from femwalk.view.scene import Panel, Scene

# In front, to the right and above, when z is up.
OBLIQUE = np.array([0.62, -0.66, 0.42]) / np.linalg.norm([0.62, -0.66, 0.42])
# Room round what is shown, and more for the labels of axes.
ROOM, ROOM_FOR_AXES = 1.06, 1.3


class Camera(NamedTuple):
    """`axes` has the rows right, up and towards the eye. `reach` is half the picture's height."""

    axes: np.ndarray
    middle: np.ndarray
    reach: float

    def pixels(self, points: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        """The column and row of placed points in an image of `size`."""
        seen = (points - self.middle) @ self.axes[:2].T * [1, -1]
        return seen * size[1] / (2 * self.reach) + (np.array(size) - 1) / 2


def aim(scene: Scene, panel: Panel, aspect: float, boxed: bool = False) -> Camera:
    """The camera for a picture `aspect` times as wide as high, with room for axes if `boxed`."""
    if len(scene.extents) < 3:
        width, height = np.r_[scene.extents, 0][:2]
        return Camera(np.eye(3), np.zeros(3), ROOM / 2 * max(height, width / aspect))
    points, style = scene.placed_points, scene.style
    up, towards = scene.up, eye(scene, panel)
    if scene.turned is not None:
        across = towards - (towards @ up) * up
        towards = towards + across * (np.cos(scene.turned) - 1)
        towards = towards + np.cross(up, across) * np.sin(scene.turned)
    if abs(towards @ up) > 0.999:
        up = _upright(up)[1]
    right = np.cross(up, towards)
    right /= np.linalg.norm(right)
    axes = np.array([right, np.cross(towards, right), towards])
    if scene.turned is not None:  # one size for the whole turn
        heights, sine = points @ up, towards @ up
        radii = np.linalg.norm(points - heights[:, None] * up, axis=1)
        tall = (np.abs(heights) * np.sqrt(1 - sine**2) + radii * abs(sine)).max()
        return Camera(axes, np.zeros(3), ROOM * max(tall, radii.max() / aspect) / style.zoom)
    if boxed:
        points = np.vstack([points, *rulers(scene, axes)])
    seen = points @ axes[:2].T
    middle = (seen.min(axis=0) + seen.max(axis=0)) / 2 @ axes[:2]
    if style.zoom > 1 and panel.sources is not None:  # close in on the source
        middle += (scene.placed(panel.sources)[0] - middle) * (1 - 1 / style.zoom)
    width, height = np.ptp(seen, axis=0)
    reach = max(height, width / aspect, 1e-3) / 2 * (ROOM_FOR_AXES if boxed else ROOM)
    return Camera(axes, middle, reach / style.zoom)


def reaches(scene: Scene, panel: Panel, boxed: bool = False) -> tuple[float, float]:
    """Half the width and half the height that the view needs."""
    narrow = 1e-9
    return aim(scene, panel, narrow, boxed).reach * narrow, aim(scene, panel, np.inf, boxed).reach


def eye(scene: Scene, panel: Panel) -> np.ndarray:
    """The direction towards the eye: as asked, or one from which the panel's subject shows."""
    if scene.style.camera is not None:
        return panel.side * scene.style.camera * scene.signs
    # What is low and wide shows more from higher up.
    lift = 2 * max(0.4 - abs(scene.up) @ scene.extents, 0)
    oblique = OBLIQUE @ _upright(scene.up) + lift * scene.up
    oblique /= np.linalg.norm(oblique)
    if scene.cells.shape[1] == 3 and panel.through is not None:
        normal = _open_side(scene, scene.placed(panel.through[None])[0], oblique)
        towards = normal + 0.6 * oblique
        return towards / np.linalg.norm(towards)
    normal = oblique if scene.style.normal is None else scene.style.normal * scene.signs
    if abs(facing := normal @ oblique) < 0.4:
        towards = oblique + np.copysign(0.6, facing) * normal
        return towards / np.linalg.norm(towards)
    return panel.side * oblique


def rulers(scene: Scene, axes: np.ndarray) -> list[np.ndarray]:
    """For each coordinate, the two ends of an edge of the bounding box that hides nothing."""
    corners = scene.placed(scene.bounds)
    ends = []
    for axis in range(3):
        choices = np.array([c for c in np.ndindex(2, 2, 2) if not c[axis]])
        starts = corners[choices, [0, 1, 2]]
        along = axes[:2, axis]
        outward = np.array([-along[1], along[0]])
        outward *= -np.sign(outward @ [0.05, 1]) or 1  # below, or else on the left
        start = starts[(starts @ axes[:2].T @ outward).argmax()]
        ends.append(np.array([start, start + np.eye(3)[axis] * (corners[1] - corners[0])]))
    return ends


def _upright(up: np.ndarray) -> np.ndarray:
    """Rows that play the parts of x, y and z when `up` is up."""
    first = np.eye(3)[int(abs(up[0]) > 0.9)]
    first = first - (first @ up) * up
    first /= np.linalg.norm(first)
    return np.array([first, np.cross(up, first), up])


def _open_side(scene: Scene, spot: np.ndarray, oblique: np.ndarray) -> np.ndarray:
    """The normal at a spot on a surface, on the side with less of the surface in front of it."""
    points = scene.placed_points
    corners = points[scene.cells]
    nearest = corners[np.linalg.norm(corners.mean(axis=1) - spot, axis=1).argmin()]
    normal = np.cross(nearest[1] - nearest[0], nearest[2] - nearest[0])
    normal /= np.linalg.norm(normal)
    offsets = points - spot
    heights = offsets @ normal
    cone = np.abs(heights) > np.maximum(0.8 * np.linalg.norm(offsets, axis=1), 0.01)
    blocked = np.sign(heights[cone]).sum()
    return -normal if blocked > 0 or (blocked == 0 and normal @ oblique < 0) else normal
