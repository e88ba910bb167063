"""From whatever the user gave to an `EdgeSource`."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from bigembed import system
from bigembed.errors import InputError, OptionError
from bigembed.readers import adjacency, delimited, market, matrices, objects, tables
from bigembed.readers.batches import NO_IDS, with_weights
from bigembed.readers.formats import BINARY, detect, require_file
from bigembed.readers.names import ends
from bigembed.readers.options import ReadOptions
from bigembed.readers.paths import expand
from bigembed.readers.source import EdgeBatch, EdgeSource
from bigembed.readers.streams import Input, explained, is_pipe, open_input
from bigembed.units import KIB, MIB

_HASHED_WHOLE, _HASHED_IN_ALL = 64 * MIB, 512 * MIB
_SAMPLES, _SAMPLE_BYTES = 16, 16 * KIB


def _paths(inputs: Any) -> list[str] | None:
    """None for an object in memory."""
    listed = inputs if isinstance(inputs, list | tuple) and inputs else [inputs]
    return expand(listed) if all(isinstance(item, str | os.PathLike) for item in listed) else None


def open_source(inputs: Any, options: ReadOptions, memory: int | None = None) -> EdgeSource:
    """Look at the start of the input and work out how to read it.

    `inputs` is a path, a folder, a glob, "-" or a list of these; or a SciPy sparse matrix, an array or list
    of edges, an Arrow table, a pandas, Polars or Dask frame, or a NetworkX graph. `memory` is the budget for
    the formats that must be loaded whole to be looked at. A pipe can be opened, and read, only once.
    """
    pipes = []

    def opened(path: str) -> Input:
        input = open_input(path, options.encoding)
        if input.tap:
            pipes.append(input.tap.checksum)
        return input

    if paths := _paths(inputs):
        sources: list[EdgeSource] = []
        for path in paths:
            names = next((source.description.get("header") for source in sources if source.parts), None)
            sources.append(_open_file(opened(path), options, names, memory))
        source = _join(sources)
    else:
        source = objects.open_object(inputs, options)
    if options.nodes:
        for path in expand([options.nodes]):
            source.parts.append(_NodesFile(opened(path), source.sides))
    if options.min_weight is not None and not source.weighted and options.weight != "count":
        raise OptionError(
            f"--min-weight needs weights, and {source.name} has none; name their column with --weight, "
            "or count repeated lines with --weight count"
        )
    if source.weighted or options.weight == "count":
        source = with_weights(source)
    return dataclasses.replace(source, min_weight=options.min_weight, pipes=pipes)


def _open_file(input: Input, options: ReadOptions, names: list[str] | None, memory: int | None) -> EdgeSource:
    format = options.format or detect(input)
    if format in BINARY:
        require_file(input, format)
    match format:
        case "parquet" | "arrow":
            from bigembed.readers import columnar

            return (columnar.open_parquet if format == "parquet" else columnar.open_arrow)(input, options)
        case "mat" | "npz":
            load = matrices.open_mat if format == "mat" else matrices.open_npz
            return load(input, options, memory or system.memory_limit() // 2)
        case "npy":
            return objects.open_npy(input, options)
        case "bcsr":
            return matrices.open_bcsr(input, options)
        case "mtx":
            return market.open_market(input, options)
        case "adjlist":
            return adjacency.open_adjacency(input, options)
    return delimited.open_delimited(input, options, names)


def _join(sources: list[EdgeSource]) -> EdgeSource:
    if len(sources) == 1:
        return sources[0]
    first, *others = [source for source in sources if source.parts] or sources[:1]
    for other in others:
        both = f"{first.name} and {other.name}"
        if first.weighted != other.weighted:
            raise InputError(f"only one of {both} has weights; name them with --weight, or pass --weight none")
        if bool(first.sides) != bool(other.sides):
            raise InputError(f"only one of {both} is bipartite; pass --bipartite or --no-bipartite")
        one, another = map(_end_names, (first, other))
        if one and another and one != another and not (ends(one) and ends(another)):
            raise InputError(
                f"{both} have different columns ({', '.join(one)} against {', '.join(another)}); "
                "give only edge files, or name the columns with --source and --target"
            )
    notes = [f"{other.name}: {note}" for other in others for note in _own_notes(other, first)]
    return dataclasses.replace(
        first,
        parts=[part for source in sources for part in source.parts],
        name=f"{first.name} (with {len(sources) - 1:,} more)",
        estimated_edges=sum(source.estimated_edges for source in sources),
        description=first.description
        | {"files": len(sources), "notes": first.description.get("notes", []) + notes[:5]},
    )


def _own_notes(source: EdgeSource, first: EdgeSource) -> list[str]:
    notes = source.description["notes"]
    return [note for note in notes if note not in first.description["notes"] and "as data" not in note]


def _end_names(source: EdgeSource) -> list[str] | None:
    columns = source.description.get("columns", {})
    return [columns[end].lower() for end in ("source", "target")] if source.description.get("header") else None


@dataclass
class _NodesFile:
    input: Input
    sides: list[str] | None
    long: bool = False

    def __post_init__(self) -> None:
        self.size, self.driver_only = max(1, self.input.size), bool(self.input.pipe)

    def read(self, memory: int, resume: Any = None) -> Iterator[EdgeBatch]:
        for ids, *side in tables.read_input(self.input, ["node", "side"] if self.sides else ["node"]):
            yield EdgeBatch(NO_IDS, NO_IDS, None, *(self._by_side(ids, *side) if side else [ids]))
        yield EdgeBatch(NO_IDS, NO_IDS, consumed=self.size)

    def _by_side(self, ids: Any, side: Any) -> list[Any]:
        import pyarrow.compute as pc

        found = [ids.filter(pc.equal(side, name)) for name in self.sides or ()]
        if sum(map(len, found)) < len(ids):
            raise InputError(
                f"{self.input.name}: the graph is bipartite, so each id needs a side, "
                f"which is {' or '.join(self.sides or ())}"
            )
        return found


def fingerprint(inputs: Any, options: ReadOptions) -> dict[str, str]:
    """A quick identity of the input and of the --nodes file, to tell on resuming whether they changed."""
    paths = _paths(inputs)
    found = {} if paths else {"object": _hash_object(inputs, options)}
    paths = (paths or []) + (expand([options.nodes]) if options.nodes else [])
    budget = _HASHED_IN_ALL
    for name in paths:
        if is_pipe(name):
            found["standard input"] = "stream"
            continue
        with explained(name):
            size = Path(name).stat().st_size
            whole = size <= min(_HASHED_WHOLE, budget)
            budget -= size * whole
            found[os.path.abspath(name)] = f"{size} bytes, {_hash_file(Path(name), size, whole)}"  # noqa: PTH100
    return found


def _hash_file(path: Path, size: int, whole: bool) -> str:
    digest = xxhash.xxh3_128()
    with path.open("rb") as file:
        if whole:
            while block := file.read(MIB):
                digest.update(block)
            return digest.hexdigest()
        for sample in range(_SAMPLES + 1):
            file.seek(max(0, size - _SAMPLE_BYTES) * sample // _SAMPLES)
            digest.update(file.read(_SAMPLE_BYTES))
    return f"{digest.hexdigest()}, modified {path.stat().st_mtime_ns}"


def _hash_object(value: Any, options: ReadOptions) -> str:
    """Of the edges as they are read, so that one rule serves every kind of object."""
    source = objects.open_object(value, options)
    digests = [xxhash.xxh3_128() for _ in range(10)]  # apart, so that where batches end does not matter
    for batch in (batch for part in source.parts for batch in part.read(64 * MIB)):
        columns = (batch.sources, batch.targets, batch.weights, batch.lone_sources, batch.lone_targets)
        for column, content, lengths in zip(columns, digests[:5], digests[5:], strict=True):
            if isinstance(column, np.ndarray):
                content.update(np.ascontiguousarray(column).data)
            elif column is not None and len(column):
                offsets = np.frombuffer(column.buffers()[1], np.int64)[column.offset :][: len(column) + 1]
                content.update(column.buffers()[2][offsets[0] : offsets[-1]])
                lengths.update(np.diff(offsets).data)
    summary = (source.directed, source.sides, [digest.hexdigest() for digest in digests])
    return xxhash.xxh3_128_hexdigest(repr(summary).encode())
