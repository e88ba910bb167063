"""DNGR's stacked denoising autoencoder, trained a layer at a time. PyTorch is imported only by its tasks."""

import itertools
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from bigembed.engine.plan import Machine
from bigembed.engine.recipe import padded
from bigembed.engine.tables import map_rows, sum_rows
from bigembed.kernels.random import seed_of
from bigembed.matrices.exact import Dense
from bigembed.matrices.forecast import Cost
from bigembed.matrices.operators import Sparse
from bigembed.neural.dngr_inner import InnerLayer, train_inner
from bigembed.neural.dngr_outer import VARIANCE_FLOOR, OuterLayer, project, train_outer
from bigembed.runtime.column import Column
from bigembed.runtime.job import Job
from bigembed.runtime.task import Task
from bigembed.units import ceil_div, spans

_SMALL_JOB_ENTRIES = 2e8
_ROW_ENTRIES = 128  # a row's sampled outputs cost as much as this many inputs
_LEAST_EPOCHS, _MOST_EPOCHS = 3, 100
_LEARNING_RATE = 0.1
_LEAST_BATCHES, _LEAST_BATCH_ROWS, _MOST_BATCH_ROWS = 128, 64, 512
_ITEMS_PER_SECOND = 1.2e9  # entries times units, on one core
_LOSS_POINTS = 100


@dataclass(frozen=True)
class Stack:
    sizes: tuple[int, ...]
    noise: float
    epochs: int | None
    learning_rate: float | None
    seed: int

    def outer(self, nodes: int, entries: int) -> OuterLayer:
        affordable = int(_SMALL_JOB_ENTRIES / (entries + _ROW_ENTRIES * nodes))
        epochs = self.epochs or max(_LEAST_EPOCHS, min(_MOST_EPOCHS, affordable))
        rows = max(_LEAST_BATCH_ROWS, min(_MOST_BATCH_ROWS, nodes // _LEAST_BATCHES))
        rate = self.learning_rate or _LEARNING_RATE
        return OuterLayer(nodes, self.sizes[0], ceil_div(nodes, rows), epochs, self.noise, rate, self.seed)

    def cost(self, nodes: int, entries: int, machine: Machine) -> Cost:
        layer = self.outer(nodes, entries)
        if (needed := layer.bytes(entries)) > machine.room:
            raise machine.needs(needed, f"a first layer of {layer.units:,} units for {nodes:,} nodes (--layers)")
        return Cost(2 * needed, layer.epochs * (entries + _ROW_ENTRIES * nodes) * layer.units / _ITEMS_PER_SECOND)


def encode(
    job: Job, machine: Machine, matrix: Dense | Sparse, stack: Stack
) -> tuple[Column, dict[str, Any], list[tuple[float, float]]]:
    """The last layer's codes, the settings that were worked out, and the first layer's losses."""
    outer, threads = stack.outer(matrix.nodes, matrix.entries), 1 if machine.deterministic else job.threads
    codes, losses = job.step("outer", partial(_outer_codes, job, machine, matrix, outer, threads))
    for depth, (inputs, units) in enumerate(itertools.pairwise(stack.sizes), 1):
        layer = InnerLayer(matrix.nodes, inputs, units, stack.noise, seed_of(stack.seed, depth))
        job.reserve(layer.bytes)
        with job.stage("layer", layer.steps, "steps", (depth, len(stack.sizes))):
            weights, bias = job.call("inner", train_inner, layer, codes, threads)
        before, shape = codes, (matrix.nodes, padded(units))
        codes = map_rows(job, machine, "encode", partial(_inner_codes, weights, bias), [before], shape, "float32")
        job.discard(before, weights, bias)
    return codes, {"layers": list(stack.sizes), "epochs": outer.epochs, "learning_rate": outer.learning_rate}, losses


def _outer_codes(
    job: Job, machine: Machine, matrix: Dense | Sparse, layer: OuterLayer, threads: int
) -> tuple[Column, list[tuple[float, float]]]:
    needed, weights, step, losses = layer.bytes(matrix.entries), None, 0, []
    job.reserve(needed)
    with job.stage("layer", layer.epochs * layer.nodes, "rows"):
        while step < layer.steps:
            seconds = job.checkpoint_seconds / 2
            weights, step, more = job.call(
                "outer", train_outer, layer, matrix, weights, step, threads, seconds, consumes=weights
            )
            losses += more
    assert weights
    # The sums take the decoder's place in memory.
    job.discard([column for name, column in weights.items() if name != "encoder"])
    blocks = spans(layer.batches, ceil_div(layer.batches, machine.spread))
    tasks = [Task(project, layer, matrix, weights["encoder"], *block, threads) for block in blocks]
    sums = Column.join(job.run("project", tasks))
    job.discard(weights["encoder"])
    mean, square = sum_rows(job, machine, "moments", _moments, [sums]) / layer.nodes
    function = partial(_standard_codes, mean, 1 / np.sqrt(square - mean**2 + VARIANCE_FLOOR))
    codes = map_rows(job, machine, "encode", function, [sums], (layer.nodes, sums.shape[1]), "float32")
    return codes, losses[:: ceil_div(len(losses), _LOSS_POINTS)]


def _moments(first: int, stop: int, rows: np.ndarray) -> np.ndarray:
    return np.array([rows.sum(axis=0, dtype=np.float64), np.square(rows, dtype=np.float64).sum(axis=0)])


def _standard_codes(mean: np.ndarray, scale: np.ndarray, first: int, stop: int, rows: np.ndarray) -> np.ndarray:
    return np.tanh((rows - mean.astype(np.float32)) * scale.astype(np.float32))


def _inner_codes(weights: Column, bias: Column, first: int, stop: int, rows: np.ndarray) -> np.ndarray:
    codes = np.tanh(rows[:, : len(weights)] @ weights.read() + bias.read())
    return np.pad(codes, ((0, 0), (0, padded(len(bias)) - len(bias))))
