"""Where an animal goes in a lake, if it lingers where its kind are often seen."""

from pathlib import Path

import numpy as np

import femwalk as fw

files = Path(__file__).parent.parent / "meshes"
lake = fw.Domain.read(files / "lake.geojson")
sightings = np.loadtxt(files / "sightings.csv", delimiter=",", skiprows=1)

walk = fw.Walk(lake, fw.Samples(sightings))
result = walk.transition([9.92, 46.01], t=[10, 70])
result.save("out/lake")

print("per km² at the eastern shoal:", result.probability([10.07, 45.98]))
