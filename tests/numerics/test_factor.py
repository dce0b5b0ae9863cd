import pickle
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.sparse as sp
from reference import grid, reflected_gaussian, worst
from threadpoolctl import threadpool_info, threadpool_limits

import femwalk as fw
from femwalk.numerics.linear import factor, system
from femwalk.numerics.linear.triangle import Triangle


@pytest.fixture
def factored(monkeypatch):
    """The sizes of the matrices that rslab has been given."""
    sizes, made = [], vars(factor)["_by_rslab"]
    monkeypatch.setattr(factor, "_by_rslab", lambda A, *a: sizes.append(A.shape[0]) or made(A, *a))
    return sizes


def test_each_hundredfold_span_takes_one_factor_whatever_the_sources(square, factored):
    sources = np.random.default_rng(0).random((70, 2))
    fw.Walk(square).transition(sources, [0.003, 0.03, 0.3, 0.31, 3])
    assert len(factored) == 2


def test_a_factor_serves_later_calls_at_nearby_times(square, factored):
    walk = fw.Walk(square)
    walk.transition([0.5, 0.5], 0.01)
    walk.transition([0.2, 0.5], 0.015)
    walk.kernel([[0.1, 0.1]], t=0.008)
    assert len(factored) == 1


def test_the_cache_keeps_to_its_budget(square, factored, monkeypatch):
    monkeypatch.setattr(system, "CACHE_BYTES", 1)
    walk = fw.Walk(square)
    for t in (0.002, 20, 20, 0.002):
        walk.transition([0.5, 0.5], t)
    assert len(factored) == 3


def refuses(matrix, **_):
    raise RuntimeError("zero pivot")


def errs(matrix, **_):
    return SimpleNamespace(solve_many=lambda b: b / matrix.diagonal()[:, None], factor_nnz=1)


@pytest.mark.parametrize("broken", [refuses, errs])
def test_superlu_takes_over_from_a_broken_factoriser(square, monkeypatch, broken):
    monkeypatch.setattr(factor.Analysis, "factored", lambda _, matrix, *__: broken(matrix))
    got = fw.Walk(square).transition([0.3, 0.4], 0.03).phi.values
    assert worst(got, reflected_gaussian(square.points, np.array([0.3, 0.4]), 0.03)) < 0.01


def test_a_used_walk_pickles_and_serves_threads(square):
    walk = fw.Walk(square, lambda x: 1 + x[:, 0])
    times = [0.01, 0.1, 1, 10] * 2
    expected = walk.transition([0.3, 0.4], times).phi.values
    copy = pickle.loads(pickle.dumps(walk))
    with ThreadPoolExecutor(4) as pool:
        got = list(pool.map(lambda t: copy.transition([0.3, 0.4], t).phi.values, times))
    assert worst(np.array(got), expected) < 2e-6


def test_threads_leave_blas_as_they_found_it(square):
    walk = fw.Walk(square)
    with threadpool_limits(2), ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda t: walk.transition([0.3, 0.4], t), np.linspace(0.1, 0.2, 16)))
        assert {each["num_threads"] for each in threadpool_info()} == {2}


@pytest.mark.parametrize("broken", [None, refuses, errs])
@pytest.mark.parametrize("dim", [2, 3])
def test_a_triangle_in_another_order_solves_the_whole_matrix(monkeypatch, broken, dim):
    rng = np.random.default_rng(0)
    walk = fw.Walk(fw.Mesh(*grid(dim, 6)), lambda x: 1 + 9 * x[:, 0])
    matrix = sp.csr_array(walk.mass_matrix + walk.stiffness_matrix)
    if broken:
        monkeypatch.setattr(factor.rslab, "ldlt", broken)
    half = Triangle.of(matrix, rng.permutation(size := matrix.shape[0]))
    loads = rng.random((11, size))
    found = factor.Factor(half, loads[0], bulky=dim == 3).solve(loads)
    np.testing.assert_allclose(found, np.linalg.solve(matrix.toarray(), loads.T).T, rtol=1e-10)


def test_a_large_walk_is_factored_from_its_triangle(square, monkeypatch):
    halves, of = [], Triangle.of
    monkeypatch.setattr(Triangle, "of", lambda *given: halves.append(1) or of(*given))
    for name in ("HEAVY", "ANALYSED", "CACHED_NODES"):
        monkeypatch.setattr(system, name, 0)
    got = fw.Walk(square).transition([0.3, 0.4], 0.03, solver="chebyshev").phi.values
    assert halves
    assert worst(got, reflected_gaussian(square.points, np.array([0.3, 0.4]), 0.03)) < 0.01
