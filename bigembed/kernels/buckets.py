"""Sorting pairs by the state that trains them, and walkers by the block that they stand in."""

from typing import NamedTuple

import numpy as np

from bigembed.kernels.compile import tight
from bigembed.kernels.memory import load_word, store_word
from bigembed.kernels.walk import AT

SLACK = 8  # bytes after each bucket: pairs are written and read as whole words


class Routes(NamedTuple):
    """Where the schedule sends a pair. `engine.schedule` makes it."""

    side: int
    span: int  # rows of a partition
    bits: int  # of a row number within a state
    point: np.ndarray  # of each partition; the difference of two gives their class
    class_of: np.ndarray  # by that difference, counted from the middle
    state_of: np.ndarray  # by class and partition
    slot_of: np.ndarray  # by class and partition: its place in that state


@tight
def route_pairs(routes: Routes, pairs: np.ndarray, buckets: np.ndarray, counts: np.ndarray) -> None:
    """Renumber each pair within its state, and give it a bucket: that state and its target's slot."""
    span, middle, classes = np.uint32(routes.span), len(routes.class_of) // 2, len(routes.state_of)
    turn = 0
    for i in range(len(pairs)):
        source, target = np.uint32(pairs[i, 0]), np.uint32(pairs[i, 1])
        first, second = np.uint32(source // span), np.uint32(target // span)
        # A partition meets itself in every class, so those pairs are dealt out in turn.
        turn = turn + 1 if turn + 1 < classes else 0
        meeting = routes.class_of[np.uint64(middle + routes.point[first] - routes.point[second])]
        chosen = np.uint64(turn if first == second else meeting)
        slot = routes.slot_of[chosen, second]
        pairs[i, 0] = source + (routes.slot_of[chosen, first] - np.int64(first)) * routes.span
        pairs[i, 1] = target + (slot - np.int64(second)) * routes.span
        bucket = routes.state_of[chosen, first] * routes.side + slot
        buckets[i] = bucket
        counts[np.uint64(bucket)] += 1


@tight
def pack_pairs(pairs: np.ndarray, buckets: np.ndarray, bits: int, cursors: np.ndarray, out: np.ndarray) -> None:
    """Write each pair at its bucket's cursor, in the fewest whole bytes."""
    size = (2 * bits + 7) // 8
    for i in range(len(pairs)):
        bucket = np.uint32(buckets[i])
        store_word(out, cursors[bucket], np.uint64(np.int64(pairs[i, 0]) << bits | pairs[i, 1]))
        cursors[bucket] += size


@tight
def unpack_pairs(packed: np.ndarray, runs: np.ndarray, bits: int, pairs: np.ndarray) -> int:
    """Read `runs` (first byte, count) of packed pairs."""
    size, mask, filled = (2 * bits + 7) // 8, (1 << bits) - 1, 0
    for run in range(len(runs)):
        at = runs[run, 0]
        for _ in range(runs[run, 1]):
            word = np.int64(load_word(packed, at))
            pairs[np.uint64(filled), 0], pairs[np.uint64(filled), 1] = word >> bits & mask, word & mask
            filled += 1
            at += size
    return filled


@tight
def group_walkers(walkers: np.ndarray, bounds: np.ndarray, starts: np.ndarray, out: np.ndarray) -> None:
    """Copy those that have not ended to `out`, block by block. `starts` (zeros) gets where each block begins."""
    blocks = len(bounds) - 1
    for placing in range(2):
        for i in range(len(walkers)):
            node = walkers[i, AT]
            if node < 0:
                continue
            block, size = 0, blocks
            while size > 1:
                half = size >> 1
                block += half * (bounds[np.uint64(block + half)] <= node)
                size -= half
            place = np.uint64(starts[np.uint64(block + 1)])
            starts[np.uint64(block + 1)] += 1
            if placing:
                for k in range(walkers.shape[1]):
                    out[place, k] = walkers[i, k]
        if not placing:
            before = 0
            for block in range(blocks):
                starts[block + 1], before = before, before + starts[block + 1]
