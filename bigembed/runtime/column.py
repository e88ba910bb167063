"""An array of any length, kept as a run of blobs."""

import bisect
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bigembed.runtime.blob import Blob, allocate, as_bytes
from bigembed.runtime.records import record


@record
@dataclass(frozen=True, eq=False)
class Column:
    dtype: str
    shape: tuple[int, ...]
    pieces: list[Blob]  # whole rows each; only the last may be padded

    @classmethod
    def of(cls, array: np.ndarray) -> "Column":
        """A small array that is in no file. Tasks can take it, but not return it."""
        return cls(array.dtype.name, array.shape, [Blob("", array.nbytes, data=as_bytes(array))])

    @classmethod
    def join(cls, columns: Sequence["Column"]) -> "Column":
        """The rows of `columns`, one after another. Nothing is copied."""
        shape = (sum(map(len, columns)), *columns[0].shape[1:])
        return cls(columns[0].dtype, shape, [piece for column in columns for piece in column.pieces])

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def row_bytes(self) -> int:
        return math.prod(self.shape[1:]) * np.dtype(self.dtype).itemsize

    @property
    def nbytes(self) -> int:
        return len(self) * self.row_bytes

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *itertools.accumulate(piece.size for piece in self.pieces)]

    def _overlaps(self, start: int, stop: int) -> list[tuple[Blob, int, int]]:
        """Each piece that holds some of the rows, with the range of its bytes that does."""
        if not 0 <= start <= stop <= len(self):
            raise IndexError(f"rows {start} to {stop} of a column of {len(self)}")
        first, last, starts = start * self.row_bytes, stop * self.row_bytes, self._starts
        touched = range(bisect.bisect_right(starts, first) - 1, bisect.bisect_left(starts, last))
        return [
            (self.pieces[i], max(first, starts[i]) - starts[i], min(last, starts[i + 1]) - starts[i])
            for i in touched
            if first < last
        ]

    def shared(self, start: int, stop: int) -> np.ndarray | None:
        """The rows without a copy, if they lie together in memory."""
        parts = self._overlaps(start, stop)
        if len(parts) != 1 or (data := parts[0][0].data) is None:
            return None
        return data[parts[0][1] : parts[0][2]].view(self.dtype).reshape(stop - start, *self.shape[1:])

    def read(self, start: int = 0, stop: int | None = None) -> np.ndarray:
        """Rows `start` to `stop`. The result may be shared with other tasks: never write to it."""
        stop = len(self) if stop is None else stop
        rows = self.shared(start, stop)
        if rows is None:
            rows = allocate((stop - start, *self.shape[1:]), self.dtype)
            self.read_into(rows, start)
        return rows

    def read_into(self, out: np.ndarray, start: int) -> None:
        """Fill the contiguous array `out` from row `start` on."""
        assert out.flags.c_contiguous
        raw, at = as_bytes(out), 0
        for piece, first, last in self._overlaps(start, start + len(out)):
            piece.read_into(raw[at : at + last - first], first)
            at += last - first
