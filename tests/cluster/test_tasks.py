"""The executor, with small tasks that tell where and how they ran."""

import errno
import logging
import os
import threading
import time

import dask.config
import numpy as np
import pytest
from dask.utils import key_split
from distributed import get_worker
from distributed.worker import thread_state
from threadpoolctl import threadpool_info

from bench.processes import wait_until
from bigembed.errors import DivergedError, OptionError, ResourceError, Stopped
from bigembed.runtime.column import Column
from bigembed.runtime.task import Task
from bigembed.units import GIB


def visit(context, seconds=0.05):
    began = time.time()
    time.sleep(seconds)
    facts = {"threads": context.threads, "blas": {pool["num_threads"] for pool in threadpool_info()} == {1}}
    return {"worker": get_worker().name, "began": began, "ended": time.time(), "key": thread_state.key, **facts}


def produce(context):
    return get_worker().name, context.write(np.arange(1000))


def fail(context, error):
    context.write(np.arange(10))
    raise error


def spin(context, folder):
    (folder / "began").touch()
    try:
        while True:
            context.check()
            time.sleep(0.01)
    finally:
        (folder / "ended").touch()


def most_at_once(visits):
    return max(
        sum(one["worker"] == other["worker"] and one["began"] <= other["began"] < one["ended"] for one in visits)
        for other in visits
    )


def test_a_heavy_task_has_its_worker_alone_and_light_ones_share_it(cluster):
    with cluster.job() as job:
        heavy = job.run("heavy work", [Task(visit) for _ in range(8)])
        light = job.run("light", [Task(visit, 0.2) for _ in range(4)], at_once=2)
    assert {each["worker"] for each in heavy} == set(cluster.names)
    assert (most_at_once(heavy), most_at_once(light)) == (1, 2)
    assert {each["threads"] for each in heavy} == {2}
    assert {each["threads"] for each in light} == {1}
    assert all(each["blas"] for each in heavy)
    assert {key_split(each["key"]) for each in heavy} == {"bigembed-heavy-work"}


def test_a_task_follows_its_input(cluster):
    with cluster.job() as job:
        made = job.run("make", [Task(produce), Task(produce)])[::-1]
        used = job.run("use", [Task(visit, reads=column) for _, column in made])
    assert [each["worker"] for each in used] == [worker for worker, _ in made]
    assert used[0]["worker"] != used[1]["worker"]


def test_only_a_worker_on_another_machine_syncs_its_files(cluster, monkeypatch):
    with cluster.job() as job:
        assert not job.call("near", lambda context: context.durable)
        monkeypatch.setattr("bigembed.runtime.cluster.this_machine", lambda: ("elsewhere", 0.0))
        assert job.call("far", lambda context: context.durable)


def test_arguments_may_be_closures_and_columns_in_memory(cluster):
    factor, column = 3, Column.of(np.arange(5))
    with cluster.job() as job:
        result = job.call("scale", lambda context, given: context.write(given.read() * factor), column)
        assert result.read().tolist() == [0, 3, 6, 9, 12]
        with pytest.raises(OptionError, match="cannot be sent to the workers"):
            job.call("lock", visit, threading.Lock())


def test_the_budget_stays_under_dasks_thresholds(cluster):
    for asked, budget in ((None, int(2 * GIB * 0.7)), ("8GiB", int(2 * GIB * 0.7)), ("1GiB", GIB)):
        with cluster.job(memory=asked, workers=1) as job:
            assert (job.executor.memory, job.workers, job.threads) == (budget, 2, 1)


@pytest.mark.parametrize("error", [DivergedError("it diverged"), PermissionError(errno.EACCES, "Denied", "a/file")])
def test_an_error_in_a_task_arrives_as_it_was_raised(cluster, error):
    with cluster.job() as job:
        with pytest.raises(type(error)) as caught:
            job.call("fail", fail, error)
        assert str(caught.value) == str(error)
        assert not list(job.manifest.data.glob("*.blob"))
    assert cluster.client.status == "running"


def test_a_file_that_only_the_driver_sees_is_named_with_the_worker(cluster, tmp_path):
    def read(context):
        raise FileNotFoundError(errno.ENOENT, "No such file", str(tmp_path))

    with cluster.job() as job, pytest.raises(ResourceError, match=rf"worker w\d+ .* cannot see {tmp_path}"):
        job.call("read", read)


