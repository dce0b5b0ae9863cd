"""A walk in the hyperbolic plane, drawn in Poincaré's disk. It is round about its source, but
hyperbolic circles do not have their centres where they seem to."""

import numpy as np

import femwalk as fw


def poincare(x):
    return (2 / (1 - (x**2).sum(axis=1)))[:, None, None] ** 2 * np.eye(2)


source = [0.5, 0]
walk = fw.Walk(fw.Domain.ball([0, 0], 0.97), metric=poincare, focus=source)
result = walk.transition(source, [0.05, 0.2])
result.plot("out/hyperbolic_plane.png", field="phi")

# The origin and (0.8, 0) are both ln 3 from the source.
inwards, outwards = result.phi[1]([[0, 0], [0.8, 0]])
print(f"at equal distances either side of the source: {inwards:.4f} and {outwards:.4f}")
