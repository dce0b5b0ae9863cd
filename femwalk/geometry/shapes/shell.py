"""Solids that are given by their surface: closed triangle meshes, and CAD parts."""

import zlib
from base64 import b64encode
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import shapely

from femwalk.checks import show
from femwalk.errors import InputError
from femwalk.geometry.cells.search import SimplexSearch
from femwalk.geometry.cells.simplices import barycentric, centres, determinants, edge_vectors
from femwalk.geometry.cells.topology import components, facets_of, row_labels, shared_facets
from femwalk.geometry.frame import Chart, Frame
from femwalk.geometry.mesher.process import MesherError, run_mesher
from femwalk.geometry.shapes.shape import Shape
from femwalk.geometry.shapes.solids import Combined, Recipe, Solid, Tracer

# Rays run along the last of these axes, a direction that no designer's edge or face follows.
RAY_AXES = np.linalg.qr([[0.83, 0.29, 0.17], [-0.31, 0.91, 0.23], [-0.13, -0.27, 0.94]])[0]
CHUNK = 1 << 16
# How far the triangles that stand for a CAD part's curved faces stray, as a share of its extent.
CAD_SLACK = 1e-3


class Shell(Solid):
    """What closed surfaces of triangles enclose. A surface inside another bounds a cavity.

    `slack` is how far the true surface may lie from the triangles, as a share of the extent.
    """

    def __init__(self, points: np.ndarray, triangles: np.ndarray, slack: float = 0.0) -> None:
        self.points, self.triangles, self.slack = points, triangles, slack
        self.faces = len(triangles)

    @classmethod
    def closed(cls, points: np.ndarray, triangles: np.ndarray, name: str) -> "Shell":
        """The shell of a user's triangles, which must have no rim."""
        points, merged = np.unique(points, axis=0, return_inverse=True)
        triangles = merged.reshape(-1)[triangles]
        triangles = triangles[(triangles != np.roll(triangles, 1, axis=1)).all(axis=1)]
        edges = facets_of(triangles)
        labels = row_labels(edges)
        faulty = np.bincount(labels)[labels] != 2
        if faulty.any():
            raise InputError(
                f"{name} is not a closed surface, so it cannot be filled: "
                f"{len(np.unique(labels[faulty])):,} edges do not join two triangles, such as the "
                f"one at {show(points[edges[faulty.argmax()]].mean(axis=0))}. To walk on the "
                "surface itself, use Mesh.read."
            )
        used, triangles = np.unique(triangles, return_inverse=True)
        return cls(points[used], triangles.reshape(-1, 3))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    @cached_property
    def bounds(self) -> np.ndarray:
        return np.array([self.points.min(axis=0), self.points.max(axis=0)])

    @cached_property
    def _chart(self) -> Chart:
        return Chart.of(self.bounds, Frame())

    @cached_property
    def _shadows(self) -> tuple[np.ndarray, np.ndarray, shapely.STRtree]:
        """The triangles that a ray can cross, their corners on the ray's axes, and their tree."""
        turned = self._chart.forward(self.points) @ RAY_AXES
        areas = np.abs(determinants(edge_vectors(turned[:, :2], self.triangles)))
        seen = np.flatnonzero(areas > 1e-18)
        corners = turned[self.triangles[seen]]
        return seen, corners, shapely.STRtree(shapely.polygons(corners[:, :, :2]))

    @cached_property
    def _search(self) -> SimplexSearch:
        return SimplexSearch(self._chart.forward(self.points), self.triangles)

    @cached_property
    def measure(self) -> float:
        """Each triangle adds or takes away the column between it and a plane across the rays."""
        corners = self._shadows[1]
        areas = np.abs(determinants((corners[:, 1:, :2] - corners[:, :1, :2]).transpose(1, 2, 0)))
        middles = self.points[self.triangles[self._shadows[0]]].mean(axis=1)
        rows, crossed = self._crossings(middles)
        beyond = np.bincount(rows[crossed != self._shadows[0][rows]], minlength=len(middles))
        heights = corners[..., 2].mean(axis=1) * (1 - 2 * (beyond % 2))
        return float(areas @ heights / 2 / self._chart.factors.prod())

    def _crossings(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The pairs of a point and a triangle that the ray from it crosses."""
        seen, corners, tree = self._shadows
        turned = self._chart.forward(points) @ RAY_AXES
        rows, triangles = tree.query(shapely.points(turned[:, :2]))
        weights = barycentric(corners[triangles, :, :2], turned[rows, :2])
        crossed = (weights >= 0).all(axis=1)
        crossed &= (weights * corners[triangles, :, 2]).sum(axis=1) > turned[rows, 2]
        return rows[crossed], seen[triangles[crossed]]

    def contains(self, points: np.ndarray, margin: float = 0.0) -> np.ndarray:
        inside = np.zeros(len(points), bool)
        near = np.flatnonzero((np.abs(self._chart.forward(points)) < 0.6).all(axis=1))
        for rows in np.split(near, range(CHUNK, len(near), CHUNK)):
            inside[rows] = np.bincount(self._crossings(points[rows])[0], minlength=len(rows)) % 2
        if margin:
            rows, reach = near[inside[near] == (margin < 0)], abs(margin) + self.slack
            found = self._search.nearest(self._chart.forward(points[rows]), reach)[0]
            inside[rows[found >= 0]] = margin > 0
        return inside

    def recipe(self, chart: Chart, trace: Tracer) -> Recipe:
        """Each body lists its surfaces: the outer one first, then those of its cavities."""
        surface = components(len(self.triangles), shared_facets(self.triangles) // 3)
        count = surface.max() + 1
        probes = self.points[self.triangles[np.unique(surface, return_index=True)[1]]].mean(axis=1)
        rows, crossed = self._crossings(probes)
        within = np.zeros((count, count), int)
        np.add.at(within, (rows, surface[crossed]), 1)
        within = (within % 2 == 1) & ~np.eye(count, dtype=bool)
        depth = within.sum(axis=1)
        bodies = [
            [outer, *np.flatnonzero(within[:, outer] & (depth == depth[outer] + 1)).tolist()]
            for outer in np.flatnonzero(depth % 2 == 0).tolist()
        ]
        arrays = {"points": chart.forward(self.points), "triangles": self.triangles}
        return {"kind": "shell", **arrays, "surface": surface, "bodies": bodies}

    def state(self) -> dict[str, Any]:
        arrays = {"points": self.points.astype("<f8"), "triangles": self.triangles.astype("<i4")}
        packed = {k: b64encode(zlib.compress(v.tobytes())).decode() for k, v in arrays.items()}
        return {"kind": "shell", "slack": self.slack, **packed}


class Cad(Shell):
    """The solids of a STEP file. Fine triangles on their faces answer all but the mesher."""

    def __init__(self, step: bytes, unit: str, name: str) -> None:
        self.step, self.unit = step, unit
        try:
            answer = run_mesher({"survey": {"step": step, "unit": unit}}, len(step) / 10)
        except MesherError as error:
            raise InputError(f"cannot read a solid from {name}: {error}") from None
        points, faces, bodies = answer["points"], answer["faces"], answer["bodies"]
        outer = [tag for tag in sorted(faces) if sum(tag in body for body in bodies) == 1]
        super().__init__(points, np.vstack([faces[tag] for tag in outer]), CAD_SLACK)
        self.faces = 0
        self.numbers = np.repeat(np.arange(1, len(outer) + 1), [len(faces[tag]) for tag in outer])
        self.bodies = [Shell(points, np.vstack([faces[tag] for tag in body])) for body in bodies]

    def faces_of(self, points: np.ndarray, facets: np.ndarray) -> np.ndarray:
        """The number of the face that each of `facets` lies on, or 0."""
        charted, numbers = self._chart.forward(points), np.zeros(len(facets), int)
        # A facet's corners lie on its face. Its centre may not, but is nearer to it than to others.
        nearest = self._search.nearest(charted[facets].reshape(-1, 3), 3 * CAD_SLACK)[0]
        on_part = (nearest >= 0).reshape(facets.shape).all(axis=1)
        nearest = self._search.nearest(centres(charted, facets[on_part]), 1)[0]
        numbers[on_part] = self.numbers[nearest]
        return numbers

    def numbered_faces(
        self, points: np.ndarray, walls: Callable[[], np.ndarray]
    ) -> dict[str, np.ndarray]:
        numbers = self.faces_of(points, facets := walls())
        return {str(number): facets[numbers == number] for number in np.setdiff1d(numbers, 0)}

    @property
    def solids(self) -> dict[str, Shell]:
        """Its solids by number, if it has several."""
        return {str(n): body for n, body in enumerate(self.bodies, 1) if len(self.bodies) > 1}

    def recipe(self, chart: Chart, trace: Tracer) -> Recipe:
        if np.ptp(chart.factors) > 1e-9 * chart.factors[0]:
            raise InputError("a CAD solid cannot be in longitude and latitude.")
        scale = float(chart.factors[0])
        shift = (-chart.origin * scale).tolist()
        placing = {"unit": self.unit, "scale": scale, "shift": shift}
        return {"kind": "step", "step": self.step, **placing}


def cad_in(shape: Shape) -> Cad | None:
    """The CAD part whose numbers a shape's faces have, if any."""
    if not isinstance(shape, Combined):
        return shape if isinstance(shape, Cad) else None
    return cad_in(shape.left) or (None if shape.operation == "difference" else cad_in(shape.right))
