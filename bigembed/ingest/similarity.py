"""A user's similarity, imported as a directed graph over the nodes of another.

A node's index follows from its rank among the ids, so two graphs with the same ids number them alike.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bigembed.errors import InputError, OptionError
from bigembed.ingest.importer import import_graph
from bigembed.ingest.merge import NodesOf
from bigembed.kernels.random import seed_of
from bigembed.readers.batches import NO_IDS, with_weights
from bigembed.readers.objects import library
from bigembed.readers.open import fingerprint, open_source
from bigembed.readers.options import ReadOptions
from bigembed.readers.source import EdgeBatch, EdgeSource
from bigembed.runtime.job import Job
from bigembed.store.graph import Graph
from bigembed.store.ids import Ids
from bigembed.units import ceil_div, spans

Draw = Callable[[np.random.Generator, int], Any]

_BATCH_PAIRS = 2**17
_PROBE_PAIRS = 1024
_COMPARED_IDS = 2**16
_SCORE_COLUMNS = (None, "score", "similarity", "3")  # None is where an edge list has its weights


def describe_similarity(similarity: Any) -> dict[str, str]:
    """Its name and content, as JSON."""
    options = ReadOptions(directed=True, bipartite=False)
    if not callable(similarity):
        marks = fingerprint(_as_edges(similarity), options).items()
        return {Path(name).name: mark for name, mark in marks}
    first, second = (fingerprint(_drawn(similarity, 0, _PROBE_PAIRS), options)["object"] for _ in range(2))
    # A function with a random state of its own is known by its name alone.
    return {getattr(similarity, "__name__", type(similarity).__name__): first if first == second else "function"}


def import_similarity(job: Job, graph: Graph, similarity: Any, draws: int, seed: int) -> Graph:
    """Arc u → v weighs the score of v for u, or the times that a function gave that pair in `draws`."""

    def work() -> Graph:
        ids, options = graph.ids, ReadOptions(directed=True, bipartite=bool(graph.ids.sides))
        if callable(similarity):
            part = _Draws(similarity, options, draws, seed)
            source = with_weights(EdgeSource([part], "the similarity", True, True, None, estimated_edges=draws))
        else:
            source = _scored_pairs(_as_edges(similarity), options)
        parts = [*source.parts, *NodesOf.parts(ids)]
        source = dataclasses.replace(source, parts=parts, sides=ids.sides, directed=True)
        imported = import_graph(job, source)
        if imported.nodes > graph.nodes:
            raise InputError(
                f"--similarity has the id {_stranger(imported.ids, ids)!r}, which is not a node of the graph. "
                "Leave its pairs out, or add it to the graph with --nodes."
            )
        return imported

    return job.step("similarity", work)


def _as_edges(similarity: Any) -> Any:
    if library(similarity) != "scipy":
        return similarity
    import pyarrow as pa

    # As a matrix, its empty rows would count as nodes.
    entries = similarity.tocoo()
    return pa.table({"source": entries.row, "target": entries.col, "weight": entries.data.astype(np.float64)})


def _scored_pairs(edges: Any, options: ReadOptions) -> EdgeSource:
    for column in _SCORE_COLUMNS:
        with suppress(OptionError):  # there is no such column
            if (source := open_source(edges, dataclasses.replace(options, weight=column))).weighted:
                return source
    return open_source(edges, options)


def _drawn(function: Draw, seed: int, count: int) -> Any:
    import pyarrow as pa

    pairs = function(np.random.default_rng(seed), count)
    try:
        sources, targets = pairs.T if getattr(pairs, "shape", None) == (count, 2) else pairs
        table = pa.table({"source": sources, "target": targets})
    except (TypeError, ValueError) as error:
        raise InputError(
            f"the similarity function must return two arrays of ids, as (sources, targets): {error}"
        ) from None
    if len(table) != count:
        raise InputError(f"the similarity function gave {len(table):,} pairs, and was asked for {count:,}.")
    return table


@dataclass
class _Draws:
    function: Draw
    options: ReadOptions
    draws: int
    seed: int
    size: int = 0
    driver_only: bool = True
    long: bool = True

    def read(self, memory: int, resume: Any = None) -> Iterator[EdgeBatch]:
        for number in range(resume or 0, ceil_div(self.draws, _BATCH_PAIRS)):
            table = _drawn(self.function, seed_of(self.seed, "similarity", number), _BATCH_PAIRS)
            for part in open_source(table[: self.draws - number * _BATCH_PAIRS], self.options).parts:
                yield from (dataclasses.replace(batch, resume=None) for batch in part.read(memory))
            yield EdgeBatch(NO_IDS, NO_IDS, resume=number + 1)


def _stranger(more: Ids, known: Ids) -> str:
    """An id of `more`, which holds all of `known`, that is not in `known`."""
    for start, stop in spans(len(more), _COMPARED_IDS):
        names = more.read(start, stop).to_pylist()
        if known.text is None and more.text is not None:  # they are sorted differently, and it is no number
            odd = [name for name in names if not name.removeprefix("-").isdecimal() or name != str(int(name))]
        else:
            ours = known.read(min(start, len(known)), min(stop, len(known))).to_pylist()
            odd = [name for name, our in zip(names, [*ours, None], strict=False) if name != our]
        if odd:
            return odd[0]
    return names[-1]
