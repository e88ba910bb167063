import numpy as np
import pytest

from bigembed.engine.embedding import Band, in_id_order
from bigembed.engine.plan import Machine
from bigembed.engine.product import Product, multiply
from bigembed.engine.recipe import Recipe, Surf
from bigembed.engine.smoothing import smooth
from bigembed.engine.start import spectral_start
from bigembed.ingest.importer import import_graph
from bigembed.kernels.deal import to_indices
from bigembed.readers.open import open_source
from bigembed.readers.options import ReadOptions
from bigembed.runtime.column import Column
from tests.graphs import as_scipy, planted, unit

ROOMY, TIGHT = Machine(2**28, 2), Machine(2**17, 2)


@pytest.fixture
def graph(job):
    """Weighted and directed, with sinks, and a hub that fills more than one list of arcs."""
    random = np.random.default_rng(0)
    ends = np.concatenate([random.integers(0, 2500, (6000, 2)), [(7, other) for other in range(3000)]])
    edges = [(*pair, weight) for pair, weight in zip(ends.tolist(), random.uniform(0.5, 2, len(ends)), strict=True)]
    return import_graph(job, open_source(edges, ReadOptions(directed=True)))


def transition(graph):
    both = sum(as_scipy(matrix) for matrix in graph.both_ways)
    return both / both.sum(axis=1)[:, None]


@pytest.mark.parametrize("machine", [ROOMY, TIGHT])
@pytest.mark.parametrize(("dtype", "error"), [("float32", 1e-5), ("float16", 1e-2)])
def test_a_product_equals_scipys(job, graph, machine, dtype, error):
    rows, other = np.random.default_rng(1).normal(size=(2, graph.nodes, 32)).astype(dtype)
    product = Product(graph.both_ways, Column.of(rows), 0.7, mean=True, plus=((-0.5, Column.of(other)),))
    expected = 0.7 * transition(graph) @ rows.astype(float) - 0.5 * other
    np.testing.assert_allclose(multiply(job, machine, product).read(), expected, atol=error)


@pytest.mark.parametrize("machine", [ROOMY, TIGHT])
def test_smoothing_follows_edges_both_ways(job, graph, machine):
    rows = np.random.default_rng(1).normal(1, size=(graph.nodes, 16)).astype(np.float32)
    expected = unit(rows - rows.mean(axis=0))
    for _ in range(2):
        expected = unit(0.3 * expected + 0.7 * transition(graph) @ expected)
    np.testing.assert_allclose(smooth(job, machine, graph, Column.of(rows), 16, 2).read(), expected, atol=1e-4)


@pytest.mark.parametrize("machine", [ROOMY, TIGHT])
def test_the_spectral_start_spans_the_leading_eigenvectors(job, machine):
    graph = import_graph(job, open_source(planted(300, 4, 30, 0.9)[0], ReadOptions()))
    recipe = Recipe(walk=Surf(), dim=4, pairs=1, learning_rate=1, products=20)
    start = spectral_start(job, machine, graph, recipe, "float32").read()
    values, vectors = np.linalg.eig(transition(graph).toarray())
    leading = unit(np.linalg.qr(vectors[:, np.argsort(-values.real)[:4]].real)[0])
    np.testing.assert_allclose(start @ start.T, 1.5**2 * leading @ leading.T, atol=0.02)


def test_id_order_undoes_the_shuffle_block_by_block(job, monkeypatch):
    monkeypatch.setattr("bigembed.store.arrays._CHUNK_BYTES", 5000)
    rows = np.random.default_rng(0).normal(size=(3001, 32)).astype(np.float16)
    table = job.call("write", lambda context: context.write(rows))
    ordered = in_id_order(job, TIGHT, [Band(table, 16, 5), Band(table, 0, 3)]).read()
    assert np.array_equal(ordered, rows[to_indices(np.arange(3001), 3001)][:, [16, 17, 18, 19, 20, 0, 1, 2]])
