"""Graphs that a Python caller holds: arrays, lists, data frames and NetworkX graphs."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bigembed.errors import InputError, OptionError
from bigembed.readers.batches import NO_IDS, batch_rows
from bigembed.readers.columns import Table
from bigembed.readers.matrices import open_matrix
from bigembed.readers.options import ReadOptions
from bigembed.readers.source import EdgeBatch, EdgeSource
from bigembed.readers.streams import Input
from bigembed.readers.typed import SAMPLE_ROWS, as_ids, sample_table, typed_source

_KINDS = "a path, a sparse matrix, an array or list of edges, a data frame, an Arrow table or a NetworkX graph"


def library(value: Any) -> str:
    """The library that a value's class is from, told without importing any."""
    modules = [kind.__module__.split(".")[0].removesuffix("_expr") for kind in type(value).__mro__]
    known = ("scipy", "networkx", "pandas", "polars", "dask", "pyarrow")
    return next((module for module in modules if module in known), "")


def _column(table: Any, column: int, start: int, stop: int) -> Any:
    """Some rows of a column, as something that `as_ids` takes."""
    match library(table):
        case "pandas":
            values = table.iloc[start:stop, column]
            return values.to_numpy() if isinstance(values.dtype, np.dtype) else values.array
        case "polars":
            return table.to_series(column)[start:stop].to_arrow()
        case "pyarrow":
            return table.column(column)[start:stop]
    if isinstance(table, list):
        return [edge[column] for edge in table[start:stop]]
    return table[table.dtype.names[column]][start:stop] if table.dtype.names else table[start:stop, column]


@dataclass
class _Tables:
    """A table in memory, or the partitions of one that is computed as it is read."""

    tables: Callable[[], Iterable[Any]]
    rows: int  # 0 if unknown
    size: int
    driver_only: bool = True
    first_row: int = 0

    def read(self, columns: Sequence[int], rows: int, memory: int) -> Iterator[tuple[list[Any], float]]:
        done = 0
        for table in self.tables():
            for start in range(0, len(table), rows):
                done += min(rows, len(table) - start)
                share = done / self.rows if self.rows else 0
                yield [_column(table, column, start, start + rows) for column in columns], share


def listed(table: Any, column: int, rows: int) -> list[Any]:
    values = _column(table, column, 0, rows)
    return values.to_pylist() if library(values) == "pyarrow" else list(values)


def _head(table: Any, width: int) -> list[list[Any]]:
    return [listed(table, column, SAMPLE_ROWS) for column in range(width)]


def sample_frame(frame: Any) -> Table:
    """Of a data frame in memory, or of an Arrow table."""
    names = frame.column_names if library(frame) == "pyarrow" else frame.columns
    return sample_table("the data frame", names, _head(frame, len(names)))


def _open_table(table: Any, name: str, names: Any, width: int, options: ReadOptions) -> EdgeSource:
    piece = _Tables(lambda: [table], len(table), 16 * len(table))
    sample = sample_table(name, names, _head(table, width))
    return typed_source(sample, [piece], len(table), name.removeprefix("the "), options)


def _open_lazy(frame: Any, options: ReadOptions) -> EdgeSource:
    if library(frame) == "dask":
        piece = _Tables(lambda: (partition.compute() for partition in frame.partitions), 0, 0)
        first = next(filter(len, piece.tables()), None)
        if first is None:
            raise InputError("the data frame has no edges")
    else:
        first = frame.head(SAMPLE_ROWS).collect()
        piece = _Tables(lambda: frame.collect_batches(), 0, 0)
    sample = sample_table("the data frame", first.columns, _head(first, len(first.columns)))
    return typed_source(sample, [piece], 0, "data frame", options)


def _edge_rows(array: np.ndarray, name: str) -> np.ndarray:
    """One edge a row, also for an `edge_index` of two rows."""
    if array.dtype.names and array.ndim == 1:
        return array
    if array.ndim == 2 and array.shape[0] == 2 and array.shape[1] > 3:
        return array.T
    if array.ndim != 2 or array.shape[1] < 2 or array.shape[0] == array.shape[1] > 3:
        raise InputError(
            f"{name} has the shape {array.shape}, but edges are rows of source, target and, if wanted, weight. "
            "For an adjacency matrix, pass scipy.sparse.csr_array(matrix)"
        )
    return array


def _open_array(array: np.ndarray, name: str, options: ReadOptions) -> EdgeSource:
    array = _edge_rows(array, name)
    return _open_table(array, name, array.dtype.names, len(array.dtype.names or ()) or array.shape[1], options)


def _map_npy(input: Input) -> np.ndarray:
    try:
        return _edge_rows(np.load(input.path, mmap_mode="r"), input.name)
    except InputError:
        raise
    except (ValueError, EOFError) as error:
        raise InputError(f"{input.name} is cut off, or not an array of numbers or text ({error})") from None


