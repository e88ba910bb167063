"""The similarities of HOPE that are sums of products of the adjacency matrix, as operators."""

import dataclasses
import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from bigembed.engine.plan import Machine
from bigembed.engine.product import Product, multiply
from bigembed.engine.tables import map_rows, sum_rows
from bigembed.errors import OptionError
from bigembed.kernels.lanes import LANES
from bigembed.matrices.effort import affordable, product_items, series_terms
from bigembed.matrices.nodes import as_table, largest, map_nodes
from bigembed.matrices.operators import Sparse, polynomial
from bigembed.runtime.column import Column
from bigembed.runtime.job import Job
from bigembed.store.graph import Graph

KATZ_DECAY = 0.5  # the default β times the spectral radius
_MOST_DECAY = 0.95
_MOST_LOG_SIZE = math.log(1e25)  # of a term of Katz's series


def adjacency(job: Job, graph: Graph) -> Sparse:
    return Sparse(graph.outgoing, graph.both_ways[-1], largest(job, graph.outgoing.strengths))


@dataclass(frozen=True)
class _OfAdjacency:
    matrix: Sparse

    @property
    def nodes(self) -> int:
        return self.matrix.nodes

    @property
    def entries(self) -> int:
        return self.matrix.entries


@dataclass(frozen=True)
class TwoHops(_OfAdjacency):
    """A², or A D⁻¹ A with `degrees`."""

    degrees: Column | None = None

    @property
    def scale(self) -> float:
        return self.matrix.scale ** (2 if self.degrees is None else 1)

    def products(self, tolerance: float) -> int:
        return 2

    def times(self, job: Job, machine: Machine, table: Column, transposed: bool, tolerance: float) -> Column:
        if self.degrees is None:
            middle = self.matrix.times(job, machine, table, transposed, tolerance)
        else:
            divided = dataclasses.replace(self.matrix.side(transposed), strengths=self.degrees)
            middle = multiply(job, machine, Product([divided], table, mean=True))
        result = self.matrix.times(job, machine, middle, transposed, tolerance)
        job.discard(middle)
        return result


def adamic_adar(job: Job, machine: Machine, graph: Graph) -> TwoHops:
    degrees = map_nodes(job, machine, graph.nodes, _added, *(matrix.strengths for matrix in graph.both_ways))
    return TwoHops(adjacency(job, graph), degrees)


def _added(first: int, stop: int, *strengths: np.ndarray) -> np.ndarray:
    return np.sum(strengths, axis=0)


@dataclass(frozen=True)
class RootedPageRank(_OfAdjacency):
    """(1 − α)(I − αT)⁻¹."""

    alpha: float

    @property
    def scale(self) -> float:
        return 1 - self.alpha

    def products(self, tolerance: float) -> int:
        return max(2, series_terms(self.alpha, tolerance))

    def times(self, job: Job, machine: Machine, table: Column, transposed: bool, tolerance: float) -> Column:
        forward, backward, hops = self.matrix.forward, self.matrix.backward, self.products(tolerance)
        if not transposed:
            return polynomial(job, machine, forward, table, [1.0] * (hops + 1), self.alpha, mean=True)
        # (Aᵀ D⁻¹)ᵏ = Aᵀ (D⁻¹ Aᵀ)ᵏ⁻¹ D⁻¹, and a product can divide its output by degrees.
        shape = (len(table), table.shape[1])
        shares = map_rows(job, machine, "divide", _divided, [table, forward.strengths], shape, table.dtype)
        divided = dataclasses.replace(backward, strengths=forward.strengths)
        inner = polynomial(job, machine, divided, shares, [1.0] * hops, self.alpha, mean=True)
        result = multiply(job, machine, Product([backward], inner, self.alpha, plus=((1.0, table),)))
        job.discard(shares, inner)
        return result


def _divided(first: int, stop: int, rows: np.ndarray, strengths: np.ndarray) -> np.ndarray:
    return np.divide(rows, strengths[:, None], out=rows, where=strengths[:, None] > 0)


@dataclass(frozen=True)
class Katz(_OfAdjacency):
    """Σₖ (βA)ᵏ, from k = 1."""

    beta: float
    sizes: list[float]  # of the first terms. On a directed graph they may grow before they shrink.
    decay: float  # from each later term to the next

    @property
    def scale(self) -> float:
        return max(self.sizes)

    def products(self, tolerance: float) -> int:
        least = tolerance * self.scale
        if self.sizes[-1] > least:
            return len(self.sizes) + series_terms(self.decay, least / self.sizes[-1]) - 1
        return max(hop for hop, size in enumerate(self.sizes, 1) if size > least)

    def times(self, job: Job, machine: Machine, table: Column, transposed: bool, tolerance: float) -> Column:
        coefficients = [0.0] + [1 / self.scale] * self.products(tolerance)
        return polynomial(job, machine, self.matrix.side(transposed), table, coefficients, self.beta)


def katz(job: Job, machine: Machine, graph: Graph, beta: float | None) -> Katz:
    matrix = adjacency(job, graph)
    steps = 4 * affordable(4 * product_items(matrix.nodes, matrix.entries, LANES), 3, 16)
    with job.stage("radius", steps * matrix.entries, "arcs"):
        growths = job.step("radius", partial(_growths, job, machine, matrix, steps))
    # The mean over an even number of steps is not misled by a bipartite graph. Without cycles, all paths end.
    radius = float(np.exp(np.log(growths[steps // 2 :]).mean())) if len(growths) == steps else 0.0
    beta = beta or KATZ_DECAY / (radius or max(growths))
    logs = np.log(beta * np.array(growths)).cumsum()
    if beta * radius > _MOST_DECAY:
        raise OptionError(
            f"Katz's series converges too slowly or not at all with --beta {beta:g}, since the graph's spectral "
            f"radius is {radius:.4g}. Give at most {_MOST_DECAY / radius:.3g}, or leave --beta out."
        )
    if abs(logs.max()) > _MOST_LOG_SIZE:
        raise OptionError(
            f"with --beta {beta:g}, Katz's similarity is out of the range of 32-bit numbers. "
            f"Try {KATZ_DECAY / max(growths):.3g}."
        )
    return Katz(matrix, beta, np.exp(logs).tolist(), beta * radius)


def _growths(job: Job, machine: Machine, matrix: Sparse, steps: int) -> list[float]:
    """Power iteration from a vector of ones: by how much each step lengthens it, until it vanishes."""
    growths: list[float] = []
    table, length = as_table(job, machine, matrix.forward.strengths), 1.0
    while grown := math.sqrt(sum_rows(job, machine, "length", _squares, [table]) / matrix.nodes):
        growths.append(grown / length)
        if len(growths) == steps:
            break
        product = Product([matrix.forward], table, 1 / grown / matrix.scale)
        table, length = multiply(job, machine, product), 1 / matrix.scale
        job.discard(product.table)
    return growths


def _squares(first: int, stop: int, rows: np.ndarray) -> float:
    return float(np.square(rows[:, 0], dtype=np.float64).sum())
