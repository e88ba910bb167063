"""The choice between an exact entry-wise matrix and a sampled one."""

import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from bigembed.engine.plan import Machine
from bigembed.engine.recipe import Shape
from bigembed.kernels.random import seed_of
from bigembed.matrices.definitions import Definition, k_steps
from bigembed.matrices.effort import exact_is_affordable, samples_per_node
from bigembed.matrices.exact import STRIPE, Dense, exact_matrices, reach
from bigembed.matrices.forecast import Cost, exact_cost, sampled_cost, svd_cost
from bigembed.matrices.operators import Sparse
from bigembed.matrices.sampled import first_step, sampled_matrix
from bigembed.runtime.job import Job
from bigembed.store.graph import Graph

_MIXED_ABOVE = 2 / 3
_COLUMNS_PER_RANK = 8


@dataclass(frozen=True)
class Entrywise:
    """The matrices of one method on one graph."""

    shape: Shape
    definitions: Sequence[Definition]
    samples: int | None  # pairs a node for each matrix; None if they are exact
    mixed: Sequence[Definition] = ()  # those that are sampled by columns instead
    columns: int = 0

    @classmethod
    def choose(
        cls, shape: Shape, definitions: Sequence[Definition], kind: str | None, samples: int | None, thinning: int = 1
    ) -> "Entrywise":
        """Asking for a number of samples is asking for the estimate."""
        if kind == "exact" or (kind is None and not samples and exact_is_affordable(shape, definitions[-1].hops)):
            return cls(shape, definitions, None)
        return cls(shape, definitions, samples or samples_per_node(shape.nodes, thinning * len(definitions)))

    @property
    def _costly(self) -> list[Definition]:
        return [definition for definition in self.definitions if definition != k_steps(1)]

    @property
    def used(self) -> dict[str, Any]:
        samples = self.samples if self._costly else None
        by_columns = {"steps_sampled_by_columns": [each.hops for each in self.mixed]} if self.mixed else {}
        return {"matrix": "sampled" if samples else "exact", "samples_per_node": samples} | by_columns

    @property
    def entries(self) -> int:
        """The most that one matrix stores."""
        return self.shape.nodes * min(self.shape.nodes, self.samples or self.shape.nodes)

    def cost(self) -> Cost:
        costly = self._costly
        if not costly:
            return Cost(8 * self.shape.arcs, 0)
        if self.samples is None:
            return exact_cost(self.shape, len(costly), costly[-1].hops, self.shape.nodes)
        return sampled_cost(self.samples * self.shape.nodes, costly[-1].hops / 2).repeated(len(costly))

    def cost_with_svd(self, rank: int, passes: int | None, machine: Machine) -> Cost:
        entries = self.entries if self._costly else self.shape.arcs
        each = svd_cost(self.shape.nodes, entries, rank, passes, machine, dense=self.samples is None)
        return self.cost() + each.repeated(len(self.definitions))

    def with_columns(self, job: Job, machine: Machine, graph: Graph, rank: int) -> "Entrywise":
        """For GraRep. Once walks reach most nodes, Tᵏ differs from its limit by less than a sample of pairs does.

        A sample of exact columns then stands for the matrix: it has the same left factors, up to their scale.
        """
        if not self.samples or not self._costly:
            return self
        shares = reach(job, machine, graph, len(self.definitions))
        mixed = [each for each in self._costly if shares[each.hops - 1] > _MIXED_ABOVE]
        return dataclasses.replace(self, mixed=mixed, columns=_COLUMNS_PER_RANK * rank)

    def columns_cost(self, rank: int) -> Cost:
        """The most that `with_columns` adds."""
        columns = max(STRIPE, _COLUMNS_PER_RANK * rank) if self.samples else 0
        return exact_cost(self.shape, len(self._costly), len(self.definitions), columns)

    def matrices(self, job: Job, machine: Machine, graph: Graph, seed: int) -> Iterator[Dense | Sparse]:
        """Each is discarded when the next is asked for."""
        dense, columns = (self.mixed, self.columns) if self.samples else (self._costly, graph.nodes)
        made = dict(zip(dense, exact_matrices(job, machine, graph, dense, columns) if dense else [], strict=True))
        for number, definition in enumerate(self.definitions):
            if definition in made:
                yield made[definition]
                job.discard(made[definition])
            elif definition == k_steps(1):
                matrix = first_step(job, machine, graph)
                yield matrix
                # Its arcs are the graph's own.
                job.discard([(side.weights, side.strengths) for side in (matrix.forward, matrix.backward)])
            else:
                assert self.samples
                turn = (number, len(self.definitions))
                matrix = sampled_matrix(job, machine, graph, definition, self.samples, seed_of(seed, number), turn)
                yield matrix
                job.discard(matrix)
