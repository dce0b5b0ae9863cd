"""Diffusion among the distributions p on three outcomes, under the Fisher metric.

x = 2√p makes the simplex an octant of a sphere, where that metric is the ordinary one. Giving the
metric itself would work too, but it is infinite at the border and converges slowly.
"""

import numpy as np

import femwalk as fw

octant = fw.Domain.ball([0, 0, 0], 2).surface() & fw.Domain.box([0, 0, 0], [3, 3, 3])
walk = fw.Walk(octant.mesh(0.04))

rates = walk.spectrum(6).eigenvalues
print("decay rates:", rates.round(3), "exactly: 0, 1.5, 1.5, 5, 5, 5")

p = np.array([[0.7, 0.2, 0.1], [0.6, 0.3, 0.1], [0.1, 0.1, 0.8]])
print("kernel between three distributions:", walk.kernel(2 * np.sqrt(p), t=0.1).round(3), sep="\n")
walk.transition(2 * np.sqrt(p[0]), 0.1).plot("out/multinomial_simplex.png")
