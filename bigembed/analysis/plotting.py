"""`plot`: a map of a sample of the nodes, or the loss curve."""

from collections import Counter
from typing import Any

import numpy as np
import sklearn
from openTSNE import TSNE

from bigembed.analysis import LIBRARY_BYTES
from bigembed.analysis.clustering import fit_means, sample_nodes, side_size
from bigembed.analysis.drawing import MOST_NAMED, PALETTE, Map, draw_loss, draw_map, write_page
from bigembed.analysis.features import centred_units, mean_vector, sample_size
from bigembed.analysis.labels import read_labels
from bigembed.api.analysis_options import PlotOptions
from bigembed.api.jobs import PathLike
from bigembed.api.model import Model, open_model
from bigembed.api.scanning import check_output, local_resources, scanning
from bigembed.errors import InputError, OptionError
from bigembed.output.placing import drafted, is_finished
from bigembed.runtime.session import open_job
from bigembed.runtime.task import Context
from bigembed.store.adjacency import degrees_of
from bigembed.store.selection import side_number, take_ids
from bigembed.units import MIB, ceil_div

_LEAST_NODES = 5
_PERPLEXITY = 30
_THREAD_NODES = 2000  # with fewer, t-SNE's threads only wait for each other
_NODE_BYTES = 8192  # of t-SNE's neighbour lists


def plot(model: Model | PathLike, out: PathLike, labels: Any = None, **options: Any) -> dict[str, Any]:
    """Draw a t-SNE map, coloured by `labels` or by k-means cluster, as `.png`, `.svg` or one `.html` page.

    `options` are `loss`, `sample`, `clusters`, `seed`, `side`, `label_column`, `encoding`, `memory` and `workers`.
    An earlier plot at `out` is replaced; any other file is not.
    """
    model, chosen, resources = open_model(model), PlotOptions.take(options), local_resources(options)
    path = check_output(out, [".png", ".svg"] if chosen.loss else [".png", ".svg", ".html"], model)
    if labels is not None and (chosen.loss or chosen.clusters):
        raise OptionError(f"--labels cannot go with {'--loss' if chosen.loss else '--clusters'}. Leave one out.")
    identity = {"command": "plot"}
    is_finished(path, identity, overwrite=True)  # refuses a stranger's file before the work, not after
    method, losses = model.description["method"], model.description.get("losses")
    if chosen.loss:
        if not losses:
            raise InputError(f"this {method} model records no loss. Leave out --loss for a map.")
        report: dict[str, Any] = {"points": len(losses)}
    else:
        with scanning(resources, LIBRARY_BYTES) as context:
            drawn = _make_map(context, model, labels, chosen)
        sampled = len(drawn.ids) < side_size(model.contents.ids, chosen.side)
        report = {"nodes": len(drawn.ids), "sampled": sampled, "colours": drawn.legend}
    description = model.description | {"kind": "plot", "identity": identity}
    with open_job(path, identity, resources) as job, drafted(job, path, description) as draft:
        if chosen.loss:
            draw_loss(draft, method, np.array(losses))
        else:
            (write_page if path.suffix.lower() == ".html" else draw_map)(draft, drawn)
    return {"output": str(path)} | report


def _make_map(context: Context, model: Model, labels: Any, options: PlotOptions) -> Map:
    ids, vectors = model.contents.ids, model.contents.vectors
    most = min(sample_size(options.sample, model.dim, context.memory), context.memory // _NODE_BYTES)
    ranks, named = sample_nodes(ids, options.side, most, options.seed), {}
    if labels is not None:
        known = read_labels(ids, labels, options, most, context.memory)
        rows = np.split(known.truth.indices, known.truth.indptr[1:-1])
        named = {rank: [known.names[label] for label in row] for rank, row in zip(known.ranks, rows, strict=True)}
        # Labelled nodes come first. Others fill what room is left.
        others = np.random.default_rng(options.seed).permutation(np.setdiff1d(ranks, known.ranks))
        ranks = np.sort(np.append(known.ranks, others)[:most])
    if len(ranks) < _LEAST_NODES:
        raise InputError(f"a map needs at least {_LEAST_NODES} nodes, and there are {len(ranks)}.")
    if graph := model.contents.graph:  # where there is no room for every id, the first are shown
        ranks = ranks[np.argsort(-degrees_of(graph.both_ways, ranks), kind="stable")]
    features = centred_units(vectors, ranks, mean_vector(context, vectors))
    if labels is None:
        clusters = options.clusters or min(10, round((len(ranks) / 2) ** 0.5))
        found = fit_means(context, features, clusters, options.seed).labels_
        number = np.argsort(np.argsort(-np.bincount(found), kind="stable")) + 1
        named = {rank: [f"cluster {number[own]}"] for rank, own in zip(ranks, found, strict=True)}
    own_labels = [named.get(rank, []) for rank in ranks]
    legend, colours = _colours(own_labels)
    names = take_ids(ids, ranks).to_pylist()
    if ids.sides and side_number(ids, options.side) is None:
        names = [f"{name} ({ids.sides[int(rank >= ids.first_side)]})" for name, rank in zip(names, ranks, strict=True)]
    shown = f"{len(ranks):,} of {len(ids):,}" if len(ranks) < len(ids) else f"{len(ids):,}"
    title = f"{shown} nodes: {model.description['method']}, drawn by t-SNE"
    return Map(title, names, _project(context, features, options.seed), own_labels, colours, legend)


def _colours(labels: list[list[str]]) -> tuple[list[str], np.ndarray]:
    """The commonest labels, and for each node the place of its commonest among them, or the place after them."""
    counts = Counter(label for own in labels for label in own)
    legend = sorted(counts, key=lambda label: (-counts[label], len(label), label))[: len(PALETTE)]
    places = {label: place for place, label in enumerate(legend)}
    rest = len(legend)
    return legend, np.array([min((places.get(label, rest) for label in own), default=rest) for own in labels])


def _project(context: Context, features: np.ndarray, seed: int) -> np.ndarray:
    tsne = TSNE(
        perplexity=min(_PERPLEXITY, (len(features) - 1) / 3),
        exaggeration=0.75 if len(features) <= MOST_NAMED else 1,  # looser groups leave room for their ids
        initialization="pca" if features.shape[1] > 1 and features.std(axis=0).any() else "random",
        neighbors="exact",
        theta=0.8,  # this and the next two are rougher than openTSNE's defaults, and draw much the same map
        early_exaggeration_iter=125,
        n_iter=300,
        n_jobs=min(context.threads, ceil_div(len(features), _THREAD_NODES)),
        random_state=seed,
    )
    with sklearn.config_context(working_memory=max(1, context.memory // (8 * MIB))):
        return np.asarray(tsne.fit(features))
