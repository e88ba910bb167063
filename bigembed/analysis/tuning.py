"""`tune`: VERSE's supervised variant, which tries similarities and keeps the best."""

import dataclasses
from functools import partial
from typing import Any

import numpy as np

from bigembed.analysis import LIBRARY_BYTES
from bigembed.analysis.classification import labels_to_classify, score_classes
from bigembed.analysis.holdout import draw_pairs
from bigembed.analysis.labels import as_table
from bigembed.analysis.link_scores import Tables, separation
from bigembed.analysis.links import fit_tables, hold_out, refuse_init, scored_edges
from bigembed.api.analysis_options import ClassifyOptions, LinkOptions
from bigembed.api.embedding import Request, checked_forecast, make_model
from bigembed.api.jobs import PathLike, frozen_machine, made_already, run_report
from bigembed.api.model import Model, open_model
from bigembed.api.scanning import other_side_option, table_digest
from bigembed.engine.plan import Machine
from bigembed.errors import OptionError
from bigembed.methods.verse import Verse
from bigembed.runtime.job import Job
from bigembed.runtime.session import open_job
from bigembed.runtime.task import Context
from bigembed.store.graph import Graph
from bigembed.units import MIB

# The default comes first, and so wins a tie. Adjacency has no use for α.
_ALPHAS = {"ppr": (0.85, 0.45, 0.65, 0.95), "adjacency": (None,), "simrank": (0.85, 0.45, 0.65)}
_JUDGE_BYTES, _BYTES_PER_NUMBER = 256 * MIB, 64
_ORDERS = (1, 2)
_SEARCHED = ("similarity", "alpha", "order")


def tune(
    edges: Any,
    out: PathLike | None = None,
    labels: Any = None,
    train: float | None = None,
    label_side: str | None = None,
    label_column: str | None = None,
    **options: Any,
) -> Model:
    """Embed with each similarity, α and order, and then make the model with the best. The same call resumes.

    A trial is judged by Micro-F1 on `labels`, or without them by AUC on held-out edges; `train` is the share of
    either that is not held out. Takes the options of `embed`: a `similarity`, `alpha` or `order` among them is
    fixed, and not searched. `model.info["trials"]` is the table of trials, the best first.

    >>> import bigembed, networkx
    >>> model = bigembed.tune(networkx.karate_club_graph(), similarity="adjacency", dim=8, quiet=True)
    >>> sorted(trial["order"] for trial in model.info["trials"])
    [1, 2]
    """
    given, encoding = set(options), options.get("encoding")
    refuse_init(options)
    request = Request.of(edges, out, options.pop("method", None), options)
    if not isinstance(request.method, Verse) or request.method.name != "verse":
        raise OptionError(f"tune searches the settings of verse, not of {request.method.name}. Leave out --method.")
    if labels is None and (label_side, label_column) != (None, None):
        raise OptionError("--label-side and --label-column need --labels. Add that, or leave them out.")
    fixed = {name: getattr(request.method, name) if name in given else None for name in _SEARCHED}
    trials = _trials(**fixed)
    judging: Any = LinkOptions(train=train, validation=0)
    identity = request.identity | {"command": "tune", **fixed, "train": train, "label_side": label_side}
    if labels is not None:
        share, seed = ClassifyOptions.train if train is None else train, request.options.seed % 2**32
        judging = ClassifyOptions(train=share, seed=seed, side=label_side, label_column=label_column, encoding=encoding)
        labels = as_table(labels, judging)
        identity |= {"labels": {"contents": table_digest(labels)}, "label_column": label_column}
    job = None
    if request.out and made_already(request.out, request.given, identity, request.resources):
        model = open_model(request.out)
    else:
        with open_job(request.out, identity, request.resources) as job:
            machine = frozen_machine(job, request.resources, LIBRARY_BYTES)
            graph = request.given.load(job)
            job.step("plan", lambda: checked_forecast(job, machine, request, graph))
            table = job.step("trials", lambda: _search(job, machine, request, graph, trials, labels, judging))
            best = dataclasses.replace(request, method=_method(request, table[0]))
            model = make_model(job, machine, best, graph, {"identity": identity, "trials": table})
    model.run = run_report(request.out, job)
    return model


def _trials(similarity: str | None, alpha: float | None, order: int | None) -> list[dict[str, Any]]:
    trials = []
    for name in [similarity] if similarity else _ALPHAS:
        if name not in _ALPHAS:
            raise OptionError(f"tune takes --similarity {', '.join(_ALPHAS)}, or none to try them all.")
        alphas = _ALPHAS[name] if alpha is None or name == "adjacency" else (alpha,)
        orders = [order] if order else _ORDERS
        trials += [{"similarity": name, "alpha": each, "order": number} for each in alphas for number in orders]
    return trials


def _method(request: Request, trial: dict[str, Any]) -> Any:
    settings = {name: trial[name] for name in _SEARCHED if trial[name] is not None}
    return dataclasses.replace(request.method, **settings)


def _search(
    job: Job, machine: Machine, request: Request, graph: Graph, trials: list[dict[str, Any]], labels: Any, judging: Any
) -> list[dict[str, Any]]:
    """Every trial has the same split and the same seed."""
    options = request.options
    if labels is None:
        holdout = hold_out(job, graph, judging.shares(), options.seed)
        graph, (_, pairs) = holdout.train, draw_pairs(holdout, scored_edges(machine, options), options.seed)
        measure, scored = "auc", len(pairs.edges)

        def judge(context: Context, tables: Tables) -> dict[str, float]:
            return separation(pairs.truth, np.vecdot(*tables.ends(pairs)))
    else:
        other_side_option(graph.ids, judging.side, "--label-side")
        known, measure = labels_to_classify(graph.ids, labels, judging, options.dim, machine.memory), "micro_f1"
        scored = len(known.ranks)

        def judge(context: Context, tables: Tables) -> dict[str, float]:
            return score_classes(context, tables.sources, known, judging)

    def attempt(turn: int, trial: dict[str, Any]) -> dict[str, Any]:
        tables = fit_tables(job, machine, graph, _method(request, trial), options)
        # No more than judging takes, or the tables would be moved to disk only to be read back.
        job.reserve(min(job.memory, _JUDGE_BYTES + _BYTES_PER_NUMBER * scored * options.dim))
        with job.stage("trial", 1, "scored", (turn, len(trials))):
            scores = job.call_here("judge", judge, tables)
            job.advance(1)
        return trial | scores

    table = [job.step("trial", partial(attempt, turn, trial)) for turn, trial in enumerate(trials)]
    return sorted(table, key=lambda row: -row[measure])
