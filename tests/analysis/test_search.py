import shutil
import subprocess
import sys

import numpy as np
import pyarrow.parquet as pq
import pytest

import bigembed
from bigembed.api import search
from bigembed.engine import nearest
from bigembed.errors import InputError, OptionError, ResourceError, Stopped, StoreError, UnknownIdError
from bigembed.store import arrays, selection
from bigembed.store.adjacency import batches
from tests.analysis.support import QUICK, run, shoppers, with_vectors, write_rows


@pytest.fixture
def many_blocks(monkeypatch):
    monkeypatch.setattr(selection, "chunk_rows", lambda rows, row_bytes: 37)
    monkeypatch.setattr(nearest, "_TILE_QUERIES", 16)
    monkeypatch.setattr(nearest, "_TILE_PRODUCTS", 16 * 20)
    monkeypatch.setattr(nearest, "_ENTRY_BYTES", 2**15)


def brute_force(scores, node, k, barred=()):
    order = np.lexsort((np.arange(len(scores)), -scores[node]))
    return [other for other in order.tolist() if other != node and other not in barred][:k]


def cosines(vectors):
    units = vectors / np.linalg.norm(vectors.astype(float), axis=1, keepdims=True).clip(1e-30)
    return units @ units.T


@pytest.mark.parametrize("k", [1, 7, 500])
@pytest.mark.parametrize("workers", [1, 3])
def test_neighbors_equal_brute_force(model, many_blocks, k, workers):
    random = np.random.default_rng(k)
    vectors = (random.normal(size=(200, 9)) * random.uniform(0.1, 9, (200, 1))).astype(np.float32)
    vectors[5] = 0
    found = with_vectors(model, vectors).neighbors(range(200), k=k, workers=workers, memory="1GiB")
    exact = cosines(vectors)
    for node in range(200):
        ids, best = [int(each["id"]) for each in found[str(node)]], brute_force(exact, node, k)
        assert len(set(ids) - {node}) == len(best)
        np.testing.assert_allclose(exact[node, ids], exact[node, best], atol=1e-6)
        np.testing.assert_allclose([each["score"] for each in found[str(node)]], exact[node, best], atol=1e-5)


def test_recommendations_by_the_own_score_break_ties_by_id(model, network, many_blocks):
    vectors, context = np.random.default_rng(0).integers(-2, 3, (2, 200, 4))
    found = with_vectors(model, vectors, context).neighbors(range(200), by="model", exclude_edges=True, workers=2)
    for node in range(200):
        best = brute_force(vectors @ context.T, node, 10, network[node])
        assert [int(each["id"]) for each in found[str(node)]] == best


def test_recommendations_on_a_bipartite_graph(shop, capsys):
    found = run(capsys, "neighbors", shop.path, "--side", "item", "--exclude-edges", "-k", 5, 4, "--json")["4"]
    bought = {item for user, item in shoppers() if user == 4}
    assert [each["side"] for each in found] == ["item"] * 5
    assert all(int(each["id"]) % 3 == 1 and int(each["id"]) not in bought for each in found)
    with pytest.raises(OptionError, match="--from-side"):
        shop.neighbors(4, side="item")
    assert {each["side"] for each in shop.neighbors(4, side="user", from_side="item")["4"]} == {"user"}


def test_all_nodes_go_to_parquet_and_the_search_resumes(model, tmp_path, monkeypatch):
    monkeypatch.setattr(search, "_LEAST_TASK_SOURCES", 50)
    monkeypatch.setattr(search, "_TASK_SCORES", 1)
    real, searched, out = search._search_part, [], tmp_path / "near.parquet"

    def part(context, how, sources, k):
        searched.append(sources[0])
        if len(searched) == 4:
            raise Stopped
        return real(context, how, sources, k)

    monkeypatch.setattr(search, "_search_part", part)
    with pytest.raises(Stopped):
        bigembed.neighbors(model, k=3, out=out, quiet=True)
    assert bigembed.neighbors(model, k=3, out=out, quiet=True)["resumed"]
    assert len(searched) < 8
    table, expected = pq.read_table(out).to_pydict(), model.neighbors(range(200), k=3)
    assert table["id"] == [name for name in expected for _ in range(3)]
    assert table["rank"] == [1, 2, 3] * 200
    np.testing.assert_allclose(table["score"], [each["score"] for own in expected.values() for each in own], atol=1e-6)
    assert bigembed.neighbors(model, k=3, out=out)["already_finished"]
    with pytest.raises(OptionError, match="--overwrite"):
        bigembed.neighbors(model, k=4, out=out)


def test_bipartite_table_names_both_sides(shop, tmp_path):
    bigembed.neighbors(shop, out=tmp_path / "buy.parquet", k=2, side="item", exclude_edges=True, quiet=True)
    table = pq.read_table(tmp_path / "buy.parquet").to_pydict()
    assert (table["side"], table["neighbor_side"]) == (["user"] * 240, ["item"] * 240)
    assert not set(zip(map(int, table["id"]), map(int, table["neighbor"]), strict=True)) & set(shoppers())


