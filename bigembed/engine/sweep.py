"""Sampling out of core: walkers wait in files, grouped by block, and advance as each block of the CSR comes by."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from bigembed.engine.plan import SamplingPlan
from bigembed.engine.sampler import Sampler
from bigembed.kernels.buckets import group_walkers
from bigembed.kernels.random import seed_of
from bigembed.kernels.walk import AT, ENDED, HOP
from bigembed.runtime.blob import allocate
from bigembed.runtime.column import Column
from bigembed.runtime.job import Job
from bigembed.runtime.task import Context, Task
from bigembed.units import ceil_div, spans

# `keep(context, rows)` stores pairs, which it may overwrite, or else the walkers that have ended.
Keep = Callable[[Context, np.ndarray], Any]

_WALKERS_AT_A_CALL = 2**14
_LEAST_TASK_PAIRS = 2**25
# The last few walkers would each cost a pass over a large CSR, and have long forgotten their origin.
_STRAGGLERS = 0.02
_ARCS_PER_STRAGGLER = 200


@dataclass(frozen=True)
class _Batch:
    """Walkers for one thread: a range of those born in the block, or ranges of files."""

    seed: int
    born: tuple[int, int]
    waiting: list[tuple[Column, int, int]]

    @property
    def size(self) -> int:
        return self.born[1] - self.born[0] + sum(stop - start for _, start, stop in self.waiting)


def sweep(
    job: Job,
    sampler: Sampler,
    plan: SamplingPlan,
    walks: int,
    keep: Keep,
    seed: int,
    share: tuple[int, int] = (0, 1),
    spread: int = 1,
) -> list[Any]:
    """Run share `i` of `n` of `walks` walks, and give all that `keep` returned.

    Progress is counted in pairs, or in steps for a walk that gives none.
    """
    job.reserve(plan.memory)
    kept: list[Any] = []
    waiting: list[list[tuple[Column, int, int]]] = [[] for _ in range(sampler.blocks)]
    readers: dict[Column, int] = {}  # how many blocks have yet to take their walkers from each file
    arcs = sum(matrix.arcs for matrix in sampler.matrices)
    negligible = min(_STRAGGLERS * walks / share[1], arcs // _ARCS_PER_STRAGGLER) if sampler.walk.pairs_per_walk else 0

    for visit in itertools.count():
        block, births = visit % sampler.blocks, 0
        if visit < sampler.blocks:
            births = sampler.births(block, walks)
        elif sum(stop - start for ranges in waiting for _, start, stop in ranges) <= negligible:
            break
        born = (births * share[0] // share[1], births * (share[0] + 1) // share[1])
        taken, waiting[block] = waiting[block], []
        batches = _batches(born, taken, plan.batch_walkers, seed_of(seed, share[0], visit))
        tasks = [
            Task(_visit, sampler, block, batches[start:stop], plan, keep)
            for start, stop in spans(len(batches), task_batches(plan, len(batches), spread))
        ]
        for results, walkers, starts in itertools.chain.from_iterable(job.run("sample", tasks)):
            kept += results
            for destination, (start, stop) in enumerate(itertools.pairwise(starts)):
                if start < stop:
                    waiting[destination].append((walkers, start, stop))
                    readers[walkers] = readers.get(walkers, 0) + 1
        for walkers in {walkers for walkers, _, _ in taken}:
            readers[walkers] -= 1
            if not readers[walkers]:
                del readers[walkers]
                job.discard(walkers)
    job.discard(list(readers))
    return kept


def task_batches(plan: SamplingPlan, batches: int, spread: int) -> int:
    """A task does enough to repay loading its block, even if that leaves workers idle."""
    batch = plan.batch_pairs + plan.batch_walkers
    most = ceil_div(max(_LEAST_TASK_PAIRS, plan.block_bytes // 4), batch)
    return min(most, max(ceil_div(batches, spread), plan.block_bytes // 16 // batch))


def _batches(born: tuple[int, int], waiting: list[tuple[Column, int, int]], most: int, seed: int) -> list[_Batch]:
    batches = [_Batch(seed_of(seed, a), (born[0] + a, born[0] + b), []) for a, b in spans(born[1] - born[0], most)]
    ends = [0, *itertools.accumulate(stop - start for _, start, stop in waiting)]
    # Even a few walkers make several batches, so that threads can share them.
    for low, high in spans(ends[-1], min(most, max(_WALKERS_AT_A_CALL, ceil_div(ends[-1], 4)))):
        ranges = [
            (walkers, start + max(low, first) - first, start + min(high, last) - first)
            for (walkers, start, _), (first, last) in zip(waiting, itertools.pairwise(ends), strict=True)
            if first < high and last > low
        ]
        batches.append(_Batch(seed_of(seed, "waiting", low), (0, 0), ranges))
    return batches


def _visit(
    context: Context, sampler: Sampler, block: int, batches: list[_Batch], plan: SamplingPlan, keep: Keep
) -> list[tuple[list[Any], Column | None, list[int]]]:
    field = sampler.load(context, block)
    gives_pairs = bool(sampler.walk.pairs_per_walk)

    def run(batch: _Batch) -> tuple[list[Any], Column | None, list[int]]:
        if batch.waiting:
            walkers, at = allocate((batch.size, sampler.walk.walker_items), np.int32), 0
            for column, start, stop in batch.waiting:
                column.read_into(walkers[at : at + stop - start], start)
                at += stop - start
        else:
            walkers = field.spawn(batch.born[0], batch.size, batch.seed)
        pairs, filled, kept = allocate((plan.batch_pairs, 2), np.int32), 0, []
        calls = itertools.count()
        for start, stop in spans(len(walkers), _WALKERS_AT_A_CALL):
            some, done = walkers[start:stop], False
            while not done:
                before = filled if gives_pairs else int(some[:, HOP].sum())
                filled, done = field.advance(some, pairs, filled, seed_of(batch.seed, next(calls)))
                context.advance((filled if gives_pairs else int(some[:, HOP].sum())) - before)
                if filled and (not done or stop == len(walkers)):
                    kept.append(keep(context, pairs[:filled]))
                    filled = 0
        del pairs
        if not gives_pairs and (ended := walkers[:, AT] == ENDED).any():
            kept.append(keep(context, walkers if ended.all() else walkers[ended]))
        if sampler.blocks == 1:
            return kept, None, []
        grouped, starts = allocate(walkers.shape, np.int32), np.zeros(sampler.blocks + 1, np.int64)
        group_walkers(walkers, np.array(sampler.bounds), starts, grouped)
        return kept, context.write(grouped[: starts[-1]]) if starts[-1] else None, starts.tolist()

    return context.map(run, batches, min(context.threads, plan.batches_at_once))
