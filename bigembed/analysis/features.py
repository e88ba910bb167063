"""Vectors as classifiers and clusterings get them."""

import numpy as np

from bigembed.engine.nearest import reading_threads, unit_rows
from bigembed.runtime.task import Context
from bigembed.store.model_store import Rows
from bigembed.store.selection import block_spans, take_vectors

_COPIES = 12  # of a sample's vectors, in all, that scikit-learn may hold


def sample_size(wanted: int, dim: int, memory: int) -> int:
    return min(wanted, memory // (_COPIES * 4 * dim))


def mean_vector(context: Context, vectors: Rows) -> np.ndarray:
    def total(span: tuple[int, int]) -> np.ndarray:
        return vectors.read(*span).sum(axis=0, dtype=np.float64)

    totals = context.map(total, block_spans(vectors), reading_threads(context))
    return (np.sum(totals, axis=0) / vectors.shape[0]).astype(np.float32)


def centred_units(vectors: Rows, ranks: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """Neither the scale of a method's vectors nor what they all share should count."""
    return unit_rows(take_vectors(vectors, ranks) - mean)