@pytest.mark.parametrize("suffix", [".parquet", ".npy", ".txt"])
def test_an_export_serves_as_the_model(model, tmp_path, suffix, monkeypatch):
    monkeypatch.setattr(arrays, "_CHUNK_BYTES", 2048)
    model.export(out := tmp_path / f"vectors{suffix}", quiet=True)
    assert [each["id"] for each in bigembed.neighbors(out, 7)["7"]] == [each["id"] for each in model.neighbors(7)["7"]]
    with pytest.raises(InputError, match="--graph"):
        bigembed.neighbors(out, 7, exclude_edges=True)
    assert len(bigembed.neighbors(out, 7, exclude_edges=True, graph=model.path)["7"]) == 10


def test_a_graph_that_moved_or_differs(network, shop, tmp_path):
    bigembed.import_graph(network, tmp_path / "graph.zarr", quiet=True)
    model = bigembed.embed(tmp_path / "graph.zarr", tmp_path / "model.zarr", **QUICK)
    before = model.neighbors(3, exclude_edges=True)
    shutil.move(tmp_path / "graph.zarr", tmp_path / "moved.zarr")
    with pytest.raises(InputError, match="is gone"):
        model.neighbors(3, exclude_edges=True)
    assert model.neighbors(3, exclude_edges=True, graph=tmp_path / "moved.zarr") == before
    with pytest.raises(InputError, match="not the model's"):
        model.neighbors(3, exclude_edges=True, graph=shop.path)


def test_refusals(model, tmp_path):
    with pytest.raises(UnknownIdError, match="'007'"):
        model.neighbors(["7", "007"])
    with pytest.raises(OptionError, match="give some ids"):
        bigembed.neighbors(model)
    with pytest.raises(OptionError, match="at least 1"):
        model.neighbors(1, k=0)
    (mine := tmp_path / "mine.parquet").write_text("precious")
    with pytest.raises(StoreError, match="did not write it"):
        bigembed.neighbors(model, out=mine, overwrite=True)
    assert mine.read_text() == "precious"
    model.export(vectors := tmp_path / "vectors.parquet", quiet=True)
    with pytest.raises(OptionError, match="the model itself"):
        bigembed.neighbors(vectors, out=vectors, overwrite=True)


def test_batches_fit_or_are_refused():
    assert [(part.start, part.stop) for part in batches(np.array([4, 6, 1, 9, 10]), 10)] == [(0, 2), (2, 4), (4, 5)]
    with pytest.raises(ResourceError, match="--memory"):
        list(batches(np.array([4, 11]), 10))


def test_score_is_source_times_context(model, tmp_path):
    random = np.random.default_rng(0)
    vectors, context = random.normal(size=(2, 200, 5))
    pairs, two_tables = random.integers(200, size=(60, 2)), with_vectors(model, vectors, context)
    rows = bigembed.score(two_tables, pairs)
    assert [[int(row["source"]), int(row["target"])] for row in rows] == pairs.tolist()
    np.testing.assert_allclose([row["score"] for row in rows], (vectors @ context.T)[*pairs.T], atol=1e-5)
    np.testing.assert_allclose([row["cosine"] for row in rows], cosines(vectors)[*pairs.T], atol=1e-5)
    file = write_rows(tmp_path / "pairs.csv", [("source", "target"), *pairs], ";")
    bigembed.score(two_tables, file, out=tmp_path / "scores.parquet", quiet=True)
    assert pq.read_table(tmp_path / "scores.parquet").to_pylist() == rows


def test_score_names_or_skips_an_unknown_id(model, shop, tmp_path, capsys):
    pairs = write_rows(tmp_path / "pairs.tsv", [(1, 2), (3, 999)])
    with pytest.raises(UnknownIdError, match=r"pair 2: .*'999'"):
        bigembed.score(model, pairs)
    assert run(capsys, "score", model.path, pairs, "--skip-unknown").splitlines()[2] == "3\t999\t\t"
    assert bigembed.score(shop, [(4, 4)])[0]["score"] == pytest.approx(shop.get(4, "user") @ shop.get(4, "item"), 1e-4)


def test_search_needs_no_extra_and_the_rest_says_how_to_get_it(model, labels):
    script = (
        "import sys; from bigembed.cli.main import main; sys.modules['sklearn'] = None;"
        "assert main(['neighbors', sys.argv[1], '1']) == 0;"
        "sys.exit(main(['evaluate', 'classify', sys.argv[1], '--labels', sys.argv[2]]))"
    )
    done = subprocess.run([sys.executable, "-c", script, model.path, labels], capture_output=True, text=True)
    assert (done.returncode, len(done.stdout.splitlines())) == (1, 11)
    assert 'pip install ".[analysis]"' in done.stderr and "Traceback" not in done.stderr
