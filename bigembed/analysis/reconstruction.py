"""`evaluate reconstruct`: whether a node's best-scoring nodes are its neighbours."""

from typing import Any

import numpy as np

from bigembed.analysis import LIBRARY_BYTES
from bigembed.analysis.link_scores import sample_sources
from bigembed.api.analysis_options import ReconstructOptions
from bigembed.api.input_options import InputOptions
from bigembed.api.inputs import GraphInput
from bigembed.api.jobs import PathLike, frozen_machine
from bigembed.api.model import Model, open_model
from bigembed.api.scanning import check_same_nodes, local_resources, matching_graph, targets_of
from bigembed.engine.nearest import Search
from bigembed.errors import InputError, OptionError
from bigembed.runtime.session import open_job
from bigembed.runtime.task import Context
from bigembed.settings import flag
from bigembed.store.adjacency import degrees_of, neighbors_of
from bigembed.store.graph import Graph


def reconstruct(model: Model | PathLike, edges: Any = None, **options: Any) -> dict[str, Any]:
    """For a node with d neighbours, the share of them among its d best by the model's own score: the mean.

    `edges` is whatever `embed` takes, with its input options; by default, the model's own graph. The other
    `options` are `sample`, `seed`, `memory` and `workers`.

    >>> import bigembed, networkx
    >>> model = bigembed.embed(networkx.caveman_graph(5, 6), dim=16, quiet=True)
    >>> bigembed.reconstruct(model)["precision"]
    1.0
    """
    model, chosen = open_model(model), ReconstructOptions.take(options)
    if edges is None and (spare := [name for name in InputOptions.names() if name in options]):
        raise OptionError(f"{flag(spare[0])} says how to read edge files, and none is given. Leave it out.")
    like_model = {name: True for name in ("directed", "bipartite") if model.description[name]}
    options = like_model | options
    reading, resources = InputOptions.take(options), local_resources(options)
    with open_job(None, {}, resources) as job:
        frozen_machine(job, resources, LIBRARY_BYTES)
        if edges is None:
            graph = matching_graph(model, None)
        else:
            graph = check_same_nodes(model, GraphInput(edges, reading).load(job))
        job.reserve(job.memory)
        with job.stage("search", None, "scores"):
            return job.call_here("search", _precision, model, graph, chosen)


def _precision(context: Context, model: Model, graph: Graph, options: ReconstructOptions) -> dict[str, Any]:
    matrices, sources = [graph.outgoing], sample_sources(graph.outgoing, graph, options.sample + 1, options.seed)
    sampled = len(sources) > options.sample
    sources = np.sort(np.random.default_rng(options.seed).permutation(sources)[: options.sample])
    search = Search(model.contents.vectors, targets_of(model), graph.ids.side_ranks(1), cosine=False)
    precisions = []
    for found in search.run(context, sources, degrees_of(matrices, sources)):
        wanted = neighbors_of(matrices, found.sources, itself=False)
        precisions.append(found.nearest.shares_of(wanted, wanted.lengths))
    if not len(shares := np.concatenate(precisions)):
        raise InputError("the graph has only self-loops, so there is nothing to reconstruct.")
    return {"precision": float(shares.mean()), "nodes": len(shares), "sampled": sampled}
