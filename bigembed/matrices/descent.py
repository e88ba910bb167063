"""Factorisation by SGD. It needs each arc's own weight, which a stream of pairs does not carry.

Both tables are cut into the same blocks. A task holds a block of each, with the sources' part of the CSR, and
the tasks of one turn share no block (Gemulla, Nijkamp, Haas and Sismanis, KDD 2011).
"""

import itertools
import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from bigembed.engine.blocks import cut_rows
from bigembed.engine.plan import THREAD_BYTES, Machine
from bigembed.engine.recipe import Shape, padded
from bigembed.engine.tables import fill_noise, map_rows
from bigembed.kernels.random import seed_of
from bigembed.kernels.squares import Fitting, fit_arcs
from bigembed.matrices.forecast import ITEMS_PER_SECOND, Cost
from bigembed.matrices.nodes import total
from bigembed.matrices.svd import Factors
from bigembed.runtime.blob import allocate
from bigembed.runtime.column import Column
from bigembed.runtime.job import Job
from bigembed.runtime.task import Context, Task
from bigembed.store.graph import Csr
from bigembed.units import ceil_div, spans

_NEGATIVES = 2
_START_LENGTH = 0.1
_RUN_ARCS = 2**16
_TASK_ARCS = 2**25  # epochs share a task up to this, if there is one block


@dataclass(frozen=True)
class Descent:
    rank: int
    epochs: int
    learning_rate: float
    seed: int

    def cost(self, shape: Shape) -> Cost:
        tables = 8 * shape.nodes * padded(self.rank)
        items = 2 * self.epochs * shape.arcs * (1 + _NEGATIVES) * padded(self.rank)
        return Cost(2 * tables, items / ITEMS_PER_SECOND, 4 * self.epochs * tables)


def fit_by_descent(job: Job, machine: Machine, matrix: Csr, descent: Descent, target_dim: int) -> Factors:
    with job.stage("train", descent.epochs * matrix.arcs, "arcs"):
        return job.step("descent", lambda: _descend(job, machine, matrix, descent, target_dim))


def _descend(job: Job, machine: Machine, matrix: Csr, descent: Descent, target_dim: int) -> Factors:
    row_bytes, unit = 4 * padded(descent.rank) + 16, total(job, machine, matrix.strengths) / matrix.arcs
    if (longest := row_bytes + matrix.arc_bytes * matrix.longest_row) > machine.room // 2:
        raise machine.needs(2 * longest, f"a node with {matrix.longest_row:,} neighbours")
    bounds = job.call("blocks", cut_rows, [matrix], row_bytes, matrix.arc_bytes, machine.room // 2, machine.spread)
    blocks, whole = list(itertools.pairwise(bounds)), row_bytes * matrix.nodes + matrix.arc_bytes * matrix.arcs
    job.reserve(min(machine.memory, min(2 * whole, machine.room) + job.threads * THREAD_BYTES))
    sources, targets = (
        job.run("noise", [Task(_start, *block, descent.rank, seed_of(descent.seed, side)) for block in blocks])
        for side in ("sources", "targets")
    )
    threads = 1 if machine.deterministic else job.threads
    for epochs in spans(descent.epochs, _TASK_ARCS // matrix.arcs if len(blocks) == 1 else 1):
        for shift in range(len(blocks)):
            met = [(own, (own + shift + epochs[0]) % len(blocks)) for own in range(len(blocks))]
            fit = partial(Task, _fit_block, matrix, descent, unit, epochs, threads)
            tasks = [
                fit(bounds[a], sources[a], bounds[b], targets[b], consumes=[sources[a], targets[b]]) for a, b in met
            ]
            for (a, b), fitted in zip(met, job.run("train", tasks), strict=True):
                sources[a], targets[b] = fitted

    def finished(parts: list[Column], dim: int) -> Column:
        function, shape = partial(_finish, math.sqrt(unit), padded(dim)), (matrix.nodes, padded(dim))
        table = map_rows(job, machine, "scale", function, [Column.join(parts)], shape, "float32")
        job.discard(parts)
        return table

    return Factors(finished(sources, descent.rank), finished(targets, target_dim), descent.epochs)


def _start(context: Context, start: int, stop: int, rank: int, seed: int) -> Column:
    rows = allocate((stop - start, padded(rank)), np.float32)
    fill_noise(context, rows, start, rank, "uniform", seed)
    rows *= _START_LENGTH
    return context.write(rows, give=True)


def _finish(factor: float, width: int, first: int, stop: int, rows: np.ndarray) -> np.ndarray:
    return np.pad(rows * np.float32(factor), ((0, 0), (0, width - rows.shape[1])))


def _fit_block(
    context: Context,
    matrix: Csr,
    descent: Descent,
    unit: float,
    epochs: tuple[int, int],
    threads: int,
    start: int,
    source_rows: Column,
    first: int,
    target_rows: Column,
) -> tuple[Column, Column]:
    block = matrix.load(context, start, start + len(source_rows))
    sources, targets = (
        context.read_into(allocate(each.shape, np.float32), each, 0) for each in (source_rows, target_rows)
    )
    runs = spans(len(sources), ceil_div(len(sources) * _RUN_ARCS, len(block.neighbors) + 1))
    negatives = _NEGATIVES * len(targets) / matrix.nodes

    def fit(step: tuple[int, tuple[int, int]]) -> None:
        epoch, (low, high) = step
        rule = Fitting(first, unit, negatives, descent.learning_rate * (1 - epoch / descent.epochs))
        seed = seed_of(descent.seed, epoch, start + low, first)
        sparse = block.offsets[low : high + 1], block.neighbors, block.weights
        arcs, errors = fit_arcs(*sparse, sources[low:high], targets, rule, seed)
        context.advance(arcs, errors / max(1, arcs))

    context.map(fit, itertools.product(range(*epochs), runs), min(threads, context.threads, len(runs)))
    return context.write(sources, give=True), context.write(targets, give=True)
