"""Small graphs, and models whose vectors a test chooses."""

import dataclasses
import json

import networkx as nx
import numpy as np

import bigembed
from bigembed.cli.main import main
from bigembed.kernels.deal import to_ranks
from bigembed.runtime.column import Column

QUICK = {"dim": 16, "samples_per_node": 200, "quiet": True}


def communities(groups=4, size=50, directed=False, seed=0):
    return nx.planted_partition_graph(groups, size, 0.25, 0.01, seed=seed, directed=directed)


def shoppers(users=120, items=60):
    """Users and items share ids. Each user buys within one of three tastes."""
    random = np.random.default_rng(0)
    return [(user, int(3 * item + user % 3)) for user in range(users) for item in random.choice(items // 3, 8, False)]


def with_vectors(model, vectors, context=None):
    tables = [None if rows is None else Column.of(np.asarray(rows, np.float32)) for rows in (vectors, context)]
    contents = dataclasses.replace(model.contents, vectors=tables[0], context=tables[1])
    return bigembed.Model(model.description | {"dim": tables[0].shape[1]}, None, contents)


def arcs_of(matrix):
    """As a dictionary from pairs of ranks to weights."""
    rows = np.repeat(np.arange(matrix.nodes), np.diff(matrix.offsets.read()))
    pairs = to_ranks(np.column_stack([rows, matrix.neighbors.read()]), matrix.nodes)
    weights = np.ones(len(rows)) if matrix.weights is None else matrix.weights.read()
    return dict(zip(map(tuple, pairs.tolist()), weights.tolist(), strict=True))


def write_rows(path, rows, separator="\t"):
    path.write_text("".join(separator.join(map(str, row)) + "\n" for row in rows), encoding="utf-8")
    return path


def run(capsys, *words):
    """What a command printed, as JSON if it was asked for."""
    assert main(list(map(str, words))) == 0, capsys.readouterr().err
    printed = capsys.readouterr().out
    return json.loads(printed) if "--json" in words else printed
