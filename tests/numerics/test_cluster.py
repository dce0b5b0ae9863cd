import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, WorkerPlugin
from reference import grid

import femwalk as fw
from femwalk.cli.main import main
from femwalk.front import unwrap

SOURCES = np.random.default_rng(0).uniform(0.1, 0.9, (100, 2))


@pytest.fixture(scope="module")
def client():
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}, silence_logs=50,
    )  # fmt: skip
    with cluster, Client(cluster, set_as_default=False) as client:
        yield client


def test_each_worker_factors_once_and_the_answer_is_that_of_one_machine(square, client):
    def count_factors(dask_worker):
        from femwalk.numerics.linear import system

        def counting(*arguments, plain=system.Factor):
            dask_worker.factors += 1
            return plain(*arguments)

        dask_worker.factors, system.Factor = 0, counting

    client.run(count_factors)
    walk = fw.Walk(square, lambda x: 1 + 5 * x[:, 0])
    found = walk.transition(SOURCES, [0.02, 0.1], client=client).phi.values
    assert not unwrap(walk).discrete.system.cached_steps()
    assert list(client.run(lambda dask_worker: dask_worker.factors).values()) == [1, 1]
    np.testing.assert_allclose(found, walk.transition(SOURCES, [0.02, 0.1]).phi.values, atol=1e-5)
    kernel = walk.kernel(SOURCES, t=0.02, client=client)
    np.testing.assert_allclose(kernel, walk.kernel(SOURCES, t=0.02), atol=1e-5)
    assert "femwalk" not in str(client.run(lambda dask_worker: list(dask_worker.plugins)))


@pytest.mark.parametrize("count", [2000, 270_000])
def test_a_dask_table_gives_the_density_of_its_rows(client, count):
    mesh, random = fw.Mesh(*grid(2, 12)), np.random.default_rng(0)
    rows = pd.DataFrame(random.beta(2, 4, (count, 3)), columns=["x", "y", "w"])
    rows.loc[7, "x"] = 5
    table = dd.from_pandas(rows, npartitions=5)
    with pytest.warns(fw.FemwalkWarning, match=rf"1 of {count:,} samples are outside.*\(5, "):
        expected = fw.Samples(rows[["x", "y"]], rows["w"], adaptive=count < 1e4).on(mesh).values
        for where in (client, None)[: 1 + (count < 1e4)]:
            found = fw.Samples(table, "w", adaptive=count < 1e4, client=where).on(mesh).values
            np.testing.assert_allclose(found, expected, atol=1e-6 * expected.max())


def test_the_command_line_takes_a_scheduler(square, client, tmp_path, capsys, no_pictures):
    square.save(tmp_path / "square.vtu")
    command = ["walk", str(tmp_path / "square.vtu"), "--source", "0.3,0.3", "--source", "0.6,0.5"]
    command += ["--time", "0.01", "-o", str(tmp_path / "out"), "--scheduler"]
    before = client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)
    assert main([*command, client.scheduler.address]) == 0
    assert client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks) >= before + 2
    assert fw.load(tmp_path / "out").phi([0.6, 0.5])[1] == pytest.approx(1 / 0.04 / np.pi, rel=0.02)
    assert main([*command, "nonsense://"]) == 2
    assert "no Dask scheduler answers" in capsys.readouterr().err
    with pytest.raises(fw.InputError, match="must be a dask"):
        fw.Walk(square).transition([0.5, 0.5], 0.1, client=client.scheduler.address)


def test_the_answer_survives_a_worker_that_is_stopped_in_mid_run(square, client):
    """It comes last, as it leaves its mark on the cluster."""

    class Fuse(WorkerPlugin):
        """Ends the first worker as it begins its second task."""

        begun = 0

        def setup(self, worker):
            self.lit = worker.address == victim

        def transition(self, key, start, finish, **_):
            self.begun += finish == "executing"
            if self.lit and self.begun == 2:
                import os

                os._exit(1)

    victim, walk = min(client.nthreads()), fw.Walk(square)
    client.register_plugin(Fuse())
    sources = np.tile(SOURCES, (2, 1))
    found = walk.transition(sources, 0.02, client=client).phi.values
    assert victim not in client.nthreads()
    np.testing.assert_allclose(found, walk.transition(sources, 0.02).phi.values, atol=1e-4)
