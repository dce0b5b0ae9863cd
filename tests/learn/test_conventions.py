import pickle
import tracemalloc
import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.datasets import make_blobs
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import femwalk as fw

pytestmark = pytest.mark.usefixtures("one_bandwidth")
ESTIMATORS = [fw.DiffusionMap, fw.WalkClustering, fw.WalkClassifier, fw.WalkRegressor]
# The checks fit about a hundred times, so they are spared the searches.
GIVEN = {fw.WalkClassifier: {"balanced": False, "t": 1.0}, fw.WalkRegressor: {"nu": 1.5, "t": 1.0}}
X, Y = make_blobs(90, centers=[[0, 0], [9, 0]], random_state=0)


def answer(model, rows):
    return model.transform(rows)[:, 0] if hasattr(model, "transform") else model.predict(rows)


def tells_the_blobs_apart(model, rows, truth=Y):
    return abs(np.corrcoef(answer(model, rows), truth)[0, 1]) > 0.97


@pytest.mark.filterwarnings("ignore::femwalk.FemwalkWarning")
@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_scikit_learns_checks_pass(estimator):
    results = check_estimator(
        estimator(max_nodes=30, **GIVEN.get(estimator, {})), on_fail=None, on_skip=None
    )
    failed = {each["check_name"] for each in results if each["status"] == "failed"}
    # That check uses −1 as a class, which here marks an unlabelled row.
    assert failed == ({"check_classifiers_classes"} if estimator is fw.WalkClassifier else set())


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.filterwarnings("ignore:the samples cluster more tightly")
def test_estimators_with_a_domain_work_in_a_search_over_a_pipeline_and_pickle(estimator):
    domain = fw.Domain.box([-4, -4], [4, 4]).mesh(0.5)
    pipeline = make_pipeline(StandardScaler(), estimator(domain=domain, prior=lambda x: 1))
    pipeline.steps[1] = ("walk", pipeline[1])
    search = GridSearchCV(
        pipeline,
        {"walk__prior": [None, 1.0], "walk__prior_weight": [0.1]},
        scoring=lambda model, rows, y: abs(np.corrcoef(answer(model, rows), y)[0, 1]),
        cv=2,
        error_score="raise",
    ).fit(pd.DataFrame(X, columns=["a", "b"]), Y)
    back = pickle.loads(pickle.dumps(search.best_estimator_))
    assert tells_the_blobs_apart(back, pd.DataFrame(X, columns=["a", "b"]))
    assert isinstance(back[1].walk_, fw.Walk) and back[1].t_ > 0


AWKWARD = {
    "float32": (X.astype(np.float32), Y),
    "repeats": (X.repeat(12, axis=0), Y.repeat(12)),
    "constant columns": (np.c_[X, np.ones((90, 3))], Y),
    "a line": (X[:, :1] * [1, 2], Y),
    "a plane": (X @ [[1, 0, 1], [0, 1, 1]], Y),
    "far and tiny": (X * 1e-6 + 5, Y),
    "huge": (X * 1e12, Y),
}


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("method", ["mesh", "graph"])
@pytest.mark.parametrize("name", AWKWARD)
@pytest.mark.filterwarnings("ignore:the samples cluster more tightly")
def test_awkward_rows_give_the_same_groups(estimator, method, name):
    rows, truth = AWKWARD[name]
    assert tells_the_blobs_apart(
        estimator(method=method, max_nodes=150).fit(rows, truth), rows, truth
    )


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("method", ["mesh", "graph"])
def test_a_far_outlier_and_very_few_rows_do_no_harm(estimator, method):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*far from all the data")
        model = estimator(method=method, max_nodes=300).fit(np.r_[X, [[1e7, 1e7]]], np.r_[Y, 1])
    assert tells_the_blobs_apart(model, X)
    assert np.isfinite(
        answer(estimator(method=method, max_nodes=300).fit(X[:4], Y[:4]), X[:4])
    ).all()


def test_many_columns_take_the_graph_or_are_reduced_for_the_mesh():
    rows = np.c_[X, np.random.default_rng(0).normal(0, 0.1, (90, 6))]
    assert isinstance(fw.WalkClassifier().fit(rows, Y).walk_, fw.GraphWalk)
    model = fw.WalkClassifier(method="mesh").fit(rows, Y)
    assert model.walk_.mesh.dim == 2 and model.score(rows, Y) == 1


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize(
    ("options", "rows", "message"),
    [
        ({"method": "grid"}, X, "unknown method"),
        ({"method": "graph", "prior": 1}, X, "no domain and no prior"),
        ({"domain": "lake.geojson"}, X, "Domain.read"),
        ({"domain": fw.Domain.box([0], [1])}, X, "2 columns, but the domain has 1"),
        ({"prior": 1, "prior_weight": 2}, X, "prior_weight"),
        ({}, np.ones_like(X), "same point"),
        ({}, np.where(X[5, 1] == X, np.nan, X), "row 5, column 1: Input X contains NaN"),
    ],
)
def test_bad_input_is_named(estimator, options, rows, message):
    with pytest.raises(fw.InputError, match=message):
        estimator(**options).fit(rows, Y)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_sparse_rows_are_taken_and_never_made_dense(estimator):
    entries = np.vstack([X, X]).ravel(), np.tile([5, 499_999], 180), 2 * np.arange(181)
    rows, y = sp.csr_array(entries, (180, 500_000)), np.tile(Y, 2)
    tracemalloc.start()
    try:
        assert tells_the_blobs_apart(estimator().fit(rows, y), rows[:90] * 1.001)
        assert tracemalloc.get_traced_memory()[1] < 8 * 90 * 500_000 / 5
    finally:
        tracemalloc.stop()
    with pytest.raises(fw.InputError, match="sparse rows need a graph"):
        estimator(method="mesh").fit(rows, y)
