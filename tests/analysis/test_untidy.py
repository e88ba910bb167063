"""Side files, data frames and options as users bring them."""

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import bigembed
from bigembed.errors import InputError, OptionError, UnknownIdError
from tests.analysis.support import QUICK, run, shoppers, with_vectors, write_rows

NODES = pd.DataFrame({"Id": range(200), "Label": [f"Name {n}" for n in range(200)], "team": np.arange(200) // 50})


def test_a_column_of_names_is_refused_and_another_can_be_chosen(model, labels, tmp_path, capsys):
    NODES.to_csv(table := tmp_path / "nodes.csv", index=False)
    with pytest.raises(InputError, match=r"no two nodes share a label.*--label-column"):
        bigembed.classify(model, table)
    expected = bigembed.classify(model, labels)
    assert (
        run(capsys, "evaluate", "classify", model.path, "--labels", table, "--label-column", "Team", "--json")
        == expected
    )
    NODES[["team", "Id"]].to_csv(table, index=False, header=False)
    assert bigembed.classify(model, table, label_column=1) == expected
    with pytest.raises(OptionError, match="no column 'team'"):
        bigembed.classify(model, table, label_column="team")
    tuned = bigembed.tune(model.path, labels=table, label_column=1, similarity="adjacency", order=1, **QUICK)
    assert tuned.info["trials"][0]["micro_f1"] > 0.9


def test_a_table_of_zeros_and_ones_does_not_score_perfectly(model, tmp_path):
    table = write_rows(tmp_path / "labels.tsv", [(node, *np.eye(3, dtype=int)[node % 3]) for node in range(200)])
    with pytest.raises(InputError, match="every node has every label"):
        bigembed.classify(model, table)


def test_the_summary_shows_that_nodes_have_several_labels(model, tmp_path, capsys):
    table = write_rows(tmp_path / "labels.txt", [(node, "group", node // 50) for node in range(200)], " ")
    assert "5 labels (2.00 for each node)" in run(capsys, "evaluate", "classify", model.path, "--labels", table)


def test_labels_from_frames_and_from_a_saved_series(model, labels, tmp_path):
    frame, expected = NODES[["Id", "team"]], bigembed.classify(model, labels)
    pd.Series(np.arange(200) // 50).to_csv(saved := tmp_path / "series.csv")
    blank = pd.DataFrame({"Id": [200], "team": [pd.NA]})
    forms = [frame, frame.set_index("Id"), pd.concat([frame, blank]), pa.table(frame), pl.from_pandas(frame), saved]
    for form in forms:
        assert bigembed.classify(model, form) == expected
    assert bigembed.classify(model, NODES, label_column="team") == expected


def test_pairs_follow_the_names_of_the_sides(shop, tmp_path):
    expected = bigembed.score(shop, [(2, 1), (4, 3)])
    turned = write_rows(tmp_path / "pairs.tsv", [("Item", "User"), (1, 2), (3, 4)])
    assert bigembed.score(shop, turned) == bigembed.score(shop, pd.read_csv(turned, sep="\t")) == expected


def test_later_edges_are_read_by_the_columns_of_the_input(tmp_path):
    rows = [("x", item, user) for user, item in shoppers()]
    old, new = (write_rows(tmp_path / f"{start}.tsv", [("shop", "what", "who"), *rows[start::2]]) for start in range(2))
    report = bigembed.predict_links(old, test=new, source="who", target="what", bipartite=True, **QUICK)
    assert (report["test_edges"], report["unknown_edges"]) == (480, 0)


def test_later_edges_from_a_networkx_graph():
    report = bigembed.predict_links(nx.cycle_graph(30), test=nx.Graph([(0, 2), (5, 7)]), **QUICK)
    assert report["test_edges"] == 2


def test_recommendations_are_never_of_the_same_side_by_accident(shop):
    with pytest.raises(OptionError, match="--side item"):
        shop.neighbors(100, exclude_edges=True)
    found = shop.neighbors(4, exclude_edges=True, from_side="user")
    assert found == shop.neighbors(4, exclude_edges=True, side="item")


def test_errors_name_the_cause(model, shop, tmp_path):
    with pytest.raises(UnknownIdError, match="no item node '100'"):
        shop.neighbors(100, from_side="item")
    with pytest.raises(OptionError, match="--from-side must be user or item"):
        shop.neighbors(1, from_side="users")
    with pytest.raises(InputError, match="lists no id"):
        bigembed.neighbors(model, nodes=write_rows(tmp_path / "none.txt", []))
    with pytest.raises(UnknownIdError, match=r"pairs\.tsv, pair 1: .* If this is a header"):
        bigembed.score(model, write_rows(tmp_path / "pairs.tsv", [("ours", "theirs")]))
    with pytest.raises(InputError, match="it has '1' where the model has '0'"):
        bigembed.reconstruct(model, [(node + 1, node + 2) for node in range(199)], quiet=True)
    with pytest.raises(OptionError, match="--directed says how to read edge files"):
        bigembed.reconstruct(model, directed=True)
    with pytest.raises(OptionError, match="Did you mean 'exclude_edges'"):
        model.neighbors(1, exclude_edge=True)
    with pytest.raises(OptionError, match=r"bigembed\.plan"):
        bigembed.embed([(1, 2)], dry_run=True)


def test_a_method_may_be_given_as_its_class():
    assert bigembed.embed([(1, 2)], method=bigembed.DeepWalk, window=2, **QUICK).info["settings"]["window"] == 2


def test_an_output_may_be_under_the_home_folder(model, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    bigembed.score(model, [(1, 2)], "~/scores.parquet", quiet=True)
    assert (tmp_path / "scores.parquet").exists()


def test_cluster_may_learn_from_a_share_and_scores_every_node(model, labels):
    report = bigembed.cluster(model, labels, train=0.2)
    assert report["nmi"] > 0.9 and report["nodes"] == 200
    with pytest.raises(OptionError, match="too few nodes for 4 clusters"):
        bigembed.cluster(model, labels, train=0.01)


@pytest.mark.filterwarnings("error")
def test_cluster_counts_only_clusters_that_have_nodes(model):
    assert bigembed.cluster(with_vectors(model, np.eye(2)[np.arange(200) % 2]), clusters=5)["clusters"] == 2


def test_a_whole_side_is_not_called_a_sample(shop):
    report = bigembed.cluster(shop, clusters=3, side="item")
    assert (report["nodes"], report["sampled"]) == (60, False)
