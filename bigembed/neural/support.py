"""What the neural methods share. This file can be imported without PyTorch."""

from __future__ import annotations

import importlib.util
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from bigembed.errors import BigembedError
from bigembed.runtime.column import Column
from bigembed.runtime.records import record
from bigembed.runtime.task import Context

if TYPE_CHECKING:
    from torch import Tensor


def require_torch(what: str = "this method") -> None:
    if importlib.util.find_spec("torch") is None:
        raise BigembedError(f'{what} needs PyTorch. Install it with `pip install ".[neural]"` in a clone of bigembed.')


@contextmanager
def torch_threads(threads: int) -> Iterator[None]:
    """The order of PyTorch's sums depends on its threads, so a deterministic job takes one."""
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def store_tensors(context: Context, tensors: Mapping[str, Tensor]) -> dict[str, Column]:
    """Each needs at least one dimension."""
    return {name: context.write(tensor.detach().numpy()) for name, tensor in tensors.items()}


def load_tensors(columns: Mapping[str, Column]) -> dict[str, Tensor]:
    """Copies, which may be changed."""
    import torch

    tensors = {name: torch.empty(column.shape, dtype=getattr(torch, column.dtype)) for name, column in columns.items()}
    for name, column in columns.items():
        column.read_into(tensors[name].numpy(), 0)
    return tensors


@record
@dataclass(frozen=True)
class AdamState:
    """Weights and optimiser state, as one task hands them to the next."""

    weights: dict[str, Column]
    means: dict[str, Column]
    squares: dict[str, Column]
    steps: int


class Adam:
    """Named weights and their optimiser. The class in `torch.optim` would import PyTorch's compiler."""

    def __init__(self, weights: Mapping[str, Tensor]) -> None:
        import torch

        self.weights = {name: weight.requires_grad_() for name, weight in weights.items()}
        self.means = {name: torch.zeros_like(weight) for name, weight in weights.items()}
        self.squares = {name: torch.zeros_like(weight) for name, weight in weights.items()}
        self.steps = 0

    @classmethod
    def restore(cls, state: AdamState) -> Adam:
        adam = cls({})
        adam.weights = {name: weight.requires_grad_() for name, weight in load_tensors(state.weights).items()}
        adam.means, adam.squares, adam.steps = load_tensors(state.means), load_tensors(state.squares), state.steps
        return adam

    def store(self, context: Context) -> AdamState:
        weights, means, squares = (store_tensors(context, each) for each in (self.weights, self.means, self.squares))
        return AdamState(weights, means, squares, self.steps)

    def step(self, loss: Tensor, learning_rate: float) -> None:
        """Go down the gradient of `loss`, which must depend on every weight."""
        import torch
        from torch.optim.adam import adam

        weights = list(self.weights.values())
        gradients = [gradient.contiguous() for gradient in torch.autograd.grad(loss, weights)]
        with torch.no_grad():
            adam(
                weights,
                gradients,
                [self.means[name] for name in self.weights],
                [self.squares[name] for name in self.weights],
                [],
                [torch.tensor(float(self.steps)) for _ in weights],
                fused=True,
                amsgrad=False,
                beta1=0.9,
                beta2=0.999,
                lr=learning_rate,
                weight_decay=0.0,
                eps=1e-8,
                maximize=False,
            )
        self.steps += 1
