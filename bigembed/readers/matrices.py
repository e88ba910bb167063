"""Sparse matrices: in memory, in MATLAB and SciPy files, and in VERSE's binary CSR. Ids count from 0."""

from __future__ import annotations

import contextlib
import functools
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bigembed.errors import InputError, ResourceError
from bigembed.readers.batches import NumberedNodes, batch_rows, drop_rows, matrix_sides
from bigembed.readers.numbers import checked_weights
from bigembed.readers.options import ReadOptions
from bigembed.readers.rows import BadLines
from bigembed.readers.source import EdgeBatch, EdgeSource
from bigembed.readers.streams import Input, explained
from bigembed.units import format_size

_LOADING_COPIES = 4  # the file's arrays, their CSR form, its transpose, and the comparison of the two
_MATRIX_NAMES = ("network", "A", "adj", "adjacency", "graph", "Problem")
_BCSR_HEADER = struct.Struct("<4sqq")
_COMPRESSED_ELEMENT = 15


@dataclass
class _MatrixPart:
    load: Callable[[], Any]  # gives `indptr`, `indices` and `data`, which can be sliced
    name: str
    nodes: NumberedNodes
    size: int
    weighted: bool
    upper_only: bool  # the lower triangle mirrors it
    skip_bad_lines: bool
    driver_only: bool = False
    needs: int = 0  # memory, to be loaded
    long: bool = False

    def read(self, memory: int, resume: Any = None) -> Iterator[EdgeBatch]:
        _check_budget(self.name, self.needs, memory)
        matrix, step, bad_lines = self.load(), batch_rows(memory - self.needs, 40), BadLines(self.skip_bad_lines)
        done, reported = 0, 0
        for batch in self.nodes.read(memory - self.needs):
            batch.consumed, batch.resume = 0, None
            yield batch
        for first in range(0, self.nodes.rows, step):
            ends = np.append(matrix.indptr[first : first + step + 1], len(matrix.indices))
            ends = ends[: min(step, self.nodes.rows - first) + 1].astype(np.int64)
            if ends[0] != done or (np.diff(ends) < 0).any():
                raise InputError(f"{self.name} is damaged: its offsets are out of order. Write it again")
            for start in range(done, ends[-1], step):
                done = min(start + step, int(ends[-1]))
                rows = np.repeat(np.arange(first, first + len(ends) - 1), np.diff(ends.clip(start, done)))
                batch = self._batch(matrix, rows, slice(start, done), bad_lines)
                batch.consumed = self.size * done // len(matrix.indices) - reported
                reported += batch.consumed
                yield batch

    def _batch(self, matrix: Any, rows: np.ndarray, entries: slice, bad_lines: BadLines) -> EdgeBatch:
        columns = matrix.indices[entries].astype(np.int64)
        if columns.min() < 0 or columns.max() >= (self.nodes.columns or self.nodes.rows):
            raise InputError(f"{self.name} is damaged: an edge leads outside the matrix. Write it again")
        data = None if matrix.data is None else matrix.data[entries]
        if data is not None:
            kept = (data != 0) & (rows <= columns) if self.upper_only else data != 0
            if not kept.all():
                rows, columns, data = rows[kept], columns[kept], data[kept]
        batch = EdgeBatch(rows, columns)
        if self.weighted and data is not None:
            batch.weights, faults = checked_weights(data)
            if faults:
                place = lambda entry: f"{self.name}, row {rows[entry]}, column {columns[entry]}"  # noqa: E731
                drop_rows(batch, faults, bad_lines.report(faults, place))
        return batch


def _check_budget(name: str, needs: int, memory: int) -> None:
    if needs > memory:
        raise ResourceError(
            f"{name} cannot be read in pieces, and loading it takes about {format_size(needs)} where "
            f"{format_size(memory)} are free for it. Raise --memory, or save its edges as text or Parquet"
        )


def canonical(matrix: Any) -> Any:
    """As CSR with each entry once. The caller's matrix is left as it is."""
    from scipy import sparse

    matrix = sparse.csr_array(matrix)
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix


def open_matrix(matrix: Any, options: ReadOptions) -> EdgeSource:
    if matrix.ndim != 2:
        raise InputError(f"the matrix has the shape {matrix.shape}, but a graph needs rows and columns")
    matrix = canonical(matrix)
    return _matrix_source(lambda: matrix, "the matrix", "SciPy matrix", options, matrix.data.nbytes, 0)


def _matrix_source(
    load: Callable[[], Any], name: str, format: str, options: ReadOptions, size: int, needs: int
) -> EdgeSource:
    matrix = load()
    sides = matrix_sides(name, matrix.shape, options)
    weighted = options.weight not in ("none", "count") and bool(((matrix.data != 1) & (matrix.data != 0)).any())
    if weighted and matrix.dtype.kind == "c":
        raise InputError(f"{name} has complex weights; to ignore them, pass --weight none")
    symmetric = not sides and (matrix != matrix.T).nnz == 0
    notes = []
    if not (sides or symmetric or options.directed):
        notes.append("The matrix is not symmetric. To keep the edges' directions, pass --directed.")
    nodes = NumberedNodes(0, matrix.shape[0], matrix.shape[1] if sides else 0)
    upper_only = symmetric and not options.directed
    part = _MatrixPart(load, name, nodes, size, weighted, upper_only, options.skip_bad_lines, not needs, needs)
    description = {"format": format, "notes": notes}
    return EdgeSource([part], name, options.directed, weighted, sides, None, matrix.nnz, description)


