"""Sources made of lists, and the slow exact import."""

import itertools
import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from bigembed.kernels.deal import to_ranks
from bigembed.readers.source import EdgeBatch, EdgeSource


def id_array(ids):
    if isinstance(ids, np.ndarray) or all(isinstance(name, int) for name in ids):
        return np.asarray(ids, np.int64)
    return pa.array([str(name) for name in ids], pa.large_string())


@dataclass
class ListPart:
    sources: list
    targets: list
    weights: np.ndarray | None
    batch: int
    lone: tuple = ((), ())
    long: bool = False
    driver_only: bool = False
    opened: int = 0

    @property
    def size(self):
        return len(self.sources)

    def read(self, memory, resume=None):
        self.opened += 1
        if resume is None:
            yield EdgeBatch(id_array([]), id_array([]), None, *map(id_array, self.lone))
        for start in range(resume or 0, self.size, self.batch):
            rows = slice(start, start + self.batch)
            yield EdgeBatch(
                id_array(self.sources[rows]),
                id_array(self.targets[rows]),
                None if self.weights is None else np.asarray(self.weights[rows], np.float32),
                consumed=len(self.sources[rows]),
                counts={"batches": 1},
                resume=rows.stop,
            )


def source_of(sources, targets, weights=None, *, parts=1, batch=10**6, lone=((), ()), part=None, **fields):
    cuts = [len(sources) * number // parts for number in range(parts + 1)]
    made = [
        ListPart(sources[a:b], targets[a:b], None if weights is None else weights[a:b], batch, **(part or {}))
        for a, b in itertools.pairwise(cuts)
    ]
    made[-1].lone = lone
    fields = {"directed": False, "sides": None, "estimated_edges": len(sources)} | fields
    return EdgeSource(made, "edges.tsv", weighted=weights is not None, **fields)


def exact(sources, targets, weights=None, lone=((), ()), directed=False, sides=None, min_weight=None):
    """Ids in order, arcs by rank with their weights, and the summary's counts."""
    second = int(bool(sides))
    ends = [[(0, name) for name in (*sources, *lone[0])], [(second, name) for name in (*targets, *lone[1])]]
    numeric = not any(isinstance(name, str) for end in ends for _, name in end)
    ends = [[(side, int(name) if numeric else str(name).encode()) for side, name in end] for end in ends]
    ranks = {node: rank for rank, node in enumerate(sorted({*ends[0], *ends[1]}))}
    repeats = defaultdict(list)
    for line in range(len(sources)):
        pair = ranks[ends[0][line]], ranks[ends[1][line]]
        repeats[pair if directed else tuple(sorted(pair))].append(1 if weights is None else weights[line])
    sums = {
        pair: 1.0 if weights is None else float(np.float32(math.fsum(np.float32(values))))
        for pair, values in repeats.items()
    }
    kept = {pair: total for pair, total in sums.items() if total > 0 and total >= np.float32(min_weight or 0)}
    counts = {
        "lines": len(sources),
        "duplicates": len(sources) - len(sums),
        "self_loops": sum(a == b for a, b in kept),
        "isolated_nodes": len(ranks) - len({rank for pair in kept for rank in pair}),
        "dropped_edges": len(sums) - len(kept),
    }
    arcs = kept if directed else kept | {(b, a): total for (a, b), total in kept.items()}
    return [str(name) if numeric else name.decode() for _, name in ranks], arcs, len(kept), counts


def arcs_of(csr):
    """Rows, columns and weights, after checking all that a Csr promises."""
    offsets, columns = csr.offsets.read(), csr.neighbors.read()
    assert (offsets.dtype, columns.dtype, offsets[0], offsets[-1]) == (np.int64, np.int32, 0, len(columns))
    rows = np.repeat(np.arange(csr.nodes), np.diff(offsets))
    weights = np.ones(len(rows), np.float32) if csr.weights is None else csr.weights.read()
    assert (np.diff(rows * csr.nodes + columns) > 0).all()
    assert csr.longest_row == np.diff(offsets).max()
    np.testing.assert_array_equal(csr.strengths.read(), np.bincount(rows, weights, csr.nodes).astype("f4"))
    return rows, columns, weights


def arcs_by_rank(csr):
    rows, columns, weights = arcs_of(csr)
    pairs = zip(to_ranks(rows, csr.nodes).tolist(), to_ranks(columns, csr.nodes).tolist(), strict=True)
    return dict(zip(pairs, weights.tolist(), strict=True))


def assert_exact(graph, *args, **options):
    ids, arcs, edges, counts = exact(*args, **options)
    assert graph.ids.read().to_pylist() == ids
    assert arcs_by_rank(graph.outgoing) == arcs
    assert graph.edges == edges
    assert {name: graph.summary[name] for name in counts} == counts
    assert graph.directed == options.get("directed", False)
    if graph.directed:
        assert arcs_by_rank(graph.incoming) == {(b, a): weight for (a, b), weight in arcs.items()}


def bytes_of(graph):
    columns = [graph.ids.values, graph.ids.text]
    for csr in graph.both_ways:
        columns += [csr.offsets, csr.neighbors, csr.weights, csr.strengths]
    return [column.read().tobytes() for column in columns if column is not None]
