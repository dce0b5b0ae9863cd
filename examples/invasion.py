"""A species that is let loose in a park spreads as a wave, which a fence holds up."""

from pathlib import Path

import numpy as np

import femwalk as fw

park = fw.Domain.read(Path(__file__).parent.parent / "meshes" / "park.geojson", unit="km")
side = fw.Domain.polygon(
    [[0, 0], [509_500, 0], [509_500, 5_005_000], [512_500, 5_020_000], [0, 5_020_000]]
)
park = park.with_regions(west=side, east=park - side)

fence = {("west", "east"): fw.Contact(1e-3)}  # in km a year
walk = fw.Walk.from_coefficients(park, conductivity=0.15, boundary=fence, time_unit="years")
start = fw.Gaussians([[506_500, 5_009_000]], 0.5**2, 0.5)  # its variance is in km²
growth = fw.Varying(lambda u: u * (1 - u))  # u is the share of what the land can carry
result = walk.evolve(start, [5, 10, 14, 18], supply=growth, tol=1e-3)
result.plot("out/invasion.png")
print("km² taken east of the fence:", np.round(result.integral("east"), 2))
