"""The rounds of descent: sample pairs into buckets, then train every class of states."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from bigembed.engine.buckets import Buckets, write_buckets
from bigembed.engine.plan import THREAD_BYTES, Machine, Plan
from bigembed.engine.recipe import Recipe
from bigembed.engine.sampler import prepare_sampler
from bigembed.engine.state import Drawing, Reading, Slice, State, train_state
from bigembed.engine.sweep import sweep
from bigembed.kernels.random import seed_of
from bigembed.runtime.column import Column
from bigembed.runtime.job import Job
from bigembed.runtime.records import record
from bigembed.runtime.task import Task
from bigembed.store.graph import Graph

_CURVE_POINTS = 64
_REMOTE_SLICE_SECONDS = 30.0  # a cluster reports progress only between slices


@record
@dataclass(frozen=True)
class Trained:
    table: Column
    pairs: int
    losses: list[tuple[float, float]]  # the share of the run that was done, and the loss then


def train(
    job: Job,
    graph: Graph,
    recipe: Recipe,
    plan: Plan,
    machine: Machine,
    start: Column | None,
    origins: Column | None = None,
) -> Trained:
    """Train from `start`, which is used up, or from noise. `origins` weighs where walks begin."""
    return job.step("train", _Training(job, graph, recipe, plan, machine, start, origins).run)


class _Training:
    def __init__(
        self,
        job: Job,
        graph: Graph,
        recipe: Recipe,
        plan: Plan,
        machine: Machine,
        start: Column | None,
        origins: Column | None,
    ) -> None:
        self.job, self.graph, self.recipe, self.plan, self.machine = job, graph, recipe, plan, machine
        self.start, self.origins = start, origins
        self.shards: dict[int, Column] = {}
        self.pairs = 0
        self.losses: list[tuple[float, float]] = []  # of the current class
        self.curve: list[tuple[float, float]] = []

    def run(self) -> Trained:
        job, recipe, plan = self.job, self.recipe, self.plan
        sampler = prepare_sampler(job, self.graph, recipe.walk, plan.sampling.block_bytes, self.origins)
        walks = max(1, round(recipe.pairs / recipe.walk.pairs_per_walk))
        if plan.fused:
            with job.stage("train", recipe.pairs, "pairs"):
                self._train_class(0, 0, [Drawing(sampler, walks)])
        for number in range(0 if plan.fused else plan.rounds):
            keep, share = partial(write_buckets, plan.schedule), (number, plan.rounds)
            draw = partial(sweep, job, sampler, plan.sampling, walks, keep, recipe.seed, share, self.machine.spread)
            with job.stage("sample", recipe.pairs / plan.rounds, "pairs", share):
                files = job.step("sample", draw)
            with job.stage("train", sum(file.pairs for file in files), "pairs", share):
                for place in range(plan.schedule.class_count):
                    self._train_class(number, place, self._readings(files, place))
            job.discard(files)
        return Trained(Column.join(list(self.shards.values())), self.pairs, _thinned(self.curve))

    def _readings(self, files: list[Buckets], place: int) -> list[Drawing | Reading]:
        schedule = self.plan.schedule
        return [
            Reading(
                schedule,
                [(file.data, int(file.starts[state]), int(file.starts[state + 1])) for file in files],
            )
            for state in range(place * schedule.side, (place + 1) * schedule.side)
        ]

    def _train_class(self, number: int, place: int, pairs: list[Drawing | Reading]) -> None:
        def work() -> tuple[list[Column], int, list[tuple[float, float]]]:
            self._train_states(number, place, pairs)
            return [self.shards[partition] for partition in sorted(self.shards)], self.pairs, _thinned(self.losses)

        shards, self.pairs, losses = self.job.step("class", work)
        self.shards, self.losses, self.start = dict(enumerate(shards)), [], None
        self.curve += losses

    def _train_states(self, number: int, place: int, pairs: list[Drawing | Reading]) -> None:
        job, plan, schedule = self.job, self.plan, self.plan.schedule
        threads = 1 if self.machine.deterministic else job.threads
        job.reserve(min(self.machine.memory, plan.state_bytes + threads * THREAD_BYTES))
        seconds = job.checkpoint_seconds / 2
        seconds = seconds if job.executor.local else min(seconds, _REMOTE_SLICE_SECONDS)
        turn, turns = number * schedule.class_count + place, plan.rounds * schedule.class_count
        period, strengths = (turn / turns, (turn + 1) / turns), self.graph.both_ways[-1].strengths
        waiting = [
            (State(self.recipe, schedule, plan.dtype, line, source, strengths, period, seed), 0)
            for line, source in zip(schedule.classes[place].tolist(), pairs, strict=True)
            for seed in [seed_of(self.recipe.seed, "train", turn, line[0])]
        ]
        while waiting:
            tasks = [self._task(state, chunk, threads, seconds) for state, chunk in waiting]
            slices: list[Slice] = job.run("train", tasks)
            unfinished = []
            for (state, _), done in zip(waiting, slices, strict=True):
                self.shards.update(zip(state.partitions, done.shards, strict=True))
                self.pairs += done.pairs
                self.losses += done.losses
                if done.next_chunk < state.pairs.chunks:
                    unfinished.append((state, done.next_chunk))
            waiting = unfinished
            job.discard(self.start)

    def _task(self, state: State, chunk: int, threads: int, seconds: float) -> Task:
        own = [self.shards[partition] for partition in state.partitions if partition in self.shards]
        shards: list[tuple[Column, int] | None] = [(shard, 0) for shard in own] or [
            None if self.start is None else (self.start, self.plan.schedule.rows(partition)[0])
            for partition in state.partitions
        ]
        return Task(train_state, state, shards, chunk, threads, seconds, consumes=own)


def _thinned(losses: list[tuple[float, float]]) -> list[tuple[float, float]]:
    parts = np.array_split(np.array(sorted(losses)), min(len(losses), _CURVE_POINTS)) if losses else []
    return [tuple(part.mean(axis=0)) for part in parts]
