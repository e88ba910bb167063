"""What the runners share."""

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

DIM = 128
THREADS = len(os.sched_getaffinity(0))


def arguments(*tasks: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser()
    parser.add_argument("task", choices=tasks)
    parser.add_argument("edges")
    parser.add_argument("--out", type=Path, required="embed" in sys.argv, help="a .npy file")
    return parser


def save(path: Path, ids: Sequence[object], vectors: np.ndarray) -> None:
    """Write node i in row i. An id without edges gets the mean, which leaves centring as it was."""
    rows = np.asarray(ids, dtype=np.int64)
    if not np.array_equal(rows, np.arange(len(rows))):
        table = np.empty((rows.max() + 1, vectors.shape[1]), np.float32)
        if len(table) > len(rows):
            table[:] = vectors.mean(axis=0)
        table[rows] = vectors
        vectors = table
    np.save(path, vectors.astype(np.float32, copy=False))


def read_csr(edges: str) -> tuple[np.ndarray, np.ndarray]:
    """Offsets and sorted neighbours, with every edge in both directions. Ids must be 0..n-1."""
    first, second = np.loadtxt(edges, np.int64, usecols=(0, 1), unpack=True)
    nodes = max(first.max(), second.max()) + 1
    arcs = np.sort(np.concatenate([first * nodes + second, (second * nodes + first)[first != second]]))
    return arcs.searchsorted(np.arange(nodes + 1) * nodes), arcs % nodes
