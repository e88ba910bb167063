"""Pairs on disk, grouped by the state that will train them.

A file holds one batch. Each state's share of it is a count (int64) for each target partition, and then the
pairs of each, packed, and followed by `SLACK` spare bytes.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from bigembed.engine.schedule import Schedule
from bigembed.kernels.buckets import SLACK, Routes, pack_pairs, route_pairs, unpack_pairs
from bigembed.runtime.blob import allocate
from bigembed.runtime.column import Column
from bigembed.runtime.records import record
from bigembed.runtime.task import Context

_RUN_PAIRS = 512  # pairs that stay together when a share is shuffled


@record
@dataclass(frozen=True)
class Buckets:
    data: Column
    starts: np.ndarray  # the first byte of each state's share, and the end
    pairs: int


@lru_cache(maxsize=2)
def _routes(schedule: Schedule) -> Routes:
    return schedule.routes()


def write_buckets(schedule: Schedule, context: Context, pairs: np.ndarray) -> Buckets:
    buckets = allocate(len(pairs), np.int32)
    counts = np.zeros((schedule.class_count * schedule.side, schedule.side), np.int64)
    route_pairs(_routes(schedule), pairs, buckets, counts.reshape(-1))
    sizes = np.column_stack([np.full(len(counts), counts[0].nbytes), counts * schedule.pair_bytes + SLACK])
    firsts = (sizes.cumsum() - sizes.ravel()).reshape(sizes.shape)
    data = allocate(int(sizes.sum()), np.uint8)
    data[firsts[:, :1] + np.arange(counts[0].nbytes)] = counts.view(np.uint8)
    pack_pairs(pairs, buckets, schedule.bits, firsts[:, 1:].flatten(), data)
    return Buckets(context.write(data, give=True), np.append(firsts[:, 0], len(data)), len(pairs))


def read_share(schedule: Schedule, share: tuple[Column, int, int], most: int, seed: int) -> Iterator[np.ndarray]:
    """A state's pairs from one file, shuffled in short runs, at most `most` at a time."""
    packed = share[0].read(*share[1:])
    counts = np.frombuffer(packed[: 8 * schedule.side].tobytes(), np.int64)
    at, runs = counts.nbytes, []
    for count in counts.tolist():
        firsts = np.arange(0, count, _RUN_PAIRS)
        runs.append(np.column_stack([at + firsts * schedule.pair_bytes, np.minimum(_RUN_PAIRS, count - firsts)]))
        at += count * schedule.pair_bytes + SLACK
    shuffled = np.concatenate(runs)
    shuffled = shuffled[np.random.default_rng(seed).permutation(len(shuffled))]
    pairs, step = np.empty((most, 2), np.int32), most // _RUN_PAIRS
    for first in range(0, len(shuffled), step):
        yield pairs[: unpack_pairs(packed, shuffled[first : first + step], schedule.bits, pairs)]
