"""From whatever the user gave as node features to a `FeatureSource`."""

from __future__ import annotations

import contextlib
import math
import os
import zipfile
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
import xxhash

from bigembed.errors import InputError, ResourceError
from bigembed.readers import feature_tables
from bigembed.readers.feature_source import BATCH_VALUES, Batch, FeatureSource
from bigembed.readers.formats import BINARY, detect, require_file
from bigembed.readers.matrices import canonical
from bigembed.readers.objects import library
from bigembed.readers.open import fingerprint
from bigembed.readers.options import ReadOptions
from bigembed.readers.streams import Input, explained, is_pipe, open_input
from bigembed.readers.typed import as_ids
from bigembed.store.features import Matrix, is_dense
from bigembed.units import format_size, spans

_FILES = ".npy, .npz, or Parquet or CSV with an id column"
_LOADING_COPIES = 3  # a file's arrays, their CSR form, and room to sort it


def open_features(given: Any, options: ReadOptions) -> FeatureSource:
    """`given` is a path; a matrix, dense or sparse; `(ids, matrix)`; a dict of vectors; or a data frame."""
    if isinstance(given, str | os.PathLike):
        return _open_file(os.fspath(given), options)
    if library(given) in ("pandas", "polars", "pyarrow"):
        return feature_tables.open_frame(given)
    ids = None
    if isinstance(given, Mapping):
        ids, given = list(given), list(given.values())
    elif isinstance(given, tuple) and len(given) == 2 and (library(given[1]) == "scipy" or np.ndim(given[1]) == 2):
        ids, given = list(given[0]), given[1]
    try:
        matrix = canonical(given) if library(given) == "scipy" else np.asarray(given)
    except ValueError:
        raise InputError("the features differ in length. Give each node equally many.") from None
    return _matrix_source("the features", lambda: matrix, ids)


def features_digest(given: Any, options: ReadOptions) -> str:
    """Changes whenever the features do."""
    if isinstance(given, str | os.PathLike):
        return "".join(fingerprint(given, ReadOptions()).values())
    source = open_features(given, options)
    digest = xxhash.xxh3_128(repr((source.width, source.names)).encode())
    for ids, rows in source.batches(0):
        digest.update(ids.tobytes() if isinstance(ids, np.ndarray) else repr(ids.to_pylist()).encode())
        for array in [rows] if is_dense(rows) else [rows.indptr, rows.indices, rows.data]:
            digest.update(array.tobytes())
    return digest.hexdigest()


def _open_file(path: str, options: ReadOptions) -> FeatureSource:
    if os.path.isdir(path) or is_pipe(path):  # noqa: PTH112
        raise InputError(f"{path} is not a file. --features takes one file: {_FILES}.")
    input = open_input(path, options.encoding)
    if (format := detect(open_input(path, None))) in BINARY:
        require_file(input, format)
    match format:
        case "npy":
            return _matrix_source(input.name, partial(_map_npy, input))
        case "npz":
            return _open_npz(input)
        case "parquet":
            return feature_tables.open_parquet(open_input(path, None))
        case "edges":
            return feature_tables.open_text(input, options.decimal)
    raise InputError(f"{path} is in {format} format. Save the features as {_FILES}.")


def _check_matrix(name: str, shape: tuple[int, ...], dtype: np.dtype) -> None:
    if len(shape) != 2 or not shape[0] or dtype.kind not in "biuf":
        raise InputError(f"{name}: found {dtype} values in the shape {shape}. Give a row of numbers for each node.")


