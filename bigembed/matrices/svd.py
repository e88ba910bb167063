"""Randomised SVD by subspace iteration (Halko, Martinsson and Tropp, SIAM Review 2011), over on-disk tables."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from bigembed.engine.basis import gram, random_table, refine, transform
from bigembed.engine.plan import Machine
from bigembed.engine.recipe import padded
from bigembed.engine.tables import map_rows
from bigembed.kernels.rows import rescale
from bigembed.matrices.effort import FINE, ROUGH, table_width, tolerances
from bigembed.matrices.operators import Operator
from bigembed.runtime.column import Column
from bigembed.runtime.job import Job
from bigembed.runtime.records import record

_FLOOR = 1e-11  # of squared singular values: float32 products cannot tell weaker directions from rounding


@record
@dataclass(frozen=True)
class Factors:
    """`sources @ targets.T` approximates a matrix. Columns past the rank are zeros."""

    sources: Column
    targets: Column | None
    passes: int


def factorize(
    job: Job,
    machine: Machine,
    operator: Operator,
    rank: int,
    seed: int,
    passes: int | None = None,
    target_dim: int = 0,
    turn: tuple[int, int] = (0, 1),
) -> Factors:
    """U√S and, in a table of `target_dim` columns if that is given, V√S."""
    nodes, width = operator.nodes, table_width(operator.nodes, rank)
    schedule = tolerances(nodes, operator.entries, rank, (operator.products(ROUGH), operator.products(FINE)), passes)

    def apply(remaining: int, tolerance: float, table: Column) -> Column:
        result = operator.times(job, machine, table, remaining % 2 == 1, tolerance)
        job.discard(table)
        return result

    def work() -> Factors:
        # The passes alternate, and the last is with the matrix itself: a row of zeros gets a vector of zeros.
        steps = [partial(apply, len(schedule) - done, each) for done, each in enumerate(schedule[:-1], 1)]
        noise = random_table(job, machine, (nodes, width), width, "float32", seed)
        skewed, whitening = refine(job, machine, noise, steps, _FLOOR)
        basis = transform(job, machine, skewed, whitening)
        job.discard(skewed)
        image = operator.times(job, machine, basis, False, schedule[-1])
        # With Q = basis / √n, M ≈ M Q Qᵀ, and the small Gram matrix of M Q gives its SVD.
        squares, rotation = np.linalg.eigh(gram(job, machine, image, _FLOOR) / nodes)
        kept = min(rank, int((squares > _FLOOR * squares[-1]).sum()))
        roots = squares[::-1][:kept] ** 0.25
        rotation = rotation[:, ::-1][:, :kept] * np.sqrt(operator.scale / nodes)
        sources = transform(job, machine, image, _widened(rotation / roots, rank))
        job.discard(image)
        targets = transform(job, machine, basis, _widened(rotation * roots, target_dim)) if target_dim else None
        return Factors(sources, targets, len(schedule))

    with job.stage("svd", operator.entries * sum(map(operator.products, schedule)), "entries", turn):
        return job.step("svd", work)


def _widened(matrix: np.ndarray, dim: int) -> np.ndarray:
    return np.pad(matrix, ((0, 0), (0, padded(dim) - matrix.shape[1])))


def unit_rows(job: Job, machine: Machine, table: Column) -> Column:
    """`table`, which is used up, with rows of length one. Zero stays zero."""
    result = map_rows(job, machine, "unit", _unit_rows, [table], (len(table), table.shape[1]), table.dtype)
    job.discard(table)
    return result


def _unit_rows(first: int, stop: int, rows: np.ndarray) -> np.ndarray:
    rescale(rows, rows.shape[1], 1.0)
    return rows
