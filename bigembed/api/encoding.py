"""Vectors from a model's encoder, with no training: `encode`, and the autoencoders' share of `update`."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np

from bigembed import system
from bigembed.api.jobs import PathLike
from bigembed.api.model import Model, open_model
from bigembed.api.model_graph import graph_of
from bigembed.engine.embedding import Embedding
from bigembed.engine.plan import Machine
from bigembed.errors import InputError, OptionError
from bigembed.ingest.features import match_features
from bigembed.kernels.deal import to_ranks
from bigembed.neural.encoder import Encoder, encode_graph
from bigembed.readers.feature_source import Batch, FeatureSource
from bigembed.readers.features import open_features
from bigembed.readers.options import ReadOptions
from bigembed.runtime.job import Job
from bigembed.store.adjacency import take_items
from bigembed.store.features import Features
from bigembed.store.graph import Graph
from bigembed.store.selection import take_ids
from bigembed.units import spans


def encode(
    model: Model | PathLike, features: Any, encoding: str | None = None, decimal: str | None = None
) -> np.ndarray:
    """The vectors of nodes with these `features` and no edges, in the order of their rows.

    `model` comes from a graph autoencoder, and `features` is anything that `embed` takes as such. For nodes
    with edges, or to keep the new nodes in a model, use `update`.

    >>> import bigembed
    >>> features = {"a": [1, 0], "b": [1, 1], "c": [0, 1]}
    >>> model = bigembed.embed([("a", "b"), ("b", "c")], method="gnae", features=features, dim=8, quiet=True)
    >>> bigembed.encode(model, [[2, 1], [0, 3]]).shape
    (2, 8)
    """
    model = open_model(model)
    encoder = _encoder(model)
    source = _suited(model, open_features(features, ReadOptions(encoding=encoding, decimal=decimal)))
    vectors = [encoder.alone(rows) for _, rows in source.batches(system.memory_limit() // 2)]
    return np.concatenate(vectors).astype(np.float32, copy=False)


def embed_with_encoder(
    job: Job,
    machine: Machine,
    model: Model,
    graph: Graph,
    features: Any,
    options: ReadOptions,
    old: Graph | None = None,
) -> tuple[Graph, Embedding]:
    """`graph`, which has the model's nodes and those of `features`, with its features; and all of its vectors.

    `old` is the model's own graph. New features of one of its nodes replace the old ones.
    """
    encoder, old = _encoder(model), old or graph_of(model)
    if model.description["features"] and not old.features:
        raise InputError("the graph lacks the model's features. Give the store that was imported with them.")
    if features is not None:
        sources = [_suited(model, open_features(features, options))]
        matched = match_features(job, graph.ids, [_stored_source(old), *sources])
    elif graph.nodes == old.nodes:
        matched = old.features
    elif old.features:
        raise OptionError(f"there are {graph.nodes - old.nodes:,} new nodes. Give their features with --features.")
    else:
        raise _featureless()
    graph = dataclasses.replace(graph, features=matched)
    return graph, Embedding([encode_graph(job, machine, graph, encoder)], arrays=encoder.weights)


def _stored_source(graph: Graph) -> FeatureSource:
    """A graph's own features, to be matched to another graph."""
    features = Features(graph.features or {})

    def read(memory: int) -> Iterator[Batch]:
        # A range of indices has ids from everywhere, so they are looked up for many runs at once.
        for low, high in spans(graph.nodes, memory // (512 + 16 * graph.ids.nbytes // graph.nodes)):
            ranks = to_ranks(np.arange(low, high), graph.nodes)
            ids = take_items(graph.ids.values, ranks) if graph.ids.text is None else take_ids(graph.ids, ranks)
            for start, stop in features.runs(low, high):
                yield ids[start - low : stop - low], features.read(start, stop)

    return FeatureSource("the model", features.width, read, features.names)


def _encoder(model: Model) -> Encoder:
    if "mean" not in model.contents.arrays:
        raise InputError(
            f"{model.path or 'the model'} holds no encoder. Embed with --method gnae, vgnae, gae or vgae, "
            "and keep the model as .zarr."
        )
    return Encoder(model.contents.arrays)


def _featureless() -> OptionError:
    return OptionError("the model was trained without features, so it can encode no new node. Embed with --features.")


def _suited(model: Model, source: FeatureSource) -> FeatureSource:
    """`source`, with its columns in the order in which the model knows them."""
    if not model.description["features"]:
        raise _featureless()
    width, names = len(_encoder(model).first), Features(model.contents.arrays).names
    if source.width != width:
        raise InputError(f"{source.name} has {source.width:,} features, and the model takes {width:,}. Give the same.")
    if not (names and source.names) or names == source.names:
        return source
    places = {name: place for place, name in enumerate(source.names)}
    if lacking := [name for name in names if name not in places]:
        raise InputError(f"{source.name} has no column {lacking[0]!r}, which the model needs. Add or rename it.")

    def read(memory: int) -> Iterator[Batch]:
        return ((ids, rows[:, [places[name] for name in names]]) for ids, rows in source.read(memory))

    return dataclasses.replace(source, read=read, names=names)
