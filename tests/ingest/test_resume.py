import itertools
import pickle

import numpy as np
import pytest

from bigembed.errors import Stopped
from bigembed.ingest import reading
from bigembed.ingest.importer import import_graph
from bigembed.runtime import executor
from bigembed.runtime.resources import Resources
from bigembed.runtime.session import open_job
from tests.ingest.support import assert_exact, bytes_of, source_of


def edges_of(name, lines):
    rng = np.random.default_rng(3)
    sources, targets = ([name(value) for value in end] for end in rng.integers(0, lines, (2, lines)).tolist())
    return sources, targets, rng.random(lines).astype(np.float32)


@pytest.mark.parametrize(("name", "tasks"), [(int, 1), ("n{}".format, 3)])
def test_an_import_stopped_again_and_again_gives_the_same_bytes(job, tmp_path, cramped, monkeypatch, name, tasks):
    monkeypatch.setattr(reading, "TASK_SECONDS", 0)
    edges = edges_of(name, 3500)
    options = {"parts": 3, "batch": 500, "directed": True, "part": {"long": True}}
    wanted = import_graph(job, source_of(*edges, **options))
    for attempt in itertools.count():
        resources = Resources(memory=f"{400 + attempt}MiB", workers=1 + (attempt + 1) % 3, quiet=True)
        try:
            with open_job(tmp_path / "graph", {}, resources) as resumed:
                stop_after(resumed, tasks)
                graph = import_graph(resumed, source_of(*edges, **options))
                assert bytes_of(graph) == bytes_of(wanted)
                assert graph.summary == wanted.summary
                break
        except Stopped:
            assert attempt < 500
    assert attempt > 10


def stop_after(job, records):
    count, record = itertools.count(1), job.manifest.record

    def counted(*args):
        record(*args)
        if next(count) >= records:
            job.stop.set()

    job.manifest.record = counted


@pytest.mark.parametrize("driver_only", [False, True])
def test_a_long_part_is_opened_once_for_all_of_its_tasks(job, monkeypatch, driver_only):
    monkeypatch.setattr(reading, "TASK_SECONDS", 0)
    edges = edges_of(int, 200)
    source = source_of(*edges, parts=5, batch=7, part={"long": True, "driver_only": driver_only})
    assert_exact(import_graph(job, source), *edges)
    assert [part.opened for part in source.parts] == [1] * 5


@pytest.mark.parametrize("name", [lambda value: 3 * value, "n{}".format])
def test_every_task_can_be_sent_to_a_worker(job, cramped, monkeypatch, name):
    execute = executor.execute
    monkeypatch.setattr(executor, "execute", lambda task, *rest: execute(pickle.loads(pickle.dumps(task)), *rest))
    edges = edges_of(name, 3000)
    assert_exact(import_graph(job, source_of(*edges, parts=2)), *edges)
