"""Fitting a method from an earlier model: what `update` and `embed(init=...)` share."""

import itertools

from bigembed.api.model import Model
from bigembed.engine.embedding import Embedding
from bigembed.engine.plan import Machine
from bigembed.engine.recipe import Shape
from bigembed.engine.warm import Earlier, extend, retrain
from bigembed.errors import InputError, OptionError
from bigembed.methods.base import METHODS, Method, ModelOptions
from bigembed.methods.sampled import Sampled
from bigembed.runtime.column import Column
from bigembed.runtime.job import Job
from bigembed.runtime.task import Context
from bigembed.store.graph import Graph
from bigembed.store.matching import ranks_in
from bigembed.units import spans


def check_warm(method: Method, what: str) -> Sampled:
    if not isinstance(method, Sampled) or not getattr(method, "built_in", True):
        able = ", ".join(name for name, other in METHODS.items() if issubclass(other, Sampled))
        raise OptionError(f"{what} needs a method that trains on walks over the graph ({able}). Embed afresh instead.")
    return method


def fit_warm(
    job: Job, machine: Machine, graph: Graph, method: Sampled, options: ModelOptions, model: Model, added: list[Column]
) -> Embedding:
    """Around the `added` strengths if there are any, and else everywhere."""
    contents, recipes = model.contents, method.recipes(Shape.of(graph), options)
    if bool(contents.ids.sides) != bool(graph.ids.sides):
        raise OptionError("one of the model and the graph is bipartite, and the other is not. Check --bipartite.")
    ranks = ranks_in(job, graph.ids, contents.ids)
    if not job.call("shared", _any_found, ranks):
        raise InputError(f"{model.path or 'the model'} has none of this graph's ids. Check that it is the right model.")
    tables = [contents.vectors, contents.vectors if contents.context is None else contents.context]
    smoothed, runs = bool(model.description["settings"].get("smooth")), []
    for recipe, first in zip(recipes, itertools.accumulate((each.dim for each in recipes), initial=0), strict=False):
        earlier = Earlier(tables[: recipe.tables], first, ranks, smoothed)
        common = job, machine, graph, recipe, earlier
        runs.append(extend(*common, added) if added else retrain(*common))
    return method.assemble(graph, recipes, runs, "model")


def _any_found(context: Context, ranks: Column) -> bool:
    return any((ranks.read(*span) >= 0).any() for span in spans(len(ranks), 2**20))
