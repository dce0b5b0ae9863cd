"""Theorems 1 and 2: the sum over time-sliced paths with weight exp(−S) nears the heat kernel.

The sum over all paths through a set of points is a power of the matrix of one slice's weights.
Each slice is normalised. Constant flat weights would miss the kernel on a sphere by exp(−2t/3).
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import femwalk as fw


def errors(walk, volumes, actions, source, t, slices):
    """The sums' largest errors. `actions` are those of straight steps that take unit time."""
    exact, found = walk.transition(walk.mesh.points[source], t).probability.values, []
    for count in slices:
        weights = np.exp(-actions * count / t) * volumes
        weights /= weights.sum(axis=1, keepdims=True)
        chances = np.eye(1, len(volumes), source)[0]
        for _ in range(count):
            chances = chances @ weights
        found.append(np.abs(chances / volumes - exact).max() / exact.max())
    return found


# On a line, with D = 1/ρ² taken where each step starts, as eq. 17 is an Itô process.
x = np.linspace(-6, 6, 1201)
line = fw.Mesh(x[:, None], np.c_[:1200, 1:1201])
rho, slices = 2 + np.tanh(x), [1, 2, 4, 8, 16, 32]
actions = (rho[:, None] * (x - x[:, None])) ** 2 / 4
flat = errors(fw.Walk(line, rho), np.full(1201, 0.01), actions, 600, 1.0, slices)

sphere = fw.Domain.ball([0, 0, 0], 1).surface().mesh(0.07)
corners = sphere.points[sphere.cells]
areas = np.linalg.norm(np.cross(*(corners[:, 1:] - corners[:, :1]).swapaxes(0, 1)), axis=1) / 2
actions = np.arccos(np.clip(sphere.points @ sphere.points.T, -1, 1)) ** 2 / 4
volumes = np.bincount(sphere.cells.ravel(), areas.repeat(3) / 3)
curved = errors(fw.Walk(sphere), volumes, actions, 0, 0.5, slices)

figure, axes = plt.subplots(figsize=(5, 3.4), layout="constrained")
for name, found in (("theorem 1: a line, varying D", flat), ("theorem 2: the sphere", curved)):
    print(f"{name}:", ", ".join(f"{each:.2%}" for each in found))
    axes.loglog(slices, found, "o-", label=name)
axes.set(xlabel="time slices", ylabel="largest error, as a share of the peak")
axes.set_xticks(slices, slices)
axes.legend(frameon=False)
Path("out").mkdir(exist_ok=True)
figure.savefig("out/paper_theorems.png", dpi=90)
