"""`neighbors` and `score`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bigembed.api.analysis_options import NeighborOptions
from bigembed.api.exporting import model_digest
from bigembed.api.inputs import digest
from bigembed.api.jobs import PathLike, run_report
from bigembed.api.model import Id, Model, open_model
from bigembed.api.scanning import (
    ENDS,
    as_rows,
    check_output,
    find_pairs,
    local_resources,
    matching_graph,
    other_side_option,
    scanning,
    table_digest,
    targets_of,
)
from bigembed.engine.nearest import Found, Search, inverse_lengths
from bigembed.errors import InputError, OptionError, ResourceError, UnknownIdError
from bigembed.output.placing import is_finished
from bigembed.output.tables import publish_table
from bigembed.readers.tables import read_ids
from bigembed.runtime.column import Column
from bigembed.runtime.job import Job
from bigembed.runtime.session import open_job
from bigembed.runtime.task import Context, Task
from bigembed.store.ids import Ids
from bigembed.store.selection import side_number, take_ids, take_vectors
from bigembed.units import spans

if TYPE_CHECKING:
    import pyarrow as pa

_RESULT_BYTES = 800  # of one result as Python objects, and as the text that is printed
_ROW_BYTES = 256  # of one result on its way to Parquet
_TASK_SCORES, _LEAST_TASK_SOURCES = 2**33, 4096


def neighbors(
    model: Model | PathLike,
    ids: Id | Iterable[Id] | None = None,
    k: int = 10,
    out: PathLike | None = None,
    nodes: PathLike | None = None,
    encoding: str | None = None,
    **options: Any,
) -> dict[str, Any]:
    """The exact `k` nearest nodes to each of `ids`, or of the ids in the file `nodes`, the nearest first.

    With `out`, a Parquet file, they go there, and with no ids every node is searched for; the same call resumes.
    `options` are `by`, `side`, `from_side`, `exclude_edges`, `graph`, `memory` and `workers`.

    >>> import bigembed, networkx
    >>> model = bigembed.embed(networkx.barbell_graph(5, 0), dim=8, quiet=True)
    >>> sorted(found["id"] for found in model.neighbors(0, k=3)["0"])
    ['1', '2', '3']
    """
    model, options = open_model(model), options | {"k": k}
    chosen, resources = NeighborOptions.take(options), local_resources(options)
    search, from_side = _search(model, chosen)
    ranks = _asked_for(model, ids, nodes, encoding, from_side)
    known = model.contents.ids
    if out is not None:
        out = check_output(out, [".parquet"], model)
        inputs = {"model": model_digest(model), "graph": digest(search.known)}
        inputs["ids"] = "all" if ranks is None else digest(Column.of(ranks))
        identity = {"command": "neighbors", **chosen.as_dict(), "graph": None, "input": inputs}
        job = None
        if not is_finished(out, identity, resources.overwrite):
            with open_job(out, identity, resources) as job:
                sources = range(*known.side_ranks(from_side)) if ranks is None else ranks
                description = model.description | {"kind": "neighbour table", "identity": identity}
                _publish_neighbors(job, out, description, known, search, sources, chosen.k)
        return run_report(out, job)
    if ranks is None:
        raise OptionError("give some ids, or an output such as -o neighbors.parquet for those of every node.")
    report: dict[str, Any] = {name: [] for name in take_ids(known, ranks).to_pylist()}
    with scanning(resources) as context:
        _check_room(len(ranks) * min(chosen.k, len(model)), context)
        for found in search.run(context, ranks, chosen.k):
            columns = {"id": take_ids(known, found.nearest.values).to_pylist(), "score": found.scores.tolist()}
            if known.sides:
                columns["side"] = _sides(known, found.nearest.values).tolist()
            lists = [report[name] for name in take_ids(known, found.sources).to_pylist()]
            for owner, *values in zip(found.nearest.owners, *columns.values(), strict=True):
                lists[owner].append(dict(zip(columns, values, strict=True)))
    return report


def _search(model: Model, chosen: NeighborOptions) -> tuple[Search, int | None]:
    """And the side that is searched from."""
    ids, vectors = model.contents.ids, model.contents.vectors
    side, from_side = side_number(ids, chosen.side), other_side_option(ids, chosen.from_side, "--from-side")
    if chosen.graph is not None and not chosen.exclude_edges:
        raise OptionError("--graph is only read with --exclude-edges. Add that, or leave --graph out.")
    known = []
    if chosen.exclude_edges:
        if ids.sides and side is None:
            if from_side is None:
                raise OptionError(f"say what to recommend, with --side {ids.sides[1]} or --side {ids.sides[0]}.")
            side = 1 - from_side
        graph = matching_graph(model, chosen.graph)
        known = graph.both_ways if ids.sides else [graph.outgoing]
        if side is not None and from_side is None:
            from_side = 1 - side
    cosine = chosen.by == "cosine"
    return Search(vectors, vectors if cosine else targets_of(model), ids.side_ranks(side), cosine, known), from_side


def _asked_for(
    model: Model, ids: Id | Iterable[Id] | None, nodes: PathLike | None, encoding: str | None, side: int | None
) -> np.ndarray | None:
    if ids is None and nodes is None:
        return None
    names: list[Id] = [] if ids is None else [ids] if isinstance(ids, str) or not isinstance(ids, Iterable) else [*ids]
    if nodes is not None:
        names += [name for batch in read_ids(nodes, encoding) for name in batch.to_pylist()]
        if not names:
            raise InputError(f"{nodes} lists no id. Give one id on each line.")
    try:
        return model.ranks(dict.fromkeys(map(str, names)), side)
    except OptionError as error:
        raise OptionError(f"{str(error).removesuffix('.')}, with --from-side.") from None
    except UnknownIdError as error:
        raise UnknownIdError(str(error).replace("node", _kind_of_node(model, side), 1)) from None


def _kind_of_node(model: Model, side: int | None) -> str:
    """An id that one side lacks may well be on the other."""
    sides = model.contents.ids.sides
    return f"{sides[side]} node" if sides and side is not None else "node"


def _check_room(results: int, context: Context) -> None:
    if results * _RESULT_BYTES > context.memory:
        raise ResourceError(f"{results:,} results do not fit in memory. Write them to a file with -o FILE.parquet.")


def _sides(ids: Ids, ranks: np.ndarray) -> np.ndarray:
    return np.array(ids.sides, object)[(ranks >= ids.first_side).astype(np.int8)]


def _publish_neighbors(
    job: Job, out: Path, description: dict[str, Any], ids: Ids, search: Search, sources: range | np.ndarray, k: int
) -> None:
    targets = search.span[1] - search.span[0]
    if not len(sources):
        raise InputError("there is no id to search for. Give some, or none at all for every node.")
    usual = max(_LEAST_TASK_SOURCES, _TASK_SCORES // max(1, targets))
    size = job.step("size", lambda: min(usual, job.memory // (4 * _ROW_BYTES * min(k, len(ids)))))
    with job.stage("search", len(sources) * targets, "scores"):
        parts = job.run("search", (Task(_search_part, search, sources[a:b], k) for a, b in spans(len(sources), size)))
    batches = [batch for part in parts for batch in part]
    with job.stage("write", sum(len(scores) for _, scores in batches), "rows"):
        tables = (_neighbor_table(ids, ranks.read(), scores.read()) for ranks, scores in batches)
        publish_table(job, out, tables, description)


def _search_part(context: Context, search: Search, sources: range | np.ndarray, k: int) -> list[tuple[Column, Column]]:
    def stored(found: Found) -> tuple[Column, Column]:
        nearest = found.nearest
        rows = np.column_stack([found.sources[nearest.owners], nearest.values, nearest.places + 1]).astype(np.int32)
        return context.write(rows), context.write(found.scores)

    return [stored(found) for found in search.run(context, np.array(sources, np.int64), k)]


def _neighbor_table(ids: Ids, rows: np.ndarray, scores: np.ndarray) -> pa.Table:
    import pyarrow as pa

    columns = {}
    for ranks, name, side in ((rows[:, 0], "id", "side"), (rows[:, 1], "neighbor", "neighbor_side")):
        columns[name] = take_ids(ids, ranks).cast(pa.string())
        if ids.sides:
            columns[side] = pa.array(_sides(ids, ranks), pa.string())
    return pa.table(columns | {"rank": rows[:, 2], "score": scores})


def score(
    model: Model | PathLike,
    pairs: PathLike | Iterable[tuple[Id, Id]],
    out: PathLike | None = None,
    skip_unknown: bool = False,
    encoding: str | None = None,
    **options: Any,
) -> list[dict[str, Any]] | dict[str, Any]:
    """The model's own `score` and the `cosine` of each pair, in order: as a list, or in the Parquet file `out`.

    The own score is the dot product, of source and context where the model has two tables. `pairs` is a file,
    a data frame or a list.

    >>> import bigembed
    >>> model = bigembed.embed([("a", "b"), ("b", "c")], dim=8, quiet=True)
    >>> round(bigembed.score(model, [("a", "a")])[0]["cosine"], 4)
    1.0
    """
    model, resources = open_model(model), local_resources(options)
    pairs = as_rows(pairs, ENDS, model.contents.ids.sides or ())
    if out is None:
        rows: list[dict[str, Any]] = []
        with scanning(resources) as context:
            for table in _scored(model, pairs, skip_unknown, encoding, context.memory // 2):
                _check_room(2 * (len(rows) + len(table)), context)
                rows += table.to_pylist()
        return rows
    out = check_output(out, [".parquet"], model)
    inputs = {"model": model_digest(model), "pairs": table_digest(pairs)}
    identity, job = {"command": "score", "input": inputs, "skip_unknown": skip_unknown}, None
    if not is_finished(out, identity, resources.overwrite):
        with open_job(out, identity, resources) as job, job.stage("score", None, "pairs"):
            tables = _scored(model, pairs, skip_unknown, encoding, job.memory)
            publish_table(job, out, tables, model.description | {"kind": "score table", "identity": identity})
    return run_report(out, job)


def _scored(model: Model, pairs: Any, skip_unknown: bool, encoding: str | None, memory: int) -> Iterator[pa.Table]:
    import pyarrow as pa

    vectors, targets, count = model.contents.vectors, targets_of(model), 0
    for names, ranks in find_pairs(model.contents.ids, pairs, encoding, memory // 2):
        if len(unknown := np.argwhere(ranks < 0)) and not skip_unknown:
            row, end = unknown[0].tolist()
            place = "" if isinstance(pairs, list) else f"{pairs}, "
            heading = place and not count and (ranks[0] < 0).all()
            remedy = "If this is a header, name its columns source and target" if heading else "Correct it"
            raise UnknownIdError(
                f"{place}pair {count + row + 1:,}: the model has no {_kind_of_node(model, end)} "
                f"{names[end][row].as_py()!r}. {remedy}, or leave such pairs without a score with --skip-unknown."
            )
        missing, count = (ranks < 0).any(axis=1), count + len(ranks)
        scores = np.zeros((2, len(ranks)), np.float32)
        for start, stop in spans(len(ranks), memory // (32 * model.dim)):
            ends = ranks[start:stop].clip(0).T
            source, target = take_vectors(vectors, ends.ravel()).reshape(2, stop - start, -1)
            scores[:, start:stop] = np.vecdot(source, target)
            scores[1, start:stop] *= inverse_lengths(source) * inverse_lengths(target)
            if targets is not vectors:
                scores[0, start:stop] = np.vecdot(source, take_vectors(targets, ends[1]))
        columns = [*(name.cast(pa.string()) for name in names), *(pa.array(each, mask=missing) for each in scores)]
        yield pa.table(columns, ["source", "target", "score", "cosine"])
    if not count:
        raise InputError("there is no pair to score. Each line needs a source and a target.")
