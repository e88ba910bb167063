"""Training on from an earlier model's vectors, in their space."""

import dataclasses
import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from bigembed.engine.plan import THREAD_BYTES, Machine, plan_training
from bigembed.engine.product import Product, multiply
from bigembed.engine.recipe import Recipe, Shape, padded
from bigembed.engine.smoothing import mix, smoothed
from bigembed.engine.tables import map_rows, noise, sum_rows
from bigembed.engine.training import Trained, train
from bigembed.kernels.deal import to_ranks
from bigembed.kernels.rows import rescale
from bigembed.runtime.blob import allocate
from bigembed.runtime.column import Column
from bigembed.runtime.job import Job
from bigembed.runtime.task import Context, Task
from bigembed.store.arrays import chunk_rows
from bigembed.store.graph import Graph
from bigembed.store.matching import gather
from bigembed.store.model_store import Rows
from bigembed.units import MIB, ceil_div, spans

_BYTES_PER_ROW = 64  # besides its vectors
_RATE_SHARE = 0.25  # of a cold run's: larger steps would forget the old space


@dataclass(frozen=True)
class Earlier:
    """The part of a model that one recipe made."""

    tables: list[Rows]  # for each of the recipe's tables. A model without a context gives its vectors twice.
    first: int  # column
    ranks: Column  # the old rank of each new one, or -1
    smoothed: bool  # then its vectors have length one, and not the length that training gave them


def retrain(job: Job, machine: Machine, graph: Graph, recipe: Recipe, earlier: Earlier) -> Trained:
    """A whole run that starts from the earlier vectors."""

    def work() -> Trained:
        trained = _train_on(job, machine, graph, recipe, earlier, _carry(job, machine, recipe, earlier), None)
        return smoothed(job, machine, graph, recipe, trained)

    return job.step("retrain", work)


def extend(job: Job, machine: Machine, graph: Graph, recipe: Recipe, earlier: Earlier, added: list[Column]) -> Trained:
    """Train around new edges only. Each vector moves by the share of its node's edges that are new."""

    def work() -> Trained:
        strengths, width = [*added, *(matrix.strengths for matrix in graph.both_ways)], padded(recipe.dim)
        shares = map_rows(job, machine, "shares", _new_share, strengths, (graph.nodes, 1), "float32")
        shares = dataclasses.replace(shares, shape=(graph.nodes,))
        changed = float(sum_rows(job, machine, "changed", _total, [shares]))
        local = dataclasses.replace(recipe, pairs=math.ceil(recipe.pairs * changed / graph.nodes))
        old = _carry(job, machine, recipe, earlier)
        trained = _train_on(job, machine, graph, local, earlier, old, shares)
        blend = partial(_blend, width if earlier.smoothed else 0)
        table = map_rows(job, machine, "blend", blend, [old, trained.table, shares], old.shape, "float32")
        job.discard(trained.table)
        if earlier.smoothed:  # once is enough, since the neighbours are smooth already
            table = map_rows(
                job,
                machine,
                "blend",
                blend,
                [old, mix(job, machine, graph, table, width, shares), shares],
                old.shape,
                "float32",
            )
        return dataclasses.replace(trained, table=table)

    return job.step("extend", work)


def _carry(job: Job, machine: Machine, recipe: Recipe, earlier: Earlier) -> Column:
    """The earlier vectors as a table of the new graph. New nodes have zeros."""
    nodes, row_bytes = len(earlier.ranks), 4 * recipe.width + _BYTES_PER_ROW
    rows = min(machine.room * 3 // 4 // row_bytes, ceil_div(nodes, machine.spread))
    job.reserve(min(machine.memory, rows * row_bytes + min(machine.room // 4, 4 * nodes + 32 * MIB) + THREAD_BYTES))
    tasks = [Task(_carry_block, recipe, earlier, *block, machine.room // 8) for block in spans(nodes, rows)]
    return Column.join(job.run("carry", tasks))


def _carry_block(context: Context, recipe: Recipe, earlier: Earlier, start: int, stop: int, memory: int) -> Column:
    ranks = gather(earlier.ranks, to_ranks(np.arange(start, stop), len(earlier.ranks)), memory)
    places = np.argsort(ranks)
    ranks, out = ranks[places], allocate((stop - start, recipe.tables, padded(recipe.dim)), np.float32)
    for number, table in enumerate(earlier.tables):
        chunk = chunk_rows(table.shape[0], 4 * table.shape[1])

        def copy(first: int, number: int = number, table: Rows = table, chunk: int = chunk) -> None:
            here = slice(*ranks.searchsorted([first, first + chunk]))
            rows = table.read(first, min(table.shape[0], first + chunk))[:, earlier.first :][:, : recipe.dim]
            out[places[here], number, : recipe.dim] = rows[ranks[here] - first]

        context.map(copy, range(0, table.shape[0], chunk), min(context.threads, 1 + memory // (16 * MIB)))
    return context.write(out.reshape(len(out), -1), give=True)


def _train_on(
    job: Job, machine: Machine, graph: Graph, recipe: Recipe, earlier: Earlier, old: Column, origins: Column | None
) -> Trained:
    recipe = dataclasses.replace(recipe, learning_rate=recipe.learning_rate * _RATE_SHARE, products=0)
    plan = plan_training(Shape.of(graph), recipe, machine)
    # Under noise-contrastive estimation, similar nodes have a dot product near ln(nodes).
    length = math.sqrt(math.log(graph.nodes + 1)) if recipe.nce else 2.0
    with job.stage("start", sum(matrix.arcs for matrix in graph.both_ways), "arcs"):
        means = multiply(job, machine, Product(graph.both_ways, old, mean=True, only=origins))
        fill = partial(_fill, recipe, length if earlier.smoothed else 0.0)
        start = map_rows(job, machine, "start", fill, [old, means], old.shape, plan.dtype)
    job.discard(means)
    return train(job, graph, recipe, plan, machine, start, origins)


def _is_zero(rows: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", rows, rows) == 0


def _fill(recipe: Recipe, length: float, first: int, stop: int, rows: np.ndarray, means: np.ndarray) -> np.ndarray:
    """A new node starts at the mean of its old neighbours or, without any, at random."""
    new = np.flatnonzero(_is_zero(rows))
    rows[new] = means[new]
    if len(lost := new[_is_zero(means[new])]):
        rows[lost] = noise(first, len(lost), recipe.dim, recipe.width, "uniform", recipe.seed)
    if length:
        rescale(rows, padded(recipe.dim), length)
    return rows


def _new_share(first: int, stop: int, *strengths: np.ndarray) -> np.ndarray:
    added, whole = np.sum(np.split(np.array(strengths), 2), axis=1)
    return np.minimum(1, added / np.maximum(whole, np.finfo(np.float32).tiny))[:, None]


def _total(first: int, stop: int, values: np.ndarray) -> float:
    return float(values.sum(dtype=np.float64))


def _blend(unit: int, first: int, stop: int, old: np.ndarray, new: np.ndarray, shares: np.ndarray) -> np.ndarray:
    shares[_is_zero(old)] = 1
    moved = np.flatnonzero(shares)
    rows, share = new[moved], shares[moved, None]
    if unit:
        rescale(rows, unit, 1.0)
    rows = share * rows + (1 - share) * old[moved]
    if unit:
        rescale(rows, unit, 1.0)
    old[moved] = rows
    return old
