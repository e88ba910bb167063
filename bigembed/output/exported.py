"""Reading our exports back, so that a Parquet or NumPy file serves wherever a model does."""

from __future__ import annotations

import itertools
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from bigembed.output.placing import ids_path
from bigembed.runtime.column import Column
from bigembed.store.graph_store import described_sides
from bigembed.store.ids import Ids
from bigembed.store.model_store import Contents, Rows


class _ParquetRows:
    def __init__(self, path: Path, dim: int) -> None:
        import pyarrow.parquet as pq

        self._path, self._metadata = path, pq.read_metadata(path)
        sizes = (self._metadata.row_group(group).num_rows for group in range(self._metadata.num_row_groups))
        self._starts = [0, *itertools.accumulate(sizes)]
        self.shape = (self._starts[-1], dim)
        self._last = -1, np.empty(0)

    def _group(self, group: int) -> np.ndarray:
        import pyarrow.parquet as pq

        if (last := self._last)[0] != group:
            with pq.ParquetFile(self._path, metadata=self._metadata) as file:
                column = file.read_row_group(group, ["vector"]).column(0).combine_chunks()
            last = self._last = group, column.flatten().to_numpy().reshape(-1, self.shape[1])
        return last[1]

    def read(self, start: int, stop: int) -> np.ndarray:
        out = np.empty((stop - start, self.shape[1]), np.float32)
        for group, (first, last) in enumerate(itertools.pairwise(self._starts)):
            if (low := max(start, first)) < (high := min(stop, last)):
                out[low - start : high - start] = self._group(group)[low - first : high - first]
        return out


class _NumpyRows:
    def __init__(self, path: Path) -> None:
        self._path, self.shape = path, np.load(path, mmap_mode="r").shape

    def read(self, start: int, stop: int) -> np.ndarray:
        # A map that stayed open would keep every page that it had read resident.
        return np.array(np.load(self._path, mmap_mode="r")[start:stop])


def read_exported(path: Path, description: dict[str, Any]) -> Contents:
    """The ids come into memory. So do the vectors of the text formats and of `.bin`, which have no index."""
    suffix, dim = path.suffix.lower(), description["dim"]
    vectors: Rows
    if suffix == ".parquet":
        import pyarrow.parquet as pq

        with pq.ParquetFile(path) as file:
            names, vectors = file.read(["id"]).column(0), _ParquetRows(path, dim)
    elif suffix == ".npy":
        names, vectors = _read_text(ids_path(path), "\t", 0, 0)[0], _NumpyRows(path)
    else:
        if suffix == ".bin":
            names, rows = _read_word2vec(path, dim)
        else:
            names, rows = _read_text(path, *(("\t", 0) if suffix == ".tsv" else (" ", 1)), dim)
        vectors = Column.of(rows)
    return Contents(_as_ids(names.cast(pa.large_string()).combine_chunks(), description), vectors)


def _as_ids(names: pa.Array, description: dict[str, Any]) -> Ids:
    sides = described_sides(description)
    if description["id_type"] == "integer":
        return Ids(Column.of(names.cast(pa.int64()).to_numpy()), None, *sides)
    _, ends, text = names.buffers()
    return Ids(
        Column.of(np.frombuffer(ends, np.int64)[1 : len(names) + 1]),
        Column.of(np.frombuffer(text, np.uint8)),
        *sides,
    )


def _read_text(path: Path, separator: str, skipped: int, dim: int) -> tuple[pa.ChunkedArray, np.ndarray]:
    from pyarrow import csv

    table = csv.read_csv(
        path,
        csv.ReadOptions(skip_rows=skipped, autogenerate_column_names=True),
        csv.ParseOptions(delimiter=separator, quote_char=False),
        csv.ConvertOptions(column_types={"f0": pa.large_string()}),
    )
    rows = np.empty((len(table), dim), np.float32)
    for place, column in enumerate(table.columns[table.num_columns - dim :]):
        rows[:, place] = column.to_numpy()
    return table.column(0), rows


def _read_word2vec(path: Path, dim: int) -> tuple[pa.ChunkedArray, np.ndarray]:
    data, names = path.read_bytes(), []
    rows, at = np.empty((int(data[: data.index(b" ")]), dim), np.float32), data.index(b"\n") + 1
    for row in rows:
        blank = data.index(b" ", at)
        names.append(data[at:blank].decode())
        row[:] = np.frombuffer(data, np.float32, dim, blank + 1)
        at = blank + 4 * dim + 2
    return pa.chunked_array([names], pa.large_string()), rows
