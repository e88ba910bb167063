import dataclasses

import networkx as nx
import numpy as np
import pytest

import bigembed
from bigembed.analysis.holdout import draw_pairs, split_edges
from bigembed.analysis.link_scores import Tables, score_pairs, score_rankings
from bigembed.api.input_options import InputOptions
from bigembed.api.inputs import GraphInput
from bigembed.errors import InputError, OptionError
from bigembed.kernels.deal import to_ranks
from bigembed.runtime.column import Column
from bigembed.runtime.task import Context
from tests.analysis.support import QUICK, arcs_of, communities, run, shoppers, write_rows

KINDS = ["undirected", "directed", "bipartite"]


def load(job, kind):
    """Weighted, with self-loops, and with many edges that go both ways."""
    random = np.random.default_rng(1)
    pairs = shoppers() if kind == "bipartite" else [*communities(directed=True).edges, (3, 3), (9, 9)]
    edges = [(source, target, float(random.integers(1, 9))) for source, target in pairs]
    return GraphInput(edges, InputOptions(directed=kind == "directed", bipartite=kind == "bipartite")).load(job)


def unordered(pairs):
    return {frozenset(pair) for pair in np.array(list(pairs)).tolist()}


@pytest.mark.parametrize("kind", KINDS)
def test_the_parts_share_no_pair_and_lose_no_edge(job, kind):
    graph = load(job, kind)
    holdout, whole = split_edges(job, graph, 0.6, 0.1, 0), arcs_of(graph.outgoing)
    train, validation, test = (arcs_of(part) for part in (holdout.train.outgoing, holdout.validation, holdout.test))
    assert sorted([*train, *validation, *test]) == sorted(whole)
    assert sum(len(unordered(part)) for part in (train, validation, test)) == len(unordered(whole))
    assert train == {arc: whole[arc] for arc in train}
    assert (holdout.train.nodes, holdout.train.weighted) == (graph.nodes, True)
    np.testing.assert_allclose(np.array([*holdout.counts.values()]) / graph.edges, [0.6, 0.1, 0.3], atol=0.05)
    if graph.directed:
        assert arcs_of(holdout.train.incoming) == {arc[::-1]: weight for arc, weight in train.items()}


@pytest.mark.parametrize("kind", KINDS)
def test_negatives_are_distinct_true_non_edges(job, kind):
    graph = load(job, kind)
    holdout = split_edges(job, graph, 0.2, 0.3, 0)
    validation, test = draw_pairs(holdout, 350, 0)
    assert len(test.edges) == len(test.non_edges) == 350
    distinct = set if graph.directed else unordered
    for pairs, matrix in ((validation, holdout.validation), (test, holdout.test)):
        edges = list(map(tuple, pairs.edges.tolist()))
        assert set(edges) <= set(arcs_of(matrix)) and len(distinct(edges)) == len(edges)
    absent = [tuple(pair) for pairs in (validation, test) for pair in pairs.non_edges.tolist()]
    assert len(distinct(absent)) == len(absent)
    assert not set(absent) & set(arcs_of(graph.outgoing)) and all(source != target for source, target in absent)
    if kind == "bipartite":
        assert all(source < graph.ids.first_side <= target for source, target in [*test.ranks, *validation.ranks])


@pytest.mark.parametrize("directed", [False, True])
def test_no_held_out_edge_reaches_training_in_either_direction(monkeypatch, directed):
    trained, watched, scored = [], [], []

    @dataclasses.dataclass(frozen=True, kw_only=True)
    class Spy(bigembed.Verse):
        def fit_validated(self, job, machine, graph, options, *, edges, non_edges):
            trained.append(unordered(arc for matrix in graph.both_ways for arc in arcs_of(matrix)))
            watched.append(unordered(to_ranks(edges, graph.nodes)))
            return self.fit(job, machine, graph, options)

    def scoring(tables, train, validation, test):
        scored.append(unordered(test.edges))
        return score_pairs(tables, train, validation, test)

    monkeypatch.setattr("bigembed.analysis.links.score_pairs", scoring)
    network = communities(directed=directed)
    bigembed.predict_links(network, Spy(), repeats=2, **QUICK)
    assert len(scored) == 2 and scored[0] != scored[1]
    for train, validation, test in zip(trained, watched, scored, strict=True):
        assert not (train & test or train & validation or validation & test)
        assert train | validation | test == unordered(network.edges)


def test_a_random_graph_cannot_be_predicted_and_communities_can(network):
    noise = bigembed.predict_links(nx.gnm_random_graph(400, 4000, seed=0), train=0.7, **QUICK)
    assert noise["auc"] == pytest.approx(0.5, abs=0.06)
    report = bigembed.predict_links(network, repeats=2, **QUICK)
    assert report["auc"] == pytest.approx(np.mean([each["auc"] for each in report["runs"]]))
    assert min(report["auc"], report["operators"]["hadamard"]["auc"], report["operators"]["l2"]["auc"]) > 0.75
    assert report["recall_at_k"] > 2 * report["popularity_recall_at_k"]
    assert report["test_edges"] == pytest.approx(3 * report["validation_edges"], rel=0.3)


