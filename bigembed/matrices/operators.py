"""Square matrices that are known only by their products with a table."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from bigembed.engine.plan import Machine
from bigembed.engine.product import Product, multiply
from bigembed.runtime.column import Column
from bigembed.runtime.job import Job
from bigembed.runtime.records import record
from bigembed.runtime.task import Context
from bigembed.store.graph import Csr


class Operator(Protocol):
    """A matrix, divided by `scale` so that its products stay within float32."""

    @property
    def nodes(self) -> int: ...

    @property
    def scale(self) -> float: ...

    @property
    def entries(self) -> int:
        """Stored numbers that one product reads."""

    def products(self, tolerance: float) -> int:
        """How many products a call of `times` makes."""

    def times(self, job: Job, machine: Machine, table: Column, transposed: bool, tolerance: float) -> Column:
        """The matrix or its transpose times `table`. A series may stop at a relative error of `tolerance`."""


@record
@dataclass(frozen=True)
class Sparse:
    forward: Csr
    backward: Csr  # its transpose
    scale: float = 1.0

    @property
    def nodes(self) -> int:
        return self.forward.nodes

    @property
    def entries(self) -> int:
        return self.forward.arcs

    def products(self, tolerance: float) -> int:
        return 1

    def side(self, transposed: bool) -> Csr:
        return self.backward if transposed else self.forward

    def times(self, job: Job, machine: Machine, table: Column, transposed: bool, tolerance: float) -> Column:
        return multiply(job, machine, Product([self.side(transposed)], table, 1 / self.scale))

    def rows(self, context: Context, start: int, stop: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Values, columns and offsets. Some values may be zero."""
        block = self.forward.load(context, start, stop)
        return block.weights, block.neighbors, block.offsets


def polynomial(
    job: Job,
    machine: Machine,
    matrix: Csr,
    table: Column,
    coefficients: Sequence[float],
    factor: float = 1.0,
    mean: bool = False,
) -> Column:
    """Σₖ coefficients[k] · (factor · matrix)ᵏ · table, by Horner's rule. With `mean`, of the transition matrix."""

    def work() -> Column:
        total, weight = table, coefficients[-1]
        for coefficient in reversed(coefficients[:-1]):
            plus = ((coefficient, table),) if coefficient else ()
            before, total = total, multiply(job, machine, Product([matrix], total, factor * weight, mean, plus))
            job.discard(None if before is table else before)
            weight = 1.0
        return total

    return job.step("polynomial", work)