def test_a_stop_reaches_running_tasks_and_spares_the_workers(cluster, tmp_path):
    names = cluster.names
    with pytest.raises(Stopped, match="Progress is saved"), cluster.job(tmp_path / "out") as job:
        threading.Thread(target=lambda: (wait_until((tmp_path / "began").exists), job.stop.set())).start()
        job.call("spin", spin, tmp_path)
    wait_until((tmp_path / "ended").exists, 10)
    assert [cluster.on(name, lambda: get_worker().name) for name in names] == names


def test_a_hanging_task_is_overtaken_and_its_late_files_count_for_nothing(cluster, impatient, tmp_path):
    def hang_once(context):
        try:
            (tmp_path / "first").touch(exist_ok=False)
        except FileExistsError:
            return context.write(np.ones(10))
        wait_until((tmp_path / "wake").exists)
        context.stopping = None
        late = context.write(np.zeros(10))
        (tmp_path / "written").touch()
        return late

    with cluster.job() as job:
        column, _ = job.run("race", [Task(hang_once), Task(visit)])
        others = job.run("meanwhile", [Task(visit) for _ in range(4)])
        assert len({each["worker"] for each in others}) == 1
        (tmp_path / "wake").touch()
        wait_until((tmp_path / "written").exists)
        wait_until(lambda: len({each["worker"] for each in job.run("both", [Task(visit), Task(visit)])}) == 2)
        assert column.read().tolist() == [1] * 10
        assert [str(path) for path in job.manifest.data.glob("*.blob")] == [column.pieces[0].path]


def test_workers_that_join_are_checked_and_then_used(cluster, caplog):
    with cluster.job() as job, caplog.at_level(logging.WARNING, "bigembed"):
        fit, small = cluster.add(threads=1), cluster.add(memory="1GiB")
        visits, deadline = [], time.monotonic() + 120
        while time.monotonic() < deadline:
            refused = "left out" in caplog.text
            visits += job.run("visit", [Task(visit, 0.2) for _ in range(4)])
            if refused and fit in {each["worker"] for each in visits}:
                break
    assert {each["threads"] for each in visits if each["worker"] == fit} == {1}
    assert small not in {each["worker"] for each in visits}
    assert f"worker {small} " in caplog.text
    assert "Raise its --memory-limit" in caplog.text


def test_a_worker_with_another_version_is_named(cluster):
    def set_version(version):
        from bigembed.runtime import remote

        before, remote.VERSION = remote.VERSION, version
        return before

    odd = cluster.names[1]
    version = cluster.on(odd, set_version, "0.0.0")
    try:
        with pytest.raises(ResourceError, match=rf"worker {odd} .* has bigembed 0\.0\.0"), cluster.job():
            pass
    finally:
        cluster.on(odd, set_version, version)


def test_a_worker_that_does_not_share_the_folder_is_named(cluster, tmp_path):
    # The same path, but each process finds its own working directory there.
    odd, here = cluster.names[0], os.getcwd()  # noqa: PTH109
    work_dir = f"/proc/self/cwd/{os.path.relpath(tmp_path / 'work')}"
    (deep := tmp_path.joinpath(*"abcdefghijkl")).mkdir(parents=True)
    cluster.on(odd, os.chdir, str(deep))
    try:
        with pytest.raises(ResourceError, match=f"worker {odd} .* cannot work in"), cluster.job(work_dir=work_dir):
            pass
    finally:
        cluster.on(odd, os.chdir, here)


def test_a_task_that_kills_its_workers_fails_and_then_none_is_left(cluster, tmp_path):
    names = cluster.names
    with cluster.job(tmp_path / "out", worker_timeout="1s") as job:
        fragile = dask.config.set({"distributed.scheduler.allowed-failures": 1})
        with fragile, pytest.raises(ResourceError, match=r"2 workers died .* \(crash 0\)") as caught:
            job.call("crash", lambda context: os._exit(1))
        assert all(name in str(caught.value) for name in names)
        with pytest.raises(ResourceError, match=r"no usable worker for 1\.0 s"):
            job.call("visit", visit)
    # The next job waits for its first worker.
    late = cluster.add()
    with cluster.job() as job:
        assert job.call("visit", visit)["worker"] == late
