"""The matrices of the matrix methods, dense and by their definitions."""

import itertools

import numpy as np
import scipy.sparse

import bigembed
from bigembed.runtime.job import Job
from tests.methods.support import rows_to_one


def embed(matrix, /, method, **options):
    """Row i is node i."""
    directed = bool((matrix != matrix.T).any())
    stored = scipy.sparse.coo_array(matrix if directed else np.triu(matrix))
    return bigembed.embed(stored, method=method, directed=directed, quiet=True, **({"memory": "1GiB"} | options))


def embed_with_stops(monkeypatch, matrix, method, every=23, **options):
    """Stop after each so many new results, and run again. Gives the model and the number of stops."""
    results, due = itertools.count(1), Job._checkpoint_if_due

    def stop_at_times(job):
        due(job)
        if next(results) % every == 0:
            job.stop.set()

    monkeypatch.setattr(Job, "_checkpoint_if_due", stop_at_times)
    for stops in range(100):
        try:
            return embed(matrix, method, **options), stops
        except bigembed.Stopped:
            continue
    raise AssertionError("the job makes no progress")


def katz(matrix, beta=None):
    beta = beta or 0.5 / abs(np.linalg.eigvals(matrix)).max()
    return np.linalg.inv(np.eye(len(matrix)) - beta * matrix) @ (beta * matrix)


def rooted_pagerank(matrix, alpha=0.85):
    return (1 - alpha) * np.linalg.inv(np.eye(len(matrix)) - alpha * rows_to_one(matrix))


def adamic_adar(matrix):
    degrees = matrix.sum(axis=1) + (matrix.sum(axis=0) if (matrix != matrix.T).any() else 0)
    return matrix / np.where(degrees > 0, degrees, 1) @ matrix


def jaccard(matrix):
    arcs = (matrix > 0).astype(float)
    shared = arcs @ arcs
    return shared / np.maximum(arcs.sum(axis=1)[:, None] + arcs.sum(axis=0) - shared, 1)


def _positive_log(numerator, denominator):
    return np.log(np.maximum(numerator / np.where(denominator > 0, denominator, 1), 1))


def k_step(matrix, step):
    power = np.linalg.matrix_power(rows_to_one(matrix), step)
    return _positive_log(power * len(matrix), power.sum(axis=0))


def ppmi(matrix, steps=6, alpha=0.98):
    start = np.eye(len(matrix))
    surfer, visits = start, 0
    for _ in range(steps):
        surfer = alpha * surfer @ rows_to_one(matrix) + (1 - alpha) * start
        visits = visits + surfer
    return _positive_log(visits * visits.sum(), np.outer(visits.sum(axis=1), visits.sum(axis=0)))


def factors(matrix, rank):
    left, values, right = np.linalg.svd(matrix)
    return left[:, :rank] * np.sqrt(values[:rank]), right[:rank].T * np.sqrt(values[:rank])


def error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


def planted(nodes=300, groups=5, directed=False):
    """Weighted groups, with an isolated node and, if directed, a sink. Node u is in group u % groups."""
    random, group = np.random.default_rng(1), np.arange(nodes) % groups
    chance = np.where(group[:, None] == group, 0.25, 0.005)
    matrix = (random.random((nodes, nodes)) < chance) * random.integers(1, 5, (nodes, nodes))
    matrix[:2], matrix[:, 0] = 0, 0
    return (matrix if directed else np.maximum(matrix, matrix.T)).astype(float)
