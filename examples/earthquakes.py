"""From earthquakes to a density and a transition field, on tetrahedra.

    python examples/earthquakes.py [TABLE]

The table has the columns lat, long and depth (km, downwards), as R's `quakes` from near Fiji does.
With no table, a generated stand-in is used: points on one dipping slab.
"""

import sys

import numpy as np

import femwalk as fw

if len(sys.argv) > 1:
    table = np.genfromtxt(sys.argv[1], delimiter=",", names=True)
    quakes = np.c_[table["long"], table["lat"], -table["depth"]]
else:
    print("No table was named, so these earthquakes are a generated stand-in.")
    random = np.random.default_rng(0)
    north, depth = random.uniform(-30, -15, 800), 40 + 600 * random.beta(0.7, 0.9, 800)
    quakes = np.c_[193 + 0.35 * north - depth / 110 + random.normal(0, 0.35, 800), north, -depth]

source = quakes[np.argsort(quakes[:, 2])[len(quakes) // 5]]  # a deep one
earth = fw.Domain.around(quakes, margin=80, geographic=True)
walk = fw.Walk(earth, fw.Samples(quakes), focus=source)
walk.density.plot("out/earthquake_density.png")
result = walk.transition(source)
result.save("out/earthquakes")
print(f"{walk.mesh}; bandwidth {walk.settings['bandwidth']:.0f} km; times {result.times}")
