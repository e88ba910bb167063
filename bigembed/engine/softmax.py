"""Adam on the cross-entropy between each row of a similarity S and the full softmax of that node's scores.

With sources W and targets V, the loss is the sum over u of logsumexp(V w_u) - (S V)_u · w_u. Its gradient needs
only S V and Sᵀ W, which are series of sparse products. So time is quadratic, but memory is not: S is never formed,
and the softmax is taken for a batch of rows at a time.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from bigembed.engine.plan import Machine
from bigembed.engine.recipe import Recipe, Shape, padded
from bigembed.engine.tables import noise
from bigembed.engine.training import Trained
from bigembed.errors import DivergedError
from bigembed.kernels.product import LISTED, accumulate
from bigembed.runtime.blob import allocate
from bigembed.runtime.column import Column
from bigembed.runtime.job import Job
from bigembed.runtime.task import Context
from bigembed.store.graph import Csr, Graph
from bigembed.units import spans

_BATCH_ROWS = 256
_SLAB_COLUMNS = 64  # of the table, for one thread's series
_TOLERANCE = 1e-3  # the share of a PageRank row that is left out
_DECAYS = (0.9, 0.999)
_LEAST_EXPONENT = -60.0  # smaller chances would be subnormal numbers, which are slow


@dataclass(frozen=True)
class Similarity:
    """Personalised PageRank on `matrix`, or, without `alpha`, its own rows. Each row is scaled to sum to one."""

    matrix: Csr
    alpha: float | None = None

    @property
    def products(self) -> int:
        if self.alpha is None:
            return 1
        return math.ceil(math.log(_TOLERANCE, self.alpha)) if self.alpha else 0


def plan_memory(shape: Shape, recipe: Recipe, machine: Machine) -> tuple[int, int]:
    """How many threads the budget allows, and the bytes that it all takes then."""
    # The transition matrix both ways, and the table with its gradient and moments, old and new.
    fixed = 24 * shape.arcs + 9 * 4 * shape.nodes * recipe.width
    each = 4 * shape.nodes * (_BATCH_ROWS + padded(recipe.dim))
    if fixed + each > machine.memory:
        raise machine.needs(fixed + each, "--method fverse")
    threads = min(machine.threads, (machine.memory - fixed) // each)
    return threads, fixed + threads * each


def fit_softmax(
    job: Job, machine: Machine, graph: Graph, similarity: Similarity, recipe: Recipe, epochs: int, start: Column | None
) -> Trained:
    """Each epoch is one step on the whole gradient, and a checkpoint. `start` is used up."""

    def work() -> Trained:
        threads, memory = plan_memory(Shape.of(graph), recipe, machine)
        job.reserve(memory)
        table, moments, losses = start, None, []
        for epoch in range(epochs):
            arguments = similarity, recipe, table, moments, epoch, epochs, threads
            table, moments, loss = job.call("epoch", _epoch, *arguments, consumes=(table, moments))
            losses.append(((epoch + 0.5) / epochs, loss))
        assert table
        return Trained(table, 0, losses)

    with job.stage("train", epochs * graph.nodes, "rows"):
        return job.step("train", work)


def _epoch(
    context: Context,
    similarity: Similarity,
    recipe: Recipe,
    table: Column | None,
    moments: Column | None,
    epoch: int,
    epochs: int,
    threads: int,
) -> tuple[Column, Column, float]:
    nodes = similarity.matrix.nodes
    rows = context.read(table) if table else noise(0, nodes, recipe.dim, recipe.width, recipe.noise, recipe.seed)
    with np.errstate(all="ignore"):
        loss, gradient = loss_and_gradient(context, similarity, rows, padded(recipe.dim), threads)
    if not math.isfinite(loss):
        raise DivergedError(f"training diverged. Lower --learning-rate from {recipe.learning_rate:.3g}.")
    context.advance(0, loss)
    means = np.array(context.read(moments)) if moments else np.zeros((2, *rows.shape), np.float32)
    for mean, decay, value in zip(means, _DECAYS, (gradient, gradient * gradient), strict=True):
        mean += (1 - decay) * (value - mean)
    first, second = (1 - decay ** (epoch + 1) for decay in _DECAYS)
    rate = recipe.learning_rate * (1 - epoch / epochs * (1 - recipe.final_rate))
    rows = rows - rate / first * means[0] / (np.sqrt(means[1] / second) + 1e-8)
    return context.write(rows, give=True), context.write(means, give=True), loss


def loss_and_gradient(
    context: Context, similarity: Similarity, rows: np.ndarray, width: int, threads: int
) -> tuple[float, np.ndarray]:
    """The mean loss of a node, and the gradient of the sum. `rows` holds W, and then V if that differs."""
    sources, targets = rows[:, :width], rows[:, -width:]
    gradient = np.zeros_like(rows)
    by_source, by_target = gradient[:, :width], gradient[:, -width:]
    pulls, pulled, counts = _similarity_products(context, similarity, sources, targets, threads)
    by_source -= pulls
    by_target -= pulled
    loss = -float(np.einsum("ij,ij->i", pulls, sources).sum(dtype=np.float64))

    def soften(batch: slice) -> tuple[float, np.ndarray, np.ndarray]:
        chances = sources[batch] @ targets.T
        peaks = chances.max(axis=1, keepdims=True)
        chances -= peaks
        np.exp(np.maximum(chances, _LEAST_EXPONENT, out=chances), out=chances)
        totals = chances.sum(axis=1, keepdims=True)
        scales = counts[batch] / totals
        context.advance(len(totals))
        logs = float((counts[batch] * (peaks + np.log(totals))).sum())
        return logs, scales * (chances @ targets), chances.T @ (scales * sources[batch])

    batches = [slice(*span) for span in spans(len(rows), _BATCH_ROWS)]
    for first, stop in spans(len(batches), threads):  # sums keep their order, whatever the threads
        wave = batches[first:stop]
        for batch, (logs, of_sources, of_targets) in zip(wave, context.map(soften, wave), strict=True):
            loss += logs
            by_source[batch] += of_sources
            by_target += of_targets
    return loss / len(rows), gradient


def _similarity_products(
    context: Context, similarity: Similarity, sources: np.ndarray, targets: np.ndarray, threads: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """S V, Sᵀ W, and a column that is one where a row of S is not empty."""
    matrix, nodes = similarity.matrix, len(sources)
    block = matrix.load(context, 0, nodes)
    chances = 1 / np.repeat(matrix.strengths.read(), np.diff(block.offsets))
    if len(block.weights):
        chances *= block.weights
    forward = sparse.csr_array((chances, block.neighbors, block.offsets), (nodes, nodes))
    totals = _series(context, similarity, forward, np.ones((nodes, padded(1)), np.float32))[:, :1]
    scales = np.divide(1, totals, out=np.zeros_like(totals), where=totals > 0)
    results = np.empty((2, *sources.shape), np.float32)
    factors = [(forward, targets), (forward.T.tocsr(), scales * sources)]

    def multiply(item: tuple[int, int]) -> None:
        (steps, table), slab = factors[item[0]], slice(item[1], item[1] + _SLAB_COLUMNS)
        results[item[0], :, slab] = _series(context, similarity, steps, table[:, slab])

    context.map(multiply, [(way, at) for way in (0, 1) for at in range(0, sources.shape[1], _SLAB_COLUMNS)], threads)
    return scales * results[0], results[1], (totals > 0).astype(np.float32)


def _series(context: Context, similarity: Similarity, steps: sparse.csr_array, table: np.ndarray) -> np.ndarray:
    """The sum of (alpha steps)ᵏ table from k = 0, or, without alpha, steps times table."""
    alpha, (total, spare) = similarity.alpha, allocate((2, *table.shape), np.float32)
    offsets, neighbors = steps.indptr.astype(np.int64), steps.indices.astype(np.int32, copy=False)
    scales = np.full(len(table), 1 if alpha is None else alpha, np.float32)
    scratch = np.empty((LISTED + 1, 2), np.int64), np.empty(LISTED, np.float32), allocate(table.shape[1], np.float32)
    total[:] = table
    for _ in range(similarity.products):
        context.check()
        spare[:] = 0 if alpha is None else table
        accumulate(offsets[:-1].copy(), offsets[1:], neighbors, steps.data, scales, total, 0, spare, *scratch)
        total, spare = spare, total
    return total
