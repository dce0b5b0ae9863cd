import numpy as np
import pytest
from scipy.stats import spearmanr
from sklearn.datasets import make_blobs, make_circles, make_swiss_roll
from sklearn.metrics import adjusted_rand_score

import femwalk as fw

RANDOM = np.random.default_rng(0)


def agreement(a, b):
    return abs(spearmanr(a, b)[0])


@pytest.mark.parametrize("noise", [0, 0.4])
def test_a_swiss_roll_unrolls_with_new_points_too(noise):
    rows, along = make_swiss_roll(2500, noise=noise, random_state=0)
    model = fw.DiffusionMap().fit(rows[:2000])
    assert agreement(model.embedding_[:, 0], along[:2000]) > 0.99
    assert agreement(model.transform(rows[2000:])[:, 0], along[2000:]) > 0.99


def test_the_map_on_a_graph_is_that_of_its_matrix():
    rows = RANDOM.normal(size=(80, 5))
    model = fw.DiffusionMap(3, t=2).fit(rows)
    steps = model.walk_.matrix.toarray()
    np.testing.assert_allclose(model.eigenvalues_, np.sort(np.linalg.eigvals(steps).real)[:-5:-1])
    np.testing.assert_allclose(steps @ model.embedding_, model.eigenvalues_[1:] * model.embedding_)
    squares = model.walk_.stationary @ model.embedding_**2
    np.testing.assert_allclose(squares, model.eigenvalues_[1:] ** 4)


def test_a_prior_alone_has_a_map_whose_overtones_can_be_dropped():
    strip, points = fw.Domain.box([0, 0], [3.5, 1]).mesh(0.05), RANDOM.random((50, 2)) * [3.5, 1]
    for drop, waves in ((False, [2 / 3.5, 0]), (True, [0, 1])):
        model = fw.DiffusionMap(t=0.1, drop_repeats=drop, domain=strip, prior=1.0).fit()
        waves = np.pi * np.array(waves)
        exact = np.sqrt(2) * np.exp(-0.1 * waves @ waves) * np.cos(points @ waves)
        np.testing.assert_allclose(np.abs(model.transform(points)[:, 1]), np.abs(exact), atol=0.01)


def test_a_gaussian_prior_needs_no_domain_and_maps_to_a_straight_line():
    model = fw.DiffusionMap(1, method="mesh", prior=fw.Gaussians([[3.0]], 4.0)).fit()
    x = np.linspace(0, 6, 20)[:, None]
    assert abs(np.corrcoef(model.transform(x)[:, 0], x[:, 0])[0, 1]) > 0.9999


@pytest.mark.parametrize("method", ["mesh", "graph"])
def test_a_few_outliers_take_over_neither_the_map_nor_the_clusters(method):
    band = RANDOM.random((600, 2)) * [6, 1]
    outliers = [[-4, 5], [9, -4], [9.1, -4], [3, 7], [3, 7.1], [3.1, 7]]
    found = fw.DiffusionMap(method=method, max_nodes=2000).fit_transform(np.r_[band, outliers])[
        :600
    ]
    assert agreement(found[:, 0], band[:, 0]) > 0.99
    assert (
        fw.WalkClustering(method=method, max_nodes=2000)
        .fit(np.r_[band, band + np.array([0, 2]), outliers])
        .n_clusters_
        == 2
    )


@pytest.mark.parametrize(("count", "dim"), [(1, 2), (1, 8), (3, 1), (5, 2), (25, 30)])
def test_separate_clusters_are_counted_and_new_points_join_them(count, dim, one_bandwidth):
    centres = 14 * np.eye(count, dim) if dim >= count else 9 * np.c_[:count] ** np.r_[1, 0.5][:dim]
    rows, truth = make_blobs(120 * count, centers=centres, random_state=1)
    model = fw.WalkClustering().fit(rows[::2])
    assert model.n_clusters_ == count
    assert adjusted_rand_score(model.predict(rows), truth) > 0.99


def test_rings_are_clusters_and_a_given_number_is_kept():
    rows, truth = make_circles(500, noise=0.04, factor=0.5, random_state=0)
    assert adjusted_rand_score(fw.WalkClustering().fit_predict(rows), truth) == 1
    sizes = np.bincount(fw.WalkClustering(4, method="graph").fit_predict(rows))
    assert len(sizes) == 4 and (np.diff(sizes) <= 0).all() and sizes.min() > 20


