"""GraRep (Cao, Lu and Xu, CIKM 2015).

For each step k, take max(0, ln(Tᵏ / its column sums) + ln n), where T is the transition matrix. The U√S of
each, with rows of length one, stand side by side.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from bigembed.engine.recipe import Shape
from bigembed.errors import OptionError
from bigembed.methods.base import ModelOptions
from bigembed.methods.matrix import EntrywiseMethod, band, passes_setting
from bigembed.settings import setting
from bigembed.units import ceil_div

if TYPE_CHECKING:
    from bigembed.engine.embedding import Embedding
    from bigembed.engine.plan import Machine
    from bigembed.matrices.definitions import Definition
    from bigembed.matrices.forecast import Cost
    from bigembed.runtime.job import Job
    from bigembed.store.graph import Graph

_STEPS = 6


@dataclass(frozen=True, kw_only=True)
class GraRep(EntrywiseMethod):
    """The steps share `dim`, and the first ones get what is left over.

    >>> import bigembed
    >>> model = bigembed.embed([("a", "b"), ("b", "c")], method=bigembed.GraRep(steps=2), dim=8, quiet=True)
    >>> round(float(model["a"] @ model["c"]), 3), model.info["settings"]["matrix"]
    (2.0, 'exact')
    """

    name = "grarep"

    steps: int | None = setting(
        None, f"how many k-step matrices share --dim (default: {_STEPS})", int, least=1, most=100
    )
    passes: int | None = passes_setting()

    def check(self, options: ModelOptions) -> None:
        super().check(options)
        if self.steps and self.steps > options.dim:
            raise OptionError(f"--steps {self.steps} cannot share --dim {options.dim}. Raise --dim, or lower --steps.")

    def _ranks(self, options: ModelOptions) -> list[int]:
        steps = self.steps or min(_STEPS, options.dim)
        return [ceil_div(options.dim - step, steps) for step in range(steps)]

    def definitions(self, options: ModelOptions) -> list[Definition]:
        from bigembed.matrices.definitions import k_steps

        return [k_steps(step + 1) for step in range(len(self._ranks(options)))]

    def cost(self, shape: Shape, options: ModelOptions, machine: Machine) -> Cost:
        from bigembed.matrices.forecast import Cost

        finished = Cost(4 * shape.nodes * options.dim, 0)
        entrywise, rank = self.entrywise(shape, options), self._ranks(options)[0]
        return finished + entrywise.columns_cost(rank) + entrywise.cost_with_svd(rank, self.passes, machine)

    def fit(self, job: Job, machine: Machine, graph: Graph, options: ModelOptions) -> Embedding:
        from bigembed.engine.embedding import Embedding
        from bigembed.matrices.svd import factorize, unit_rows

        ranks, bands = self._ranks(options), []
        entrywise = self.entrywise(Shape.of(graph), options).with_columns(job, machine, graph, ranks[0])
        for step, matrix in enumerate(entrywise.matrices(job, machine, graph, options.seed)):
            factors = factorize(job, machine, matrix, ranks[step], options.seed, self.passes, turn=(step, len(ranks)))
            bands.append(band(job, machine, graph, options, unit_rows(job, machine, factors.sources), ranks[step]))
        used = {"steps": len(ranks), "passes": factors.passes, "smooth": options.smooth or 0}
        return Embedding(bands, used=used | entrywise.used)
