"""Sinks cut walks short. A few trial walks tell how many more it takes to give the planned pairs."""

import dataclasses

import numpy as np

from bigembed.engine.plan import Machine, plan_sampling
from bigembed.engine.recipe import Recipe, Shape
from bigembed.engine.sampler import prepare_sampler
from bigembed.engine.sweep import sweep
from bigembed.errors import InputError
from bigembed.runtime.job import Job
from bigembed.runtime.task import Context
from bigembed.store.graph import Graph

_LEAST_WALKS = 4096
_NODES_PER_WALK = 256
_LEAST_FILL = 0.005  # walks that give less are not worth 200 times the work


def allow_for_sinks(job: Job, machine: Machine, graph: Graph, recipe: Recipe) -> Recipe:
    if not graph.directed:
        return recipe
    walk, walks = recipe.walk, max(_LEAST_WALKS, graph.nodes // _NODES_PER_WALK)

    def try_walks() -> int:
        plan = plan_sampling(Shape.of(graph), walk, walks, machine)
        sampler = prepare_sampler(job, graph, walk, plan.block_bytes)
        return sum(sweep(job, sampler, plan, walks, _count, recipe.seed))

    with job.stage("pilot", None, "pairs"):
        pairs = job.step("pilot", try_walks)
    if not pairs:
        raise InputError(
            f"none of {walks:,} trial walks along the arcs gave a pair of nodes. "
            "Choose another similarity, or leave --directed out."
        )
    fill = max(_LEAST_FILL, pairs / walks / walk.pairs_per_walk)
    return dataclasses.replace(recipe, walk=dataclasses.replace(walk, fill=fill))


def _count(context: Context, pairs: np.ndarray) -> int:
    return len(pairs)
