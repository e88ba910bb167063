"""Methods that descend over sampled pairs. Each gives only its recipes; the rule for effort is here."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from bigembed.engine.recipe import Recipe, Shape, Walk, padded
from bigembed.methods.base import Method, ModelOptions

if TYPE_CHECKING:
    from bigembed.engine.embedding import Embedding
    from bigembed.engine.plan import Forecast, Machine
    from bigembed.engine.training import Trained
    from bigembed.runtime.job import Job
    from bigembed.store.graph import Graph

_SMALL_GRAPH_PAIRS = 30_000_000  # about a second of training
_LEAST_SAMPLES, _MOST_SAMPLES = 200, 4000
_LEAST_PRODUCTS, _MOST_PRODUCTS = 8, 20
_ARCS_PER_ROW = 8  # what a product spends on a row besides its arcs
_SMOOTHINGS = 3


def samples_per_node(shape: Shape, options: ModelOptions) -> int:
    return options.samples_per_node or max(_LEAST_SAMPLES, min(_MOST_SAMPLES, _SMALL_GRAPH_PAIRS // shape.nodes))


def tuned(walk: Walk, shape: Shape, options: ModelOptions, *, rate_scale: float = 1.0, **rest: Any) -> Recipe:
    """The default recipe: the learning rate and the cost of the start follow from the pairs a node."""
    samples = samples_per_node(shape, options)
    pairs = samples * shape.nodes
    # The start may read one arc for each pair that is trained. Very few products are not worth having.
    products = min(_MOST_PRODUCTS, pairs // (shape.arcs * (1 + shape.directed) + _ARCS_PER_ROW * shape.nodes))
    if options.start == "spectral":
        products = max(products, _LEAST_PRODUCTS)
    elif options.start == "random" or products < _LEAST_PRODUCTS:
        products = 0
    settings: dict[str, Any] = {
        "dim": options.dim,
        "pairs": pairs,
        "learning_rate": options.learning_rate or rate_scale * 0.3 * min(1.0, 100 / samples) ** 0.7,
        "products": products,
        "smooth": _SMOOTHINGS if options.smooth is None else options.smooth,
        "seed": options.seed,
    }
    return Recipe(walk=walk, **(settings | rest))


def published(
    walk: Walk, shape: Shape, options: ModelOptions, *, pairs: int, learning_rate: float, **rest: Any
) -> Recipe:
    """The recipe under --paper. What the user sets still wins."""
    plain = dataclasses.replace(options, start=options.start or "random", smooth=options.smooth or 0)
    pairs = options.samples_per_node * shape.nodes if options.samples_per_node else pairs
    return tuned(walk, shape, plain, pairs=pairs, learning_rate=options.learning_rate or learning_rate, share=1, **rest)


@dataclass(frozen=True, kw_only=True)
class Sampled(Method):
    def recipes(self, shape: Shape, options: ModelOptions) -> list[Recipe]:
        """Their vectors are joined side by side."""
        raise NotImplementedError

    @property
    def keeps_context(self) -> bool:
        """Whether the second table is part of the model."""
        return False

    def forecast(self, shape: Shape, options: ModelOptions, machine: Machine) -> Forecast:
        from bigembed.engine.plan import plan_training

        forecasts = [plan_training(shape, recipe, machine).forecast for recipe in self.recipes(shape, options)]
        largest = max(forecasts, key=lambda forecast: forecast.peak_disk)
        return dataclasses.replace(largest, seconds=sum(forecast.seconds for forecast in forecasts))

    def fit(self, job: Job, machine: Machine, graph: Graph, options: ModelOptions) -> Embedding:
        return self.follow(job, machine, graph, self.recipes(Shape.of(graph), options))

    def follow(self, job: Job, machine: Machine, graph: Graph, recipes: list[Recipe]) -> Embedding:
        from bigembed.engine.descent import descend

        runs = [descend(job, machine, graph, recipe) for recipe in recipes]
        return self.assemble(graph, recipes, runs, "spectral" if recipes[-1].products else "random")

    def assemble(self, graph: Graph, recipes: list[Recipe], runs: list[Trained], start: str) -> Embedding:
        from bigembed.engine.embedding import Band, Embedding

        last = recipes[-1]
        used = {
            "samples_per_node": round(sum(recipe.pairs for recipe in recipes) / graph.nodes),
            "learning_rate": last.learning_rate,
            "negatives": last.negatives,
            "start": start,
            "start_products": last.products if start == "spectral" else 0,
            "smooth": last.smooth,
        }
        return Embedding(
            [Band(run.table, 0, recipe.dim) for run, recipe in zip(runs, recipes, strict=True)],
            [Band(runs[-1].table, padded(last.dim), last.dim)] if self.keeps_context else [],
            used,
            sum(run.pairs for run in runs),
            [((turn + at) / len(runs), loss) for turn, run in enumerate(runs) for at, loss in run.losses],
        )
