"""From a shape to φ at some probes, `(sources, probes)`, by femwalk and by NGSolve.

A job names its `shape`: "cored" (a unit ball whose core, of half its radius, has 20 times the
capacity), a plain "ball", or the `path` of a STEP file or of an outline, which may be `geographic`.
With `nests`, the capacity is 1 plus a bump of that `width` and `height` at each.
"""

import json
import os
import warnings
from pathlib import Path

import numpy as np

RADIUS = 6371.0088
# The time over the step of the one factor, and the grid on which NGSolve is given a capacity.
RATIO, VOXELS = 12.0, 2048


def bumps(job, points):
    total = np.ones(len(points))
    for nest in job["nests"]:
        total += job["height"] * np.exp(-np.square(points - nest).sum(1) / (2 * job["width"] ** 2))
    return total


def walk_of(job, **options):
    import femwalk as fw

    if str(job["shape"]) == "cored":
        centre = np.zeros(job["probes"].shape[1])
        domain, capacity = fw.Domain.ball(centre, 1), 1 + fw.Region(fw.Domain.ball(centre, 0.5), 19)
    elif str(job["shape"]) == "ball":
        domain, capacity = fw.Domain.ball([0, 0, 0], 1), 1.0
    else:
        domain, capacity = fw.Domain.read(str(job["path"])), 1.0
    if "nests" in job:
        masses = np.full(len(job["nests"]), job["height"] * 2 * np.pi * job["width"] ** 2)
        capacity = 1 + fw.Gaussians(job["nests"], job["width"] ** 2, masses)
    return fw.Walk.from_coefficients(domain, capacity=capacity, **options)


def femwalk(job):
    options = {"accuracy": float(job["accuracy"])} if "accuracy" in job else {}

    def run():
        with warnings.catch_warnings(action="ignore"):
            result = walk_of(job, **options).transition(job["sources"], float(job["time"]))
        run.method = (
            f"{len(result.walk.mesh.points):,} nodes, order {getattr(result.walk, 'order', 1)}"
        )
        return result.phi(job["probes"])

    return run


def geometry_of(job):
    from netgen import occ
    from netgen.geom2d import SplineGeometry

    if str(job["shape"]) == "cored":
        dim = job["probes"].shape[1]
        whole, core = (
            occ.Sphere((0, 0, 0), r) if dim == 3 else occ.Circle((0, 0), r).Face() for r in (1, 0.5)
        )
        (core.solids if dim == 3 else core.faces).name = "core"
        (core.solids if dim == 3 else core.faces).maxh = float(job["size"]) / 2
        return occ.OCCGeometry(occ.Glue([whole - core, core]), dim=dim)
    if (path := Path(str(job["path"]))).suffix == ".step":
        return occ.OCCGeometry(str(path))
    outline, geometry = json.loads(path.read_text()), SplineGeometry()
    for number, ring in enumerate(outline["features"][0]["geometry"]["coordinates"]):
        x, y = (np.array(ring[:-1]) - job["probes"][0]).T
        anticlockwise = x @ np.roll(y, -1) > y @ np.roll(x, -1)
        points = [geometry.AppendPoint(*each) for each in zip(x, y, strict=True)]
        points = points if anticlockwise == (number == 0) else points[::-1]
        for ends in zip(points, np.roll(points, -1).tolist(), strict=True):
            geometry.Append(["line", *ends], leftdomain=1, rightdomain=0)
    return geometry


def ngsolve(job):
    """It raises its order, from `first`, until two answers agree. Cells are at most `size` wide."""
    import ngsolve as ng

    plane = str(job["shape"]) != "cored" and job["probes"].shape[1] == 2
    origin = job["probes"][0] * plane
    sources, probes, step = job["sources"] - origin, job["probes"] - origin, job["time"] / RATIO
    series = np.polynomial.Chebyshev.interpolate(
        lambda x: np.exp(-RATIO * (1 / x - 1)) / x, 100, [0, 1]
    ).coef
    series = series[: np.argmax(np.cumsum(np.abs(series[::-1]))[::-1] < job["accuracy"] / 1e4)]
    capacity = ng.CF(1)
    if "nests" in job:
        box = [probes.min(axis=0) - 500, probes.max(axis=0) + 500]
        bells = [
            np.exp(
                -np.square(np.linspace(low, high, VOXELS)[:, None] - at) / (2 * job["width"] ** 2)
            )
            for low, high, at in zip(*box, (job["nests"] - origin).T, strict=True)
        ]
        values = 1 + job["height"] * bells[1] @ bells[0].T
        capacity = ng.VoxelCoefficient(*map(tuple, box), values, linear=True)

    def solved(mesh, order):
        if not plane:
            mesh.Curve(order)
        space = ng.H1(mesh, order=order)
        (u, v), dx = space.TnT(), ng.dx(bonus_intorder=4 * ("nests" in job))
        w, conduction = mesh.MaterialCF({"core": 20}, capacity), ng.grad(u) * ng.grad(v)
        if job["geographic"]:
            cos = ng.cos((ng.y + origin[1]) * np.pi / 180)
            w = (RADIUS * np.pi / 180) ** 2 * cos
            conduction = ng.grad(u)[0] * ng.grad(v)[0] / cos + ng.grad(u)[1] * ng.grad(v)[1] * cos
        mass = ng.BilinearForm(w * u * v * dx, symmetric=True).Assemble().mat
        both = ng.BilinearForm((w * u * v + float(step) * conduction) * dx, symmetric=True)
        inverse = both.Assemble().mat.Inverse(inverse="sparsecholesky")
        field, places = ng.GridFunction(space), mesh(*probes.T)
        found, inside = np.full((len(sources), len(probes)), np.nan), places["nr"] >= 0
        load, older, old, new = (field.vec.CreateVector() for _ in range(4))
        for source, row in zip(sources, found, strict=True):
            form = ng.LinearForm(space)
            form += v(*source)
            old.data = inverse * form.Assemble().vec
            field.vec.data = series[0] * old
            for term, weight in enumerate(series[1:]):
                load.data = mass * old
                new.data = 2 * inverse * load - old
                if term:
                    new *= 2
                    new.data -= older
                field.vec.data += weight * new
                older, old, new = old, new, older
            row[inside] = field(places[inside])[:, 0]
        return found

    def run():
        ng.SetNumThreads(len(os.sched_getaffinity(0)))
        with ng.TaskManager():
            mesh, last = ng.Mesh(geometry_of(job).GenerateMesh(maxh=float(job["size"]))), np.inf
            for order in range(int(job["first"]), int(job["last"]) + 1):
                found = solved(mesh, order)
                gap = np.sqrt(np.nansum((found - last) ** 2, 1) / np.nansum(found**2, 1)).max()
                if gap <= job["accuracy"]:
                    break
                last = found
        run.method = f"{mesh.ne:,} cells, order {order}, last change {gap:.1g}"
        return found

    return run
