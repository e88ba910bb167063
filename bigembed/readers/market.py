"""Matrix Market coordinate files. Ids are the file's own row and column numbers, from 1."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from bigembed.errors import InputError
from bigembed.readers.batches import NumberedNodes, matrix_sides
from bigembed.readers.blocks import TextRange
from bigembed.readers.delimited import TextPart
from bigembed.readers.options import ReadOptions
from bigembed.readers.rows import Dialect, Rows
from bigembed.readers.sample import take_sample, usual_width
from bigembed.readers.source import EdgeBatch, EdgeSource
from bigembed.readers.streams import Input

_INDEX = re.compile(r"[0-9]{1,18}")


@dataclass
class _MarketPart(TextPart):
    """The file is not cut, so that its entries can be counted against the number that it declares."""

    shape: tuple[int, int] = (0, 0)
    entries: int = 0
    mirrored: bool = False

    def read(self, memory: int, resume: Any = None) -> Iterator[EdgeBatch]:
        seen = resume["entries"] if resume else 0
        for batch in super().read(memory // 2, resume):
            seen += len(batch.sources) + batch.counts.get("skipped_lines", 0)
            batch.resume["entries"] = seen
            if self.mirrored:
                back = batch.sources != batch.targets
                batch.sources, batch.targets = (
                    np.concatenate([batch.sources, batch.targets[back]]),
                    np.concatenate([batch.targets, batch.sources[back]]),
                )
                if batch.weights is not None:
                    batch.weights = np.concatenate([batch.weights, batch.weights[back]])
            yield batch
        if seen < self.entries and not self.skip_bad_lines:
            raise InputError(
                f"{self.text.input.name} is cut off: it declares {self.entries:,} entries and has {seen:,}. "
                "Fetch it again, or read what there is with --skip-bad-lines"
            )

    def batch(self, rows: Rows) -> EdgeBatch:
        batch = super().batch(rows)
        batch.sources, batch.targets = self._indices(rows, batch.sources, 0), self._indices(rows, batch.targets, 1)
        return batch

    def _indices(self, rows: Rows, ids: Any, axis: int) -> np.ndarray:
        if not isinstance(ids, np.ndarray):
            texts = (rows.text(axis, row) for row in range(len(ids)))
            ids = np.array([int(text) if _INDEX.fullmatch(text) else 0 for text in texts])
        if ids.min(initial=1) < 1 or ids.max(initial=1) > self.shape[axis]:
            outside = np.flatnonzero((ids < 1) | (ids > self.shape[axis])).tolist()
            kind = ("row", "column")[axis]
            rows.blame(dict.fromkeys(outside, f"the {kind} is not a number from 1 to {self.shape[axis]:,}"))
        return ids


def open_market(input: Input, options: ReadOptions) -> EdgeSource:
    sample = take_sample(input, " ")
    banner = sample.head.lstrip()[:200].lower().split(b"\n")[0]
    lines = [line for line in sample.lines if not line.marked]
    if b" array" in banner:
        raise InputError(
            f"{input.name} is a dense Matrix Market array. In Python, pass "
            "scipy.sparse.csr_array(scipy.io.mmread(path))"
        )
    if not lines or len(lines[0].fields) != 3 or not all(map(_INDEX.fullmatch, lines[0].fields)):
        raise InputError(
            f"{input.name} lacks Matrix Market's line of rows, columns and entries; "
            "to read it as a plain edge list, pass --format edges"
        )
    if options.weight is None and re.search(rb"complex|skew", banner):
        raise InputError(f"{input.name} has complex or negative weights; to ignore them, pass --weight none")
    rows, columns, entries = map(int, lines[0].fields)
    sides = matrix_sides(input.name, (rows, columns), options)
    width = max(2, usual_width(lines[1:]), 3 * bool(re.search(rb"real|integer|double", banner)))
    weighted = width > 2 and (options.weight_column is not None or (not options.weight and b"pattern" not in banner))
    notes = []
    if width > 2 and not weighted and options.weight is None:
        notes.append("Numeric columns not used: 3. To weigh by it, pass --weight 3.")
    symmetric = bool(re.search(rb"symmetric|hermitian", banner))
    part = _MarketPart(
        TextRange(input, lines[0].start + len(lines[0].text)),
        Dialect(" "),
        [0, 1, 2][: 2 + weighted],
        width,
        options.skip_bad_lines,
        comments_above=sample.number(lines[0]) - 1,
        shape=(rows, columns),
        entries=entries,
        mirrored=symmetric and bool(options.directed or sides),
    )
    nodes = NumberedNodes(1, rows, columns if sides else 0)
    description = {"format": "Matrix Market", "notes": notes}
    return EdgeSource([part, nodes], input.name, options.directed, weighted, sides, None, entries, description)
