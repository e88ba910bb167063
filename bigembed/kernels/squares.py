"""Stochastic gradient descent on squared errors, over the arcs of a block of a CSR."""

from typing import Any, NamedTuple

import numpy as np

from bigembed.kernels.compile import inlined, tight
from bigembed.kernels.lanes import LANES, load, prefetch_row, splat, store, total
from bigembed.kernels.random import CERTAIN, STRIDE, below, coin, scramble

_AHEAD = 4


class Fitting(NamedTuple):
    first: int  # the index of the first row of the targets
    unit: float  # weights are divided by it
    negatives: float  # in these targets, for each arc of a whole row
    rate: float


@inlined
def _first_from(neighbors: np.ndarray, low: int, high: int, node: int) -> int:
    """The first place from `low` to `high` that holds `node` or a later one."""
    while low < high:
        middle = (low + high) >> 1
        if neighbors[np.uint64(middle)] < node:
            low = middle + 1
        else:
            high = middle
    return low


@inlined
def _fit(sources: np.ndarray, source: int, targets: np.ndarray, target: int, wanted: Any, rate: Any) -> Any:
    width = sources.shape[1]
    dot = squares = splat(np.float32(0))
    for at in range(0, width, LANES):
        first, second = load(sources, source + at), load(targets, target + at)
        dot += first * second
        squares += first * first + second * second
    error = wanted - total(dot)
    # The step shrinks where it would overshoot, so no weight and no rate can make it diverge.
    step = splat(rate * error / (np.float32(1) + rate * (total(squares) + abs(error))))
    for at in range(0, width, LANES):
        first, second = load(sources, source + at), load(targets, target + at)
        store(sources, source + at, first + step * second)
        store(targets, target + at, second + step * first)
    return error * error


@tight
def fit_arcs(
    offsets: np.ndarray,
    neighbors: np.ndarray,
    weights: np.ndarray,
    sources: np.ndarray,
    targets: np.ndarray,
    rule: Fitting,
    seed: int,
) -> tuple[int, float]:
    """Fit each arc that ends in `targets` to its weight, and for each some pairs with no arc to zero.

    Gives the number of arcs, and the sum of the squared errors.
    """
    width, rate, state = sources.shape[1], np.float32(rule.rate), np.uint64(seed)
    arcs, errors = 0, 0.0
    for row in range(len(sources)):
        low = _first_from(neighbors, offsets[row], offsets[row + 1], rule.first)
        high = _first_from(neighbors, low, offsets[row + 1], rule.first + len(targets))
        # A row owes each block its share of zeros, even a block in which it has no arc.
        state += STRIDE
        zeros = int(rule.negatives * (offsets[row + 1] - offsets[row]) + coin(scramble(state)) / CERTAIN)
        turns = max(1, high - low)
        for turn in range(turns):
            arc = low + turn
            if arc < high:
                prefetch_row(targets, (neighbors[min(arc + _AHEAD, len(neighbors) - 1)] - rule.first) * width, width)
                wanted = np.float32(weights[arc] / rule.unit if len(weights) else 1.0)
                errors += _fit(sources, row * width, targets, (neighbors[arc] - rule.first) * width, wanted, rate)
            for _ in range(zeros * turn // turns, zeros * (turn + 1) // turns):
                state += STRIDE
                prefetch_row(targets, below(scramble(state + np.uint64(_AHEAD) * STRIDE), len(targets)) * width, width)
                other = below(scramble(state), len(targets))
                place = _first_from(neighbors, low, high, rule.first + other)
                if place == high or neighbors[place] != rule.first + other:
                    errors += _fit(sources, row * width, targets, other * width, np.float32(0), rate)
        arcs += high - low
    return arcs, errors
