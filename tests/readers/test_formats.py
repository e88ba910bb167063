"""Everything but delimited edge lists: other formats, many files, Python objects and side files."""

import gzip
import os
import struct

import dask.dataframe as dd
import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.io
from scipy import sparse

from bigembed.errors import InputError, OptionError, ResourceError
from bigembed.readers import columnar
from bigembed.readers.open import fingerprint, open_source
from bigembed.readers.options import ReadOptions
from bigembed.readers.tables import read_ids, read_rows
from tests.readers.reading import edges_of, read, write

EDGES = [(f"{n:03}", str(n * 7 % 50), n % 4 + 0.5) for n in range(50)]
FRAME = pd.DataFrame([(w, int(b), a) for a, b, w in EDGES], columns=["Weight", "dst", "src"])


def saved(save):
    def make(folder):
        save(folder / "edges")
        return folder / "edges"

    return make


def save_stream(path):
    table = pa.table(FRAME)
    with pa.ipc.new_stream(path, table.schema) as writer:
        writer.write_table(table, 7)


def save_spark(path):
    path.mkdir()
    write(path / "_SUCCESS", "")
    write(path / ".part-0.csv.crc", b"\0\0\0")
    write(path / "part-0.csv", "")
    FRAME[:49].to_csv(path / "part-1.csv", index=False)
    FRAME[49:].to_csv(path / "part-2.csv", index=False, header=False)


TABLES = {
    "Parquet": saved(lambda path: FRAME.to_parquet(path, row_group_size=8)),
    "Arrow": saved(FRAME.to_feather),
    "Arrow stream": saved(save_stream),
    "Arrow from Polars": saved(pl.from_pandas(FRAME).write_ipc),
    "Dask's Parquet parts": saved(dd.from_pandas(FRAME, 3).to_parquet),
    "Spark's parts": saved(save_spark),
    "glob": lambda folder: saved(save_spark)(folder) / "*",
    "pandas": lambda _: FRAME,
    "pandas, other types": lambda _: FRAME.astype({"src": "category", "dst": "Int32", "Weight": str}),
    "pandas, objects": lambda _: FRAME.astype({"src": object, "dst": float}),
    "Polars": lambda _: pl.from_pandas(FRAME).cast({"src": pl.Categorical}),
    "lazy Polars": lambda _: pl.from_pandas(FRAME).lazy(),
    "Dask": lambda _: dd.from_pandas(FRAME, 3),
    "Arrow table": lambda _: pa.concat_tables([pa.table(FRAME)[:20], pa.table(FRAME)[20:]]),
    "records": lambda _: FRAME.to_records(index=False),
    "array of text": lambda _: np.array(EDGES),
    "list": lambda _: EDGES,
    "list with attributes": lambda _: [(a, b, {"weight": w}) for a, b, w in EDGES],
}


@pytest.mark.parametrize("make", TABLES.values(), ids=TABLES)
def test_tables(tmp_path, monkeypatch, make):
    monkeypatch.setattr(columnar, "_LEAST_PART_ROWS", 10)
    inputs = make(tmp_path)
    assert read(inputs, memory=3000).edges == EDGES
    part = open_source(inputs, ReadOptions()).parts[0]
    first, *rest = part.read(3000)
    resumed = [edge for batch in part.read(2**20, first.resume) for edge in edges_of(batch)]
    assert resumed == [edge for batch in rest for edge in edges_of(batch)]


