"""Ranks of text ids and scattered integers, of which there may be more than memory holds.

The ids are divided into ranges, and each range is ranked in memory. One that does not fit is divided again.
"""

import numpy as np

from bigembed.errors import InputError
from bigembed.ingest.buckets import MOST_BUCKETS, Divided, choose_bounds, divide, gather, memory_to_divide
from bigembed.ingest.share import Share, grouped
from bigembed.ingest.strings import IdColumn
from bigembed.ingest.table import Dictionary, rank_in_memory
from bigembed.runtime.blob import BLOCK
from bigembed.runtime.column import Column
from bigembed.runtime.task import Context, Task
from bigembed.store.graph import MOST_NODES
from bigembed.store.ids import Ids
from bigembed.units import GIB, ceil_div

BUCKET_IDS = 2**20  # with repeats; few enough for a table that stays in cache
_LEAST_BUCKETS = 8
_NO_RANKS = Column("uint32", (0,), [])


def check_nodes(nodes: int) -> None:
    if nodes > MOST_NODES:
        raise InputError(
            f"the graph has {nodes:,} nodes or more, and bigembed takes at most {MOST_NODES:,}. "
            "Check that the right columns are read, or embed a part of the graph."
        )


def number_sparse(share: Share, sides: list[list[IdColumn]], as_text: bool) -> Dictionary:
    """Has a column of ranks for each column of ids, and consumes those."""
    if sum(len(column) for side in sides for column in side) <= BUCKET_IDS:
        small = share.call("rank", Task(rank_in_memory, sides, as_text, True, 1.0))
        if small is not None:
            share.job.discard(sides)
            return small
    return _rank_by_buckets(share, sides, as_text, True, 1.0)


def _rank_by_buckets(
    share: Share, sides: list[list[IdColumn]], as_text: bool, consume: bool, work: float
) -> Dictionary:
    """`work` is the progress that one id is still worth."""
    columns = [column for side in sides for column in side]
    # With more buckets, the part of a group that each gets would be less than one block of a file.
    most = min(MOST_BUCKETS, share.memory // (8 * BLOCK))
    count = max(_LEAST_BUCKETS, min(most, ceil_div(sum(map(len, columns)), BUCKET_IDS)))
    bounds = share.call("bounds", Task(choose_bounds, columns, as_text, count))
    groups = [
        (number, group)
        for number, side in enumerate(sides)
        for group in grouped(side, memory_to_divide, min(GIB, share.memory * 3 // 4))
    ]
    tasks = (Task(divide, group, as_text, bounds, work / 2, consumes=group if consume else ()) for _, group in groups)
    divided: list[Divided] = share.run("divide", tasks)

    counts = np.array([part.counts for part in divided])
    buckets: dict[int, list[list[IdColumn]]] = {}
    for (side, _), part in zip(groups, divided, strict=True):
        for number in np.flatnonzero(part.counts).tolist():
            buckets.setdefault(number, [[] for _ in sides])[side].append(part.bucket(number))
    tasks = (Task(rank_in_memory, bucket, as_text, False, work / 2) for bucket in buckets.values())
    ranked = dict(zip(buckets, share.run("rank", tasks), strict=True))

    def divide_again(number: int) -> Dictionary:
        return share.job.step("bucket", lambda: _rank_by_buckets(share, buckets[number], as_text, False, work / 2))

    ids: list[Ids] = []
    ranks, bases, shared = [], [], False
    for number in range(len(bounds) + 1):
        found = (ranked[number] or divide_again(number)) if number in ranked else Dictionary([], [], False)
        bases.append(sum(map(len, ids)))
        ranks.append(Column.join([_NO_RANKS, *found.ranks]))
        ids, shared = ids + found.ids, shared or found.shared
        check_nodes(bases[-1] + found.nodes)
    share.job.discard(bounds, [(part.offsets, part.text) for part in divided])

    places = (counts.cumsum(axis=0) - counts).tolist()
    tasks = (
        Task(gather, part, [*map(len, group)], [*zip(ranks, place, bases, strict=True)], consumes=part.buckets)
        for (_, group), part, place in zip(groups, divided, places, strict=True)
    )
    gathered = [column for made in share.run("gather", tasks) for column in made]
    share.job.discard(ranks)
    return Dictionary(ids, gathered, shared)


def join_ids(share: Share, parts: list[Ids]) -> tuple[Column, Column | None]:
    """The values and the text of the parts as one list."""
    texts = [part.text for part in parts if part.text is not None]
    if not texts:
        return Column.join([part.values for part in parts]), None
    bases = np.cumsum([len(text) for text in texts[:-1]], dtype=np.int64).tolist()
    tasks = (Task(_shift, part.values, base, consumes=part.values) for part, base in zip(parts[1:], bases, strict=True))
    return Column.join([parts[0].values, *share.run("ends", tasks)]), Column.join(texts)


def _shift(context: Context, ends: Column, base: int) -> Column:
    return context.write(ends.read() + base, give=True)
