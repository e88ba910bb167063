import networkx
import numpy as np
import pytest

import bigembed
from bigembed.errors import InputError, OptionError
from tests.graphs import edge_weights, planted, purity, shrink_memory, unit

EDGES, GROUPS = planted()
LATE = np.arange(600) % 20 == 7
NEW = LATE[EDGES].any(axis=1)
QUICK = {"dim": 16, "samples_per_node": 600, "quiet": True}


def late_accuracy(old, new):
    """Of the old model's group centres, on the nodes that it never saw."""
    groups = GROUPS[old.ids.astype(int)]
    centres = unit(np.array([old.vectors[groups == group].mean(axis=0) for group in range(6)]))
    return ((new[np.flatnonzero(LATE)] @ centres.T).argmax(axis=1) == GROUPS[LATE]).mean()


def cosines(old, new):
    return (unit(old.vectors) * unit(new[old.ids])).sum(axis=1)


@pytest.mark.parametrize(
    "options", [{}, {"smooth": 0}, {"order": 2, "directed": True}, {"method": "deepwalk"}, {"method": "line"}]
)
def test_late_nodes_join_the_old_space(options):
    old = bigembed.embed(EDGES[~NEW], **QUICK, **options)
    new = bigembed.update(old, EDGES[NEW], quiet=True)
    assert late_accuracy(old, new) > 0.9 and np.median(cosines(old, new)) > 0.95
    untouched = np.setdiff1d(np.arange(600), EDGES[NEW])
    assert np.array_equal(new[untouched], old[untouched])


def test_an_update_works_out_of_core_and_leaves_the_old_model(tmp_path, monkeypatch):
    bigembed.import_graph(EDGES[~NEW], tmp_path / "graph.zarr", quiet=True)
    old = bigembed.embed(tmp_path / "graph.zarr", tmp_path / "old.zarr", **QUICK)
    (tmp_path / "graph.zarr").rename(tmp_path / "moved.zarr")
    with pytest.raises(InputError, match="--graph"):
        bigembed.update(old.path, EDGES[NEW])
    shrink_memory(monkeypatch, 20_000)
    new = bigembed.update(old.path, EDGES[NEW], tmp_path / "new.zarr", graph=tmp_path / "moved.zarr", quiet=True)
    assert late_accuracy(bigembed.open(old.path), new) > 0.9 and new.info["added"]["nodes"] == LATE.sum()
    with pytest.raises(OptionError, match="itself"):
        bigembed.update(new.path, EDGES[NEW], new.path, overwrite=True)


@pytest.mark.parametrize("options", [{}, {"directed": True}, {"bipartite": True}])
def test_the_merged_graph_is_the_graph_of_all_edges(options):
    first = [(str(a), str(b), 1.0 + a % 4) for a, b in EDGES[:400].tolist()]
    later = [*first[:5], ("x", "3", 2.0), ("10", "y", 0.5), ("z", "z", 1.0)]
    new = bigembed.update(bigembed.embed(first, **QUICK, **options), later, quiet=True).contents.graph
    whole = bigembed.embed(first + later, **QUICK, **options).contents.graph
    assert new.ids.read() == whole.ids.read() and new.edges == whole.edges
    assert edge_weights(new) == edge_weights(whole)


def test_directed_edges_cannot_join_an_undirected_graph():
    with pytest.raises(OptionError, match="is directed"):
        bigembed.update(bigembed.embed([(0, 1)], **QUICK), networkx.DiGraph([(2, 1), (0, 3)]), quiet=True)


def test_sides_the_other_way_round_are_refused(tmp_path):
    (tmp_path / "old.csv").write_text("user,item\n1,7\n2,7\n2,8\n")
    (tmp_path / "new.csv").write_text("item,user\n7,3\n")
    old = bigembed.embed(tmp_path / "old.csv", bipartite=True, **QUICK)
    with pytest.raises(OptionError, match="--source user --target item"):
        bigembed.update(old, tmp_path / "new.csv", quiet=True)
    new = bigembed.update(old, tmp_path / "new.csv", source="user", target="item", quiet=True)
    assert new.ids.tolist() == ["1", "2", "3", "7", "8"]


def test_an_update_refuses_its_output_before_it_trains(tmp_path, monkeypatch):
    old = bigembed.embed([("a", "b")], **QUICK)
    monkeypatch.setattr("bigembed.engine.warm.train", lambda *args: 1 / 0)
    with pytest.raises(OptionError, match="red fox"):
        bigembed.update(old, [("a", "red fox")], tmp_path / "new.txt", quiet=True)


def test_a_wholly_new_community_is_learned():
    more, groups = planted(120, 2, seed=1, inside=0.95)
    new = bigembed.update(bigembed.embed(EDGES, **QUICK), more + 1000, quiet=True)
    assert purity(new[1000 + np.arange(120)], groups) > 0.9


def test_init_keeps_the_space_on_a_graph_that_lost_and_gained(tmp_path):
    old = bigembed.embed(EDGES[~NEW], tmp_path / "old.parquet", **QUICK)
    kept = EDGES[np.random.default_rng(0).random(len(EDGES)) < 0.9]
    new = bigembed.embed(kept, init=old.path, seed=5, samples_per_node=600, quiet=True)
    assert late_accuracy(old, new) > 0.9 and np.median(cosines(old, new)) > 0.9
    assert np.median(cosines(old, bigembed.embed(kept, seed=5, **QUICK))) < 0.7
    with pytest.raises(InputError, match="none of this graph's ids"):
        bigembed.embed([("a", "b")], init=old, quiet=True)
