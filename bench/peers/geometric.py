"""GNAE in PyTorch Geometric, from its stock parts: EDGES FEATURES.npz OUT.npy DIM EPOCHS LEARNING_RATE."""

import json
import sys
import time

import numpy as np
import torch
from scipy import sparse
from torch.nn.functional import normalize
from torch_geometric.nn import APPNP, GAE
from torch_geometric.utils import to_undirected


class Encoder(torch.nn.Module):
    def __init__(self, inputs: int, dim: int) -> None:
        super().__init__()
        self.linear, self.convolution = torch.nn.Linear(inputs, dim), APPNP(K=1, alpha=0, cached=True)

    def forward(self, features: torch.Tensor, arcs: torch.Tensor) -> torch.Tensor:
        return self.convolution(1.8 * normalize(self.linear(features)), arcs)


if __name__ == "__main__":
    edges_path, features_path, out, dim, epochs, rate = sys.argv[1:]
    torch.manual_seed(0)
    edges = torch.from_numpy(np.loadtxt(edges_path, np.int64).T)
    features = normalize(torch.from_numpy(sparse.load_npz(features_path).toarray()).float(), p=1)
    model, arcs = GAE(Encoder(features.shape[1], int(dim))), to_undirected(edges)
    optimiser = torch.optim.Adam(model.parameters(), lr=float(rate))
    began = time.perf_counter()
    for _ in range(int(epochs)):
        optimiser.zero_grad()
        # Each edge is scored once, as in bigembed: both directions would double this work.
        model.recon_loss(model.encode(features, arcs), edges).backward()
        optimiser.step()
    print(json.dumps({"seconds": {"train": time.perf_counter() - began}}))
    np.save(out, model.encode(features, arcs).detach().numpy())
