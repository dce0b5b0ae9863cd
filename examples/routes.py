"""By which way, and how soon? A walker crosses the lake from one shore to a bay on the other."""

from pathlib import Path

import numpy as np

import femwalk as fw

lake = fw.Domain.read(Path(__file__).parent.parent / "meshes" / "lake.geojson")
walk = fw.Walk.from_diffusivity(lake, 0.5, time_unit="days", max_nodes=6000)  # km² a day
start, end = [9.88, 46.0], [10.12, 46.0]

time = walk.hitting_time(fw.Domain.ball(end, 1.5, geographic=True))
route = walk.least_action_path(start, end)
bridges = walk.sample_paths(start, 20, 6, end=end, steps=200, seed=0)
print(f"mean time to the bay: {time(start):.0f} days")
print(f"least action over 20 days: {walk.action(route, 20):.2f}")

time.plot("out/routes.png", paths=np.r_[route[None], bridges])
fw.save_paths("out/routes.vtu", bridges, 20)
