import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.linalg import expm
from scipy.spatial.distance import cdist

import femwalk as fw

GraphWalk = fw.GraphWalk
POINTS = np.random.default_rng(0).normal(size=(50, 4))
DISTANCES = cdist(POINTS, POINTS)
OFF = 1 - np.eye(50)


def steps(weights):
    return weights / weights.sum(axis=1, keepdims=True)


def ring(size):
    one_way = sp.csr_array((np.ones(size), (np.arange(size), (np.arange(size) + 1) % size)))
    return one_way + one_way.T


def test_a_full_graph_has_the_weights_of_equation_1_with_alpha_and_a_chance_of_staying():
    walk = GraphWalk.from_points(POINTS, neighbors=None, epsilon=2, g=np.sqrt, alpha=0.5, stay=0.3)
    weights = np.exp(-np.sqrt(DISTANCES) / 2) * OFF
    weights /= np.sqrt(np.outer(weights.sum(axis=1), weights.sum(axis=1)))
    np.testing.assert_allclose(walk.weights.toarray(), weights, atol=1e-14)
    np.testing.assert_allclose(walk.matrix.toarray(), 0.3 * np.eye(50) + 0.7 * steps(weights))
    np.testing.assert_allclose(walk.stationary @ walk.matrix, walk.stationary)


@pytest.mark.parametrize("epsilon", ["local", "auto"])
@pytest.mark.parametrize("given", ["points", "distances", "sparse distances"])
def test_neighbour_graphs_link_the_nearest_either_way(epsilon, given):
    last = np.sort(DISTANCES, axis=1)[:, [5]]
    near = (last >= DISTANCES) * OFF
    if epsilon == "local":
        one_way = near * np.exp(-4 * DISTANCES**2 / last**2)
        expected = (one_way + one_way.T) / 2
    else:
        expected = np.maximum(near, near.T) * np.exp(-(DISTANCES**2) / np.median(last**2))
    X = {"points": POINTS + 1e6, "distances": DISTANCES}.get(given, sp.csr_array(DISTANCES * near))
    metric = "euclidean" if given == "points" else "precomputed"
    walk = GraphWalk.from_points(X, neighbors=5, epsilon=epsilon, metric=metric)
    np.testing.assert_allclose(walk.weights.toarray(), expected, atol=1e-8)


@pytest.mark.parametrize("t", [0, 3, 129, 1000])
@pytest.mark.parametrize("shape", ["ring", "two pieces"])
def test_powers_kernels_and_distances_are_those_of_the_dense_matrix(shape, t):
    weights = ring(40).toarray()
    if shape == "two pieces":
        weights = sp.block_diag([weights, np.exp(-(DISTANCES**2))]).toarray()
    walk, power = GraphWalk(weights), np.linalg.matrix_power(steps(weights), t)
    degrees = weights.sum(axis=1)
    np.testing.assert_allclose(walk.transition([7, 0], t), power[[7, 0]], atol=1e-12)
    np.testing.assert_allclose(walk.kernel(t=t), power / degrees, atol=1e-12)
    scaled = power / np.sqrt(degrees / degrees.sum())
    np.testing.assert_allclose(walk.distance(t=t), cdist(scaled, scaled), atol=2e-6)
    np.testing.assert_allclose(
        walk.distance([1, 2], [3], t=t), cdist(scaled[1:3], scaled[3:4]), atol=2e-6
    )
    mapped = walk.embedding(len(weights) - 1, t)
    np.testing.assert_allclose(cdist(mapped, mapped), cdist(scaled, scaled), atol=1e-7)


def test_the_heat_kernel_is_the_exponential_of_the_laplacian():
    weights = np.exp(-(DISTANCES**2) / 3)
    exact = expm(-40 * (np.diag(weights.sum(axis=1)) - weights))
    np.testing.assert_allclose(
        GraphWalk(weights).heat_kernel(40, [4, 2]), exact[[4, 2]], atol=1e-12
    )


def test_backward_probabilities_follow_bayes_and_fall_back_on_the_prior():
    weights = ring(12).toarray() + np.diag(np.arange(12.0))
    joint = np.linalg.matrix_power(steps(weights), 3)[[0, 2]] * [[0.25], [0.75]]
    with pytest.warns(fw.FemwalkWarning, match="no start reaches 3 of the 12"):
        got = GraphWalk(weights).posterior([0, 2], t=3, prior=[1, 3])
    np.testing.assert_allclose(got[:, :6], joint[:, :6] / joint[:, :6].sum(axis=0))
    np.testing.assert_allclose(got[:, 7], [0.25, 0.75])


