"""DNGR's first layer: a sparse row in, and a sample of its columns out.

A row is scaled to length one and masked. Its sums are standardised over the batch, since rows of a dense graph
differ little, and tanh makes them the code. The code must then tell columns that are drawn from the unmasked row,
by weight, from columns drawn uniformly (a sampled softmax). So a step costs the batch's entries, not its width.
"""

from __future__ import annotations

import math
import time
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from bigembed.engine.recipe import padded
from bigembed.errors import DivergedError
from bigembed.kernels.adagrad import adagrad_rows
from bigembed.kernels.random import seed_of
from bigembed.matrices.exact import Dense
from bigembed.matrices.operators import Sparse
from bigembed.neural.support import load_tensors, torch_threads
from bigembed.runtime.blob import allocate
from bigembed.runtime.column import Column
from bigembed.runtime.task import Context
from bigembed.units import MIB, ceil_div

if TYPE_CHECKING:
    from torch import Tensor

VARIANCE_FLOOR = 1e-6
_TARGETS, _NEGATIVES = 32, 256  # for each row, and for each batch
_START_SCALE = 0.1
_ENTRY_BYTES = 80  # of a batch
_LOSS_POINTS = 100


@dataclass(frozen=True)
class OuterLayer:
    nodes: int
    units: int
    batches: int
    epochs: int
    noise: float
    learning_rate: float
    seed: int

    @property
    def steps(self) -> int:
        return self.epochs * self.batches

    def rows(self, batch: int) -> tuple[int, int]:
        """Indices are in random order, so a run of rows is a random batch."""
        return self.nodes * batch // self.batches, self.nodes * (batch + 1) // self.batches

    def bytes(self, entries: int) -> int:
        row_bytes = 4 * padded(self.units + 1)
        batch = ceil_div(_ENTRY_BYTES * entries + 3 * _TARGETS * self.nodes * row_bytes, self.batches)
        return 2 * self.nodes * (row_bytes + 4) + batch + 8 * MIB