def test_arrays(tmp_path):
    array, edges = np.array([[0, 1], [1, 2], [2, 3], [3, 0]]), [("0", "1"), ("1", "2"), ("2", "3"), ("3", "0")]
    np.save(tmp_path / "edges.npy", array)
    for inputs in (array, array.T, array.astype(np.uint8), array.astype(float), tmp_path / "edges.npy"):
        assert read(inputs).edges == edges
    assert read(np.array([[0, 1, 0.5]])).edges == [("0", "1", 0.5)]
    assert read(np.array([[2**64 - 1, 1]], np.uint64)).edges == [(str(2**64 - 1), "1")]
    assert read([(1, "a"), ("b", 2**70), ((0, 1), 3)]).edges == [("1", "a"), ("b", str(2**70)), ("(0, 1)", "3")]


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        (pd.DataFrame({"a": [1, None], "b": [2, 3]}), "row 2: an id is missing"),
        (pl.DataFrame({"a": ["x", None], "b": ["y", "z"]}), "row 2: an id is missing"),
        (pa.table({"a": [1, 2], "b": [2, 3], "weight": [1, None]}), "row 2: the weight is missing"),
        (np.array([[0, 1, 2], [1, 2, -1]]), "row 2: .*negative"),
        (np.array([[0.5, 1]]), "row 1: .*not an exact integer"),
        (np.array([[2**25, 1]], np.float32), "not an exact integer"),
        (np.array([[0, 1, 1_700_000_000]]), "time"),
        (np.eye(5), "adjacency matrix"),
        (pd.DataFrame(np.eye(5)), "adjacency matrix"),
        ([(1, 2), (3,)], "row 2"),
        ([], "no edges"),
        ({"a": "b"}, "from a dict"),
        (sparse.csr_array([[0, 1], [np.nan, 0]]), "row 1, column 0"),
        (nx.Graph([(1, "1")]), "relabel"),
        ("missing.tsv", "missing.tsv does not exist"),
        ("missing/*.tsv", "no file matches"),
        ("s3://bucket/edges.csv", "copy the files"),
    ],
)
def test_bad_inputs(inputs, message):
    with pytest.raises(InputError, match=message):
        read(inputs)


def test_bad_rows_can_be_skipped():
    result = read(pd.DataFrame({"a": ["x", None, "z"], "b": [1, 2, 3]}), skip_bad_lines=True)
    assert (result.edges, result.counts) == ([("x", "1"), ("z", "3")], {"skipped_lines": 1})


def test_networkx():
    graph = nx.DiGraph([("a", 1, {"weight": 2}), (1, "c")])
    graph.add_node("alone")
    result = read(graph)
    assert (result.edges, result.source.directed) == ([("a", "1", 2), ("1", "c", 1)], True)
    assert "alone" in result.lone_sources
    assert read(nx.path_graph(2), directed=True).edges == [("0", "1"), ("1", "0")]
    two_sided = read(nx.complete_bipartite_graph(1, 2), bipartite=True)
    assert (two_sided.lone_sources, two_sided.lone_targets) == (["0"], ["1", "2"])


def save_bcsr(path, matrix):
    arrays = (matrix.indptr[:-1].astype("<i4"), matrix.indices.astype("<i4"), matrix.data.astype("<f4"))
    write(path, struct.pack("<4sqq", b"XGFS", matrix.shape[0], matrix.nnz) + b"".join(map(bytes, arrays)))


MATRIX_FILES = {
    "edges.npz": sparse.save_npz,
    "edges.mat": lambda path, matrix: scipy.io.savemat(path, {"group": np.eye(3), "network": matrix}),
    "packed.mat": lambda path, matrix: scipy.io.savemat(path, {"W": matrix}, do_compression=True),
    "edges.mtx": scipy.io.mmwrite,
    "edges.bcsr": save_bcsr,
}


