"""Walks as Parquet, or as text with one walk a line."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bigembed.engine.corpus import Walks
from bigembed.errors import OptionError
from bigembed.kernels.deal import to_ranks
from bigembed.output.placing import parquet_writer
from bigembed.output.writers import lines
from bigembed.readers.batches import take
from bigembed.runtime.job import Job
from bigembed.store.ids import Ids
from bigembed.store.selection import take_ids
from bigembed.units import MIB, spans

WALK_SUFFIXES = (".parquet", ".txt")
_BATCH_BYTES = 32 * MIB
_BLANK = r"[\s\p{Z}\x{0b}\x{1c}-\x{1f}\x{85}]"  # all that Python's str.split cuts at
_SCAN_IDS = 2**18


def is_text(out: Path) -> bool:
    return out.suffix.lower() == ".txt"


def id_bytes(ids: Ids) -> int:
    """About the length of one id as text."""
    if ids.text is None:
        return max(len(str(ids.values.read(rank, rank + 1)[0])) for rank in (0, len(ids) - 1))
    return len(ids.text) // len(ids) + 1


def check_words(ids: Ids, out: Path) -> None:
    """Refuse ids that would not come back from a line of text as the nodes that they were."""
    if ids.sides:
        raise OptionError(f"{out} cannot tell the two sides of a bipartite graph apart. Write .parquet.")
    for start, stop in spans(len(ids) if ids.text else 0, _SCAN_IDS):
        block = ids.read(start, stop)
        if len(unfit := block.filter(pc.match_substring_regex(block, _BLANK))):
            raise OptionError(f"{out} cannot hold the id {unfit[0].as_py()!r}: a blank would split it. Write .parquet.")


def write_walks(job: Job, path: Path, ids: Ids, parts: list[Walks], description: dict[str, Any]) -> None:
    if is_text(path):
        with path.open("wb") as file:
            file.writelines(_rendered(job, ids, parts, _as_text))
        return
    fields = [("walk", pa.list_(pa.string())), *([("first_side", pa.string())] if ids.sides else [])]
    schema = pa.schema(fields)

    def as_batch(walks: pa.Array, first_ranks: np.ndarray) -> pa.RecordBatch:
        columns = [walks.cast(schema.types[0])]
        if ids.sides:
            columns.append(pa.array(ids.sides).take((first_ranks >= ids.first_side).astype(np.int8)))
        return pa.RecordBatch.from_arrays(columns, schema=schema)

    options = {"use_dictionary": ["first_side"], "write_statistics": False, "compression": "none"}
    with parquet_writer(path, schema, description, write_batch_size=2**14, **options) as writer:
        for batch in _rendered(job, ids, parts, as_batch):
            writer.write_batch(batch)


def _as_text(walks: pa.Array, first_ranks: np.ndarray) -> pa.Buffer:
    return lines([pc.binary_join(walks, pa.scalar(" ", pa.large_string()))], "")


def _rendered(job: Job, ids: Ids, parts: list[Walks], render: Callable[[pa.Array, np.ndarray], Any]) -> Iterator[Any]:
    """`render` of each batch of walks, as lists of ids, and of the ranks that they begin at."""
    size = id_bytes(ids)
    held_bytes, step_bytes = len(ids) * (16 + size), 64 + 6 * size
    if held_bytes <= job.memory // 2:
        batch_bytes = min(_BATCH_BYTES, job.memory // 8)
        threads = min(job.threads, job.memory // 2 // batch_bytes - 2)
        job.reserve(held_bytes + (threads + 2) * batch_bytes)
        held = ids.read()
    else:  # each batch reads through the ids, so batches are as large as can be
        held, threads, batch_bytes = None, 1, job.memory // 3
        job.reserve(job.memory)

    def convert(part: Walks, start: int, stop: int) -> Any:
        indices, lengths = part.read(start, stop)
        ranks, offsets = to_ranks(indices, len(ids)), np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])
        names = take_ids(ids, ranks) if held is None else take(held, ranks)
        buffers = [None, pa.py_buffer(offsets)]
        walks = pa.Array.from_buffers(pa.large_list(names.type), len(lengths), buffers, children=[names])
        return render(walks, ranks[offsets[:-1]])

    with ThreadPoolExecutor(threads) as pool:
        pending = []
        for part in parts:
            for start, stop in spans(len(part.walkers), batch_bytes // step_bytes // part.walkers.shape[1]):
                job.check()
                pending.append(pool.submit(convert, part, start, stop))
                if len(pending) > threads:
                    yield pending.pop(0).result()
                job.advance(stop - start)
        yield from (future.result() for future in pending)
