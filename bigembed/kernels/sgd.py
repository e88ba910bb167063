"""Stochastic gradient descent over pairs. Threads call it on one table at once, with no locks (hogwild).

The unit of work is a tile: four pairs, each against its own target and three shared negatives. Its sixteen
scores fill one vector, so there is one sigmoid for all, and each negative is read and written once.
"""

from typing import Any, NamedTuple

import numpy as np

from bigembed.kernels.compile import inlined, tight
from bigembed.kernels.lanes import LANES, clamp, fold, lane, load, splat, store, total
from bigembed.kernels.memory import claim

TILE_PAIRS, TILE_NEGATIVES = 4, 3
_PAIRS_AHEAD = 12
_LOSS_EVERY = 1024
_FLAT_BEYOND = 16.0
# Trained vectors have a squared length near ln(nodes). At a high rate, one that gets far longer (a hub, say)
# would grow without end, so it is cut back. Above the rates that we choose ourselves, divergence is left to show.
_MOST_SQUARED_LENGTH = 128.0
MOST_GUARDED_RATE = 0.5

# Lane 4 * pair + column. Column 0 is the target.
_PAIR_OF, _COLUMN_OF = np.divmod(np.arange(LANES), 1 + TILE_NEGATIVES)
_LABELS = (_COLUMN_OF == 0).astype(np.float32)
# The lanes that count in a tile that is not full: by pairs, by negatives, and by whether the target does.
_LIVE = np.array(
    [
        (pairs > _PAIR_OF) & (negatives >= _COLUMN_OF) & ((_COLUMN_OF > 0) | target)
        for pairs in range(TILE_PAIRS + 1)
        for negatives in range(TILE_NEGATIVES + 1)
        for target in (False, True)
    ],
    np.float32,
)


class Objective(NamedTuple):
    width: int  # of one padded vector
    context_at: int  # where in a row the vector of a target starts: 0 with one table, `width` with two
    share: int  # how many pairs in a row use the same negatives
    positive_bias: float
    negative_bias: float


@inlined
def _sigmoid(scores: Any) -> Any:
    """Within 1e-4. e^x is the 32nd power of a short series for e^(x/32)."""
    one = splat(1.0)
    x = clamp(scores, splat(-_FLAT_BEYOND), splat(_FLAT_BEYOND)) * splat(-1 / 32)
    power = (one + x) + x * x * (splat(1 / 2) + x * splat(1 / 6))
    for _ in range(5):
        power = power * power
    return one / (one + power)


@inlined
def _add_products(sums: Any, table: np.ndarray, source: int, target: int, a: Any, b: Any, c: Any) -> Any:
    row = load(table, source)
    return sums[0] + row * load(table, target), sums[1] + row * a, sums[2] + row * b, sums[3] + row * c


@inlined
def _fold_four(values: Any) -> Any:
    return fold(fold(values[0], values[1]), fold(values[2], values[3]))


@inlined
def _prefetch_four(table: np.ndarray, rows: Any, at: int) -> None:
    """Spread through the arithmetic, prefetches wait less for each other than in one burst."""
    for k in range(TILE_PAIRS):
        claim(table, rows[k] + at)


@inlined
def _scores(table: np.ndarray, sources: Any, targets: Any, negatives: Any, coming: Any, width: int) -> Any:
    zero = splat(0.0)
    first = second = third = fourth = (zero, zero, zero, zero)
    at = 0
    while at < width:
        a, b, c = load(table, negatives[0] + at), load(table, negatives[1] + at), load(table, negatives[2] + at)
        first = _add_products(first, table, sources[0] + at, targets[0] + at, a, b, c)
        second = _add_products(second, table, sources[1] + at, targets[1] + at, a, b, c)
        third = _add_products(third, table, sources[2] + at, targets[2] + at, a, b, c)
        fourth = _add_products(fourth, table, sources[3] + at, targets[3] + at, a, b, c)
        _prefetch_four(table, coming, at)
        at += LANES
    return _fold_four((_fold_four(first), _fold_four(second), _fold_four(third), _fold_four(fourth)))


@inlined
def _move_pair(table: np.ndarray, source: int, target: int, steps: Any, first: int, shared: Any, moves: Any) -> Any:
    """Move a source and its target, and add to `moves` what the pair does to the negatives."""
    own, a = splat(lane(steps, first)), splat(lane(steps, first + 1))
    b, c = splat(lane(steps, first + 2)), splat(lane(steps, first + 3))
    row, other = load(table, source), load(table, target)
    store(table, target, other + own * row)
    store(table, source, row + own * other + a * shared[0] + b * shared[1] + c * shared[2])
    return moves[0] + a * row, moves[1] + b * row, moves[2] + c * row


