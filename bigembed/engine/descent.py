"""A recipe from end to end: start, train, smooth."""

from bigembed.engine.plan import Machine, plan_training
from bigembed.engine.recipe import Recipe, Shape
from bigembed.engine.smoothing import smoothed
from bigembed.engine.start import spectral_start
from bigembed.engine.training import Trained, train
from bigembed.runtime.job import Job
from bigembed.store.graph import Graph


def descend(job: Job, machine: Machine, graph: Graph, recipe: Recipe) -> Trained:
    plan = plan_training(Shape.of(graph), recipe, machine)
    start = spectral_start(job, machine, graph, recipe, plan.dtype) if recipe.products else None
    return smoothed(job, machine, graph, recipe, train(job, graph, recipe, plan, machine, start))
