"""The steps of a graph autoencoder and their gradients, on float32 rows that are padded to whole lanes."""

import numpy as np

from bigembed.kernels.compile import inlined, tight
from bigembed.kernels.lanes import LANES, load, splat, store, total


@tight
def sparse_product(
    offsets: np.ndarray, places: np.ndarray, values: np.ndarray, table: np.ndarray, out: np.ndarray
) -> None:
    """`out = CSR rows @ table`. Made for a table in cache: the sums stay in registers, and nothing is prefetched."""
    width, zero = table.shape[1], splat(np.float32(0))
    for row in range(len(out)):
        first, stop, at = np.uint64(offsets[row]), np.uint64(offsets[row + 1]), 0
        while at + 4 * LANES <= width:
            a, b, c, d = zero, zero, zero, zero
            for entry in range(first, stop):
                value, source = splat(values[entry]), places[entry] * width + at
                a += value * load(table, source)
                b += value * load(table, source + LANES)
                c += value * load(table, source + 2 * LANES)
                d += value * load(table, source + 3 * LANES)
            store(out, row * width + at, a)
            store(out, row * width + at + LANES, b)
            store(out, row * width + at + 2 * LANES, c)
            store(out, row * width + at + 3 * LANES, d)
            at += 4 * LANES
        while at < width:
            a = zero
            for entry in range(first, stop):
                a += splat(values[entry]) * load(table, places[entry] * width + at)
            store(out, row * width + at, a)
            at += LANES


@inlined
def _dot(one: np.ndarray, first: int, other: np.ndarray, second: int, width: int) -> float:
    sums = splat(np.float32(0))
    for at in range(0, width, LANES):
        sums += load(one, first + at) * load(other, second + at)
    return total(sums)


@tight
def rescale_gradient(rows: np.ndarray, gradient: np.ndarray, length: float, out: np.ndarray) -> None:
    """The gradient of `rows`, from that of the same rows scaled to `length`. A row of zeros gets none."""
    width = rows.shape[1]
    for first in range(0, rows.size, width):
        square = _dot(rows, first, rows, first, width)
        inverse = 1 / square if square > 1e-24 else 0.0
        scale = length * np.sqrt(inverse)
        across = splat(np.float32(scale))
        along = splat(np.float32(-scale * inverse * _dot(rows, first, gradient, first, width)))
        for at in range(first, first + width, LANES):
            store(out, at, across * load(gradient, at) + along * load(rows, at))


@tight
def score_pairs(rows: np.ndarray, pairs: np.ndarray, out: np.ndarray) -> None:
    width = rows.shape[1]
    for i in range(len(pairs)):
        out[i] = _dot(rows, pairs[i, 0] * width, rows, pairs[i, 1] * width, width)


@tight
def add_pair_gradients(rows: np.ndarray, pairs: np.ndarray, slopes: np.ndarray, out: np.ndarray) -> None:
    """Add the gradient of `rows`, from `slopes`, which is that of the pairs' scores."""
    width = rows.shape[1]
    for i in range(len(pairs)):
        one, other, slope = pairs[i, 0] * width, pairs[i, 1] * width, splat(slopes[i])
        for at in range(0, width, LANES):
            store(out, one + at, load(out, one + at) + slope * load(rows, other + at))
            store(out, other + at, load(out, other + at) + slope * load(rows, one + at))
