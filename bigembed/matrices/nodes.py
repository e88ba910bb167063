"""Columns with one number for each node."""

import dataclasses
from collections.abc import Callable
from functools import partial

import numpy as np

from bigembed.engine.plan import Machine
from bigembed.engine.tables import map_rows, sum_rows
from bigembed.kernels.lanes import LANES
from bigembed.runtime.column import Column
from bigembed.runtime.job import Job
from bigembed.runtime.task import Context
from bigembed.store.graph import Csr
from bigembed.units import spans

_SCAN_ROWS = 2**20


def map_nodes(job: Job, machine: Machine, nodes: int, function: Callable[..., np.ndarray], *inputs: Column) -> Column:
    """Like `map_rows`, for a function that gives a vector."""
    column = map_rows(job, machine, "nodes", partial(_upright, function), list(inputs), (nodes, 1), "float32")
    return dataclasses.replace(column, shape=(nodes,))


def _upright(function: Callable[..., np.ndarray], *args: object) -> np.ndarray:
    return function(*args)[:, None]


def ones(job: Job, machine: Machine, nodes: int) -> Column:
    return map_nodes(job, machine, nodes, _ones)


def _ones(first: int, stop: int) -> np.ndarray:
    return np.ones(stop - first, np.float32)


def as_table(job: Job, machine: Machine, column: Column, power: float = 1.0) -> Column:
    """The narrowest table that a product takes, with `column ** power` in each of its columns. Zero stays zero."""
    return map_rows(job, machine, "widen", partial(_widen, power), [column], (len(column), LANES), "float32")


def _widen(power: float, first: int, stop: int, values: np.ndarray) -> np.ndarray:
    return np.power(values, power, out=values, where=values > 0)[:, None]


def first_column(job: Job, machine: Machine, table: Column) -> Column:
    return map_nodes(job, machine, len(table), _first_column, table)


def _first_column(first: int, stop: int, rows: np.ndarray) -> np.ndarray:
    return rows[:, 0]


def total(job: Job, machine: Machine, column: Column, power: float = 1.0) -> float:
    """The sum of `column ** power` where it is positive."""
    return float(sum_rows(job, machine, "total", partial(_total, power), [column]))


def _total(power: float, first: int, stop: int, values: np.ndarray) -> float:
    return float((values[values > 0].astype(np.float64) ** power).sum())


def largest(job: Job, column: Column) -> float:
    return job.call("largest", _largest, column)


def _largest(context: Context, column: Column) -> float:
    return max(context.map(lambda run: float(column.read(*run).max()), spans(len(column), _SCAN_ROWS), 1))


def without_weights(job: Job, machine: Machine, matrix: Csr) -> Csr:
    if matrix.weights is None:
        return matrix
    degrees = map_nodes(job, machine, matrix.nodes, partial(_degrees, matrix.offsets))
    return dataclasses.replace(matrix, weights=None, strengths=degrees)


def _degrees(offsets: Column, first: int, stop: int) -> np.ndarray:
    return np.diff(offsets.read(first, stop + 1))
