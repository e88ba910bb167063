import numpy as np
import pytest

from bigembed.kernels.deal import to_indices, to_ranks
from bigembed.kernels.lanes import raw
from bigembed.kernels.random import CERTAIN, aliases_of, draw_in_runs
from bigembed.kernels.sgd import TILE_NEGATIVES, TILE_PAIRS, Objective, train_pairs


def numpy_steps(table, pairs, negatives, objective, rate):
    """Plain gradient steps on the logistic loss, a tile at a time."""
    sources, targets = table[:, : objective.width], table[:, objective.context_at :]
    for group, drawn in enumerate(negatives):
        own = pairs[group * objective.share :][: objective.share]
        for first in range(0, len(own), TILE_PAIRS):
            for k in range(0, len(drawn), TILE_NEGATIVES):
                moves = []
                for source, target in own[first : first + TILE_PAIRS]:
                    rows = [(target, 1, objective.positive_bias)] * (k == 0)
                    rows += [(row, 0, objective.negative_bias) for row in drawn[k : k + TILE_NEGATIVES]]
                    for row, label, bias in rows:
                        step = rate * (label - 1 / (1 + np.exp(bias - sources[source] @ targets[row])))
                        moves += [(sources, source, step * targets[row]), (targets, row, step * sources[source])]
                for side, row, move in moves:
                    side[row] += move


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize(("width", "tables", "negatives", "share"), [(16, 1, 3, 16), (112, 2, 5, 6), (48, 1, 1, 1)])
def test_the_kernel_takes_the_plain_gradient_step(dtype, width, tables, negatives, share):
    random = np.random.default_rng(0)
    table = random.normal(0, 1.5 / width**0.25, (400, width * tables)).astype(dtype)
    rows = random.permutation(400).astype(np.int32)
    pairs = rows[:74].reshape(37, 2)
    drawn = rows[74:][: -(-37 // share) * negatives].reshape(-1, negatives)
    objective = Objective(width, width * (tables - 1), share, 1.5, 0.5)
    before, expected = table.astype(float), table.astype(float)
    numpy_steps(expected, pairs, drawn, objective, 0.1)
    train_pairs(raw(table), pairs, drawn, objective, 0.1)
    assert abs(expected - before).max() > 0.1
    np.testing.assert_allclose(table, expected, atol=1e-4 if dtype == np.float32 else 6e-3)


def test_the_loss_is_the_logistic_loss():
    table = np.random.default_rng(0).normal(0, 0.5, (11, 16)).astype(np.float32)
    pairs, drawn = np.arange(8, dtype=np.int32).reshape(4, 2), np.array([[8, 9, 10]], np.int32)
    scores = table[pairs[:, 0]] @ table.T
    expected = np.logaddexp(0, 1 - scores[range(4), pairs[:, 1]]) + np.logaddexp(0, scores[:, 8:] - 2).sum(axis=1)
    assert train_pairs(table, pairs, drawn, Objective(16, 0, 4, 1.0, 2.0), 0.0) == pytest.approx(expected.mean(), 1e-4)


def test_alias_tables_give_exactly_the_weights():
    random = np.random.default_rng(0)
    for size in (1, 2, 7, 300):
        weights = (random.pareto(0.8, size) * (random.random(size) < 0.8)).astype(np.float32)
        weights[0] += 1
        keep, other = aliases_of(weights, size).T
        chances = keep / CERTAIN + np.bincount(other, 1 - keep / CERTAIN, size)
        np.testing.assert_allclose(chances / size, weights / weights.sum(), atol=1e-6)


def test_negatives_come_from_the_partition_of_their_anchor():
    weights, drawn = np.arange(1, 11, dtype=np.float32), np.empty((2, 40_000), np.int32)
    draw_in_runs(np.array([1, 9], np.int32), 4, 10, aliases_of(weights, 4), 0, drawn)
    np.testing.assert_allclose(np.bincount(drawn[0]) / 40_000, weights[:4] / 10, atol=0.01)
    np.testing.assert_allclose(np.bincount(drawn[1]) / 40_000, [0] * 8 + [9 / 19, 10 / 19], atol=0.01)


@pytest.mark.parametrize("nodes", [1, 2, 3, 34, 1000, 65_536, 300_007])
def test_dealing_is_a_permutation(nodes):
    indices = to_indices(np.arange(nodes), nodes)
    assert np.array_equal(np.sort(indices), np.arange(nodes))
    assert np.array_equal(to_ranks(indices, nodes), np.arange(nodes))


@pytest.mark.parametrize("group_of", [lambda ranks: ranks % 16, lambda ranks: ranks // 6250])
def test_every_partition_is_a_balanced_sample(group_of):
    groups = group_of(to_ranks(np.arange(100_000), 100_000)).reshape(25, -1)
    counts = np.array([np.bincount(partition, minlength=16) for partition in groups])
    assert counts[:-1].min() > 0.7 * counts.mean()
