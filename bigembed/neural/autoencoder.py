"""The four networks, and their loss."""

from __future__ import annotations

import math

import numpy as np
import torch
from torch import Tensor

from bigembed.kernels.random import seed_of
from bigembed.neural.design import LENGTH, Design
from bigembed.neural.neighbourhoods import Field
from bigembed.neural.operations import DenseProduct, Draw, Rescale, Scores, Sparse, SparseProduct, Workspace
from bigembed.store.features import is_dense


def first_weights(design: Design, inputs: int) -> dict[str, Tensor]:
    """Glorot's uniform weights, and biases of zero."""
    generator = torch.Generator().manual_seed(seed_of(design.seed, "weights"))
    weights = {name: torch.zeros(shape) for name, shape in design.weight_shapes(inputs).items()}
    for weight in weights.values():
        if weight.ndim == 2:
            bound = math.sqrt(6 / sum(weight.shape))
            weight.uniform_(-bound, bound, generator=generator)
    return weights


class Network:
    """An encoder over one field."""

    def __init__(self, design: Design, field: Field, space: Workspace) -> None:
        self._design, self._space = design, space
        self._features = torch.from_numpy(field.features) if is_dense(field.features) else Sparse(field.features)
        self._convolutions = [Sparse(matrix) for matrix in field.convolutions]

    def _times(self, matrix: Sparse | Tensor, table: Tensor) -> Tensor:
        return (SparseProduct if isinstance(matrix, Sparse) else DenseProduct).apply(self._space, matrix, table)

    def encode(self, weights: dict[str, Tensor], spread: bool = False) -> list[Tensor]:
        """The means, and with `spread` also log σ. They last until the workspace begins another step."""
        heads = ["mean", "spread"] if spread else ["mean"]
        if self._design.normalised:
            rows = [self._times(self._features, weights[head]).add_(weights[f"{head}_bias"]) for head in heads]
            rows[0] = Rescale.apply(self._space, rows[0], LENGTH)
        else:
            hidden = self._times(self._convolutions[0], self._times(self._features, weights["hidden"])).relu_()
            rows = [self._times(hidden, weights[head]) for head in heads]
        return [self._times(self._convolutions[-1], each) for each in rows]

    def loss(self, encoded: list[Tensor], pairs: np.ndarray, nodes: int, seed: int) -> Tensor:
        """The first half of `pairs` are edges, and the rest are not. The graph has that many `nodes`."""
        vectors, divergence = Draw.apply(self._space, *encoded, seed) if len(encoded) > 1 else (encoded[0], 0.0)
        signs = torch.tensor([[-1.0], [1.0]])
        misfits = torch.nn.functional.softplus(Scores.apply(self._space, vectors, pairs).view(2, -1) * signs)
        return misfits.sum() / max(1, misfits.shape[1]) + divergence / nodes

    def auc(self, means: Tensor, pairs: np.ndarray, edges: int) -> float:
        """The chance that one of the first `edges` pairs scores above one of the rest."""
        scores = Scores.apply(self._space, means.detach(), pairs).numpy()
        found, others = np.sort(scores[:edges]), np.sort(scores[edges:])
        return float((others.searchsorted(found) + others.searchsorted(found, "right")).mean() / 2 / len(others))
