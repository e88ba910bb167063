"""The spectral start: noise, filtered down to the slowest-mixing directions of the transition matrix."""

import math
from functools import partial

import numpy as np

from bigembed.engine.basis import random_table, refine
from bigembed.engine.plan import Machine
from bigembed.engine.product import Product, multiply
from bigembed.engine.recipe import Recipe, padded
from bigembed.engine.tables import map_rows
from bigembed.kernels.rows import rescale
from bigembed.runtime.column import Column
from bigembed.runtime.job import Job
from bigembed.store.graph import Graph
from bigembed.units import spans

_LENGTH = 1.5
_DAMPED_BELOW = 0.0  # the filter holds down the eigenvalues from -1 to this
_MOST_DEGREE = 5
_FLOOR = 1e-7


def spectral_start(job: Job, machine: Machine, graph: Graph, recipe: Recipe, dtype: str) -> Column:
    def work() -> Column:
        width = padded(recipe.dim)
        table = random_table(job, machine, (graph.nodes, width), recipe.dim, dtype, recipe.seed)
        degrees = [stop - first for first, stop in spans(recipe.products, _MOST_DEGREE)]
        filters = [partial(_filter, job, machine, graph, degree) for degree in degrees]
        table, matrix = refine(job, machine, table, filters, _FLOOR)
        matrix[:, recipe.dim :] = 0
        function = partial(_finish, matrix.astype(np.float32), recipe.tables)
        return map_rows(job, machine, "scale", function, [table], (graph.nodes, recipe.width), dtype)

    with job.stage("start", recipe.products * sum(matrix.arcs for matrix in graph.both_ways), "arcs"):
        return job.step("start", work)


def _filter(job: Job, machine: Machine, graph: Graph, degree: int, table: Column) -> Column:
    """A Chebyshev polynomial of the transition matrix, scaled to be one at one, times `table`."""
    centre, radius = (_DAMPED_BELOW - 1) / 2, (_DAMPED_BELOW + 1) / 2
    at_one = [math.cosh(k * math.acosh((1 - centre) / radius)) for k in range(degree + 1)]
    before = None
    for k in range(degree):
        factor = (2 if k else 1) * at_one[k] / at_one[k + 1] / radius
        plus = [(-centre * factor, table), *([(-at_one[k - 1] / at_one[k + 1], before)] if before else [])]
        after = multiply(job, machine, Product(graph.both_ways, table, factor, mean=True, plus=tuple(plus)))
        job.discard(before)
        before, table = table, after
    job.discard(before)
    return table


def _finish(matrix: np.ndarray, copies: int, first: int, stop: int, rows: np.ndarray) -> np.ndarray:
    rows = rows @ matrix
    rescale(rows, rows.shape[1], _LENGTH)
    return np.tile(rows, copies) if copies > 1 else rows
