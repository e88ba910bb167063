"""`update`."""

import dataclasses
from pathlib import Path
from typing import Any

from bigembed.api.embedding import check_output, finish_model
from bigembed.api.exporting import model_digest
from bigembed.api.input_options import InputOptions
from bigembed.api.inputs import GraphInput
from bigembed.api.jobs import PathLike, frozen_machine, made_already, run_report
from bigembed.api.model import Model, open_model
from bigembed.api.model_graph import graph_of
from bigembed.api.options import refuse_rest
from bigembed.api.warming import check_warm, fit_warm
from bigembed.errors import InputError, OptionError
from bigembed.ingest.merge import merge
from bigembed.methods.base import METHODS, Method, ModelOptions
from bigembed.output.placing import check_suffix
from bigembed.output.publish import MODEL_SUFFIXES
from bigembed.readers.source import EdgeSource
from bigembed.runtime.resources import Resources
from bigembed.runtime.session import open_job
from bigembed.settings import flag
from bigembed.store.graph import Graph

_EFFORT = ("samples_per_node", "learning_rate", "seed")


def update(
    model: Model | PathLike, edges: Any = None, out: PathLike | None = None, graph: Any = None, **options: Any
) -> Model:
    """A new model that also has `edges` and their nodes, in the same space. `model` is left as it is.

    Only vectors near the new edges move. An autoencoder's model instead encodes all nodes again, with no
    training, and takes `features=` for new nodes, with or without edges. `graph` is the model's graph (a store,
    or its edges), for a model that neither holds it nor can find it. `options` are the input and resource options
    of `embed`, and `samples_per_node`, `learning_rate` and `seed`.

    >>> import bigembed
    >>> model = bigembed.embed([("a", "b"), ("b", "c")], dim=8, quiet=True)
    >>> bigembed.update(model, [("c", "d")], quiet=True).ids.tolist()
    ['a', 'b', 'c', 'd']
    """
    model, path = open_model(model), None if out is None else Path(out).expanduser()
    effort = {name: options.pop(name) for name in list(options) if name in _EFFORT}
    reading, resources = _as_before(model, InputOptions.take(options)), Resources.take(options)
    refuse_rest(options)
    method, shared = _settings_of(model, effort)
    edges = None if isinstance(edges, list) and not edges else edges
    if reading.features is not None and not method.uses_features:
        raise OptionError(f"a {method.name} model cannot use --features. Leave them out.")
    if edges is None and reading.features is None:
        raise OptionError("there is nothing to add. Give a file of new edges.")
    if path:
        check_suffix(path, MODEL_SUFFIXES)
        if model.path and path.exists() and path.samefile(model.path):
            raise OptionError(f"{path} is the model itself, which an update leaves intact. Choose another output.")
    given = GraphInput(edges, reading)
    if given.graph:
        raise InputError(f"{given.source} is a graph store. Give the new edges as edge files.")
    kind = {name: getattr(reading, name) for name in ("directed", "bipartite")}
    before = GraphInput(graph_of(model), InputOptions()) if graph is None else GraphInput(graph, InputOptions(**kind))
    identity = {"command": "update", "model": {"vectors": model_digest(model)}, **given.identity, **effort}
    identity |= {"graph": before.identity["input"], "deterministic": resources.deterministic}
    if path and made_already(path, given, identity, resources):
        return open_model(path).ran(run_report(path, None))

    with open_job(path, identity, resources) as job:
        machine, old = frozen_machine(job, resources), before.load(job)
        given.memory = job.memory
        if (old.nodes, old.edges) != (len(model), model.description["edges"]):
            raise InputError(
                f"the graph has {old.nodes:,} nodes and {old.edges:,} edges, and the model was trained on "
                f"{len(model):,} and {model.description['edges']:,}. For a graph that has changed, use embed --init."
            )
        if edges is not None:
            _check_alike(old, given.edges)
        merged = merge(
            job, old, None if edges is None else given.edges, [given.features.nodes()] if given.features else []
        )
        if not job.header["resumed"]:
            check_output(job, path, merged.graph, model.dim)
        if method.uses_features:
            from bigembed.api.encoding import embed_with_encoder

            new, embedding = embed_with_encoder(job, machine, model, merged.graph, reading.features, reading, old)
        else:
            new, sampled = merged.graph, check_warm(method, "update")
            embedding = fit_warm(job, machine, new, sampled, shared, model, merged.added)
        facts = {name: model.description[name] for name in ("method", "settings")}
        facts |= {"identity": identity, "added": {"nodes": new.nodes - old.nodes, "edges": new.edges - old.edges}}
        updated = finish_model(job, machine, path, new, embedding, facts)
    return updated.ran(run_report(path, job))


def _check_alike(old: Graph, edges: EdgeSource) -> None:
    if edges.weighted and not old.weighted:
        raise OptionError(f"{edges.name} has weights, and the model's graph has none. Add --weight none.")
    if edges.directed and not old.directed:
        raise OptionError(f"{edges.name} is directed, and the model's graph is not. Give undirected edges.")
    if (sides := old.ids.sides) and list(edges.sides or ()) == sides[::-1] != sides:
        raise OptionError(
            f"{edges.name} has the model's two sides the other way round. Add --source {sides[0]} --target {sides[1]}."
        )


def _as_before(model: Model, reading: InputOptions) -> InputOptions:
    """New edges are directed or bipartite if the old ones were."""
    kind = {name: model.description[name] for name in ("directed", "bipartite")}
    for name, value in kind.items():
        if getattr(reading, name) not in (getattr(InputOptions, name), value):
            raise OptionError(f"{flag(name)} does not agree with the model's graph. Leave it out.")
    return dataclasses.replace(reading, **kind)


def _settings_of(model: Model, effort: dict[str, Any]) -> tuple[Method, ModelOptions]:
    settings, kind = dict(model.description["settings"]), METHODS[model.description["method"]]
    if kind.uses_features:
        return kind(), ModelOptions()
    settings.pop("walks_per_node", None)  # the same effort is recorded as samples_per_node
    if isinstance(settings.get("similarity"), dict):
        raise OptionError("a model of your own similarity cannot be updated from edges. Embed afresh instead.")
    method = check_warm(kind.take(settings), "update")
    if "samples_per_node" in effort:
        settings["learning_rate"] = None  # it follows the effort
    return method, ModelOptions.take(settings | {"start": None} | effort)
