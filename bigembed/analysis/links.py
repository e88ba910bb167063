"""`evaluate links`: hold edges out, train on the rest, and see whether the vectors find them."""

import dataclasses
from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from bigembed.analysis import LIBRARY_BYTES
from bigembed.analysis.holdout import Holdout, Pairs, draw_pairs, later_edges, split_edges
from bigembed.analysis.link_scores import Tables, score_pairs, score_rankings
from bigembed.api.analysis_options import LinkOptions
from bigembed.api.embedding import Request
from bigembed.api.inputs import check_disk
from bigembed.api.jobs import PathLike, frozen_machine
from bigembed.engine.embedding import in_id_order
from bigembed.engine.plan import Machine
from bigembed.engine.recipe import Shape
from bigembed.errors import OptionError
from bigembed.kernels.deal import to_indices
from bigembed.methods.base import Method, ModelOptions
from bigembed.runtime.job import Job
from bigembed.runtime.session import open_job
from bigembed.runtime.task import Context
from bigembed.store.graph import Graph

_MOST_SCORED_EDGES = 40_000


def predict_links(
    edges: Any, method: Method | str | None = None, test: PathLike | Iterable[Any] | None = None, **options: Any
) -> dict[str, Any]:
    """Split `edges`, embed the training part, and score the test part against pairs that are not edges.

    Takes the arguments of `embed`, and `train`, `validation`, `repeats` and `k`. With `test`, a file or a list
    of later edges, all of `edges` are trained on. The report has the mean of each figure, and each repeat
    under `runs`. `isolated` is about the pairs with a node that has no training edge; `connected`, the rest.

    >>> import bigembed, networkx
    >>> report = bigembed.predict_links(networkx.connected_caveman_graph(20, 8), dim=16, quiet=True)
    >>> report["auc"] > 0.9
    True
    """
    chosen = LinkOptions.take(options)
    if test is not None and (chosen.train, chosen.validation) != (None, None):
        raise OptionError("with --test, every edge of the input is trained on. Leave out --train and --validation.")
    refuse_init(options)
    shares, request = chosen.shares(), Request.of(edges, None, method, options)
    with open_job(None, {}, request.resources) as job:
        machine = frozen_machine(job, request.resources, LIBRARY_BYTES + request.method.library_bytes)
        graph = request.given.load(job)
        forecast = request.method.forecast(Shape.of(graph), request.options, machine)
        check_disk(job.manifest.data, forecast.peak_disk, "this job")
        later = None if test is None else job.step("test", lambda: later_edges(job, graph, test, request.given.options))

        def repeat(seed: int) -> dict[str, Any]:
            holdout = later or hold_out(job, graph, shares, seed)
            pairs = draw_pairs(holdout, scored_edges(machine, request.options), seed)
            seeded = dataclasses.replace(request.options, seed=seed)
            tables = fit_tables(job, machine, holdout.train, request.method, seeded, pairs[0])
            job.reserve(job.memory)
            with job.stage("score", None, "scores"):
                return job.call_here("score", _score, tables, holdout, pairs, chosen.k, seed)

        runs = [job.step("repeat", partial(repeat, request.options.seed + turn)) for turn in range(chosen.repeats)]
    spread = {"auc_std": float(np.std([run["auc"] for run in runs]))} if len(runs) > 1 else {}
    return {"method": request.method.name, **_mean(runs), **spread, "k": chosen.k, "runs": runs}


def refuse_init(options: dict[str, Any]) -> None:
    if options.get("init") is not None:
        raise OptionError("--init does not apply here: its model may have seen what is held out. Leave it out.")


def hold_out(job: Job, graph: Graph, shares: tuple[float, float], seed: int) -> Holdout:
    with job.stage("split", graph.edges, "edges"):
        return job.step("split", lambda: split_edges(job, graph, *shares, seed))


def scored_edges(machine: Machine, options: ModelOptions) -> int:
    """Each comes with a non-edge, for validation and for the test: eight vectors, and room to work on them."""
    return min(_MOST_SCORED_EDGES, machine.memory // (64 * options.dim))


def fit_tables(
    job: Job, machine: Machine, graph: Graph, method: Method, options: ModelOptions, validation: Pairs | None = None
) -> Tables:
    """Train, and put the vectors in id order. A method that stops early watches the `validation` pairs."""
    fit = method.fit
    if validation and len(validation.edges) and hasattr(method, "fit_validated"):
        edges, non_edges = (to_indices(ranks, graph.nodes) for ranks in (validation.edges, validation.non_edges))
        fit = partial(method.fit_validated, edges=edges, non_edges=non_edges)
    embedding = job.step("fit", lambda: fit(job, machine, graph, options))
    with job.stage("order", graph.nodes * (1 + bool(embedding.context)), "rows"):
        vectors = in_id_order(job, machine, embedding.vectors)
        context = in_id_order(job, machine, embedding.context) if embedding.context else vectors
    job.discard(embedding.vectors, embedding.context)
    return Tables(vectors, context)


def _score(
    context: Context, tables: Tables, holdout: Holdout, pairs: tuple[Pairs, Pairs], k: int, seed: int
) -> dict[str, Any]:
    report = score_pairs(tables, holdout.train, *pairs) | score_rankings(context, tables, holdout, k, seed)
    return report | holdout.counts


def _mean(values: list[Any]) -> Any:
    """Of numbers, or of nests of them, over the runs that have each. Counts are rounded."""
    values = [value for value in values if value is not None]
    if not values:
        return None
    if isinstance(values[0], dict):
        return {name: _mean([value.get(name) for value in values]) for name in values[0]}
    mean = sum(values) / len(values)
    return round(mean) if isinstance(values[0], int) else mean
