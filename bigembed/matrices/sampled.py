"""Entry-wise matrices as sparse estimates: sample pairs, count them in a CSR, and transform the counts."""

import dataclasses
import itertools
from functools import partial

import numpy as np

from bigembed.engine.blocks import cut_rows
from bigembed.engine.plan import THREAD_BYTES, Machine, plan_sampling
from bigembed.engine.product import Product, multiply
from bigembed.engine.recipe import Shape, Surf
from bigembed.engine.sampler import prepare_sampler
from bigembed.engine.sweep import sweep
from bigembed.ingest.csr import Entries, build_csr
from bigembed.matrices.definitions import Definition, Jaccard, LogRatio, Rule, jaccard, log_ratio
from bigembed.matrices.nodes import as_table, first_column, ones, total, without_weights
from bigembed.matrices.operators import Sparse
from bigembed.matrices.wedges import sample_wedges
from bigembed.runtime.blob import allocate
from bigembed.runtime.column import Column
from bigembed.runtime.job import Job
from bigembed.runtime.task import Context, Task
from bigembed.store.graph import Csr, Graph
from bigembed.units import MIB, spans

_ROW_BYTES, _ARC_BYTES = 32, 16
_MOST_BLOCK_BYTES = 256 * MIB
_RUN_ARCS = 2**16
_DIAGONAL_ROWS = 2**20
# Taken off each count. A pair that was seen once is then evidence only if chance would hardly ever give it.
_DISCOUNT = 0.95


def sampled_matrix(
    job: Job,
    machine: Machine,
    graph: Graph,
    definition: Definition,
    samples: int,
    seed: int,
    turn: tuple[int, int] = (0, 1),
) -> Sparse:
    """From about `samples` pairs for each node."""

    def work() -> Sparse:
        pairs = samples * graph.nodes
        if isinstance(definition, Jaccard):
            forward = without_weights(job, machine, graph.outgoing)
            backward = without_weights(job, machine, graph.incoming) if graph.incoming else forward
            with job.stage("sample", pairs, "pairs"):
                chunks = job.step("sample", lambda: sample_wedges(job, machine, forward, backward, pairs, seed))
            counts = _counted(job, graph.nodes, chunks, turn)
            return _transformed(job, machine, counts, jaccard, forward.strengths, backward.strengths)
        with job.stage("sample", pairs, "pairs", turn):
            chunks = job.step("sample", lambda: _sample_walks(job, machine, graph, definition, samples, seed))
        counts = _counted(job, graph.nodes, chunks, turn)
        rows = counts.forward.strengths if definition.by_rows else ones(job, machine, graph.nodes)
        rule = partial(_discounted, total(job, machine, rows))
        return _transformed(job, machine, counts, rule, rows, counts.backward.strengths)

    return job.step("sampled", work)


def first_step(job: Job, machine: Machine, graph: Graph) -> Sparse:
    """GraRep's first matrix is as sparse as the graph, so it is always exact."""

    def work() -> Sparse:
        matrix = Sparse(graph.outgoing, graph.both_ways[-1])
        shares = as_table(job, machine, matrix.forward.strengths, -1.0)
        columns = first_column(job, machine, multiply(job, machine, Product([matrix.backward], shares)))
        return _transformed(job, machine, matrix, partial(log_ratio, graph.nodes), matrix.forward.strengths, columns)

    return job.step("first", work)


def _sample_walks(
    job: Job, machine: Machine, graph: Graph, definition: LogRatio, samples: int, seed: int
) -> list[Entries]:
    stay, *chances = (weight / max(definition.weights[1:]) for weight in definition.weights)
    walk = Surf(hops=definition.hops, keep=tuple(chances), self_pairs=True)
    # Every node starts the same number of walks, so the counts need no correction.
    each = max(1, round(samples / (stay + sum(chances))))
    walks = each * round(total(job, machine, graph.outgoing.strengths, power=0))
    plan = plan_sampling(Shape.of(graph), walk, walks, machine)
    sampler = prepare_sampler(job, graph, walk, plan.block_bytes)
    chunks = sweep(job, sampler, plan, walks, _keep, seed, spread=machine.spread)
    if stay:
        indices = job.call("diagonal", _indices, graph.nodes)
        chunks += [Entries(indices, indices)] * max(1, round(each * stay))
    return chunks


