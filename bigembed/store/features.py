"""Node features, or any other matrix of rows, as named columns.

Dense rows are `values` alone. Sparse ones are CSR: `offsets`, `places` and `values`, with their `width`.
Either may have `names`, the JSON list of a table's headings.
"""

from __future__ import annotations

import itertools
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bigembed.runtime.column import Column
from bigembed.runtime.task import Context
from bigembed.units import MIB, spans

Matrix = Any  # float32 rows: a NumPy array or a SciPy `csr_array`

_RUN_BYTES = 2 * MIB


def is_dense(rows: Matrix) -> bool:
    return isinstance(rows, np.ndarray)


def bytes_of(rows: Matrix) -> int:
    return rows.nbytes if is_dense(rows) else 8 * (rows.nnz + rows.shape[0])


def stack(parts: Sequence[Matrix]) -> Matrix:
    from scipy import sparse

    return np.concatenate(parts) if is_dense(parts[0]) else sparse.vstack(parts, format="csr")


def write_rows(context: Context, rows: Matrix, first_entry: int | None = None) -> dict[str, Column]:
    """With `first_entry`, sparse rows continue others that have so many entries. `rows` is given away."""
    if is_dense(rows):
        return {"values": context.write(rows, give=True)}
    offsets = rows.indptr.astype(np.int64)
    arrays = {"offsets": offsets, "places": rows.indices.astype(np.int32, copy=False), "values": rows.data}
    if first_entry is None:
        arrays["width"] = np.array([rows.shape[1]])
    else:
        arrays["offsets"] = offsets[1:] + first_entry
    return {name: context.write(array, give=True) for name, array in arrays.items()}


def write_names(context: Context, names: list[str]) -> dict[str, Column]:
    return {"names": context.write(np.frombuffer(json.dumps(names).encode(), np.uint8))}


@dataclass(frozen=True)
class Features:
    columns: dict[str, Column]

    def __len__(self) -> int:
        return len(self.columns["offsets"]) - 1 if self.sparse else len(self.columns["values"])

    @property
    def sparse(self) -> bool:
        return "offsets" in self.columns

    @cached_property
    def width(self) -> int:
        return int(self.columns["width"].read()[0]) if self.sparse else self.columns["values"].shape[1]

    @property
    def names(self) -> list[str] | None:
        return json.loads(self.columns["names"].read().tobytes()) if "names" in self.columns else None

    @property
    def nbytes(self) -> int:
        return sum(column.nbytes for column in self.columns.values())

    def runs(self, start: int, stop: int) -> list[tuple[int, int]]:
        """The range of rows, in pieces that are small to read."""
        return [(start + a, start + b) for a, b in spans(stop - start, _RUN_BYTES * len(self) // max(1, self.nbytes))]

    def read(self, start: int = 0, stop: int | None = None) -> Matrix:
        """Never write to the result."""
        stop = len(self) if stop is None else stop
        if not self.sparse:
            return self.columns["values"].read(start, stop)
        from scipy import sparse

        offsets = self.columns["offsets"].read(start, stop + 1)
        values, places = (self.columns[name].read(int(offsets[0]), int(offsets[-1])) for name in ("values", "places"))
        return sparse.csr_array((values, places, (offsets - offsets[0]).astype(np.int32)), (stop - start, self.width))

    def take(self, context: Context, rows: np.ndarray) -> Matrix:
        """A copy of `rows`, which ascend, in at most one pass."""
        cuts = np.unique(rows.searchsorted([0, *(stop for _, stop in self.runs(0, len(self)))])).tolist()
        groups = [slice(*bounds) for bounds in itertools.pairwise(cuts)]

        def read(group: slice) -> Matrix:
            wanted = rows[group]
            return self.read(int(wanted[0]), int(wanted[-1]) + 1)[wanted - wanted[0]]

        if self.sparse:
            return stack(context.map(read, groups))
        out = np.empty((len(rows), self.width), np.float32)
        context.map(lambda group: np.copyto(out[group], read(group)), groups)
        return out
