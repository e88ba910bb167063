"""Orthonormal bases of tall tables, through their Gram matrices."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from bigembed.engine.plan import Machine
from bigembed.engine.tables import map_rows, noise, sum_rows
from bigembed.errors import DivergedError
from bigembed.runtime.column import Column
from bigembed.runtime.job import Job


def random_table(job: Job, machine: Machine, shape: tuple[int, int], dim: int, dtype: str, seed: int) -> Column:
    """Numbers of variance one in the first `dim` columns."""
    return map_rows(job, machine, "noise", partial(_noise, dim, shape[1], seed), [], shape, dtype)


def _noise(dim: int, width: int, seed: int, first: int, stop: int) -> np.ndarray:
    return noise(first, stop - first, dim, width, "unit", seed)


def gram(job: Job, machine: Machine, table: Column, floor: float) -> np.ndarray:
    """`table.T @ table`, precise enough for eigenvalues down to `floor` times the largest."""
    moments = sum_rows(job, machine, "gram", partial(_gram, "float64" if floor < 1e-7 else "float32"), [table])
    if not np.isfinite(moments).all():
        raise DivergedError(
            "the weights are too large or too small for 32-bit numbers. Rescale them, or use --weight none."
        )
    return moments


def _gram(dtype: str, first: int, stop: int, rows: np.ndarray) -> np.ndarray:
    rows = rows.astype(dtype, copy=False)
    return rows.T @ rows


def whitening(moments: np.ndarray, floor: float) -> np.ndarray:
    """W such that Wᵀ·moments·W is the identity, strongest direction first.

    Directions weaker than `floor` times the strongest are rounding noise, and give columns of zeros.
    """
    values, vectors = np.linalg.eigh(moments)
    values, vectors = values[::-1], vectors[:, ::-1]
    real = values > max(floor * values[0], 1e-30)
    return vectors * np.where(real, 1 / np.sqrt(np.where(real, values, 1)), 0)


def refine(
    job: Job, machine: Machine, table: Column, operators: Sequence[Callable[[Column], Column]], floor: float
) -> tuple[Column, np.ndarray]:
    """Subspace iteration: apply each operator, which uses up its input, and orthonormalise in between.

    Gives the last result and the matrix that makes its columns orthogonal, with mean square one, so that the
    caller can fold that into its next pass.
    """
    matrix = None
    for operator in operators:
        if matrix is not None:
            skewed, table = table, transform(job, machine, table, matrix)
            job.discard(skewed)
        table = operator(table)
        matrix = whitening(gram(job, machine, table, floor) / len(table), floor)
    assert matrix is not None
    return table, matrix


def transform(job: Job, machine: Machine, table: Column, matrix: np.ndarray) -> Column:
    """`table @ matrix`."""
    function = partial(_transform, matrix.astype(np.float32))
    return map_rows(job, machine, "transform", function, [table], (len(table), matrix.shape[1]), table.dtype)


def _transform(matrix: np.ndarray, first: int, stop: int, rows: np.ndarray) -> np.ndarray:
    return rows @ matrix
