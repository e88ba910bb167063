"""Every sampler against its exact distribution, in one block and in several."""

import numpy as np
import pytest
from numpy.linalg import matrix_power

from bigembed.engine.recipe import Surf, Trace
from tests.methods.support import (
    assert_frequencies,
    drawn_walks,
    graph_of,
    pagerank,
    pair_counts,
    rows_to_one,
    second_order,
    tangle,
)

WALKS = 198_000  # a multiple of the 9 or 11 nodes that can start one

pytestmark = pytest.mark.parametrize("split", [False, True], ids=["whole", "blocks"])
graphs = pytest.mark.parametrize(
    "matrix",
    [tangle(), tangle(weighted=False), tangle(directed=False)],
    ids=["weighted-directed", "directed", "weighted"],
)


def starts(matrix):
    """How many walks each node begins, as a column."""
    return WALKS * rows_to_one(matrix.any(axis=1) * 1.0)[:, None]


def off_diagonal(matrix):
    return matrix * (1 - np.eye(len(matrix)))


@graphs
@pytest.mark.parametrize("alpha", [0.5, 0.85])
def test_pagerank(job, matrix, alpha, split):
    counts = pair_counts(job, graph_of(job, matrix), Surf(alpha=alpha, restarts=True), WALKS, split)
    # A walk takes its first step for sure, so it makes 1 / alpha times the visits of the surfer's.
    expected = starts(matrix) * off_diagonal(pagerank(matrix, alpha)) / (1 - alpha) / alpha
    assert_frequencies(counts, expected, dispersion=2)


@graphs
def test_adjacency(job, matrix, split):
    counts = pair_counts(job, graph_of(job, matrix), Surf(hops=1), WALKS, split)
    assert_frequencies(counts, starts(matrix) * off_diagonal(rows_to_one(matrix)))


@graphs
def test_edges_by_weight(job, matrix, split):
    counts = pair_counts(job, graph_of(job, matrix), Surf(hops=1, by_strength=True, self_pairs=True), WALKS, split)
    assert_frequencies(counts, WALKS * matrix / matrix.sum())


@graphs
def test_simrank(job, matrix, split):
    counts = pair_counts(job, graph_of(job, matrix), Surf(alpha=0.6, meets=True), WALKS, split)
    against, along = rows_to_one(matrix.T), rows_to_one(matrix)
    meetings = sum(0.4 * 0.6 ** (k - 1) * matrix_power(against, k) @ matrix_power(along, k) for k in range(1, 40))
    assert_frequencies(counts, starts(matrix.T) * off_diagonal(meetings))


@graphs
def test_a_weight_for_each_hop(job, matrix, split):
    keep = (1.0, 0.25, 0.5)
    counts = pair_counts(job, graph_of(job, matrix), Surf(hops=3, keep=keep, self_pairs=True), WALKS, split)
    visits = sum(chance * matrix_power(rows_to_one(matrix), hop + 1) for hop, chance in enumerate(keep))
    assert_frequencies(counts, starts(matrix) * visits, dispersion=2)


@graphs
@pytest.mark.parametrize(("length", "window", "p", "q"), [(9, 3, 1, 1), (7, 1, 0.25, 4), (4, 10, 2, 0.5)])
def test_skip_gram_pairs(job, matrix, length, window, p, q, split):
    counts = pair_counts(job, graph_of(job, matrix), Trace(length, window, p, q), WALKS, split)
    step, expected = second_order(matrix, p, q), np.zeros_like(matrix)
    arcs = starts(matrix) * rows_to_one(matrix)  # the walks on each arc, at `place`
    for place in range(length - 1):
        paths = np.einsum("ut,uv->utv", np.eye(len(matrix)), arcs)  # by the node at `place`, and the latest arc
        for distance in range(1, min(window, length - 1 - place) + 1):
            expected += paths.sum(axis=1) * (window - distance + 1) / window
            paths = np.einsum("utv,tvx->uvx", paths, step)
        arcs = np.einsum("tv,tvx->vx", arcs, step)
    assert_frequencies(counts, expected + expected.T, dispersion=8)


@graphs
@pytest.mark.parametrize(("p", "q"), [(1, 1), (0.25, 0.25), (4, 1), (0.01, 100), (100, 0.01), (0.01, 0.1), (100, 100)])
def test_second_order_steps(job, matrix, p, q, split):
    walks = drawn_walks(job, graph_of(job, matrix), Trace(4, p=p, q=q), WALKS // 2, split)
    assert len(walks) == WALKS // 2
    triples = np.concatenate([walks[:, :3], walks[:, 1:]])
    counts = np.zeros((len(matrix),) * 3)
    np.add.at(counts, tuple(triples[triples[:, 2] >= 0].T), 1)
    assert_frequencies(counts, counts.sum(axis=2, keepdims=True) * second_order(matrix, p, q))
    short = walks[walks[:, -1] < 0]
    assert not matrix[short[np.arange(len(short)), (short >= 0).sum(axis=1) - 1]].any(), "only a sink ends a walk"


def test_node2vec_looks_along_the_arcs_of_t(job, split):
    t, v, x, y = range(4)
    matrix = np.zeros((4, 4))
    matrix[[t, v, v, v, t, y], [v, t, x, y, x, t]] = 1
    walks = drawn_walks(job, graph_of(job, matrix), Trace(3, p=2, q=4), WALKS, split)
    after = walks[(walks[:, 0] == t) & (walks[:, 1] == v), 2]
    assert_frequencies(np.bincount(after, minlength=4), len(after) * np.array([2, 0, 4, 1]) / 7)
