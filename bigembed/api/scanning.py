"""What the functions that only read a model share."""

from __future__ import annotations

import os
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import xxhash
from threadpoolctl import threadpool_limits

from bigembed import system
from bigembed.api.jobs import PathLike
from bigembed.api.model import Model
from bigembed.api.model_graph import graph_of
from bigembed.api.options import refuse_rest
from bigembed.errors import InputError, OptionError
from bigembed.output.placing import check_suffix
from bigembed.readers.objects import library
from bigembed.readers.open import fingerprint
from bigembed.readers.options import ReadOptions
from bigembed.readers.tables import frame_rows, read_rows
from bigembed.runtime.job import working_memory
from bigembed.runtime.resources import Resources
from bigembed.runtime.session import make_executor
from bigembed.runtime.task import Context
from bigembed.store.graph import Graph
from bigembed.store.ids import Ids
from bigembed.store.model_store import Rows
from bigembed.store.selection import side_number
from bigembed.units import spans

if TYPE_CHECKING:
    import pyarrow as pa

ENDS = ("source", "target")
_LOCAL = ("memory", "workers", "work_dir", "checkpoint_every", "overwrite", "quiet")
_PAIR_BYTES = 256  # of a pair of ids that is being looked up, beside their text


def local_resources(options: dict[str, Any]) -> Resources:
    """The last of `options`: any that is not about this machine is refused."""
    resources = Resources(**{name: options.pop(name) for name in _LOCAL if name in options})
    refuse_rest(options)
    return resources


@contextmanager
def scanning(resources: Resources, library_bytes: int = 0) -> Iterator[Context]:
    """The memory and threads for work that writes nothing, and so needs no job."""
    executor = make_executor(resources)
    system.return_large_blocks_at_once()
    with threadpool_limits(1):
        yield Context("", working_memory(executor, library_bytes), executor.threads)


def targets_of(model: Model) -> Rows:
    """The model's own score of a pair is the source's vector times the target's row of this."""
    return model.contents.vectors if model.contents.context is None else model.contents.context


def other_side_option(ids: Ids, side: str | None, option: str) -> int | None:
    """As `side_number`, whose errors speak of --side."""
    try:
        return side_number(ids, side)
    except OptionError as error:
        raise OptionError(str(error).replace("--side", option)) from None


def check_output(out: PathLike, suffixes: Sequence[str], model: Model) -> Path:
    path = Path(out).expanduser()
    check_suffix(path, suffixes)
    if model.path and path.exists() and path.samefile(model.path):
        raise OptionError(f"{path} is the model itself. Choose another output.")
    return path


def table_digest(table: PathLike | list[Any]) -> str:
    """Changes whenever a side file, or a list that stands for one, does."""
    if isinstance(table, list):
        return xxhash.xxh3_64_hexdigest(repr([list(map(str, row)) for row in table]).encode())
    marks = fingerprint(table, ReadOptions())
    return uuid.uuid4().hex if "standard input" in marks else "".join(marks.values())


def check_same_nodes(model: Model, graph: Graph) -> Graph:
    ours, theirs = model.contents.ids, graph.ids
    example = ""
    if (len(ours), ours.first_side) == (len(theirs), theirs.first_side):
        differing = (span for span in spans(len(ours), 2**18) if not ours.read(*span).equals(theirs.read(*span)))
        if (span := next(differing, None)) is None:
            return graph
        names = zip(theirs.read(*span).to_pylist(), ours.read(*span).to_pylist(), strict=True)
        example = next((f": it has {one!r} where the model has {other!r}" for one, other in names if one != other), "")
    raise InputError(
        f"the graph's {len(theirs):,} nodes are not the model's {len(ours):,}{example}. "
        "Give the graph that was embedded, and a model with all of its nodes."
    )


def matching_graph(model: Model, override: PathLike | None) -> Graph:
    """The model's graph, or the store `override`, in which each node has the rank that it has in the model."""
    graph = graph_of(model, override)
    return graph if graph is model.contents.graph else check_same_nodes(model, graph)


def find_pairs(
    ids: Ids, pairs: PathLike | Iterable[Any], encoding: str | None, memory: int, ends: Sequence[str] = ()
) -> Iterator[tuple[list[pa.Array], np.ndarray]]:
    """Batches of a file or a list of pairs: the two columns of ids, and their ranks (-1 if unknown) in rows of two.

    Columns that are named as `ends`, or else as the sides of a bipartite graph, are taken in that order.
    """
    import pyarrow as pa

    held: list[tuple[pa.Array, ...]] = []
    size = 0

    def looked_up() -> tuple[list[pa.Array], np.ndarray]:
        names = [pa.concat_arrays(column) for column in zip(*held, strict=True)]
        held.clear()
        return names, np.column_stack([ids.find(column, side) for side, column in enumerate(names)])

    # Each look-up is a pass over all ids, so batches are as large as they can be.
    for batch in read_side_table(pairs, ENDS, encoding, ends or ids.sides or ()):
        held.append(batch)
        size += _PAIR_BYTES * len(batch[0]) + 3 * sum(column.nbytes for column in batch)
        if size > memory:
            size = 0
            yield looked_up()
    if held:
        yield looked_up()


def as_rows(table: Any, roles: tuple[str, str], wanted: Sequence[str] = ()) -> PathLike | list[Any]:
    """A file stays a file. A data frame, a NetworkX graph or any other collection of pairs becomes a list."""
    if isinstance(table, str | os.PathLike):
        return table
    if library(table) in ("pandas", "polars", "pyarrow") and len(getattr(table, "shape", ())) == 2:
        return frame_rows(table, roles, wanted)
    if library(table) == "networkx" and hasattr(table, "edges"):
        return list(table.edges())
    if not isinstance(table, Iterable):
        raise InputError(f"{table!r:.80} holds no pairs. Give a file, or pairs of a {roles[0]} and a {roles[1]}.")
    return list(table)


def read_side_table(
    table: PathLike | Iterable[Any], roles: tuple[str, str], encoding: str | None, wanted: Sequence[str] = ()
) -> Iterator[tuple[pa.Array, ...]]:
    """Two columns of text, in batches, from a file or from pairs of Python objects."""
    import pyarrow as pa

    if not isinstance(rows := as_rows(table, roles, wanted), list):
        yield from read_rows(rows, roles, encoding, wanted)
        return
    for row in rows:
        if isinstance(row, str) or not hasattr(row, "__len__") or len(row) != 2:
            raise InputError(f"{row!r} is not a pair. Give a file, or pairs of a {roles[0]} and a {roles[1]}.")
    if rows:
        yield tuple(pa.array(map(str, column), pa.large_string()) for column in zip(*rows, strict=True))
