"""Sinks cut walks short, and a node is not paired with itself. Trial walks tell how many more that takes."""

import dataclasses

import numpy as np

from bigembed.engine.plan import Machine, plan_sampling
from bigembed.engine.recipe import Recipe, Shape, Trace
from bigembed.engine.sampler import prepare_sampler
from bigembed.engine.sweep import sweep
from bigembed.errors import InputError
from bigembed.runtime.job import Job
from bigembed.runtime.task import Context
from bigembed.store.graph import Graph

_LEAST_WALKS = 16384
_MARGIN = 0.97  # for chance, and for the stragglers that a sweep drops
_NODES_PER_WALK = 256
_LEAST_FILL = 0.005  # walks that give less are not worth 200 times the work


def allow_for_losses(job: Job, machine: Machine, graph: Graph, recipe: Recipe) -> Recipe:
    walk, walks = recipe.walk, max(_LEAST_WALKS, graph.nodes // _NODES_PER_WALK)
    if isinstance(walk, Trace) and not graph.directed:
        return recipe
    plan = plan_sampling(Shape.of(graph), walk, walks, machine)
    if not graph.directed and plan.block_bytes < Shape.of(graph).csr_bytes:
        return _filled(recipe, 1.0)  # a trial would read the CSR many times, to learn little

    def try_walks() -> int:
        sampler = prepare_sampler(job, graph, walk, plan.block_bytes)
        return sum(sweep(job, sampler, plan, walks, _count, recipe.seed))

    pairs = job.step("pilot", try_walks)
    if not pairs and graph.edges == graph.summary.get("self_loops"):
        return recipe
    if not pairs:
        raise InputError(
            f"none of {walks:,} trial walks along the arcs gave a pair of nodes. "
            "Choose another similarity, or leave --directed out."
        )
    return _filled(recipe, max(_LEAST_FILL, pairs / walks / walk.pairs_per_walk))


def _filled(recipe: Recipe, fill: float) -> Recipe:
    return dataclasses.replace(recipe, walk=dataclasses.replace(recipe.walk, fill=fill * _MARGIN))


def _count(context: Context, pairs: np.ndarray) -> int:
    return len(pairs)
