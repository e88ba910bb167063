"""The blocked product of on-disk sparse matrices with an on-disk table.

A task holds a block of output rows, with their part of each matrix, and streams the table past it.
"""

import itertools
from dataclasses import dataclass

import numpy as np

from bigembed.engine.blocks import cut_rows
from bigembed.engine.plan import THREAD_BYTES, Machine
from bigembed.engine.tables import runs
from bigembed.kernels.lanes import raw
from bigembed.kernels.product import LISTED, accumulate
from bigembed.kernels.rows import add_scaled, rescale
from bigembed.runtime.blob import allocate
from bigembed.runtime.column import Column
from bigembed.runtime.job import Job
from bigembed.runtime.task import Context, Task
from bigembed.store.graph import Csr
from bigembed.units import MIB, ceil_div, spans

_ROW_BYTES = 32  # for each matrix: offsets as read and from zero, a cursor, a scale
_CACHE_BYTES, _LEAST_ROW_ARCS = 8 * MIB, 12
_MOST_TASK_ARCS = 2**29  # so that checkpoints need not wait long


@dataclass(frozen=True)
class Product:
    """`factor * (sum of matrices) @ table + sum(weight * other for weight, other in plus)`."""

    matrices: list[Csr]
    table: Column
    factor: float = 1.0
    mean: bool = False  # divide each row of the matrices' sum by its total, as a transition matrix does
    plus: tuple[tuple[float, Column], ...] = ()  # tables of the same shape and precision
    unit: int = 0  # if set, each run of this many numbers is finally scaled to length one
    only: Column | None = None  # if set, rows where this is zero skip the matrices


def multiply(job: Job, machine: Machine, product: Product) -> Column:
    """The product, in the precision of its table. Progress is counted in arcs."""
    return job.step("product", lambda: _multiply(job, machine, product))


def fewest_blocks(nodes: int, arcs: int, spread: int) -> int:
    """Each block reads the whole table, so it must have several arcs for each of the table's rows."""
    return max(min(spread, max(2, arcs // (4 * nodes))), ceil_div(arcs, max(_MOST_TASK_ARCS, 8 * nodes)))


def _multiply(job: Job, machine: Machine, product: Product) -> Column:
    matrices, table = product.matrices, product.table
    row_bytes = table.row_bytes + _ROW_BYTES * len(matrices)
    arc_bytes, arcs = max(matrix.arc_bytes for matrix in matrices), sum(matrix.arcs for matrix in matrices)
    # Each output block costs a reading of the table, and each input block a pass over the output block.
    input_bytes = table.nbytes if table.nbytes <= machine.room // 2 else machine.room // 4
    input_rows = min(input_bytes // table.row_bytes, ceil_div(len(table), machine.spread if machine.partitions else 1))
    # A dense enough matrix still has several arcs a row in a block of the table that stays in cache.
    if (cached := _CACHE_BYTES // table.row_bytes) * arcs >= _LEAST_ROW_ARCS * len(table) ** 2:
        input_rows = min(input_rows, cached)
    budget = machine.room - input_bytes
    if (longest := row_bytes + arc_bytes * sum(matrix.longest_row for matrix in matrices)) > budget:
        raise machine.needs(2 * longest, f"a node with {matrices[0].longest_row:,} neighbours")
    whole, least = row_bytes * len(table) + arc_bytes * arcs, fewest_blocks(len(table), arcs, machine.spread)
    job.reserve(min(machine.memory, input_bytes + min(whole, budget) + job.threads * THREAD_BYTES))
    bounds = [0, len(table)]
    if whole > budget or least > 1:
        bounds = job.call("blocks", cut_rows, matrices, row_bytes, arc_bytes, budget, least)
    tasks = [Task(_multiply_block, product, *rows, input_rows) for rows in itertools.pairwise(bounds)]
    return Column.join(job.run("product", tasks))


def _multiply_block(context: Context, product: Product, start: int, stop: int, input_rows: int) -> Column:
    table = product.table
    blocks = [matrix.load(context, start, stop) for matrix in product.matrices]
    cursors = [block.offsets[:-1].copy() for block in blocks]
    if product.only is not None:
        for block, cursor in zip(blocks, cursors, strict=True):
            np.copyto(cursor, block.offsets[1:], where=product.only.read(start, stop) == 0)
    scales = np.full(stop - start, product.factor, np.float32)
    if product.mean:
        totals = sum(matrix.strengths.read(start, stop) for matrix in product.matrices)
        np.divide(scales, totals, out=scales, where=totals > 0)
    out = allocate((stop - start, table.shape[1]), table.dtype)
    buffer, arcs = None, sum(len(block.neighbors) for block in blocks)

    for first, last in spans(len(table), input_rows):
        if (rows := table.shared(first, last)) is None:
            buffer = allocate((input_rows, table.shape[1]), table.dtype) if buffer is None else buffer
            rows = context.read_into(buffer[: last - first], table, first)

        def add(run: tuple[int, int], first: int = first, last: int = last, rows: np.ndarray = rows) -> None:
            low, high = run
            target = raw(out[low:high])
            for weight, other in product.plus if first == 0 else ():
                add_scaled(raw(other.read(start + low, start + high)), weight, True, target)
            scratch = np.empty((LISTED + 1, 2), np.int64), np.empty(LISTED, np.float32)
            for block, cursor in zip(blocks, cursors, strict=True):
                sparse = cursor[low:high], block.offsets[low + 1 : high + 1], block.neighbors, block.weights
                sums = allocate(table.shape[1], np.float32)
                accumulate(*sparse, scales[low:high], raw(rows), first, target, *scratch, sums)
            if product.unit and last == len(table):
                rescale(target, product.unit, 1.0)
            context.advance(arcs * (high - low) / len(out) * (last - first) / len(table))

        context.map(add, runs(len(out), table.shape[1] // 4))
    return context.write(out, give=True)
