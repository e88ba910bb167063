"""Edge lists in delimited text."""

from __future__ import annotations

import dataclasses
import functools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bigembed.errors import InputError
from bigembed.readers import names as naming
from bigembed.readers import values
from bigembed.readers.attributes import attribute_key, attribute_weights
from bigembed.readers.batches import drop_rows, table_source
from bigembed.readers.blocks import TextRange, block_size, cut, open_blocks
from bigembed.readers.columns import choose_columns
from bigembed.readers.formats import METIS
from bigembed.readers.layout import Layout, find_layout
from bigembed.readers.numbers import decimal_mark, is_number, read_weight
from bigembed.readers.options import ReadOptions
from bigembed.readers.rows import BadLines, Dialect, Rows, read_blocks, where
from bigembed.readers.sample import Sample, take_sample
from bigembed.readers.source import EdgeBatch, EdgeSource
from bigembed.readers.streams import Input

_KONECT = re.compile(rb"%\s*(sym|asym|bip)\s+([a-z]+)")
_NO_MARK = "\n"  # leaves every number with a mark to `read_weight`
_UNWEIGHTED = (b"unweighted", b"dynamic")


@dataclass
class TextPart:
    text: TextRange
    dialect: Dialect
    columns: list[int]  # source, target and, if there is one, weight
    width: int  # a line with more fields is bad
    skip_bad_lines: bool
    point: str | None = "."  # the decimal mark, if it is known
    attribute: str | None = None  # the weight's key, where the third column is NetworkX's attributes
    comments_above: int = 0

    def __post_init__(self) -> None:
        self.size, self.long, self.driver_only = self.text.size, self.text.long, bool(self.text.input.pipe)

    def read(self, memory: int, resume: Any = None) -> Iterator[EdgeBatch]:
        bad_lines = BadLines(self.skip_bad_lines)
        comments = 0 if resume else self.comments_above
        with open_blocks(self.text, block_size(memory), resume) as blocks:
            for rows in read_blocks(blocks, self.dialect, self.columns, memory):
                batch = self.batch(rows)
                if rows.faults:
                    messages = bad_lines.report(rows.faults, functools.partial(where, blocks, rows))
                    drop_rows(batch, rows.faults, messages)
                if comments:
                    batch.counts["comments"], comments = batch.counts.get("comments", 0) + comments, 0
                blocks.advance(rows.end)
                batch.consumed, batch.resume = blocks.progress()
                yield batch

    def batch(self, rows: Rows) -> EdgeBatch:
        if rows.widths.max(initial=0) > self.width:
            wide = np.flatnonzero(rows.widths > self.width).tolist()
            rows.blame({row: self._too_wide(rows.widths[row]) for row in wide})
        batch = EdgeBatch(self._ids(rows, 0), self._ids(rows, 1), counts=rows.counts)
        if len(self.columns) > 2:
            batch.weights = attribute_weights(rows, self.attribute) if self.attribute else None
            if batch.weights is None:
                point = self.point or (_NO_MARK if self.dialect.separator == ";" else ".")
                batch.weights = values.numbers(rows.data, rows.spans[2], point)
            for row in np.flatnonzero(~np.isfinite(batch.weights)).tolist():
                weight = read_weight(rows.text(2, row), self.point)
                if isinstance(weight, str):
                    rows.faults.setdefault(row, weight)
                else:
                    batch.weights[row] = weight
        return batch

    def _ids(self, rows: Rows, slot: int) -> Any:
        ids = values.integers(rows.data, rows.spans[slot])
        if ids is None:
            ids, faults = values.texts(rows.data, rows.spans[slot], self.dialect.escape)
            rows.blame(faults)
        return ids

    def _too_wide(self, width: int) -> str:
        remedy = "an id that holds the separator needs quotes"
        if self.dialect.separator == " ":
            remedy += ", and an adjacency list needs --format adjlist"
        return f"{width} fields where {self.width} are expected; {remedy}"


