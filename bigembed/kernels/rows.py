"""Whole rows of a table, in either precision."""

import numpy as np

from bigembed.kernels.compile import tight
from bigembed.kernels.lanes import LANES, load, prefetch_row, splat, store, total
from bigembed.kernels.random import STRIDE, scramble

_ROWS_AHEAD = 12


@tight
def add_scaled(source: np.ndarray, factor: float, keep: bool, out: np.ndarray) -> None:
    """`out = factor * source`, plus what `out` held if `keep`."""
    scale = splat(np.float32(factor))
    for at in range(0, out.size, LANES):
        value = scale * load(source, at)
        store(out, at, value + load(out, at) if keep else value)


@tight
def take_rows(table: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    width = table.shape[1]
    for i in range(len(rows)):
        prefetch_row(table, rows[min(i + _ROWS_AHEAD, len(rows) - 1)] * width, width)
        for at in range(0, width, LANES):
            store(out, i * width + at, load(table, rows[i] * width + at))


@tight
def rescale(rows: np.ndarray, width: int, length: float) -> None:
    """Give each vector of `width` numbers this length. Zero stays zero."""
    for first in range(0, rows.size, width):
        squares = splat(np.float32(0))
        for at in range(first, first + width, LANES):
            squares += load(rows, at) * load(rows, at)
        scale = splat(np.float32(length / np.sqrt(max(total(squares), 1e-30))))
        for at in range(first, first + width, LANES):
            store(rows, at, scale * load(rows, at))


@tight
def fill_uniform(out: np.ndarray, first_row: int, scales: np.ndarray, seed: int) -> None:
    """Uniform noise within ± each column's scale. A row's numbers depend only on the seed and its index."""
    width = out.shape[1]
    for row in range(len(out)):
        state = np.uint64(seed) + np.uint64((first_row + row) * width) * STRIDE
        for column in range(width):
            bits = np.int32(scramble(state + np.uint64(column) * STRIDE) >> np.uint64(32))
            out[row, column] = np.float32(bits) * np.float32(2.0**-31) * scales[column]
