import importlib.util

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse

import bigembed
from bigembed.api.input_options import InputOptions
from bigembed.api.inputs import GraphInput
from bigembed.engine.plan import Machine
from bigembed.engine.recipe import Shape
from bigembed.errors import BigembedError, InputError, OptionError, ResourceError, Stopped
from bigembed.kernels.deal import to_ranks
from bigembed.methods import METHODS
from bigembed.methods.base import ModelOptions
from bigembed.neural import design, training
from bigembed.neural.autoencoder import Network, first_weights
from bigembed.neural.neighbourhoods import Field, HeldOut, Subgraph
from bigembed.neural.operations import Workspace
from bigembed.runtime.task import Context
from bigembed.units import GIB
from tests.graphs import planted, purity
from tests.methods.support import tangle

NAMES = ["gae", "vgae", "gnae", "vgnae"]
LINKED, NODES, GROUPS = 400, 480, 4  # the nodes from LINKED on have no edge
EDGES, GROUP = planted(nodes=LINKED, groups=GROUPS, degree=8, inside=0.9)[0], np.arange(NODES) % GROUPS
CONTEXT = Context("", 0, 1)


def words(count, chance):
    """A node uses the words of its group with that chance, and other words a tenth as often."""
    chances = np.where(np.arange(count) % GROUPS == GROUP[:, None], chance, chance / 10)
    return np.random.default_rng(1).random(chances.shape) < chances


WORDS = words(120, 0.3)


def embed(method, edges=EDGES, features=WORDS, out=None, **options):
    return bigembed.embed(edges, out, method, features=features, **{"dim": 16, "quiet": True, "workers": 1} | options)


def convolution(adjacency):
    looped = adjacency + np.eye(len(adjacency))
    return looped / np.sqrt(np.outer(looped.sum(1), looped.sum(1)))


def exact(weights, spread, rows, head="mean"):
    """The papers' formulas, on dense tensors."""
    if "hidden" in weights:
        return spread @ (spread @ rows @ weights["hidden"]).relu() @ weights[head]
    rows = rows @ weights[head] + weights[head + "_bias"]
    return spread @ (1.8 * rows / rows.norm(dim=1, keepdim=True) if head == "mean" else rows)


def weighted_edges(matrix):
    return [(u, v, matrix[u, v]) for u, v in zip(*np.nonzero(matrix), strict=True)]


