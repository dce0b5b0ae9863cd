"""Why points may have missed a mesh."""

from contextlib import suppress

import numpy as np

from femwalk.errors import InputError
from femwalk.formats.crs import reprojection
from femwalk.geometry.frame import Frame, fits_the_globe
from femwalk.geometry.mesh.locator import Locator

TRIED = 1000
# Coordinates this large are those of a map grid, such as UTM.
MAP_GRID = 1e4


def outside_hint(points: np.ndarray, frame: Frame, locator: Locator, nodes: np.ndarray) -> str:
    """A sentence that begins with a space, or nothing."""
    sample = points[:: max(1, len(points) // TRIED)]

    def inside(points: np.ndarray) -> bool:
        return bool((locator.locate(points).cells >= 0).mean() > 0.5)

    if points.shape[1] < 2 or inside(sample):
        return ""
    swapped = np.c_[sample[:, 1::-1], sample[:, 2:]]
    if inside(swapped):
        return f" Are the axes swapped? {'Longitude' if frame.geographic else 'x'} comes first."
    angular = fits_the_globe(sample).all() or fits_the_globe(swapped).all()
    if frame.geographic and not angular:
        return " They are in another CRS: the domain is in longitude and latitude. Reproject them."
    if angular and frame.crs and not frame.geographic:
        with suppress(InputError):
            projected = reprojection("EPSG:4326", frame.crs)
            if inside(projected(sample)) or inside(projected(swapped)):
                return f" They are longitudes and latitudes. Reproject them to {frame.crs[:40]}."
    if angular and (np.abs(nodes[:, :2]) > MAP_GRID).any(axis=1).all():
        return " They look like longitudes and latitudes, and the domain is in another CRS."
    return ""
