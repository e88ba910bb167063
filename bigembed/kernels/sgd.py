"""Stochastic gradient descent over pairs. Threads call it on one table at once, with no locks (hogwild)."""

from typing import Any, NamedTuple

import numpy as np

from bigembed.kernels.compile import inlined, kernel
from bigembed.kernels.lanes import LANES, load, prefetch_row, splat, store, totals

# As in word2vec and VERSE, the sigmoid is a table and is flat beyond ±6. A row whose gradient is then zero
# is not written, which is most negatives.
BOUND = 6.0
_STEPS = 2048
_SIGMOID = (1 / (1 + np.exp(-((np.arange(_STEPS) + 0.5) / _STEPS * 2 - 1) * BOUND))).astype(np.float32)
_PAIRS_AHEAD = 8
_LOSS_EVERY = 256
_ZERO, _ONE = np.float32(0), np.float32(1)


class Objective(NamedTuple):
    width: int  # of one padded vector
    context_at: int  # where in a row the vector of a target starts: 0 with one table, `width` with two
    share: int  # how many pairs in a row use the same negatives
    positive_bias: float
    negative_bias: float


@inlined
def _sigmoid(score: Any) -> Any:
    if score >= np.float32(BOUND):
        return _ONE
    if score > np.float32(-BOUND):
        return _SIGMOID[np.uint32((score + np.float32(BOUND)) * np.float32((_STEPS - 0.01) / (2 * BOUND)))]
    return _ZERO


@inlined
def _dots(table: np.ndarray, source: int, a: int, b: int, c: int, d: int, width: int) -> Any:
    row = load(table, source)
    with_a, with_b = row * load(table, a), row * load(table, b)
    with_c, with_d = row * load(table, c), row * load(table, d)
    at = LANES
    while at < width:
        row = load(table, source + at)
        with_a += row * load(table, a + at)
        with_b += row * load(table, b + at)
        with_c += row * load(table, c + at)
        with_d += row * load(table, d + at)
        at += LANES
    return totals(with_a, with_b, with_c, with_d)


@inlined
def _pull(table: np.ndarray, source: int, other: int, gradient: Any, width: int) -> None:
    """Move each of two vectors along the other."""
    if gradient != _ZERO:
        step, at = splat(gradient), 0
        while at < width:
            first, second = load(table, source + at), load(table, other + at)
            store(table, other + at, second + step * first)
            store(table, source + at, first + step * second)
            at += LANES


@inlined
def _softplus(score: float) -> float:
    return max(score, 0.0) + np.log1p(np.exp(-abs(score)))


@kernel
def train_pairs(
    table: np.ndarray, pairs: np.ndarray, negatives: np.ndarray, objective: Objective, rate: float
) -> float:
    """One step for each pair, against row `i // share` of `negatives`. Gives the mean loss of a sample.

    Scores are taken four at a time (the target and three negatives, then four negatives) and then applied.
    """
    stride, width, context = table.shape[1], objective.width, objective.context_at
    positive_bias, negative_bias = np.float32(objective.positive_bias), np.float32(objective.negative_bias)
    count, last, step = len(pairs), negatives.shape[1] - 1, np.float32(rate)
    groups_ahead = 1 + _PAIRS_AHEAD // objective.share
    loss, measured = 0.0, 0
    for group in range(len(negatives)):
        if group + groups_ahead < len(negatives):
            for k in range(last + 1):
                prefetch_row(table, negatives[group + groups_ahead, k] * stride + context, width)
        first = negatives[group, 0] * stride + context
        second = negatives[group, min(1, last)] * stride + context
        third = negatives[group, min(2, last)] * stride + context
        for pair in range(group * objective.share, min(count, (group + 1) * objective.share)):
            ahead = np.uint64(min(pair + _PAIRS_AHEAD, count - 1))
            prefetch_row(table, pairs[ahead, 0] * stride, width)
            prefetch_row(table, pairs[ahead, 1] * stride + context, width)
            source, target = pairs[np.uint64(pair), 0] * stride, pairs[np.uint64(pair), 1] * stride + context
            scores = _dots(table, source, target, first, second, third, width)
            if pair % _LOSS_EVERY == 0:
                loss += _softplus(positive_bias - scores[0]) + (last + 1) * _softplus(scores[1] - negative_bias)
                measured += 1
            _pull(table, source, target, step * (_ONE - _sigmoid(scores[0] - positive_bias)), width)
            _pull(table, source, first, -step * _sigmoid(scores[1] - negative_bias), width)
            if last >= 1:
                _pull(table, source, second, -step * _sigmoid(scores[2] - negative_bias), width)
            if last >= 2:
                _pull(table, source, third, -step * _sigmoid(scores[3] - negative_bias), width)
            for k in range(3, last + 1, 4):
                more = (
                    negatives[group, k] * stride + context,
                    negatives[group, min(k + 1, last)] * stride + context,
                    negatives[group, min(k + 2, last)] * stride + context,
                    negatives[group, min(k + 3, last)] * stride + context,
                )
                scores = _dots(table, source, more[0], more[1], more[2], more[3], width)
                for j in range(min(4, last + 1 - k)):
                    _pull(table, source, more[j], -step * _sigmoid(scores[j] - negative_bias), width)
    return loss / max(1, measured)
