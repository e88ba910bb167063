"""Holding edges out of a graph, and drawing the pairs on which a model is scored."""

import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from bigembed.api.jobs import PathLike
from bigembed.api.scanning import ENDS, find_pairs
from bigembed.errors import InputError
from bigembed.ingest.csr import Entries, build_csr
from bigembed.kernels.deal import to_indices
from bigembed.kernels.lots import pair_lots
from bigembed.kernels.random import seed_of
from bigembed.readers.options import ReadOptions
from bigembed.runtime.job import Job
from bigembed.runtime.records import record
from bigembed.runtime.task import Context, Task
from bigembed.store.adjacency import has_arcs, sample_arcs, stream_arcs
from bigembed.store.graph import Csr, Graph
from bigembed.units import MIB, ceil_div, spans

_TASK_ARCS = 2**24
_TASK_BYTES = 32 * MIB
_MOST_DENSITY = 0.9


@record
@dataclass(frozen=True)
class Holdout:
    """`train` has every node of the whole graph, with its features. No edge is in two of the three parts."""

    train: Graph
    validation: Csr
    test: Csr
    counts: dict[str, int]  # of edges, by part


@dataclass(frozen=True)
class Pairs:
    """Rows of two ranks, with as many non-edges as edges. On a bipartite graph the source side comes first."""

    edges: np.ndarray
    non_edges: np.ndarray

    @property
    def ranks(self) -> np.ndarray:
        return np.concatenate([self.edges, self.non_edges])

    @property
    def truth(self) -> np.ndarray:
        return np.arange(2 * len(self.edges)) < len(self.edges)


