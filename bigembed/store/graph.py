"""A graph: its ids, and its edges as CSR over shuffled indices."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bigembed.runtime.column import Column
from bigembed.runtime.records import record
from bigembed.runtime.task import Context
from bigembed.store.ids import Ids

MOST_NODES = 2**31 - 1


@dataclass(frozen=True)
class CsrBlock:
    """Rows of a CSR in memory, never to be written to."""

    offsets: np.ndarray  # from 0
    neighbors: np.ndarray
    weights: np.ndarray  # empty if the matrix is unweighted


@record
@dataclass(frozen=True)
class Csr:
    """A square sparse matrix. An arc is one stored entry."""

    offsets: Column  # int64, one more than there are rows
    neighbors: Column  # int32, ascending and distinct in each row
    weights: Column | None  # float32, positive
    strengths: Column  # float32: the sum of each row
    longest_row: int

    @property
    def nodes(self) -> int:
        return len(self.offsets) - 1

    @property
    def arcs(self) -> int:
        return len(self.neighbors)

    @property
    def arc_bytes(self) -> int:
        return 4 if self.weights is None else 8

    def load(self, context: Context, start: int, stop: int) -> CsrBlock:
        offsets = context.read(self.offsets, start, stop + 1)
        first, last = int(offsets[0]), int(offsets[-1])
        weights = np.empty(0, np.float32) if self.weights is None else context.read(self.weights, first, last)
        return CsrBlock(offsets - first if first else offsets, context.read(self.neighbors, first, last), weights)


@record
@dataclass(frozen=True)
class Graph:
    ids: Ids  # by rank; `kernels.deal` converts between ranks and indices
    outgoing: Csr  # an undirected edge is in both of its rows, a self-loop once
    incoming: Csr | None  # the transpose, on a directed graph
    edges: int  # distinct: an undirected pair or a self-loop counts once
    summary: dict[str, Any] = field(default_factory=dict)  # what the import understood, as JSON
    features: dict[str, Column] | None = None  # by index

    @property
    def nodes(self) -> int:
        return len(self.ids)

    @property
    def directed(self) -> bool:
        return self.incoming is not None

    @property
    def weighted(self) -> bool:
        return self.outgoing.weights is not None

    @property
    def both_ways(self) -> list[Csr]:
        """Matrices whose sum follows every edge in both directions."""
        return [self.outgoing] if self.incoming is None else [self.outgoing, self.incoming]
