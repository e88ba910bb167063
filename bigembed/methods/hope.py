"""HOPE (Ou, Cui, Pei, Zhang and Zhu, KDD 2016).

The SVD of a similarity gives U√S as sources and V√S as targets, so that source(u) · target(v) matches sim(u, v).
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from bigembed.engine.recipe import Shape
from bigembed.methods.base import ModelOptions
from bigembed.methods.matrix import EntrywiseMethod, half_rank, passes_setting, refuse, two_sided
from bigembed.settings import setting

if TYPE_CHECKING:
    from bigembed.engine.embedding import Embedding
    from bigembed.engine.plan import Machine
    from bigembed.matrices.definitions import Definition
    from bigembed.matrices.forecast import Cost
    from bigembed.matrices.operators import Operator
    from bigembed.runtime.job import Job
    from bigembed.store.graph import Graph

_ALPHA = 0.85
# Each similarity, with the settings that only it has.
_SIMILARITIES = {
    "katz": ["beta"],
    "ppr": ["alpha"],
    "common-neighbors": [],
    "adamic-adar": [],
    "jaccard": ["matrix", "samples_per_node"],
}


@dataclass(frozen=True, kw_only=True)
class Hope(EntrywiseMethod):
    """On a directed graph, each vector is a source half and then a target half.

    >>> import bigembed
    >>> edges, method = [("a", "b"), ("b", "c")], bigembed.Hope(beta=0.1)
    >>> model = bigembed.embed(edges, method=method, directed=True, dim=4, quiet=True)
    >>> round(float(model["a"][:2] @ model["c"][2:]), 4)
    0.01
    """

    name = "hope"

    similarity: str = setting("katz", ", ".join(_SIMILARITIES), choices=tuple(_SIMILARITIES))
    beta: float | None = setting(None, "Katz's decay (default: 0.5 / the spectral radius)", float, least=1e-30)
    alpha: float | None = setting(
        None, f"the chance that a ppr walk goes on (default: {_ALPHA})", float, least=0.01, most=0.99
    )
    passes: int | None = passes_setting()

    def check(self, options: ModelOptions) -> None:
        super().check(options)
        foreign = [name for other, names in _SIMILARITIES.items() if other != self.similarity for name in names]
        refuse(options.as_dict() | self.as_dict(), foreign, f"--similarity {self.similarity}")

    def definitions(self, options: ModelOptions) -> list[Definition]:
        from bigembed.matrices.definitions import Jaccard

        return [Jaccard()]

    def cost(self, shape: Shape, options: ModelOptions, machine: Machine) -> Cost:
        from bigembed.matrices.effort import FINE, ROUGH, series_terms
        from bigembed.matrices.forecast import svd_cost
        from bigembed.matrices.proximity import KATZ_DECAY

        rank = half_rank(options.dim, shape.directed)
        if self.similarity == "jaccard":
            return self.entrywise(shape, options).cost_with_svd(rank, self.passes, machine)
        decay = {"katz": KATZ_DECAY, "ppr": self.alpha or _ALPHA}.get(self.similarity)
        products = (series_terms(decay, ROUGH), series_terms(decay, FINE)) if decay else (2, 2)
        return svd_cost(shape.nodes, shape.arcs, rank, self.passes, machine, products)

    def _operator(
        self, job: Job, machine: Machine, graph: Graph, options: ModelOptions
    ) -> tuple[Operator, dict[str, Any]]:
        from bigembed.matrices import proximity

        match self.similarity:
            case "katz":
                katz = proximity.katz(job, machine, graph, self.beta)
                return katz, {"beta": katz.beta}
            case "ppr":
                alpha = self.alpha or _ALPHA
                return proximity.RootedPageRank(proximity.adjacency(job, graph), alpha), {"alpha": alpha}
            case "common-neighbors":
                return proximity.TwoHops(proximity.adjacency(job, graph)), {}
            case "adamic-adar":
                return proximity.adamic_adar(job, machine, graph), {}
        entrywise = self.entrywise(Shape.of(graph), options)
        return next(entrywise.matrices(job, machine, graph, options.seed)), entrywise.used

    def fit(self, job: Job, machine: Machine, graph: Graph, options: ModelOptions) -> Embedding:
        from bigembed.matrices.svd import factorize

        operator, used = self._operator(job, machine, graph, options)
        rank = half_rank(options.dim, graph.directed)
        factors = factorize(job, machine, operator, rank, options.seed, self.passes, options.dim)
        return two_sided(job, machine, graph, options, factors, used | {"passes": factors.passes})
