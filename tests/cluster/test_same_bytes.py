"""With --deterministic, a cluster gives the bytes of a local run, whatever happens to it."""

import itertools
import os
import signal
import time

import numpy as np
import pytest

import bigembed
from bench.processes import BIGEMBED, wait_until
from bigembed.errors import Stopped
from bigembed.runtime.job import PROCESS_BYTES, Job
from bigembed.settings import flag
from bigembed.units import MIB
from tests.cluster.conftest import OPTIONS
from tools.planted import Planted


def booby_trap(folder, action):
    """In a worker: `action(context, folder)` when its third state has written one of its two shards."""
    from distributed.worker import thread_state

    from bigembed.runtime.task import Context

    write, count = Context.write, itertools.count()

    def trapped(context, *args, **options):
        if "-train-" in getattr(thread_state, "key", "") and next(count) == 5:
            Context.write = write
            (folder / "sprung").touch()
            action(context, folder)
        return write(context, *args, **options)

    Context.write = trapped


def die(context, folder):
    os.kill(os.getpid(), signal.SIGKILL)


def freeze_then_scribble(context, folder):
    os.kill(os.getpid(), signal.SIGSTOP)
    context.stopping = None
    while True:
        context.write(np.full((750, 16), np.nan, np.float32))
        (folder / "scribbled").touch()
        time.sleep(0.005)


def wait_to_be_stopped(context, folder):
    try:
        wait_until(lambda: context.advance(0))
    except Stopped:
        (folder / "stopped").touch()
        raise


def embed(cluster, edges, out, **options):
    return bigembed.embed(edges, out, client=cluster.client, quiet=True, **OPTIONS, **options)


def before_each_run(monkeypatch, hook):
    run = Job.run

    def hooked(job, name, *args):
        hook(job, name)
        return run(job, name, *args)

    monkeypatch.setattr(Job, "run", hooked)


def test_an_undisturbed_run(cluster, edges, local_bytes, tmp_path, capsys):
    model = bigembed.embed(edges, tmp_path / "out.parquet", scheduler=cluster.address, **OPTIONS)
    assert model.vectors.tobytes() == local_bytes
    assert [path.name for path in tmp_path.iterdir()] == ["out.parquet"]
    assert "pairs" in capsys.readouterr().err


def test_a_budget_that_binds_gives_the_same_plan(cluster, tmp_path):
    Planted(40_000, 100_000).write_edges(tmp_path / "edges.tsv")
    options = {"deterministic": True, "memory": PROCESS_BYTES + 32 * MIB, "dim": 512, "samples_per_node": 5}
    local, remote = (
        bigembed.embed(tmp_path / "edges.tsv", tmp_path / name, quiet=True, smooth=1, **options, **where)
        for name, where in (("local.zarr", {}), ("remote.zarr", {"client": cluster.client}))
    )
    assert local.info["settings"]["partitions"] > 1
    assert np.array_equal(remote.vectors, local.vectors)


def test_a_dask_frame_that_lives_on_the_cluster(cluster, edges, local_bytes):
    import dask.dataframe

    with cluster.client.as_current():
        frame = dask.dataframe.read_csv(edges / "*.tsv", sep="\t", names=["source", "target"]).persist()
        assert embed(cluster, frame, None).vectors.tobytes() == local_bytes


def test_a_worker_is_killed_in_the_middle_of_a_state(cluster, edges, local_bytes, tmp_path):
    victim = cluster.names[0]
    cluster.on(victim, booby_trap, tmp_path, die)
    assert embed(cluster, edges, tmp_path / "out.zarr").vectors.tobytes() == local_bytes
    assert cluster.started[victim].poll() == -signal.SIGKILL


def test_a_dropped_worker_keeps_writing(cluster, impatient, edges, local_bytes, tmp_path, monkeypatch):
    victim = cluster.names[0]
    address, runs_beside_it = cluster.addresses[victim], []

    async def drop(dask_scheduler):
        await dask_scheduler.remove_worker(address, stimulus_id="test")

    def hook(job, name):
        if (tmp_path / "sprung").exists() and not runs_beside_it:  # its state has been trained elsewhere
            cluster.client.run_on_scheduler(drop)
            cluster.started[victim].send_signal(signal.SIGCONT)
            wait_until((tmp_path / "scribbled").exists)
        if (tmp_path / "scribbled").exists():
            runs_beside_it.append(name)

    cluster.on(victim, booby_trap, tmp_path, freeze_then_scribble)
    before_each_run(monkeypatch, hook)
    try:
        model = embed(cluster, edges, tmp_path / "out.zarr", checkpoint_every=0)
    finally:
        cluster.kill(victim)
    assert {"train", "product", "order"} <= set(runs_beside_it)
    assert model.vectors.tobytes() == local_bytes
    assert not (tmp_path / "out.zarr.work").exists()


def test_the_driver_is_killed_and_the_job_resumes_without_the_cluster(cluster, edges, local_bytes, tmp_path):
    out = tmp_path / "out.zarr"
    flags = [word for name, value in OPTIONS.items() for word in (flag(name), value) if word is not True]
    cluster.on(cluster.names[0], booby_trap, tmp_path, wait_to_be_stopped)
    where = ["--scheduler", cluster.file, "--checkpoint-every", "0s"]
    cluster.start("driver", [*BIGEMBED, "embed", edges, "-o", out, *flags, *where])
    wait_until((tmp_path / "sprung").exists)
    cluster.kill("driver")
    wait_until((tmp_path / "stopped").exists, 10)
    assert bigembed.info(out)["progress"]["stage"].startswith("train")
    model = bigembed.embed(edges, out, quiet=True, **OPTIONS)
    assert model.run["resumed"]
    assert model.vectors.tobytes() == local_bytes


def test_a_local_job_resumes_on_the_cluster(cluster, edges, local_bytes, tmp_path, monkeypatch):
    trainings = itertools.count()
    with monkeypatch.context() as patch, pytest.raises(Stopped):
        before_each_run(patch, lambda job, name: name == "train" and next(trainings) == 2 and job.stop.set())
        bigembed.embed(edges, tmp_path / "out.zarr", quiet=True, **OPTIONS)
    model = embed(cluster, edges, tmp_path / "out.zarr")
    assert model.run["resumed"]
    assert model.vectors.tobytes() == local_bytes
