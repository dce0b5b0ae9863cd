"""Separate clusters each give P an eigenvalue of 1, and a graph's spectrum nears the mesh's."""

import numpy as np
from sklearn.datasets import make_blobs

import femwalk as fw

rows, _ = make_blobs(600, 6, centers=4, random_state=0)
eigenvalues = fw.DiffusionMap(5).fit(rows).eigenvalues_
counted = fw.WalkClustering().fit(rows).n_clusters_
print(f"eigenvalues of P: {eigenvalues.round(3)}; clusters counted: {counted}")

# Points with the density 1 + x on [0, 2] × [0, 1]. One step with exp(−r²/ε) is the time ε/4.
mesh = fw.Domain.box([0, 0], [2, 1]).mesh(0.03)
rates = fw.Walk(mesh, lambda x: 1 + x[:, 0], model="diffusion-map").spectrum(5).eigenvalues[1:]
random, errors = np.random.default_rng(0), []
for count in (250, 1500, 8000):
    points = np.c_[np.sqrt(1 + 8 * random.random(count)) - 1, random.random(count)]
    epsilon = 3 / count**0.8
    graph = fw.GraphWalk.from_points(points, epsilon=epsilon, neighbors=int(12 * count * epsilon))
    errors.append(np.abs(graph.spectrum(5).eigenvalues[1:] * 4 / epsilon / rates - 1).mean())
    print(f"{count:6} points: the first four rates are off by {errors[-1]:.1%} on average")
