import numpy as np
import pytest

from tools import planted
from tools.planted import Planted


def written(graph, folder):
    graph.write_edges(folder / "edges.tsv")
    graph.write_labels(folder / "labels.tsv")
    edges, labels = (np.loadtxt(folder / name, np.int64) for name in ("edges.tsv", "labels.tsv"))
    assert sorted(labels[:, 0]) == list(range(graph.nodes))
    return edges, labels[labels[:, 0].argsort(), 1]


@pytest.mark.parametrize(
    ("nodes", "edges", "groups", "inside"),
    [(16, 16, 2, 0.0), (16, 16, 2, 1.0), (160, 1600, 2, 0.0), (1024, 65536, 100, 0.7), (5003, 40001, 7, 0.7)],
)
def test_edges_are_distinct_and_touch_every_node(tmp_path, monkeypatch, nodes, edges, groups, inside):
    monkeypatch.setattr(planted, "BLOCK_LINES", 3000)
    ends, _ = written(Planted(nodes, edges, groups, inside), tmp_path)
    assert len(ends) == len(np.unique(np.sort(ends, axis=1), axis=0)) == edges
    assert (ends[:, 0] != ends[:, 1]).all()
    assert np.array_equal(np.unique(ends), np.arange(nodes))


def test_groups_and_hubs_are_planted_and_ids_hide_them(tmp_path):
    ends, group = written(Planted(50_000, 300_000, groups=10), tmp_path)
    assert (group[ends[:, 0]] == group[ends[:, 1]]).mean() == pytest.approx(0.7, abs=0.005)
    degree = np.bincount(ends.ravel())
    tail = degree[degree >= 40]
    assert 1 + 1 / np.log(tail / 40).mean() == pytest.approx(2.5, abs=0.25)
    for gap in (1, 2, 10, 1024):
        assert (group[gap:] == group[:-gap]).mean() == pytest.approx(0.1, abs=0.01)
    assert abs(np.corrcoef(np.arange(len(degree)), degree)[0, 1]) < 0.02
    assert (ends[1:, 0] == ends[:-1, 0]).mean() < 0.01


def test_the_seed_alone_decides_the_bytes(tmp_path, monkeypatch):
    monkeypatch.setattr(planted, "BLOCK_LINES", 500)
    for name, seed, threads in (("a", 0, 1), ("b", 0, 3), ("c", 1, 1)):
        Planted(2000, 9000, 10, seed=seed).write_edges(tmp_path / name, threads)
    a, b, c = ((tmp_path / name).read_bytes() for name in "abc")
    assert a == b != c


def test_text_ids_and_a_label_sample_describe_the_same_graph(tmp_path):
    ends, group = written(Planted(2000, 9000, 10), tmp_path)
    named = Planted(2000, 9000, 10, text_ids=True)
    named.write_edges(tmp_path / "named.tsv")
    named.write_labels(tmp_path / "sample.tsv", sample=50)
    assert (tmp_path / "named.tsv").read_text().splitlines() == [f"node-{a}\tnode-{b}" for a, b in ends]
    sample = (tmp_path / "sample.tsv").read_text().splitlines()
    assert len(set(sample)) == 50
    assert set(sample) <= {f"node-{node}\t{label}" for node, label in enumerate(group)}


@pytest.mark.parametrize("recipe", [(1000, 999), (1000, 400_000), (100, 500), (1000, 5000, 10, 1.5)])
def test_an_impossible_graph_is_refused(recipe):
    with pytest.raises(ValueError):
        Planted(*recipe)
