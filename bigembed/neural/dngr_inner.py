"""DNGR's later layers: each restores the masked codes of the layer before, by least squares."""

import math
from dataclasses import dataclass

import numpy as np

from bigembed.neural.support import Adam, torch_threads
from bigembed.runtime.column import Column
from bigembed.runtime.task import Context
from bigembed.units import MIB

_BATCH_ROWS = 256
_EPOCHS = 30
_LEAST_STEPS, _MOST_STEPS = 300, 3000  # the layer is small, so a sample of a large graph's rows settles it
_LEARNING_RATE = 0.003


@dataclass(frozen=True)
class InnerLayer:
    nodes: int
    inputs: int
    units: int
    noise: float
    seed: int

    @property
    def steps(self) -> int:
        return max(_LEAST_STEPS, min(_MOST_STEPS, _EPOCHS * self.nodes // _BATCH_ROWS))

    @property
    def bytes(self) -> int:
        return 40 * self.inputs * self.units + 40 * _BATCH_ROWS * (self.inputs + self.units) + 8 * MIB


def train_inner(context: Context, layer: InnerLayer, codes: Column, threads: int) -> tuple[Column, Column]:
    """The encoder's weights and bias. The decoder's weights are their transpose."""
    import torch

    random, rows = np.random.default_rng(layer.seed), min(_BATCH_ROWS, layer.nodes)
    start = random.standard_normal((layer.inputs, layer.units), np.float32) / math.sqrt(layer.inputs + layer.units)
    adam = Adam({"weights": torch.from_numpy(start), "in": torch.zeros(layer.units), "out": torch.zeros(layer.inputs)})
    weights, bias, output_bias = adam.weights.values()
    with torch_threads(threads):
        for step, first in enumerate(random.integers(layer.nodes - rows + 1, size=layer.steps).tolist()):
            clean = np.array(codes.read(first, first + rows)[:, : layer.inputs])
            noisy = clean * (random.random(clean.shape, np.float32) >= layer.noise) / np.float32(1 - layer.noise)
            restored = torch.tanh(torch.from_numpy(noisy) @ weights + bias) @ weights.T + output_bias
            loss = (restored - torch.from_numpy(clean)).square().mean()
            adam.step(loss, _LEARNING_RATE * (1 - step / layer.steps))
            context.advance(1, loss.item())
    return context.write(weights.detach().numpy()), context.write(bias.detach().numpy())
