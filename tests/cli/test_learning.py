import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.datasets import make_blobs

import femwalk as fw
from femwalk.cli.main import main

X, Y = make_blobs(120, 5, centers=8 * np.eye(2, 5), random_state=0)


@pytest.fixture(autouse=True)
def tables(tmp_path, monkeypatch, small, one_bandwidth):
    monkeypatch.chdir(tmp_path)
    table = pd.DataFrame(X, columns=list("abcde")).assign(code="007", value=X[:, 0] - X[:, 1])
    table["kind"] = np.where(np.arange(120) < 6, np.array(["=sum", "01"])[Y], "")
    table.loc[50, "c"] = np.nan
    table.to_csv("wide.csv")
    table.rename(columns={"a": "X", "b": "Y"}).to_csv(
        "plane.csv", sep=";", decimal=",", index=False
    )


def run(line):
    assert main(line.split()) == 0
    return pd.read_csv("out.csv", dtype=str, keep_default_na=False) if ".csv" in line[-8:] else None


def is_colourful(path):
    return (np.ptp(np.asarray(Image.open(path).convert("RGB")), axis=2) > 50).mean() > 0.002


@pytest.mark.parametrize("table", ["wide.csv --columns a,b,c,d,e", "plane.csv"])
def test_classify_fills_empty_labels_and_keeps_the_rows_as_typed(table):
    out = run(f"classify {table} --label kind -o out.csv")
    expected = np.array(["'=sum", "01"], object)[Y]
    expected[50] = "" if "wide" in table else expected[50]
    assert out.predicted.tolist() == expected.tolist()
    assert (out.code == "007").all() and is_colourful("out.png")
    assert (out.probability_01.replace("", "nan").astype(float)[Y == 1].dropna() > 0.9).all()


def test_cluster_and_embed_use_the_columns_of_numbers_but_not_the_index(capsys):
    out = run("cluster wide.csv -o out.csv").drop(50)
    assert "from columns a, b, c, d, e, code, value" in capsys.readouterr().err
    assert pd.crosstab(out.cluster, np.delete(Y, 50)).to_numpy().astype(bool).sum() == 2
    out = run("embed wide.csv --components 3 --colour kind -o out.csv").drop(50)
    assert abs(np.corrcoef(out.coordinate_1.astype(float), np.delete(Y, 50))[0, 1]) > 0.99
    assert out.columns[-1] == "coordinate_3" and is_colourful("out.png")


@pytest.mark.parametrize("method", ["mesh", "graph"])
def test_longitudes_meet_across_the_date_line(method):
    lon = (np.where(Y, 180, 150) + X[:, 3] + 180) % 360 - 180
    pd.DataFrame({"lat": X[:, 4] + 50, "lon": lon}).to_csv("globe.csv", index=False)
    out = run(f"cluster globe.csv --columns lat,lon --method {method} --max-nodes 1500 -o out.csv")
    assert pd.crosstab(out.cluster, Y).to_numpy().astype(bool).sum() == 2


def test_smooth_writes_fields_and_predicts_rows_with_no_value():
    table = pd.read_csv("plane.csv", sep=";", decimal=",")
    table.assign(value=table.value.mask(table.index < 5)).to_csv("gaps.csv", index=False)
    run("smooth gaps.csv --value value -o out")
    np.testing.assert_allclose(pd.read_csv("out/table.csv").prediction, table.value, atol=0.05)
    assert fw.Field.read("out/prediction.vtu")([[7, 1]]) == pytest.approx(6, abs=0.05)
    assert json.loads(Path("out/summary.json").read_text())["settings"]["noise"] < 0.05
    assert is_colourful("out/smooth.png")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("classify wide.csv --label sort -o o.csv", "no columns named 'sort'"),
        ("classify wide.csv --label code -o o.csv", "only one class"),
        ("cluster wide.csv -o wide.csv", "is the input"),
        ("cluster wide.csv -o o.png", ".csv file"),
        ("embed wide.csv --columns a,kind -o o.csv", "column kind"),
        ("smooth wide.csv --value value --columns a,value -o o", "named twice"),
    ],
)
def test_bad_input_exits_with_one_message(line, message, capsys):
    assert main(line.split()) == 2
    assert message in capsys.readouterr().err


def test_numbers_of_rows_and_mostly_empty_columns_are_no_features(capsys):
    table = pd.DataFrame(X, columns=list("abcde")).assign(sample=np.arange(1000, 1120), tree_id=7)
    table.assign(age=[3] + 119 * [None], kind=["1", "1.0", "2"] + 117 * [""]).to_csv("t.csv")
    out = run("classify t.csv --label kind -o out.csv")
    assert "120 rows from columns a, b, c, d, e\n" in capsys.readouterr().err
    assert list(out.columns[-2:]) == ["probability_1", "probability_2"]


def test_a_picture_of_the_users_is_not_replaced_but_the_commands_own_is(capsys):
    Image.new("L", (2, 2)).save("out.png")
    for _ in range(2):
        run("cluster wide.csv -o out.csv")
    assert sorted(path.name for path in Path().glob("*.png")) == ["out-2.png", "out.png"]
    assert Image.open("out.png").size == (2, 2) and is_colourful("out-2.png")
    assert "left as it is" in capsys.readouterr().err
