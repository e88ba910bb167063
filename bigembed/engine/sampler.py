"""A walk on a graph, made ready to draw from: one block of the CSR at a time."""

from __future__ import annotations

import itertools
from dataclasses import dataclass

import numpy as np

from bigembed.engine.blocks import cut_rows
from bigembed.engine.plan import ground_bytes
from bigembed.engine.recipe import Shape, Surf, Trace, Walk
from bigembed.errors import InputError
from bigembed.kernels.paths import NO_CANDIDATE, Tracing, trace
from bigembed.kernels.random import CERTAIN, NO_ALIASES, aliases_of, build_aliases, draw_in_runs
from bigembed.kernels.walk import AT, IN_TURN, MEMORY, Ground, Surfing, surf
from bigembed.runtime.blob import allocate
from bigembed.runtime.column import Column
from bigembed.runtime.job import Job
from bigembed.runtime.task import Context, Task
from bigembed.store.graph import Csr, Graph
from bigembed.units import MIB, spans

_ALIAS_BLOCK_BYTES = 256 * MIB
_ALIAS_ROWS = 2**14


@dataclass(frozen=True)
class Sampler:
    walk: Walk
    matrices: list[Csr]  # the CSR, and its transpose if the walk needs that
    aliases: list[Column]  # for each, if it is weighted
    origins: Column | None  # how often each node starts a walk; None for all alike that can
    bounds: list[int]  # of the blocks
    shares: list[float]  # the share of the walks that start before each bound

    @property
    def blocks(self) -> int:
        return len(self.bounds) - 1

    def births(self, block: int, walks: int) -> int:
        return round(walks * self.shares[block + 1]) - round(walks * self.shares[block])

    def load(self, context: Context, block: int) -> Field:
        return Field(context, self, *self.bounds[block : block + 2])


