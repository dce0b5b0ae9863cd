"""The heat kernel on the unit sphere, against its series in Legendre polynomials."""

import numpy as np
from scipy.special import eval_legendre

import femwalk as fw

pole, t = np.array([0.6, -0.8, 0]), 0.1
walk = fw.Walk(fw.Domain.ball([0, 0, 0], 1).surface().mesh(0.04))
result = walk.transition(pole, t)
result.plot("out/sphere.png")

degrees, cosines = np.arange(40)[:, None], np.clip(walk.mesh.points @ pole, -1, 1)
decay = np.exp(-degrees * (degrees + 1) * t)
exact = ((2 * degrees + 1) / (4 * np.pi) * decay * eval_legendre(degrees, cosines)).sum(axis=0)
error = np.abs(result.phi.values - exact).max() / exact.max()
print(f"largest error: {error:.2%} of the peak")
