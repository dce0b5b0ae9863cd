"""From a GeoDataFrame and a DataArray to a table by zone, and a NetCDF file on the same grid."""

from pathlib import Path

import geopandas as gpd
import numpy as np
import shapely
import xarray as xr

import femwalk as fw

park = gpd.read_file(Path(__file__).parent.parent / "meshes" / "park.geojson")
x, y = np.arange(502_100, 518_000, 200), np.arange(5_001_100, 5_019_000, 200)
slope = xr.DataArray(12 + 10 * np.outer(np.sin(y / 2e3), np.cos(x / 3e3)), {"y": y, "x": x})
den = gpd.GeoSeries.from_xy([9.12], [45.23], crs=4326)  # not the park's CRS, which is no matter
pace = 0.5 * np.exp(-fw.Raster(slope) / 10)  # in km² a day
walk = fw.Walk.from_diffusivity(fw.Domain.polygon(park, unit="km"), pace, time_unit="days")
chance = walk.transition(den, [10, 40]).probability[0]

strips = shapely.box(502e3, [5001e3, 5007e3, 5013e3], 518e3, [5007e3, 5013e3, 5019e3])
table = chance[1].table(gpd.GeoDataFrame(geometry=strips, index=["S", "mid", "N"], crs=park.crs))
print(table.drop(columns="geometry").T)
chance.save("out/chance.nc", like=slope)
chance.plot("out/chance.png")
