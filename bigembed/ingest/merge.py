"""A stored graph with more edges and nodes."""

import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bigembed.ingest.csr import Entries, build_csr, sort_entries
from bigembed.ingest.importer import import_graph
from bigembed.ingest.rows import Rule
from bigembed.ingest.share import Share
from bigembed.kernels.deal import to_indices, to_ranks
from bigembed.readers.batches import NO_IDS, batch_rows
from bigembed.readers.source import EdgeBatch, EdgeSource, Part
from bigembed.runtime.column import Column
from bigembed.runtime.job import Job
from bigembed.runtime.records import record
from bigembed.runtime.task import Context, Task
from bigembed.store.adjacency import stream_arcs
from bigembed.store.graph import Csr, Graph
from bigembed.store.ids import Ids
from bigembed.store.matching import gather, ranks_in
from bigembed.units import ceil_div, spans

_BYTES_PER_ARC = 96


@record
@dataclass(frozen=True)
class Merged:
    graph: Graph  # without features
    added: list[Column]  # each node's strength in the new edges alone, for each of `graph.both_ways`


@dataclass
class NodesOf:
    """A part that names the nodes of one side of a graph, and no edge."""

    ids: Ids
    side: int
    size: int = 1
    driver_only: bool = True
    long: bool = False

    @classmethod
    def parts(cls, ids: Ids) -> list[Part]:
        return [cls(ids, side) for side in range(len(ids.sides or [None]))]

    def read(self, memory: int, resume: Any = None) -> Iterator[EdgeBatch]:
        ids, (low, high) = self.ids, self.ids.side_ranks(self.side)
        for start, stop in spans(high - low, batch_rows(memory, 16 + ids.nbytes // len(ids))):
            names = (ids.values if ids.text is None else ids).read(low + start, low + stop)
            sources, targets = (None, names) if self.side else (names, None)
            yield EdgeBatch(NO_IDS, NO_IDS, None, sources, targets, consumed=int(start == 0))


@dataclass
class _Placeholder(NodesOf):
    """An import needs an edge. This one joins nodes that exist already, and is thrown away."""

    def read(self, memory: int, resume: Any = None) -> Iterator[EdgeBatch]:
        yield EdgeBatch(self.ids.read(0, 1), self.ids.read(len(self.ids) - 1))


def merge(job: Job, old: Graph, edges: EdgeSource | None, nodes: Sequence[Part] = ()) -> Merged:
    """`old` with `edges`, and with the nodes that `nodes` name. In a weighted graph, an edge without weight is 1."""
    return job.step("merge", lambda: _merge(job, old, edges, nodes))


def _merge(job: Job, old: Graph, edges: EdgeSource | None, nodes: Sequence[Part]) -> Merged:
    # The new edges are imported by themselves, but among all the nodes, which gives the new numbering.
    source = edges or EdgeSource([_Placeholder(old.ids, 0)], "the graph", old.directed, False, None)
    parts = [*source.parts, *nodes, *NodesOf.parts(old.ids)]
    expected = source.estimated_edges + old.nodes
    new = import_graph(job, dataclasses.replace(source, parts=parts, sides=old.ids.sides, estimated_edges=expected))
    share = Share.choose(job, old.outgoing.arcs + new.outgoing.arcs)
    with job.stage("merge", (old.edges + new.edges) * (1 + old.directed), "edges"):
        ranks = ranks_in(job, old.ids, new.ids)
        matrices = [(old.outgoing, ranks), *([(new.outgoing, None)] if edges else [])]
        tasks = [
            Task(_list_edges, matrix, *rows, renumber, new.nodes, old.directed, old.weighted)
            for matrix, renumber in matrices
            for rows in spans(matrix.nodes, ceil_div(matrix.nodes, 2 + _BYTES_PER_ARC * matrix.arcs // share.memory))
        ]
        chunks = [chunk for made in share.run("list", tasks) for chunk in made]
        incoming = None
        if old.directed:
            turned = [Entries(chunk.columns, chunk.rows, chunk.weights) for chunk in chunks]
            incoming = build_csr(job, new.nodes, turned, symmetric=False, weighted=old.weighted)
        rule = Rule(new.nodes, not old.directed, old.weighted, old.weighted, 0.0)
        outgoing = job.step("outgoing", lambda: sort_entries(share, chunks, rule, True))
    # The summary counts what was read this time; which nodes are isolated is not known from that.
    summary = {name: value for name, value in new.summary.items() if name != "isolated_nodes"} if edges else {}
    graph = Graph(new.ids, outgoing.csr, incoming, outgoing.kept, summary)
    return Merged(graph, [matrix.strengths for matrix in new.both_ways] if edges else [])


def _list_edges(
    context: Context,
    matrix: Csr,
    start: int,
    stop: int,
    ranks: Column | None,
    nodes: int,
    directed: bool,
    weighted: bool,
) -> list[Entries]:
    """Each edge of some rows once, in the new numbering. `ranks` holds the new rank of each old one."""
    chunks = []
    waiting: list[tuple[np.ndarray, np.ndarray]] = []

    def flush() -> None:
        ends, weights = (np.concatenate(part, axis=-1) for part in zip(*waiting, strict=True))
        waiting.clear()
        if ranks is not None:
            ends = to_indices(gather(ranks, to_ranks(ends, matrix.nodes), context.memory // 4), nodes)
        rows, columns = (context.write(each.astype(np.int32), give=True) for each in ends)
        chunks.append(Entries(rows, columns, context.write(weights, give=True) if weighted else None))

    for rows, columns, given in stream_arcs(matrix, start, stop):
        once = slice(None) if directed else np.flatnonzero(rows <= columns)
        ends = np.stack([rows[once], columns[once]], dtype=np.int32, casting="unsafe")
        waiting.append((ends, np.ones(ends.shape[1], np.float32) if given is None else given[once]))
        if sum(ends.shape[1] for ends, _ in waiting) * _BYTES_PER_ARC * 2 > context.memory:
            flush()
        context.check()
    if waiting:
        flush()
    return [chunk for chunk in chunks if len(chunk)]
