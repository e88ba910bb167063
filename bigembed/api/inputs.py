"""The graph that a job works on: a store to open, or edges to import."""

import dataclasses
import os
import shutil
from functools import cached_property
from pathlib import Path
from typing import Any

import xxhash

from bigembed import system
from bigembed.api.input_options import InputOptions
from bigembed.engine.recipe import Shape
from bigembed.errors import InputError, OptionError, ResourceError
from bigembed.ingest.importer import estimate_disk, import_graph
from bigembed.output.placing import description_of
from bigembed.readers.feature_source import FeatureSource
from bigembed.readers.open import fingerprint, open_source
from bigembed.readers.source import EdgeSource
from bigembed.runtime.job import Job
from bigembed.runtime.records import blobs_in
from bigembed.settings import flag
from bigembed.store.arrays import read_description
from bigembed.store.features import bytes_of
from bigembed.store.graph import Graph
from bigembed.store.graph_store import read_graph
from bigembed.units import format_size

_ONE_NODE_AN_ID = (
    "--features cannot go with --bipartite, where one id may name two nodes. "
    "Give the two sides different ids, such as u7 and m7, and pass --no-bipartite."
)


def digest(*stored: Any) -> str:
    """Names the contents of stored columns, from their checksums or, in memory, from their bytes."""
    hasher = xxhash.xxh3_128()
    for blob in blobs_in(stored):
        hasher.update(blob.checksums.encode() if blob.checksums is not None else blob.read().data)
    return hasher.hexdigest()


def check_disk(folder: Path, needed: int, what: str) -> None:
    existing = next(path for path in (folder.absolute(), *folder.absolute().parents) if path.exists())
    if needed > (free := shutil.disk_usage(existing).free):
        raise ResourceError(
            f"{what} needs about {format_size(needed)} of disk, and {existing} has {format_size(free)} free. "
            "Make room, or put the working files on another disk with --work-dir."
        )


def _holds_vectors(path: Path) -> bool:
    return path.is_file() and (description_of(path) or {}).get("kind") == "model"


class GraphInput:
    def __init__(self, source: Any, options: InputOptions) -> None:
        if isinstance(source, list | tuple) and len(source) == 1 and isinstance(source[0], str | os.PathLike):
            source = source[0]
        self.source, self.options = source, options
        self.store: Path | None = None
        self.memory: int | None = None  # for formats that cannot stream; set before `edges` is first used
        self.graph: Graph | None = source if isinstance(source, Graph) else None
        if isinstance(source, str | os.PathLike) and (description := read_description(Path(source))):
            self.store = Path(source).absolute()
            if description["kind"] == "model" and not description["holds"]["graph"]:
                raise InputError(f"{source} is a model that does not hold its graph. Give the graph itself.")
            self.graph = read_graph(self.store, description)
            self._refuse_read_options(self.graph)
        elif isinstance(source, str | os.PathLike) and _holds_vectors(Path(source)):
            raise InputError(f"{source} holds vectors, not edges. Give the edge file.")
        if options.features is not None:
            self.store = None  # it lacks these features, so a model holds its own graph
            if options.bipartite or (self.graph and self.graph.ids.sides):
                raise OptionError(_ONE_NODE_AN_ID)

    def _refuse_read_options(self, graph: Graph) -> None:
        agreeing = {"directed": graph.directed, "bipartite": bool(graph.ids.sides)}
        of_features = () if self.options.features is None else ("features", "encoding", "decimal")
        for name, value in self.options.as_dict().items():
            if name not in of_features and value not in (getattr(InputOptions, name), agreeing.get(name)):
                raise OptionError(
                    f"{flag(name)} says how to read edge files, and {self.source} is imported already. "
                    "Leave it out, or import the edges again with it."
                )

    @cached_property
    def features(self) -> FeatureSource | None:
        if self.options.features is None:
            return None
        from bigembed.readers.features import open_features

        return open_features(self.options.features, self.options)

    @cached_property
    def edges(self) -> EdgeSource:
        edges = open_source(self.source, self.options, self.memory)
        if self.features and (edges.sides or edges.shared_id_error):
            raise OptionError(f"{edges.name} seems to be bipartite, and {_ONE_NODE_AN_ID}")
        return edges

    @cached_property
    def identity(self) -> dict[str, Any]:
        """By file name and content, so that a job may move together with its input."""
        files: dict[str, str] = {}
        if self.features:
            from bigembed.readers.features import features_digest

            files["features"] = features_digest(self.options.features, self.options)
        if self.graph:
            return {"input": {"graph store": digest(self.graph), **files}}
        for path, mark in () if self.source is None else fingerprint(self.source, self.options).items():
            files[Path(path).name] = files.get(Path(path).name, "") + mark
        settings = self.options.as_dict()
        return {"input": files} | settings | {name: settings[name] is not None for name in ("nodes", "features")}

    @property
    def piped(self) -> bool:
        return "standard input" in self.identity["input"]

    def with_features(self, shape: Shape) -> Shape:
        """For a plan. The size of features that are not imported yet is estimated from their first rows."""
        if not self.features:
            return shape
        _, rows = next(self.features.batches(system.memory_limit() // 2))
        nodes = max(shape.nodes, self.features.numbered_rows)
        size = bytes_of(rows) * nodes // rows.shape[0]
        return dataclasses.replace(shape, nodes=nodes, features=self.features.width, feature_bytes=size)

    def load(self, job: Job) -> Graph:
        self.memory = job.memory
        if not (features := self.features):
            return self.graph or self._import(job, self.edges)
        from bigembed.ingest.features import match_features
        from bigembed.ingest.merge import merge

        if self.graph and (matched := match_features(job, self.graph.ids, [features])):
            return dataclasses.replace(self.graph, features=matched)
        if self.graph:
            graph = merge(job, self.graph, None, [features.nodes()]).graph  # some nodes have only features
        else:
            graph = self._import(job, dataclasses.replace(self.edges, parts=[*self.edges.parts, features.nodes()]))
        return dataclasses.replace(graph, features=match_features(job, graph.ids, [features]))

    def _import(self, job: Job, edges: EdgeSource) -> Graph:
        needed = estimate_disk(edges.estimated_edges, edges.weighted, edges.directed)
        if not job.header["resumed"]:
            check_disk(job.manifest.data, needed, f"importing {edges.name}")
        return import_graph(job, edges)
