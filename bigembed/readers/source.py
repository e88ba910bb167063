"""What every reader gives the importer."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass
class EdgeBatch:
    """Ids are int64 arrays where each is a canonical decimal integer, else `large_string` arrays.

    One source may give both kinds, even in one batch; the integer 7 and the text "7" are one id.
    """

    sources: np.ndarray | pa.Array
    targets: np.ndarray | pa.Array
    weights: np.ndarray | None = None  # float32, finite and not negative
    lone_sources: np.ndarray | pa.Array | None = None  # nodes that exist whether or not they have an edge
    lone_targets: np.ndarray | pa.Array | None = None  # the same, on a bipartite graph's second side
    consumed: int = 0  # how much of its part's `size` this batch took
    counts: dict[str, int] = field(default_factory=dict)  # to be summed: comments, skipped_lines...
    skipped: list[str] = field(default_factory=list)  # the first few skipped lines, as messages
    resume: Any = None  # JSON from which `Part.read` goes on after this batch


class Part(Protocol):
    """A share of the input that is read by itself. Parts do not depend on the memory or the workers."""

    size: int  # bytes, for progress and estimates; 0 if unknown
    driver_only: bool  # a pipe or an object in memory; every other part can be pickled for a worker
    long: bool  # it could not be cut, and may take minutes: a large archive, a pipe

    def read(self, memory: int, resume: Any = None) -> Iterator[EdgeBatch]:
        """Batches that, with all that making them takes, fit in `memory` bytes."""


@dataclass
class EdgeSource:
    parts: list[Part]
    name: str  # for messages
    directed: bool
    weighted: bool  # every batch has weights, and repeats add up
    sides: list[str] | None  # the names of the two sides, if bipartite
    # If the two columns share an id, the import fails with this message.
    shared_id_error: str | None = None
    estimated_edges: int = 0  # rough, from a sample; 0 if unknown
    # As JSON: format, separator, header, columns... and "notes", a list of short sentences.
    description: dict[str, Any] = field(default_factory=dict)
    min_weight: float | None = None  # edges whose summed weight is lower are dropped; their nodes stay
    pipes: list[Callable[[], str]] = field(default_factory=list)  # each drains one, and gives its checksum
