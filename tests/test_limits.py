"""What is too much is refused before it starts, with its figure and the limit's name."""

import numpy as np
import pytest
import rslab
from reference import grid

import femwalk as fw
from femwalk.isolated import run_script

TIMES = np.linspace(1, 2, 1_000_000)
ROWS = np.random.default_rng(0).random((40_000, 2))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda walk: walk.survival([0.5, 0.5], TIMES), "1,000,000 times.*MEMORY_GB"),
        (lambda walk: walk.absorbed([0.5, 0.5], TIMES), "1,000,000 times.*MEMORY_GB"),
        (lambda walk: walk.evolve(1, TIMES), "1,000,000 times.*MEMORY_GB"),
        (
            lambda _: fw.GraphWalk.from_points(ROWS, neighbors=30_000),
            "30,000 neighbours.*MEMORY_GB",
        ),
        (lambda walk: walk.least_action_path([0, 0], [1, 1], steps=10**9), "steps.*MEMORY_GB"),
        (
            lambda walk: walk.transition([0.5, 0.5], 1, solver="bdf2", time_steps=10**12),
            "MAX_STEPS",
        ),
        (
            lambda walk: fw.Walk(walk.mesh).sample_paths([0.5, 0.5], 300, 200_000, steps=1),
            "ALL_MOVES",
        ),
    ],
)
def test_a_job_that_is_too_large_is_refused(square, monkeypatch, call, cause):
    monkeypatch.setenv("FEMWALK_MEMORY_GB", "16")
    with pytest.raises(fw.InputError, match=cause):
        call(fw.Walk(square, boundary="absorbing"))


def test_a_refusals_figure_is_not_rounded_to_its_limit(square, monkeypatch):
    with pytest.raises(fw.InputError, match=r"20,000,001 nodes; the limit is 20,000,000 \(FEMWALK"):
        fw.Walk(fw.Domain.box([0], [1]), max_nodes=20_000_001)
    monkeypatch.setenv("FEMWALK_MEMORY_GB", "6.4")
    with pytest.raises(fw.InputError, match=r"6\.4001 GB, and there are 6\.4 GB"):
        fw.Walk(square).least_action_path([0, 0], [1, 1], steps=100_001_500)


def test_a_reader_that_is_stopped_names_its_limit(tmp_path, monkeypatch):
    monkeypatch.setattr("femwalk.formats.meshes.sources.run_script", run_script)
    monkeypatch.setenv("FEMWALK_READ_TIMEOUT", "0.001")
    fw.Mesh(*grid(2, 1)).save(tmp_path / "a.vtk")
    with pytest.raises(fw.InputError, match="FEMWALK_READ_TIMEOUT"):
        fw.Mesh.read(tmp_path / "a.vtk")


@pytest.mark.parametrize("count", [3, 1])
def test_the_factoriser_has_as_many_threads_as_are_asked_for(square, monkeypatch, count):
    monkeypatch.setenv("OMP_NUM_THREADS", str(count))
    fw.Walk(square).transition([0.5, 0.5], 1, solver="chebyshev")
    assert rslab.threads() == count
