"""`evaluate cluster`: k-means on the vectors, held against labels and against the graph."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import normalized_mutual_info_score
from threadpoolctl import threadpool_limits

from bigembed.analysis import LIBRARY_BYTES
from bigembed.analysis.features import centred_units, mean_vector, sample_size
from bigembed.analysis.labels import check_label_count, read_labels
from bigembed.api.analysis_options import ClusterOptions
from bigembed.api.jobs import PathLike
from bigembed.api.model import Model, open_model
from bigembed.api.scanning import local_resources, matching_graph, scanning
from bigembed.errors import InputError, OptionError
from bigembed.runtime.task import Context
from bigembed.store.adjacency import sample_arcs
from bigembed.store.graph import Graph
from bigembed.store.ids import Ids
from bigembed.store.selection import side_number
from bigembed.units import spans

_MOST_ARCS, _ARC_BYTES = 2**19, 256
_MOST_STARTS, _CENTRES_OF_ALL_STARTS = 10, 300


def cluster(model: Model | PathLike, labels: Any = None, **options: Any) -> dict[str, Any]:
    """The `nmi` of k-means clusters with `labels`, and their `modularity` in the model's graph.

    Each is None without what it needs. NMI is over the nodes with exactly one label. `options` are `clusters`,
    `train`, `graph`, `sample`, `seed`, `side`, `label_column`, `encoding`, `memory` and `workers`.

    >>> import bigembed, networkx
    >>> model = bigembed.embed(networkx.barbell_graph(20, 0), dim=8, quiet=True)
    >>> round(bigembed.cluster(model, clusters=2)["modularity"], 2)
    0.5
    """
    model, chosen = open_model(model), ClusterOptions.take(options)
    if labels is None and chosen.clusters is None:
        raise OptionError("give --labels, or say how many --clusters to make.")
    try:
        graph = matching_graph(model, chosen.graph)
    except InputError:
        if labels is None or chosen.graph:
            raise
        graph = None  # NMI needs none, and the report says that modularity does
    ids, vectors = model.contents.ids, model.contents.vectors
    with scanning(local_resources(options), LIBRARY_BYTES) as context:
        most = sample_size(chosen.sample, model.dim, context.memory)
        if labels is None:
            ranks, truth = sample_nodes(ids, chosen.side, most, chosen.seed), None
            counts: dict[str, Any] = {"nodes": len(ranks), "sampled": len(ranks) < side_size(ids, chosen.side)}
        else:
            known = read_labels(ids, labels, chosen, most, context.memory)
            check_label_count(known)
            single = np.diff(known.truth.indptr) == 1
            ranks, truth = known.ranks[single], known.truth[single].indices
            if len(np.unique(truth)) < 2:
                raise InputError("NMI needs nodes with exactly one label, of two kinds. Try `evaluate classify`.")
            counts = known.counts | {"nodes": len(ranks), "labels": len(np.unique(truth)), "labels_per_node": 1.0}
            counts["multi_label_nodes"] = int((~single).sum())
        clusters, mean = chosen.clusters or len(np.unique(truth)), mean_vector(context, vectors)  # type: ignore[arg-type]
        seen = np.sort(np.random.default_rng(chosen.seed).permutation(len(ranks))[: int(chosen.train * len(ranks))])
        if len(seen) < clusters <= len(ranks):
            raise OptionError(f"--train {chosen.train:g} leaves too few nodes for {clusters:,} clusters. Raise it.")
        means = fit_means(context, centred_units(vectors, ranks[seen], mean), clusters, chosen.seed)

        def assign(nodes: np.ndarray) -> np.ndarray:
            parts = spans(len(nodes), most)
            return np.concatenate([means.predict(centred_units(vectors, nodes[a:b], mean)) for a, b in parts])

        nmi = None if truth is None else float(normalized_mutual_info_score(truth, assign(ranks)))
        arcs = min(_MOST_ARCS, context.memory // _ARC_BYTES)
        modularity = None if graph is None else _modularity(graph, assign, arcs, chosen.seed)
    filled = len(np.unique(means.labels_))  # fewer than asked for, where vectors coincide
    exact = None if graph is None else graph.outgoing.arcs <= arcs
    return {"nmi": nmi, "modularity": modularity, "modularity_exact": exact, "clusters": filled} | counts


def side_size(ids: Ids, side: str | None) -> int:
    return len(range(*ids.side_ranks(side_number(ids, side))))


def sample_nodes(ids: Ids, side: str | None, most: int, seed: int) -> np.ndarray:
    low, high = ids.side_ranks(side_number(ids, side))
    return low + np.sort(np.random.default_rng(seed).choice(high - low, min(most, high - low), replace=False))


def fit_means(context: Context, features: np.ndarray, clusters: int, seed: int) -> KMeans:
    if clusters > len(features):
        raise OptionError(f"{len(features):,} nodes cannot make {clusters:,} clusters. Lower --clusters.")
    starts = max(1, min(_MOST_STARTS, _CENTRES_OF_ALL_STARTS // clusters))
    with (
        threadpool_limits(context.threads, "openmp"),
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
    ):
        return KMeans(clusters, n_init=starts, random_state=seed).fit(features)


def _modularity(graph: Graph, assign: Callable[[np.ndarray], np.ndarray], most: int, seed: int) -> float:
    """The weight inside clusters, less what chance would put there, over an even sample of the arcs."""
    arcs, weights = sample_arcs(graph.outgoing, most, np.random.default_rng(seed))
    if not graph.directed:
        weights[arcs[:, 0] == arcs[:, 1]] *= 2  # every other edge is stored twice
    nodes, places = np.unique(arcs.ravel(), return_inverse=True)
    sources, targets = assign(nodes)[places].reshape(-1, 2).T
    weights, count = weights / weights.sum(), max(sources.max(), targets.max()) + 1
    chance = np.bincount(sources, weights, count) @ np.bincount(targets, weights, count)
    return float(weights[sources == targets].sum() - chance)
