"""Edges in typed columns, wherever they are kept: Parquet, Arrow, arrays and data frames."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from bigembed.errors import InputError
from bigembed.readers.batches import batch_rows, drop_rows, table_source
from bigembed.readers.columns import Table, choose_columns
from bigembed.readers.numbers import checked_weights, read_weight
from bigembed.readers.options import ReadOptions
from bigembed.readers.rows import BadLines
from bigembed.readers.source import EdgeBatch, EdgeSource
from bigembed.readers.values import EMPTY

SAMPLE_ROWS = 200
Faults = dict[int, str]


class Piece(Protocol):
    """A run of a table's rows."""

    first_row: int
    size: int  # bytes; 0 if unknown
    driver_only: bool

    def read(self, columns: Sequence[int], rows: int, memory: int) -> Iterator[tuple[list[Any], float]]:
        """Up to `rows` rows at a time, as NumPy or Arrow arrays, and the share of the piece read so far."""


def _arrow(values: Any) -> Any:
    """Python objects of mixed or odd types become text."""
    import pyarrow as pa

    if isinstance(values, pa.ChunkedArray):
        values = values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()
    if not isinstance(values, pa.Array):
        try:
            values = pa.array(values, from_pandas=True)
        except (pa.ArrowException, OverflowError, TypeError):
            texts = [None if repr(value) in ("None", "nan", "<NA>") else str(value) for value in values]
            values = pa.array(texts, pa.large_string())
        return _arrow(values)
    return values.dictionary_decode() if pa.types.is_dictionary(values.type) else values


def _numeric(values: Any) -> tuple[Any, list[int]]:
    """A NumPy array if the values are numbers, else an Arrow array; and the rows that hold nothing."""
    if isinstance(values, np.ndarray) and values.dtype.kind in "biuf":
        return values, []
    import pyarrow as pa

    values = _arrow(values)
    missing = np.flatnonzero(np.from_dlpack(values.is_null().cast(pa.uint8()))).tolist() if values.null_count else []
    if pa.types.is_integer(values.type) or pa.types.is_floating(values.type):
        # Not `to_numpy`, which imports pandas.
        kind = {"halffloat": "float16", "float": "float32"}.get(str(values.type), str(values.type))
        data = values.buffers()[1] or b""
        return np.frombuffer(data, kind, values.offset + len(values))[values.offset :], missing
    return values, missing


def as_ids(values: Any, name: str) -> tuple[Any, Faults]:
    """As int64 or `large_string`. Whole floats are integers: a missing value makes pandas hold them so."""
    values, missing = _numeric(values)
    faults = dict.fromkeys(missing, EMPTY)
    if isinstance(values, np.ndarray):
        if values.dtype.kind == "f":
            exact = (np.abs(values) <= 2 ** (np.finfo(values.dtype).nmant + 1)) & (values == np.floor(values))
            for row in np.flatnonzero(~exact).tolist():
                inexact = f"the id {values[row]} is not an exact integer; store ids as integers or text"
                faults.setdefault(row, EMPTY if np.isnan(values[row]) else inexact)
            values = np.where(exact, values, 0)
        if values.dtype != np.uint64 or values.max(initial=0) < 2**63:
            return np.ascontiguousarray(values, np.int64), faults
        values = _arrow(values)
    text = as_text(values, name)
    offsets = np.frombuffer(text.buffers()[1], np.int64)[text.offset :][: len(text) + 1]
    return text, faults | dict.fromkeys(np.flatnonzero(offsets[1:] == offsets[:-1]).tolist(), EMPTY)


def as_text(values: Any, name: str) -> Any:
    import pyarrow as pa

    values = _arrow(values)
    try:
        return values if values.type == pa.large_string() else values.cast(pa.large_string())
    except pa.ArrowException:
        raise InputError(f"{name}: values of type {values.type} cannot be ids; make them text") from None


def _as_weights(values: Any, name: str) -> tuple[np.ndarray, Faults]:
    values, missing = _numeric(values)
    faults = dict.fromkeys(missing, "the weight is missing")
    if not isinstance(values, np.ndarray):
        import pyarrow as pa

        try:
            values, _ = _numeric(values.cast(pa.float64()))
        except pa.ArrowException:
            read = [read_weight(text or "", None) for text in as_text(values, name).to_pylist()]
            faults |= {row: weight for row, weight in enumerate(read) if isinstance(weight, str)}
            values = np.array([0.0 if isinstance(weight, str) else weight for weight in read])
    weights, wrong = checked_weights(values)
    return weights, wrong | faults


@dataclass
class _TypedPart:
    piece: Piece
    name: str
    columns: list[int]
    row_bytes: int
    skip_bad_lines: bool

    def __post_init__(self) -> None:
        self.size, self.driver_only = self.piece.size, self.piece.driver_only
        self.long = not self.size or self.size > 2**29

    def read(self, memory: int, resume: Any = None) -> Iterator[EdgeBatch]:
        bad_lines, first = BadLines(self.skip_bad_lines), 0
        skipped, reported = resume or (0, 0)
        for arrays, share in self.piece.read(self.columns, batch_rows(memory, self.row_bytes), memory):
            end = first + len(arrays[0])
            if end > max(first, skipped):
                first = max(first, skipped)
                batch = self._batch([array[first - end :] for array in arrays], first, bad_lines)
                batch.consumed = max(0, int(self.size * share) - reported)
                reported += batch.consumed
                batch.resume = [end, reported]
                yield batch
            first = end

    def _batch(self, arrays: list[Any], first: int, bad_lines: BadLines) -> EdgeBatch:
        (sources, faults), (targets, more) = (as_ids(array, self.name) for array in arrays[:2])
        weights, wrong = _as_weights(arrays[2], self.name) if len(arrays) > 2 else (None, {})
        batch = EdgeBatch(sources, targets, weights)
        if faults := wrong | more | faults:
            first += self.piece.first_row + 1
            drop_rows(batch, faults, bad_lines.report(faults, lambda row: f"{self.name}, row {first + row}"))
        return batch


def sample_table(name: str, names: Sequence[Any] | None, head: Sequence[Sequence[Any]]) -> Table:
    """`head` is the first values of each column."""
    values = [["" if value is None else str(value) for value in column] for column in head]
    return Table(name, None if names is None else list(map(str, names)), values)


def typed_source(table: Table, pieces: Sequence[Piece], rows: int, format: str, options: ReadOptions) -> EdgeSource:
    columns = choose_columns(table, options)
    used = columns.used
    row_bytes = sum(16 + max(map(len, table.values[column]), default=0) for column in used)
    parts = [_TypedPart(piece, table.name, used, row_bytes, options.skip_bad_lines) for piece in pieces]
    return table_source(parts, table.name, columns, options, rows, {"format": format, "header": table.names})