def _matrix_source(name: str, load: Callable[[], Matrix], listed: Any = None) -> FeatureSource:
    """`load` is called for each batch, so that the pages of a mapped file leave with it."""
    matrix = load()
    _check_matrix(name, matrix.shape, matrix.dtype)
    (count, width), size, ids = matrix.shape, matrix.size, None
    if listed is not None:
        ids, faults = as_ids(listed, name)
        if len(ids) != count:
            raise InputError(f"{name}: there are {len(ids):,} ids and {count:,} rows. Give one id for each row.")
        if faults:
            raise InputError(f"{name}, row {min(faults) + 1}: {faults[min(faults)]}")

    def read(memory: int) -> Iterator[Batch]:
        for start, stop in spans(count, BATCH_VALUES * count // (size + count)):
            rows = load()[start:stop]
            yield np.arange(start, stop) if ids is None else ids[start:stop], np.array(rows) if is_dense(rows) else rows

    return FeatureSource(name, width, read, numbered_rows=count if ids is None else 0)


@contextlib.contextmanager
def _loading(input: Input) -> Iterator[None]:
    try:
        with explained(input.name):
            yield
    except InputError:
        raise
    except (ValueError, LookupError, zipfile.BadZipFile) as error:
        raise InputError(f"{input.name} is damaged, or not a matrix of numbers ({error}). Write it again.") from None


def _map_npy(input: Input) -> np.ndarray:
    with _loading(input):
        return np.load(input.path, mmap_mode="r")


class _Member:
    """An array of an .npz file, read from front to back."""

    def __init__(self, archive: zipfile.ZipFile, name: str) -> None:
        self._file, npy = archive.open(name + ".npy"), np.lib.format
        read_header = npy.read_array_header_1_0 if npy.read_magic(self._file) == (1, 0) else npy.read_array_header_2_0
        self.shape, self.by_columns, self.dtype = read_header(self._file)

    def read(self, count: int) -> np.ndarray:
        return np.frombuffer(self._file.read(count * self.dtype.itemsize), self.dtype, count)


def _open_npz(input: Input) -> FeatureSource:
    """SciPy's sparse matrix, or one array with or without another named `ids`."""
    from scipy import sparse

    with _loading(input), np.load(input.path) as arrays:
        stored = sum(member.file_size for member in arrays.zip.infolist())
        listed, others = "ids" in arrays, [name for name in arrays if name != "ids"]
        format = arrays["format"].astype(str).item() if "format" in arrays else None
        if format is None and len(others) != 1:
            raise InputError(f"{input.name} holds {', '.join(arrays)}. Keep one matrix and, if wanted, its ids.")
        first = _Member(arrays.zip, "data" if format else others[0])
        shape = tuple(arrays["shape"].tolist()) if format else first.shape
    _check_matrix(input.name, shape, first.dtype)

    def read(memory: int) -> Iterator[Batch]:
        with _loading(input), np.load(input.path) as arrays:
            if not listed and (format == "csr" or not (format or first.by_columns)):
                yield from _stream_csr(arrays.zip, shape) if format else _stream_dense(_Member(arrays.zip, others[0]))
                return
            if _LOADING_COPIES * stored > memory:
                raise ResourceError(
                    f"{input.name} cannot be read in pieces, and loading it takes about "
                    f"{format_size(_LOADING_COPIES * stored)}. Raise --memory, or save it as CSR, .npy or Parquet."
                )
            matrix = canonical(sparse.load_npz(input.path)) if format else arrays[others[0]]
            yield from _matrix_source(input.name, lambda: matrix, arrays["ids"] if listed else None).read(memory)

    return FeatureSource(input.name, shape[1], read, numbered_rows=0 if listed else shape[0])


def _stream_dense(member: _Member) -> Iterator[Batch]:
    count, width = member.shape
    for start, stop in spans(count, BATCH_VALUES // width):
        yield np.arange(start, stop), member.read((stop - start) * width).reshape(-1, width)


def _stream_csr(archive: zipfile.ZipFile, shape: tuple[int, ...]) -> Iterator[Batch]:
    from scipy import sparse

    offsets, places, values = (_Member(archive, name) for name in ("indptr", "indices", "data"))
    ends = offsets.read(1)
    for start, stop in spans(shape[0], BATCH_VALUES * shape[0] // (math.prod(values.shape) + shape[0])):
        ends = np.append(ends[-1], offsets.read(stop - start))
        entries = int(ends[-1] - ends[0])
        parts = values.read(entries).copy(), places.read(entries).copy(), ends - ends[0]
        rows = sparse.csr_array(parts, (stop - start, shape[1]))
        rows.check_format()
        yield np.arange(start, stop), canonical(rows)
