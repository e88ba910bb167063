"""Entry-wise matrices, exactly: a stripe of columns is the graph's product with a stripe of the identity."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from bigembed.engine.plan import THREAD_BYTES, Machine
from bigembed.engine.recipe import padded
from bigembed.engine.tables import map_rows, sum_rows
from bigembed.kernels.lanes import LANES
from bigembed.matrices.definitions import Definition, Jaccard, LogRatio, Rule, jaccard, log_ratio
from bigembed.matrices.nodes import as_table, first_column, ones, total, without_weights
from bigembed.matrices.operators import polynomial
from bigembed.runtime.blob import allocate
from bigembed.runtime.column import Column
from bigembed.runtime.job import Job
from bigembed.runtime.records import record
from bigembed.runtime.task import Context, Task
from bigembed.store.graph import Csr, Graph
from bigembed.units import MIB, ceil_div, spans

STRIPE = 256  # columns
_RUN_BYTES = 2 * MIB


@record
@dataclass(frozen=True)
class Dense:
    stripes: list[Column]  # side by side, from the first column on. Any further columns are zeros.
    scale: float = 1.0

    @property
    def nodes(self) -> int:
        return len(self.stripes[0])

    @property
    def entries(self) -> int:
        return self.nodes * min(self.nodes, len(self.stripes) * STRIPE)

    def products(self, tolerance: float) -> int:
        return 1

    def times(self, job: Job, machine: Machine, table: Column, transposed: bool, tolerance: float) -> Column:
        most = min(machine.room // table.row_bytes, ceil_div(self.nodes, machine.spread))
        job.reserve(min(machine.memory, most * table.row_bytes + job.threads * THREAD_BYTES))
        blocks = spans(ceil_div(self.nodes, STRIPE), most // STRIPE)
        tasks = [Task(_multiply, self, table, transposed, *block) for block in blocks]
        return Column.join(job.run("product", tasks))

    def rows(self, context: Context, start: int, stop: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Values, columns and offsets of the entries that are not zero."""
        rows = np.hstack([stripe.read(start, stop) for stripe in self.stripes])
        places = np.flatnonzero(rows > 0)
        offsets = places.searchsorted(np.arange(len(rows) + 1) * rows.shape[1])
        return rows.ravel()[places], places.astype(np.int32) % np.int32(rows.shape[1]), offsets


def _columns(nodes: int, stripe: int) -> tuple[int, int]:
    return stripe * STRIPE, min(nodes, (stripe + 1) * STRIPE)


