import pytest
import shapely

import femwalk as fw


def test_features_are_united_and_others_than_polygons_reported(geojson):
    path = geojson(shapely.box(0, 0, 200, 100), shapely.box(100, 0, 300, 100), shapely.Point(0, 0))
    with pytest.warns(fw.FemwalkWarning, match="Point"):
        assert fw.Domain.read(str(path)).mesh(50).measure == pytest.approx(30_000)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ('{"type": "Polygon", "coordinates": [[[0, 0], [1', "line 1, column"),
        ("[1, 2]", "GeoJSON"),
        ('{"type": "Polygon"}', "coordinates"),
        ('{"type": "Polygon", "coordinates": [[[0, 0], [1, "a"], [1, 1]]]}', "GeoJSON"),
        ('{"type": "FeatureCollection", "features": []}', "no polygon"),
    ],
)
def test_a_bad_file_is_named(tmp_path, text, message):
    (tmp_path / "bad.geojson").write_text(text)
    with pytest.raises(fw.InputError, match=rf"bad\.geojson.*{message}"):
        fw.Domain.read(tmp_path / "bad.geojson")
