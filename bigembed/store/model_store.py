"""A model as a Zarr group."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from bigembed.runtime.column import Column
from bigembed.runtime.job import Job
from bigembed.store.arrays import read_array, write_array, write_group
from bigembed.store.graph import Graph
from bigembed.store.graph_store import read_graph, read_ids, write_arrays, write_edges, write_ids
from bigembed.store.ids import Ids


class Rows(Protocol):
    """Float32 vectors by rank, wherever they lie. A `Column` is one."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def read(self, start: int, stop: int) -> np.ndarray: ...


@dataclass(frozen=True)
class Contents:
    ids: Ids
    vectors: Rows
    context: Rows | None = None
    arrays: dict[str, Column] = field(default_factory=dict)
    graph: Graph | None = None  # if the model holds its own


def write_model(job: Job, path: Path, contents: Contents, description: dict[str, Any]) -> None:
    held = {
        "context": contents.context is not None,
        "arrays": sorted(contents.arrays),
        "graph": bool(contents.graph),
    }
    write_group(path, description | {"holds": held})
    write_ids(job, path, contents.ids)
    for name, rows in (("vectors", contents.vectors), ("context", contents.context)):
        if rows is not None:
            assert isinstance(rows, Column)
            write_array(job, path / name, rows)
    write_arrays(job, path / "arrays", contents.arrays)
    if contents.graph:
        write_edges(job, path, contents.graph)


def read_model(path: Path, description: dict[str, Any]) -> Contents:
    held = description["holds"]
    return Contents(
        read_ids(path, description),
        read_array(path / "vectors"),
        read_array(path / "context") if held["context"] else None,
        {name: read_array(path / "arrays" / name) for name in held["arrays"]},
        read_graph(path, description) if held["graph"] else None,
    )
