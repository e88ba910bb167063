"""Small graphs with a known answer, and ways to run bigembed on them."""

import dataclasses
import subprocess
import sys

import numpy as np
import scipy.sparse

import bigembed.api.jobs
from bigembed.kernels.deal import to_ranks


def planted(nodes=600, groups=6, degree=12, inside=0.85, seed=0):
    """Edges, and the group of each node. Every node has an edge."""
    random = np.random.default_rng(seed)
    sources = np.repeat(np.arange(nodes), degree // 2)
    same = sources % groups + groups * random.integers(0, nodes // groups, len(sources))
    targets = np.where(random.random(len(sources)) < inside, same, random.integers(0, nodes, len(sources)))
    return np.column_stack([sources, targets]), np.arange(nodes) % groups


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def purity(vectors, groups):
    """The share of nodes whose nearest neighbour is of their group."""
    similar = unit(vectors) @ unit(vectors).T
    np.fill_diagonal(similar, -2)
    return (groups[similar.argmax(axis=1)] == groups).mean()


def as_scipy(matrix):
    """A stored CSR, by index."""
    weights = np.ones(matrix.arcs) if matrix.weights is None else matrix.weights.read()
    return scipy.sparse.csr_array((weights, matrix.neighbors.read(), matrix.offsets.read()), (matrix.nodes,) * 2)


def edge_weights(graph):
    """{(source id, target id): weight} of every stored arc."""
    arcs, ids = as_scipy(graph.outgoing).tocoo(), np.array(graph.ids.read().to_pylist(), object)
    ends = (ids[to_ranks(each, graph.nodes)] for each in (arcs.row, arcs.col))
    return dict(zip(zip(*ends, strict=True), arcs.data.tolist(), strict=True))


def write_edges(path, edges):
    path.write_text("".join("\t".join(map(str, edge)) + "\n" for edge in edges), encoding="utf-8")
    return path


def shrink_memory(monkeypatch, size):
    """Plan for `size` bytes of arrays, so that a small graph goes out of core."""
    describe = bigembed.api.jobs.describe_machine
    monkeypatch.setattr(
        bigembed.api.jobs, "describe_machine", lambda *args: dataclasses.replace(describe(*args), memory=size)
    )


def command(*words):
    return [sys.executable, "-m", "bigembed", *map(str, words)]


def run(*words, **options):
    return subprocess.run(command(*words), capture_output=True, text=True, timeout=300, **options)
