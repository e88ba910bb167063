"""The task that trains one state: load its shards, descend on all threads, and write their next versions."""

import itertools
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from bigembed.engine.buckets import read_share
from bigembed.engine.recipe import Recipe, padded
from bigembed.engine.sampler import Sampler
from bigembed.engine.schedule import Schedule
from bigembed.engine.tables import fill_noise
from bigembed.errors import DivergedError
from bigembed.kernels.lanes import raw
from bigembed.kernels.random import NO_ALIASES, aliases_of, draw_in_runs, seed_of
from bigembed.kernels.sgd import Objective, train_pairs
from bigembed.runtime.blob import allocate
from bigembed.runtime.column import Column
from bigembed.runtime.records import record
from bigembed.runtime.task import Context
from bigembed.units import GIB, ceil_div

_MOST_CALL_PAIRS = 2**17
_LEAST_CHUNKS = 64  # so that the rate falls smoothly on a tiny graph
_LOSS_POINTS = 64
_HOPELESS_LOSS = 1e4
_SAVED_ON_STOP_BYTES = 2 * GIB  # more would take longer to write than a stop may

Chunk = Callable[[int], Iterator[np.ndarray]]  # the pairs of one chunk, by its number


@dataclass(frozen=True)
class Drawing:
    """Pairs drawn as they are needed, from a CSR that is all in memory."""

    sampler: Sampler
    walks: int

    @property
    def chunks(self) -> int:
        pairs = math.ceil(self.walks * self.sampler.walk.pairs_per_walk)
        return min(self.walks, max(_LEAST_CHUNKS, ceil_div(pairs, _MOST_CALL_PAIRS * 7 // 8)))

    def open(self, context: Context, seed: int) -> Chunk:
        field, chunks = self.sampler.load(context, 0), self.chunks

        def draw(chunk: int) -> Iterator[np.ndarray]:
            first, stop = self.walks * chunk // chunks, self.walks * (chunk + 1) // chunks
            walkers = field.spawn(first, stop - first, seed_of(seed, chunk))
            pairs = np.empty((_MOST_CALL_PAIRS, 2), np.int32)
            for call in itertools.count():
                filled, done = field.advance(walkers, pairs, 0, seed_of(seed, chunk, call))
                yield pairs[:filled]
                if done:
                    return

        return draw


@dataclass(frozen=True)
class Reading:
    """Pairs from a state's share of each file of buckets."""

    schedule: Schedule
    shares: list[tuple[Column, int, int]]

    @property
    def chunks(self) -> int:
        return len(self.shares)

    def open(self, context: Context, seed: int) -> Chunk:
        order = np.random.default_rng(seed).permutation(self.chunks)
        return lambda chunk: read_share(
            self.schedule, self.shares[order[chunk]], _MOST_CALL_PAIRS, seed_of(seed, chunk)
        )


@dataclass(frozen=True)
class State:
    recipe: Recipe
    schedule: Schedule
    dtype: str
    partitions: list[int]
    pairs: Drawing | Reading
    strengths: Column  # of all nodes, for drawing negatives
    period: tuple[float, float]  # the part of the whole run that this state's class takes
    seed: int


@record
@dataclass(frozen=True)
class Slice:
    """How far a task got."""

    shards: list[Column]
    next_chunk: int
    pairs: int
    losses: list[tuple[float, float]]  # the share of the run that was done, and the loss then


def train_state(
    context: Context,
    state: State,
    shards: list[tuple[Column, int] | None],
    chunk: int,
    threads: int,
    seconds: float,
) -> Slice:
    """Go on from `chunk` for about `seconds`. A shard is a column and a row of it, or None for noise.

    Seeds and rates follow from the chunk's number, so where the clock cuts a slice changes no result.
    """
    recipe, schedule, chunks, began = state.recipe, state.schedule, state.pairs.chunks, time.monotonic()
    ranges = [schedule.rows(partition) for partition in state.partitions]
    table = allocate((sum(stop - start for start, stop in ranges), recipe.width), state.dtype)
    slots = [table[slot * schedule.span :][: stop - start] for slot, (start, stop) in enumerate(ranges)]
    for rows, (start, _), shard in zip(slots, ranges, shards, strict=True):
        if shard is None:
            fill_noise(context, rows, start, recipe.dim, recipe.noise, recipe.seed)
        else:
            context.read_into(rows, *shard)
    aliases = NO_ALIASES
    if recipe.negative_power:
        weights = np.concatenate([state.strengths.read(start, stop) for start, stop in ranges])
        aliases = aliases_of(np.power(weights, recipe.negative_power, out=weights), schedule.span)
    draw, objective = state.pairs.open(context, state.seed), _objective(recipe, schedule.nodes)

    # However short the interval, a slice spends longer on training than on moving its shards.
    stopping, deadline = context.stopping, began + max(seconds, 4 * (time.monotonic() - began))
    if table.nbytes <= _SAVED_ON_STOP_BYTES:
        context.stopping = None  # a stop ends the slice early, and keeps its work
    numbers = iter(range(chunk, chunks))
    counts, losses = np.zeros((2, min(chunks, _LOSS_POINTS)))
    taken = [chunk]

    def descend(_: int) -> int:
        trained = 0
        for number in numbers:
            taken.append(number + 1)
            done = state.period[0] + (state.period[1] - state.period[0]) * (number + 0.5) / chunks
            rate = recipe.learning_rate * (1 - done * (1 - recipe.final_rate))
            for call, pairs in enumerate(draw(number)):
                negatives = np.empty((ceil_div(len(pairs), recipe.share), recipe.negatives), np.int32)
                # Pairs are sorted by their target's partition, and so their negatives come from it too.
                anchors, seed = (
                    pairs[:: recipe.share, 1].copy(),
                    seed_of(state.seed, "negatives", number, call),
                )
                draw_in_runs(anchors, schedule.span, len(table), aliases, seed, negatives)
                loss = train_pairs(raw(table), pairs, negatives, objective, rate)
                if not loss < _HOPELESS_LOSS:
                    raise DivergedError(
                        f"training diverged (the loss is {loss:.3g}). "
                        f"Lower --learning-rate from {recipe.learning_rate:.3g}."
                    )
                # One chunk stands for each point, so that the curve does not show where slices were cut.
                point, rest = divmod(number * len(counts), chunks)
                if rest < len(counts):
                    counts[point] += len(pairs)
                    losses[point] += len(pairs) * loss
                trained += len(pairs)
                context.advance(len(pairs), loss)
            if time.monotonic() > deadline or (stopping and stopping()):
                break
        return trained

    trained = sum(context.map(descend, range(min(threads, context.threads))))
    times = np.interp(np.arange(len(counts)) + 0.5, (0, max(1, len(counts))), state.period)
    curve = [(times[point], losses[point] / counts[point]) for point in np.flatnonzero(counts)]
    return Slice([context.write(rows, give=len(slots) == 1) for rows in slots], max(taken), trained, curve)


def _objective(recipe: Recipe, nodes: int) -> Objective:
    width = padded(recipe.dim)
    biases = (math.log(nodes), math.log(nodes / recipe.negatives)) if recipe.nce else (0.0, 0.0)
    return Objective(width, width * (recipe.tables - 1), recipe.share, *biases)
