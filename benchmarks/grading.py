"""The nodes of linear cells for 1% relative L2 error in φ on the Swiss roll at t = 3,333.

The uniform meshes are taken both ways, with edges along the bands and without. The truth has
100,000 nodes of order 4. The error falls as 1/nodes, give or take where the source
falls in its cell, so each count is the mean of nodes × error / 1% over nine meshes near that error.
"""

import warnings

import numpy as np
import shapely

import femwalk as fw

SOURCE, TIME, RATE = [3.267, 0], 3333, 3e-3
angles = np.linspace(0.5 * np.pi, 2.6 * np.pi, 1500)
arm = 0.52 * angles[:, None] * np.c_[np.cos(angles), np.sin(angles)]
bands = fw.Domain.polygon(shapely.MultiLineString([arm, -arm]).buffer(0.35, quad_segs=128))
box = fw.Domain.box([-4.5, -5.5], [4.5, 5.5])
warnings.simplefilter("ignore", fw.ResolutionWarning)


def solve(where, estimate_error=True, **options):
    walk = fw.Walk(where, 1 + fw.Region(bands, 199), rate=RATE, boundary=fw.Robin(RATE), **options)
    return walk.transition(SOURCE, TIME, estimate_error=estimate_error)


truth = solve(box, False, focus=SOURCE, max_nodes=100_000).phi
sizes, budgets = np.linspace(0.135, 0.105, 9), np.linspace(1, 1.6, 9)
families = {
    "uniform": [solve(box.mesh(size)) for size in sizes],
    "uniform, along the bands": [solve(box.mesh(size, conform=bands)) for size in sizes],
    "fitted": [solve(box, order=1, max_nodes=int(4200 * n)) for n in budgets],
    "fitted, with focus": [
        solve(box, order=1, max_nodes=int(900 * n), focus=SOURCE) for n in budgets
    ],
}
for name, results in families.items():
    squares = [(result.phi(truth.mesh.points) - truth.values) ** 2 for result in results]
    errors = np.sqrt(
        fw.Field(truth.mesh, squares).integral() / fw.Field(truth.mesh, truth.values**2).integral()
    )
    nodes = [len(result.walk.mesh.points) for result in results]
    needed = np.mean(nodes * errors) / 0.01
    low, *_, high = np.sort([result.mesh_error for result in results] / errors)
    print(f"{name}: {needed:,.0f} nodes; mesh_error is {low:.2f} to {high:.2f} of the true error")