@inlined
def _move(table: np.ndarray, sources: Any, targets: Any, negatives: Any, steps: Any, coming: Any, width: int) -> None:
    zero, at = splat(0.0), 0
    while at < width:
        a, b, c = negatives[0] + at, negatives[1] + at, negatives[2] + at
        shared = load(table, a), load(table, b), load(table, c)
        moves = _move_pair(table, sources[0] + at, targets[0] + at, steps, 0, shared, (zero, zero, zero))
        moves = _move_pair(table, sources[1] + at, targets[1] + at, steps, 4, shared, moves)
        moves = _move_pair(table, sources[2] + at, targets[2] + at, steps, 8, shared, moves)
        moves = _move_pair(table, sources[3] + at, targets[3] + at, steps, 12, shared, moves)
        # Read again: a negative may be one of the rows above, or another negative.
        store(table, a, load(table, a) + moves[0])
        store(table, b, load(table, b) + moves[1])
        store(table, c, load(table, c) + moves[2])
        _prefetch_four(table, coming, at)
        at += LANES


@inlined
def _cut_back(table: np.ndarray, rows: Any, width: int) -> None:
    for row in rows:
        squares = splat(0.0)
        for at in range(row, row + width, LANES):
            squares += load(table, at) * load(table, at)
        scale = splat(np.sqrt(_MOST_SQUARED_LENGTH / max(total(squares), _MOST_SQUARED_LENGTH)))
        for at in range(row, row + width, LANES):
            store(table, at, scale * load(table, at))


@inlined
def _place(rows: np.ndarray, row: int, column: int, stride: int, offset: int) -> int:
    return rows[np.uint64(row), np.uint64(column)] * stride + offset


@inlined
def _four_places(pairs: np.ndarray, first: int, last: int, column: int, stride: int, offset: int) -> Any:
    return (
        _place(pairs, first, column, stride, offset),
        _place(pairs, min(first + 1, last), column, stride, offset),
        _place(pairs, min(first + 2, last), column, stride, offset),
        _place(pairs, min(first + 3, last), column, stride, offset),
    )


@inlined
def _loss(scores: Any, live: int) -> float:
    loss = 0.0
    for number in range(LANES):
        score = lane(scores, number) * (1 - 2 * _LABELS[number])
        loss += _LIVE[live, number] * (max(score, 0.0) + np.log1p(np.exp(-abs(score))))
    return loss


@tight
def train_pairs(
    table: np.ndarray, pairs: np.ndarray, negatives: np.ndarray, objective: Objective, rate: float
) -> float:
    """One step for each pair `i`, against row `i // share` of `negatives`. Gives the mean loss of a sample."""
    stride, width, context = table.shape[1], objective.width, objective.context_at
    count, drawn, labels = len(pairs), negatives.shape[1], load(_LABELS, 0)
    biases = splat(objective.negative_bias) + labels * splat(objective.positive_bias - objective.negative_bias)
    groups_ahead = 1 + _PAIRS_AHEAD // objective.share
    loss, measured = 0.0, 0
    for group in range(len(negatives)):
        for k in range(drawn if group + groups_ahead < len(negatives) else 0):
            coming = _place(negatives, group + groups_ahead, k, stride, context)
            for at in range(coming, coming + width, LANES):
                claim(table, at)
        first, stop = group * objective.share, min(count, (group + 1) * objective.share)
        while first < stop:
            size = min(TILE_PAIRS, stop - first)
            ahead = min(first + _PAIRS_AHEAD, count - 1)
            next_sources = _four_places(pairs, ahead, count - 1, 0, stride, 0)
            next_targets = _four_places(pairs, ahead, count - 1, 1, stride, context)
            sources = _four_places(pairs, first, stop - 1, 0, stride, 0)
            targets = _four_places(pairs, first, stop - 1, 1, stride, context)
            k = 0
            while k < drawn:
                shared = (
                    _place(negatives, group, k, stride, context),
                    _place(negatives, group, min(k + 1, drawn - 1), stride, context),
                    _place(negatives, group, min(k + 2, drawn - 1), stride, context),
                )
                live = (size * (TILE_NEGATIVES + 1) + min(TILE_NEGATIVES, drawn - k)) * 2 + (k == 0)
                dots = _scores(table, sources, targets, shared, next_targets, width)
                scores = dots - biases
                if first % _LOSS_EVERY == 0:
                    loss += _loss(scores, live)
                    measured += size * (k == 0)
                steps = (labels - _sigmoid(scores)) * (splat(rate) * load(_LIVE, live * LANES))
                _move(table, sources, targets, shared, steps, next_sources, width)
                if total(dots * dots) > _MOST_SQUARED_LENGTH**2 and rate <= MOST_GUARDED_RATE:
                    _cut_back(table, sources + targets + shared, width)
                k += TILE_NEGATIVES
            first += size
    return loss / max(1, measured)
