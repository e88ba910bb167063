"""What the methods that factorise a matrix share."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from bigembed.errors import OptionError
from bigembed.methods.base import Method, ModelOptions
from bigembed.settings import flag, setting

if TYPE_CHECKING:
    from bigembed.engine.embedding import Band, Embedding
    from bigembed.engine.plan import Forecast, Machine
    from bigembed.engine.recipe import Shape
    from bigembed.matrices.definitions import Definition
    from bigembed.matrices.entrywise import Entrywise
    from bigembed.matrices.forecast import Cost
    from bigembed.matrices.svd import Factors
    from bigembed.runtime.column import Column
    from bigembed.runtime.job import Job
    from bigembed.store.graph import Graph


def passes_setting() -> Any:
    return setting(None, "products with the matrix in its SVD (default: 8 to 64, by size)", int, least=2, most=1000)


def refuse(given: dict[str, Any], names: Sequence[str], mode: str) -> None:
    for name in names:
        if given[name] is not None:
            raise OptionError(f"{flag(name)} does not apply to {mode}. Leave it out.")


def half_rank(dim: int, directed: bool) -> int:
    """On a directed graph, a vector is a source half and a target half."""
    return (dim + 1) // 2 if directed else dim


@dataclass(frozen=True, kw_only=True)
class MatrixMethod(Method):
    ignores: ClassVar[tuple[str, ...]] = ("learning_rate", "start", "paper")

    def cost(self, shape: Shape, options: ModelOptions, machine: Machine) -> Cost:
        raise NotImplementedError

    def forecast(self, shape: Shape, options: ModelOptions, machine: Machine) -> Forecast:
        from bigembed.matrices.forecast import forecast_of

        return forecast_of(self.cost(shape, options, machine), shape, options.dim, options.smooth or 0, machine)


@dataclass(frozen=True, kw_only=True)
class EntrywiseMethod(MatrixMethod):
    thinning: ClassVar[int] = 1  # a method that spends more on each entry samples this many times fewer

    matrix: str | None = setting(
        None,
        "exact, or sampled for a sparse estimate (default: exact while that is cheap)",
        choices=("exact", "sampled"),
    )

    def definitions(self, options: ModelOptions) -> list[Definition]:
        raise NotImplementedError

    def check(self, options: ModelOptions) -> None:
        super().check(options)
        if self.matrix == "exact":
            refuse(options.as_dict(), ["samples_per_node"], "--matrix exact")

    def entrywise(self, shape: Shape, options: ModelOptions) -> Entrywise:
        from bigembed.matrices.entrywise import Entrywise

        return Entrywise.choose(shape, self.definitions(options), self.matrix, options.samples_per_node, self.thinning)


def band(job: Job, machine: Machine, graph: Graph, options: ModelOptions, table: Column, count: int) -> Band:
    """The first `count` columns of `table`, smoothed if the user asked for that."""
    from bigembed.engine.embedding import Band
    from bigembed.engine.smoothing import smooth

    if options.smooth:
        table = smooth(job, machine, graph, table, table.shape[1], options.smooth)
    return Band(table, 0, count)


def two_sided(
    job: Job, machine: Machine, graph: Graph, options: ModelOptions, factors: Factors, used: dict[str, Any]
) -> Embedding:
    """An embedding whose score, vector · context, is source · target.

    The targets are `options.dim` wide. On a directed graph their second half is zeros, which in the context meet
    the target half of the other node's vector.
    """
    from bigembed.engine.embedding import Band, Embedding

    assert factors.targets is not None
    rank = half_rank(options.dim, graph.directed)
    sources = band(job, machine, graph, options, factors.sources, rank)
    context = band(job, machine, graph, options, factors.targets, options.dim)
    halves = [sources, Band(context.table, 0, options.dim - rank)] if options.dim > rank else [sources]
    return Embedding(halves, [context], used | {"smooth": options.smooth or 0})
