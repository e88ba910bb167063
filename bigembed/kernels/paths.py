"""Truncated walks, first or second order, and the skip-gram pairs along them.

A walker remembers its last nodes in a ring (node number `hop` is in place `hop % ring`), and then one
candidate. node2vec's step is exact by rejection: propose x from v, and accept it by its weight. When that
depends on whether t → x exists, the walker carries x to t, where that can be looked up, and comes back.
"""

from typing import NamedTuple

import numpy as np

from bigembed.kernels.compile import inlined, kernel
from bigembed.kernels.random import STRIDE, below, coin, scramble
from bigembed.kernels.walk import (
    AT,
    ENDED,
    HOP,
    IN_TURN,
    MEMORY,
    Ground,
    arrive,
    choose,
    enlist,
    settle,
    stands_on,
)

NO_CANDIDATE = -1


class Tracing(NamedTuple):
    hops: int  # the most steps
    window: int  # 0 for no pairs
    ring_mask: int  # the ring's length is a power of two, or longer than any walk
    second_order: bool
    back: int  # the chances to accept t itself, a neighbour of t, and any other node
    near: int
    far: int


@inlined
def _has_arc(ground: Ground, source: int, target: int) -> bool:
    low = ground.offsets[source - ground.first]
    size = ground.offsets[source - ground.first + 1] - low
    while size > 1:
        half = size >> 1
        low += half * (ground.neighbors[np.uint64(low + half)] <= target)
        size -= half
    return ground.neighbors[low] == target


@kernel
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
    candidate_at, mask = walkers.shape[1] - 1, rule.ring_mask
    surely, perhaps = min(rule.near, rule.far), max(rule.near, rule.far)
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
            hop = np.int64(walkers[walker, HOP])
            if turns[turn, 1] < 0:
                walkers[walker, AT] = ENDED
                continue
            node = arrive(ground, turns, turn)
            state += STRIDE
            bits = scramble(state)
            if rule.second_order and hop:
                here, before = (
                    walkers[walker, MEMORY + (hop & mask)],
                    walkers[walker, MEMORY + ((hop - 1) & mask)],
                )
                carried = walkers[walker, candidate_at] != NO_CANDIDATE
                if carried:
                    node, walkers[walker, candidate_at] = walkers[walker, candidate_at], NO_CANDIDATE
                elif ground.offsets[here - ground.first + 1] - ground.offsets[here - ground.first] == 1:
                    bits &= ~np.uint64(0xFFFFFFFF)  # the only way on: a coin of zero accepts it
                if not carried and node == before:
                    accepted = coin(bits) < rule.back
                elif not carried and not surely <= coin(bits) < perhaps:
                    accepted = coin(bits) < surely
                elif stands_on(ground, before):
                    accepted = _has_arc(ground, before, node) == (rule.near > rule.far)
                else:
                    walkers[walker, AT], walkers[walker, candidate_at] = before, node
                    continue
                if not accepted:
                    kept = settle(ground, walkers, walker, here, turns, kept)
                    continue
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
