"""A number in [0, 1) for each item, which depends on the item and the seed alone: for splits and samples."""

import numpy as np

from bigembed.kernels.compile import tight
from bigembed.kernels.random import STRIDE, scramble


@tight
def pair_lots(rows: np.ndarray, columns: np.ndarray, seed: int, lots: np.ndarray) -> None:
    """A pair and its reverse draw the same lot."""
    for i in range(len(lots)):
        key = min(rows[i], columns[i]) << 32 | max(rows[i], columns[i])
        lots[i] = (scramble(np.uint64(key) * STRIDE + np.uint64(seed)) >> np.uint64(11)) / 2.0**53


@tight
def text_lots(offsets: np.ndarray, text: np.ndarray, seed: int, lots: np.ndarray) -> None:
    for i in range(len(lots)):
        state = np.uint64(seed)
        for at in range(offsets[i], offsets[i + 1]):
            state = scramble(state + STRIDE + np.uint64(text[at]))
        lots[i] = (state >> np.uint64(11)) / 2.0**53
