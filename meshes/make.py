"""Remakes the files in this folder. All are invented: none is a real place or part."""

import json
from pathlib import Path

import numpy as np
import shapely

HERE = Path(__file__).parent


def blob(center, radius, seed, vertices):
    """A closed line with bays and headlands, round at 46° north."""
    random, angles = (
        np.random.default_rng(seed),
        np.linspace(0, 2 * np.pi, vertices, endpoint=False),
    )
    waves = np.arange(2, vertices // 6)[:, None]
    ripple = (np.cos(waves * angles + random.uniform(0, 7, waves.shape)) / waves**1.4).sum(axis=0)
    offsets = radius * (1 + 0.4 * ripple[:, None]) * np.c_[1.44 * np.cos(angles), np.sin(angles)]
    return shapely.Polygon((center + offsets).round(5))


def lake():
    """lake.geojson, with three islands, and sightings.csv: two shoals and some strays in it."""
    water = blob((10, 46), 0.1, 4, 360)
    for seed, (center, radius) in enumerate(
        [((9.99, 46.0), 0.028), ((10.06, 46.04), 0.012), ((9.94, 45.96), 0.009)]
    ):
        water -= blob(center, radius, seed, 60)
    (HERE / "lake.geojson").write_text(json.dumps(shapely.geometry.mapping(water)) + "\n")
    random = np.random.default_rng(0)
    points = np.vstack(
        [
            random.normal((9.92, 46.01), (0.018, 0.022), (160, 2)),
            random.normal((10.07, 45.98), (0.028, 0.014), (120, 2)),
            random.uniform(water.bounds[:2], water.bounds[2:], (60, 2)),
        ]
    ).round(5)
    inside = points[shapely.contains_xy(water, points)]
    np.savetxt(HERE / "sightings.csv", inside, "%.5f", ",", header="lon,lat", comments="")


if __name__ == "__main__":
    lake()
