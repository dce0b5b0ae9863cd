"""A solid too large to factor, and a tenth of it: python benchmarks/solids.py.

A slab a third of the cube wide conducts 1,000 times less than the rest, so the steady flow has a
closed form. Each size runs in a process of its own, from arrays, and is told that it has 8 GB.
"""

import json
import os
import subprocess
import sys
import time

import numpy as np
from contest.entry import peak_megabytes

import femwalk as fw
from femwalk.geometry.mesh.lattice import lattice

JUMP, SIDES, SPREAD = 1000.0, (58, 127), 0.15


def job(side):
    box = lattice(np.array([[0.0] * 3, [1.0] * 3]), np.empty((0, 3)), side**3)
    # Inner nodes are shaken, but for across the slab's faces.
    points, cells = box.points.copy(), box.cells
    shaken = np.random.default_rng(0).uniform(-0.15, 0.15, points.shape) / side
    points += shaken * (np.abs(3 * points - np.round(3 * points)) > 1e-9)
    slab = np.abs(points[cells, 0].mean(axis=1) - 0.5) < 1 / 6
    del box, shaken
    marks = [time.perf_counter()]
    mesh = fw.Mesh(points, cells)
    mesh = mesh.with_boundaries(hot=lambda x: x[:, 0] < 1e-9, cold=lambda x: x[:, 0] > 1 - 1e-9)
    walls = {"hot": fw.Fixed(1), "cold": fw.Fixed(0)}
    walk = fw.Walk.from_coefficients(mesh, conductivity=np.where(slab, 1, JUMP), boundary=walls)
    steady = walk.evolve(0, np.inf)
    marks.append(time.perf_counter())
    result = walk.transition([0.5] * 3, SPREAD**2 / 2)
    marks.append(time.perf_counter())
    exact = np.interp(
        points[:, 0], [0, 1 / 3, 2 / 3, 1], 1 - np.cumsum([0, 1, JUMP, 1]) / (JUMP + 2)
    )
    said = f"{len(points):,} nodes, {result.settings['solver']}, mass {result.mass:.5f}"
    said += f", steady error {np.abs(steady.values - exact).max():.0e}"
    return [*np.diff(marks), peak_megabytes(), said]


if __name__ == "__main__":
    if sys.argv[1:]:
        print(json.dumps(job(int(sys.argv[1]))))
    else:
        totals = []
        for side in SIDES:
            command, told = [sys.executable, __file__, str(side)], {"FEMWALK_MEMORY_GB": "8"}
            found = json.loads(subprocess.check_output(command, env=os.environ | told))
            print("{3}: steady state {0:.1f} s, transition {1:.1f} s, {2:,.0f} MB".format(*found))
            totals.append(sum(found[:2]))
        print(f"time grows {totals[1] / totals[0]:.1f} times")
