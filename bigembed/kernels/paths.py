"""Truncated walks, first or second order, and the skip-gram pairs along them.

A walker remembers its last nodes in a ring (node number `hop` is in place `hop % ring`). node2vec's step from t
through v is exact by rejection: propose x from v, and accept it by its bias. That may depend on whether t → x
exists. If t is in another block, the walker carries several proposals there, in its last places, and comes back
only if all of them fail.
"""

from typing import Any, NamedTuple

import numpy as np

from bigembed.kernels.compile import inlined, tight
from bigembed.kernels.random import CERTAIN, STRIDE, below, coin, scramble
from bigembed.kernels.walk import AT, ENDED, HOP, IN_TURN, MEMORY, Ground, arrive, choose, enlist, settle, stands_on

NO_CANDIDATE = -1  # in the last place of a walker that carries nothing
_ACCEPTED = -2  # minus a node: a proposal that needs no check, if those before it fail
_UNDECIDED = -1


class Tracing(NamedTuple):
    hops: int  # the most steps
    window: int  # 0 for no pairs
    ring_mask: int  # the ring's length is a power of two, or longer than any walk
    candidates: int  # how many proposals a walker can carry
    second_order: bool
    back: int  # the chances to accept t itself, a neighbour of t, and any other node; `near` or `far` is certain
    near: int
    far: int
    surplus: float  # how far the bias of t exceeds certainty. It is drawn apart, or all else would seldom pass.
    weights: np.ndarray  # of the block's arcs and rows; empty without a surplus, or on an unweighted graph
    strengths: np.ndarray


@inlined
def _nearest_arc(ground: Ground, source: int, target: int) -> int:
    """The arc from `source` to `target` if there is one, and else some other arc of `source`."""
    low = ground.offsets[np.uint64(source - ground.first)]
    size = ground.offsets[np.uint64(source - ground.first + 1)] - low
    while size > 1:
        half = size >> 1
        low += half * (ground.neighbors[np.uint64(low + half)] <= target)
        size -= half
    return low


@inlined
def _favoured(ground: Ground, rule: Tracing, before: int, node: int) -> bool:
    return (ground.neighbors[np.uint64(_nearest_arc(ground, before, node))] == node) == (rule.near > rule.far)


@inlined
def _biased_step(
    ground: Ground, rule: Tracing, walkers: np.ndarray, turns: np.ndarray, turn: int, before: int, bits: Any
) -> int:
    """The next node, or `_UNDECIDED` if the walker now has proposals to carry to `before`."""
    walker, last = np.uint64(turns[turn, 0]), walkers.shape[1] - 1
    here = walkers[walker, AT]
    row = here - ground.first
    degree = ground.offsets[np.uint64(row + 1)] - ground.offsets[np.uint64(row)]
    returning, carried = 0.0, 0
    if rule.surplus > 0:
        arc = _nearest_arc(ground, here, before)
        share = rule.weights[arc] / rule.strengths[row] if len(rule.weights) else 1 / degree
        odds = rule.surplus * share * (ground.neighbors[arc] == before)
        returning = CERTAIN * odds / (1 + odds)
    while True:
        bits = scramble(bits + STRIDE)
        node = arrive(ground, turns, turn)
        if below(bits, CERTAIN) < returning:
            node = np.int64(before)  # type: ignore[assignment]
        accepted = (degree == 1) | (coin(bits) < (rule.back if node == before else min(rule.near, rule.far)))
        doubtful = not accepted and node != before
        if doubtful and stands_on(ground, before):
            accepted, doubtful = _favoured(ground, rule, before, node), False
        if accepted and not carried:
            return node
        if accepted or doubtful:
            walkers[walker, last - carried] = node if doubtful else _ACCEPTED - node
            carried += 1
            if accepted or carried == rule.candidates:
                return _UNDECIDED
        bits = scramble(bits + STRIDE)
        choose(ground, row, bits, turns, turn)


@inlined
def _first_to_pass(ground: Ground, rule: Tracing, walkers: np.ndarray, walker: Any) -> int:
    """Of the proposals that a walker has carried to t."""
    last, chosen = walkers.shape[1] - 1, _UNDECIDED
    for place in range(rule.candidates):
        node = walkers[walker, last - place]
        if node < 0 or _favoured(ground, rule, walkers[walker, AT], node):
            chosen = _ACCEPTED - node if node < 0 else node
            break
    walkers[walker, last] = NO_CANDIDATE
    return chosen


@tight
def trace(
    ground: Ground,
    rule: Tracing,
    walkers: np.ndarray,
    turns: np.ndarray,
    pairs: np.ndarray,
    filled: int,
    seed: int,
) -> tuple[int, bool]:
    state, cursor, busy = np.uint64(seed), 0, 0
    last, mask = walkers.shape[1] - 1, rule.ring_mask
    while filled + 2 * IN_TURN * rule.window <= len(pairs):
        cursor, busy = enlist(ground, walkers, cursor, turns, busy)
        if not busy:
            return filled, True
        for turn in range(busy):
            state += STRIDE
            choose(ground, walkers[np.uint64(turns[turn, 0]), AT] - ground.first, scramble(state), turns, turn)
        kept = 0
        for turn in range(busy):
            walker = np.uint64(turns[turn, 0])
            hop: Any = np.int64(walkers[walker, HOP])
            if turns[turn, 1] < 0:
                walkers[walker, AT] = ENDED
                continue
            state += STRIDE
            bits = scramble(state)
            if rule.second_order and hop:
                if walkers[walker, last] == NO_CANDIDATE:
                    other = walkers[walker, np.uint64(MEMORY + ((hop - 1) & mask))]
                    node = _biased_step(ground, rule, walkers, turns, turn, other, bits)
                else:
                    other = walkers[walker, np.uint64(MEMORY + (hop & mask))]
                    node = _first_to_pass(ground, rule, walkers, walker)
                if node == _UNDECIDED:  # from v to t, or back
                    walkers[walker, AT] = other
                    continue
            else:
                node = arrive(ground, turns, turn)
            # word2vec shrinks each window at random, so a node d places back is paired (w - d + 1) / w of the time.
            for back in range(min(hop + 1, rule.window, 1 + below(bits, rule.window))):
                other = walkers[walker, np.uint64(MEMORY + ((hop - back) & mask))]
                pairs[np.uint64(filled), 0], pairs[np.uint64(filled), 1] = node, other
                pairs[np.uint64(filled + 1), 0], pairs[np.uint64(filled + 1), 1] = other, node
                filled += 2
            hop += 1
            walkers[walker, HOP], walkers[walker, np.uint64(MEMORY + (hop & mask))] = hop, node
            kept = settle(ground, walkers, walker, node if hop < rule.hops else ENDED, turns, kept)
        busy = kept
    return filled, False
