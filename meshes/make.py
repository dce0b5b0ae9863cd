"""Remakes the files in this folder. All are invented: none is a real place or part."""

import json
from pathlib import Path

import numpy as np
import shapely

import femwalk as fw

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


def park():
    """park.geojson, in UTM metres, and habitat.asc: 1 forest, 2 grassland, 3 a river."""
    corner = np.array([500_000, 5_000_000])
    outline = shapely.transform(
        blob((0, 0), 1, 7, 120), lambda xy: (corner + 1e4 + xy * [4700, 6800]).round()
    )
    crs = {"type": "name", "properties": {"name": "urn:ogc:def:crs:EPSG::32632"}}
    (HERE / "park.geojson").write_text(
        json.dumps({**shapely.geometry.mapping(outline), "crs": crs}) + "\n"
    )
    x, y = np.meshgrid(np.arange(0.1, 20, 0.2), np.arange(19.9, 0, -0.2))
    classes = np.where(np.sin(0.9 * x + np.sin(0.7 * y)) * np.cos(0.8 * y + 0.2 * x) > 0.15, 1, 2)
    classes[np.abs(x - 12.5 - 1.5 * np.sin(y / 2)) < 0.3] = 3
    header = f"ncols 100\nnrows 100\nxllcorner {corner[0]}\nyllcorner {corner[1]}\ncellsize 200"
    np.savetxt(HERE / "habitat.asc", classes, "%d", header=header, comments="")


def bracket():
    """bracket.vtu, in metres: a steel plate with a bore, and a copper bar through it."""
    plate = fw.Domain.box([0, 0], [0.2, 0.1], unit="m") - fw.Domain.ball([0.15, 0.06], 0.022)
    bar = fw.Domain.box([0, 0.01, 0], [0.17, 0.03, 0.02])
    mesh = plate.extrude(0.02).mesh(0.007, conform=bar)
    mesh.with_regions(steel=lambda x: ~bar.contains(x), copper=bar).save(HERE / "bracket.vtu")


if __name__ == "__main__":
    lake()
    park()
    bracket()
