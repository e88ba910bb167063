import json
import shutil

import dask.array
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import zarr

import bigembed
from bigembed.errors import InputError, OptionError, StoreError, UnknownIdError
from tests.graphs import planted

QUICK = {"dim": 5, "samples_per_node": 20, "quiet": True}
NAMES = ["007", "7", "NA", "café", "木", '"q"', "a,b", "@x"]


@pytest.fixture(params=["integer", "text"])
def model(request, tmp_path, monkeypatch):
    monkeypatch.setattr("bigembed.store.arrays._CHUNK_BYTES", 700)
    edges = (planted(120)[0] * 3 - 30).tolist()
    if request.param == "text":
        edges = [(str(a), str(b)) for a, b in edges] + [(name, "0") for name in NAMES]
    return bigembed.embed(edges, tmp_path / "model.zarr", **QUICK)


def test_ids_are_in_order_and_look_up_their_rows(model):
    integer = model.info["id_type"] == "integer"
    assert model.ids.tolist() == list(model) == sorted(model.ids, key=int if integer else str.encode)
    picked = np.random.default_rng(0).integers(0, len(model), 40)
    assert np.array_equal(model[model.ids[picked]], model.vectors[picked])
    assert np.array_equal(model[-30], model.to_pandas().loc["-30"])
    assert np.array_equal(model.to_dask().compute(), model.vectors)
    with pytest.raises(UnknownIdError, match="no node '03'"):
        model["03"]


def test_changing_the_vectors_leaves_the_model():
    model = bigembed.embed([(0, 1)], **QUICK)
    before = model[0]
    model.vectors[:] = 0
    assert np.array_equal(model[0], before)


def test_an_export_notices_other_ids_for_the_same_vectors(tmp_path):
    first, second = (bigembed.embed([edge], deterministic=True, **QUICK) for edge in (("a", "b"), ("x", "y")))
    assert np.array_equal(first.vectors, second.vectors)
    first.export(tmp_path / "out.tsv", quiet=True)
    with pytest.raises(OptionError, match="model changed"):
        second.export(tmp_path / "out.tsv", quiet=True)


def test_a_url_does_not_become_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(OptionError, match="s3://"):
        bigembed.embed([(0, 1)], "s3://bucket/model.zarr", **QUICK)


def test_plain_zarr_and_dask_open_a_model(model):
    group = zarr.open_group(model.path, mode="r")
    assert [str(name) for name in group["ids"][:]] == model.ids.tolist()
    assert np.array_equal(dask.array.from_zarr(str(model.path), "vectors").compute(), model.vectors)
    offsets, neighbors, ranks = (group[name][:] for name in ("outgoing/offsets", "outgoing/neighbors", "ranks"))
    row = ranks.tolist().index(model.ids.tolist().index("-30"))
    expected = {
        str(end * 3 - 30) for edge in planted(120)[0].tolist() if 0 in edge for end in edge if end or not any(edge)
    }
    assert set(model.ids[ranks[neighbors[offsets[row] : offsets[row + 1]]]]) == expected


def read_back(path):
    if path.suffix == ".parquet":
        table = pq.read_table(path)
        assert table.schema.types == [pa.string(), pa.list_(pa.float32(), 5)]
        return table["id"].to_pylist(), np.array(table["vector"].to_pylist(), np.float32)
    if path.suffix == ".npy":
        return path.with_suffix(".ids.txt").read_text("utf-8").splitlines(), np.load(path)
    if path.suffix == ".tsv":
        rows = [line.split("\t") for line in path.read_text("utf-8").splitlines()]
        return [row[0] for row in rows], np.array([row[1:] for row in rows], np.float32)
    from gensim.models import KeyedVectors

    loaded = KeyedVectors.load_word2vec_format(str(path), binary=path.suffix == ".bin")
    return loaded.index_to_key, loaded.vectors


@pytest.mark.parametrize("suffix", [".parquet", ".npy", ".tsv", ".txt", ".bin"])
def test_exports_are_exact_for_other_tools_and_for_us(model, tmp_path, suffix):
    model.export(tmp_path / f"all{suffix}", quiet=True)
    reopened = bigembed.open(tmp_path / f"all{suffix}")
    for ids, vectors in (read_back(tmp_path / f"all{suffix}"), (reopened.ids.tolist(), reopened.vectors)):
        assert ids == model.ids.tolist() and np.array_equal(vectors, model.vectors)
    (tmp_path / "some.csv").write_text("300\n-30\n\n300\n")
    bigembed.export(reopened.path, tmp_path / f"some{suffix}", nodes=tmp_path / "some.csv", quiet=True)
    ids, vectors = read_back(tmp_path / f"some{suffix}")
    assert ids == ["-30", "300"] and np.array_equal(vectors, model[ids])


