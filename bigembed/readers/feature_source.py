"""What every reader of node features gives."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from bigembed.errors import InputError
from bigembed.readers.batches import NO_IDS, NumberedNodes
from bigembed.readers.source import EdgeBatch, Part
from bigembed.store.features import Matrix, is_dense
from bigembed.units import MIB

BATCH_VALUES = 2**19
READER_BYTES = 16 * MIB  # a batch, with all that making it takes
MOST_FEATURES = 2**22

Batch = tuple[Any, Matrix]  # ids, as in an `EdgeBatch`, and their rows


@dataclass(frozen=True)
class FeatureSource:
    name: str  # for messages
    width: int
    read: Callable[[int], Iterator[Batch]]  # its argument is the memory for a format that must be loaded whole
    names: list[str] | None = None
    numbered_rows: int = 0  # of a plain matrix, whose row i is the node with id i

    def __post_init__(self) -> None:
        if not self.width:
            raise InputError(f"{self.name} has no features: it needs a column of numbers beside the ids.")
        if self.width > MOST_FEATURES:
            raise InputError(
                f"{self.name} has {self.width:,} features, and the limit is {MOST_FEATURES:,}. Drop or hash rare ones."
            )

    def batches(self, memory: int) -> Iterator[Batch]:
        """Of finite float32 numbers."""
        for ids, rows in self.read(memory):
            with np.errstate(over="ignore"):
                rows = rows.astype(np.float32, copy=False)
            if not np.isfinite(rows if is_dense(rows) else rows.data).all():
                raise self._not_finite(ids, rows)
            if len(ids):
                yield ids, rows

    def _not_finite(self, ids: Any, rows: Matrix) -> InputError:
        from scipy import sparse

        entries = sparse.coo_array(rows)
        first = np.flatnonzero(~np.isfinite(entries.data))[0]
        row, column = int(entries.row[first]), int(entries.col[first])
        what = "missing (NaN)" if np.isnan(entries.data[first]) else "infinite, or too large"
        feature = repr(self.names[column]) if self.names else f"{column} (counted from 0)"
        return InputError(
            f"{self.name}: feature {feature} of node {str(ids[row])!r} is {what}. Put a finite number there."
        )

    def nodes(self) -> Part:
        """Makes a node of every id, in an import."""
        return NumberedNodes(0, self.numbered_rows, size=1) if self.numbered_rows else _ListedNodes(self)


@dataclass
class _ListedNodes:
    source: FeatureSource
    size: int = 1
    driver_only: bool = True
    long: bool = False

    def read(self, memory: int, resume: Any = None) -> Iterator[EdgeBatch]:
        return (EdgeBatch(NO_IDS, NO_IDS, None, ids) for ids, _ in self.source.batches(memory))
