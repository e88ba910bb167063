import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy import sparse

import bigembed
from bigembed.api.input_options import InputOptions
from bigembed.api.inputs import GraphInput
from bigembed.api.model_graph import stored_graph
from bigembed.errors import InputError, OptionError
from bigembed.ingest import features as matching
from bigembed.kernels.deal import to_indices
from bigembed.readers import features as reading
from bigembed.runtime.task import Context
from bigembed.store.features import Features

EDGES = [(0, 1), (1, 2), (2, 3)]  # node 4 has only features
VALUES = np.array([[1, -2.5, 0], [0, 0, 0], [0.125, 3, 1000], [7, 0, -0.5], [0, 1, 0]], np.float32)
ORDER = [3, 0, 4, 2, 1]
FRAME = pd.DataFrame(VALUES, columns=["age", "mood", "size"]).iloc[ORDER]
WITH_IDS = FRAME.rename_axis("id").reset_index()


def by_id(graph):
    rows = Features(graph.features).read()[to_indices(np.arange(graph.nodes), graph.nodes)]
    return rows.toarray() if sparse.issparse(rows) else rows


def load(job, features, edges=EDGES, **options):
    return GraphInput(edges, InputOptions(features=features, **options)).load(job)


FILES = {
    "rows.npy": lambda path: np.save(path, VALUES.astype(np.float64)),
    "columns.npy": lambda path: np.save(path, np.asfortranarray(VALUES)),
    "csr.npz": lambda path: sparse.save_npz(path, sparse.csr_array(VALUES)),
    "coo.npz": lambda path: sparse.save_npz(path, sparse.coo_matrix(VALUES)),
    "dense.npz": lambda path: np.savez_compressed(path, x=VALUES),
    "listed.npz": lambda path: np.savez(path, ids=np.array(ORDER).astype(str), x=VALUES[ORDER]),
    "index.parquet": FRAME.to_parquet,
    "lists.parquet": lambda path: pq.write_table(pa.table({"vector": list(VALUES[ORDER]), "id": ORDER}), path),
    "index.csv": FRAME.to_csv,
    "numbered.csv": pd.DataFrame(VALUES).rename_axis("node_id").to_csv,
    "row-numbers.csv.gz": WITH_IDS.to_csv,
    "last.tsv": lambda path: WITH_IDS[["age", "mood", "size", "id"]].to_csv(path, sep="\t", index=False),
    "excel.csv": lambda path: WITH_IDS.to_csv(path, sep=";", decimal=",", index=False, encoding="utf-8-sig"),
    "bare.txt": lambda path: FRAME.to_csv(path, sep=" ", header=False),
}
OBJECTS = {
    "array": VALUES,
    "lists": VALUES.tolist(),
    "sparse": sparse.csc_array(VALUES),
    "pair": (ORDER, VALUES[ORDER]),
    "dict": {str(node): VALUES[node] for node in ORDER},
    "index": FRAME,
    "column": WITH_IDS,
    "polars": pl.from_pandas(WITH_IDS),
}


@pytest.mark.parametrize("name", [*FILES, *OBJECTS])
def test_every_form_gives_the_same_features(job, tmp_path, name):
    if name in FILES:
        FILES[name](tmp_path / name)
    graph = load(job, OBJECTS.get(name, tmp_path / name))
    assert graph.ids.read().to_pylist() == list("01234")
    np.testing.assert_array_equal(by_id(graph), VALUES)


