"""The result of a job."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bigembed.errors import InputError, OptionError, UnknownIdError
from bigembed.output.placing import description_of
from bigembed.runtime.column import Column
from bigembed.runtime.session import job_folder
from bigembed.store.arrays import chunk_rows
from bigembed.store.model_store import Contents, Rows, read_model
from bigembed.store.selection import Selection, side_number, take_vectors

if TYPE_CHECKING:
    import dask.array
    import pandas as pd

Id = str | int


class Model:
    """Vectors in id order. Opening one reads nothing but its description.

    >>> import bigembed
    >>> model = bigembed.embed([(10, 2), (2, 7)], dim=4, quiet=True)
    >>> model.ids.tolist(), model[[7, 10]].shape, 3 in model
    (['2', '7', '10'], (2, 4), False)
    """

    def __init__(self, description: dict[str, Any], path: Path | None, contents: Contents | None = None) -> None:
        self.description, self.path = description, path
        self.run: dict[str, Any] = {}  # of the call that returned it: its output, and seconds by stage
        if contents is not None:
            self.contents = contents

    @cached_property
    def contents(self) -> Contents:
        assert self.path
        if self.path.is_dir():
            return read_model(self.path, self.description)
        from bigembed.output.exported import read_exported

        return read_exported(self.path, self.description)

    @property
    def info(self) -> dict[str, Any]:
        """The graph's size, how it was read, and the settings that were used."""
        return public(self.description)

    def ran(self, report: dict[str, Any]) -> Model:
        self.run = report
        return self

    @property
    def dim(self) -> int:
        return self.description["dim"]

    def __len__(self) -> int:
        return self.description["nodes"]

    def __repr__(self) -> str:
        return f"<bigembed.Model {self.description['method']}: {len(self):,} nodes × {self.dim}, {self._name}>"

    @property
    def _name(self) -> str:
        return str(self.path or "in memory")

    @cached_property
    def ids(self) -> np.ndarray:
        """All ids, as `str` objects."""
        return np.array(self.contents.ids.read().to_pylist(), object)

    @property
    def sides(self) -> np.ndarray | None:
        """The side of each node, on a bipartite graph."""
        names = self.description["sides"]
        return names and np.repeat(np.array(names, object), self.description["side_nodes"])

    @cached_property
    def vectors(self) -> np.ndarray:
        """All vectors, in memory. For a larger model, use `model[ids]` or `to_dask`."""
        return _owned(self.contents.vectors, 0, len(self))

    @cached_property
    def context(self) -> np.ndarray | None:
        """Each node's vector as a target, if the method has one."""
        return None if self.contents.context is None else _owned(self.contents.context, 0, len(self))

    def ranks(self, ids: Iterable[Id], side: str | int | None = None) -> np.ndarray:
        """The row of each id. On a bipartite graph, an id that both sides have needs `side`."""
        names, known = [str(name) for name in ids], self.contents.ids
        ranks = known.find(names, side_number(known, side))
        if len(unknown := np.flatnonzero(ranks < 0)):
            more = f" (nor {len(unknown) - 1:,} more of those asked for)" if len(unknown) > 1 else ""
            raise UnknownIdError(
                f"the model has no node {names[unknown[0]]!r}{more}. Ids are matched exactly, as text."
            )
        if known.sides and side is None:
            twice = np.flatnonzero((ranks < known.first_side) & (known.find(names, 1) >= 0))
            if len(twice):
                raise OptionError(
                    f"{names[twice[0]]!r} is on both sides, {known.sides[0]} and {known.sides[1]}. Say which side."
                )
        return ranks

    def get(self, ids: Id | Iterable[Id], side: str | int | None = None) -> np.ndarray:
        """The vector of one id, or a row for each of many."""
        if isinstance(ids, str) or not isinstance(ids, Iterable):
            return self.get([ids], side)[0]
        return take_vectors(self.contents.vectors, self.ranks(ids, side))

    def __getitem__(self, ids: Id | Iterable[Id]) -> np.ndarray:
        return self.get(ids)

    def __contains__(self, name: object) -> bool:
        return bool(self.contents.ids.find([str(name)])[0] >= 0)

    def __iter__(self) -> Iterator[str]:
        selection = Selection(self.contents.ids, self.contents.vectors)
        return (name for span in selection.spans() for name in selection.read_ids(*span).to_pylist())

    def to_pandas(self) -> pd.DataFrame:
        """One row for each node and one column for each dimension, indexed by id (and side)."""
        import pandas as pd

        index = pd.Index(self.ids, name="id")
        if self.sides is not None:
            index = pd.MultiIndex.from_arrays([self.sides, self.ids], names=["side", "id"])
        return pd.DataFrame(self.vectors, index)

    def to_dask(self) -> dask.array.Array:
        """The vectors, read a chunk at a time when they are needed."""
        import dask.array

        rows, chunks = self.contents.vectors, (chunk_rows(len(self), 4 * self.dim), self.dim)
        blank = dask.array.empty((len(self), self.dim), chunks=chunks, dtype=np.float32)
        return dask.array.map_blocks(_read_block, _Opaque(rows), chunks=blank.chunks, meta=np.empty((0, 0), np.float32))

    def neighbors(self, ids: Id | Iterable[Id], k: int = 10, **options: Any) -> dict[str, list[dict[str, Any]]]:
        """The `k` nearest nodes to each id, by cosine. See `bigembed.neighbors`."""
        from bigembed.api.search import neighbors

        return neighbors(self, ids, k=k, **options)

    def export(self, out: str | os.PathLike[str], **options: Any) -> dict[str, Any]:
        """Write the vectors to a file. See `bigembed.export`."""
        from bigembed.api.exporting import export

        return export(self, out, **options)


class _Opaque:
    """Keeps Dask from looking inside."""

    def __init__(self, rows: Any) -> None:
        self.rows = rows


def _read_block(source: _Opaque, block_info: Any = None) -> np.ndarray:
    return _owned(source.rows, *block_info[None]["array-location"][0])


def _owned(rows: Rows, start: int, stop: int) -> np.ndarray:
    """Rows that the caller may change without changing the model."""
    shared = rows.shared(start, stop) if isinstance(rows, Column) else None
    return rows.read(start, stop) if shared is None else shared.copy()


def public(description: dict[str, Any]) -> dict[str, Any]:
    hidden = ("identity", "longest_rows", "losses")
    return {"finished": True} | {name: value for name, value in description.items() if name not in hidden}


def not_ours(path: Path) -> InputError:
    if job_folder(path.absolute()).is_dir():
        return InputError(f"{path} is not finished. Run the command that began it again, to go on.")
    if not path.exists():
        return InputError(f"{path} does not exist. Check the path.")
    return InputError(f"{path} was not written by bigembed. Give the output of `bigembed embed` or `bigembed import`.")


def open_model(path: Model | str | os.PathLike[str]) -> Model:
    """Reopen a model, or a file of vectors that bigembed wrote."""
    if isinstance(path, Model):
        return path
    path = Path(path).expanduser()
    description = description_of(path)
    if description is None:
        raise not_ours(path)
    if description["kind"] != "model":
        raise InputError(f"{path} holds no vectors (its kind is {description['kind']}). Run `bigembed embed` first.")
    return Model(description, path.absolute())


open = open_model