def split_edges(job: Job, graph: Graph, train: float, validation: float, seed: int) -> Holdout:
    """Each pair of nodes draws one lot, so both directions of an edge fall in one part. Self-loops are trained on."""
    matrix, cuts = graph.outgoing, [train, train + validation]
    job.reserve(min(job.memory, job.threads * _TASK_BYTES))
    ranges = spans(graph.nodes, ceil_div(graph.nodes, ceil_div(matrix.arcs, _TASK_ARCS)))
    tasks = [Task(_split_rows, matrix, graph.directed, *span, cuts, seed_of("split", seed)) for span in ranges]
    dealt = job.run("deal", tasks, max(1, min(job.threads, job.memory // _TASK_BYTES)))
    parts = [[chunk for task in dealt for chunk in task[part]] for part in range(3)]
    counts = _counts(*(sum(map(len, chunks)) for chunks in parts))
    for part in ("train", "test"):
        if not counts[f"{part}_edges"]:
            raise InputError(
                f"the split leaves none of the {graph.edges:,} edges to {part} on. Change --train, or use more edges."
            )
    incoming = None
    if graph.directed:
        turned = [Entries(chunk.columns, chunk.rows, chunk.weights) for chunk in parts[0]]
        incoming = build_csr(job, graph.nodes, turned, symmetric=False, weighted=graph.weighted)
    outgoing = _matrix(job, graph, parts[0], graph.weighted)
    trained = dataclasses.replace(graph, outgoing=outgoing, incoming=incoming, edges=counts["train_edges"])
    return Holdout(trained, _matrix(job, graph, parts[1]), _matrix(job, graph, parts[2]), counts)


def later_edges(job: Job, graph: Graph, edges: PathLike | Iterable[Any], reading: ReadOptions) -> Holdout:
    """All of `graph` is trained on. Of `edges`, those that it has, or whose nodes it lacks, are left out."""
    job.reserve(job.memory)
    chunks, left_out = job.call_here("read", _read_later, graph, edges, reading)
    test = _matrix(job, graph, chunks)
    if not test.arcs:
        raise InputError(
            f"--test has no new edge between nodes of the graph: {left_out['unknown_edges']:,} have an unknown "
            f"node, and {left_out['old_edges']:,} are self-loops or in the graph already."
        )
    counts = _counts(graph.edges, 0, test.arcs // (1 if graph.directed else 2))
    return Holdout(graph, _matrix(job, graph, []), test, counts | left_out)


def _counts(train: int, validation: int, test: int) -> dict[str, int]:
    return {"train_edges": train, "validation_edges": validation, "test_edges": test}


def _matrix(job: Job, graph: Graph, chunks: list[Entries], weighted: bool = False) -> Csr:
    return build_csr(job, graph.nodes, chunks, symmetric=not graph.directed, weighted=weighted, consume=True)


def _entries(context: Context, rows: np.ndarray, columns: np.ndarray, weights: np.ndarray | None = None) -> Entries:
    stored = [context.write(ends.astype(np.int32), give=True) for ends in (rows, columns)]
    return Entries(stored[0], stored[1], None if weights is None else context.write(weights, give=True))


def _split_rows(
    context: Context, matrix: Csr, directed: bool, start: int, stop: int, cuts: list[float], seed: int
) -> list[list[Entries]]:
    parts: list[list[Entries]] = [[], [], []]
    for rows, columns, weights in stream_arcs(matrix, start, stop):
        lots = np.empty(len(rows))
        pair_lots(rows, columns.astype(np.int64), seed, lots)
        numbers = ((lots >= cuts[0]).astype(np.int8) + (lots >= cuts[1])) * (rows != columns)
        once = directed or rows <= columns
        for number, chunks in enumerate(parts):
            if len(own := np.flatnonzero((numbers == number) & once)):
                kept = None if number or weights is None else weights[own]
                chunks.append(_entries(context, rows[own], columns[own], kept))
        context.check()
    return parts


def _read_later(
    context: Context, graph: Graph, edges: PathLike | Iterable[Any], reading: ReadOptions
) -> tuple[list[Entries], dict[str, int]]:
    chunks, unknown, old = [], 0, 0
    columns = graph.summary.get("columns")
    ends = [columns[end] for end in ENDS] if columns and (reading.source or reading.target) else []
    for _, ranks in find_pairs(graph.ids, edges, reading.encoding, context.memory // 2, ends):
        pairs = to_indices(ranks[(ranks >= 0).all(axis=1)], graph.nodes)
        new = pairs[(pairs[:, 0] != pairs[:, 1]) & ~has_arcs(graph.outgoing, pairs)]
        unknown, old = unknown + len(ranks) - len(pairs), old + len(pairs) - len(new)
        if len(new):
            chunks.append(_entries(context, new[:, 0], new[:, 1]))
        context.check()
    return chunks, {"unknown_edges": unknown, "old_edges": old}


def draw_pairs(holdout: Holdout, most: int, seed: int) -> tuple[Pairs, Pairs]:
    """Pairs for validation and for the test: up to `most` edges each, and non-edges that the two do not share."""
    random, graph = np.random.default_rng([seed, 1]), holdout.train
    validation, test = (_draw_edges(graph, matrix, most, random) for matrix in (holdout.validation, holdout.test))
    absent = _draw_non_edges(holdout, len(validation) + len(test), random)
    return Pairs(validation, absent[: len(validation)]), Pairs(test, absent[len(validation) :])


def _draw_edges(graph: Graph, matrix: Csr, most: int, random: np.random.Generator) -> np.ndarray:
    ranks, _ = sample_arcs(matrix, most, random, upper=not graph.directed)
    return np.sort(ranks, axis=1) if graph.ids.sides else ranks


def _draw_non_edges(holdout: Holdout, wanted: int, random: np.random.Generator) -> np.ndarray:
    graph = holdout.train
    (_, sources), (first_target, _) = graph.ids.side_ranks(0), graph.ids.side_ranks(1)
    grid = sources * (graph.nodes - first_target)
    halved = not (graph.directed or graph.ids.sides)
    possible = grid if graph.ids.sides else (grid - graph.nodes) // (1 + halved)
    edges = sum(holdout.counts[f"{part}_edges"] for part in ("train", "validation", "test"))
    free = possible - edges + graph.summary.get("self_loops", 0)
    draws = int(1.2 * wanted * grid / max(1, free)) + 64
    while free >= max(wanted, (1 - _MOST_DENSITY) * possible):
        cells = random.choice(grid, min(grid, draws), replace=False)
        ranks = np.column_stack(np.divmod(cells, graph.nodes - first_target)) + np.array([0, first_target])
        pairs = to_indices(ranks, graph.nodes)
        absent = pairs[:, 0] < pairs[:, 1] if halved else pairs[:, 0] != pairs[:, 1]
        for matrix in (graph.outgoing, holdout.validation, holdout.test):
            absent &= ~has_arcs(matrix, pairs)
        if absent.sum() >= wanted:
            return ranks[absent][:wanted]
        if draws >= grid:
            break
        draws *= 2
    raise InputError(
        f"the graph is too dense to score links on: {free:,} of its {possible:,} pairs are not edges, and that takes "
        f"{wanted:,}, and a tenth of all. Raise --train, or drop weak edges with --min-weight."
    )
