"""The user's similarity is what gets learned, even where the edges say otherwise."""

import numpy as np
import pytest
from scipy import sparse

import bigembed
from bigembed.errors import InputError, OptionError
from bigembed.ingest import reading
from bigembed.ingest.importer import import_graph
from bigembed.ingest.similarity import import_similarity
from tests.graphs import purity
from tests.ingest.support import arcs_by_rank, source_of
from tests.methods.support import communities

NODES = np.arange(240)
BANDS = NODES // 60  # these cut across the graph's communities
SCORES = np.where(BANDS[:, None] == BANDS, 1, 0.01)  # without their scores, all pairs would be alike
SMALL = {"dim": 16, "quiet": True}


def within_bands(generator, count):
    sources = generator.integers(240, size=count)
    return sources, sources // 60 * 60 + generator.integers(60, size=count)


def scored_file(path, header=""):
    path.write_text(header + "".join(f"{u},{v},{score}\n" for (u, v), score in np.ndenumerate(SCORES)))
    return path


@pytest.mark.parametrize("kind", ["matrix", "file", "file with a header", "function"])
def test_learns_it(tmp_path, kind):
    if kind.startswith("file"):
        similarity = str(scored_file(tmp_path / "pairs.csv", "source,target,score\n" * (kind != "file")))
    else:
        similarity = sparse.csr_array(SCORES) if kind == "matrix" else within_bands
    model = bigembed.embed(communities(), similarity=similarity, samples_per_node=1000, **SMALL)
    assert purity(model.vectors, BANDS) > 0.95


def test_fverse_learns_it():
    model = bigembed.embed(communities(), method=bigembed.FVerse(similarity=sparse.csr_array(SCORES)), **SMALL)
    assert purity(model.vectors, BANDS) > 0.95


@pytest.mark.parametrize(
    ("sources", "targets", "sides", "pairs", "arcs"),
    [
        ([5, 10, 9], [10, 9, 70], None, [(70, 9, 2.0), (9, 10, 0.5)], {(3, 1): 2, (1, 2): 0.5}),
        (["x", "10", "9"], ["10", "9", "y"], None, [(9, 10, 3.0)], {(1, 0): 3}),
        ([1, 2], [1, 3], ["user", "item"], [(2, 1, 4.0)], {(1, 2): 4}),
    ],
)
def test_pairs_land_on_the_nodes_of_the_graph(job, sources, targets, sides, pairs, arcs):
    graph = import_graph(job, source_of(sources, targets, sides=sides))
    imported = import_similarity(job, graph, pairs, 0, 0)
    assert imported.ids.read() == graph.ids.read()
    assert arcs_by_rank(imported.outgoing) == arcs


def test_a_function_is_asked_for_just_the_effort(job, monkeypatch):
    monkeypatch.setattr(reading, "TASK_SECONDS", 0)  # a checkpoint after every batch
    graph = import_graph(job, source_of(["a", "b"], ["b", "c"]))
    imported = import_similarity(job, graph, lambda _, count: (["a"] * count, ["c"] * count), 150_000, 0)
    assert arcs_by_rank(imported.outgoing) == {(0, 2): 150_000}


@pytest.mark.parametrize(
    ("similarity", "message"),
    [
        ([(1, 2), (3, 999)], "id '999', which is not a node"),
        ([("1", "2"), ("3", "x")], "id 'x', which is not a node"),
        (sparse.csr_array(-SCORES), "negative"),
        (lambda generator, count: None, "two arrays of ids"),
        (lambda generator, count: ([1], [2]), "gave 1 pairs"),
    ],
)
def test_bad_similarities(similarity, message):
    with pytest.raises(InputError, match=message):
        bigembed.embed(communities(), similarity=similarity, samples_per_node=10, **SMALL)


def test_its_content_belongs_to_the_job(tmp_path):
    def embed(out, similarity):
        return bigembed.embed(communities(), tmp_path / out, similarity=similarity, samples_per_node=10, **SMALL)

    pairs = tmp_path / "pairs.tsv"
    pairs.write_text("1\t2\t0.5\n")
    embed("file.zarr", pairs)
    assert embed("file.zarr", pairs).run["already_finished"]
    pairs.write_text("1\t2\t0.7\n")
    with pytest.raises(OptionError, match="the similarity changed"):
        embed("file.zarr", pairs)

    def among(nodes):
        return lambda generator, count: generator.integers(nodes, size=(2, count))

    embed("function.zarr", among(240))
    assert embed("function.zarr", among(240)).run["already_finished"]
    with pytest.raises(OptionError, match="the similarity changed"):
        embed("function.zarr", among(100))
