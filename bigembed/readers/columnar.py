"""Parquet and Arrow files."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from bigembed.errors import InputError, ResourceError
from bigembed.readers.columns import Table
from bigembed.readers.options import ReadOptions
from bigembed.readers.source import EdgeSource
from bigembed.readers.streams import Input, explained
from bigembed.readers.typed import SAMPLE_ROWS, sample_table, typed_source
from bigembed.units import KIB, format_size

_PART_ROWS, _LEAST_PART_ROWS, _WANTED_PARTS = 2**24, 2**20, 8


@contextlib.contextmanager
def _reading(input: Input) -> Iterator[None]:
    with explained(input.name):
        try:
            yield
        except pa.ArrowException as error:
            raise OSError(str(error).splitlines()[0]) from None


def _open_parquet(input: Input) -> Any:
    import pyarrow.parquet as pq

    # Without a buffer, a whole column of a row group is fetched at once.
    return pq.ParquetFile(input.path, buffer_size=256 * KIB, pre_buffer=False)


def _sample(input: Input, schema: pa.Schema, first: pa.RecordBatch | None) -> Table:
    columns = first.slice(0, SAMPLE_ROWS).columns if first else []
    plain = [column.cast(pa.string()) if pa.types.is_timestamp(column.type) else column for column in columns]
    return sample_table(input.name, schema.names, [c.to_pylist() for c in plain] or [[] for _ in schema])


@dataclass
class ParquetPiece:
    input: Input
    groups: list[int]
    first_row: int
    rows: int
    size: int
    driver_only: bool = False

    def read(self, columns: Sequence[int], rows: int, memory: int) -> Iterator[tuple[list[Any], float]]:
        done = 0
        with _reading(self.input), _open_parquet(self.input) as file:
            names = [file.schema_arrow.names[column] for column in columns]
            for group in self.groups:  # one at a time, or the reader keeps what it has read
                for batch in file.iter_batches(rows, [group], names, use_threads=False):
                    done += len(batch)
                    yield [batch.column(name) for name in names], done / max(1, self.rows)


def parquet_pieces(input: Input) -> tuple[Table, list[ParquetPiece]]:
    with _reading(input), _open_parquet(input) as file:
        total = file.metadata.num_rows
        first = next(file.iter_batches(SAMPLE_ROWS, use_threads=False), None) if total else None
        table = _sample(input, file.schema_arrow, first)
        counts = [file.metadata.row_group(group).num_rows for group in range(file.num_row_groups)]
    if len(set(table.names or ())) < len(table.values):
        raise InputError(f"{input.name} has two columns of one name; rename one of them")
    most = min(_PART_ROWS, max(_LEAST_PART_ROWS, total // _WANTED_PARTS))
    pieces: list[ParquetPiece] = []
    done = 0
    for group, count in enumerate(counts):
        if not pieces or pieces[-1].rows >= most:
            pieces.append(ParquetPiece(input, [], done, 0, 0))
        piece = pieces[-1]
        piece.groups.append(group)
        piece.rows += count
        piece.size = max(1, input.size * piece.rows // max(1, total))
        done += count
    return table, [piece for piece in pieces if piece.rows]


def open_parquet(input: Input, options: ReadOptions) -> EdgeSource:
    table, pieces = parquet_pieces(input)
    return typed_source(table, pieces, sum(piece.rows for piece in pieces), "Parquet", options)


@dataclass
class _ArrowPiece:
    input: Input
    size: int
    first_row: int = 0
    driver_only: bool = False

    def read(self, columns: Sequence[int], rows: int, memory: int) -> Iterator[tuple[list[Any], float]]:
        with _reading(self.input), pa.OSFile(self.input.path) as file:
            done = 0
            for batch in _record_batches(file)[1]:
                size = batch.get_total_buffer_size()
                if size > memory:
                    raise ResourceError(
                        f"{self.input.name} has a record batch of {format_size(size)}, which cannot be read in "
                        "pieces. Raise --memory, or save the table in smaller batches or as Parquet"
                    )
                for start in range(0, len(batch), rows):
                    piece = batch.slice(start, rows)
                    done += size * len(piece) // len(batch)
                    yield [piece.column(column) for column in columns], min(1, done / self.size)


def _record_batches(file: Any) -> tuple[pa.Schema, Iterator[pa.RecordBatch]]:
    is_stream = file.read(6) != b"ARROW1"
    file.seek(0)
    options = pa.ipc.IpcReadOptions(use_threads=False)
    if is_stream:
        stream = pa.ipc.open_stream(file, options=options)
        return stream.schema, iter(stream)
    reader = pa.ipc.open_file(file, options=options)
    return reader.schema, map(reader.get_batch, range(reader.num_record_batches))


def open_arrow(input: Input, options: ReadOptions) -> EdgeSource:
    # Mapped, so that a sample of a huge batch does not load it.
    with _reading(input), pa.memory_map(input.path) as file:
        schema, batches = _record_batches(file)
        table = _sample(input, schema, next(filter(len, batches), None))
    return typed_source(table, [_ArrowPiece(input, input.size)], 0, "Arrow", options)
