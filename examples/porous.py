"""The effective diffusivity of a porous sample, from its scan: here a cubic lattice of spheres."""

import numpy as np

import femwalk as fw

# 48³ voxels of 2.5 µm. For a file of your own, give Domain.mask its path.
places = (np.indices((48, 48, 48)) + 12.5) / 24
pores = np.linalg.norm(places % 1 - 0.5, axis=0) > 0.4
sample, side = fw.Domain.mask(pores, spacing=2.5, unit="um"), 120

# Hold two opposite sides at 1 and 0, and see how much gets through.
walls = {"xmin": fw.Fixed(1), "xmax": fw.Fixed(0)}
steady = fw.Walk.from_coefficients(sample, boundary=walls).evolve(0, np.inf)
found = steady.flow["xmax"] / side
steady.plot("out/porous.png", title="Concentration in the pores")

# Rayleigh's formula for that lattice, with Runge's correction.
solid = 1 - pores.mean()
known = 1 - 3 * solid / (2 + solid - 0.3914 * solid ** (10 / 3))
print(f"effective / free diffusivity: {found:.4f}; for spheres it is {known:.4f}")
