"""What a method asks of the engine. These are plain descriptions, quick to import."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from bigembed.store.graph import Graph

UNBOUNDED = 2**30
_MOST_CANDIDATES = 32


def padded(dim: int) -> int:
    """Vectors are kept as whole runs of 16 numbers, the rest being zeros."""
    return -(-dim // 16) * 16


@dataclass(frozen=True)
class Shape:
    """All that a plan knows of a graph."""

    nodes: int
    arcs: int
    directed: bool = False
    weighted: bool = False
    longest_row: int = 0
    id_bytes: int = 0
    features: int = 0  # their width
    feature_bytes: int = 0

    @classmethod
    def of(cls, graph: Graph) -> Shape:
        from bigembed.store.features import Features

        longest = max(matrix.longest_row for matrix in graph.both_ways)
        features = Features(graph.features) if graph.features else None
        sizes = (features.width, features.nbytes) if features else (0, 0)
        return cls(graph.nodes, graph.outgoing.arcs, graph.directed, graph.weighted, longest, graph.ids.nbytes, *sizes)

    @property
    def csr_bytes(self) -> int:
        """Of one direction."""
        return self.arcs * (8 if self.weighted else 4) + 12 * self.nodes

    @property
    def graph_bytes(self) -> int:
        return self.csr_bytes * (1 + self.directed) + self.id_bytes + self.feature_bytes


@dataclass(frozen=True)
class Surf:
    """Pair a walk's origin with the nodes that it visits."""

    alpha: float = 1.0  # the chance of each step after the first
    hops: int = UNBOUNDED
    restarts: bool = False  # at a sink, go on from the origin, as personalised PageRank does
    keep: tuple[float, ...] = ()  # the chance of a pair at each of `hops` hops; empty for always
    meets: bool = False  # go against the arcs, then as many steps along them, and pair only the end (SimRank)
    self_pairs: bool = False
    by_strength: bool = False  # start from nodes by their weighted degree, not uniformly
    fill: float = 1.0  # the share of its pairs that a walk gives, where sinks cut it short

    @property
    def pairs_per_walk(self) -> float:
        if self.meets:
            return self.fill
        if self.keep:
            return self.fill * sum(chance * self.alpha**hop for hop, chance in enumerate(self.keep))
        return self.fill * (self.hops if self.alpha == 1 else (1 - self.alpha**self.hops) / (1 - self.alpha))

    @property
    def walker_items(self) -> int:
        return 3


@dataclass(frozen=True)
class Trace:
    """Truncated walks, second order unless p = q = 1. With a window, their skip-gram pairs; else the walks."""

    length: int  # in nodes
    window: int = 0
    p: float = 1.0
    q: float = 1.0
    fill: float = 1.0  # as in `Surf`

    @property
    def pairs_per_walk(self) -> float:
        distances = range(1, min(self.window, self.length - 1) + 1)
        return self.fill * sum(2 * (self.length - d) * (self.window - d + 1) / self.window for d in distances)

    @property
    def ring(self) -> int:
        """How many nodes a walker remembers."""
        return min(self.length, 1 << max(1, (self.window - 1).bit_length())) if self.window else self.length

    @property
    def surplus(self) -> float:
        """By what share the bias to step back exceeds every other."""
        return max(0.0, min(1.0, self.q) / self.p - 1)

    @property
    def candidates(self) -> int:
        """How many proposals a walker takes to another block: about one in q passes, and a trip costs a sweep."""
        return 1 if self.q == 1 else max(2, min(_MOST_CANDIDATES, math.ceil(2 * self.q)))

    @property
    def walker_items(self) -> int:
        return 2 + self.ring + self.candidates


Walk = Surf | Trace


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """One run of descent over sampled pairs, from its start to its smoothing."""

    walk: Walk
    dim: int
    pairs: int
    learning_rate: float
    final_rate: float = 0.0  # as a share of the first
    tables: int = 1  # with two, a row holds a node's vector as a source and then as a target
    negatives: int = 3
    share: int = 16  # pairs in a row that use the same negatives
    negative_power: float = 0.0  # negatives are drawn by weighted degree to this power
    nce: bool = True  # shift scores as noise-contrastive estimation does; otherwise plain negative sampling
    noise: Literal["uniform", "normal", "word2vec"] = "uniform"  # the random start
    products: int = 0  # of the spectral start; 0 for the random one
    smooth: int = 0
    seed: int = 0

    @property
    def width(self) -> int:
        return padded(self.dim) * self.tables
