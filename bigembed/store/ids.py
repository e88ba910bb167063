"""The users' names for the nodes, in id order."""

from __future__ import annotations

import bisect
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from bigembed.runtime.column import Column
from bigembed.runtime.records import record

if TYPE_CHECKING:
    import pyarrow as pa

_CANONICAL_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,18}")
_SEARCH_ROWS = 2**15
_MOST_BISECTED = 16


@record
@dataclass(frozen=True)
class Ids:
    """Sorted by number if every id is a canonical 64-bit integer, else by their UTF-8 bytes.

    On a bipartite graph the source side comes first, and each side is sorted by itself.
    """

    values: Column  # int64: the ids, or, with `text`, the offset at which each ends
    text: Column | None = None  # uint8
    sides: list[str] | None = None  # the names of a bipartite graph's two sides
    first_side: int = 0  # how many nodes the first of them has

    def __len__(self) -> int:
        return len(self.values)

    @property
    def nbytes(self) -> int:
        return self.values.nbytes + (self.text.nbytes if self.text else 0)

    def side_ranks(self, side: int | None) -> tuple[int, int]:
        """The range of ranks on side 0 or 1, or of all nodes."""
        if side is None or not self.sides:
            return 0, len(self)
        return (self.first_side, len(self)) if side else (0, self.first_side)

    def read(self, start: int = 0, stop: int | None = None) -> pa.Array:
        """The ids of a range of ranks, as `large_string`."""
        import pyarrow as pa

        stop = len(self) if stop is None else stop
        if self.text is None:
            numbers = pa.py_buffer(self.values.read(start, stop))
            return pa.Array.from_buffers(pa.int64(), stop - start, [None, numbers]).cast(pa.large_string())
        ends = self.values.read(max(0, start - 1), stop)
        offsets = ends if start else np.concatenate([[0], ends])
        text = self.text.read(int(offsets[0]), int(offsets[-1]))
        return pa.LargeStringArray.from_buffers(stop - start, pa.py_buffer(offsets - offsets[0]), pa.py_buffer(text))

    def find(self, names: Sequence[str] | pa.Array, side: int | None = None) -> np.ndarray:
        """The rank of each id, or -1. A bipartite graph is searched on `side`, or else on its first side first."""
        import pyarrow as pa
        import pyarrow.compute as pc

        if self.sides and side is None:
            first = self.find(names, 0)
            return np.where(first >= 0, first, self.find(names, 1))
        low, high = self.side_ranks(side)
        if len(names) <= _MOST_BISECTED:
            return np.array([self._bisect(str(name), low, high) for name in names], np.int64)
        wanted = names.cast(pa.large_string()) if isinstance(names, pa.Array) else pa.array(names, pa.large_string())
        distinct = pc.dictionary_encode(wanted)
        ranks = np.full(len(distinct.dictionary), -1, np.int64)
        # Each block hashes the wanted ids anew, so blocks grow with them.
        rows = max(8 * _SEARCH_ROWS, len(ranks))
        for start in range(low, high, rows):
            places = pc.index_in(self.read(start, min(high, start + rows)), distinct.dictionary)
            places = places.fill_null(-1).to_numpy()
            found = np.flatnonzero(places >= 0)
            ranks[places[found]] = start + found
        return ranks[distinct.indices.to_numpy()]

    def _bisect(self, name: str, low: int, high: int) -> int:
        key: int | bytes
        if self.text is not None:
            key = name.encode(errors="surrogateescape")
        elif _CANONICAL_INTEGER.fullmatch(name):
            key = int(name)
        else:
            return -1
        rank = bisect.bisect_left(range(high), key, low, key=self._key)
        return rank if rank < high and self._key(rank) == key else -1

    def _key(self, rank: int) -> int | bytes:
        ends = self.values.read(max(0, rank - 1), rank + 1)
        if self.text is None:
            return int(ends[-1])
        return self.text.read(int(ends[0]) if rank else 0, int(ends[-1])).tobytes()
