"""The ranks of ids in memory: a hash table finds the distinct ones, and only those are sorted."""

import itertools
from dataclasses import dataclass

import numpy as np

from bigembed.ingest.rows import Spool
from bigembed.ingest.strings import PADDING, IdColumn, Strings, word_at
from bigembed.kernels.compile import inlined, kernel
from bigembed.kernels.memory import prefetch, store_word
from bigembed.runtime.blob import allocate
from bigembed.runtime.column import Column
from bigembed.runtime.records import record
from bigembed.runtime.task import Context
from bigembed.store.ids import Ids
from bigembed.units import spans

_ID_BYTES = 64  # of slots, offsets and sorting, for each distinct id
_STEP_IDS = 2**14
_AHEAD = 12
_LOW_HALF = 2**32 - 1
_MIX = np.uint64(0x9E3779B97F4A7C15)


@record
@dataclass(frozen=True)
class Dictionary:
    ids: list[Ids]  # consecutive parts of the sorted ids
    ranks: list[Column]  # uint32; laid end to end, one for each item of the columns
    shared: bool  # whether the first two sides have an id in common

    @property
    def nodes(self) -> int:
        return sum(map(len, self.ids))


@kernel
def _hash(offsets: np.ndarray, text: np.ndarray, hashes: np.ndarray) -> None:
    for i in range(len(hashes)):
        start, stop = offsets[i], offsets[i + 1]
        mixed = np.uint64(stop - start) * _MIX
        for at in range(start, stop, 8):
            mixed = (mixed ^ word_at(text, at, stop)) * _MIX
            mixed ^= mixed >> np.uint64(32)
        hashes[i] = (mixed * _MIX) >> np.uint64(33)


@inlined
def _equal(text: np.ndarray, start: int, other: np.ndarray, other_start: int, length: int) -> bool:
    differing = np.uint64(0)
    for at in range(0, length, 8):
        differing |= word_at(text, start + at, start + length) ^ word_at(other, other_start + at, other_start + length)
    return differing == 0


@kernel
def _encode(
    offsets: np.ndarray,
    text: np.ndarray,
    codes: np.ndarray,
    slots: np.ndarray,
    known_offsets: np.ndarray,
    known_text: np.ndarray,
    known: int,
) -> int:
    """Replace each hash in `codes` by its id's place among those known. A slot is a hash and a place + 1."""
    mask, last = len(slots) - 1, len(codes) - 1
    for i in range(len(codes)):
        prefetch(slots, np.int64(codes[min(i + 3 * _AHEAD, last)]) & mask)
        prefetch(known_offsets, slots[codes[min(i + 2 * _AHEAD, last)] & mask] & _LOW_HALF)
        prefetch(known_text, known_offsets[max(0, (slots[codes[min(i + _AHEAD, last)] & mask] & _LOW_HALF) - 1)])
        start, length, hashed = offsets[i], offsets[i + 1] - offsets[i], np.int64(codes[i])
        at = hashed & mask
        while True:
            code = (slots[at] & _LOW_HALF) - 1
            if code < 0:
                code, known, end = known, known + 1, known_offsets[known]
                slots[at], known_offsets[known] = hashed << 32 | known, end + length
                for step in range(0, length, 8):
                    store_word(known_text, end + step, word_at(text, start + step, start + length))
                break
            if slots[at] >> 32 == hashed:
                first = known_offsets[code]
                if known_offsets[code + 1] - first == length and _equal(text, start, known_text, first, length):
                    break
            at = (at + 1) & mask
        codes[i] = code
    return known


@kernel
def _rehash(slots: np.ndarray, larger: np.ndarray) -> None:
    mask = len(larger) - 1
    for slot in slots:
        if slot:
            at = slot >> 32 & mask
            while larger[at]:
                at = (at + 1) & mask
            larger[at] = slot


class _Table:
    def __init__(self, most_ids: int, most_bytes: int) -> None:
        # Pages that are never touched take no memory.
        self._offsets, self._text = allocate(most_ids + 1, np.int64), allocate(most_bytes + PADDING, np.uint8)
        self._slots = np.zeros(1, np.int64)
        self.count = 0

    @property
    def strings(self) -> Strings:
        return Strings(self._offsets[: self.count + 1], self._text)

    def encode(self, offsets: np.ndarray, text: np.ndarray, codes: np.ndarray) -> None:
        if (wanted := 2 * (self.count + len(codes))) > len(self._slots):
            slots, self._slots = self._slots, allocate(1 << wanted.bit_length(), np.int64)
            _rehash(slots, self._slots)
        _hash(offsets, text, codes)
        self.count = _encode(offsets, text, codes, self._slots, self._offsets, self._text, self.count)


def rank_in_memory(
    context: Context, sides: list[list[IdColumn]], as_text: bool, apart: bool, work: float
) -> Dictionary | None:
    """None if the distinct ids do not fit. With `apart`, each column gets its own column of ranks."""
    columns = [column for side in sides for column in side]
    count, size, room = sum(map(len, columns)), sum(column.size for column in columns), context.memory // 2
    table = _Table(
        min(count, room // _ID_BYTES + _STEP_IDS),
        min(size, room // 2 + max(column.size for column in columns)),
    )
    piece = context.memory // 64
    spool, shared = Spool(context, np.uint32, min(count, piece)), False
    for number, side in enumerate(sides):
        earlier = table.count if number == 1 else 0
        for strings in (strings for column in side for strings in column.pieces(as_text, context.memory)):
            for start, stop in spans(len(strings), _STEP_IDS):
                codes = spool.room(stop - start)
                table.encode(strings.offsets[start : stop + 1], strings.text, codes)
                spool.keep(len(codes))
                shared |= bool(earlier and codes.min() < earlier)
                if table.count > 1 and table.count * _ID_BYTES + 2 * table.strings.size > room:
                    return None
            context.check()
    coded, distinct = spool.finish(), table.strings
    del table
    ids, order = (_sort_text if as_text else _sort_numbers)(context, distinct)
    ranks = np.empty(len(order), np.uint32)
    ranks[order] = np.arange(len(order), dtype=np.uint32)
    ends = np.cumsum([0, *map(len, columns)]).tolist()
    parts = itertools.pairwise(ends) if apart else spans(count, piece // 2)
    written = [context.write(ranks.take(coded.read(start, stop)), give=True) for start, stop in parts]
    context.advance(work * count)
    return Dictionary([ids], written, shared)


def _sort_numbers(context: Context, strings: Strings) -> tuple[Ids, np.ndarray]:
    numbers = strings.numbers()
    order = numbers.argsort()
    return Ids(context.write(numbers[order], give=True)), order


def _sort_text(context: Context, strings: Strings) -> tuple[Ids, np.ndarray]:
    import pyarrow as pa
    import pyarrow.compute as pc

    buffers = [None, pa.py_buffer(strings.offsets), pa.py_buffer(strings.text)]
    array = pa.Array.from_buffers(pa.large_binary(), len(strings), buffers)
    order = pc.array_sort_indices(array)
    _, offsets, text = array.take(order).buffers()
    ends = context.write(np.frombuffer(offsets, np.int64, len(strings), 8))
    ids = Ids(ends, context.write(np.frombuffer(text or b"", np.uint8, strings.size)))
    return ids, np.frombuffer(order.buffers()[1], np.int64, len(strings))
