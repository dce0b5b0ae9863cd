"""What a walk's pictures show of its density."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import shapely

from femwalk.density.base import Density
from femwalk.density.region import Region
from femwalk.density.samples import Samples
from femwalk.geometry.mesh.mesh import Mesh
from femwalk.geometry.shapes.outline import Outline
from femwalk.view.scene import Scene

# More samples than this would hide the field.
SHOWN_SAMPLES = 2000
# Borders are drawn to about a pixel, in steps short enough to stop at the domain's wall.
PIXEL, STEP = 5e-4, 5e-3


class Marks(NamedTuple):
    """Sample points, the segments `(m, 2, D)` of region borders, and whether the density jumps."""

    samples: np.ndarray
    borders: np.ndarray
    jumps: bool

    @classmethod
    def of(cls, parts: list[Density], mesh: Mesh) -> "Marks":
        """The marks of these simple densities, in the longitudes that `mesh` uses."""
        dim = mesh.points.shape[1]
        some = (p._rows.some[0] for p in parts if isinstance(p, Samples))
        samples = np.vstack([np.empty((0, dim)), *some])
        samples = samples[:: max(1, -(-len(samples) // SHOWN_SAMPLES))]
        bounds = np.array([mesh.points.min(axis=0), mesh.points.max(axis=0)])
        borders = [part._border(bounds) for part in parts if isinstance(part, Region)]
        extent, ends = np.ptp(bounds, axis=0).max(), [np.empty((0, 2, dim))]
        for shape in (border._shape for border in borders if border is not None):
            if isinstance(shape, Outline):
                step = STEP * max(extent, shape.extents.max() / 10)
                lines = shape.polygons.boundary.simplify(PIXEL * extent).segmentize(step)
                points, line = shapely.get_coordinates(shapely.get_parts(lines), return_index=True)
                points = mesh._wrapped(points)
                pairs = np.stack([points[:-1], points[1:]], axis=1)[np.diff(line) == 0]
                ends.append(pairs[mesh._locator.locate(pairs.mean(axis=1)).cells >= 0])
        return cls(mesh._wrapped(samples).copy(), np.vstack(ends), any(p._jumps for p in parts))

    def added_to(self, scene: Scene) -> Scene:
        """`scene` with the samples and borders."""
        return replace(scene, samples=self.samples, borders=self.borders)

    def to_plain(self) -> dict[str, Any]:
        """The marks as JSON holds them."""
        return {
            "samples": self.samples.tolist(),
            "borders": self.borders.tolist(),
            "jumps": self.jumps,
        }

    @classmethod
    def from_plain(cls, plain: dict[str, Any], dim: int) -> "Marks":
        """The inverse of `to_plain`, for points with `dim` coordinates."""
        borders = np.reshape(plain["borders"], (-1, 2, dim))
        return cls(np.reshape(plain["samples"], (-1, dim)), borders, plain["jumps"])
