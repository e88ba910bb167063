"""Ranks of integer ids that lie close together, from a bitmap.

Each word of a table covers 32 ids: its low half has a bit for each, and its high half counts those before.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numba.extending import intrinsic

from bigembed.ingest.share import Share, grouped, strides
from bigembed.kernels.compile import kernel
from bigembed.kernels.deal import index_of, pile_bits
from bigembed.runtime.blob import allocate
from bigembed.runtime.column import Column
from bigembed.runtime.task import Context, Task
from bigembed.units import ceil_div, spans

_PIECE_IDS = 2**18
_MOST_TASK_IDS = 2**28
_ALWAYS_DENSE = 2**20
_MOST_SPREAD = 32  # numbers in the range for each id that was read


def is_dense(span: int, count: int, memory: int) -> bool:
    """Whether `count` ids from 0 up to `span` suit a bitmap. Two tables take a quarter of `memory`."""
    return span <= min(2**32, memory // 2, max(_ALWAYS_DENSE, _MOST_SPREAD * count))


@intrinsic
def _count_bits(typing: Any, word: Any) -> Any:
    return word(word), lambda context, builder, signature, args: builder.ctpop(args[0])


@kernel
def _mark(ids: np.ndarray, bitmap: np.ndarray) -> None:
    for value in ids:
        bitmap[value >> np.uint32(5)] |= np.uint32(1) << (value & np.uint32(31))


@kernel
def _to_indices(ids: np.ndarray, table: np.ndarray, base: int, nodes: int, bits: int, out: np.ndarray) -> None:
    if len(table):
        for i in range(len(ids)):
            word = table[ids[i] >> np.uint32(5)]
            out[i] = (word >> 32) + _count_bits(word & (1 << (ids[i] & 31)) - 1)
        ids = out
    for i in range(len(ids)):
        out[i] = index_of(base + ids[i], nodes, bits)


@dataclass(frozen=True)
class Numbering:
    """Turns two stored columns into indices. A column without a table holds ranks within its side."""

    nodes: int
    tables: tuple[Column | None, Column | None]
    bases: tuple[int, int]  # the first rank of each column's side

    def swapped(self) -> "Numbering":
        return Numbering(self.nodes, self.tables[::-1], self.bases[::-1])

    def __call__(self) -> Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]:
        loaded = {table: table.read() if table else np.empty(0, np.int64) for table in set(self.tables)}

        def convert(ids: np.ndarray, side: int) -> np.ndarray:
            out = np.empty_like(ids)
            table = loaded[self.tables[side]]
            _to_indices(ids, table, self.bases[side], self.nodes, pile_bits(self.nodes), out)
            return out

        return lambda rows, columns: (convert(rows, 0), convert(columns, 1))


def number_dense(share: Share, sides: list[list[Column]], span: int) -> tuple[Column, Column | None, bool]:
    """The sorted ids, their table (none if they are their own ranks), and if the first two sides share one."""
    total = sum(len(column) for side in sides for column in side)
    most = share.job.step("bitmap size", lambda: min(_MOST_TASK_IDS, ceil_div(total, share.at_once)))
    groups = [(number, group) for number, side in enumerate(sides) for group in grouped(side, len, max(most, span))]
    bitmaps = share.run("bitmap", (Task(_write_bitmap, group, span) for _, group in groups))
    marked = [(number, bitmap) for (number, _), bitmap in zip(groups, bitmaps, strict=True)]
    return share.call("ranks", Task(_write_ranks, marked, span, consumes=bitmaps))


def _write_bitmap(context: Context, columns: list[Column], span: int) -> Column:
    bitmap = allocate(ceil_div(span, 32), np.uint32)
    for column in columns:
        for start, stop in strides(len(column), _PIECE_IDS):
            ids = column.read(start, stop)
            _mark(ids, bitmap)
            context.advance(len(ids))
    return context.write(bitmap, give=True)


def _write_ranks(context: Context, bitmaps: list[tuple[int, Column]], span: int) -> tuple[Column, Column | None, bool]:
    sides = np.zeros((3, ceil_div(span, 32)), np.uint32)
    for side, marked in bitmaps:
        sides[side] |= marked.read()
        context.check()
    bitmap, shared = np.bitwise_or.reduce(sides), bool((sides[0] & sides[1]).any())
    pieces = [Column("int64", (0,), [])]
    for start, stop in spans(len(bitmap), context.memory // 2**11):
        present = np.unpackbits(bitmap[start:stop].view(np.uint8), bitorder="little").view(bool)
        pieces.append(context.write(np.flatnonzero(present) + 32 * start, give=True))
    ids = Column.join(pieces)
    if len(ids) == span:
        return ids, None, shared
    table = np.zeros(len(bitmap), np.int64)
    np.cumsum(np.bitwise_count(bitmap[:-1]), dtype=np.int64, out=table[1:])
    table <<= 32
    table |= bitmap
    return ids, context.write(table, give=True), shared
