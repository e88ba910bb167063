"""`export`."""

import dataclasses
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from bigembed.api.inputs import digest
from bigembed.api.jobs import PathLike, run_report
from bigembed.api.model import Id, Model, open_model
from bigembed.api.options import refuse_rest
from bigembed.errors import InputError, OptionError, UnknownIdError
from bigembed.output.placing import check_suffix, is_finished
from bigembed.output.publish import MODEL_SUFFIXES, is_store, publish_model
from bigembed.runtime.column import Column
from bigembed.runtime.resources import Resources
from bigembed.runtime.session import open_job
from bigembed.store.ids import Ids
from bigembed.store.selection import side_number


def export(
    model: Model | PathLike,
    out: PathLike,
    nodes: PathLike | Iterable[Id] | None = None,
    side: str | None = None,
    context: bool = False,
    encoding: str | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Write a model's vectors, in id order, in the format that `out` ends in.

    `nodes` is a file of ids, or the ids themselves; `side` picks one side of a bipartite graph; `context` writes
    the second table. A `.zarr` output is a copy of the whole model. `options` are the resource options.
    """
    model, out, resources = open_model(model), Path(out).expanduser(), Resources.take(options)
    refuse_rest(options)
    check_suffix(out, MODEL_SUFFIXES)
    contents = model.contents
    if is_store(out) and (nodes is not None or side is not None or context or not isinstance(contents.vectors, Column)):
        raise OptionError(f"{out} can only be a copy of a whole .zarr model. Write a file such as .parquet.")
    if model.path and out.exists() and out.samefile(model.path):
        raise OptionError(f"{out} is the model itself. Choose another output.")
    if context:
        if contents.context is None:
            raise OptionError("--context needs a .zarr model with a second table, such as one made with --order 2.")
        contents = dataclasses.replace(contents, vectors=contents.context)
    number = side_number(contents.ids, side)
    ranks = None if nodes is None else _ranks(contents.ids, nodes, number, encoding)
    chosen = {
        "nodes": None if ranks is None else xxhash.xxh3_64_hexdigest(ranks.data),
        "side": number,
        "context": context,
    }
    identity = {"command": "export", "model": {"vectors": model_digest(model)}, **chosen}
    job = None
    if not is_finished(out, identity, resources.overwrite):
        with (
            open_job(out, identity, resources) as job,
            job.stage("write", len(model if ranks is None else ranks), "rows"),
        ):
            publish_model(job, out, contents, model.description | {"identity": identity}, number, ranks)
    return open_model(out).info | run_report(out, job)


def model_digest(model: Model) -> str:
    """Changes whenever the model's ids or vectors do."""
    if model.path and model.path.is_file():
        return f"{model.path.stat().st_size}:{model.path.stat().st_mtime_ns}"
    return digest(model.contents.ids, model.contents.vectors)


def _ranks(ids: Ids, nodes: PathLike | Iterable[Id], side: int | None, encoding: str | None) -> np.ndarray:
    """Ascending and distinct. Without `side`, an id gives its node on each side that has it."""
    from bigembed.readers.tables import read_ids

    listed = isinstance(nodes, str | os.PathLike)
    batches: Iterable[Any] = read_ids(nodes, encoding) if listed else [[str(name) for name in nodes]]  # type: ignore[arg-type,union-attr]
    found = [np.empty(0, np.int64)]
    for names in batches:
        ranks = np.stack([ids.find(names, each) for each in ([0, 1] if ids.sides and side is None else [side])])
        if len(unknown := np.flatnonzero((ranks < 0).all(axis=0))):
            where = f"{nodes}: " if listed else ""
            raise UnknownIdError(f"{where}the model has no node {str(names[unknown[0]])!r}. Remove it from the list.")
        found.append(ranks[ranks >= 0])
    if not len(ranks := np.unique(np.concatenate(found))):
        raise InputError(f"{nodes if listed else 'nodes'} lists no id. Give one id on each line.")
    return ranks
