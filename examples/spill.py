"""A tonne of oil is spilt in a lake, and the river that runs through it carries it off."""

from pathlib import Path

import numpy as np

import femwalk as fw

lake = fw.Domain.read(Path(__file__).parent.parent / "meshes" / "lake.geojson")
west, east = (fw.Domain.ball(at, 2.0, geographic=True) for at in ([9.83, 46.0], [10.165, 45.99]))
lake = lake.with_boundaries(inlet=west, outlet=east)

# The current is the flux of a potential: 20 km² of the surface pass in a day.
banks = {"inlet": fw.Flux(total=20), "outlet": fw.Fixed(0)}
current = fw.Walk(lake, boundary=banks).evolve(0, np.inf).flux
current.plot("out/current.png")

walls = {"outlet": fw.Open()}
walk = fw.Walk.from_coefficients(
    lake, conductivity=0.2, drift=current, boundary=walls, time_unit="days"
)
oil = walk.evolve(fw.Points([[9.9, 46.005]], 1000.0), [2, 6, 11, 18], decay=0.03, tol=1e-4)
oil.plot("out/spill.png", log=True)
for day, left, gone in zip(oil.times, oil.total, oil.outflow["outlet"], strict=True):
    print(f"day {day:2.0f}: {left:4.0f} kg in the lake, and {abs(gone):4.0f} kg down the river")
