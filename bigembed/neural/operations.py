"""An autoencoder's costly steps as differentiable functions, on our own kernels and in reused memory."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from bigembed.engine.recipe import padded
from bigembed.kernels.autoencoder import add_pair_gradients, rescale_gradient, score_pairs, sparse_product
from bigembed.kernels.rows import rescale
from bigembed.runtime.blob import allocate
from bigembed.runtime.task import Context
from bigembed.store.features import Matrix
from bigembed.units import ceil_div, spans

_THREAD_PRODUCTS = 2**22  # fewer multiplications are not worth starting a thread
_MOST_LOG_SPREAD = 10.0


class Sparse:
    """A constant CSR matrix."""

    def __init__(self, rows: Matrix) -> None:
        self.rows = rows
        self.offsets, self.places = (np.array(array, np.int32) for array in (rows.indptr, rows.indices))

    @cached_property
    def transposed(self) -> Sparse:
        return Sparse(self.rows.T.tocsr())


class Workspace:
    """Each step takes the arrays of the step before: fresh memory would cost more than the arithmetic."""

    def __init__(self, context: Context) -> None:
        self._context, self._taken = context, 0
        self._buffers: dict[int, np.ndarray] = {}

    def begin_step(self) -> None:
        self._taken = 0

    def take(self, rows: int, width: int) -> Tensor:
        number, self._taken = self._taken, self._taken + 1
        if number not in self._buffers or len(self._buffers[number]) < rows * width:
            self._buffers[number] = allocate(rows * width * 17 // 16, np.float32)  # batches vary a little
        return torch.from_numpy(self._buffers[number][: rows * width].reshape(rows, width))

    def multiply(self, matrix: Sparse, table: Tensor) -> Tensor:
        """A row is summed by one thread, so the result does not depend on how many there are."""
        out = self.take(matrix.rows.shape[0], padded(table.shape[1]))
        source, target, values = _lanes(table), out.numpy(), matrix.rows.data
        threads = max(1, min(self._context.threads, len(values) * source.shape[1] // _THREAD_PRODUCTS))

        def fill(run: tuple[int, int]) -> None:
            sparse_product(matrix.offsets[run[0] : run[1] + 1], matrix.places, values, source, target[run[0] : run[1]])

        self._context.map(fill, spans(len(target), ceil_div(len(target), threads)))
        return _trimmed(out, table)


def _lanes(rows: Tensor) -> np.ndarray:
    """As kernels take them."""
    rows, short = rows.detach(), padded(rows.shape[1]) - rows.shape[1]
    return (torch.nn.functional.pad(rows, (0, short)) if short else rows.contiguous()).numpy()


def _trimmed(rows: Tensor, like: Tensor) -> Tensor:
    return rows if rows.shape[1] == like.shape[1] else rows[:, : like.shape[1]].contiguous()


class SparseProduct(torch.autograd.Function):
    @staticmethod
    def forward(saved: Any, space: Workspace, matrix: Sparse, table: Tensor) -> Tensor:
        saved.space, saved.matrix = space, matrix
        return space.multiply(matrix, table)

    @staticmethod
    def backward(saved: Any, gradient: Tensor) -> tuple[Any, ...]:  # type: ignore[override]
        return None, None, saved.space.multiply(saved.matrix.transposed, gradient)


class DenseProduct(torch.autograd.Function):
    @staticmethod
    def forward(saved: Any, space: Workspace, rows: Tensor, weights: Tensor) -> Tensor:
        saved.space, saved.parts = space, (rows.detach(), weights.detach())
        return torch.mm(rows, weights, out=space.take(len(rows), weights.shape[1]))

    @staticmethod
    def backward(saved: Any, gradient: Tensor) -> tuple[Any, ...]:  # type: ignore[override]
        rows, weights = saved.parts
        of_rows = None
        if saved.needs_input_grad[1]:
            of_rows = torch.mm(gradient, weights.T, out=saved.space.take(*rows.shape))
        return None, of_rows, rows.T @ gradient


class Rescale(torch.autograd.Function):
    """Each row at one length."""

    @staticmethod
    def forward(saved: Any, space: Workspace, rows: Tensor, length: float) -> Tensor:
        saved.space, saved.rows, saved.length = space, _lanes(rows), length
        out = space.take(*saved.rows.shape).copy_(torch.from_numpy(saved.rows))
        rescale(out.numpy(), out.shape[1], length)
        return _trimmed(out, rows)

    @staticmethod
    def backward(saved: Any, gradient: Tensor) -> tuple[Any, ...]:  # type: ignore[override]
        out = saved.space.take(*saved.rows.shape)
        rescale_gradient(saved.rows, _lanes(gradient), saved.length, out.numpy())
        return None, _trimmed(out, gradient), None


class Scores(torch.autograd.Function):
    """The inner product of each pair of rows."""

    @staticmethod
    def forward(saved: Any, space: Workspace, rows: Tensor, pairs: np.ndarray) -> Tensor:
        saved.space, saved.rows, saved.like = space, _lanes(rows), rows.detach()
        saved.pairs, out = np.ascontiguousarray(pairs, np.int32), torch.empty(len(pairs))
        score_pairs(saved.rows, saved.pairs, out.numpy())
        return out

    @staticmethod
    def backward(saved: Any, slopes: Tensor) -> tuple[Any, ...]:  # type: ignore[override]
        out = saved.space.take(*saved.rows.shape).zero_()
        add_pair_gradients(saved.rows, saved.pairs, slopes.contiguous().numpy(), out.numpy())
        return None, _trimmed(out, saved.like), None


class Draw(torch.autograd.Function):
    """A draw from N(mean, σ²) for each row, and the rows' mean KL divergence from N(0, 1)."""

    @staticmethod
    def forward(saved: Any, space: Workspace, mean: Tensor, log_spread: Tensor, seed: int) -> tuple[Tensor, Tensor]:
        spread, noise, out = (space.take(*mean.shape) for _ in range(3))
        logs = torch.clamp(log_spread, max=_MOST_LOG_SPREAD, out=spread).sum()
        spread.exp_()
        noise.normal_(generator=torch.Generator().manual_seed(seed)).mul_(spread)
        squares = sum(torch.dot(each.view(-1), each.view(-1)) for each in (mean, spread))
        saved.parts = mean.detach(), spread, noise, space.take(*mean.shape), space.take(*mean.shape)
        return torch.add(mean, noise, out=out), ((squares - mean.numel()) / 2 - logs) / max(1, len(mean))

    @staticmethod
    def backward(saved: Any, gradient: Tensor, slope: Tensor) -> tuple[Any, ...]:  # type: ignore[override]
        mean, spread, noise, of_mean, of_spread = saved.parts
        weight = float(slope) / max(1, len(mean))
        torch.add(gradient, mean, alpha=weight, out=of_mean)
        torch.addcmul(torch.tensor(-weight), spread, spread, value=weight, out=of_spread).addcmul_(gradient, noise)
        return None, of_mean, of_spread, None