@contextlib.contextmanager
def _loading(input: Input, format: str) -> Iterator[None]:
    from scipy.io.matlab import MatReadError

    try:
        with explained(input.name):
            yield
    except InputError:
        raise
    except (ValueError, TypeError, LookupError, struct.error, zipfile.BadZipFile, MatReadError) as error:
        raise InputError(f"{input.name} is damaged, or not {format} ({error}); write it again") from None


def _load_npz(input: Input) -> Any:
    from scipy import sparse

    with _loading(input, "a matrix from scipy.sparse.save_npz"), np.load(input.path) as arrays:
        if "adj_indptr" in arrays:  # as the graph learning benchmarks store it
            parts = tuple(arrays[f"adj_{name}"] for name in ("data", "indices", "indptr"))
            matrix = sparse.csr_array(parts, tuple(arrays["adj_shape"]))
        else:
            matrix = sparse.load_npz(input.path)
        return _verified(matrix)


def _verified(matrix: Any) -> Any:
    """SciPy trusts indices, and would write outside its arrays for those of a damaged file."""
    if hasattr(matrix, "check_format"):
        matrix.check_format(full_check=True)
    return canonical(matrix)


def open_npz(input: Input, options: ReadOptions, memory: int) -> EdgeSource:
    with _loading(input, "an .npz file"), zipfile.ZipFile(input.path) as archive:
        needs = _LOADING_COPIES * sum(member.file_size for member in archive.infolist())
    _check_budget(input.name, needs, memory)
    return _matrix_source(functools.partial(_load_npz, input), input.name, "npz", options, input.size, needs)


def _load_mat(input: Input) -> Any:
    from scipy.io import loadmat, whosmat

    with _loading(input, "a MATLAB file"):
        found = {name: shape for name, shape, kind in whosmat(input.path) if kind not in ("char", "cell")}
        names = [name for name in _MATRIX_NAMES if name in found][:1]
        names = names or [name for name, shape in found.items() if len(shape) == 2 and shape[0] == shape[1] > 1]
        if len(names := names or list(found)) != 1:
            raise InputError(
                f"{input.name} holds {', '.join(found) or 'no matrix'}; save the graph under the name network"
            )
        matrix = loadmat(input.path, variable_names=names)[names[0]]
        # The SuiteSparse collection keeps it in a structure.
        return _verified(matrix["A"][0, 0] if matrix.dtype.names else matrix)


def _unpacked_size(input: Input) -> int:
    """Of a MATLAB file's largest variable."""
    largest = 0
    with _loading(input, "a MATLAB file"), Path(input.path).open("rb") as file:
        header = file.read(128)
        if header.startswith(b"MATLAB 7.3"):
            raise InputError(f"{input.name} is in MATLAB's HDF5 format; save it again with the option -v7")
        tag = struct.Struct("<II" if header[126:] == b"IM" else ">II")
        while len(start := file.read(1024)) >= tag.size:
            kind, size = tag.unpack_from(start)
            file.seek(tag.size + size - len(start), 1)
            if kind == _COMPRESSED_ELEMENT:
                _, size = tag.unpack(zlib.decompressobj().decompress(start[tag.size :], tag.size))
            largest = max(largest, size)
    return largest


def open_mat(input: Input, options: ReadOptions, memory: int) -> EdgeSource:
    needs = _LOADING_COPIES * max(1, _unpacked_size(input))
    _check_budget(input.name, needs, memory)
    return _matrix_source(functools.partial(_load_mat, input), input.name, "MATLAB", options, input.size, needs)


@dataclass
class _FileArray:
    input: Input
    dtype: str
    offset: int
    length: int

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, items: slice) -> np.ndarray:
        start, stop, _ = items.indices(self.length)
        with explained(self.input.name):
            return np.fromfile(self.input.path, self.dtype, stop - start, offset=self.offset + 4 * start)


@dataclass
class _Bcsr:
    indptr: _FileArray  # without the last offset
    indices: _FileArray
    data: _FileArray | None


def open_bcsr(input: Input, options: ReadOptions) -> EdgeSource:
    magic, nodes, entries = _BCSR_HEADER.unpack(input.head(_BCSR_HEADER.size).ljust(_BCSR_HEADER.size))
    edges_at = _BCSR_HEADER.size + 4 * nodes
    weights_at = edges_at + 4 * entries
    if magic != b"XGFS" or min(nodes, entries) < 0 or input.size not in (weights_at, weights_at + 4 * entries):
        raise InputError(f"{input.name} is cut off, or not in VERSE's bcsr format; write it again")
    weighted = input.size > weights_at and options.weight not in ("none", "count")
    sides = matrix_sides(input.name, (nodes, nodes), options)
    load = functools.partial(
        _Bcsr,
        _FileArray(input, "<u4", _BCSR_HEADER.size, nodes),
        _FileArray(input, "<i4", edges_at, entries),
        _FileArray(input, "<f4", weights_at, entries) if weighted else None,
    )
    numbered = NumberedNodes(0, nodes, nodes if sides else 0)
    part = _MatrixPart(load, input.name, numbered, input.size, weighted, False, options.skip_bad_lines)
    description = {"format": "bcsr", "notes": []}
    return EdgeSource([part], input.name, options.directed, weighted, sides, None, entries, description)
