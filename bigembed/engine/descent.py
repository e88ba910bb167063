"""A recipe from end to end: start, train, smooth."""

import dataclasses

from bigembed.engine.plan import Machine, plan_training
from bigembed.engine.recipe import Recipe, Shape, padded
from bigembed.engine.smoothing import smooth
from bigembed.engine.start import spectral_start
from bigembed.engine.training import Trained, train
from bigembed.runtime.job import Job
from bigembed.store.graph import Graph


def descend(job: Job, machine: Machine, graph: Graph, recipe: Recipe, similarity: Graph | None = None) -> Trained:
    """Pairs come from walks on `similarity` if it is given. The start and the smoothing follow `graph`."""
    walked = similarity or graph
    plan = plan_training(Shape.of(walked), recipe, machine)
    start = spectral_start(job, machine, graph, recipe, plan.dtype) if recipe.products else None
    trained = train(job, walked, recipe, plan, machine, start)
    if not recipe.smooth:
        return trained
    table = smooth(job, machine, graph, trained.table, padded(recipe.dim), recipe.smooth)
    return dataclasses.replace(trained, table=table)