def open_delimited(input: Input, options: ReadOptions, known_names: Sequence[str] | None = None) -> EdgeSource:
    sample = take_sample(input, options.delimiter)
    layout = find_layout(input.name, sample, options.header, known_names, functools.partial(_is_header, options))
    table = layout.table
    description = {
        "format": "edges",
        "separator": layout.dialect.name,
        "notes": layout.notes,
        "header": None if table.names_are_hints else table.names,
    }
    if not layout.lines and sample.whole:
        return EdgeSource([], input.name, options.directed, False, None, description=description)
    _refuse_other_shapes(input, sample, layout, options)

    declared_weight = None
    if konect := next(filter(None, map(_KONECT.match, layout.comments[:1])), None):
        description["format"], declared_weight = "KONECT", konect[2] not in _UNWEIGHTED
        if konect[1] == b"bip" and options.bipartite is None:
            options = dataclasses.replace(options, bipartite=True)
    if not options.directed and any(re.match(rb"(?i)[#%]\s*(asym|directed)\b", c) for c in layout.comments):
        layout.notes.append("The file says that it is directed. To read it so, pass --directed.")

    attribute = None
    if len(table.values) == 3 and all(value[:1] in "{" for value in table.values[2]) and any(table.values[2]):
        attribute = attribute_key(input.name, table.values.pop(), options, layout.notes)
        options = dataclasses.replace(options, weight=None, min_weight=None)
    width = len(table.values) + any(line.fields[2:3] and line.fields[2][:1] == "{" for line in layout.lines)
    columns = choose_columns(table, options, declared_weight)
    if attribute:
        columns.weight, columns.description["weight"] = 2, attribute
    columns.notes[:0] = layout.notes

    point = "." if attribute or columns.weight is None else _point(layout, columns.weight, options)
    part = TextPart(TextRange(input), layout.dialect, columns.used, width, options.skip_bad_lines, point, attribute)
    # A range could start inside a quoted field of several lines.
    spans_lines = any("\n" in value or "\r" in value for line in layout.lines for value in line.fields)
    ranges = [TextRange(input, layout.start)] if spans_lines else cut(input, layout.start)
    parts = [dataclasses.replace(part, text=text) for text in ranges]
    parts[0].comments_above = len(layout.comments)
    return table_source(parts, input.name, columns, options, estimate_lines(input, sample, layout.start), description)


def _is_header(options: ReadOptions, fields: list[str]) -> bool:
    """It names the ends of an edge, or the columns that the user asked for."""
    wanted = [name for name in (options.source, options.target, options.weight_column) if name]
    wanted = [name for name in wanted if not name.isdecimal()]
    named = wanted and all(any(naming.same_name(name, field) for field in fields) for name in wanted)
    return bool(named and not fields[-1].startswith("{")) or bool(naming.ends(fields))


def _point(layout: Layout, column: int, options: ReadOptions) -> str | None:
    if options.decimal:
        return "," if options.decimal == "comma" else "."
    weights = layout.table.values[column]
    if mark := decimal_mark(weights):
        return mark
    # Semicolons are the separator where 1.500 may be 1500, and whole numbers beside it make that likely.
    doubtful = layout.dialect.separator == ";" and any(map(str.isdigit, weights))
    marks = set("".join(weights)) & set(".,")
    return "." if marks == {"."} and not doubtful else None


def estimate_lines(input: Input, sample: Sample, start: int) -> int:
    lines = len(sample.head[start:].splitlines())
    if sample.whole:
        return lines
    return int(lines * input.size * input.expansion / max(1, len(sample.head) - start))


def _refuse_other_shapes(input: Input, sample: Sample, layout: Layout, options: ReadOptions) -> None:
    """Tables of numbers that are not one edge to a line."""
    rows, names = [line.fields for line in layout.lines], layout.table.names
    if len(layout.table.values) < 2 and rows:
        raise InputError(
            f"{input.name}, line {sample.number(layout.lines[0])}: an edge needs a source and a target, but "
            "the lines have one field; name what separates them with --delimiter"
        )
    if options.format or options.source or options.target or not rows:
        return
    widths = {len(row) for row in rows}
    if (
        not names
        and all(value.isdecimal() and len(value) < 20 for row in rows for value in row)
        and 1 < len(rows[0]) < 5
    ):
        nodes, edges = map(int, rows[0][:2])
        listed = sample.whole and sum(map(len, rows[1:])) == 2 * edges
        if (listed and nodes == len(rows) - 1 and len(widths) > 2) or (
            input.suffix == ".graph" and (len(widths) > 2 or (listed and nodes == len(rows) - 1))
        ):
            raise InputError(f"{input.name} {METIS}")
        if sample.whole and edges == len(rows) - 1 > 5 and all(int(v) <= nodes for r in rows[1:] for v in r[:2]):
            layout.notes.append("The first line was taken as an edge; if it holds counts, pass --header.")
    usual = sum(len(row) == len(layout.table.values) for row in rows)
    if not names and len(widths) > 2 and usual < 0.8 * len(rows) and not options.skip_bad_lines:
        odd = next(line for line in layout.lines if len(line.fields) != len(layout.table.values))
        raise InputError(
            f"{input.name}, line {sample.number(odd)}: the lines have from {min(widths)} to {max(widths)} fields. "
            "For an adjacency list, pass --format adjlist; for an edge list, mend it or pass --format edges"
        )
    top, body = (names, rows) if names else (rows[0], rows[1:])
    labelled = len(top) > 3 and top[1:] == [row[0] for row in body if row]
    labelled &= bool(names) or (not is_number(top[0]) and all(is_number(cell) for row in body for cell in row[1:]))
    square = not names and sample.whole and widths == {len(rows)} and len(rows) > 3
    if labelled or (square and all(re.fullmatch(r"0[.0e+]*", row[n]) for n, row in enumerate(rows))):
        raise InputError(
            f"{input.name} looks like an adjacency matrix. Write one edge on each line, or in Python pass "
            "scipy.sparse.csr_array(matrix); if it is an edge list, pass --format edges"
        )