def test_a_new_point_enters_by_one_step_and_a_known_one_is_its_node():
    walk = GraphWalk.from_points(POINTS, neighbors=None, epsilon=3.0)
    weights, new = np.exp(-(DISTANCES**2) / 3) * OFF, POINTS[:4] + 0.3
    entry = steps(np.exp(-cdist(new, POINTS, "sqeuclidean") / 3))
    kernel = np.linalg.matrix_power(steps(weights), 2) / weights.sum(axis=1)
    np.testing.assert_allclose(walk.kernel(new, POINTS, t=2), entry @ kernel)
    np.testing.assert_allclose(
        pickle.loads(pickle.dumps(walk)).kernel(new, t=2), entry @ kernel @ entry.T
    )


def test_repeated_rows_share_a_place_and_do_not_cut_the_graph():
    once, thrice = GraphWalk.from_points(POINTS), GraphWalk.from_points(np.tile(POINTS, (3, 1)))
    np.testing.assert_allclose(thrice.transition(57, 4), np.tile(once.transition(7, 4), 3) / 3)
    np.testing.assert_allclose(thrice.embedding(2), np.tile(once.embedding(2), (3, 1)), atol=1e-9)


def test_a_long_ring_and_a_cube_of_many_dimensions_have_their_repeated_eigenvalues():
    rates = 1 - np.cos(2 * np.pi * np.array([0, 1, 1, 2, 2]) / 5000)
    np.testing.assert_allclose(GraphWalk(ring(5000)).spectrum(5).eigenvalues, rates, rtol=1e-7)
    corners = np.arange(1024).repeat(10)
    cube = sp.csr_array((np.ones(10240), (corners, corners ^ np.tile(1 << np.arange(10), 1024))))
    expected = [0] + 10 * [0.2] + [0.4]
    np.testing.assert_allclose(GraphWalk(cube).spectrum(12).eigenvalues, expected, atol=1e-10)


def test_groups_that_are_all_but_cut_off_have_eigenvalues_of_one():
    points = np.random.default_rng(1).normal(size=(600, 2)) + np.arange(600)[:, None] % 3 * 9
    walk = GraphWalk.from_points(points, neighbors=None, epsilon=2.0)
    rates = walk.spectrum(4).eigenvalues
    assert rates[2] < 1e-8 < 0.1 < rates[3]
    assert 1 / rates[3] < walk.suggest_time() < 1e8


def test_a_path_has_the_product_of_its_steps():
    walk = GraphWalk(ring(9), stay=0.2)
    assert walk.path_probability([0, 1, 1, 2]) == pytest.approx(0.4 * 0.2 * 0.4)
    assert walk.path_probability([0, 1] * 2000, log=True) == pytest.approx(3999 * np.log(0.4))
    assert (walk.path_probability([0, 4]), walk.path_probability([3])) == (0, 1)


def test_a_lone_node_stays_with_a_warning():
    with pytest.warns(fw.FemwalkWarning, match="1 of the 3 nodes have no weights"):
        walk = GraphWalk([[0, 1, 0], [1, 0, 0], [0, 0, 0]])
    np.testing.assert_allclose(walk.transition(2, 5), [0, 0, 1])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: GraphWalk([[0, 1], [2, 0]]), r"symmetric, but W\[\d, \d\]"),
        (lambda: GraphWalk([[1, -1], [-1, 1]]), "row 0, column 1 is -1"),
        (lambda: GraphWalk(POINTS**2), "from_points"),
        (lambda: GraphWalk(ring(5), stay=1), "stay"),
        (lambda: GraphWalk(ring(5)).transition(5, 1), "from 0 to 4"),
        (lambda: GraphWalk(ring(5)).transition(0, 1.5), "whole number of steps"),
        (lambda: GraphWalk(ring(5)).transition(0, 1e12), "the limit"),
        (lambda: GraphWalk(ring(5)).kernel(POINTS, t=1), "given no points"),
        (lambda: GraphWalk.from_points(np.ones((5, 2))), "two distinct"),
        (lambda: GraphWalk.from_points([[0], [np.nan]]), "row 1, column 0"),
        (lambda: GraphWalk.from_points(POINTS, metric="far"), "metric 'far'"),
        (lambda: GraphWalk.from_points(POINTS).kernel(POINTS + 99, t=2), "too far"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(fw.InputError, match=message):
        call()
