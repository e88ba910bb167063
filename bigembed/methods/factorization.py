"""Graph factorisation (Ahmed, Shervashidze, Narayanamurthy, Josifovski and Smola, WWW 2013).

source(u) · target(v) should match the weight of the edge u → v, and zero where there is none. The SVD minimises
the squared error over all pairs. SGD minimises it over the edges and a sample of the other pairs.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from bigembed.engine.recipe import Shape
from bigembed.methods.base import ModelOptions
from bigembed.methods.matrix import MatrixMethod, half_rank, passes_setting, refuse, two_sided
from bigembed.methods.sampled import samples_per_node
from bigembed.settings import setting

if TYPE_CHECKING:
    from bigembed.engine.embedding import Embedding
    from bigembed.engine.plan import Machine
    from bigembed.matrices.descent import Descent
    from bigembed.matrices.forecast import Cost
    from bigembed.runtime.job import Job
    from bigembed.store.graph import Graph

_LEAST_EPOCHS = 10
_LEARNING_RATE = 0.1


@dataclass(frozen=True, kw_only=True)
class Factorization(MatrixMethod):
    """Dot products that fit the edge weights.

    >>> import bigembed
    >>> model = bigembed.embed([("a", "b", 2.0), ("b", "c", 5.0)], method="factorization", dim=4, quiet=True)
    >>> round(float(model["b"] @ model.context[2]), 3)
    5.0
    """

    name = "factorization"
    ignores = ("start", "paper")

    solver: str = setting("svd", "svd or sgd", choices=("svd", "sgd"))
    passes: int | None = passes_setting()

    def check(self, options: ModelOptions) -> None:
        super().check(options)
        foreign = ["samples_per_node", "learning_rate"] if self.solver == "svd" else ["passes"]
        refuse(options.as_dict() | self.as_dict(), foreign, f"--solver {self.solver}")

    def _descent(self, shape: Shape, options: ModelOptions) -> Descent:
        from bigembed.matrices.descent import Descent

        epochs = round(samples_per_node(shape, options) * shape.nodes / shape.arcs)
        epochs = max(epochs, 1 if options.samples_per_node else _LEAST_EPOCHS)
        rank = half_rank(options.dim, shape.directed)
        return Descent(rank, epochs, options.learning_rate or _LEARNING_RATE, options.seed)

    def cost(self, shape: Shape, options: ModelOptions, machine: Machine) -> Cost:
        from bigembed.matrices.forecast import svd_cost

        if self.solver == "sgd":
            return self._descent(shape, options).cost(shape)
        return svd_cost(shape.nodes, shape.arcs, half_rank(options.dim, shape.directed), self.passes, machine)

    def fit(self, job: Job, machine: Machine, graph: Graph, options: ModelOptions) -> Embedding:
        from bigembed.matrices.descent import fit_by_descent
        from bigembed.matrices.proximity import adjacency
        from bigembed.matrices.svd import factorize

        if self.solver == "sgd":
            descent = self._descent(Shape.of(graph), options)
            factors = fit_by_descent(job, machine, graph.outgoing, descent, options.dim)
            used = {"epochs": descent.epochs, "learning_rate": descent.learning_rate}
        else:
            rank = half_rank(options.dim, graph.directed)
            factors = factorize(job, machine, adjacency(job, graph), rank, options.seed, self.passes, options.dim)
            used = {"passes": factors.passes}
        return two_sided(job, machine, graph, options, factors, used)
