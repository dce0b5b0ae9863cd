import numpy as np
import pandas as pd
import pytest
from scipy.linalg import expm
from sklearn.datasets import load_digits, make_blobs, make_moons

import femwalk as fw

X, TRUTH = make_blobs(60, 4, centers=3, cluster_std=4, random_state=2)
Y = np.where(np.arange(60) < 11, TRUTH, -1)
PAPER = {"t": 3, "readout": 1, "isolation": 0, "method": "graph"}


def backward(model):
    """P(start i | end k) at [i, k], for starts drawn from equilibrium, and the degrees."""
    weights = model.walk_.weights.toarray()
    degrees = weights.sum(axis=1)
    return expm(3 * (weights / degrees[:, None] - np.eye(60))).T, degrees


def test_weights_from_labels_give_the_posterior_among_the_labelled_rows():
    model = fw.WalkClassifier("labels", balanced=False, **PAPER).fit(X, Y)
    posterior, degrees = backward(model)
    votes = (posterior / degrees[:, None])[:11].T @ np.eye(3)[Y[:11]]
    np.testing.assert_allclose(
        model.predict_proba(X), votes / votes.sum(axis=1)[:, None], atol=1e-7
    )


def test_the_largest_average_margin_has_its_closed_form():
    model = fw.WalkClassifier("margin", balanced=True, **PAPER).fit(X, Y)
    posterior = backward(model)[0]
    best = np.argmax([posterior[:, c == Y].mean(axis=1) for c in range(3)], axis=0)
    np.testing.assert_allclose(model.predict_proba(X), posterior.T @ np.eye(3)[best], atol=1e-9)


def test_em_reaches_the_likelihood_of_plain_iteration():
    model = fw.WalkClassifier("em", balanced=False, **PAPER).fit(X, Y)
    posterior, weights = backward(model)[0][:, :11], np.full((60, 3), 1 / 3)
    for _ in range(500):
        joint = posterior * weights[:, Y[:11]]
        weights = joint / joint.sum(axis=0) @ np.eye(3)[Y[:11]]
        weights /= weights.sum(axis=1, keepdims=True)
    found = np.log(model.predict_proba(X)[np.arange(11), Y[:11]]).mean()
    assert found == pytest.approx(np.log(joint.sum(axis=0)).mean(), abs=0.01)


@pytest.mark.parametrize("weights", ["margin", "labels", "em"])
def test_one_label_a_class_finds_two_moons_and_new_points_on_them(weights, one_bandwidth):
    rows, truth = make_moons(900, noise=0.07, random_state=3)
    y = np.full(500, None)
    tips = [rows[:500, 0].argmin(), rows[:500, 0].argmax()]
    y[tips] = ["upper", "lower"]
    model, names = (
        fw.WalkClassifier(weights).fit(rows[:500], y),
        np.array(["upper", "lower"])[truth],
    )
    assert (model.transduction_ == names[:500]).mean() > 0.99
    assert model.score(rows[500:], names[500:]) > 0.99


def test_digits_are_learnt_from_the_first_of_each():
    rows, truth = load_digits(return_X_y=True)
    model = fw.WalkClassifier().fit(rows, np.where(np.arange(len(rows)) < 10, truth, -1))
    assert (model.transduction_ == truth).mean() > 0.8


def test_many_noisy_labels_come_near_the_bayes_rule_for_unequal_classes():
    random = np.random.default_rng(0)
    y = (random.random(6000) < 0.2).astype(int)
    rows = random.normal(size=(6000, 1)) + 1.5 * y[:, None]
    bayes = ((rows[:, 0] > 0.75 + np.log(4) / 1.5) == y)[1000:].mean()
    assert (
        fw.WalkClassifier(max_nodes=400).fit(rows[:1000], y[:1000]).score(rows[1000:], y[1000:])
        > bayes - 0.015
    )


