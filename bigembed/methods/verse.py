"""VERSE (Tsitsulin, Mottin, Karras and Müller, WWW 2018).

For each node u, softmax(u · v) over all v should match a similarity sim(u, ·). Training draws u uniformly
and v from sim(u, ·), and tells that pair from uniform noise.
"""

from __future__ import annotations

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bigembed.engine.recipe import Recipe, Shape, Surf
from bigembed.methods.base import Method, ModelOptions
from bigembed.methods.sampled import Sampled, published, samples_per_node, tuned
from bigembed.settings import setting

if TYPE_CHECKING:
    from bigembed.engine.embedding import Embedding
    from bigembed.engine.plan import Machine
    from bigembed.runtime.job import Job
    from bigembed.store.graph import Graph

_BUILT_IN = ("ppr", "adjacency", "simrank")


def _similarity(value: Any) -> Any:
    if isinstance(value, str) and value.lower() in _BUILT_IN:
        return value.lower()
    if not isinstance(value, str | os.PathLike):
        return value
    if not (Path(value).is_file() or Path(value).is_dir()):
        raise ValueError(f"{os.fspath(value)!r} is neither {', '.join(_BUILT_IN)}, nor a file of scored pairs")
    return Path(value)


def read_order(value: Any) -> int | str:
    return int(value) if value in ("1", "2") else value


@dataclass(frozen=True, kw_only=True)
class Similar(Method):
    """What VERSE and fVERSE share: the similarity to learn."""

    similarity: Any = setting(
        "ppr", "ppr, adjacency, simrank (verse only), or a file of scored pairs", _similarity, metavar="NAME|FILE"
    )
    alpha: float = setting(0.85, "the chance that a walk goes on", float, least=0, most=0.999)
    order: int = setting(1, "2 gives each node a second vector, as a target", read_order, choices=(1, 2))

    @property
    def built_in(self) -> str | None:
        """None for the user's own."""
        return self.similarity if isinstance(self.similarity, str) else None

    @cached_property
    def _described(self) -> str | dict[str, str]:
        if self.built_in:
            return self.built_in
        from bigembed.ingest.similarity import describe_similarity

        return describe_similarity(self.similarity)

    def identity(self) -> dict[str, Any]:
        return self.as_dict() | {"similarity": self._described}

    def followed(self, job: Job, graph: Graph, options: ModelOptions) -> Graph:
        """The user's similarity takes the graph's place throughout, or smoothing would wash it out."""
        if self.built_in:
            return graph
        from bigembed.ingest.similarity import import_similarity

        draws = samples_per_node(Shape.of(graph), options) * graph.nodes
        return import_similarity(job, graph, self.similarity, draws, options.seed)

    def walk(self) -> Surf:
        if self.built_in in ("ppr", "simrank"):
            return Surf(alpha=self.alpha, restarts=self.built_in == "ppr", meets=self.built_in == "simrank")
        return Surf(hops=1, by_strength=callable(self.similarity))


@dataclass(frozen=True, kw_only=True)
class Verse(Similar, Sampled):
    """VERSE, the default method.

    `similarity` may also be the user's own: a file or a frame of source, target and score; a SciPy sparse
    matrix whose entry (u, v) scores the ids u and v; or `function(generator, count)`, which draws `count` pairs
    with a NumPy generator and returns their ids as `(sources, targets)`.

    >>> import bigembed
    >>> model = bigembed.embed([("a", "b"), ("b", "c")], method=bigembed.Verse(alpha=0.7), dim=8, quiet=True)
    >>> model.vectors.shape
    (3, 8)
    """

    name = "verse"

    negatives: int = setting(3, "for each pair", int, least=1, most=100)
    objective: str = setting("nce", "noise-contrastive estimation, or negative sampling", choices=("nce", "ns"))

    @property
    def keeps_context(self) -> bool:
        return self.order == 2

    def recipes(self, shape: Shape, options: ModelOptions) -> list[Recipe]:
        own: dict[str, Any] = {"tables": self.order, "negatives": self.negatives, "nce": self.objective == "nce"}
        if options.paper:
            own |= {"pairs": 100_000 * shape.nodes, "learning_rate": 0.0025, "final_rate": 1.0, "noise": "normal"}
            return [published(self.walk(), shape, options, **own)]
        return [tuned(self.walk(), shape, options, **own)]

    def fit(self, job: Job, machine: Machine, graph: Graph, options: ModelOptions) -> Embedding:
        from bigembed.engine.pilot import allow_for_losses

        graph = self.followed(job, graph, options)
        (recipe,) = self.recipes(Shape.of(graph), options)
        return self.follow(job, machine, graph, [allow_for_losses(job, machine, graph, recipe)])
