"""A graph as a Zarr group."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bigembed.kernels.deal import to_ranks
from bigembed.runtime.column import Column
from bigembed.runtime.job import Job
from bigembed.store.arrays import read_array, rechunk, write_array, write_group
from bigembed.store.graph import Csr, Graph
from bigembed.store.ids import Ids

_TEXT_CHUNK_ROWS = 2**16


def describe_ids(ids: Ids) -> dict[str, Any]:
    return {
        "nodes": len(ids),
        "id_type": "integer" if ids.text is None else "text",
        "bipartite": bool(ids.sides),
        "sides": ids.sides,
        "side_nodes": [ids.first_side, len(ids) - ids.first_side] if ids.sides else None,
    }


def described_sides(description: dict[str, Any]) -> tuple[list[str] | None, int]:
    """The last two fields of `Ids`, back from `describe_ids`."""
    return description["sides"], (description["side_nodes"] or [0])[0]


def describe_graph(graph: Graph) -> dict[str, Any]:
    return describe_ids(graph.ids) | {
        "edges": graph.edges,
        "directed": graph.directed,
        "weighted": graph.weighted,
        "longest_rows": [matrix.longest_row for matrix in graph.both_ways],
        "features": sorted(graph.features or {}),
        "input": graph.summary,
    }


def write_ids(job: Job, path: Path, ids: Ids) -> None:
    import zarr

    if ids.text is None:
        write_array(job, path / "ids", ids.values)
        return
    write_array(job, path / "id_ends", ids.values)
    write_array(job, path / "id_text", ids.text)
    # The same ids again, for readers that have only Zarr.
    chunk = min(len(ids), _TEXT_CHUNK_ROWS)
    plain = zarr.create_array(path / "ids", shape=(len(ids),), chunks=(chunk,), dtype=str)
    for start in range(0, len(ids), chunk):
        job.check()
        plain[start : start + chunk] = np.array(ids.read(start, min(len(ids), start + chunk)).to_pylist(), "T")


def read_ids(path: Path, description: dict[str, Any]) -> Ids:
    sides = described_sides(description)
    if description["id_type"] == "integer":
        return Ids(read_array(path / "ids"), None, *sides)
    return Ids(read_array(path / "id_ends"), read_array(path / "id_text"), *sides)


def write_edges(job: Job, path: Path, graph: Graph) -> None:
    """All of a graph but its ids and its description."""
    for name, matrix in zip(("outgoing", "incoming"), graph.both_ways, strict=False):
        write_group(path / name)
        for part in ("offsets", "neighbors", "weights", "strengths"):
            if (column := getattr(matrix, part)) is not None:
                write_array(job, path / name / part, column)
    ranks = rechunk(job, Column("int32", (graph.nodes,), []), partial(_ranks, graph.nodes))
    write_array(job, path / "ranks", ranks)
    write_arrays(job, path / "features", graph.features or {})


def _ranks(nodes: int, start: int, stop: int) -> np.ndarray:
    return to_ranks(np.arange(start, stop), nodes)


def write_arrays(job: Job, path: Path, columns: dict[str, Column]) -> None:
    if columns:
        write_group(path)
    for name, column in columns.items():
        write_array(job, path / name, column)


def read_graph(path: Path, description: dict[str, Any]) -> Graph:
    """The graph in a graph store, or in a model that holds its own."""

    def matrix(name: str, longest_row: int) -> Csr:
        offsets, neighbors, strengths = (
            read_array(path / name / part) for part in ("offsets", "neighbors", "strengths")
        )
        weights = read_array(path / name / "weights") if description["weighted"] else None
        return Csr(offsets, neighbors, weights, strengths, longest_row)

    longest = description["longest_rows"]
    return Graph(
        read_ids(path, description),
        matrix("outgoing", longest[0]),
        matrix("incoming", longest[1]) if description["directed"] else None,
        description["edges"],
        description["input"],
        {name: read_array(path / "features" / name) for name in description["features"]} or None,
    )


def write_graph(job: Job, path: Path, graph: Graph, description: dict[str, Any]) -> None:
    write_group(path, description)
    write_ids(job, path, graph.ids)
    write_edges(job, path, graph)