def prepare_sampler(job: Job, graph: Graph, walk: Walk, block_bytes: int, origins: Column | None = None) -> Sampler:
    matrices = graph.both_ways if isinstance(walk, Surf) and walk.meets else [graph.outgoing]
    if origins is None and isinstance(walk, Surf) and walk.by_strength:
        origins = graph.outgoing.strengths
    row_bytes, arc_bytes = ground_bytes(Shape.of(graph), walk)
    job.reserve(min(job.memory, 32 * MIB))
    bounds, masses = job.call("blocks", _survey, matrices, origins, row_bytes, arc_bytes // len(matrices), block_bytes)
    if not masses[-1]:
        raise InputError("no walk can start: none of the nodes to start from has an edge to follow.")
    aliases = [job.step("aliases", lambda m=matrix: _aliases(job, m)) for matrix in matrices if graph.weighted]  # type: ignore[misc]
    return Sampler(walk, matrices, aliases, origins, bounds, [mass / masses[-1] for mass in masses])


def _start_weights(matrix: Csr, origins: Column | None, start: int, stop: int) -> np.ndarray:
    can_leave = np.diff(matrix.offsets.read(start, stop + 1)) > 0
    return can_leave if origins is None else can_leave * origins.read(start, stop)


def _survey(
    context: Context, matrices: list[Csr], origins: Column | None, row_bytes: int, arc_bytes: int, budget: int
) -> tuple[list[int], list[float]]:
    bounds, masses = cut_rows(context, matrices, row_bytes, arc_bytes, budget), [0.0]
    for first, stop in itertools.pairwise(bounds):
        parts = (_start_weights(matrices[-1], origins, first + a, first + b) for a, b in spans(stop - first, 2**19))
        masses.append(masses[-1] + sum(float(part.sum(dtype=np.float64)) for part in parts))
    return bounds, masses


def _aliases(job: Job, matrix: Csr) -> Column:
    budget = min(job.memory * 3 // 4, _ALIAS_BLOCK_BYTES)
    job.reserve(min(job.memory, max(min(budget, 16 * (matrix.nodes + matrix.arcs)), 16 * matrix.longest_row)))
    bounds = job.call("blocks", cut_rows, [matrix], 16, 16, budget)
    return Column.join(job.run("aliases", [Task(_alias_block, matrix, *rows) for rows in itertools.pairwise(bounds)]))


def _alias_block(context: Context, matrix: Csr, start: int, stop: int) -> Column:
    """For each arc, the chance to take it when it is picked, and the neighbour to go to otherwise."""
    block = matrix.load(context, start, stop)
    aliases = allocate((len(block.neighbors), 2), np.uint32)

    def build(rows: tuple[int, int]) -> None:
        build_aliases(block.offsets[rows[0] : rows[1] + 1], block.weights, block.neighbors, aliases)

    context.map(build, spans(stop - start, _ALIAS_ROWS))
    return context.write(aliases, give=True)


class Field:
    """A block in memory, which threads share."""

    def __init__(self, context: Context, sampler: Sampler, first: int, stop: int) -> None:
        walk = self._walk = sampler.walk
        self._ground = _load_ground(context, sampler, first, stop)
        weights = _start_weights(sampler.matrices[-1], sampler.origins, first, stop)
        self._starts = np.flatnonzero(weights).astype(np.int32)
        uniform = sampler.origins is None or not len(self._starts)
        self._start_aliases = None if uniform else aliases_of(weights[self._starts], len(self._starts))
        self._starts += first
        self._kernel = surf if isinstance(walk, Surf) else trace
        self._rule = (
            _surfing(walk) if isinstance(walk, Surf) else _tracing(context, walk, sampler.matrices[0], first, stop)
        )

    def spawn(self, first: int, count: int, seed: int) -> np.ndarray:
        """Walkers `first` to `first + count` of those born here. Unweighted origins take turns."""
        size = len(self._starts)
        if self._start_aliases is None:
            turn = self._starts[first % size :][:count]
            origins = np.concatenate([turn, np.resize(self._starts[: count - len(turn)], count - len(turn))])
        else:
            places = np.zeros((count, 1), np.int32)
            draw_in_runs(places.reshape(-1), size, size, self._start_aliases, seed, places)
            origins = self._starts[places[:, 0]]
        walkers = np.zeros((count, self._walk.walker_items), np.int32)
        walkers[:, -1] = NO_CANDIDATE
        walkers[:, AT] = walkers[:, MEMORY] = origins
        return walkers

    def advance(self, walkers: np.ndarray, pairs: np.ndarray, filled: int, seed: int) -> tuple[int, bool]:
        """Move `walkers` and append to `pairs`. Gives its new length, and False if it ran out of room."""
        return self._kernel(self._ground, self._rule, walkers, np.empty((IN_TURN, 3), np.int64), pairs, filled, seed)


def _load_ground(context: Context, sampler: Sampler, first: int, stop: int) -> Ground:
    offsets = [context.read(matrix.offsets, first, stop + 1) for matrix in sampler.matrices]
    ranges = [(int(each[0]), int(each[-1])) for each in offsets]

    def joined(columns: list[Column]) -> np.ndarray:
        if len(columns) == 1:
            return context.read(columns[0], *ranges[0])
        ends = [0, *itertools.accumulate(b - a for a, b in ranges)]
        out = allocate((ends[-1], *columns[0].shape[1:]), columns[0].dtype)
        for column, (a, _), (low, high) in zip(columns, ranges, itertools.pairwise(ends), strict=True):
            context.read_into(out[low:high], column, a)
        return out

    local, before = allocate((len(offsets), stop - first + 1), np.int64), 0
    for row, each, (a, b) in zip(local, offsets, ranges, strict=True):
        np.subtract(each, a - before, out=row)
        before += b - a
    del offsets, each
    neighbors = joined([matrix.neighbors for matrix in sampler.matrices])
    aliases = joined(sampler.aliases) if sampler.aliases else NO_ALIASES
    return Ground(local.reshape(-1), neighbors, aliases, first, stop, local.size - local.shape[1])


def _chance(share: float) -> int:
    return round(share * CERTAIN)


def _surfing(walk: Surf) -> Surfing:
    keep = np.array([_chance(share) for share in walk.keep], np.int64)
    return Surfing(_chance(walk.alpha), walk.hops, walk.restarts, walk.self_pairs, walk.meets, keep)


def _tracing(context: Context, walk: Trace, matrix: Csr, first: int, stop: int) -> Tracing:
    biases = (1 / walk.p, 1.0, 1 / walk.q)
    back, near, far = (_chance(min(1.0, bias / max(biases[1:]))) for bias in biases)
    weights = strengths = np.empty(0, np.float32)
    if walk.surplus and matrix.weights is not None:
        arcs = (int(matrix.offsets.read(row, row + 1)[0]) for row in (first, stop))
        weights, strengths = context.read(matrix.weights, *arcs), context.read(matrix.strengths, first, stop)
    mask, biased = walk.ring - 1 if walk.ring < walk.length else -1, walk.p != 1 or walk.q != 1
    chances = back, near, far, walk.surplus
    return Tracing(walk.length - 1, walk.window, mask, walk.candidates, biased, *chances, weights, strengths)
