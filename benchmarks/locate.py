"""A million points, some outside, located in graded meshes: femwalk beside PyVista."""

import time
import tracemalloc

import numpy as np

import femwalk as fw

POINTS = 1_000_000


def timed(function, *arguments):
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


for dim, finest in ((2, 0.002), (3, 0.02)):
    mesh = fw.Domain.ball([0] * dim, 1).mesh(
        lambda x, h=finest: h * (1 + 4 * np.linalg.norm(x, axis=1))
    )
    field = fw.Field(mesh, mesh.points[:, 0])
    points = np.random.default_rng(0).normal(0, 0.4, (POINTS, dim))
    ours = timed(field, points)
    theirs = timed(field.to_pyvista().find_containing_cell, np.pad(points, ((0, 0), (0, 3 - dim))))
    tracemalloc.start()
    field(points)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    print(
        f"{dim}D, {len(mesh.cells):,} cells: femwalk {ours:.1f} s and {peak / 1e6:.0f} MB; "
        f"{ours / theirs:.2f} of the time of PyVista's find_containing_cell"
    )
