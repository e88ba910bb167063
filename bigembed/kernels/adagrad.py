"""Adagrad on the rows of a table that a sparse batch touches."""

import numpy as np

from bigembed.kernels.compile import tight
from bigembed.kernels.lanes import LANES, load, prefetch_row, splat, store

_ROWS_AHEAD = 8


@tight
def adagrad_rows(
    values: np.ndarray,
    columns: np.ndarray,
    offsets: np.ndarray,
    signal: np.ndarray,
    rate: float,
    weights: np.ndarray,
    squares: np.ndarray,
) -> None:
    """The gradient of `weights` is the CSR's transpose times `signal`. `squares` has one sum for each row."""
    width, last = weights.shape[1], len(columns) - 1
    whole = width - width % LANES
    for row in range(len(signal)):
        energy = np.float32(0)
        for k in range(width):
            energy += signal[row, k] * signal[row, k]
        for entry in range(offsets[row], offsets[row + 1]):
            squares[columns[entry]] += values[entry] * values[entry] * energy / width
    for row in range(len(signal)):
        for entry in range(offsets[row], offsets[row + 1]):
            prefetch_row(weights, columns[min(entry + _ROWS_AHEAD, last)] * width, width)
            column = columns[entry]
            step = np.float32(-rate * values[entry] / np.sqrt(squares[column] + 1e-20))
            for at in range(0, whole, LANES):
                moved = load(weights, column * width + at) + splat(step) * load(signal, row * width + at)
                store(weights, column * width + at, moved)
            for k in range(whole, width):
                weights[column, k] += step * signal[row, k]
