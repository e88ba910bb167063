"""Vectors as Parquet, NumPy, TSV and word2vec files, streamed."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bigembed.errors import OptionError
from bigembed.output.placing import ids_path, parquet_writer
from bigembed.runtime.job import Job
from bigembed.store.ids import Ids
from bigembed.store.selection import Block, Selection
from bigembed.units import MIB, spans

if TYPE_CHECKING:
    import pyarrow as pa

SUFFIXES = (".parquet", ".npy", ".tsv", ".txt", ".bin")
_TEXT_VALUES = 2**17  # formatted at once by a thread
_THREAD_BYTES = 16 * MIB

_BLANK = (r"[\s\x{0b}]", "word2vec files end an id at a blank")
_LINE = (r"[\t\r\n]", "a tab or a line end would split it")
_FORMULA = (r"^(=|[-+@].*[(|!])", "a spreadsheet would run it as a formula")
_UNFIT = {".txt": [_BLANK], ".bin": [_BLANK], ".tsv": [_LINE, _FORMULA], ".npy": [_LINE]}


def check_ids(out: Path, ids: Ids, side: int | None, blocks: Iterator[pa.Array]) -> None:
    """Refuse ids that the format of `out` cannot hold."""
    suffix = out.suffix.lower()
    if ids.sides and side is None and suffix in (".txt", ".bin"):
        raise OptionError(
            f"{out} cannot tell the two sides apart. Pick one with --side {ids.sides[0]} or --side {ids.sides[1]}, "
            "or write Parquet."
        )
    if ids.text is None or suffix not in _UNFIT:
        return
    import pyarrow.compute as pc

    for block in blocks:
        for pattern, cause in _UNFIT[suffix]:
            if len(unfit := block.filter(pc.match_substring_regex(block, pattern))):
                raise OptionError(f"{out} cannot hold the id {unfit[0].as_py()!r}: {cause}. Write .parquet or .zarr.")


def write_vectors(job: Job, path: Path, selection: Selection, description: dict[str, Any]) -> None:
    def blocks() -> Iterator[Block]:
        for start, stop in selection.spans():
            job.check()
            yield selection.read(start, stop)
            job.advance(stop - start)

    suffix, threads = path.suffix.lower(), max(1, min(job.threads, job.memory // (2 * _THREAD_BYTES)))
    job.reserve(min(job.memory, (threads + 2) * _THREAD_BYTES))
    if suffix == ".parquet":
        _write_parquet(path, blocks(), selection, description)
    elif suffix == ".npy":
        _write_numpy(path, blocks(), selection)
    else:
        header = "" if suffix == ".tsv" else f"{len(selection)} {selection.dim}\n"
        _write_records(
            path, header, blocks(), {".tsv": _tsv, ".txt": _word2vec_text, ".bin": _word2vec}[suffix], threads
        )


def _flat(vectors: np.ndarray) -> pa.Array:
    import pyarrow as pa

    return pa.Array.from_buffers(pa.float32(), vectors.size, [None, pa.py_buffer(np.ascontiguousarray(vectors))])


def _write_parquet(path: Path, blocks: Iterator[Block], selection: Selection, description: dict[str, Any]) -> None:
    import pyarrow as pa

    vector = pa.list_(pa.float32(), selection.dim)
    names = ["id", "side"] if selection.ids.sides else ["id"]
    fields = [*((name, pa.string()) for name in names), ("vector", vector)]
    schema = pa.schema(fields)
    # Floats gain nothing from dictionaries, compression or statistics, and lose much time to them.
    options = {"use_dictionary": ["side"], "compression": "none", "write_statistics": names}
    with parquet_writer(path, schema, description, write_batch_size=2**14, **options) as writer:
        for block in blocks:
            labels = [column.cast(pa.string()) for column in (block.ids, block.sides) if column is not None]
            vectors = pa.Array.from_buffers(vector, len(block.ids), [None], children=[_flat(block.vectors)])
            writer.write_batch(pa.RecordBatch.from_arrays([*labels, vectors], schema=schema))


def _write_numpy(path: Path, blocks: Iterator[Block], selection: Selection) -> None:
    header = {"descr": "<f4", "fortran_order": False, "shape": (len(selection), selection.dim)}
    with path.open("wb") as vectors, ids_path(path).open("wb") as ids:
        np.lib.format.write_array_header_1_0(vectors, header)
        for block in blocks:
            vectors.write(np.ascontiguousarray(block.vectors).data)
            ids.write(lines([block.ids, block.sides], "\t"))


def _write_records(
    path: Path, header: str, blocks: Iterator[Block], render: Callable[[Block], Any], threads: int
) -> None:
    with path.open("wb") as file, ThreadPoolExecutor(threads) as pool:
        file.write(header.encode())
        for block in blocks:
            parts = [
                Block(block.ids[a:b], None if block.sides is None else block.sides[a:b], block.vectors[a:b])
                for a, b in spans(len(block.ids), _TEXT_VALUES // block.vectors.shape[1])
            ]
            file.writelines(pool.map(render, parts))


def lines(columns: list[pa.Array | None], separator: str) -> pa.Buffer:
    """The bytes of one line for each row of the columns that are there."""
    import pyarrow as pa
    import pyarrow.compute as pc

    def text(value: str) -> pa.Scalar:
        return pa.scalar(value.encode(), pa.large_binary())

    fields = [column.cast(pa.large_binary()) for column in columns if column is not None]
    joined = pc.binary_join_element_wise(*fields, text(separator))
    ended = pc.binary_join_element_wise(joined, text(""), text("\n"))
    return ended.buffers()[2][: pc.sum(pc.binary_length(ended)).as_py()]


def _numbers(vectors: np.ndarray, separator: str) -> pa.Array:
    """Each row as text, in the fewest digits that read back exactly."""
    import pyarrow as pa
    import pyarrow.compute as pc

    offsets = np.arange(len(vectors) + 1) * vectors.shape[1]
    rows = pa.LargeListArray.from_arrays(offsets, _flat(vectors).cast(pa.large_string()))
    return pc.binary_join(rows, pa.scalar(separator, pa.large_string()))


def _tsv(block: Block) -> pa.Buffer:
    return lines([block.ids, block.sides, _numbers(block.vectors, "\t")], "\t")


def _word2vec_text(block: Block) -> pa.Buffer:
    return lines([block.ids, _numbers(block.vectors, " ")], " ")


def _word2vec(block: Block) -> pa.Buffer:
    import pyarrow as pa

    data = pa.py_buffer(np.ascontiguousarray(block.vectors))
    return lines(
        [
            block.ids,
            pa.Array.from_buffers(pa.binary(4 * block.vectors.shape[1]), len(block.ids), [None, data]),
        ],
        " ",
    )