@pytest.mark.parametrize(
    ("name", "suffix"), [("red fox", ".txt"), ("red fox", ".bin"), ("a\tb", ".tsv"), ("=1+1", ".tsv")]
)
def test_an_id_that_a_format_cannot_hold_is_refused_by_name(tmp_path, name, suffix):
    with pytest.raises(OptionError) as caught:
        bigembed.embed([(name, "b")], tmp_path / f"out{suffix}", **QUICK)
    assert repr(name) in str(caught.value) and not list(tmp_path.iterdir())


def test_a_file_made_from_our_parquet_is_not_ours(tmp_path):
    bigembed.embed([(0, 1), (1, 2)], tmp_path / "ours.parquet", **QUICK)
    pq.write_table(pq.read_table(tmp_path / "ours.parquet").take([2, 0]), tmp_path / "theirs.parquet")
    with pytest.raises(StoreError, match="did not write it"):
        bigembed.embed([(0, 1)], tmp_path / "theirs.parquet", overwrite=True, **QUICK)


def test_an_export_is_not_taken_for_edges(tmp_path):
    bigembed.embed([(0, 1)], tmp_path / "vectors.tsv", **QUICK)
    with pytest.raises(InputError, match="vectors, not edges"):
        bigembed.embed(tmp_path / "vectors.tsv")


def test_the_sides_of_a_bipartite_graph_stay_apart(tmp_path):
    model = bigembed.embed([(1, 1), (2, 1), (2, 3)], bipartite=True, **QUICK)
    model.export(tmp_path / "all.parquet", quiet=True)
    table = pq.read_table(tmp_path / "all.parquet")
    assert table["id"].to_pylist() == ["1", "2", "1", "3"] and table["side"].to_pylist() == model.sides.tolist()
    model.export(tmp_path / "items.txt", side="target", quiet=True)
    assert np.array_equal(read_back(tmp_path / "items.txt")[1], model.get([1, 3], "target"))
    with pytest.raises(OptionError, match="which side"):
        model[1]
    with pytest.raises(OptionError, match="--side"):
        model.export(tmp_path / "all.txt")


@pytest.mark.parametrize("name", ["out.zarr/notes", "out.parquet", "out.txt", "out.ids.txt"])
def test_a_strangers_file_is_never_replaced(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    out = {"out.zarr/notes": "out.zarr", "out.ids.txt": "out.npy"}.get(name, name)
    with pytest.raises(StoreError, match="did not write it"):
        bigembed.embed([(0, 1)], tmp_path / out, overwrite=True, **QUICK)
    assert (tmp_path / name).read_text() == "mine"


@pytest.mark.parametrize("name", ["out.zarr", "out.parquet", "out.npy"])
def test_a_finished_job_is_recognised_and_a_changed_one_named(tmp_path, name):
    first = bigembed.embed([(0, 1)], tmp_path / name, **QUICK).vectors
    assert bigembed.embed([(0, 1)], tmp_path / name, **QUICK, workers=1).run["already_finished"]
    with pytest.raises(OptionError, match="input changed"):
        bigembed.embed([(0, 2)], tmp_path / name, **QUICK)
    assert np.array_equal(bigembed.open(tmp_path / name).vectors, first)
    assert bigembed.embed([(0, 2)], tmp_path / name, **QUICK, overwrite=True).ids.tolist() == ["0", "2"]


def test_a_model_never_replaces_its_own_graph(tmp_path):
    store = tmp_path / "graph.zarr"
    bigembed.import_graph([(0, 1)], store, quiet=True)
    with pytest.raises(OptionError, match="is the input"):
        bigembed.embed(store, store, overwrite=True, **QUICK)
    assert bigembed.info(store)["kind"] == "graph"


def test_damaged_and_newer_stores_are_refused(model, tmp_path):
    for name, damage in (
        ("missing", lambda path: path.unlink()),
        ("altered", lambda path: path.write_bytes(path.read_bytes()[::-1])),
    ):
        damage(shutil.copytree(model.path, tmp_path / f"{name}.zarr") / "vectors" / "c.1.0")
        with pytest.raises(StoreError, match=f"c.1.0 .*{name}"):
            bigembed.export(tmp_path / f"{name}.zarr", tmp_path / f"{name}.npy")
    metadata = json.loads((model.path / "zarr.json").read_text())
    metadata["attributes"]["bigembed"]["format_version"] += 1
    (model.path / "zarr.json").write_text(json.dumps(metadata))
    with pytest.raises(StoreError, match="Upgrade bigembed"):
        bigembed.open(model.path)
