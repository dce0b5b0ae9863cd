"""How long does an animal take to cross the lake, if it lingers where others were sighted?

The sightings tell that only roughly. Each draw of their intensity gives a walk, and so a time.
"""

from pathlib import Path

import numpy as np

import femwalk as fw

files = Path(__file__).parent.parent / "meshes"
lake = fw.Domain.read(files / "lake.geojson")
sightings = np.loadtxt(files / "sightings.csv", delimiter=",", skiprows=1)[::3]
model = fw.CoxProcess(lake).fit(sightings)
model.plot("out/intensity.png")
print(model.summary_)

start, shoal = [9.92, 46.01], fw.Domain.ball([10.07, 45.98], 1.0, geographic=True)
times = [fw.Walk(draw.mesh, draw).hitting_time(shoal)(start) for draw in model.sample(30, 0)]
low, middle, high = np.quantile(times, [0.05, 0.5, 0.95])
print(f"it arrives after {middle:.0f} on average; with 90% certainty, {low:.0f} to {high:.0f}")
