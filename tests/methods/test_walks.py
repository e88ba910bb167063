"""`bigembed walks`."""

import json
from collections import Counter

import numpy as np
import pyarrow.parquet as pq
import pytest

import bigembed
from bigembed.api import walking
from bigembed.cli.main import main
from bigembed.errors import OptionError, Stopped, StoreError
from bigembed.runtime.job import LEAST_WORKING_BYTES, PROCESS_BYTES
from tests.methods.support import communities, tangle

MATRIX = tangle()
NAMES = [f"nœud-{node}" for node in range(len(MATRIX))]


def read(path):
    if path.suffix == ".parquet":
        return pq.read_table(path)["walk"].to_pylist()
    from gensim.models.word2vec import LineSentence

    return list(LineSentence(str(path)))


@pytest.mark.parametrize("suffix", [".parquet", ".txt"])
def test_every_node_starts_walks_that_follow_arcs(tmp_path, capsys, suffix):
    edges, nodes, out = tmp_path / "edges.tsv", tmp_path / "nodes.txt", tmp_path / f"walks{suffix}"
    lines = [f"{NAMES[u]}\t{NAMES[v]}\t{MATRIX[u, v]}\n" for u, v in zip(*MATRIX.nonzero(), strict=True)]
    edges.write_text("".join(lines), "utf-8")
    nodes.write_text(f"{NAMES[0]}\n", "utf-8")
    options = ["--directed", "--nodes", nodes, "--walks-per-node", 7, "--walk-length", 6, "--q", 2, "--json"]
    assert main([str(word) for word in ["walks", edges, "-o", out, *options]]) == 0
    walks = [[NAMES.index(name) for name in walk] for walk in read(out)]
    assert Counter(walk[0] for walk in walks) == dict.fromkeys(range(len(MATRIX)), 7)
    for walk in walks:
        assert MATRIX[walk[:-1], walk[1:]].all()
        assert len(walk) == 6 or not MATRIX[walk[-1]].any()
    report = json.loads(capsys.readouterr().out)
    assert (report["walks"], report["steps"]) == (len(walks), sum(len(walk) - 1 for walk in walks))
    assert "walk" in report["seconds"]


def test_neither_the_graph_nor_its_ids_fit(tmp_path):
    nodes, out = 900_000, tmp_path / "walks.parquet"
    ring = np.column_stack([np.arange(nodes), (np.arange(nodes) + 1) % nodes])
    memory = PROCESS_BYTES + LEAST_WORKING_BYTES
    bigembed.walks(ring, out, directed=True, walks_per_node=1, walk_length=2, memory=memory, quiet=True)
    walks = pq.read_table(out)["walk"].combine_chunks().flatten().cast("int64").to_numpy().reshape(-1, 2)
    np.testing.assert_array_equal(walks[walks[:, 0].argsort()], ring)


def test_bias_reaches_the_walks(tmp_path):
    def returns(p):
        bigembed.walks(communities(), tmp_path / f"{p}.parquet", walk_length=3, p=p, quiet=True)
        return np.mean([walk[0] == walk[2] for walk in read(tmp_path / f"{p}.parquet")])

    assert returns(100) < 0.01 < 0.8 < returns(0.01)


def test_resumes_without_walking_again(tmp_path, monkeypatch):
    def stop(*args):
        raise Stopped

    whole, out = tmp_path / "whole.txt", tmp_path / "walks.txt"
    bigembed.walks(communities(), whole, workers=1, quiet=True)
    with monkeypatch.context() as patch, pytest.raises(Stopped):
        patch.setattr(walking, "write_walks", stop)
        bigembed.walks(communities(), out, quiet=True)
    assert not out.exists()
    monkeypatch.setattr("bigembed.engine.corpus.sweep", stop)
    assert bigembed.walks(communities(), out, quiet=True)["resumed"]
    assert out.read_bytes() == whole.read_bytes()
    assert bigembed.walks(communities(), out, quiet=True)["already_finished"]


def test_bipartite_walks_name_their_first_side(tmp_path):
    options = {"bipartite": True, "walks_per_node": 1, "walk_length": 3, "quiet": True}
    report = bigembed.walks([(1, 2), (2, 1)], tmp_path / "walks.parquet", **options)
    rows = {(row["first_side"], *row["walk"]) for row in pq.read_table(tmp_path / "walks.parquet").to_pylist()}
    assert rows == {(side, *walk) for side in report["sides"] for walk in ("121", "212")}
    with pytest.raises(OptionError, match="two sides"):
        bigembed.walks([(1, 2), (2, 1)], tmp_path / "walks.txt", **options)


@pytest.mark.parametrize("name", ["New York", "New\N{NO-BREAK SPACE}York"])
def test_text_refuses_an_id_that_gensim_would_split(tmp_path, name):
    with pytest.raises(OptionError, match=r"cannot hold the id 'New.+York'"):
        bigembed.walks([(name, "Paris")], tmp_path / "walks.txt", quiet=True)
    assert not list(tmp_path.iterdir())


def test_leaves_a_strangers_file_alone(tmp_path):
    (out := tmp_path / "walks.txt").write_text("mine")
    with pytest.raises(StoreError):
        bigembed.walks(communities(), out, overwrite=True, quiet=True)
    assert out.read_text() == "mine"
