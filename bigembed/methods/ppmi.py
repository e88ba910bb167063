"""Random surfing and PPMI (Cao, Lu and Xu, AAAI 2016), reduced by an SVD or by DNGR's autoencoder.

The surfer's distributions Pₖ = α Pₖ₋₁ T + (1 − α) I are summed over the steps, and each entry is replaced by its
positive pointwise mutual information.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from bigembed.engine.recipe import Shape
from bigembed.methods.base import TORCH_BYTES, ModelOptions
from bigembed.methods.matrix import EntrywiseMethod, band, passes_setting
from bigembed.settings import setting

if TYPE_CHECKING:
    from bigembed.engine.embedding import Embedding
    from bigembed.engine.plan import Machine
    from bigembed.matrices.definitions import Definition
    from bigembed.matrices.forecast import Cost
    from bigembed.neural.dngr import Stack
    from bigembed.runtime.job import Job
    from bigembed.store.graph import Graph

_MOST_UNITS = 8192


@dataclass(frozen=True, kw_only=True)
class _Surfing(EntrywiseMethod):
    steps: int = setting(6, "of the random surfer", int, least=1, most=100)
    alpha: float = setting(0.98, "the chance that the surfer goes on", float, least=0.01, most=1)

    def definitions(self, options: ModelOptions) -> list[Definition]:
        from bigembed.matrices.definitions import surfing

        return [surfing(self.steps, self.alpha)]


@dataclass(frozen=True, kw_only=True)
class PpmiSvd(_Surfing):
    """U√S of the PPMI matrix.

    >>> import bigembed
    >>> model = bigembed.embed([("a", "b"), ("b", "c")], method=bigembed.PpmiSvd(steps=3), dim=2, quiet=True)
    >>> model.vectors.shape
    (3, 2)
    """

    name = "ppmi-svd"

    passes: int | None = passes_setting()

    def cost(self, shape: Shape, options: ModelOptions, machine: Machine) -> Cost:
        return self.entrywise(shape, options).cost_with_svd(options.dim, self.passes, machine)

    def fit(self, job: Job, machine: Machine, graph: Graph, options: ModelOptions) -> Embedding:
        from bigembed.engine.embedding import Embedding
        from bigembed.matrices.svd import factorize

        entrywise = self.entrywise(Shape.of(graph), options)
        for matrix in entrywise.matrices(job, machine, graph, options.seed):
            factors = factorize(job, machine, matrix, options.dim, options.seed, self.passes)
        used = entrywise.used | {"passes": factors.passes, "smooth": options.smooth or 0}
        return Embedding([band(job, machine, graph, options, factors.sources, options.dim)], used=used)


def _sizes(given: str | int | Iterable[int]) -> tuple[int, ...]:
    words = map(str, given) if isinstance(given, list | tuple) else str(given).replace(",", " ").split()
    sizes = [word for word in words if word != "none"]
    if not all(word.isdecimal() and 1 <= int(word) <= _MOST_UNITS for word in sizes):
        raise ValueError(f"cannot read {given!r}: write sizes from 1 to {_MOST_UNITS:,} like 512,256, or none")
    return tuple(map(int, sizes))


@dataclass(frozen=True, kw_only=True)
class Dngr(_Surfing):
    """The codes of a stacked denoising autoencoder of the PPMI matrix. It needs the `neural` extra.

    >>> import bigembed
    >>> method = bigembed.Dngr(layers=[16], noise=0.1, epochs=5)
    >>> bigembed.embed([("a", "b"), ("b", "c")], method=method, dim=2, quiet=True).vectors.shape
    (3, 2)
    """

    name = "dngr"
    ignores = ("start", "paper")
    library_bytes = TORCH_BYTES
    thinning = 3

    layers: Any = setting(
        None, "sizes of the layers before the last, or none (default: twice --dim)", _sizes, metavar="N,N"
    )
    noise: float = setting(0.2, "the share of a layer's inputs that training masks", float, least=0, most=0.95)
    epochs: int | None = setting(None, "of the first layer (default: 3 to 100, by size)", int, least=1, most=10**5)

    def check(self, options: ModelOptions) -> None:
        from bigembed.neural.support import require_torch

        super().check(options)
        require_torch("--method dngr")

    def identity(self) -> dict[str, Any]:
        return self.as_dict() | {"layers": None if self.layers is None else list(self.layers)}

    def _stack(self, options: ModelOptions) -> Stack:
        from bigembed.neural.dngr import Stack

        sizes = (*((2 * options.dim,) if self.layers is None else self.layers), options.dim)
        return Stack(sizes, self.noise, self.epochs, options.learning_rate, options.seed)

    def cost(self, shape: Shape, options: ModelOptions, machine: Machine) -> Cost:
        entrywise = self.entrywise(shape, options)
        return entrywise.cost() + self._stack(options).cost(shape.nodes, entrywise.entries, machine)

    def fit(self, job: Job, machine: Machine, graph: Graph, options: ModelOptions) -> Embedding:
        from bigembed.engine.embedding import Embedding
        from bigembed.neural.dngr import encode

        entrywise, stack = self.entrywise(Shape.of(graph), options), self._stack(options)
        for matrix in entrywise.matrices(job, machine, graph, options.seed):
            codes, used, losses = encode(job, machine, matrix, stack)
        used |= entrywise.used | {"smooth": options.smooth or 0}
        return Embedding([band(job, machine, graph, options, codes, options.dim)], used=used, losses=losses)
