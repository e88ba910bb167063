"""Passes over tables (columns of padded rows, by index), a block to a task and a run of rows to a thread."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from bigembed.engine.plan import THREAD_BYTES, Machine
from bigembed.engine.recipe import padded
from bigembed.kernels.lanes import raw
from bigembed.kernels.random import seed_of
from bigembed.kernels.rows import add_scaled, fill_uniform
from bigembed.runtime.blob import allocate
from bigembed.runtime.column import Column
from bigembed.runtime.job import Job
from bigembed.runtime.task import Context, Task
from bigembed.units import GIB, MIB, ceil_div, spans

_RUN_BYTES = MIB  # of float32 rows: a thread's run stays in its cache
_MOST_BLOCK_BYTES = GIB
_SUMS_AT_ONCE = 16


def runs(rows: int, width: int) -> list[tuple[int, int]]:
    return spans(rows, _RUN_BYTES // (4 * width))


def as_float32(rows: np.ndarray) -> np.ndarray:
    """A copy. NumPy's own conversion from half precision is several times slower."""
    if rows.dtype != np.float16:
        return rows.astype(np.float32)
    out = np.empty(rows.shape, np.float32)
    add_scaled(raw(rows), 1.0, False, out)
    return out


def assign(out: np.ndarray, rows: np.ndarray) -> None:
    if out.dtype == np.float16:
        add_scaled(np.ascontiguousarray(rows, np.float32), 1.0, False, raw(out))
    else:
        out[:] = rows


def noise(first: int, count: int, dim: int, width: int, kind: str, seed: int) -> np.ndarray:
    """Random float32 rows, from index `first` on. Padding is zero, and so is word2vec's second table."""
    # "uniform" rows are about one long, and "unit" numbers have variance one.
    scale = {"word2vec": 0.5 / dim, "unit": math.sqrt(3), "normal": 1.0}.get(kind, math.sqrt(3 / dim))
    scales = np.zeros((width // padded(dim), padded(dim)), np.float32)
    scales[: 1 if kind == "word2vec" else None, :dim] = scale
    rows = np.empty((count, width), np.float32)
    fill_uniform(rows, first, scales.ravel(), seed_of(seed, "noise"))
    if kind == "normal":  # VERSE's N(0, 1/d), from the same uniform numbers
        from scipy.special import erfinv

        rows = erfinv(rows * np.float32(1 - 1e-7)) * np.float32(math.sqrt(2 / dim))
    return rows


def fill_noise(context: Context, out: np.ndarray, first: int, dim: int, kind: str, seed: int) -> None:
    def fill(run: tuple[int, int]) -> None:
        assign(out[run[0] : run[1]], noise(first + run[0], run[1] - run[0], dim, out.shape[1], kind, seed))

    context.map(fill, runs(*out.shape))


def _blocks(job: Job, machine: Machine, nodes: int, row_bytes: int) -> list[tuple[int, int]]:
    rows = min(min(machine.room, _MOST_BLOCK_BYTES) // max(1, row_bytes), ceil_div(nodes, machine.spread))
    job.reserve(min(machine.memory, rows * row_bytes + job.threads * THREAD_BYTES))
    return spans(nodes, rows)


def map_rows(
    job: Job,
    machine: Machine,
    name: str,
    function: Callable[..., np.ndarray],
    inputs: list[Column],
    shape: tuple[int, ...],
    dtype: str,
) -> Column:
    """A new table whose runs of rows are `function(first, stop, *rows of inputs)`.

    The function gets float32 copies, which it may change. It must be picklable: use `functools.partial`.
    """
    blocks = _blocks(job, machine, shape[0], shape[1] * np.dtype(dtype).itemsize)
    tasks = [Task(_map_block, function, inputs, *block, shape[1], dtype) for block in blocks]
    return Column.join(job.run(name, tasks))


def sum_rows(job: Job, machine: Machine, name: str, function: Callable[..., Any], inputs: list[Column]) -> np.ndarray:
    """The float64 sum of `function(first, stop, *rows of inputs)` over all runs, always in the same order."""
    blocks = _blocks(job, machine, len(inputs[0]), sum(column.row_bytes for column in inputs))
    job.reserve(min(machine.memory, job.threads * THREAD_BYTES))
    tasks = [Task(_sum_block, function, inputs, *block) for block in blocks]
    return job.step(name, lambda: np.sum(job.run(name, tasks), axis=0))


def _apply(function: Callable[..., Any], inputs: list[Column], start: int, run: tuple[int, int]) -> Any:
    first, stop = start + run[0], start + run[1]
    return function(first, stop, *(as_float32(column.read(first, stop)) for column in inputs))


def _widest(inputs: list[Column]) -> int:
    return max((math.prod(column.shape[1:]) for column in inputs), default=1)


def _map_block(
    context: Context,
    function: Callable[..., np.ndarray],
    inputs: list[Column],
    start: int,
    stop: int,
    width: int,
    dtype: str,
) -> Column:
    out = allocate((stop - start, width), dtype)

    def fill(run: tuple[int, int]) -> None:
        assign(out[run[0] : run[1]], _apply(function, inputs, start, run))

    context.map(fill, runs(len(out), max(width, _widest(inputs))))
    return context.write(out, give=True)


def _sum_block(
    context: Context, function: Callable[..., Any], inputs: list[Column], start: int, stop: int
) -> np.ndarray:
    apply, every = partial(_apply, function, inputs, start), runs(stop - start, _widest(inputs))

    def add_up(group: tuple[int, int]) -> Any:
        return sum(np.asarray(apply(run), np.float64) for run in every[group[0] : group[1]])

    groups = spans(len(every), ceil_div(len(every), _SUMS_AT_ONCE))
    # A sum may be large, such as a wide table's Gram matrix, so only one for each thread is held.
    total: Any = 0.0
    for first, last in spans(len(groups), context.threads):
        total = sum(context.map(add_up, groups[first:last]), total)
    return total
