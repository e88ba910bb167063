"""Dividing ids among buckets that are consecutive ranges of the id order, and gathering their ranks again."""

import bisect
import itertools
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
from numba.extending import intrinsic

from bigembed.ingest.strings import PADDING, IdColumn, Strings, word_at
from bigembed.kernels.compile import inlined, kernel
from bigembed.kernels.memory import load_word, store_word
from bigembed.runtime.blob import allocate
from bigembed.runtime.column import Column
from bigembed.runtime.records import record
from bigembed.runtime.task import Context

_SIDE = 16
MOST_BUCKETS = _SIDE**2
_SAMPLES_PER_BUCKET = 16


@record
@dataclass(frozen=True)
class Divided:
    """A group of columns, sorted into buckets."""

    offsets: Column  # each bucket has one more than it has ids
    text: Column
    buckets: Column  # uint8: where each id went, in the order of the columns
    counts: np.ndarray  # of each bucket
    sizes: np.ndarray

    def bucket(self, number: int) -> IdColumn:
        start = int(self.counts[:number].sum()) + number
        return IdColumn(self.offsets, self.text, start, start + int(self.counts[number]), int(self.sizes[number]))


def choose_bounds(context: Context, columns: list[IdColumn], as_text: bool, buckets: int) -> IdColumn:
    """The first id of each bucket but the first. Distinct ids never all fall into one bucket."""
    ends = list(itertools.accumulate(map(len, columns)))
    sample, size = [], 0
    for place in np.random.default_rng(0).integers(ends[-1], size=buckets * _SAMPLES_PER_BUCKET).tolist():
        number = bisect.bisect_right(ends, place)
        at = place - ends[number] + len(columns[number])
        one = columns[number].read(at, at + 1, as_text)
        sample.append(one.text[: one.size].tobytes())
        size += one.size
        if size > context.memory // 8:
            break
        context.check()
    sample.sort()
    chosen = Counter(sample[len(sample) * number // buckets] for number in range(1, buckets))
    # An id that fills a bucket gets one to itself, which ends at the least string after it.
    bounds = sorted({*chosen, *(bound + b"\0" for bound, times in chosen.items() if times > 1)})
    offsets = np.cumsum([0, *map(len, bounds)])
    return Strings(offsets, np.frombuffer(b"".join(bounds), np.uint8)).write(context)


@intrinsic
def swap_bytes(typing: Any, word: Any) -> Any:
    """Swapped, words compare as their bytes do."""
    return word(word), lambda context, builder, signature, args: builder.bswap(args[0])


@inlined
def _compare(text: np.ndarray, start: int, stop: int, other: np.ndarray, begin: int, end: int) -> int:
    """Below, at or above zero, as the first string sorts before, with or after the other."""
    length = min(stop - start, end - begin)
    for at in range(0, length, 8):
        word, other_word = (
            word_at(text, start + at, start + length),
            word_at(other, begin + at, begin + length),
        )
        if word != other_word:
            return 1 if swap_bytes(word) > swap_bytes(other_word) else -1
    return (stop - start) - (end - begin)


@kernel
def _classify(
    offsets: np.ndarray,
    text: np.ndarray,
    bound_offsets: np.ndarray,
    bound_text: np.ndarray,
    common: int,
    words: np.ndarray,
    buckets: np.ndarray,
    totals: np.ndarray,
) -> None:
    """The bounds start with the same `common` bytes, and their next eight decide most cases.

    `words` has those eight in a square, and then the end of each of its rows.
    """
    bounds = len(bound_offsets) - 1
    for i in range(len(buckets)):
        start, stop = offsets[i], offsets[i + 1]
        order = _compare(text, start, min(stop, start + common), bound_text, 0, common)
        low = bounds if order > 0 else 0
        if order == 0:
            # Counting in two levels has no branch to mispredict.
            word = swap_bytes(word_at(text, start + common, stop))
            row = 0
            for step in range(_SIDE):
                row += words[_SIDE, step] < word
            low = row * _SIDE
            for step in range(_SIDE):
                low += words[np.uint64(row), step] < word
            high = bounds if words[np.uint64(row), np.uint64(low - row * _SIDE)] == word else low
            while low < high:
                middle = (low + high) >> 1
                if _compare(text, start, stop, bound_text, bound_offsets[middle], bound_offsets[middle + 1]) < 0:
                    high = middle
                else:
                    low = middle + 1
        buckets[i] = low
        totals[low, 0] += 1
        totals[low, 1] += stop - start


@kernel
def _scatter(
    offsets: np.ndarray,
    text: np.ndarray,
    buckets: np.ndarray,
    cursors: np.ndarray,
    out_offsets: np.ndarray,
    out_text: np.ndarray,
) -> None:
    for i in range(len(buckets)):
        start, length, bucket = offsets[i], offsets[i + 1] - offsets[i], buckets[i]
        place, at = cursors[bucket, 0] + 1, cursors[bucket, 1]
        for step in range(0, length, 8):
            store_word(out_text, at + step, load_word(text, start + step))
        cursors[bucket, 0], cursors[bucket, 1], out_offsets[np.uint64(place)] = (
            place,
            at + length,
            at + length,
        )


def memory_to_divide(column: IdColumn) -> int:
    return 2 * column.size + 13 * len(column)


def divide(context: Context, columns: list[IdColumn], as_text: bool, stored: IdColumn, work: float) -> Divided:
    bounds = stored.read(0, len(stored), as_text)
    names = [bounds.text[start:stop].tobytes() for start, stop in itertools.pairwise(bounds.offsets.tolist())]
    pairs = zip(names[0], names[-1], strict=False)
    common = sum(1 for _ in itertools.takewhile(lambda pair: pair[0] == pair[1], pairs))
    words = np.full((_SIDE + 1, _SIDE), 2**64 - 1, np.uint64)
    words.flat[: len(names)] = np.frombuffer(b"".join(name[common:][:8].ljust(8, b"\0") for name in names), ">u8")
    words[_SIDE] = words[:_SIDE, -1]

    buckets, totals = allocate(sum(map(len, columns)), np.uint8), np.zeros((len(names) + 1, 2), np.int64)
    pieces, done = [], 0
    for strings in (strings for column in columns for strings in column.pieces(as_text, context.memory)):
        own = buckets[done : done + len(strings)]
        _classify(strings.offsets, strings.text, bounds.offsets, bounds.text, common, words, own, totals)
        pieces.append((strings, own))
        done += len(strings)
        context.advance(work * len(strings))

    room = totals + np.array([1, PADDING])  # whole words are copied, so each bucket needs a margin
    cursors = room.cumsum(axis=0) - room
    offsets, text = allocate(int(room[:, 0].sum()), np.uint32), allocate(int(room[:, 1].sum()), np.uint8)
    offsets[cursors[:, 0]] = cursors[:, 1]
    for strings, own in pieces:
        _scatter(strings.offsets, strings.text, own, cursors, offsets, text)
        context.check()
    stored_offsets, stored_text, went = (context.write(array, give=True) for array in (offsets, text, buckets))
    return Divided(stored_offsets, stored_text, went, totals[:, 0], totals[:, 1])


@kernel
def _pull(buckets: np.ndarray, ranks: np.ndarray, cursors: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(buckets)):
        out[i] = ranks[np.uint64(cursors[buckets[i]])]
        cursors[buckets[i]] += 1


def gather(
    context: Context, divided: Divided, lengths: list[int], found: list[tuple[Column, int, int]]
) -> list[Column]:
    """The ranks of each column. `found` has each bucket's ranks, this group's place there, and a base."""
    cursors = divided.counts.cumsum() - divided.counts
    ranks = allocate(len(divided.buckets), np.uint32)
    for (column, place, base), at, count in zip(found, cursors.tolist(), divided.counts.tolist(), strict=True):
        column.read_into(ranks[at : at + count], place)
        ranks[at : at + count] += np.uint32(base)
    written = []
    for start, stop in itertools.pairwise(itertools.accumulate(lengths, initial=0)):
        out = allocate(stop - start, np.uint32)
        _pull(divided.buckets.read(start, stop), ranks, cursors, out)
        written.append(context.write(out, give=True))
        context.check()
    return written
