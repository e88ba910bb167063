"""Stores of every released format keep opening. Never make these files again: add a folder for a new version."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import bigembed
from bigembed.version import FORMAT_VERSION
from tests.graphs import edge_weights, purity

FIXTURES = Path(__file__).parent / "fixtures"
# The job that made the model, and that the checkpoint is halfway through.
SETTINGS = {"dim": 8, "samples_per_node": 300, "partitions": 4, "directed": True, "deterministic": True, "quiet": True}


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def folder(request, tmp_path):
    return shutil.copytree(FIXTURES / f"format-{request.param}", tmp_path / "copy")


def listed(folder):
    rows = (line.split() for line in (folder / "edges.tsv").read_text().splitlines())
    return {(source, target): float(weight) for source, target, weight in rows}


def groups(model):
    return np.array([name[0] for name in model.ids])


def test_the_graph_opens_whole(folder):
    model = bigembed.embed(folder / "graph.zarr", folder / "new.zarr", **SETTINGS)
    assert edge_weights(bigembed.open(folder / "model.zarr").contents.graph) == listed(folder)
    assert model.info["edges"] == len(listed(folder)) and purity(model.vectors, groups(model)) > 0.9


def test_the_model_opens_whole(folder):
    model = bigembed.open(folder / "model.zarr")
    assert model.ids.tolist() == sorted({name for edge in listed(folder) for name in edge})
    assert np.array_equal(model.vectors, np.load(folder / "vectors.npy"))
    assert "new" in bigembed.update(model, [("new", "a0", 1.0)], quiet=True)


def test_the_checkpoint_resumes_where_it_stopped(folder, monkeypatch):
    assert bigembed.info(folder / "unfinished.zarr")["progress"]["stage"].startswith("train")
    for finished in ("bigembed.ingest.importer._import", "bigembed.engine.start.random_table"):
        monkeypatch.setattr(finished, None)
    model = bigembed.embed(folder / "edges.tsv", folder / "unfinished.zarr", **SETTINGS)
    np.testing.assert_allclose(model.vectors, np.load(folder / "vectors.npy"), atol=0.02)
