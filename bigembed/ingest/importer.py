"""The import: read the edges once, number their ids, and sort them into a CSR."""

from dataclasses import dataclass

import numpy as np

from bigembed.errors import InputError
from bigembed.ingest.csr import Entries, Sorted, sort_entries
from bigembed.ingest.dense import Numbering, is_dense, number_dense
from bigembed.ingest.dictionary import check_nodes, join_ids, number_sparse
from bigembed.ingest.reading import Reading, read_source
from bigembed.ingest.rows import Rule
from bigembed.ingest.share import Share
from bigembed.ingest.table import Dictionary
from bigembed.readers.source import EdgeSource
from bigembed.runtime.column import Column
from bigembed.runtime.job import SUPERSEDED_BYTES, Job
from bigembed.runtime.records import record
from bigembed.runtime.task import Context, Task
from bigembed.store.graph import Graph
from bigembed.store.ids import Ids
from bigembed.units import spans

_ASSUMED_EDGES = 2**26  # of a source that cannot tell
_LEAST_LINE_BYTES = 8


def estimate_disk(edges: int, weighted: bool, directed: bool) -> int:
    """The most that the working files take, the graph included, with integer ids under 2³².

    Each node adds 24 bytes, and other ids add about twice their size in the input.
    """
    weight = 4 * weighted
    entry, packed, stored = 8 + weight, 5 + weight, 4 + weight
    # Each direction of a directed graph is sorted by itself, and the entries stay until the second.
    peak = edges * (entry + packed + stored if directed else 2 * (packed + stored))
    return peak + min(peak, SUPERSEDED_BYTES)


def import_graph(job: Job, source: EdgeSource) -> Graph:
    """The graph of `source`, as one resumable step. Its bytes depend on the edges alone."""
    graph, checksums = job.step("import", lambda: _import(job, source))
    if checksums != [checksum() for checksum in source.pipes]:
        raise InputError(f"{source.name} is not what this job read before. Give the same, or use --overwrite.")
    return graph


@record
@dataclass(frozen=True)
class Numbered:
    ids: Ids
    chunks: list[Entries]
    tables: list[Column | None]  # of each side


def _import(job: Job, source: EdgeSource) -> tuple[Graph, list[str]]:
    size = sum(part.size for part in source.parts)
    known = all(part.size for part in source.parts)
    share = Share.choose(job, source.estimated_edges or (size // _LEAST_LINE_BYTES if known else _ASSUMED_EDGES))
    with job.stage("read", size if known else None, "B" if size else "edges"):
        reading, checksums = job.step("read", lambda: (read_source(share, source), [each() for each in source.pipes]))
    lines = sum(min(len(chunk.sources), len(chunk.targets)) for chunk in reading.chunks)
    if not lines:
        why = f" Lines were skipped, such as {reading.skipped[0]}" if reading.skipped else ""
        raise InputError(f"{source.name} has no edges.{why or ' Each line needs a source and a target.'}")
    with job.stage("ids", sum(len(chunk.sources) + len(chunk.targets) for chunk in reading.chunks), "ids"):
        numbered = job.step("ids", lambda: _number(share, source, reading))

    ids, tables, chunks = numbered.ids, numbered.tables, numbered.chunks
    numbering = Numbering(len(ids), (tables[0], tables[-1]), (0, ids.first_side))
    rule = Rule(len(ids), not source.directed, source.weighted, source.weighted, source.min_weight or 0.0)
    with job.stage("sort", lines * (1 + source.directed), "edges"):
        outgoing = job.step("outgoing", lambda: sort_entries(share, chunks, rule, rule.symmetric, numbering))
        if not outgoing.kept:
            cause = f"under --min-weight {source.min_weight:g}. Lower it" if source.min_weight else "zero"
            raise InputError(f"{source.name} has no edges left: every weight is {cause}, or use --weight none.")
        matrices: list[Sorted] = [outgoing]
        if source.directed:
            turned = [Entries(chunk.columns, chunk.rows, chunk.weights) for chunk in chunks]
            matrices.append(sort_entries(share, turned, rule, True, numbering.swapped()))
        isolated = share.call("isolated", Task(_count_isolated, [matrix.csr.strengths for matrix in matrices]))
    summary = source.description | reading.counts
    summary |= {
        "skipped": reading.skipped,
        "lines": lines,
        "duplicates": lines - outgoing.kept - outgoing.dropped,
        "self_loops": outgoing.loops,
        "isolated_nodes": isolated,
        "dropped_edges": outgoing.dropped,
    }
    return Graph(ids, outgoing.csr, matrices[1].csr if source.directed else None, outgoing.kept, summary), checksums


def _number(share: Share, source: EdgeSource, reading: Reading) -> Numbered:
    edges = [chunk for chunk in reading.chunks if len(chunk.sources) and len(chunk.targets)]
    sources, targets = [chunk.sources for chunk in edges], [chunk.targets for chunk in edges]
    lone_sources = [chunk.sources for chunk in reading.chunks if not len(chunk.targets)]
    lone_targets = [chunk.targets for chunk in reading.chunks if not len(chunk.sources)]
    columns = sources + targets + lone_sources + lone_targets
    as_text, span = any(column.text is not None for column in columns), reading.most + 1
    dense = not as_text and reading.least >= 0 and is_dense(span, sum(map(len, columns)), share.memory)
    # In a space, equal ids are one node. It is made of sides, and tells whether its first two share an id.
    if source.sides:
        spaces = [[sources + lone_sources], [targets + lone_targets]]
    else:
        spaces = [[sources, targets, lone_sources + lone_targets] if source.shared_id_error else [columns]]
    parts: list[list[Ids]] = []
    tables: list[Column | None] = []
    stored: list[Column] = []
    for space in spaces:
        if dense:
            sides = [[column.values for column in side] for side in space]
            values, table, shared = number_dense(share, sides, span)
            found = Dictionary([Ids(values)], [column for side in sides for column in side], shared)
        else:
            found, table = number_sparse(share, space, as_text), None
        if found.shared:
            raise InputError(source.shared_id_error)
        parts.append(found.ids)
        tables.append(table)
        stored += found.ranks
    first_side = sum(map(len, parts[0])) if source.sides else 0
    ids = Ids(*join_ids(share, [part for side in parts for part in side]), source.sides, first_side)
    check_nodes(len(ids))
    second = len(edges) + (len(lone_sources) if source.sides else 0)
    chunks = [Entries(stored[at], stored[second + at], chunk.weights) for at, chunk in enumerate(edges)]
    return Numbered(ids, chunks, tables)


def _count_isolated(context: Context, strengths: list[Column]) -> int:
    isolated = 0
    for start, stop in spans(len(strengths[0]), context.memory // 32):
        isolated += int(np.all([column.read(start, stop) == 0 for column in strengths], axis=0).sum())
        context.check()
    return isolated