@pytest.mark.parametrize("kind", KINDS)
def test_rankings_equal_a_slow_count(job, kind):
    graph = load(job, kind)
    holdout = split_edges(job, graph, 0.6, 0.1, 0)
    sources, targets = np.random.default_rng(0).integers(-999, 999, (2, graph.nodes, 4)).astype(np.float32)
    report = score_rankings(Context("", 2**28, 2), Tables(Column.of(sources), Column.of(targets)), holdout, 5, 0)
    test, known = arcs_of(holdout.test), arcs_of(holdout.train.outgoing) | arcs_of(holdout.validation)
    places, recalls = [], []
    for source in sorted({source for source, _ in test if source < graph.ids.side_ranks(0)[1]}):
        allowed = [node for node in range(*graph.ids.side_ranks(1)) if node != source and (source, node) not in known]
        hits = np.array(
            [(source, node) in test for node in sorted(allowed, key=lambda n: -targets[n] @ sources[source])]
        )
        places += list(np.cumsum(~hits)[hits] + 1)
        recalls.append(hits[:5].sum() / hits.sum())
    assert report["recall_at_k"] == pytest.approx(np.mean(recalls))
    assert report["hits_at_10"] == pytest.approx(np.mean(np.array(places) <= 10))
    assert report["mrr"] == pytest.approx(np.mean([(place <= 100) / place for place in places]))


def test_pairs_with_an_isolated_node_are_reported_apart(job):
    holdout = split_edges(job, GraphInput(nx.path_graph(300), InputOptions()).load(job), 0.5, 0.1, 0)
    alone = ~np.isin(np.arange(300), list(arcs_of(holdout.train.outgoing)))
    angles = np.arange(300) * np.pi / 300
    vectors = np.column_stack([np.cos(angles), np.sin(angles)]) * np.where(alone, 0, 2)[:, None]
    table, pairs = Column.of(vectors.astype(np.float32)), draw_pairs(holdout, 1000, 0)
    report = score_pairs(Tables(table, table), holdout.train, *pairs)
    isolated, connected = report["isolated"], report["connected"]
    assert isolated["pairs"] == alone[pairs[1].ranks].any(axis=1).sum() == report["pairs"] - connected["pairs"]
    assert (isolated["auc"], isolated["mean_length"]) == (0.5, 0)
    assert (connected["auc"], connected["mean_length"]) == pytest.approx((1, 2))


def test_later_edges_from_a_file(tmp_path, capsys):
    bought = shoppers()
    later = bought[::8]
    edges = write_rows(tmp_path / "old.tsv", [pair for pair in bought if pair not in later])
    test = write_rows(tmp_path / "new.csv", [("source", "target"), *later, later[0], bought[1], (5, "new")], ",")
    words = ["evaluate", "links", edges, "--bipartite", "--test", test, "--dim", 16, "-k", 15]
    report = run(capsys, *words, "--json")
    assert [report[f"{part}_edges"] for part in ("train", "test", "old", "unknown")] == [840, 120, 1, 1]
    assert report["recall_at_k"] > 0.9 > 0.5 > report["popularity_recall_at_k"]
    assert "by popularity" in run(capsys, *words)


def test_the_baseline_suggests_the_most_linked_node():
    edges = [(0, node) for node in range(1, 20)] + [(node, node + 1) for node in range(1, 30)]
    report = bigembed.predict_links(edges, test=[(25, 0), (28, 5)], k=1, directed=False, **QUICK)
    assert report["popularity_recall_at_k"] == 1 / 4  # of the sources 25, 0, 28 and 5, only 25 wants node 0


def test_refusals(network, model):
    with pytest.raises(OptionError, match="may have seen"):
        bigembed.predict_links(network, init=model)
    with pytest.raises(InputError, match="too dense"):
        bigembed.predict_links(nx.complete_graph(30), **QUICK)
    with pytest.raises(InputError, match="none of the 1 edges"):
        bigembed.predict_links([(1, 2)], **QUICK)
    with pytest.raises(OptionError, match="no edge to test"):
        bigembed.predict_links(network, train=0.9, validation=0.1)
    with pytest.raises(OptionError, match="Leave out --train"):
        bigembed.predict_links(network, train=0.9, test=[(1, 2)])
    with pytest.raises(InputError, match="no new edge"):
        bigembed.predict_links(network, test=[("x", 2), next(iter(network.edges))[::-1]], **QUICK)
