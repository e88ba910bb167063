"""fVERSE against the dense formulas."""

import numpy as np
import pytest
from scipy.special import log_softmax, softmax

import bigembed
from bigembed.engine import softmax as engine
from bigembed.errors import OptionError, Stopped
from bigembed.kernels.deal import to_ranks
from bigembed.methods.fverse import MOST_NODES
from tests.graphs import purity
from tests.methods.support import communities, graph_of, pagerank, rows_to_one, tangle


@pytest.mark.parametrize("tables", [1, 2])
@pytest.mark.parametrize("alpha", [0.85, 0, None])
@pytest.mark.parametrize("weighted", [False, True])
def test_loss_and_gradient(job, monkeypatch, weighted, alpha, tables):
    monkeypatch.setattr(engine, "_BATCH_ROWS", 5)
    matrix, width = tangle(weighted), 80
    rows = np.random.default_rng(0).normal(0, 0.2, (12, tables * width)).astype(np.float32)
    similarity = engine.Similarity(graph_of(job, matrix).outgoing, alpha)
    loss, gradient = job.call("gradient", engine.loss_and_gradient, similarity, rows, width, 2)

    ranks = to_ranks(np.arange(12), 12)
    wanted = (rows_to_one(matrix) if alpha is None else pagerank(matrix, alpha))[np.ix_(ranks, ranks)]
    sources, targets = rows[:, :width], rows[:, -width:]
    errors = softmax(sources @ targets.T, axis=1) * wanted.sum(axis=1, keepdims=True) - wanted
    halves = errors @ targets, errors.T @ sources
    assert loss == pytest.approx(-(wanted * log_softmax(sources @ targets.T, axis=1)).sum() / 12, rel=1e-3)
    np.testing.assert_allclose(gradient, np.hstack(halves) if tables == 2 else sum(halves), atol=1e-3)


def test_rebuilds_pagerank():
    matrix = tangle(directed=False)[1:, 1:]
    edges = [(u, v, matrix[u, v]) for u, v in zip(*np.triu(matrix).nonzero(), strict=True)]
    model = bigembed.embed(edges, method=bigembed.FVerse(order=2), paper=True, dim=16, quiet=True)
    np.testing.assert_allclose(softmax(model.vectors @ model.context.T, axis=1), pagerank(matrix, 0.85), atol=0.005)


def test_finds_communities():
    model = bigembed.embed(communities(), method="fverse", dim=16, start="random", smooth=0, epochs=40, quiet=True)
    assert purity(model.vectors, np.arange(240) % 4) > 0.9


def test_resumes_at_its_epoch(tmp_path, monkeypatch):
    options = {"method": "fverse", "dim": 8, "epochs": 6, "quiet": True, "deterministic": True}
    whole = bigembed.embed(communities(), workers=1, **options)
    calls, compute = [], engine.loss_and_gradient

    def stopping_once(*args):
        calls.append(None)
        if len(calls) == 4:
            raise Stopped
        return compute(*args)

    monkeypatch.setattr(engine, "loss_and_gradient", stopping_once)
    with pytest.raises(Stopped):
        bigembed.embed(communities(), tmp_path / "model.zarr", **options)
    resumed = bigembed.embed(communities(), tmp_path / "model.zarr", **options)
    assert len(calls) == 7
    np.testing.assert_array_equal(resumed.vectors, whole.vectors)


def test_refuses_a_large_graph():
    chain = np.column_stack([np.arange(MOST_NODES), np.arange(MOST_NODES) + 1])
    with pytest.raises(OptionError, match=r"has 50,001\. Use --method verse"):
        bigembed.embed(chain, method="fverse", quiet=True)
