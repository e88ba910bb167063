"""Edges, neighbourhoods and features, drawn from the store in a few passes."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from bigembed.neural.encoder import summing_to_one
from bigembed.runtime.records import record
from bigembed.runtime.task import Context
from bigembed.store.adjacency import PIECE, take_items
from bigembed.store.features import Features, Matrix
from bigembed.store.graph import Csr, Graph
from bigembed.units import spans


def _keys(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """One number for each pair of indices, whichever way round."""
    return np.minimum(one, other).astype(np.int64) << 32 | np.maximum(one, other)


def _distinct(*arrays: np.ndarray) -> np.ndarray:
    """Several times faster than `np.unique`, which hashes."""
    values = np.sort(np.concatenate(arrays, axis=None))
    return values[np.diff(values, prepend=-1) != 0]


@record
@dataclass(frozen=True)
class HeldOut:
    """Edges that training sees neither as pairs nor in its convolutions."""

    edges: np.ndarray  # in the order of their keys
    weights: np.ndarray

    @classmethod
    def draw(cls, context: Context, matrix: Csr, count: int, generator: np.random.Generator) -> HeldOut:
        edges, weights = _draw_arcs(context, matrix, count, generator)
        _, first = np.unique(_keys(*edges.T), return_index=True)
        first = first[edges[first, 0] != edges[first, 1]]
        return cls(edges[first], weights[first])

    def has(self, one: np.ndarray, other: np.ndarray) -> np.ndarray:
        keys, held = _keys(one, other), np.append(_keys(*self.edges.T), -1)
        return held[held[:-1].searchsorted(keys)] == keys

    def strengths(self, nodes: np.ndarray) -> np.ndarray:
        """What they add to the weighted degrees of `nodes`, which ascend."""
        places = nodes.searchsorted(self.edges).clip(max=len(nodes) - 1)
        return np.bincount(places.ravel(), (self.weights[:, None] * (nodes[places] == self.edges)).ravel(), len(nodes))


def _weights(matrix: Csr, arcs: np.ndarray) -> np.ndarray:
    return np.ones(len(arcs), np.float32) if matrix.weights is None else take_items(matrix.weights, arcs)


def _draw_arcs(
    context: Context, matrix: Csr, count: int, generator: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Uniformly, with their weights."""
    arcs, sources = np.sort(generator.integers(matrix.arcs, size=count)), np.empty(count, np.int64)
    for start, stop in spans(matrix.nodes, PIECE):
        context.check()
        offsets = matrix.offsets.read(start, stop + 1)
        run = slice(*arcs.searchsorted(offsets[[0, -1]]))
        sources[run] = start + offsets.searchsorted(arcs[run], "right") - 1
    return np.column_stack([sources, take_items(matrix.neighbors, arcs)]), _weights(matrix, arcs)


def draw_edges(context: Context, graph: Graph, count: int, held: HeldOut, generator: np.random.Generator) -> np.ndarray:
    """Up to `count` edges to train on, in random order."""
    edges, _ = _draw_arcs(context, graph.outgoing, count, generator)
    edges = edges[(edges[:, 0] != edges[:, 1]) & ~held.has(*edges.T)]
    return edges[generator.permutation(len(edges))]


def _draw_neighbors(
    matrix: Csr, nodes: np.ndarray, fanout: int, generator: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Up to `fanout` arcs of each node, evenly spaced from a random start, and weighted to stand for all."""
    bounds = take_items(matrix.offsets, np.column_stack([nodes, nodes + 1]).ravel())
    first, degrees = bounds[::2], bounds[1::2] - bounds[::2]
    counts = np.minimum(degrees, fanout)
    owners = np.repeat(np.arange(len(nodes)), counts)
    turns = np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners]
    starts = generator.integers(np.maximum(degrees, 1))
    arcs = first[owners] + (turns * degrees[owners] + starts[owners]) // counts[owners]
    scales = (degrees / np.maximum(counts, 1)).astype(np.float32)
    return nodes[owners], take_items(matrix.neighbors, arcs), _weights(matrix, arcs) * scales[owners]


@dataclass(frozen=True)
class Field:
    """All that the vectors of some nodes depend on."""

    features: Matrix
    convolutions: list[Matrix]  # in the order in which they are applied


@dataclass(frozen=True)
class Subgraph:
    nodes: np.ndarray  # their indices in the graph, ascending
    convolution: Matrix  # D^-½ (A + I) D^-½, or an estimate of it, in the rows that can be needed
    features: Matrix

    @classmethod
    def around(
        cls,
        context: Context,
        graph: Graph,
        centres: np.ndarray,
        hops: int,
        fanout: int,
        held: HeldOut,
        generator: np.random.Generator,
    ) -> Subgraph:
        nodes = frontier = _distinct(centres)
        found = []
        for _ in range(hops):
            for matrix in graph.both_ways:
                context.check()
                rows, columns, weights = _draw_neighbors(matrix, frontier, fanout, generator)
                kept = ~held.has(rows, columns)
                found.append((rows[kept], columns[kept], weights[kept]))
            wider = _distinct(nodes, *(columns for _, columns, _ in found))
            nodes, frontier = wider, np.setdiff1d(wider, nodes, assume_unique=True)
        context.check()
        rows, columns, weights = (np.concatenate(parts) for parts in zip(*found, strict=True))
        del found
        rows, columns = nodes.searchsorted(rows).astype(np.int32), nodes.searchsorted(columns).astype(np.int32)
        strengths = sum(take_items(matrix.strengths, nodes) for matrix in graph.both_ways) - held.strengths(nodes)
        scales = ((1 + strengths.clip(min=0)) ** -0.5).astype(np.float32)
        convolution = sparse.csr_array((weights * scales[rows] * scales[columns], (rows, columns)), (len(nodes),) * 2)
        convolution += sparse.diags_array(scales**2, format="csr")
        if graph.features is None:
            return cls(nodes, convolution, sparse.eye_array(graph.nodes, format="csr", dtype=np.float32)[nodes])
        return cls(nodes, convolution, summing_to_one(Features(graph.features).take(context, nodes)))

    def field(self, pairs: np.ndarray, hops: int) -> tuple[Field, np.ndarray]:
        """The field of some pairs of the graph's indices, and the same pairs as rows of its output."""
        rows, local = np.unique(self.nodes.searchsorted(pairs), return_inverse=True)
        convolutions: list[Matrix] = []
        for _ in range(hops):
            block = self.convolution[rows]
            reached = np.zeros(len(self.nodes), bool)
            reached[block.indices] = True
            rows, columns = np.flatnonzero(reached), (reached.cumsum(dtype=np.int32) - 1)[block.indices]
            convolutions.insert(0, sparse.csr_array((block.data, columns, block.indptr), (block.shape[0], len(rows))))
        return Field(self.features[rows], convolutions), local.reshape(pairs.shape)
