"""The graph that a model was trained on."""

import os
from pathlib import Path

from bigembed.api.inputs import digest
from bigembed.api.model import Model
from bigembed.errors import InputError
from bigembed.store.arrays import read_description
from bigembed.store.graph import Graph
from bigembed.store.graph_store import read_graph


def graph_of(model: Model, override: str | os.PathLike[str] | None = None) -> Graph:
    """The graph in the store `override`, else the one that `model` holds, else the one whose place it records.

    An `override` may be any graph: the caller checks that its nodes suit it.
    """
    if override is not None:
        graph = stored_graph(Path(override))
        if graph is None:
            raise InputError(f"{override} is not a graph store. Make one with `bigembed import EDGES -o GRAPH.zarr`.")
        return graph
    if model.contents.graph:
        return model.contents.graph
    recorded = model.description.get("graph_store")
    if recorded is None:
        raise InputError(f"{model.path} does not hold its graph. Give a graph store with --graph.")
    graph = stored_graph(Path(recorded["path"]))
    if graph is None or digest(graph) != recorded["digest"]:
        fate = "is gone" if graph is None else "has changed"
        raise InputError(f"the model's graph, {recorded['path']}, {fate}. Say where it is now with --graph.")
    return graph


def stored_graph(path: Path) -> Graph | None:
    """The graph in a graph store, or in a model that holds its own."""
    description = read_description(path)
    if description is None or (description["kind"] == "model" and not description["holds"]["graph"]):
        return None
    return read_graph(path.absolute(), description)
