"""Each matrix, entry by entry, against its dense definition."""

import dataclasses

import numpy as np
import pytest

from bigembed.engine.plan import Machine
from bigembed.engine.recipe import Shape, padded
from bigembed.kernels.deal import to_indices
from bigembed.matrices import definitions, proximity, sampled
from bigembed.matrices.entrywise import Entrywise
from bigembed.runtime.column import Column
from tests.methods import matrices
from tests.methods.support import graph_of, tangle

GRAPHS = {
    "directed": tangle(),
    "undirected": tangle(directed=False),
    "unweighted": tangle(weighted=False),
    "two stripes": matrices.planted(directed=True),
}
ENTRYWISE = {
    "grarep": ([definitions.k_steps(k) for k in (1, 2, 3)], lambda m: [matrices.k_step(m, k) for k in (1, 2, 3)]),
    "ppmi": ([definitions.surfing(4, 0.7)], lambda m: [matrices.ppmi(m, 4, 0.7)]),
    "jaccard": ([definitions.Jaccard()], lambda m: [matrices.jaccard(m)]),
}


@pytest.fixture(params=[None, 9], ids=["whole", "partitioned"])
def machine(request, job):
    return Machine(job.memory, job.threads, partitions=request.param)


def written_out(job, machine, operator):
    """By rank. The transposed product must give the same matrix."""
    nodes = operator.nodes
    identity, indices = Column.of(np.eye(nodes, padded(nodes), dtype=np.float32)), to_indices(np.arange(nodes), nodes)
    plain, turned = (
        operator.times(job, machine, identity, transposed, 1e-5).read()[np.ix_(indices, indices)] * operator.scale
        for transposed in (False, True)
    )
    np.testing.assert_allclose(turned.T, plain, rtol=1e-4, atol=1e-5)
    return plain


def entrywise(job, machine, matrix, wanted, kind, samples=None):
    graph = graph_of(job, matrix)
    chosen = Entrywise.choose(Shape.of(graph), wanted, kind, samples)
    return [written_out(job, machine, each) for each in chosen.matrices(job, machine, graph, seed=0)]


def test_grarep_on_a_path(job, machine):
    path = np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]])
    (first,) = entrywise(job, machine, path, [definitions.k_steps(1)], None)
    np.testing.assert_allclose(first, np.log([[1, 1.5, 1], [3, 1, 3], [1, 1.5, 1]]), atol=1e-6)


def test_katz_on_a_path(job, machine):
    operator = proximity.katz(job, machine, graph_of(job, np.eye(3, k=1)), 0.1)
    np.testing.assert_allclose(written_out(job, machine, operator), [[0, 0.1, 0.01], [0, 0, 0.1], [0, 0, 0]], rtol=1e-6)


@pytest.mark.parametrize("name", ["directed", "undirected", "unweighted"])
def test_operators(job, machine, name):
    matrix = GRAPHS[name]
    graph = graph_of(job, matrix)
    adjacency = proximity.adjacency(job, graph)
    for operator, expected in [
        (adjacency, matrix),
        (proximity.TwoHops(adjacency), matrix @ matrix),
        (proximity.adamic_adar(job, machine, graph), matrices.adamic_adar(matrix)),
        (proximity.RootedPageRank(adjacency, 0.6), matrices.rooted_pagerank(matrix, 0.6)),
        (proximity.katz(job, machine, graph, None), matrices.katz(matrix)),
    ]:
        np.testing.assert_allclose(written_out(job, machine, operator), expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    ("matrix", "radius"),
    [
        (np.roll(np.eye(200), 1, axis=1), 1),
        (np.block([[np.zeros((1, 1)), np.ones((1, 49))], [np.ones((49, 1)), np.zeros((49, 49))]]), 7),
    ],
    ids=["cycle", "star"],
)
def test_katz_finds_the_radius_of_a_periodic_graph(job, matrix, radius):
    operator = proximity.katz(job, Machine(job.memory, job.threads), graph_of(job, matrix), None)
    assert operator.beta == pytest.approx(0.5 / radius, rel=1e-4)


@pytest.mark.parametrize("method", ENTRYWISE)
@pytest.mark.parametrize("name", GRAPHS)
def test_exact_matrices(job, machine, name, method):
    wanted, dense = ENTRYWISE[method]
    np.testing.assert_allclose(entrywise(job, machine, GRAPHS[name], wanted, "exact"), dense(GRAPHS[name]), atol=2e-5)


@pytest.mark.parametrize("method", ENTRYWISE)
@pytest.mark.parametrize("name", ["directed", "undirected"])
def test_sampled_matrices_approach_the_exact_ones(job, machine, name, method):
    wanted, dense = ENTRYWISE[method]
    found = entrywise(job, machine, GRAPHS[name], wanted, "sampled", samples=30_000)
    assert matrices.error(np.array(found), np.array(dense(GRAPHS[name]))) < 0.03


def test_sampled_wedges_are_unbiased(job, machine):
    matrix = GRAPHS["two stripes"]
    graph = graph_of(job, matrix)
    chunks = sampled.sample_wedges(job, machine, graph.outgoing, graph.incoming, 4 * graph.outgoing.arcs, seed=0)
    assert sum(map(len, chunks)) <= 4 * graph.outgoing.arcs
    found, indices = np.zeros_like(matrix), to_indices(np.arange(len(matrix)), len(matrix))
    for chunk in chunks:
        np.add.at(found, (chunk.rows.read(), chunk.columns.read()), chunk.weights.read())
    found, shared = found[np.ix_(indices, indices)], np.sign(matrix) @ np.sign(matrix)
    assert not found[shared == 0].any()
    np.testing.assert_allclose(found.sum(axis=1), shared.sum(axis=1), rtol=1e-5)
    assert matrices.error(found.sum(axis=0), shared.sum(axis=0)) < 0.15


def test_column_sums_may_stream_past_the_counts(job):
    class Cramped(Machine):
        room = 3000

    machine = Cramped(**dataclasses.asdict(Machine(job.memory, job.threads)))
    matrix = GRAPHS["two stripes"]
    first = sampled.first_step(job, machine, graph_of(job, matrix))
    found = written_out(job, Machine(job.memory, job.threads), first)
    np.testing.assert_allclose(found, matrices.k_step(matrix, 1), atol=2e-5)
