"""The graph that a job works on: a store to open, or edges to import."""

import os
import shutil
from functools import cached_property
from pathlib import Path
from typing import Any

import xxhash

from bigembed.api.input_options import InputOptions
from bigembed.errors import InputError, OptionError, ResourceError
from bigembed.ingest.importer import estimate_disk, import_graph
from bigembed.output.placing import description_of
from bigembed.readers.open import fingerprint, open_source
from bigembed.readers.source import EdgeSource
from bigembed.runtime.job import Job
from bigembed.runtime.records import blobs_in
from bigembed.settings import flag
from bigembed.store.arrays import read_description
from bigembed.store.graph import Graph
from bigembed.store.graph_store import read_graph
from bigembed.units import format_size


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


class GraphInput:
    def __init__(self, source: Any, options: InputOptions) -> None:
        if isinstance(source, list | tuple) and len(source) == 1 and isinstance(source[0], str | os.PathLike):
            source = source[0]
        self.source, self.options = source, options
        self.store: Path | None = None
        self.graph: Graph | None = source if isinstance(source, Graph) else None
        if isinstance(source, str | os.PathLike) and (description := read_description(Path(source))):
            self.store = Path(source).absolute()
            if description["kind"] == "model" and not description["holds"]["graph"]:
                raise InputError(f"{source} is a model that does not hold its graph. Give the graph itself.")
            self.graph = read_graph(self.store, description)
            self._refuse_read_options(self.graph)
        elif isinstance(source, str | os.PathLike) and Path(source).suffix == ".parquet":
            if (description_of(Path(source)) or {}).get("kind") == "model":
                raise InputError(f"{source} holds vectors, not edges. Give the edge file.")

    def _refuse_read_options(self, graph: Graph) -> None:
        agreeing = {"directed": graph.directed, "bipartite": bool(graph.ids.sides)}
        for name, value in self.options.as_dict().items():
            if value not in (getattr(InputOptions, name), agreeing.get(name)):
                raise OptionError(
                    f"{flag(name)} says how to read edge files, and {self.source} is imported already. "
                    "Leave it out, or import the edges again with it."
                )

    @cached_property
    def edges(self) -> EdgeSource:
        return open_source(self.source, self.options)

    @cached_property
    def identity(self) -> dict[str, Any]:
        """By file name and content, so that a job may move together with its input."""
        if self.graph:
            return {"input": {"graph store": digest(self.graph)}}
        files: dict[str, str] = {}
        for path, mark in fingerprint(self.source, self.options).items():
            files[Path(path).name] = files.get(Path(path).name, "") + mark
        settings = self.options.as_dict()
        return {"input": files} | settings | {name: settings[name] is not None for name in ("nodes", "features")}

    @property
    def piped(self) -> bool:
        return "standard input" in self.identity["input"]

    def load(self, job: Job) -> Graph:
        if self.graph:
            return self.graph
        edges = self.edges
        needed = estimate_disk(edges.estimated_edges, edges.weighted, edges.directed)
        if not job.header["resumed"]:
            check_disk(job.manifest.data, needed, f"importing {edges.name}")
        return job.step("import", lambda: import_graph(job, edges))