def _discounted(whole: float, counts: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return log_ratio(whole, counts - np.float32(_DISCOUNT), rows, columns)


def _keep(context: Context, pairs: np.ndarray) -> Entries:
    rows, columns = (allocate(len(pairs), np.int32) for _ in range(2))  # huge pages fault far less
    rows[:], columns[:] = pairs.T
    return Entries(context.write(rows, give=True), context.write(columns, give=True))


def _indices(context: Context, nodes: int) -> Column:
    parts = [context.write(np.arange(*run, dtype=np.int32), give=True) for run in spans(nodes, _DIAGONAL_ROWS)]
    return Column.join(parts)


def _counted(job: Job, nodes: int, chunks: list[Entries], turn: tuple[int, int]) -> Sparse:
    turned = [Entries(chunk.columns, chunk.rows, chunk.weights) for chunk in chunks]
    with job.stage("count", 2 * sum(map(len, chunks)), "pairs", turn):
        forward, backward = (build_csr(job, nodes, each, symmetric=False, weighted=True) for each in (chunks, turned))
    job.discard(chunks)
    return Sparse(forward, backward)


def _transformed(job: Job, machine: Machine, counts: Sparse, rule: Rule, rows: Column, columns: Column) -> Sparse:
    forward = _reweighted(job, machine, counts.forward, rule, rows, columns)
    return Sparse(forward, _reweighted(job, machine, counts.backward, partial(_mirrored, rule), columns, rows))


def _mirrored(rule: Rule, values: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return rule(values, columns, rows)


def _reweighted(job: Job, machine: Machine, matrix: Csr, rule: Rule, rows: Column, columns: Column) -> Csr:
    """The same arcs with new weights, which may be zero."""
    held = min(columns.nbytes, machine.room // 4)
    whole = _ROW_BYTES * matrix.nodes + _ARC_BYTES * matrix.arcs
    budget = min(machine.room - held, _MOST_BLOCK_BYTES, whole)
    job.reserve(min(machine.memory, held + budget + job.threads * THREAD_BYTES))
    if (longest := _ARC_BYTES * matrix.longest_row) > machine.room - held:
        raise machine.needs(longest * 4 // 3, f"a row of {matrix.longest_row:,} entries")
    bounds = job.call("blocks", cut_rows, [matrix], _ROW_BYTES, _ARC_BYTES, budget, machine.spread)
    tasks = [
        Task(_reweight_block, matrix, rule, rows, columns, *block, held // 4) for block in itertools.pairwise(bounds)
    ]
    weights, strengths = (Column.join(parts) for parts in zip(*job.run("transform", tasks), strict=True))
    return dataclasses.replace(matrix, weights=weights, strengths=strengths)


def _reweight_block(
    context: Context,
    matrix: Csr,
    rule: Rule,
    rows: Column,
    columns: Column,
    start: int,
    stop: int,
    held: int,
) -> tuple[Column, Column]:
    block = matrix.load(context, start, stop)
    out, runs = allocate(len(block.neighbors), np.float32), spans(len(block.neighbors), _RUN_ARCS)

    # Each arc first gets its column's number, as those stream by in ascending order.
    for first, last in spans(len(columns), held):
        context.map(partial(_look_up, block.neighbors, first, columns.read(first, last), out), runs)
    own = rows.read(start, stop)

    def transform(run: tuple[int, int]) -> None:
        low, high = run
        top, bottom = block.offsets.searchsorted([low, high - 1], "right") - 1
        repeated = np.repeat(own[top : bottom + 1], np.diff(block.offsets[top : bottom + 2].clip(low, high)))
        values = block.weights[low:high].copy() if len(block.weights) else np.ones(high - low, np.float32)
        out[low:high] = rule(values, repeated, out[low:high])

    context.map(transform, runs)
    strengths, filled = np.zeros(stop - start, np.float32), np.diff(block.offsets) > 0
    strengths[filled] = np.add.reduceat(out, block.offsets[:-1][filled])
    return context.write(out, give=True), context.write(strengths, give=True)


def _look_up(neighbors: np.ndarray, first: int, numbers: np.ndarray, out: np.ndarray, run: tuple[int, int]) -> None:
    places = neighbors[run[0] : run[1]] - first
    np.copyto(out[run[0] : run[1]], numbers.take(places, mode="clip"), where=places >= 0)
