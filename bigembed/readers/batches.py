"""What the readers of all formats share in making batches and sources."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from bigembed.errors import InputError, OptionError
from bigembed.readers.columns import Columns
from bigembed.readers.options import ReadOptions
from bigembed.readers.source import EdgeBatch, EdgeSource, Part

NO_IDS = np.empty(0, np.int64)
_MOST_ROWS = 2**18
_MOST_NODES = 2**32


def batch_rows(memory: int, row_bytes: int = 24) -> int:
    """A batch is alive along with its raw form, its copies and the batch before it."""
    return max(1, min(_MOST_ROWS, memory // (6 * row_bytes)))


def take(ids: Any, rows: np.ndarray) -> Any:
    if isinstance(ids, np.ndarray):
        return ids[rows]
    import pyarrow as pa

    return ids.take(pa.Array.from_buffers(pa.int64(), len(rows), [None, pa.py_buffer(rows)]))


def drop_rows(batch: EdgeBatch, faults: dict[int, str], messages: list[str]) -> None:
    kept = np.delete(np.arange(len(batch.sources)), list(faults))
    batch.sources, batch.targets = take(batch.sources, kept), take(batch.targets, kept)
    batch.weights = None if batch.weights is None else batch.weights[kept]
    batch.counts["skipped_lines"] = len(faults)
    batch.skipped = messages


@dataclass
class NumberedNodes:
    """Every row of a matrix is a node, and so is every column if it is bipartite."""

    first: int
    rows: int
    columns: int = 0
    size: int = 1  # not 0, which would mean that the input's size is unknown
    driver_only: bool = False
    long: bool = False

    def read(self, memory: int, resume: Any = None) -> Iterator[EdgeBatch]:
        step = batch_rows(memory)
        for start in range(resume or 0, max(self.rows, self.columns), step):
            rows, columns = (np.arange(start, min(n, start + step)) for n in (self.rows, self.columns))
            batch = EdgeBatch(NO_IDS, NO_IDS, None, rows + self.first, resume=start + step)
            batch.lone_targets = columns + self.first if self.columns else None
            batch.consumed = int(start == 0)
            yield batch


@dataclass
class _UnitWeights:
    part: Part
    size: int
    driver_only: bool
    long: bool

    def read(self, memory: int, resume: Any = None) -> Iterator[EdgeBatch]:
        for batch in self.part.read(memory, resume):
            if batch.weights is None:
                batch.weights = np.ones(len(batch.sources), np.float32)
            yield batch


def with_weights(source: EdgeSource) -> EdgeSource:
    """Batches without weights get weights of one."""
    parts: list[Part] = [_UnitWeights(part, part.size, part.driver_only, part.long) for part in source.parts]
    return dataclasses.replace(source, parts=parts, weighted=True)


def table_source(
    parts: list[Any],
    name: str,
    columns: Columns,
    options: ReadOptions,
    edges: int,
    description: dict[str, Any],
) -> EdgeSource:
    """The source of a table with a column for each end."""
    description = description | {"columns": columns.description, "notes": columns.notes}
    sides = columns.sides if options.bipartite else None
    source = EdgeSource(parts, name, options.directed, columns.weight is not None, sides, None, edges, description)
    if columns.different_kinds and options.bipartite is None:
        source.shared_id_error = (
            f"{name}: the columns {' and '.join(columns.sides)} seem to hold different things, but share ids. "
            "Pass --bipartite to keep them apart, or --no-bipartite if one id is one node"
        )
    return source


def matrix_sides(name: str, shape: tuple[int, ...], options: ReadOptions) -> list[str] | None:
    """A matrix that is not square is bipartite."""
    if options.source or options.target:
        raise OptionError(f"{name} is a matrix, so --source and --target do not apply")
    if max(shape) > _MOST_NODES:
        raise InputError(f"{name} declares {max(shape):,} nodes, and the limit is {_MOST_NODES:,}")
    if shape[0] != shape[1] and options.bipartite is False:
        raise OptionError(f"{name} is {shape[0]:,} by {shape[1]:,}, so it is bipartite; drop --no-bipartite")
    return ["row", "column"] if options.bipartite or shape[0] != shape[1] else None
