"""An animal spreads through a park for 30 days, at a rate that depends on the habitat."""

from pathlib import Path

import femwalk as fw

files = Path(__file__).parent.parent / "meshes"
park = fw.Domain.read(files / "park.geojson", unit="km")  # the file is in metres
forest, grassland, river = 1, 2, 3
rates = fw.Raster.read(files / "habitat.asc").map({forest: 0.03, grassland: 0.3, river: 0.1})

den = [509_500, 5_009_000]
walk = fw.Walk.from_diffusivity(park, rates, focus=den, time_unit="days")  # in km² a day
result = walk.transition(den, t=30)

result.probability.save("out/animal.tif", resolution=0.05)
result.probability.save("out/animal.geojson", mass=[0.5, 0.95])
result.plot("out/animal.png", field="probability")
home = result.probability.contour(0.95)
print(f"the 95% range covers {home.area / 1e6:.1f} km²")
