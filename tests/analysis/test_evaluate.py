import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import normalize

import bigembed
from bigembed.analysis import clustering
from bigembed.analysis import labels as reading
from bigembed.api.analysis_options import LabelOptions
from bigembed.errors import InputError, OptionError
from tests.analysis.support import QUICK, communities, run, with_vectors, write_rows


@pytest.mark.parametrize("protocol", ["unit", "deepwalk"])
def test_classify_equals_the_plain_protocol(model, protocol):
    random = np.random.default_rng(0)
    truth = (random.random((200, 5)) < 0.2) | np.eye(5, dtype=bool)[np.arange(200) % 5]
    vectors = (truth @ random.normal(size=(5, 8)) + random.normal(size=(200, 8)) + 3).astype(np.float32)
    given = {node: np.flatnonzero(row).tolist() for node, row in enumerate(truth)}
    report = bigembed.classify(with_vectors(model, vectors), given, train=0.3, repeats=1, protocol=protocol)

    order = np.random.default_rng(0).permutation(200)
    seen, unseen = np.split(order[order], [60])  # shuffled once for the sample, and once for the split
    features, strength = (normalize(vectors - vectors.mean(axis=0)), 10) if protocol == "unit" else (vectors, 1)
    fitted = OneVsRestClassifier(LogisticRegression(solver="liblinear", C=strength)).fit(features[seen], truth[seen])
    scores = fitted.decision_function(features[unseen])
    guesses = [row >= np.sort(row)[-count] for row, count in zip(scores, truth[unseen].sum(axis=1), strict=True)]
    assert 0.5 < report["micro_f1"] < 0.95
    for kind in ("micro", "macro"):
        assert report[f"{kind}_f1"] == pytest.approx(f1_score(truth[unseen], guesses, average=kind), abs=1e-6)


def test_labels_in_any_form_give_one_answer(model, labels, tmp_path, capsys):
    report = run(capsys, "evaluate", "classify", model.path, "--labels", labels, "--json")
    assert report["micro_f1"] > 0.95
    groups = {node: f"group {node // 50}" for node in range(200)}
    messy = tmp_path / "labels.txt"
    messy.write_text(
        "\r\n".join(["# the planted groups", *(f"{n}\t{g}" for n, g in [*groups.items()] * 2)]), "utf-8-sig"
    )
    for form in (groups, pd.Series(groups), groups.items(), messy):
        assert bigembed.classify(model, form) == report
    extra = bigembed.classify(model, groups | {f"x{n}": "other" for n in range(50)})
    assert extra == report | {"unknown_share": pytest.approx(0.2)}
    assert "Micro-F1" in run(capsys, "evaluate", "classify", model.path, "--labels", labels)


def test_a_sample_of_a_long_file_keeps_every_label_of_its_nodes(model):
    rows = [(node, label) for shift in (0, 10, 20) for node in range(200) for label in [shift + node % 3]]
    known = reading.read_labels(model.contents.ids, rows, LabelOptions(), 100, 2 * 256 * 150)
    assert 20 < len(known.ranks) <= 50 and known.counts["sampled"]
    for rank, row in zip(known.ranks, known.truth.toarray(), strict=True):
        assert sorted(np.array(known.names, int)[row]) == [shift + rank % 3 for shift in (0, 10, 20)]


def test_labels_that_cannot_be_used(model, shop, labels):
    with pytest.raises(InputError, match=r"no id .* such as 'n0'"):
        bigembed.classify(model, {f"n{node}": node % 2 for node in range(200)})
    with pytest.raises(InputError, match="1 distinct labels"):
        bigembed.classify(model, dict.fromkeys(range(200), "same"))
    with pytest.raises(OptionError, match="--train 1 of 200"):
        bigembed.classify(model, labels, train=1)
    tastes = {item: item % 3 for item in range(60)}
    with pytest.raises(OptionError, match="which side"):
        bigembed.classify(shop, tastes)
    assert bigembed.classify(shop, tastes, side="item", train=0.4)["micro_f1"] > 0.95


@pytest.mark.parametrize("directed", [False, True])
def test_modularity_equals_networkx(directed, monkeypatch):
    network, random = communities(directed=directed), np.random.default_rng(0)
    network.add_edges_from((node, node) for node in range(0, 200, 3))
    nx.set_edge_attributes(network, {edge: int(random.integers(1, 9)) for edge in network.edges}, "weight")
    groups = np.minimum(np.arange(200) // 50, 2)
    model = with_vectors(bigembed.embed(network, **QUICK), np.eye(3)[groups])
    exact = nx.community.modularity(network, [np.flatnonzero(groups == group).tolist() for group in range(3)])
    report = bigembed.cluster(model, dict(enumerate(groups)))
    assert (report["nmi"], report["modularity"]) == pytest.approx((1, exact))
    monkeypatch.setattr(clustering, "_MOST_ARCS", 1000)
    report = bigembed.cluster(model, clusters=3, sample=60)
    assert report["modularity"] == pytest.approx(exact, abs=0.05) and not report["modularity_exact"]


def test_cluster_finds_communities_and_needs_no_graph_for_nmi(model, labels, tmp_path, capsys):
    report = run(capsys, "evaluate", "cluster", model.path, "--labels", labels, "--json")
    assert report["nmi"] > 0.9 and report["modularity"] > 0.55
    assert bigembed.cluster(model, {node: node % 4 for node in range(200)})["nmi"] < 0.1
    model.export(tmp_path / "vectors.parquet", quiet=True)
    assert "needs --graph" in run(capsys, "evaluate", "cluster", tmp_path / "vectors.parquet", "--labels", labels)


def test_reconstruct_equals_a_slow_count(model, network):
    vectors = nx.to_numpy_array(network, range(200))
    context = np.eye(200) + np.random.default_rng(0).normal(0, 0.1, (200, 200))
    scores, shares = vectors @ context.T, []
    for node in network:
        best = [other for other in np.argsort(-scores[node]) if other != node][: network.degree[node]]
        shares.append(np.mean([other in network[node] for other in best]))
    report = bigembed.reconstruct(with_vectors(model, vectors, context), quiet=True)
    assert report == {"precision": pytest.approx(np.mean(shares)), "nodes": 200, "sampled": False}
    assert 0.5 < report["precision"] < 0.99


def test_reconstruct_takes_edge_files_and_samples(model, network, shop, tmp_path, capsys):
    edges = write_rows(tmp_path / "edges.tsv", network.edges)
    report = run(capsys, "evaluate", "reconstruct", model.path, "--sample", 50, edges, "--json")
    assert report == bigembed.reconstruct(model, sample=50, quiet=True)
    assert (report["nodes"], report["sampled"]) == (50, True)
    assert bigembed.reconstruct(shop, shop.path.with_name("edges.tsv"), quiet=True)["nodes"] == 120
    with pytest.raises(InputError, match="not the model's"):
        bigembed.reconstruct(model, [(node + 1, node + 2) for node in range(199)], quiet=True)
