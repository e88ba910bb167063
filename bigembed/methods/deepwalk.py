"""DeepWalk (Perozzi, Al-Rfou and Skiena, KDD 2014).

Truncated random walks are sentences for skip-gram. As in word2vec, each window shrinks at random, targets have
a table of their own, and negatives are drawn by degree to the power 0.75.
"""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from bigembed.engine.recipe import Recipe, Shape, Trace
from bigembed.errors import OptionError
from bigembed.methods.base import ModelOptions
from bigembed.methods.sampled import Sampled, published, samples_per_node, tuned
from bigembed.settings import setting

if TYPE_CHECKING:
    from bigembed.engine.embedding import Embedding
    from bigembed.engine.plan import Machine
    from bigembed.runtime.job import Job
    from bigembed.store.graph import Graph

LONGEST_WALK = 10_000  # gensim cuts longer sentences
MOST_WALKS = 100_000
WORD2VEC: dict[str, Any] = {"negative_power": 0.75, "nce": False, "noise": "word2vec"}
WORD2VEC_RATES: dict[str, Any] = {"learning_rate": 0.025, "final_rate": 0.0001}
_MOST_SAMPLES = 10**7
_LEAST_WALKS = 4


@dataclass(frozen=True, kw_only=True)
class DeepWalk(Sampled):
    """DeepWalk, with negative sampling.

    >>> import bigembed
    >>> model = bigembed.embed([("a", "b"), ("b", "c")], method=bigembed.DeepWalk(window=5), dim=8, quiet=True)
    >>> model.vectors.shape
    (3, 8)
    """

    name = "deepwalk"
    paper_walks: ClassVar[int] = 80
    paper_length: ClassVar[int] = 40

    walks_per_node: int | None = setting(None, "the effort, in walks", int, least=1, most=MOST_WALKS)
    walk_length: int | None = setting(
        None, "nodes in a walk (default: follows the effort)", int, least=2, most=LONGEST_WALK
    )
    window: int = setting(10, "the most steps between the nodes of a pair", int, least=1, most=100)
    negatives: int = setting(5, "for each pair", int, least=1, most=100)

    def check(self, options: ModelOptions) -> None:
        super().check(options)
        if self.walks_per_node and options.samples_per_node:
            raise OptionError("--walks-per-node and --samples-per-node both set the effort. Give one of them.")

    def trace(self, length: int) -> Trace:
        return Trace(length, self.window)

    def _walks(self, options: ModelOptions) -> int | None:
        """For each node, if the effort is counted in walks."""
        return self.walks_per_node or (self.paper_walks if options.paper and not options.samples_per_node else None)

    def recipes(self, shape: Shape, options: ModelOptions) -> list[Recipe]:
        length, walks = self.walk_length or self.paper_length, self._walks(options)
        if not (self.walk_length or walks or options.paper):
            # On a small effort, a few long walks would miss many nodes. Shorter ones can start everywhere.
            pairs = samples_per_node(shape, options) / _LEAST_WALKS
            while length > self.window + 1 and self.trace(length).pairs_per_walk > pairs:
                length -= 1
        walk, own = self.trace(length), WORD2VEC | {"tables": 2, "negatives": self.negatives}
        pairs = round(walks * shape.nodes * walk.pairs_per_walk) if walks else 0
        if options.paper:
            return [published(walk, shape, options, pairs=pairs, **own, **WORD2VEC_RATES)]
        if walks:
            own["pairs"] = pairs
            options = dataclasses.replace(options, samples_per_node=min(pairs // shape.nodes, _MOST_SAMPLES))
        return [tuned(walk, shape, options, **own)]

    def fit(self, job: Job, machine: Machine, graph: Graph, options: ModelOptions) -> Embedding:
        from bigembed.engine.pilot import allow_for_losses

        (recipe,) = self.recipes(Shape.of(graph), options)
        if not self._walks(options):
            recipe = allow_for_losses(job, machine, graph, recipe)
        embedding, walk = self.follow(job, machine, graph, [recipe]), recipe.walk
        assert isinstance(walk, Trace)
        used = {"walk_length": walk.length, "walks_per_node": round(recipe.pairs / walk.pairs_per_walk / graph.nodes)}
        return dataclasses.replace(embedding, used=embedding.used | used)
