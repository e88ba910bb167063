"""Walkers on a block of the CSR. Many advance in turn, so that their cache misses overlap.

A walker is a row of int32: where it stands, its hop count, and what it remembers. A kernel moves it until it
ends or stands outside the block; the caller takes it from there. Each kernel appends to `pairs`, stops early
if that is nearly full, and returns how much is filled and whether every walker has gone as far as it can.
"""

from typing import Any, NamedTuple

import numpy as np

from bigembed.kernels.compile import inlined, tight
from bigembed.kernels.memory import prefetch
from bigembed.kernels.random import CERTAIN, STRIDE, below, coin, scramble

AT, HOP, MEMORY = 0, 1, 2
ENDED = -1
IN_TURN = 64


class Ground(NamedTuple):
    """Rows `first` to `stop` of a CSR. Those of its transpose may follow, from row `reverse_at` on."""

    offsets: np.ndarray
    neighbors: np.ndarray
    aliases: np.ndarray  # empty if unweighted
    first: int
    stop: int
    reverse_at: int


@inlined
def stands_on(ground: Ground, node: int) -> bool:
    return (node >= ground.first) & (node < ground.stop)


@inlined
def enlist(ground: Ground, walkers: np.ndarray, cursor: int, turns: np.ndarray, busy: int) -> tuple[int, int]:
    """Give the free turns to the next walkers that stand in the block."""
    while busy < IN_TURN and cursor < len(walkers):
        if stands_on(ground, walkers[cursor, AT]):
            prefetch(ground.offsets, walkers[cursor, AT] - ground.first)
            turns[busy, 0] = cursor
            busy += 1
        cursor += 1
    return cursor, busy


@inlined
def choose(ground: Ground, row: int, bits: Any, turns: np.ndarray, turn: int) -> None:
    """Pick an arc of `row`, or -1 at a sink, and fetch it for `arrive`."""
    first = ground.offsets[np.uint64(row)]
    degree = ground.offsets[np.uint64(row + 1)] - first
    arc = first + below(bits, degree)
    prefetch(ground.neighbors, arc)
    if len(ground.aliases):
        prefetch(ground.aliases, 2 * arc)
        turns[turn, 2] = coin(bits)
    turns[turn, 1] = arc if degree else -1


@inlined
def arrive(ground: Ground, turns: np.ndarray, turn: int) -> int:
    arc = np.uint64(turns[turn, 1])
    node = np.int64(ground.neighbors[arc])
    if len(ground.aliases):
        node = node if turns[turn, 2] < ground.aliases[arc, 0] else np.int64(ground.aliases[arc, 1])
    return node  # type: ignore[return-value]


@inlined
def settle(ground: Ground, walkers: np.ndarray, walker: Any, node: int, turns: np.ndarray, kept: int) -> int:
    """Put a walker on `node`. It keeps a turn if that is in the block."""
    walkers[walker, AT] = node
    inside = stands_on(ground, node)
    prefetch(ground.offsets, (node - ground.first) * inside)
    turns[kept, 0] = walker
    return kept + inside


class Surfing(NamedTuple):
    """A walk that pairs its origin, which is all that it remembers, with nodes that it visits."""

    go_on: int  # the chance of a further step
    hops: int  # the most steps
    restarts: bool  # at a sink, go back to the origin; otherwise end
    self_pairs: bool
    meets: bool  # SimRank: go against the arcs, then as far along them, and pair only the end
    keep: np.ndarray  # the chance of a pair at each hop; empty for always


@tight
def surf(
    ground: Ground,
    rule: Surfing,
    walkers: np.ndarray,
    turns: np.ndarray,
    pairs: np.ndarray,
    filled: int,
    seed: int,
) -> tuple[int, bool]:
    state, cursor, busy = np.uint64(seed), 0, 0
    while filled + IN_TURN <= len(pairs):
        cursor, busy = enlist(ground, walkers, cursor, turns, busy)
        if not busy:
            return filled, True
        for turn in range(busy):
            walker = np.uint64(turns[turn, 0])
            row = walkers[walker, AT] - ground.first
            if rule.meets and walkers[walker, HOP] >= 0:
                row += ground.reverse_at
            state += STRIDE
            choose(ground, row, scramble(state), turns, turn)
        kept = 0
        for turn in range(busy):
            walker = np.uint64(turns[turn, 0])
            origin, hop = walkers[walker, MEMORY], walkers[walker, HOP] + 1
            state += STRIDE
            bits = scramble(state)
            going = (coin(bits) < rule.go_on) & (hop < rule.hops)
            if turns[turn, 1] < 0:
                node, paired = np.int64(origin), False
                going &= rule.restarts
            else:
                node, paired = arrive(ground, turns, turn), True
                if rule.meets:  # on the way along the arcs, hops count up to zero
                    paired = hop == 0
                    hop = -hop if hop > 0 and not going else hop
                    going = not paired
                elif len(rule.keep):
                    paired = below(bits, CERTAIN) < rule.keep[hop - 1]
            pairs[np.uint64(filled), 0], pairs[np.uint64(filled), 1] = origin, node
            filled += paired & (rule.self_pairs | (node != origin))
            walkers[walker, HOP] = hop
            kept = settle(ground, walkers, walker, node if going else ENDED, turns, kept)
        busy = kept
    return filled, False
