"""Exact search: every stored vector is multiplied with every query, a block at a time."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from bigembed.kernels.nearest import keep_best
from bigembed.runtime.task import Context
from bigembed.store.adjacency import Lists, batches, degrees_of, neighbors_of
from bigembed.store.graph import Csr
from bigembed.store.model_store import Rows
from bigembed.store.selection import block_spans, take_vectors
from bigembed.units import MIB, spans

_TILE_QUERIES, _TILE_PRODUCTS = 1024, 2**19
_THREAD_BYTES = 32 * MIB  # a block, what it takes to decode it, and a tile of products
_ENTRY_BYTES = 96  # of a listed node, with the copies made to sort it


def inverse_lengths(rows: np.ndarray) -> np.ndarray:
    """Zero for a vector of zeros, whose cosine with anything is then zero."""
    lengths = np.sqrt(np.vecdot(rows, rows))
    return np.divide(1, lengths, out=np.zeros_like(lengths), where=lengths > 0)


def unit_rows(rows: np.ndarray) -> np.ndarray:
    return rows * inverse_lengths(rows)[:, None]


def reading_threads(context: Context) -> int:
    """How many threads can each hold a block, in half of the memory."""
    return max(1, min(context.threads, context.memory // (2 * _THREAD_BYTES)))


@dataclass(frozen=True)
class Found:
    sources: np.ndarray
    nearest: Lists  # for each source, the best first
    scores: np.ndarray


@dataclass(frozen=True)
class Search:
    sources: Rows
    targets: Rows
    span: tuple[int, int]  # the ranks that can be found
    cosine: bool  # or else the dot product
    known: Sequence[Csr] = ()  # a node's neighbours in these are never found, and nor is the node itself

    def run(self, context: Context, ranks: np.ndarray, depths: np.ndarray | int) -> Iterator[Found]:
        """The best `depths` targets of each of `ranks`. Each batch of them takes one pass over the targets."""
        threads = reading_threads(context)
        depths = np.broadcast_to(depths, len(ranks)).clip(1, max(1, self.span[1] - self.span[0])).astype(np.int64)
        sizes = 8 * self.sources.shape[1] + _ENTRY_BYTES * (threads * depths + degrees_of(self.known, ranks) + 1)
        for batch in batches(sizes, context.memory // 2):
            yield self._find(context, ranks[batch], depths[batch], threads)

    def _find(self, context: Context, ranks: np.ndarray, depths: np.ndarray, threads: int) -> Found:
        queries = take_vectors(self.sources, ranks)
        queries = unit_rows(queries) if self.cosine else queries
        barred, offsets = neighbors_of(self.known, ranks, itself=True), np.append(0, np.cumsum(depths))
        scores = np.full((threads, offsets[-1]), -np.inf, np.float32)
        found = np.zeros(scores.shape, np.int64)
        blocks, lock = iter(block_spans(self.targets, *self.span)), threading.Lock()
        tile_rows = _TILE_PRODUCTS // min(len(ranks), _TILE_QUERIES)

        def next_block() -> tuple[int, int] | None:
            with lock:
                return next(blocks, None)

        def scan(thread: int) -> None:
            tile, heaps = np.empty(_TILE_PRODUCTS, np.float32), (scores[thread], found[thread])
            for start, stop in iter(next_block, None):
                block = self.targets.read(start, stop)
                scales = inverse_lengths(block) if self.cosine else np.ones(len(block), np.float32)
                for a, b in spans(len(ranks), _TILE_QUERIES):
                    for c, d in spans(len(block), tile_rows):
                        products = tile[: (b - a) * (d - c)].reshape(b - a, d - c)
                        np.matmul(queries[a:b], block[c:d].T, out=products)
                        keep_best(
                            products, scales[c:d], start + c, barred.offsets[a:], barred.values, offsets[a:], *heaps
                        )
                    context.advance((b - a) * len(block))

        context.map(scan, range(threads), threads)
        return _merged(ranks, depths, scores.ravel(), found.ravel(), threads)


def _merged(sources: np.ndarray, depths: np.ndarray, scores: np.ndarray, found: np.ndarray, threads: int) -> Found:
    """The best of the threads' heaps, without the places that nothing filled."""
    owners = np.tile(np.repeat(np.arange(len(sources)), depths), threads)
    order = np.lexsort((found, -scores, owners))
    ordered = Lists(np.append(0, np.cumsum(threads * depths)), order)
    kept = order[(ordered.places < depths[owners[order]]) & (scores[order] > -np.inf)]
    return Found(sources, Lists(owners[kept].searchsorted(np.arange(len(sources) + 1)), found[kept]), scores[kept])
