"""Sorted runs of arcs, packed on disk, and their merge.

An arc is the key `row << bits | column`. A run keeps its keys in blocks, as differences of the fewest whole
bytes that the block needs, followed by the weights. An unweighted run has an empty array for weights.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bigembed.kernels.compile import kernel
from bigembed.kernels.memory import load_word, prefetch, store_word
from bigembed.runtime.blob import allocate
from bigembed.runtime.column import Column
from bigembed.runtime.records import record
from bigembed.runtime.task import Context
from bigembed.units import ceil_div, spans

BLOCK = 1024  # arcs
_WORD = 8
_ROUND_BLOCKS = 128  # sorted together, in cache
_AHEAD = 16

Arcs = tuple[np.ndarray, np.ndarray]  # int64 keys, float32 weights


@record
@dataclass(frozen=True)
class Run:
    data: Column  # uint8
    fences: Column  # int64 pairs: the first key and the first byte of each block, then the end
    arcs: int
    first_key: int
    last_key: int


@kernel
def _pack(keys: np.ndarray, weights: np.ndarray, data: np.ndarray, fences: np.ndarray) -> None:
    at = 0
    for block in range(len(fences) - 1):
        start = block * BLOCK
        part = keys[start : start + BLOCK]
        spread, width = 0, 0
        for i in range(len(part) - 1):
            spread |= part[i + 1] - part[i]
        while spread:
            spread, width = spread >> 8, width + 1
        fences[block, 0], fences[block, 1] = part[0], at
        store_word(data, at, np.uint64(len(part) << 8 | width))
        at += _WORD
        for i in range(len(part) - 1):
            store_word(data, at, np.uint64(part[i + 1] - part[i]))
            at += width
        for weight in weights[start : start + BLOCK]:
            store_word(data, at, np.uint64(weight))
            at += 4
    fences[-1, 0], fences[-1, 1] = keys[-1], at


@kernel
def _unpack(data: np.ndarray, fences: np.ndarray, keys: np.ndarray, weights: np.ndarray, filled: int) -> int:
    for block in range(len(fences)):
        key, at = fences[block, 0], fences[block, 1]
        header = np.int64(load_word(data, at))
        count, width = int(header >> 8), int(header & 255)
        mask = (1 << 8 * width) - 1 if width < _WORD else -1
        at += _WORD
        part = keys[filled : filled + count]
        part[0] = key
        for i in range(count - 1):
            key += np.int64(load_word(data, at)) & mask
            part[i + 1] = key
            at += width
        bits = weights[filled : filled + count]
        for i in range(len(bits)):
            bits[i] = load_word(data, at + 4 * i)
        filled += count
    return filled


@kernel
def _tag(keys: np.ndarray, least: int, shift: int, place_bits: int, tagged: np.ndarray) -> None:
    for i in range(len(keys)):
        tagged[i] = (keys[i] - least) >> shift << place_bits | i


@kernel
def _follow(tagged: np.ndarray, place_bits: int, keys: np.ndarray, weights: np.ndarray, moved: np.ndarray) -> None:
    """Replace each tag by the key that it stands for, and put its weight in `moved`."""
    mask = (1 << place_bits) - 1
    for i in range(len(tagged)):
        ahead = np.int64(tagged[min(i + _AHEAD, len(tagged) - 1)]) & mask
        prefetch(keys, ahead)
        prefetch(weights, ahead)
        place = np.int64(tagged[i]) & mask
        tagged[i], moved[i] = keys[place], weights[place]


class ArcBuffer:
    """Room in which arcs are sorted again and again, since fresh memory costs more than a pass over it."""

    def __init__(self, capacity: int, weighted: bool) -> None:
        self.keys, self.weights = allocate(capacity, np.int64), allocate(capacity * weighted, np.float32)
        self._spare = allocate(capacity * weighted, np.int64), allocate(capacity * weighted, np.float32)

    def sort(self, count: int) -> Arcs:
        """The first `count` arcs by key. `keys` and `weights` may then be other arrays."""
        keys = self.keys[:count]
        if not len(self.weights):
            keys.sort()
            return keys, self.weights
        # NumPy's vectorised sort carries no payload, so sort digits of the keys, each tagged with its place.
        least, place_bits = int(keys.min()), (count - 1).bit_length()
        for shift in range(0, (int(keys.max()) - least).bit_length(), 64 - place_bits):
            tagged = self._spare[0][:count].view(np.uint64)
            _tag(self.keys[:count], least, shift, place_bits, tagged)
            tagged.sort()
            _follow(tagged, place_bits, self.keys, self.weights, self._spare[1])
            (self.keys, self.weights), self._spare = self._spare, (self.keys, self.weights)
        return self.keys[:count], self.weights[:count]


def write_run(context: Context, keys: np.ndarray, weights: np.ndarray) -> Run:
    """Store sorted arcs."""
    blocks = ceil_div(len(keys), BLOCK)
    data = allocate(keys.nbytes + weights.nbytes + _WORD, np.uint8)
    fences = np.empty((blocks + 1, 2), np.int64)
    _pack(keys, weights.view(np.uint32), data, fences)
    stored = context.write(data[: fences[-1, 1]], give=True)
    return Run(stored, context.write(fences, give=True), len(keys), int(keys[0]), int(keys[-1]))


def merge(context: Context, runs: list[Run], low: int, high: int, weighted: bool) -> Iterator[Arcs]:
    """The arcs with keys from `low` up to `high`, in order, in pieces that are lent to the caller.

    Blocks are taken in the order of their first keys. Whatever is not above the next block's first key is
    then final, and at most a block of each run waits. So neither a hub nor a repeated key takes memory.
    """
    blocks = _blocks_between(runs, low, high)
    cuts = np.append(blocks[1:, 0], high - 1)
    most = min(max(_ROUND_BLOCKS, 3 * len(runs)), max(1, context.memory // (256 * BLOCK)))
    buffer = ArcBuffer(min(len(blocks), most + len(runs)) * BLOCK, weighted)
    windows = (np.cumsum(blocks[:, 2]) - 1) // (context.memory // 4)
    done = waiting = 0
    for window in np.split(blocks, np.flatnonzero(np.diff(windows)) + 1):
        data, fences = _load(runs, window)
        for start, stop in spans(len(window), most):
            filled = _unpack(data, fences[start:stop], buffer.keys, buffer.weights.view(np.uint32), waiting)
            keys, weights = buffer.sort(filled)
            first, last = keys.searchsorted([low, max(low, cuts[done + stop - 1] + 1)]).tolist()
            context.check()
            yield keys[first:last], weights[first:last]
            waiting = filled - last
            keys[:waiting], weights[:waiting] = keys[last:], weights[last:]
        done += len(window)
        del data


def _blocks_between(runs: list[Run], low: int, high: int) -> np.ndarray:
    """A row for each block that may hold such keys: first key, first byte, bytes, run. Sorted by key."""
    tables = [np.empty((0, 4), np.int64)]
    for number, run in enumerate(runs):
        fences = run.fences.read()
        start, stop = fences[:-1, 0].searchsorted([low, high])
        fences = fences[max(0, start - 1) : stop + 1]
        tables.append(np.column_stack([fences[:-1], np.diff(fences[:, 1]), np.full(len(fences) - 1, number)]))
    blocks = np.concatenate(tables)
    return blocks[blocks[:, 0].argsort(kind="stable")]


def _load(runs: list[Run], blocks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The bytes of the blocks, with one read for each run, and their fences in those bytes."""
    data, fences = allocate(int(blocks[:, 2].sum()) + _WORD, np.uint8), blocks[:, :2].copy()
    by_run = blocks[:, 3].argsort(kind="stable")
    at = 0
    for own in np.split(by_run, np.flatnonzero(np.diff(blocks[by_run, 3])) + 1):
        if len(own):
            _, start, _, number = blocks[own[0]].tolist()
            size = int(blocks[own, 2].sum())
            runs[number].data.read_into(data[at : at + size], start)
            fences[own, 1] += at - start
            at += size
    return data, fences