def _multiply(context: Context, matrix: Dense, table: Column, transposed: bool, low: int, high: int) -> Column:
    """The rows of the product whose numbers are those of the columns of stripes `low` to `high`."""
    nodes = matrix.nodes
    start, stop = _columns(nodes, low)[0], _columns(nodes, high - 1)[1]
    out = allocate((stop - start, table.shape[1]), np.float32)
    run_rows = _RUN_BYTES // (4 * STRIPE + table.row_bytes)

    def by_columns(number: int) -> None:
        first, last = _columns(nodes, number)
        for run in spans(nodes, run_rows):
            out[first - start : last - start] += matrix.stripes[number].read(*run)[:, : last - first].T @ table.read(
                *run
            )
        context.advance(nodes * (last - first))

    def by_rows(run: tuple[int, int]) -> None:
        for number, stripe in enumerate(matrix.stripes):
            first, last = _columns(nodes, number)
            rows = stripe.read(start + run[0], start + run[1])
            out[run[0] : run[1]] += rows[:, : last - first] @ table.read(first, last)
        context.advance(matrix.entries // nodes * (run[1] - run[0]))

    if transposed:
        context.map(by_columns, range(low, min(high, len(matrix.stripes))))
    else:
        context.map(by_rows, spans(len(out), run_rows))
    return context.write(out, give=True)


def reach(job: Job, machine: Machine, graph: Graph, steps: int) -> list[float]:
    """For each k up to `steps`, the share of the entries of Tᵏ that are not zero, in a few of its columns."""

    def work() -> list[float]:
        columns = min(graph.nodes, 2 * LANES)
        visits, shares = _identity(job, machine, graph.nodes, 0, columns), []
        for _ in range(steps):
            before, visits = visits, polynomial(job, machine, graph.outgoing, visits, (0.0, 1.0), mean=True)
            job.discard(before)
            shares.append(float(sum_rows(job, machine, "reach", _reached, [visits])) / graph.nodes / columns)
        return shares

    with job.stage("reach", steps * graph.outgoing.arcs, "arcs"):
        return job.step("reach", work)


def _reached(first: int, stop: int, rows: np.ndarray) -> int:
    return int(np.count_nonzero(rows))


def exact_matrices(
    job: Job, machine: Machine, graph: Graph, definitions: Sequence[Definition], columns: int
) -> list[Dense]:
    """Either one Jaccard matrix, or any number of log ratios, which share their products.

    They get at least their first `columns`. Indices are in random order, so those are a uniform sample.
    """
    stripes = ceil_div(min(graph.nodes, columns), STRIPE)

    def work() -> list[Dense]:
        ratios = [each for each in definitions if isinstance(each, LogRatio)]
        if isinstance(definitions[0], Jaccard):
            forward = without_weights(job, machine, graph.outgoing)
            backward = without_weights(job, machine, graph.incoming) if graph.incoming else forward
            make = partial(_jaccard_stripe, job, machine, forward, backward.strengths)
        else:
            sums = [_row_sums(job, machine, graph, each) for each in ratios]
            make = partial(_ratio_stripes, job, machine, graph, ratios, sums)
        made = [job.step("stripe", partial(make, *_columns(graph.nodes, number))) for number in range(stripes)]
        return [Dense(list(each)) for each in zip(*made, strict=True)]

    with job.stage("matrix", stripes * definitions[-1].hops * graph.outgoing.arcs, "arcs"):
        return job.step("exact", work)


def _identity(job: Job, machine: Machine, nodes: int, start: int, stop: int) -> Column:
    function = partial(_identity_rows, start, padded(stop - start))
    return map_rows(job, machine, "identity", function, [], (nodes, padded(stop - start)), "float32")


def _identity_rows(start: int, width: int, first: int, stop: int) -> np.ndarray:
    return np.eye(stop - first, width, first - start, np.float32)


def _row_sums(job: Job, machine: Machine, graph: Graph, definition: LogRatio) -> tuple[Column, float]:
    sums = ones(job, machine, graph.nodes)
    if definition.by_rows:
        table = polynomial(job, machine, graph.outgoing, as_table(job, machine, sums), definition.weights, mean=True)
        sums = first_column(job, machine, table)
    return sums, total(job, machine, sums)


def _ratio_stripes(
    job: Job,
    machine: Machine,
    graph: Graph,
    definitions: list[LogRatio],
    sums: list[tuple[Column, float]],
    start: int,
    stop: int,
) -> list[Column]:
    identity = _identity(job, machine, graph.nodes, start, stop)
    stripes, visits = [], identity
    reached: tuple[float, ...] = (1.0,)  # the weights that gave `visits`
    for definition, (rows, whole) in zip(definitions, sums, strict=True):
        one_more = definition.weights == (0.0, *reached)
        before, weights = (visits, (0.0, 1.0)) if one_more else (identity, definition.weights)
        visits, reached = polynomial(job, machine, graph.outgoing, before, weights, mean=True), definition.weights
        job.discard(before if one_more else None)
        columns = sum_rows(job, machine, "columns", _column_sums, [visits]).astype(np.float32)
        stripes.append(_transformed(job, machine, partial(log_ratio, whole), visits, rows, columns))
    return stripes


def _column_sums(first: int, stop: int, rows: np.ndarray) -> np.ndarray:
    return np.ones(len(rows), np.float32) @ rows


def _jaccard_stripe(job: Job, machine: Machine, matrix: Csr, in_degrees: Column, start: int, stop: int) -> list[Column]:
    shared = polynomial(job, machine, matrix, _identity(job, machine, matrix.nodes, start, stop), (0.0, 0.0, 1.0))
    columns = np.pad(in_degrees.read(start, stop), (0, shared.shape[1] - stop + start))
    return [_transformed(job, machine, jaccard, shared, matrix.strengths, columns)]


def _transformed(job: Job, machine: Machine, rule: Rule, stripe: Column, rows: Column, columns: np.ndarray) -> Column:
    function, shape = partial(_transform, rule, columns), (len(stripe), stripe.shape[1])
    return map_rows(job, machine, "transform", function, [stripe, rows], shape, "float32")


def _transform(
    rule: Rule, columns: np.ndarray, first: int, stop: int, values: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    return rule(values, rows[:, None], columns)
