"""Matching features to a graph's nodes by id: sort them in chunks, then merge the chunks a block at a time."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from bigembed.errors import InputError
from bigembed.kernels.deal import to_indices, to_ranks
from bigembed.readers.feature_source import READER_BYTES, Batch, FeatureSource
from bigembed.readers.typed import as_text
from bigembed.runtime.column import Column
from bigembed.runtime.job import Job
from bigembed.runtime.records import record
from bigembed.runtime.task import Context
from bigembed.store.features import Features, Matrix, bytes_of, is_dense, stack, write_names, write_rows
from bigembed.store.ids import Ids
from bigembed.units import MIB, spans

_COPIES = 4  # of a chunk or a block: as read, joined, sorted and converted
_ROW_BYTES = 32  # for an id, an index and their order
_MOST_CHUNK_BYTES = 128 * MIB
_SCAN_IDS = 2**20
_DENSE_ABOVE = 0.25  # the share of values that are not zero


@record
@dataclass(frozen=True)
class FeatureChunk:
    source: int
    indices: Column  # ascending
    rows: dict[str, Column]
    nonzero: int


def match_features(job: Job, ids: Ids, sources: Sequence[FeatureSource]) -> dict[str, Column] | None:
    """The features by index, or None if one of their ids is not a node. A later source overrides an earlier one.

    Whether they are kept dense or sparse follows from their values, so every format gives the same bytes.
    """
    with job.stage("features", 2 * len(ids), "rows"):
        return job.step("features", lambda: _match(job, ids, sources))


def _match(job: Job, ids: Ids, sources: Sequence[FeatureSource]) -> dict[str, Column] | None:
    size = job.step("size", lambda: min(_MOST_CHUNK_BYTES, (job.memory - READER_BYTES) // _COPIES))
    job.reserve(_COPIES * size + READER_BYTES)
    chunks: list[FeatureChunk] = []
    for number, source in enumerate(sources):
        reader = _Reader(source, size)
        for turn in itertools.count():
            chunk = job.call_here("chunk", _sort_chunk, reader, turn, ids, number)
            if chunk is False:
                return None
            if chunk is None:
                break
            chunks.append(chunk)
    width, count = sources[0].width, sum(len(chunk.indices) for chunk in chunks)
    nonzero = sum(chunk.nonzero for chunk in chunks)
    dense = nonzero > _DENSE_ABOVE * count * width
    whole = max(sum(Features(chunk.rows).nbytes for chunk in chunks), 4 * count * width if dense else 8 * nonzero)
    blocks: list[dict[str, Column]] = []
    for start, stop in spans(len(ids), size * len(ids) // (whole + _ROW_BYTES * len(ids))):
        entries = sum(len(block["values"]) for block in blocks) if blocks else None
        blocks.append(job.call_here("block", _merge_block, sources, chunks, ids, start, stop, dense, entries))
    merged = {name: Column.join([block[name] for block in blocks if name in block]) for name in blocks[0]}
    return merged | (job.call_here("names", write_names, sources[0].names) if sources[0].names else {})


class _Reader:
    """Keeps a source open from one chunk's task to the next. A resumed job reads past the chunks that it has."""

    def __init__(self, source: FeatureSource, size: int) -> None:
        self._batches, self._size, self._turn = source.batches(size * (_COPIES - 1)), size, 0

    def read(self, context: Context, turn: int) -> list[Batch]:
        while True:
            batches, self._turn = list(self._next_chunk(context)), self._turn + 1
            if self._turn > turn:
                return batches

    def _next_chunk(self, context: Context) -> Iterator[Batch]:
        held = 0
        while held < self._size and (batch := next(self._batches, None)):
            context.check()
            held += bytes_of(batch[1]) + _ROW_BYTES * len(batch[0]) + 2 * batch[0].nbytes
            yield batch


def _sort_chunk(
    context: Context, reader: _Reader, turn: int, ids: Ids, source: int
) -> FeatureChunk | Literal[False] | None:
    """None at the end of the source, and False if an id is not a node."""
    if not (batches := reader.read(context, turn)):
        return None
    ranks = _find(ids, [names for names, _ in batches])
    if ranks.min() < 0:
        return False
    indices, rows = to_indices(ranks, len(ids)), stack([rows for _, rows in batches])
    del batches
    order = np.argsort(indices)
    nonzero = int(np.count_nonzero(rows if is_dense(rows) else rows.data))
    context.advance(len(order))
    sorted_indices = context.write(indices[order].astype(np.int32), give=True)
    return FeatureChunk(source, sorted_indices, write_rows(context, rows[order]), nonzero)


def _find(ids: Ids, batches: list[Any]) -> np.ndarray:
    """The rank of each id, or -1."""
    if ids.text is not None or not all(isinstance(names, np.ndarray) for names in batches):
        import pyarrow as pa

        return ids.find(pa.concat_arrays([as_text(names, "the features") for names in batches]))
    wanted = np.concatenate(batches)
    order, ranks = np.argsort(wanted), np.full(len(wanted), -1)
    wanted = wanted[order]
    for start, stop in spans(len(ids), _SCAN_IDS):
        known = ids.values.read(start, stop)
        run = slice(wanted.searchsorted(known[0]), wanted.searchsorted(known[-1], "right"))
        places = known.searchsorted(wanted[run])
        ranks[order[run]] = np.where(known[places] == wanted[run], start + places, -1)
    return ranks


def _merge_block(
    context: Context,
    sources: Sequence[FeatureSource],
    chunks: list[FeatureChunk],
    ids: Ids,
    start: int,
    stop: int,
    dense: bool,
    first_entry: int | None,
) -> dict[str, Column]:
    def name(place: int) -> str:
        rank = int(to_ranks(np.array([start + place]), len(ids))[0])
        return repr(ids.read(rank, rank + 1)[0].as_py())

    parts, origins, done = [], np.full(stop - start, -1), 0
    for number, source in enumerate(sources):
        found = [np.empty(0, np.int32)]
        for chunk in (chunk for chunk in chunks if chunk.source == number):
            context.check()
            indices = chunk.indices.read()
            low, high = indices.searchsorted([start, stop]).tolist()
            found.append(indices[low:high] - start)
            parts.append(_converted(Features(chunk.rows).read(low, high), dense))
        places = np.concatenate(found)
        if len(repeated := np.flatnonzero(np.bincount(places) > 1)):
            raise InputError(f"{source.name} has more than one row for node {name(repeated[0])}. Keep one of them.")
        origins[places] = np.arange(done, done + len(places))
        done += len(places)
    if len(lacking := np.flatnonzero(origins < 0)):
        raise _without_features(name(lacking[0]), sources[-1])
    context.advance(stop - start)
    return write_rows(context, stack(parts)[origins], first_entry)


def _without_features(node: str, source: FeatureSource) -> InputError:
    if source.numbered_rows:
        cause = f"has rows for the ids 0 to {source.numbered_rows - 1:,} only. For others, give a table with ids"
    else:
        cause = "has no row for it. Add one, of zeros if nothing is known; ids are matched exactly, as text"
    return InputError(f"node {node} has no features: {source.name} {cause}.")


def _converted(rows: Matrix, dense: bool) -> Matrix:
    from scipy import sparse

    if dense:
        return rows if is_dense(rows) else rows.toarray()
    rows = sparse.csr_array(rows, copy=True)
    rows.eliminate_zeros()
    return rows
