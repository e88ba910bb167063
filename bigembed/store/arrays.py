"""Columns as Zarr v3 arrays: uncompressed chunks of whole rows, with their checksums in the attributes.

Zarr writes the metadata. The chunks are our own files, since Zarr neither syncs nor verifies them, and would
read a missing one as zeros.
"""

import json
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from bigembed import system
from bigembed.errors import StoreError
from bigembed.runtime.blob import Blob, allocate
from bigembed.runtime.column import Column
from bigembed.runtime.job import Job
from bigembed.runtime.manifest import check_format, stamped
from bigembed.runtime.task import Context, Task
from bigembed.units import MIB, ceil_div, spans

METADATA = "zarr.json"
_CHUNK_BYTES = 8 * MIB
_TASK_CHUNKS = 64
_MOST_WRITERS = 4


def chunk_rows(rows: int, row_bytes: int) -> int:
    """Even chunks, so that the last needs little padding."""
    return max(1, ceil_div(rows, max(1, ceil_div(rows * row_bytes, _CHUNK_BYTES))))


def write_chunks(context: Context, padded: np.ndarray, rows: int, chunk: int) -> Column:
    """Store an array, given away and already padded to whole chunks, as one piece for each chunk."""
    return Column(padded.dtype.name, (rows, *padded.shape[1:]), context.write(padded, True, chunk).pieces)


def rechunk(job: Job, like: Column, read: Callable[[int, int], np.ndarray]) -> Column:
    """Regular chunks of the shape of `like`, with the rows that `read(start, stop)` gives."""
    chunk = chunk_rows(len(like), like.row_bytes)
    at_once = max(1, min(job.threads, job.memory // (4 * _CHUNK_BYTES)))
    job.reserve(min(job.memory, at_once * 4 * _CHUNK_BYTES))
    groups = spans(ceil_div(len(like), chunk), _TASK_CHUNKS)
    shape = (chunk, *like.shape[1:])
    tasks = [Task(_copy_chunks, read, shape, like.dtype, a * chunk, min(len(like), b * chunk)) for a, b in groups]
    return Column.join(job.run("chunks", tasks, at_once)) if tasks else like


def _copy_chunks(
    context: Context,
    read: Callable[[int, int], np.ndarray],
    shape: tuple[int, ...],
    dtype: str,
    start: int,
    stop: int,
) -> Column:
    chunks = []
    for first in range(start, stop, shape[0]):
        rows, padded = min(shape[0], stop - first), allocate(shape, dtype)
        padded[:rows] = read(first, first + rows)
        chunks.append(write_chunks(context, padded, rows, shape[0]))
    return Column.join(chunks)


def _chunk_path(path: Path, number: int, dimensions: int) -> Path:
    return path / ".".join(["c", str(number)] + ["0"] * (dimensions - 1))


def write_array(job: Job, path: Path, column: Column) -> None:
    import zarr

    chunk = chunk_rows(len(column), column.row_bytes)
    regular = [piece.size for piece in column.pieces] == [chunk * column.row_bytes] * ceil_div(len(column), chunk)
    pieces = (column if regular else rechunk(job, column, column.read)).pieces if len(column) else []
    path.mkdir(parents=True)

    def place(number: int) -> str | None:
        job.check()
        return _place(pieces[number], _chunk_path(path, number, len(column.shape)))

    with ThreadPoolExecutor(min(job.threads, _MOST_WRITERS)) as pool:
        checksums = list(pool.map(place, range(len(pieces))))
    zarr.create_array(
        path,
        shape=column.shape,
        chunks=(chunk, *column.shape[1:]),
        dtype=column.dtype,
        compressors=None,
        chunk_key_encoding={"name": "default", "separator": "."},
        attributes={"checksums": checksums},  # type: ignore[dict-item]
    )


def _place(piece: Blob, path: Path) -> str | None:
    if piece.checksums is not None:
        piece.check_size()
        try:
            os.link(piece.path, path)
            return piece.checksums
        except OSError:  # another disk, or one without hard links
            pass
    copy = Blob(str(path), piece.size)
    copy.save(piece.read())
    return copy.checksums


def write_group(path: Path, description: dict[str, Any] | None = None) -> None:
    import zarr

    attributes = {"bigembed": stamped(description)} if description else {}
    zarr.create_group(path, attributes=attributes)


def sync_tree(path: Path) -> None:
    for each in [*path.rglob("*"), path]:
        system.sync(each)


def read_description(path: Path) -> dict[str, Any] | None:
    """What a store of ours says of itself, or None if `path` is something else."""
    if not (path / METADATA).is_file():
        return None
    description = _metadata(path).get("attributes", {}).get("bigembed")
    if description is not None:
        check_format(path, description.get("format_version"))
    return description


def read_array(path: Path) -> Column:
    metadata, path = _metadata(path), path.absolute()
    try:
        shape, chunk = tuple(metadata["shape"]), metadata["chunk_grid"]["configuration"]["chunk_shape"]
        size, checksums = (
            int(np.prod(chunk)) * np.dtype(metadata["data_type"]).itemsize,
            metadata["attributes"]["checksums"],
        )
        if len(checksums) != ceil_div(shape[0], chunk[0]):
            raise ValueError
    except (KeyError, TypeError, ValueError):
        raise StoreError(f"{path / METADATA} was altered. Restore it from a copy.") from None
    pieces = [Blob(str(_chunk_path(path, number, len(shape))), size, sums) for number, sums in enumerate(checksums)]
    for piece in pieces:
        piece.check_size()
    return Column(metadata["data_type"], shape, pieces)


def _metadata(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads((path / METADATA).read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        raise StoreError(f"{path / METADATA} is missing or damaged. Restore it from a copy.") from None
