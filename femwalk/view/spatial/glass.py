"""Sheer surfaces, as one view sees them.

Blending is exact if triangles are drawn from the back to the front. That takes one pass, where
depth peeling takes one for each layer and rules out smooth edges.
"""

import numpy as np
import pyvista as pv
from matplotlib.colors import to_rgb

from femwalk.view.spatial.layers import Layer

# Faces that meet at more than this many degrees are shaded apart.
SHARP = 50
# A glancing look goes through more of a sheet, but counts as no flatter than this cosine.
GLANCING = 0.3
# A sheet as faint as a ghost counts as so much nearer, or it would mottle what lies on it.
FAINT, LATER = 0.1, 0.05


def is_glass(layer: Layer) -> bool:
    sheer = layer.opacity < 1 and layer.tones is None and not layer.edges
    return sheer and layer.cells.shape[1] == 3 and len(layer.cells) > 0


def glass(layers: list[Layer], towards: np.ndarray) -> pv.PolyData:
    """All their triangles in order, for an eye that lies `towards`; with normals and "colours"."""
    points, faces, normals, colours, depths, count = [], [], [], [], [], 0
    for layer in layers:
        sheet = pv.PolyData.from_regular_faces(layer.points, layer.cells).compute_normals(
            cell_normals=False, split_vertices=True, feature_angle=SHARP
        )
        facing = np.maximum(np.abs(sheet["Normals"] @ towards), GLANCING)
        opacity = 1 - (1 - layer.opacity) ** (0.7 / facing)
        points.append(sheet.points)
        faces.append(sheet.regular_faces + count)
        depths.append(
            (sheet.points @ towards)[sheet.regular_faces].mean(axis=1)
            + LATER * (layer.opacity < FAINT)
        )
        normals.append(sheet["Normals"])
        colours.append(np.c_[np.tile(to_rgb(layer.colour), (len(facing), 1)), opacity])
        count += len(facing)
    places, triangles = np.vstack(points), np.vstack(faces)
    order = np.argsort(np.concatenate(depths))
    whole = pv.PolyData.from_regular_faces(places, triangles[order])
    whole.point_data.active_normals = np.vstack(normals)
    whole.point_data["colours"] = np.round(255 * np.vstack(colours)).astype(np.uint8)
    return whole
