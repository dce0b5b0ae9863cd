"""The shapes of a mask or of an image of labels."""

from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import shapely
from scipy import ndimage

from femwalk.errors import InputError
from femwalk.geometry.frame import Chart
from femwalk.geometry.shapes.outline import Outline
from femwalk.geometry.shapes.solids import Recipe, Solid, Tracer
from femwalk.geometry.shapes.voxels import Voxels, grown

# In pixels: the grid on which two labels' borders become one line, and how far that may stray.
GRID = 2.0**-16
# In voxels: a point this near the grid's edge is in it.
ROUNDING = 1e-7


class Scanned(Solid):
    """Where some `voxels` have a `label`."""

    # No CAD kernel can take it.
    faces = 1 << 30

    def __init__(self, voxels: Voxels, label: int) -> None:
        self.voxels, self.label = voxels, label

    @cached_property
    def bounds(self) -> np.ndarray:
        voxels = self.voxels
        (box,) = ndimage.find_objects((voxels.labels == self.label).view(np.uint8))
        ends = [(each.start, each.stop) for each in grown(box, 1)[::-1]]
        corners = voxels.placed(np.minimum(list(product(*ends)), voxels.counts))
        return np.array([corners.min(axis=0), corners.max(axis=0)])

    def contains(self, points: np.ndarray, margin: float = 0.0) -> np.ndarray:
        voxels = self.voxels
        slack, places = margin * self.extents.max() / voxels.steps, voxels.places(points)
        inside = (np.abs(places - voxels.counts / 2) <= voxels.counts / 2 + slack + ROUNDING).all(1)
        inside[inside] = voxels.lead(points[inside], self.label) > -slack.mean()
        return inside

    def scans(self) -> list[Voxels]:
        return [self.voxels]

    def recipe(self, chart: Chart, trace: Tracer) -> Recipe:
        raise InputError("a scan cannot be meshed along with this shape. Use it as a region.")

    def state(self) -> dict[str, Any]:
        return {"kind": "scan", "label": self.label, **self.voxels.state()}


def outlines_of(voxels: Voxels) -> dict[int, Outline]:
    """The pixels of each label but 0. Those that are `filled` share their borders exactly."""
    labels, present = voxels.votes[0], np.setdiff1d(voxels.labels, 0).tolist()
    boxes, whole = ndimage.find_objects(labels), shapely.box(0, 0, *voxels.counts)
    found = [_contour(voxels, label, grown(boxes[label - 1], 1)) for label in present]
    if voxels.filled:  # where three meet, a gap is left between their contours
        lines = shapely.union_all(shapely.boundary([whole, *found]), grid_size=GRID)
        faces = shapely.get_parts(shapely.polygonize(shapely.get_parts(lines)))
        probes = shapely.point_on_surface(faces)
        owners = voxels.at(voxels.placed(shapely.get_coordinates(probes)))
        held, holders = shapely.STRtree(probes).query(found, "contains")[::-1]
        owners[held] = np.array(present)[holders]
        found = [shapely.coverage_union_all(faces[owners == label]) for label in present]
    return {
        label: Outline(shapely.transform(each, voxels.placed))
        for label, each in zip(present, found, strict=True)
    }


def _contour(voxels: Voxels, label: int, box: tuple[slice, ...]) -> shapely.Geometry:
    """In pixels from the grid's corner."""
    from contourpy import contour_generator

    labels, depth = (each[box] for each in voxels.votes)
    axes = []
    for side, count, most in zip(box[::-1], labels.shape[::-1], voxels.counts, strict=True):
        centres = side.start + np.arange(-1, count + 1) + 0.5
        axes.append(np.clip(centres, 0, most))
    signed = np.pad(np.where(labels == label, depth, -depth).astype(float), 1, "edge")
    tracer = contour_generator(axes[0], axes[1], signed, fill_type="ChunkCombinedOffsetOffset")
    points, rings, outers = (each[0] for each in tracer.filled(0, np.inf))
    parts = shapely.from_ragged_array(shapely.GeometryType.POLYGON, points, (rings, outers))
    return shapely.set_precision(shapely.multipolygons(parts), GRID)
