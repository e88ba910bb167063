import itertools
import os
from contextlib import contextmanager
from pathlib import Path

import dask.config
import pytest
from distributed import Client

import bigembed
from bench.processes import Processes, wait_until
from bigembed.runtime.resources import Resources
from bigembed.runtime.session import open_job
from tools.planted import Planted

# Workers import the tests' own task functions.
ENVIRONMENT = {"PYTHONPATH": os.pathsep.join([str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH", "")])}
OPTIONS = {"deterministic": True, "partitions": 4, "memory": "500MiB", "dim": 16, "samples_per_node": 200, "seed": 3}


class Cluster(Processes):
    """One scheduler for all tests. Each finds two workers of two threads, whatever the last one did to them."""

    def __init__(self, folder):
        super().__init__(folder, ENVIRONMENT)
        self.address = self.scheduler()
        self.client = Client(self.address, set_as_default=False)
        self._numbers = itertools.count()

    @property
    def addresses(self):
        return {facts["name"]: address for address, facts in self.client.scheduler_info(-1)["workers"].items()}

    @property
    def names(self):
        return [name for name, process in self.started.items() if name.startswith("w") and process.poll() is None]

    def add(self, *options, **sizes):
        name = f"w{next(self._numbers)}"
        self.worker(name, *options, **{"threads": 2, **sizes})
        return name

    def mend(self):
        for name in self.names[2:]:
            self.kill(name)
        for _ in range(2 - len(self.names)):
            self.add()
        wait_until(lambda: set(self.addresses) == set(self.names))

    def on(self, name, function, *args):
        return self.client.submit(function, *args, workers=[name], pure=False).result()

    @contextmanager
    def job(self, out=None, **options):
        with open_job(out, {}, Resources(client=self.client, quiet=True, **options)) as opened:
            yield opened


@pytest.fixture(scope="package")
def shared_cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster, cluster.client:
        yield cluster


@pytest.fixture
def cluster(shared_cluster):
    shared_cluster.mend()
    return shared_cluster


@pytest.fixture
def impatient():
    """A worker counts as stalled after two seconds."""
    with dask.config.set({"distributed.comm.timeouts.tcp": "2s"}):
        yield


@pytest.fixture(scope="package")
def edges(tmp_path_factory):
    """A folder of three parts."""
    folder = tmp_path_factory.mktemp("edges")
    Planted(3000, 20_000).write_edges(folder / "all")
    lines = (folder / "all").read_text().splitlines(keepends=True)
    (folder / "all").unlink()
    for part in range(3):
        (folder / f"part-{part}.tsv").write_text("".join(lines[part::3]))
    return folder


@pytest.fixture(scope="package")
def local_bytes(edges):
    return bigembed.embed(edges, quiet=True, **OPTIONS).vectors.tobytes()
