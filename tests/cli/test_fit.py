import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import femwalk as fw
from femwalk.cli.main import main

MESHES = Path(__file__).parents[2] / "meshes"


@pytest.fixture(autouse=True)
def a_survey(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"x": rng.random(300), "y": rng.random(300), "depth": rng.normal(size=300)}
    )
    table["gear"], table["hours"] = rng.choice(["net", "<b>trap"], 300), rng.integers(1, 4, 300)
    eta = 1 + np.sin(4 * table.x) + 0.5 * table.depth - (table.gear == "net")
    table["fish"] = rng.poisson(table.hours * np.exp(eta))
    table.loc[5, "fish"] = np.nan
    table.to_csv("survey.csv", index=False)


def test_counts_give_estimates_predictions_and_a_report(capsys, small):
    words = "fit survey.csv --value fish --family poisson --covariate depth --covariate GEAR"
    assert main([*words.split(), "--exposure", "hours", "--max-nodes", "300", "-o", "out"]) == 0
    assert "1 of the 300 rows have missing values" in capsys.readouterr().err
    table = pd.read_csv("out/estimates.csv", index_col="name")
    for name, true in {"depth": 0.5, "gear[net]": -1}.items():
        assert table.low[name] < true < table.high[name] < true + 0.2
    rows = pd.read_csv("out/table.csv")
    assert (rows.prediction * rows.hours).drop(5).sum() == pytest.approx(rows.fish.sum())
    np.testing.assert_allclose(
        fw.load("out").predict(rows[["x", "y", "depth", "gear"]]), rows.prediction
    )
    report = Path("out/report.html").read_text()
    assert "gear[net]" in report and "<b>trap" not in report


def test_a_pattern_on_a_map_gives_geotiffs_and_its_total(blank, monkeypatch):
    monkeypatch.setattr("femwalk.priors.atlas.ROUGH", 0.5)
    park, habitat = fw.Domain.read(MESHES / "park.geojson"), MESHES / "habitat.asc"
    x = np.random.default_rng(0).uniform(*park.bounds, (400, 2))
    pd.DataFrame(x := x[park.contains(x)], columns=["x", "y"]).to_csv("nests.csv", index=False)
    words = (
        "fit nests.csv --unit km --size 1 --category habitat --range 6 --exceed 1 --resolution 0.2"
    )
    more = ["--domain", str(MESHES / "park.geojson"), "--covariate", str(habitat)]
    assert main([*words.split(), *more, "-o", "out"]) == 0
    assert json.loads(Path("out/summary.json").read_text())["total"]["estimate"] == pytest.approx(
        len(x)
    )
    assert np.nansum(fw.Raster.read("out/intensity.tif").values) * 0.04 == pytest.approx(
        len(x), 0.02
    )
    assert "habitat[2]" in fw.load("out").summary_.index and Path("out/chance.tif").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--value fsh", "Its columns are"),
        ("--value fish --covariate deep", "no columns named 'deep'"),
        ("--covariate depth", "must be known everywhere"),
        ("--family poisson", "goes with --value"),
        ("--value depth --family gamma", "takes positive values"),
        ("--value fish --range-prior 3", "chance of lying below"),
    ],
)
def test_bad_input_is_named_and_leaves_nothing(words, message, capsys):
    assert main(["fit", "survey.csv", *words.split(), "-o", "out"]) == 2
    assert message in capsys.readouterr().err and not Path("out").exists()


def test_planar_takes_columns_named_as_angles_for_plain_numbers(blank):
    pd.read_csv("survey.csv").rename(columns={"x": "lon", "y": "lat"}).to_csv("a.csv", index=False)
    words = "fit a.csv --columns lon,lat --value depth --planar --range 1 --sigma 1 --max-nodes 300"
    assert main([*words.split(), "-o", "out"]) == 0
    assert not fw.load("out").field_.mesh.geographic
