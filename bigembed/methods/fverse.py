"""fVERSE: VERSE (Tsitsulin, Mottin, Karras and Müller, WWW 2018) with nothing sampled.

It minimises the cross-entropy between each exact row sim(u, ·) and softmax(u · v) over all v, with Adam.
"""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import TYPE_CHECKING

from bigembed.engine.recipe import Recipe, Shape, padded
from bigembed.errors import OptionError
from bigembed.methods.base import ModelOptions
from bigembed.methods.sampled import published, tuned
from bigembed.methods.verse import Similar
from bigembed.settings import setting

if TYPE_CHECKING:
    from bigembed.engine.embedding import Embedding
    from bigembed.engine.plan import Forecast, Machine
    from bigembed.runtime.job import Job
    from bigembed.store.graph import Graph

MOST_NODES = 50_000
_EPOCHS, _COLD_EPOCHS = 20, 250  # after a spectral start, and from noise
_STEP_LENGTH = 0.5  # Adam moves each number by about its rate, so a vector by the root of `dim` times that
_PRODUCTS_PER_SECOND = 4e10  # dense multiply-adds of one core, roughly


@dataclass(frozen=True, kw_only=True)
class FVerse(Similar):
    """The exhaustive VERSE. Its time grows with the square of the nodes.

    >>> import bigembed
    >>> model = bigembed.embed([("a", "b"), ("b", "c")], method=bigembed.FVerse(), dim=8, quiet=True)
    >>> model.vectors.shape
    (3, 8)
    """

    name = "fverse"
    ignores = ("samples_per_node",)

    epochs: int | None = setting(
        None, f"steps of Adam (default: {_EPOCHS}, or {_COLD_EPOCHS} from a random start)", int, least=1, most=100_000
    )

    def check(self, options: ModelOptions) -> None:
        super().check(options)
        if self.built_in == "simrank":
            raise OptionError("--method fverse has no exact rows for --similarity simrank. Use --method verse.")

    def _recipe(self, shape: Shape, options: ModelOptions) -> tuple[Recipe, int]:
        rate = options.learning_rate or _STEP_LENGTH / options.dim**0.5
        if options.paper:
            own = {"pairs": 0, "learning_rate": rate, "noise": "normal", "tables": self.order}
            recipe = published(self.walk(), shape, options, **own)  # type: ignore[arg-type]
        else:
            options = dataclasses.replace(options, start=options.start or "spectral", learning_rate=rate)
            recipe = tuned(self.walk(), shape, options, tables=self.order)
        return recipe, self.epochs or (_EPOCHS if recipe.products else _COLD_EPOCHS)

    def forecast(self, shape: Shape, options: ModelOptions, machine: Machine) -> Forecast:
        from bigembed.engine.plan import Forecast
        from bigembed.engine.softmax import plan_memory

        if shape.nodes > MOST_NODES:
            raise OptionError(
                f"--method fverse scores every pair of nodes, so it takes up to {MOST_NODES:,} nodes, and this graph "
                f"has {shape.nodes:,}. Use --method verse, which learns the same from samples."
            )
        recipe, epochs = self._recipe(shape, options)
        threads, memory = plan_memory(shape, recipe, machine)
        return Forecast(
            peak_memory=machine.overhead + memory,
            peak_disk=shape.graph_bytes + 6 * 4 * shape.nodes * recipe.width,
            seconds=epochs * 3 * shape.nodes**2 * padded(recipe.dim) / _PRODUCTS_PER_SECOND / threads,
        )

    def fit(self, job: Job, machine: Machine, graph: Graph, options: ModelOptions) -> Embedding:
        from bigembed.engine.embedding import Band, Embedding
        from bigembed.engine.smoothing import smooth
        from bigembed.engine.softmax import Similarity, fit_softmax
        from bigembed.engine.start import spectral_start

        graph = self.followed(job, graph, options)
        (recipe, epochs), width = self._recipe(Shape.of(graph), options), padded(options.dim)
        similarity = Similarity(graph.outgoing, self.alpha if self.built_in == "ppr" else None)
        start = spectral_start(job, machine, graph, recipe, "float32") if recipe.products else None
        trained = fit_softmax(job, machine, graph, similarity, recipe, epochs, start)
        table = smooth(job, machine, graph, trained.table, width, recipe.smooth) if recipe.smooth else trained.table
        used = {"epochs": epochs, "learning_rate": recipe.learning_rate, "smooth": recipe.smooth}
        return Embedding(
            [Band(table, 0, recipe.dim)],
            [Band(table, width, recipe.dim)] if self.order == 2 else [],
            used | {"start": "spectral" if recipe.products else "random"},
            losses=trained.losses,
        )