def test_the_heat_kernel_is_gaussian_far_from_walls_and_positive_on_a_graph():
    walk, x = fw.Walk(fw.Domain.box([-5], [5]).mesh(0.01), 4.0), np.c_[-1:1:7j]
    np.testing.assert_allclose(
        fw.HeatKernel(walk, 4)(x, x[:2]), np.exp(-((x - x[:2].T) ** 2)), atol=1e-4
    )
    rows = RANDOM.normal(size=(60, 5))
    gram = fw.HeatKernel(fw.GraphWalk.from_points(rows[:50]), 1.5)(rows, rows)
    np.testing.assert_allclose(gram.diagonal(), 1)
    assert np.linalg.eigvalsh(gram).min() > -1e-12


@pytest.mark.parametrize("sizes", [[1500, 100, 100, 20], [1500] + [14] * 25, [30] * 110])
def test_small_separate_groups_are_clusters_of_their_own(sizes):
    rows, truth = make_blobs(sizes, 10, center_box=(-30, 30), random_state=0)
    for count in ("auto", len(sizes)):
        assert adjusted_rand_score(fw.WalkClustering(count).fit_predict(rows), truth) == 1


def test_groups_that_overlap_are_found_with_their_runners_up_and_memberships():
    """Two normal clouds, 3.6 deviations apart: Bayes's rule errs on 3.6% of the rows."""
    random, truth = np.random.default_rng(1), np.arange(800) % 2
    rows = random.normal(size=(800, 12)) + 3.6 / np.sqrt(12) * truth[:, None]
    model = fw.WalkClustering().fit(rows)
    (best, score), *others = model.counts_.items()
    assert model.n_clusters_ == best == 2 and score > 1 > max(each for _, each in others)
    assert abs((model.labels_ == truth).mean() - 0.5) > 0.44
    np.testing.assert_allclose(model.memberships_.sum(axis=1), 1)
    np.testing.assert_array_equal(model.memberships(rows).argmax(axis=1), model.labels_)
    border = np.abs(rows.sum(axis=1) / np.sqrt(12) - 1.8) < 0.3
    sure = model.memberships_.max(axis=1)
    assert sure[border].mean() < 0.85 and sure[~border].mean() > 0.9


@pytest.mark.parametrize("dim", [2, 5, 20])
@pytest.mark.parametrize("kind", ["normal", "random"])
def test_one_blob_or_an_even_cloud_is_one_cluster(kind, dim):
    rows = getattr(np.random.default_rng(dim), kind)(size=(500, dim)) * np.r_[2, [1] * (dim - 1)]
    assert fw.WalkClustering(method="graph").fit(rows).n_clusters_ == 1


@pytest.mark.parametrize("gap", [0.02, 0.08])
def test_a_gap_in_a_noisy_curve_is_bridged(gap):
    random = np.random.default_rng(0)
    along = random.uniform(0, 1 - gap, 800)
    along += gap * (along > 0.4)
    waves = np.sin(along[:, None] * random.uniform(1, 5, 20) + random.uniform(0, 6, 20))
    first = fw.DiffusionMap(1).fit_transform(waves + random.normal(0, 0.01, waves.shape))[:, 0]
    assert agreement(first, along) > 0.99 and np.diff(np.sort(first)).max() < 0.1 * np.ptp(first)


@pytest.mark.parametrize("epsilon", [1e-4, 3e-4])
def test_a_map_that_the_users_epsilon_collapses_warns(epsilon):
    turns = np.random.default_rng(0).uniform(0, 2 * np.pi, 500)
    with pytest.warns(fw.FemwalkWarning, match="Raise neighbors or epsilon"):
        fw.DiffusionMap(epsilon=epsilon).fit(np.c_[np.cos(turns), np.sin(turns)])


def test_links_that_are_too_faint_for_any_map_name_the_cure():
    turns = np.random.default_rng(1).random(500) * 2 * np.pi
    with pytest.raises(fw.InputError, match=r"too faint.*Raise neighbors or epsilon"):
        fw.DiffusionMap(epsilon=1e-4).fit(np.c_[np.cos(turns), np.sin(turns)])
