"""Closing smoothing: centre the rows, then mix each unit vector with the mean of its neighbours'."""

from dataclasses import replace
from functools import partial

import numpy as np

from bigembed.engine.plan import Machine
from bigembed.engine.product import Product, multiply
from bigembed.engine.recipe import Recipe, padded
from bigembed.engine.tables import map_rows, sum_rows
from bigembed.engine.training import Trained
from bigembed.kernels.rows import rescale
from bigembed.runtime.column import Column
from bigembed.runtime.job import Job
from bigembed.store.graph import Graph

OWN_SHARE = 0.3


def smoothed(job: Job, machine: Machine, graph: Graph, recipe: Recipe, trained: Trained) -> Trained:
    if not recipe.smooth:
        return trained
    return replace(trained, table=smooth(job, machine, graph, trained.table, padded(recipe.dim), recipe.smooth))


def smooth(job: Job, machine: Machine, graph: Graph, table: Column, width: int, times: int) -> Column:
    """`table`, which is used up, has one or more vectors of `width` in each row."""

    def work() -> Column:
        mean = sum_rows(job, machine, "mean", _total, [table]) / len(table)
        # A lone node is its own mean, and centring would leave nothing of it.
        function = partial(_centre, mean.astype(np.float32) * (len(table) > 1), width)
        rows = map_rows(job, machine, "centre", function, [table], (len(table), table.shape[1]), table.dtype)
        job.discard(table)
        for _ in range(times):
            rows = mix(job, machine, graph, rows, width)
        return rows

    with job.stage("smooth", times * sum(matrix.arcs for matrix in graph.both_ways), "arcs"):
        return job.step("smooth", work)


def mix(job: Job, machine: Machine, graph: Graph, table: Column, width: int, only: Column | None = None) -> Column:
    """One smoothing of unit vectors. `table` is used up."""
    product = Product(
        graph.both_ways, table, 1 - OWN_SHARE, mean=True, plus=((OWN_SHARE, table),), unit=width, only=only
    )
    mixed = multiply(job, machine, product)
    job.discard(table)
    return mixed


def _total(first: int, stop: int, rows: np.ndarray) -> np.ndarray:
    return np.ones(len(rows), np.float32) @ rows


def _centre(mean: np.ndarray, width: int, first: int, stop: int, rows: np.ndarray) -> np.ndarray:
    rows -= mean
    rescale(rows, width, 1.0)
    return rows