@pytest.mark.parametrize(("name", "dim"), [("gae", 5), ("vgae", 16), ("gnae", 80), ("vgnae", 5), ("vgnae", 64)])
def test_loss_and_gradients_are_those_of_the_formulas(name, dim):
    random, spread = np.random.default_rng(0), convolution(tangle(directed=False)).astype(np.float32)
    rows, pairs = random.normal(size=(12, 7)).astype(np.float32), random.integers(12, size=(40, 2))
    chosen = METHODS[name]().design(ModelOptions(dim=dim))
    weights = {key: weight.requires_grad_() for key, weight in first_weights(chosen, 7).items()}
    field = Field(sparse.csr_array(rows), [sparse.csr_array(spread)] * chosen.hops)
    network = Network(chosen, field, Workspace(CONTEXT))
    loss = network.loss(network.encode(weights, chosen.variational), pairs, 12, seed=3)

    vectors, wanted = exact(weights, torch.tensor(spread), torch.tensor(rows)), 0
    if chosen.variational:
        normal = torch.distributions.Normal
        belief = normal(vectors, exact(weights, torch.tensor(spread), torch.tensor(rows), "spread").exp())
        wanted = torch.distributions.kl_divergence(belief, normal(0, 1)).sum(1).mean() / 12
        vectors = vectors + belief.scale * torch.randn(12, dim, generator=torch.Generator().manual_seed(3))
    scores, log_sigmoid = (vectors[pairs[:, 0]] * vectors[pairs[:, 1]]).sum(1), torch.nn.functional.logsigmoid
    wanted = wanted - log_sigmoid(scores[:20]).mean() - log_sigmoid(-scores[20:]).mean()
    ours, theirs = (torch.autograd.grad(each, list(weights.values())) for each in (loss, wanted))
    torch.testing.assert_close((loss, *ours), (wanted, *theirs), rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize(("name", "partitions"), [("gae", 1), ("vgae", 4), ("gnae", 4), ("vgnae", 1)])
def test_the_streamed_pass_gives_the_formula(name, partitions):
    matrix, rows = tangle(), np.random.default_rng(0).normal(size=(12, 7))
    model = embed(name, weighted_edges(matrix), rows, dim=5, directed=True, weight=3, epochs=3, partitions=partitions)
    weights = {key: torch.tensor(column.read()).double() for key, column in model.contents.arrays.items()}
    scaled = torch.tensor(rows / abs(rows).sum(1, keepdims=True))
    wanted = exact(weights, torch.tensor(convolution(matrix + matrix.T)), scaled)
    np.testing.assert_allclose(model.vectors, wanted, atol=1e-5)
    np.testing.assert_allclose(bigembed.encode(model, rows[:1]), wanted[:1], atol=1e-5)


def test_sampled_convolutions_are_unbiased_and_lack_held_out_edges(job):
    matrix, random = tangle(directed=False), np.random.default_rng(0)
    graph = GraphInput(weighted_edges(np.triu(matrix)), InputOptions(features=np.eye(12), weight=3)).load(job)
    ranks = to_ranks(np.arange(12), 12)
    matrix, held = matrix[np.ix_(ranks, ranks)], HeldOut.draw(CONTEXT, graph.outgoing, 5, random)
    assert len(held.edges) and matrix[*held.edges.T].all()
    matrix[*held.edges.T] = matrix[*held.edges.T[::-1]] = 0

    def drawn(fanout):
        return Subgraph.around(CONTEXT, graph, np.arange(12), 1, fanout, held, random).convolution.toarray()

    np.testing.assert_allclose(drawn(12), convolution(matrix), atol=1e-6)
    samples = [drawn(3) for _ in range(400)]
    assert (np.count_nonzero(samples, axis=2) <= 4).all()
    np.testing.assert_allclose(np.mean(samples, axis=0), convolution(matrix), rtol=0.3)

    pair = np.array([[3, 7]])
    field, rows = Subgraph.around(CONTEXT, graph, pair, 2, 12, held, random).field(pair, 2)
    reached = (field.convolutions[1] @ field.convolutions[0] @ field.features).toarray()[rows[0]]
    np.testing.assert_allclose(reached[:, ranks], np.linalg.matrix_power(convolution(matrix), 2)[pair[0]], atol=1e-6)


@pytest.mark.parametrize("batch", [None, 256])
@pytest.mark.parametrize("name", NAMES)
def test_groups_are_learned(name, batch):
    vectors = embed(name, batch=batch, fanout=4, epochs=100, patience=0).vectors[:LINKED]
    scores, together = vectors @ vectors.T, GROUP[:LINKED] == GROUP[:LINKED, None]
    assert purity(vectors, GROUP[:LINKED]) > 0.95
    assert scores[together].mean() > scores[~together].mean() + 1


def test_isolated_nodes_collapse_in_gae_and_not_in_gnae():
    options = {"features": words(600, 0.08), "patience": 0, "epochs": 1000, "learning_rate": 0.02}
    gae, gnae = (embed(name, **options).vectors for name in ("gae", "gnae"))
    lengths = np.linalg.norm(gae, axis=1)
    assert lengths[LINKED:].mean() < 0.25 * lengths[:LINKED].mean()
    np.testing.assert_allclose(np.linalg.norm(gnae[LINKED:], axis=1), 1.8, rtol=1e-4)


def test_training_does_not_stop_while_the_random_start_is_best(monkeypatch):
    aucs = iter([0.9] + [0.6] * 10 + [0.95] + [0.6] * 10)
    monkeypatch.setattr(Network, "auc", lambda *_: next(aucs))
    used = embed("gnae", patience=3).info["settings"]
    assert (used["best_epoch"], used["epochs_trained"]) == (11, 15)


def test_gnae_suggests_its_own_group_to_an_isolated_node():
    gnae = embed("gnae").vectors
    suggested = (gnae[LINKED:] @ gnae[:LINKED].T).argmax(axis=1)
    assert (GROUP[suggested] == GROUP[LINKED:]).mean() > 0.75


@pytest.mark.parametrize("name", ["gae", "gnae"])
def test_without_features_each_node_learns_its_input(name):
    model = embed(name, features=None, epochs=60)
    assert purity(model.vectors, GROUP[:LINKED]) > 0.9
    with pytest.raises(OptionError, match="trained without features"):
        bigembed.encode(model, WORDS)


@pytest.mark.parametrize("batch", [None, 256])
def test_training_stops_early_and_keeps_the_best_weights(batch):
    model = embed("gnae", patience=10, batch=batch)
    used = model.info["settings"]
    assert used["epochs_trained"] == used["best_epoch"] + 11 < 300 and used["held_out_auc"] > 0.7
    shorter = embed("gnae", patience=10, batch=batch, epochs=used["epochs_trained"] + 50)
    np.testing.assert_array_equal(model.vectors, shorter.vectors)


@pytest.mark.parametrize(("name", "batch"), [("vgae", None), ("vgnae", 128)])
def test_a_stopped_job_resumes_to_the_same_bytes(tmp_path, monkeypatch, name, batch):
    monkeypatch.setattr(design, "_MOST_TASK_EPOCHS", 8)
    options = {"batch": batch, "epochs": 30, "deterministic": True}
    whole, train, begun = embed(name, **options), training._train, []

    def stopping(context, lesson, check, progress):
        begun.append(progress.epochs)
        if len(begun) == 3:
            raise Stopped
        return train(context, lesson, check, progress)

    monkeypatch.setattr(training, "_train", stopping)
    with pytest.raises(Stopped):
        embed(name, out=tmp_path / "m.zarr", **options)
    resumed = embed(name, out=tmp_path / "m.zarr", workers=2, **options)
    assert begun == [0, 8, 16, 16, 24]
    assert resumed.vectors.tobytes() == whole.vectors.tobytes()


def test_update_encodes_new_nodes_without_training(tmp_path):
    table = pd.DataFrame(WORDS[:, :40], columns=[f"word {n}" for n in range(40)], index=[f"n{n}" for n in range(NODES)])
    model = embed("gnae", table.index.to_numpy()[EDGES], table[:LINKED], tmp_path / "m.zarr", epochs=20)
    new = table.iloc[LINKED:, ::-1]  # columns are matched by name
    updated = bigembed.update(model.path, [("n400", "n401")], tmp_path / "new.zarr", features=new, quiet=True)
    alone = bigembed.encode(model.path, table[LINKED:].to_numpy())
    np.testing.assert_allclose(updated[model.ids], model.vectors, atol=1e-6)
    np.testing.assert_allclose(updated[new.index[2:]], alone[2:], atol=1e-6)
    np.testing.assert_allclose(updated["n400"], alone[:2].mean(axis=0), atol=1e-6)
    with pytest.raises(OptionError, match="Give their features"):
        bigembed.update(model.path, [("n0", "stranger")], tmp_path / "other.zarr", quiet=True)
    with pytest.raises(InputError, match="has 120 features, and the model takes 40"):
        bigembed.encode(updated, WORDS)


def test_update_replaces_features_and_needs_no_edge():
    model = embed("gae", epochs=20)
    updated = bigembed.update(model, features={LINKED: WORDS[-1], NODES: WORDS[-2]}, quiet=True)
    np.testing.assert_allclose(updated[[LINKED, NODES, 0]], model[[NODES - 1, NODES - 2, 0]], atol=1e-6)


@pytest.mark.parametrize("batch", [None, 4])
@pytest.mark.parametrize("name", ["vgae", "gnae"])
def test_only_loops_and_empty_features(name, batch):
    vectors = embed(name, [(0, 0)], [[1.0, 0], [0, 0]], batch=batch, epochs=3).vectors
    assert vectors[0].any() and not vectors[1].any()


def test_the_plan_samples_a_large_graph_and_refuses_what_cannot_fit():
    machine, options = Machine(GIB, 2), ModelOptions()
    large = Shape(4_000_000, 200_000_000, features=64, feature_bytes=GIB)
    for name in NAMES:
        course = design.plan_course(large, METHODS[name]().design(options), machine)
        assert course.batch >= 128 and course.memory <= machine.memory
    with pytest.raises(ResourceError, match="all edges at once needs"):
        bigembed.Gnae(batch=0).forecast(large, options, machine)
    with pytest.raises(OptionError, match="up to 1,000,000 nodes"):
        bigembed.Gnae().forecast(Shape(4_000_000, 200_000_000), options, machine)


def test_missing_pytorch_is_explained(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(BigembedError, match=r"gnae needs PyTorch.*\[neural\]"):
        embed("gnae")
