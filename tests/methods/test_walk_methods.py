"""What VERSE's variants, DeepWalk, node2vec and LINE learn, and how their settings add up."""

import numpy as np
import pytest

import bigembed
from bigembed import DeepWalk, Line, Node2Vec, Verse
from bigembed.cli.main import main
from bigembed.engine.recipe import Shape
from bigembed.errors import InputError, OptionError
from bigembed.methods.base import ModelOptions
from tests.graphs import purity
from tests.methods.support import communities, rows_to_one

GROUPS = np.arange(240) % 4
# Neither the start nor the smoothing may do the method's work.
BARE = {"dim": 16, "start": "random", "smooth": 0, "quiet": True, "deterministic": True}
METHODS = [
    Verse(similarity="adjacency"),
    Verse(similarity="simrank", alpha=0.5),
    Verse(order=2),
    Verse(objective="ns"),
    DeepWalk(),
    Node2Vec(p=0.25, q=4),
    Line(),
    Line(order=1),
    Line(order=2),
]


@pytest.mark.parametrize("partitions", [1, 4])
@pytest.mark.parametrize("method", METHODS, ids=repr)
def test_finds_communities(method, partitions):
    model = bigembed.embed(communities(), method=method, samples_per_node=1000, partitions=partitions, **BARE)
    assert purity(model.vectors, GROUPS) > 0.9


@pytest.mark.parametrize("method", [Verse(), DeepWalk(walks_per_node=10), Node2Vec(), Line()], ids=repr)
def test_paper_finds_communities(method):
    effort = {} if isinstance(method, DeepWalk) else {"samples_per_node": 10_000}
    model = bigembed.embed(communities(), method=method, paper=True, dim=16, quiet=True, **effort)
    assert (model.info["settings"]["start"], model.info["settings"]["smooth"]) == ("random", 0)
    assert purity(model.vectors, GROUPS) > 0.9


@pytest.mark.parametrize(
    ("method", "pairs", "rate"),
    [(Verse(), 100_000, 0.0025), (DeepWalk(), 80 * 396, 0.025), (Node2Vec(), 10 * 836, 0.025), (Line(), 10_000, 0.025)],
)
def test_paper_budgets(method, pairs, rate):
    for recipe in method.recipes(Shape(nodes=1000, arcs=8000), ModelOptions(paper=True)):
        assert (recipe.pairs, recipe.learning_rate, recipe.share) == (1000 * pairs, rate, 1)


def test_second_order_verse_matches_the_similarity():
    """The softmax of source · context follows the similarity, even if that is not symmetric."""
    weights = np.random.default_rng(0).integers(1, 20, (8, 8)) * (1 - np.eye(8))
    edges = [(u, v, weights[u, v]) for u, v in zip(*weights.nonzero(), strict=True)]
    method = Verse(similarity="adjacency", order=2)
    model = bigembed.embed(edges, method=method, directed=True, samples_per_node=100_000, **BARE)
    learned = rows_to_one(np.exp(model.vectors @ model.context.T))
    assert np.corrcoef(learned.ravel(), rows_to_one(weights).ravel())[0, 1] > 0.98


def test_line_second_order_joins_nodes_with_the_same_targets():
    edges = [(user, 100 + 10 * (user % 2) + item) for user in range(20) for item in range(5)]
    model = bigembed.embed(edges, method=Line(order=2), directed=True, **BARE)
    scores = model.vectors[:20] @ model.context[20:].T
    linked = np.arange(20)[:, None] % 2 == np.arange(10) // 5
    assert scores[linked].min() > scores[~linked].max() + 1


@pytest.mark.parametrize("smooth", [0, 2])
def test_line_joins_two_unit_halves(smooth):
    vectors = bigembed.embed(communities(), method="line", dim=21, smooth=smooth, samples_per_node=200).vectors
    for half in (vectors[:, :10], vectors[:, 10:]):
        np.testing.assert_allclose(np.linalg.norm(half, axis=1), 1, atol=1e-3)


@pytest.mark.parametrize("method", [DeepWalk(), Node2Vec(q=0.5), Verse(similarity="simrank")], ids=repr)
def test_sinks_do_not_shrink_the_budget(method):
    edges = np.sort(communities(), axis=1)  # every walk soon meets a sink
    model = bigembed.embed(edges, method=method, directed=True, samples_per_node=1000, **BARE)
    assert model.info["pairs"] == pytest.approx(240 * 1000, rel=0.1)


def test_effort_in_walks():
    model = bigembed.embed(communities(), method=DeepWalk(walks_per_node=3, walk_length=5, window=1), **BARE)
    assert model.info["pairs"] == 240 * 3 * 4 * 2


def test_a_small_effort_still_starts_a_walk_at_every_node():
    (recipe,) = DeepWalk().recipes(Shape(nodes=10**8, arcs=2 * 10**9), ModelOptions())
    assert recipe.pairs / recipe.walk.pairs_per_walk >= 10**8


def test_simrank_with_nothing_similar():
    with pytest.raises(InputError, match="trial walks"):
        bigembed.embed([(0, 1), (1, 2)], similarity="simrank", directed=True, **BARE)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "deepwalk", "walks_per_node": 2, "samples_per_node": 9}, "Give one"),
        ({"method": "deepwalk", "q": 2}, "It is for node2vec"),
        ({"method": "node2vec", "p": 0}, "--p must be at least"),
        ({"method": "line", "dim": 1}, "a dimension each"),
        ({"order": "both"}, "--order must be one of 1, 2"),
        ({"similarity": "pagerank"}, "'pagerank' is neither ppr"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(OptionError, match=message):
        bigembed.embed(communities(), **options)


@pytest.mark.parametrize(("method", "order"), [("verse", "2"), ("line", "2"), ("line", "both")])
def test_order_on_the_command_line(tmp_path, method, order):
    np.savetxt(tmp_path / "edges.tsv", communities(), "%d")
    out = tmp_path / "model.zarr"
    options = ["--method", method, "--order", order, "--dim", "8", "--samples-per-node", "50"]
    assert main(["embed", str(tmp_path / "edges.tsv"), "-o", str(out), *options]) == 0
    assert (bigembed.open(out).context is not None) == (order == "2")
