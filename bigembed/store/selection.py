"""Which rows of a model to write, a block at a time."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from bigembed.errors import OptionError
from bigembed.store.arrays import chunk_rows
from bigembed.store.ids import Ids
from bigembed.store.model_store import Rows

if TYPE_CHECKING:
    import pyarrow as pa

_NEAR_BYTES = 2**19  # rows closer than this are cheaper to read through than apart


def side_number(ids: Ids, side: str | int | None) -> int | None:
    """0 or 1, from a side's name, or from `source` or `target`."""
    if side is None:
        return None
    if not ids.sides:
        raise OptionError("--side needs a bipartite graph. Embed it with --bipartite, or leave --side out.")
    own = [name.lower() for name in ids.sides]
    for names in (own, [name.removesuffix("id").rstrip("_ ") for name in own], ["source", "target"], ["0", "1"]):
        if str(side).lower() in names:
            return names.index(str(side).lower())
    raise OptionError(f"--side must be {ids.sides[0]} or {ids.sides[1]}, not {side!r}")


def block_spans(rows: Rows, low: int = 0, high: int | None = None) -> list[tuple[int, int]]:
    """A range of ranks, cut where the stored chunks end."""
    nodes, dim = rows.shape
    chunk, high = chunk_rows(nodes, 4 * dim), nodes if high is None else high
    return [(max(low, at), min(high, at + chunk)) for at in range(low - low % chunk, high, chunk)]


def _neighbourhoods(ranks: np.ndarray, row_bytes: int, most: int) -> Iterator[tuple[np.ndarray, int, int]]:
    """Groups of places in `ranks` whose rows lie close together, with the range of those rows."""
    order = np.argsort(ranks, kind="stable")
    ascending = ranks[order]
    apart = (np.diff(ascending) * row_bytes > _NEAR_BYTES) | (np.diff(ascending // most) > 0)
    for places in np.split(order, np.flatnonzero(apart) + 1) if len(ranks) else []:
        yield places, int(ranks[places[0]]), int(ranks[places[-1]]) + 1


def take_vectors(rows: Rows, ranks: np.ndarray) -> np.ndarray:
    """The vectors of `ranks`, in that order, reading little else."""
    nodes, dim = rows.shape
    out = np.empty((len(ranks), dim), np.float32)
    for places, start, stop in _neighbourhoods(ranks, 4 * dim, chunk_rows(nodes, 4 * dim)):
        out[places] = rows.read(start, stop)[ranks[places] - start]
    return out


def _as_arrow(places: np.ndarray) -> pa.Array:
    """Given a NumPy array, pyarrow would import pandas first."""
    import pyarrow as pa

    return pa.Array.from_buffers(pa.int64(), len(places), [None, pa.py_buffer(places.astype(np.int64))])


def take_ids(ids: Ids, ranks: np.ndarray) -> pa.Array:
    import pyarrow as pa

    groups = list(_neighbourhoods(ranks, 16, 2**18))
    if not groups:
        return ids.read(0, 0)
    found = pa.concat_arrays(
        [ids.read(start, stop).take(_as_arrow(ranks[places] - start)) for places, start, stop in groups]
    )
    return found.take(_as_arrow(np.argsort(np.concatenate([places for places, _, _ in groups]))))


@dataclass(frozen=True)
class Block:
    ids: pa.Array
    sides: pa.Array | None
    vectors: np.ndarray


@dataclass(frozen=True)
class Selection:
    """All nodes, those of one side, or those of `ranks`, which ascend."""

    ids: Ids
    vectors: Rows
    side: int | None = None
    ranks: np.ndarray | None = None

    def __len__(self) -> int:
        low, high = self.ids.side_ranks(self.side)
        return high - low if self.ranks is None else len(self.ranks)

    @property
    def dim(self) -> int:
        return self.vectors.shape[1]

    def spans(self) -> list[tuple[int, int]]:
        low, high = self.ids.side_ranks(self.side) if self.ranks is None else (0, len(self.ranks))
        return block_spans(self.vectors, low, high)

    def read_ids(self, start: int, stop: int) -> pa.Array:
        return self.ids.read(start, stop) if self.ranks is None else take_ids(self.ids, self.ranks[start:stop])

    def read(self, start: int, stop: int) -> Block:
        import pyarrow as pa

        ranks = np.arange(start, stop) if self.ranks is None else self.ranks[start:stop]
        vectors = self.vectors.read(start, stop) if self.ranks is None else take_vectors(self.vectors, ranks)
        sides = None
        if self.ids.sides:
            sides = pa.array(self.ids.sides, pa.large_string()).take(_as_arrow(ranks >= self.ids.first_side))
        return Block(self.read_ids(start, stop), sides, vectors)