@dataclass(frozen=True)
class Batch:
    """Sparse rows."""

    values: np.ndarray
    columns: np.ndarray
    offsets: np.ndarray

    @classmethod
    def read(cls, context: Context, matrix: Dense | Sparse, start: int, stop: int) -> Batch:
        batch = cls(*matrix.rows(context, start, stop))
        lengths = np.sqrt(np.bincount(batch.owners(), np.square(batch.values), stop - start), dtype=np.float32)
        scales = np.repeat(1 / np.maximum(lengths, 1e-30), np.diff(batch.offsets))
        return cls(batch.values * scales, batch.columns, batch.offsets)

    def owners(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.offsets) - 1), np.diff(self.offsets))

    def masked(self, noise: float, random: np.random.Generator) -> Batch:
        kept = np.flatnonzero((random.random(len(self.values), np.float32) >= noise) & (self.values > 0))
        return Batch(self.values[kept], self.columns[kept], kept.searchsorted(self.offsets))

    def draw(self, count: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Columns of each row by weight, evenly spaced, and whether the row has any."""
        ends = np.concatenate([[0], self.values.cumsum(dtype=np.float64)])
        low, totals = ends[self.offsets[:-1], None], np.diff(ends[self.offsets])[:, None]
        places = ends.searchsorted(low + totals * (np.arange(count) + random.random(low.shape)) / count, "right") - 1
        return np.append(self.columns, 0)[places].astype(np.int64), totals[:, 0] > 0

    def times(self, weights: Tensor) -> Tensor:
        import torch

        columns, offsets = (torch.from_numpy(each.astype(np.int64)) for each in (self.columns, self.offsets[:-1]))
        values = torch.from_numpy(self.values)
        return torch.nn.functional.embedding_bag(columns, weights, offsets, mode="sum", per_sample_weights=values)

    def descend(self, weights: Tensor, squares: Tensor, signal: Tensor, rate: float) -> None:
        """Adagrad, with one sum of squares for each row of `weights`, whose gradient is `self.T @ signal`."""
        sparse = self.values.astype(np.float32, copy=False), self.columns.astype(np.int64, copy=False), self.offsets
        adagrad_rows(*sparse, signal.contiguous().numpy(), rate, weights.numpy(), squares.numpy())


def _regular(values: np.ndarray, columns: np.ndarray) -> Batch:
    """Rows of one length."""
    return Batch(values.ravel(), columns.ravel(), np.arange(len(values) + 1) * values.shape[1])


def _start(layer: OuterLayer) -> dict[str, Tensor]:
    import torch

    # The decoder's last column is its bias.
    shapes = {"encoder": (layer.nodes, layer.units), "decoder": (layer.nodes, layer.units + 1)}
    arrays = {name: allocate(shape, np.float32) for name, shape in shapes.items()}
    np.random.default_rng(layer.seed).standard_normal(dtype=np.float32, out=arrays["encoder"])
    arrays["encoder"] *= _START_SCALE
    arrays |= {f"{name} squares": allocate(layer.nodes, np.float32) for name in shapes}
    return {name: torch.from_numpy(array) for name, array in arrays.items()}


def _learn(layer: OuterLayer, weights: dict[str, Tensor], clean: Batch, step: int) -> float:
    import torch
    from torch.nn import functional

    random = np.random.default_rng(seed_of(layer.seed, "step", step))
    noisy, (targets, filled) = clean.masked(layer.noise, random), clean.draw(_TARGETS, random)
    negatives = random.integers(layer.nodes, size=_NEGATIVES)
    wanted = functional.embedding(torch.from_numpy(targets), weights["decoder"])
    others = functional.embedding(torch.from_numpy(negatives), weights["decoder"]).requires_grad_()

    sums = noisy.times(weights["encoder"]).requires_grad_()
    centred = sums - sums.mean(dim=0)
    codes = torch.tanh(centred * (centred.square().mean(dim=0) + VARIANCE_FLOOR).rsqrt())
    codes = functional.pad(codes / math.sqrt(layer.units), (0, 1), value=1.0)
    scores = torch.bmm(codes[:, None], wanted.mT)[:, 0]
    losses = functional.softplus(torch.logsumexp(codes @ others.T, dim=1, keepdim=True) - scores)
    loss = losses.mean(dim=1) @ torch.from_numpy(filled).float()
    of_sums, of_scores, of_others = torch.autograd.grad(loss, [sums, scores, others])

    rate, decoder = layer.learning_rate * (1 - step / layer.steps), (weights["decoder"], weights["decoder squares"])
    noisy.descend(weights["encoder"], weights["encoder squares"], of_sums, rate)
    _regular(of_scores.numpy(), targets).descend(*decoder, codes.detach(), rate)
    _regular(np.ones((_NEGATIVES, 1), np.float32), negatives).descend(*decoder, of_others, rate)
    return loss.item() / max(1, int(filled.sum()))


def train_outer(
    context: Context,
    layer: OuterLayer,
    matrix: Dense | Sparse,
    stored: dict[str, Column] | None,
    step: int,
    threads: int,
    seconds: float,
) -> tuple[dict[str, Column], int, list[tuple[float, float]]]:
    """Go on from `step` for about `seconds`. Where the clock cuts the run changes no result."""
    weights, losses = load_tensors(stored) if stored else _start(layer), []
    deadline = time.monotonic() + seconds
    stopping, context.stopping = context.stopping, None  # a stop ends the slice early, and keeps its work
    with torch_threads(threads):
        while step < layer.steps:
            start, stop = layer.rows(step % layer.batches)
            loss = _learn(layer, weights, Batch.read(context, matrix, start, stop), step)
            if not math.isfinite(loss):
                raise DivergedError(f"training diverged. Lower --learning-rate from {layer.learning_rate:.3g}.")
            if step % ceil_div(layer.steps, _LOSS_POINTS) == 0:
                losses.append((step / layer.steps, loss))
            context.advance(stop - start, loss)
            step += 1
            if time.monotonic() > deadline or (stopping and stopping()):
                break
    return {name: context.write(tensor.numpy(), give=True) for name, tensor in weights.items()}, step, losses


def project(
    context: Context, layer: OuterLayer, matrix: Dense | Sparse, encoder: Column, low: int, high: int, threads: int
) -> Column:
    """The sums of the unmasked rows of batches `low` to `high`."""
    weights, first = load_tensors({"encoder": encoder})["encoder"], layer.rows(low)[0]
    out = allocate((layer.rows(high - 1)[1] - first, padded(layer.units)), np.float32)
    with torch_threads(threads):
        for start, stop in map(layer.rows, range(low, high)):
            context.check()
            sums = Batch.read(context, matrix, start, stop).times(weights)
            out[start - first : stop - first, : layer.units] = sums.numpy()
    return context.write(out, give=True)