@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize("name", MATRIX_FILES)
def test_matrix_files(tmp_path, name, symmetric):
    dense = np.random.default_rng(0).integers(0, 9, (40, 40)) * (np.arange(40) % 3 == 1) / 2
    dense[-1] = 0
    dense = dense + dense.T if symmetric else dense
    MATRIX_FILES[name](tmp_path / name, sparse.csr_array(dense))
    streams, first = name.endswith(("mtx", "bcsr")), name.endswith("mtx")
    result = read(tmp_path / name, memory=3000 if streams else 2**20, directed=True)
    expected = [(str(i + first), str(j + first), dense[i, j]) for i, j in np.argwhere(dense)]
    assert sorted(result.edges) == sorted(expected)
    assert result.lone_sources == [str(node + first) for node in range(40)]
    if not streams:
        with pytest.raises(ResourceError, match="cannot be read in pieces"):
            open_source(tmp_path / name, ReadOptions(), memory=1000)
        with pytest.raises(ResourceError, match="cannot be read in pieces"):
            read(tmp_path / name, memory=1000)
    whole = (tmp_path / name).read_bytes()
    with pytest.raises(InputError):
        read(write(tmp_path / name, whole[: len(whole) * 2 // 3]))


def test_sparse_matrices():
    symmetric = sparse.coo_array([[3, 2, 0], [2, 0, 0], [0, 0, 0]])
    result = read(symmetric)
    assert (result.edges, result.lone_sources) == ([("0", "0", 3), ("0", "1", 2)], ["0", "1", "2"])
    assert read(symmetric > 0).edges == [("0", "0"), ("0", "1")]
    wide = read(sparse.csc_matrix([[0, 1, 0]]))
    assert (wide.source.sides, wide.edges, wide.lone_targets) == (["row", "column"], [("0", "1")], ["0", "1", "2"])


def test_matrix_market(tmp_path):
    path, banner = tmp_path / "edges", "%MatrixMarket matrix coordinate pattern symmetric \n% note\n"
    assert read(write(path, gzip.compress(f"{banner}3 3 2\n2 1\n3 3\n".encode()))).edges == [("2", "1"), ("3", "3")]
    with pytest.raises(InputError, match=r"line 5 .*from 1 to 3"):
        read(write(path, f"{banner}3 3 2\n2 1\n4 1\n"))
    with pytest.raises(InputError, match="declares 2 entries and has 1"):
        read(write(path, f"{banner}3 3 2\n2 1\n"))


@pytest.mark.parametrize("memory", [64, 500, 2**20])
@pytest.mark.parametrize("text", ["# x y\n1 2 b 4\r\n2\n\nb 1 # c", "1,2, b,4\n2\nb,1\n", "1: 2 b 4\n2:\nb: 1\n"])
def test_adjacency_lists(tmp_path, text, memory):
    result = read(write(tmp_path / "graph.adjlist", text), memory)
    assert result.edges == [("1", "2"), ("1", "b"), ("1", "4"), ("b", "1")]
    assert result.lone_sources == ["1", "2", "b"]


def test_a_hub_may_pass_the_limit_for_a_line(tmp_path):
    path = write(tmp_path / "graph", "hub " + " ".join(f"{n:030}" for n in range(50_000)))
    assert read(path, 2**20, format="adjlist").edges == [("hub", f"{n:030}") for n in range(50_000)]


def test_files_that_do_not_belong_together(tmp_path):
    edges = write(tmp_path / "edges.csv", "source,target\na,b\n")
    assert len(read([edges, edges, write(tmp_path / "more.csv", "to;from\nc;b\n")]).edges) == 2
    with pytest.raises(InputError, match="has weights"):
        read([edges, write(tmp_path / "more.csv", "a,b,2\n")])
    write(tmp_path / "more.csv", "id,label\na,Ann\n")
    with pytest.raises(InputError, match="different columns"):
        read(tmp_path)
    write(tmp_path / "notes.txt", "some words")
    with pytest.raises(InputError, match="different kinds"):
        read(tmp_path)


def test_only_the_first_part_may_have_the_header(tmp_path):
    parts = [write(tmp_path / "xaa", "Fahrer,Ziel\na,b\n"), write(tmp_path / "xab", "b,c\nc,d\n")]
    assert read(parts, header=True).edges == [("a", "b"), ("b", "c"), ("c", "d")]


def test_a_damaged_parquet_file(tmp_path):
    FRAME.to_parquet(tmp_path / "edges")
    with pytest.raises(InputError, match="cut off"):
        read(write(tmp_path / "edges", (tmp_path / "edges").read_bytes()[:-20]))


def test_nodes_file(tmp_path):
    edges, nodes = write(tmp_path / "edges", "1 2 5\n"), tmp_path / "nodes"
    assert read(edges, nodes=write(nodes, "7\nred fox\n")).lone_sources == ["7", "red fox"]
    result = read(edges, nodes=write(nodes, "id,side\n7,target\n8,source\n"), bipartite=True)
    assert (result.lone_sources, result.lone_targets) == (["8"], ["7"])
    with pytest.raises(InputError, match="side"):
        read(edges, nodes=write(nodes, "7\n"), bipartite=True)
    with pytest.raises(OptionError):
        read(edges, source="1", target="1")


def test_fingerprints(tmp_path):
    edges, nodes = write(tmp_path / "edges", "1 2\n"), write(tmp_path / "nodes", "3\n")
    options = ReadOptions(nodes=nodes)
    before = fingerprint(edges, options)
    os.utime(edges, (0, 0))
    assert fingerprint(edges, options) == before
    write(nodes, "4\n")
    assert [path for path, value in fingerprint(edges, options).items() if value != before[path]] == [str(nodes)]
    assert fingerprint("-", ReadOptions()) == {"standard input": "stream"}
    graphs = [FRAME, FRAME.copy(), FRAME.assign(Weight=1), [("ab", "c"), ("d", "c")], [("a", "c"), ("bd", "c")]]
    first, same, *others = (fingerprint(graph, ReadOptions())["object"] for graph in graphs)
    assert first == same
    assert len({first, *others}) == 4


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("red fox\ngrey wolf\n", ["red fox", "grey wolf"]),
        ("Oak, north\nElm, east\n", ["Oak, north", "Elm, east"]),
        ('\ufeff# wanted\r\nid\r\n007\r\n\r\n"a,b"\r\n', ["007", "a,b"]),
        ("My list\n\nNode ID\n1\n2", ["1", "2"]),
        ("first one\n\n1\n2\n", ["first one", "1", "2"]),
        ("user\nitem\n", ["user", "item"]),
        ("Label,Id\nAnn,1\nBo,2\n", ["1", "2"]),
        ("red fox\t3\nowl\t4\n", ["red fox", "owl"]),
        ("1 3\n2 4\n", ["1", "2"]),
        ("", []),
    ],
)
def test_lists_of_ids(tmp_path, text, ids):
    assert [id for batch in read_ids(write(tmp_path / "ids", text)) for id in batch.to_pylist()] == ids


def rows_of(path, roles):
    return [row for batch in read_rows(path, roles) for row in zip(*(c.to_pylist() for c in batch), strict=True)]


@pytest.mark.parametrize(
    "text",
    [
        "a x\na y\nb x\n",
        "a x y\nc\nb x\n",
        "node label\na x y\nb x\n",
        "a,x,y\nb,x,\nc,,\n",
        "Groups, 2024\n\nClass;Split;ID\nx;train;a\ny;train;a\nx;test;b\n",
        ",id,name,page_type\n0,a,Ann,x\n1,a,Ann,y\n2,b,Bo,x\n",
    ],
)
def test_labels(tmp_path, text):
    assert rows_of(write(tmp_path / "labels", text), ["node", "label"]) == [("a", "x"), ("a", "y"), ("b", "x")]


def test_side_files_in_parquet_and_pairs(tmp_path):
    pq.write_table(pa.table({"labels": [[1, 2], [], [1]], "id": ["a", "c", "b"]}), tmp_path / "labels")
    assert rows_of(tmp_path / "labels", ["node", "label"]) == [("a", "1"), ("a", "2"), ("b", "1")]
    pairs = write(tmp_path / "pairs", "score,to,from\n-1,2,007\n")
    assert rows_of(pairs, ["source", "target"]) == [("007", "2")]
    with pytest.raises(InputError, match="line 2 "):
        rows_of(write(pairs, "a b\nc\nd e\n"), ["source", "target"])
