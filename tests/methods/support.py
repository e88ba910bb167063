"""Small graphs as dense matrices, the pairs and walks that the engine draws on them, and the exact answers."""

import dataclasses

import numpy as np

from bigembed.engine.plan import Machine, plan_sampling
from bigembed.engine.recipe import Shape
from bigembed.engine.sampler import prepare_sampler
from bigembed.engine.sweep import sweep
from bigembed.ingest.importer import import_graph
from bigembed.kernels.deal import to_indices, to_ranks
from bigembed.kernels.walk import HOP, MEMORY
from tests.graphs import planted
from tests.ingest.support import source_of


def tangle(weighted=True, directed=True, nodes=12):
    """Node 0 is isolated. If directed, 1 and 2 are sinks, nothing leads to 3, and 4 has a loop."""
    random = np.random.default_rng(5)
    matrix = (random.random((nodes, nodes)) < 0.4) * (random.integers(1, 9, (nodes, nodes)) if weighted else 1)
    np.fill_diagonal(matrix, 0)
    matrix[:3], matrix[:, 0], matrix[:, 3], matrix[4, 4] = 0, 0, 0, 1
    return (matrix if directed else np.maximum(matrix, matrix.T)).astype(float)


def graph_of(job, matrix):
    directed = bool((matrix != matrix.T).any())
    rows, columns = np.nonzero(matrix if directed else np.triu(matrix))
    weights = matrix[rows, columns] if matrix.max() > 1 else None
    return import_graph(job, source_of(rows, columns, weights, lone=(np.arange(len(matrix)), ()), directed=directed))


def rows_to_one(matrix):
    totals = matrix.sum(axis=-1, keepdims=True)
    return matrix / np.where(totals > 0, totals, 1)


def pagerank(matrix, alpha):
    """Row u is personalised on u. From a sink the surfer goes back to u."""
    return rows_to_one(np.linalg.inv(np.eye(len(matrix)) - alpha * rows_to_one(matrix)))


def second_order(matrix, p, q):
    """The chance of x after t → v, by [t, v, x]."""
    bias = np.where(matrix > 0, 1.0, 1 / q)
    np.fill_diagonal(bias, 1 / p)
    return rows_to_one(bias[:, None, :] * matrix[None, :, :])


def _copy(context, rows):
    return context.write(rows)


def draw(job, graph, walk, walks, split):
    """All that `walks` walks give, with the CSR in one block or in at least three."""
    plan = plan_sampling(Shape.of(graph), walk, walks, Machine(job.memory, job.threads))
    if split:
        plan = dataclasses.replace(plan, block_bytes=plan.block_bytes * 2 // 5)
    sampler = prepare_sampler(job, graph, walk, plan.block_bytes)
    assert sampler.blocks >= 3 if split else sampler.blocks == 1
    return np.concatenate([column.read() for column in sweep(job, sampler, plan, walks, _copy, seed=1)])


def pair_counts(job, graph, walk, walks, split):
    """By the ranks of source and target."""
    pairs, nodes = draw(job, graph, walk, walks, split), graph.nodes
    counts = np.bincount(pairs[:, 0] * nodes + pairs[:, 1], minlength=nodes**2).reshape(nodes, nodes)
    indices = to_indices(np.arange(nodes), nodes)
    return counts[np.ix_(indices, indices)]


def drawn_walks(job, graph, walk, walks, split):
    """Ranks, with -1 after a walk's end."""
    walkers = draw(job, graph, walk, walks, split)
    ranks = to_ranks(walkers[:, MEMORY : MEMORY + walk.length], graph.nodes)
    return np.where(np.arange(walk.length) <= walkers[:, [HOP]], ranks, -1)


def assert_frequencies(counts, expected, dispersion=1.0):
    """Nothing impossible, and each count within five deviations. A walk that repeats pairs has more `dispersion`."""
    assert not counts[expected < 1e-9].any()
    assert expected.max() > 2000, "too few draws to tell"
    assert (abs(counts - expected) <= 5 * np.sqrt(dispersion * (expected + 1))).all()


def communities():
    """Edges among 240 nodes. Node u is in group u % 4."""
    return planted(nodes=240, groups=4, inside=0.9)[0]
