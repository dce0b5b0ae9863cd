import json

import pytest
import shapely
from reference import grid

import femwalk as fw


@pytest.fixture(scope="session")
def square():
    return fw.Mesh(*grid(2, 40, jitter=0.2))


@pytest.fixture(scope="session")
def plate():
    return (fw.Domain.box([-1, -1], [1, 1]) - fw.Domain.ball([-0.4, -0.3], 0.25)).mesh(0.05)


@pytest.fixture
def geojson(tmp_path):
    """Writes shapely geometries as a GeoJSON file, and returns its path."""

    def write(*geometries, crs=None, name="shape.geojson"):
        features = [
            {"type": "Feature", "properties": {}, "geometry": shapely.geometry.mapping(geometry)}
            for geometry in geometries
        ]
        document = {"type": "FeatureCollection", "features": features}
        if crs:
            document["crs"] = {"type": "name", "properties": {"name": crs}}
        (tmp_path / name).write_text(json.dumps(document))
        return tmp_path / name

    return write
