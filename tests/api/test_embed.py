import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse

import bigembed
from bigembed.errors import DivergedError, OptionError, ResourceError
from tests.graphs import planted, purity, shrink_memory, unit

EDGES, GROUPS = planted()
QUICK = {"dim": 16, "samples_per_node": 400, "quiet": True}
PLAIN = QUICK | {"start": "random", "smooth": 0}


@pytest.mark.parametrize("options", [QUICK, PLAIN, PLAIN | {"partitions": 25}, PLAIN | {"dim": 100, "directed": True}])
def test_planted_groups_are_found(options):
    model = bigembed.embed(EDGES, **options)
    assert model.ids.tolist() == [str(node) for node in range(600)]
    assert model.vectors.shape == (600, options["dim"]) and model.vectors.dtype == np.float32
    assert purity(model.vectors, GROUPS) > 0.85
    assert model.description["losses"][-1][1] < model.description["losses"][0][1]


def test_out_of_core_in_half_precision_learns_as_well(monkeypatch):
    shrink_memory(monkeypatch, 12_000)
    monkeypatch.setattr("bigembed.engine.plan._HALF_ABOVE", 0)
    model = bigembed.embed(EDGES, **PLAIN)
    assert (model.info["settings"]["partitions"], model.info["settings"]["precision"]) == (4, "float16")
    assert purity(model.vectors, GROUPS) > 0.85


def test_a_vector_does_not_tell_its_partition():
    from bigembed.kernels.deal import to_indices

    edges, _ = planted(1800)
    vectors = bigembed.embed(edges, **PLAIN, partitions=9).vectors
    assert purity(vectors, to_indices(np.arange(1800), 1800) // 200) < 1.5 / 9


def test_weights_decide_which_edges_matter():
    noise = np.random.default_rng(1).integers(0, 600, (4 * len(EDGES), 2))
    edges = [(*edge, 1.0) for edge in EDGES.tolist()] + [(*edge, 0.01) for edge in noise.tolist()]
    assert purity(bigembed.embed(edges, **QUICK).vectors, GROUPS) > 0.9
    assert purity(bigembed.embed(edges, **QUICK, weight="none").vectors, GROUPS) < 0.7


def test_sinks_lie_near_the_nodes_that_link_to_them():
    sinks = np.column_stack([np.arange(100), 600 + np.arange(100)])
    vectors = unit(bigembed.embed(np.concatenate([EDGES, sinks]), **QUICK, directed=True).vectors)
    assert ((vectors[600:] @ vectors[:600].T).argmax(axis=1) % 6 == GROUPS[:100]).mean() > 0.95


ODD_GRAPHS = {
    "one edge": [(0, 1)],
    "one loop": [(0, 0)],
    "many components": [(2 * pair, 2 * pair + 1) for pair in range(300)],
    "star": [(0, leaf) for leaf in range(1, 3000)],
    "huge and tiny weights": [(0, 1, 1e30), (1, 2, 1e-30), (2, 3, 1e-30), (4, 5, 0.0)],
}


@pytest.mark.parametrize("name", ODD_GRAPHS)
@pytest.mark.parametrize("options", [{}, {"partitions": 9, "directed": True}])
def test_odd_shapes_give_finite_vectors(name, options):
    vectors = bigembed.embed(ODD_GRAPHS[name], samples_per_node=50, quiet=True, **options).vectors
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-3)


def test_components_are_told_apart():
    vectors = bigembed.embed(ODD_GRAPHS["many components"], **QUICK).vectors
    assert purity(vectors, np.arange(600) // 2) > 0.95


def test_every_kind_of_object_gives_the_same_model():
    edges = np.unique(np.sort(EDGES[:, :2], axis=1), axis=0)
    frame = pd.DataFrame(edges, columns=["source", "target"])
    matrix = scipy.sparse.coo_array((np.ones(len(edges)), edges.T), (600, 600))
    sources = [edges, frame, pa.Table.from_pandas(frame), matrix, nx.Graph(edges.tolist())]
    first, *others = (bigembed.embed(source, **QUICK, deterministic=True).vectors for source in sources)
    assert all(np.array_equal(first, other) for other in others)


def test_the_model_records_the_settings_that_were_used():
    settings = bigembed.embed(EDGES, method=bigembed.Verse(alpha=0.5), dim=8, quiet=True).info["settings"]
    assert (settings["alpha"], settings["samples_per_node"], settings["start"]) == (0.5, 4000, "spectral")
    assert settings["learning_rate"] < bigembed.embed(EDGES, **QUICK).info["settings"]["learning_rate"]


@pytest.mark.parametrize("name", ["many components", "star"])
def test_pairs_that_walks_lose_are_made_up(name):
    model = bigembed.embed(ODD_GRAPHS[name], samples_per_node=200, dim=8, quiet=True)
    assert 200 <= model.info["pairs"] / len(model) < 220


def test_a_diverged_run_fails_and_leaves_nothing(tmp_path):
    with pytest.raises(DivergedError, match="--learning-rate"):
        bigembed.embed(EDGES, tmp_path / "out.zarr", **QUICK, learning_rate=1000)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dim": 0}, "--dim must be at least 1"),
        ({"alpha": 1.5}, "--alpha must be at most"),
        ({"directed": "no"}, "True or False"),
        ({"p": 2}, "for node2vec"),
        ({"dims": 2}, "Did you mean 'dim'"),
        ({"method": "word2vec"}, "must be one of"),
        ({"memory": "plenty"}, "--memory"),
        ({"out": "vectors.xlsx"}, ".parquet"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(OptionError, match=message):
        bigembed.embed(EDGES, **options)


def test_too_little_disk_is_refused_before_any_work(tmp_path, monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda path: type("Usage", (), {"free": 2048}))
    with pytest.raises(ResourceError, match=r"needs about .* KiB of disk.* 2.0 KiB free"):
        bigembed.embed(EDGES, tmp_path / "out.zarr", **QUICK)
    assert not list(tmp_path.iterdir())


def test_a_plan_writes_nothing_and_counts_the_nodes(tmp_path):
    for edges in (planted(30_000)[0], [(f"n{a}", f"n{b}") for a, b in planted(30_000)[0].tolist()]):
        plan = bigembed.plan(edges, tmp_path / "out.zarr", partitions=9)
        assert plan["nodes"] == pytest.approx(30_000, rel=0.02) and plan["partitions"] == 9
    assert not list(tmp_path.iterdir())
