"""Two panels of your own figure: a map with GeoPandas' layers over it, and curves."""

from pathlib import Path

import geopandas as gpd
from matplotlib.figure import Figure

import femwalk as fw

lake = gpd.read_file(Path(__file__).parent.parent / "meshes" / "lake.geojson")
result = fw.Walk(fw.Domain.polygon(lake)).transition([9.92, 46.01], 15)
channel = fw.Walk(fw.Domain.box([0], [25], unit="km")).transition([8], [1, 5, 15])

figure = Figure((10, 3.6), layout="constrained")
left, right = figure.subplots(1, 2)
result.plot(ax=left, field="probability", title="In the lake, with its 50% and 90% ranges")
result.probability.to_geopandas([0.5, 0.9]).boundary.plot(ax=left, color="teal", lw=1)
channel.plot(ax=right, field="probability", title="In a channel")
Path("out").mkdir(exist_ok=True)
figure.savefig("out/figure.pdf")