def _npy_windows(input: Input) -> Iterator[np.ndarray]:
    """Each has a map of its own, whose pages leave with it."""
    window = 2**17
    for start in range(0, len(_map_npy(input)), window):
        yield _map_npy(input)[start : start + window]


def open_npy(input: Input, options: ReadOptions) -> EdgeSource:
    array = _map_npy(input)
    head = _head(array, len(array.dtype.names or ()) or array.shape[1])
    piece = _Tables(functools.partial(_npy_windows, input), len(array), input.size, driver_only=False)
    return typed_source(sample_table(input.name, array.dtype.names, head), [piece], len(array), "npy", options)


def _open_list(edges: list[Any], name: str, options: ReadOptions) -> EdgeSource:
    if not edges:
        raise InputError(f"{name} has no edges")
    for row, edge in enumerate(edges):
        if not isinstance(edge, tuple | list | np.ndarray) or len(edge) < 2 or len(edge) != len(edges[0]):
            raise InputError(
                f"{name}, row {row + 1} ({edge!r:.80}): every edge must be (source, target), "
                "or every edge (source, target, weight)"
            )
    if len(edges[0]) != 3 or not isinstance(edges[0][2], Mapping):
        return _open_table(edges, name, getattr(edges[0], "_fields", None), len(edges[0]), options)
    # Attributes, as NetworkX gives them: an edge without a weight weighs one.
    key = options.weight_column or "weight"
    if any(key in attributes for *_, attributes in edges):
        rows = [(source, target, attributes.get(key, 1)) for source, target, attributes in edges]
        return _open_table(rows, name, ("source", "target", key), 3, options)
    if options.weight_column:
        raise OptionError(f"--weight: no edge of {name} has the attribute {key!r}")
    return _open_table(edges, name, ("source", "target"), 2, options)


@dataclass
class _ListedNodes:
    sides: list[list[str]]
    size: int = 1
    driver_only: bool = True
    long: bool = False

    def read(self, memory: int, resume: Any = None) -> Iterator[EdgeBatch]:
        step = batch_rows(memory, 128)
        for start in range(0, max(map(len, self.sides)), step):
            lone = [as_ids(side[start : start + step], "")[0] if side[start:] else None for side in self.sides]
            yield EdgeBatch(NO_IDS, NO_IDS, None, lone[0], lone[1], consumed=int(start == 0))


def _open_networkx(graph: Any, options: ReadOptions) -> EdgeSource:
    ids = {node: str(node) for node in graph}
    if len(set(ids.values()) - {""}) < len(ids):
        raise InputError("ids are text, and as text some nodes of the graph are empty or alike; relabel them")
    edges = list(graph.edges(data=True))
    second = set()
    if options.bipartite:
        second = {node for node, side in graph.nodes(data="bipartite") if side}
        if any((source in second) == (target in second) for source, target, _ in edges):
            raise InputError("with bipartite=True, each edge must join nodes whose 'bipartite' is 0 and 1")
        edges = [(v, u, data) if u in second else (u, v, data) for u, v, data in edges]
    elif options.directed and not graph.is_directed():
        edges += [(v, u, data) for u, v, data in edges if u != v]
    options = dataclasses.replace(options, directed=options.directed or graph.is_directed())
    source = _open_list([(ids[u], ids[v], data) for u, v, data in edges], "the NetworkX graph", options)
    sides = [[name for node, name in ids.items() if (node in second) == side] for side in (False, True)]
    source.parts.append(_ListedNodes(sides))
    return source


def open_object(value: Any, options: ReadOptions) -> EdgeSource:
    kind = library(value)
    if kind == "scipy":
        return open_matrix(value, options)
    if kind == "networkx" and hasattr(value, "edges"):
        return _open_networkx(value, options)
    if hasattr(value, "collect_schema" if kind == "polars" else "columns") and kind:
        if kind == "dask" or hasattr(value, "collect"):
            return _open_lazy(value, options)
        if kind == "pandas" and len(value) > 3 and value.index.equals(value.columns):
            raise InputError("the data frame is an adjacency matrix; pass networkx.from_pandas_adjacency(frame)")
        names = value.column_names if kind == "pyarrow" else value.columns
        return _open_table(value, "the table" if kind == "pyarrow" else "the data frame", names, len(names), options)
    if hasattr(value, "__array__"):
        return _open_array(np.asarray(value), "the array", options)
    if isinstance(value, list | tuple) or kind == "networkx":
        return _open_list(list(value), "the list", options)
    raise InputError(f"cannot read edges from a {type(value).__name__}; pass {_KINDS}")
