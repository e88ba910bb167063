"""Whole walks, drawn into files."""

from dataclasses import dataclass

import numpy as np

from bigembed.engine.plan import Machine, plan_sampling
from bigembed.engine.recipe import Shape, Trace
from bigembed.engine.sampler import prepare_sampler
from bigembed.engine.sweep import sweep
from bigembed.kernels.walk import HOP, MEMORY
from bigembed.runtime.column import Column
from bigembed.runtime.job import Job
from bigembed.runtime.records import record
from bigembed.runtime.task import Context
from bigembed.store.graph import Csr, Graph
from bigembed.units import MIB, spans

_SCAN_ROWS = 2**19


@record
@dataclass(frozen=True)
class Walks:
    walkers: Column  # that have ended: each remembers its whole walk
    steps: int

    def read(self, start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        """The indices along some walks, end to end, and the length of each walk."""
        walkers = self.walkers.read(start, stop)
        lengths = walkers[:, HOP] + 1
        return walkers[:, MEMORY:][np.arange(walkers.shape[1] - MEMORY) < lengths[:, None]], lengths


def draw_walks(job: Job, machine: Machine, graph: Graph, walk: Trace, per_node: int, seed: int) -> list[Walks]:
    """`per_node` walks from every node. Those of a node with no way out are that node alone."""

    def work() -> list[Walks]:
        job.reserve(min(job.memory, 32 * MIB))
        alone = job.call("sinks", _sinks, graph.outgoing)
        walks = per_node * (graph.nodes - sum(len(part.walkers) for part in alone))
        plan = plan_sampling(Shape.of(graph), walk, walks, machine)
        sampler = prepare_sampler(job, graph, walk, plan.block_bytes)
        return sweep(job, sampler, plan, walks, _keep, seed, spread=machine.spread) + per_node * alone

    with job.stage("walk", per_node * graph.nodes * (walk.length - 1), "steps"):
        return job.step("walk", work)


def _keep(context: Context, walkers: np.ndarray) -> Walks:
    return Walks(context.write(walkers, give=True), int(walkers[:, HOP].sum()))


def _sinks(context: Context, matrix: Csr) -> list[Walks]:
    found = []
    for start, stop in spans(matrix.nodes, _SCAN_ROWS):
        context.check()
        if len(sinks := start + np.flatnonzero(np.diff(matrix.offsets.read(start, stop + 1)) == 0)):
            walkers = np.zeros((len(sinks), MEMORY + 1), np.int32)
            walkers[:, MEMORY] = sinks
            found.append(_keep(context, walkers))
    return found
