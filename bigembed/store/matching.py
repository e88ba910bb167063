"""Finding the nodes of one graph in another, when neither's ids need fit in memory."""

import numpy as np

from bigembed.runtime.column import Column
from bigembed.runtime.job import Job
from bigembed.runtime.task import Context, Task
from bigembed.store.ids import Ids
from bigembed.units import spans

_BYTES_PER_ID = 160  # hash tables and copies, besides the text
_NUMBERS_AT_ONCE = 2**20


def ranks_in(job: Job, ids: Ids, other: Ids) -> Column:
    """For each rank of `ids`, the rank of that node in `other`, or -1 (int32)."""

    def work() -> Column:
        each = _BYTES_PER_ID + 4 * ids.nbytes // len(ids)
        most = job.step("block", lambda: job.memory // each)
        job.reserve(min(job.memory, min(most, len(ids)) * each))
        tasks = [
            Task(_find, ids, other, low + start, low + stop, side)
            for side in ((0, 1) if ids.sides else (None,))
            for low, high in [ids.side_ranks(side)]
            for start, stop in spans(high - low, most)
        ]
        return Column.join(job.run("match", tasks))

    return job.step("match", work)


def _find(context: Context, ids: Ids, other: Ids, start: int, stop: int, side: int | None) -> Column:
    if ids.text is not None or other.text is not None:
        return context.write(other.find(ids.read(start, stop), side).astype(np.int32), give=True)
    numbers, ranks = ids.values.read(start, stop), np.full(stop - start, -1, np.int32)
    low, high = other.side_ranks(side)
    for first, last in spans(high - low, _NUMBERS_AT_ONCE):
        known = other.values.read(low + first, low + last)
        within = slice(numbers.searchsorted(known[0]), numbers.searchsorted(known[-1], "right"))
        places = known.searchsorted(numbers[within])
        ranks[within] = np.where(known[places] == numbers[within], low + first + places, -1)
    return context.write(ranks, give=True)


def gather(column: Column, places: np.ndarray, memory: int) -> np.ndarray:
    """`column[places]` for many scattered places, holding at most `memory` bytes of the column."""
    if column.nbytes <= memory:
        return column.read()[places]
    out = np.empty(places.shape, column.dtype)
    for start, stop in spans(len(column), memory // column.row_bytes):
        here = (places >= start) & (places < stop)
        out[here] = column.read(start, stop)[places[here] - start]
    return out