@pytest.mark.parametrize("density", [0.05, 0.9])
@pytest.mark.parametrize("form", ["npz", "integers", "text"])
def test_many_chunks_and_blocks(job, tmp_path, monkeypatch, density, form):
    monkeypatch.setattr(matching, "_MOST_CHUNK_BYTES", 8000)
    monkeypatch.setattr(matching, "_SCAN_IDS", 64)
    monkeypatch.setattr(reading, "BATCH_VALUES", 200)
    random = np.random.default_rng(0)
    values = (random.normal(size=(500, 12)) * (random.random((500, 12)) < density)).astype(np.float32)
    ids = np.array([f"n{n:03}" for n in range(500)]) if form == "text" else np.arange(500) * (1 if form == "npz" else 7)
    order = random.permutation(500)
    sparse.save_npz(tmp_path / "x.npz", sparse.csr_array(values))
    given = tmp_path / "x.npz" if form == "npz" else (ids[order], values[order])
    graph = load(job, given, ids[random.integers(500, size=(200, 2))])
    np.testing.assert_array_equal(by_id(graph), values)
    stored, wanted = Features(graph.features), np.sort(order[:40])
    assert stored.sparse == (density < 0.25)
    assert abs(stored.take(Context("", 0, 2), wanted) - stored.read()[wanted]).sum() == 0


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,a\n0,1\n1,1\n2,1\n", "node '3' has no features"),
        ("id,a\n0,1\n1,1\n2,1\n3,1\n1,5\n", "more than one row for node '1'"),
        ("id,a,b\n0,1,2\n1,1,nan\n", r"line 3 .*in column b, 'nan' is not a finite number"),
        ("id,a,b\n0,1,2\n1,-inf,2\n", r"line 3 .*in column a, '-inf' is not a finite number"),
        ("id,a,b\n0,1,2\n1,,2\n", r"line 3 .*in column a, a feature is missing"),
        ("id,a,b\n0,1,2\n1,2\n", r"line 3 .*in column b, a feature is missing"),
        ("id,a\n0,1\n1,2\n2,2,3\n", r"line 4 .*3 fields where 2 are expected"),
        ("id,a,kind\n0,1,cat\n1,2,dog\n", "in column kind, 'cat' .* drop the column"),
        ("id;a\n0;1,500\n1;2\n", "--decimal"),
        ("id\n0\n1\n", "has no features"),
        ("", "has no rows"),
    ],
)
def test_a_bad_table_is_explained(job, tmp_path, text, message):
    (tmp_path / "x.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        load(job, tmp_path / "x.csv")


@pytest.mark.parametrize(
    ("features", "message"),
    [
        (VALUES[:3], "node '3' has no features: .* ids 0 to 2 only"),
        (np.where(VALUES == 7, np.nan, VALUES), "feature 0 .* of node '3' is missing"),
        (sparse.csr_array(VALUES.astype(float) * 1e36), "feature 2 .* of node '2' is infinite, or too large"),
        (WITH_IDS.assign(kind="cat"), "column 'kind' holds"),
        (VALUES[0], r"shape \(3,\)"),
        ({0: [1], 1: [1, 2]}, "differ in length"),
        ((ORDER[:2], VALUES), "2 ids and 5 rows"),
    ],
)
def test_a_bad_object_is_explained(job, features, message):
    with pytest.raises(InputError, match=message):
        load(job, features)


@pytest.mark.parametrize("save", [np.save, lambda file, rows: sparse.save_npz(file, sparse.csr_array(rows))])
def test_a_cut_file_is_explained(job, tmp_path, save):
    save(whole := io.BytesIO(), VALUES)
    (tmp_path / "x").write_bytes(whole.getvalue()[:-10])
    with pytest.raises(InputError, match="damaged"):
        load(job, tmp_path / "x")


def test_a_store_keeps_features_and_can_gain_them(tmp_path):
    bigembed.import_graph(EDGES, tmp_path / "bare.zarr", quiet=True)
    bigembed.import_graph(tmp_path / "bare.zarr", tmp_path / "same.zarr", features=VALUES[:4], quiet=True)
    bigembed.import_graph(tmp_path / "bare.zarr", tmp_path / "more.zarr", features=WITH_IDS, quiet=True)
    np.testing.assert_array_equal(by_id(stored_graph(tmp_path / "same.zarr")), VALUES[:4])
    more = stored_graph(tmp_path / "more.zarr")
    np.testing.assert_array_equal(by_id(more), VALUES)
    assert (more.edges, Features(more.features).names) == (3, list(FRAME))


def test_other_features_are_another_job(tmp_path):
    bigembed.import_graph(EDGES, tmp_path / "g.zarr", features=VALUES, quiet=True)
    assert bigembed.import_graph(EDGES, tmp_path / "g.zarr", features=VALUES.copy(), quiet=True)["already_finished"]
    with pytest.raises(OptionError, match=r"input changed \(features\)"):
        bigembed.import_graph(EDGES, tmp_path / "g.zarr", features=VALUES + 1, quiet=True)


def test_what_cannot_use_features_says_so():
    with pytest.raises(OptionError, match=r"verse cannot use --features.*gnae"):
        bigembed.embed(EDGES, features=VALUES)
    with pytest.raises(OptionError, match="cannot go with --bipartite"):
        bigembed.embed(EDGES, method="gnae", features=VALUES, bipartite=True)
