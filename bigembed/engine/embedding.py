"""What a method gives: vectors by index. And how they are put in id order."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bigembed.engine.plan import THREAD_BYTES, Machine
from bigembed.engine.tables import runs
from bigembed.errors import DivergedError
from bigembed.kernels.deal import pile_bits, to_indices
from bigembed.kernels.lanes import raw
from bigembed.kernels.rows import take_rows
from bigembed.runtime.blob import allocate
from bigembed.runtime.column import Column
from bigembed.runtime.job import Job
from bigembed.runtime.records import record
from bigembed.runtime.task import Context, Task
from bigembed.store.arrays import chunk_rows, write_chunks
from bigembed.units import GIB, ceil_div, spans


@record
@dataclass(frozen=True)
class Band:
    """Some columns of a table."""

    table: Column
    first: int
    count: int


@record
@dataclass(frozen=True)
class Embedding:
    vectors: list[Band]  # side by side
    context: list[Band] = field(default_factory=list)  # where the method's score is source · context
    used: dict[str, Any] = field(default_factory=dict)  # settings as they were worked out, as JSON
    pairs: int = 0
    losses: list[tuple[float, float]] = field(default_factory=list)  # share of the run done, and loss
    arrays: dict[str, Column] = field(default_factory=dict)  # whatever else the model keeps


def in_id_order(job: Job, machine: Machine, bands: list[Band]) -> Column:
    """The bands side by side, as float32, in pieces that can serve as Zarr chunks."""
    nodes, dim = len(bands[0].table), sum(band.count for band in bands)
    chunk, row_bytes = chunk_rows(nodes, 4 * dim), 4 * dim + max(band.table.row_bytes for band in bands)
    # Each block reads a run from every pile, so large blocks read fastest.
    rows = min(min(machine.room, 2 * GIB) // row_bytes, ceil_div(nodes, machine.spread))
    job.reserve(min(machine.memory, max(rows, chunk) * row_bytes + job.threads * THREAD_BYTES))
    blocks = spans(ceil_div(nodes, chunk), rows // chunk)
    tasks = [Task(_order_block, bands, a * chunk, min(nodes, b * chunk), chunk) for a, b in blocks]
    return Column.join(job.run("order", tasks))


def _order_block(context: Context, bands: list[Band], start: int, stop: int, chunk: int) -> Column:
    out = allocate((ceil_div(stop - start, chunk) * chunk, sum(band.count for band in bands)), np.float32)
    at = 0
    for band in bands:
        _copy_band(context, band, start, stop, out[:, at : at + band.count])
        at += band.count
    context.advance(stop - start)
    return write_chunks(context, out, stop - start, chunk)


def _copy_band(context: Context, band: Band, start: int, stop: int, out: np.ndarray) -> None:
    table, nodes, bits = band.table, len(band.table), pile_bits(len(band.table))
    hands = nodes >> bits
    low, high = 0, hands
    if (held := table.shared(0, nodes)) is None:
        # The ranks lie in these hands of each pile, or in the incomplete hand at the end.
        low, high = min(hands, start >> bits), min(hands, ceil_div(stop, 1 << bits))
        held = allocate((((high - low) << bits) + nodes - (hands << bits), table.shape[1]), table.dtype)
        piles = held[: (high - low) << bits].reshape(1 << bits, high - low, table.shape[1])
        context.map(lambda pile: table.read_into(piles[pile], pile * hands + low), range(len(piles)))
        table.read_into(held[(high - low) << bits :], hands << bits)

    def copy(run: tuple[int, int]) -> None:
        places = to_indices(np.arange(start + run[0], start + run[1]), nodes)
        if high - low < hands:
            pile = np.minimum(places // hands, 1 << bits)
            places -= pile * (hands - high + low) + low * (pile < 1 << bits)
        target = out[run[0] : run[1]]
        direct = target.flags.c_contiguous and band.count == table.shape[1]
        rows = target if direct else np.empty((len(places), table.shape[1]), np.float32)
        take_rows(raw(held), places, rows)
        if not direct:
            target[:] = rows[:, band.first : band.first + band.count]
        if not np.isfinite(target).all():
            raise DivergedError("the run diverged: some vectors are not finite. Lower --learning-rate.")

    context.map(copy, runs(stop - start, table.shape[1]))
