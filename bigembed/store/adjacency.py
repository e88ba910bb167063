"""Looking into a stored graph: all of its arcs in pieces, or the neighbours of some nodes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from bigembed.errors import ResourceError
from bigembed.kernels.deal import to_indices, to_ranks
from bigembed.runtime.column import Column
from bigembed.store.graph import Csr
from bigembed.units import format_size, spans

PIECE = 2**18  # items that are read at once


@dataclass(frozen=True)
class Lists:
    """Lists of ranks, laid end to end."""

    offsets: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, count: int, owners: np.ndarray, values: np.ndarray) -> "Lists":
        """`count` ascending lists, with each value in that of its owner."""
        keys = np.sort(owners.astype(np.int64) << 32 | values)
        return cls(keys.searchsorted(np.arange(count + 1) << 32), keys & (2**32 - 1))

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    @property
    def owners(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.offsets) - 1), self.lengths)

    @property
    def places(self) -> np.ndarray:
        """Of each value in its list."""
        return np.arange(len(self.values)) - np.repeat(self.offsets[:-1], self.lengths)

    def found_in(self, other: "Lists") -> np.ndarray:
        """Whether each value is also in the same list of `other`."""
        return np.isin(self.owners << 32 | self.values, other.owners << 32 | other.values)

    def shares_of(self, wanted: "Lists", depths: np.ndarray | int) -> np.ndarray:
        """For each list of `wanted` that is not empty, the share of it in the first `depths` places here."""
        owners, lengths = self.owners, wanted.lengths
        hit = self.found_in(wanted) & (self.places < np.broadcast_to(depths, len(lengths))[owners])
        return np.bincount(owners[hit], minlength=len(lengths))[lengths > 0] / lengths[lengths > 0]


def take_items(column: Column, places: np.ndarray) -> np.ndarray:
    """`column[places]`, reading little else."""
    out, order = np.empty(len(places), column.dtype), np.argsort(places, kind="stable")
    for group in np.split(order, np.flatnonzero(np.diff(places[order] // PIECE)) + 1) if len(places) else []:
        wanted = places[group]
        out[group] = column.read(int(wanted[0]), int(wanted[-1]) + 1)[wanted - wanted[0]]
    return out


def _row_bounds(matrix: Csr, ranks: np.ndarray) -> np.ndarray:
    indices = to_indices(ranks, matrix.nodes)
    return take_items(matrix.offsets, np.concatenate([indices, indices + 1])).reshape(2, -1)


def degrees_of(matrices: Sequence[Csr], ranks: np.ndarray) -> np.ndarray:
    """The lengths of the nodes' rows, summed over `matrices`."""
    return sum((np.diff(_row_bounds(matrix, ranks), axis=0)[0] for matrix in matrices), np.zeros(len(ranks), np.int64))


def neighbors_of(matrices: Sequence[Csr], ranks: np.ndarray, itself: bool) -> Lists:
    """The neighbours of each node in any of `matrices`: always with the node `itself`, or never."""
    owners, values = [np.arange(len(ranks) * itself)], [ranks[: len(ranks) * itself]]
    for matrix in matrices:
        first, stop = _row_bounds(matrix, ranks)
        owner = np.repeat(np.arange(len(ranks)), stop - first)
        arcs = np.arange(len(owner)) + (stop - np.cumsum(stop - first))[owner]
        found = to_ranks(take_items(matrix.neighbors, arcs), matrix.nodes)
        others = found != ranks[owner]
        owners.append(owner[others])
        values.append(found[others])
    return Lists.of(len(ranks), np.concatenate(owners), np.concatenate(values))


def batches(sizes: np.ndarray, memory: int) -> Iterator[slice]:
    """Runs of nodes whose `sizes`, in bytes, add up to at most `memory`."""
    ends, start = np.cumsum(sizes), 0
    while start < len(sizes):
        stop = int(ends.searchsorted(ends[start] - sizes[start] + memory, "right"))
        if stop == start:
            short = format_size(sizes[start] - memory)
            raise ResourceError(f"the neighbours of one node need {short} more than there is room for. Raise --memory.")
        yield slice(start, stop)
        start = stop


def stream_arcs(
    matrix: Csr, start: int = 0, stop: int | None = None
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray | None]]:
    """The rows, columns and weights of the arcs in a range of rows, by index, in order and in small pieces."""
    for low, high in spans((matrix.nodes if stop is None else stop) - start, PIECE):
        offsets = matrix.offsets.read(start + low, start + high + 1)
        for first in range(int(offsets[0]), int(offsets[-1]), PIECE):
            last = min(first + PIECE, int(offsets[-1]))
            a, b = offsets.searchsorted([first, last - 1], "right") - 1
            rows = np.repeat(np.arange(a, b + 1) + start + low, np.diff(offsets[a : b + 2].clip(first, last)))
            weights = None if matrix.weights is None else matrix.weights.read(first, last)
            yield rows, matrix.neighbors.read(first, last), weights


def sample_arcs(
    matrix: Csr, most: int, random: np.random.Generator, upper: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Up to `most` distinct arcs, as rows of two ranks, and their weights.

    With `upper`, the matrix is symmetric with an empty diagonal, and an arc is never drawn with its mirror.
    """
    count = matrix.arcs // (1 + upper)
    places = np.sort(random.choice(count, min(most, count), replace=False))
    pairs, weights, seen = [np.empty((0, 2), np.int64)], [np.empty(0)], 0
    for rows, columns, given in stream_arcs(matrix):
        if upper:
            once = rows < columns
            rows, columns, given = rows[once], columns[once], None if given is None else given[once]
        own = places[slice(*places.searchsorted([seen, seen + len(rows)]))] - seen
        pairs.append(np.column_stack([rows[own], columns[own]]))
        weights.append(np.ones(len(own)) if given is None else given[own])
        seen += len(rows)
    return to_ranks(np.concatenate(pairs), matrix.nodes), np.concatenate(weights)


def has_arcs(matrix: Csr, pairs: np.ndarray) -> np.ndarray:
    """Whether each row of `pairs`, two indices, is an arc. It takes one pass over the matrix."""
    keys = pairs[:, 0] << 32 | pairs[:, 1]
    order, found = np.argsort(keys), np.zeros(len(keys), bool)
    keys = keys[order]
    for rows, columns, _ in stream_arcs(matrix):
        arcs = rows << 32 | columns
        low, high = keys.searchsorted([arcs[0], arcs[-1] + 1])
        found[order[low:high]] = arcs[arcs.searchsorted(keys[low:high])] == keys[low:high]
    return found