@pytest.mark.parametrize(
    "spell",
    [
        lambda y: np.where(y < 0, np.nan, y),
        lambda y: [None if v < 0 else int(v) for v in y],
        lambda y: [-1 if v < 0 else "abc"[v] for v in y],
        lambda y: [np.nan if v < 0 else "abc"[v] for v in y],
        lambda y: pd.Series([None if v < 0 else "abc"[v] for v in y], dtype="string"),
        lambda y: pd.Series(y, dtype="Int64").mask(y < 0),
        lambda y: pd.Categorical.from_codes(y, list("abc")),
    ],
)
def test_every_mark_of_no_label_is_ignored(spell):
    plain, model = fw.WalkClassifier().fit(X, Y), fw.WalkClassifier().fit(X, spell(Y))
    np.testing.assert_array_equal(model.transduction_, model.classes_[plain.transduction_])
    assert model.score(X, spell(Y)) == (plain.predict(X) == Y)[:11].mean()


def test_minus_one_can_be_a_class():
    signs = np.where(TRUTH == 0, -1, 1)
    with pytest.warns(fw.FemwalkWarning, match="unlabelled=None"):
        fw.WalkClassifier().fit(X, signs)
    assert fw.WalkClassifier(unlabelled=None).fit(X, signs).classes_.tolist() == [-1, 1]


@pytest.mark.parametrize("weights", ["margin", "labels", "em"])
@pytest.mark.parametrize("on", ["graph", "mesh"])
def test_points_that_no_label_reaches_get_the_class_priors_and_a_warning(weights, on):
    rows = np.r_[0:1:40j, 5:6:40j][:, None]
    y = np.full(80, -1)
    y[[0, 30, 35, 39]] = [0, 1, 1, 1]
    pieces = fw.Domain.box([0], [1]) | fw.Domain.box([5], [6])
    model = fw.WalkClassifier(
        weights, method=on, domain=pieces.mesh(0.01) if on == "mesh" else None
    )
    with pytest.warns(fw.FemwalkWarning, match="no label reaches 40 of"):
        model.fit(rows, y)
    assert (model.transduction_[40:] == 1).all()
    with pytest.warns(fw.FemwalkWarning, match="no label reaches 2 of 3"):
        chances = model.predict_proba([[5.5], [900], [0.01]])
    np.testing.assert_allclose(chances[:2], [[0.25, 0.75]] * 2)
    assert chances[2, 0] > 0.5


def test_the_word_none_can_be_a_class():
    names = np.array(["None", "Mild", "Severe", None])[Y]
    assert fw.WalkClassifier().fit(X, names).classes_.tolist() == ["Mild", "None", "Severe"]


def test_classes_that_are_long_and_thin_get_a_metric_that_new_rows_and_the_walk_share():
    random, truth = np.random.default_rng(0), np.arange(900) % 3
    rows = random.normal(size=(900, 8)) * np.r_[0.35, 4, 4, [0.35] * 5]
    rows[:, 0] += 1.3 * truth
    y = np.where(np.arange(600) < 30, truth[:600], -1)
    plain, own = (fw.WalkClassifier(metric=m).fit(rows[:600], y) for m in ("euclidean", "auto"))
    assert own.score(rows[600:], truth[600:]) > plain.score(rows[600:], truth[600:]) + 0.02
    np.testing.assert_allclose(own.walk_.kernel(rows[:4], t=2), own.walk_.kernel(range(4), t=2))


def test_among_many_rows_a_few_choose_the_time(monkeypatch):
    rows, truth = make_moons(2400, noise=0.07, random_state=0)
    rows = np.c_[rows, np.random.default_rng(0).normal(0, 0.02, (2400, 3))]
    monkeypatch.setattr("femwalk.learn.classifier.TRIED", 600)
    model = fw.WalkClassifier().fit(rows, np.where(np.arange(2400) < 6, truth, -1))
    assert (model.transduction_ == truth).mean() > 0.99 and model.walk_.weights.shape[0] == 2400
    with pytest.raises(fw.InputError, match="unknown method"):
        fw.WalkClassifier(method="grid").fit(rows, truth)
