"""Side files, such as lists of ids, labels and pairs: read as tolerantly as edges, and as a stream."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from bigembed.errors import InputError, OptionError
from bigembed.readers import names as naming
from bigembed.readers import values
from bigembed.readers.blocks import TextRange, block_size, open_blocks
from bigembed.readers.columns import Table, choose_columns
from bigembed.readers.formats import detect, require_file
from bigembed.readers.layout import Layout, find_layout
from bigembed.readers.numbers import is_number
from bigembed.readers.objects import library, listed, sample_frame
from bigembed.readers.options import ReadOptions
from bigembed.readers.paths import expand
from bigembed.readers.rows import Rows, Splitter, read_blocks, where
from bigembed.readers.sample import Sample, resplit, take_sample, usual_width
from bigembed.readers.streams import Input, open_input
from bigembed.units import MIB

if TYPE_CHECKING:
    import pyarrow as pa

_MEMORY = 8 * MIB
_PARQUET_ROWS = 2**16
_NO_SEPARATOR = "\x1e"
_ROLE_WORDS = {
    "node": ("id", "node", "vertex", "name"),
    "label": ("label", "labels", "class", "category", "group", "community", "cluster", "target", "y", "type"),
}


def read_ids(path: str | os.PathLike[str], encoding: str | None = None) -> Iterator[pa.Array]:
    """The ids of a file, as batches of `large_string` in file order.

    The file has one id a line, which may hold blanks, or a column of ids: the one named so, or the first.
    """
    return (ids for (ids,) in read_rows(path, ["node"], encoding))


def read_rows(
    path: str | os.PathLike[str], roles: Sequence[str], encoding: str | None = None, wanted: Sequence[str] = ()
) -> Iterator[tuple[pa.Array, ...]]:
    """Batches of one `large_string` column for each role, in file order, from delimited text or Parquet.

    Roles are ("source", "target") for pairs, or "node" and then any others, such as ("node", "label").
    A column is found by its name or, failing that, by its place. With ("node", "label"), a line's further
    unnamed fields are further labels, each of which gives a row, and a node with no label gives none.
    `wanted` names or numbers the label's column, or those of the two ends in a file that has both.
    """
    for name in expand([path]):
        yield from read_input(open_input(name, ReadOptions(encoding=encoding).encoding), list(roles), wanted)


def read_input(input: Input, roles: list[str], wanted: Sequence[str] = ()) -> Iterator[tuple[pa.Array, ...]]:
    return (_read_parquet if detect(input) == "parquet" else _read_text)(input, roles, wanted)


def frame_rows(frame: Any, roles: Sequence[str], wanted: Sequence[str] = ()) -> list[tuple[Any, ...]]:
    """The values of a data frame's columns for `roles`, which are found as in a file."""
    if library(frame) == "pandas" and (any(frame.index.names) or frame.shape[1] < len(roles)):
        frame = frame.reset_index(allow_duplicates=True)
    columns = _choose(sample_frame(frame), list(roles), wanted)
    return list(zip(*(listed(frame, column, len(frame)) for column in columns), strict=True))


def _named(names: Sequence[str], role: str, taken: Sequence[int] = ()) -> int | None:
    """The column that is named for the role, or else one whose name ends that way, like `page_id`."""
    split = {column: naming.words(name) for column, name in enumerate(names) if column not in taken}
    for start in (0, -1):
        for word in _ROLE_WORDS.get(role, (role,)):
            for column, found in split.items():
                if found[start:] in ([word], [word, "id"], [word + "s"]):
                    return column
    return None


def _choose(table: Table, roles: list[str], wanted: Sequence[str]) -> list[int]:
    if len(table.values) < len(roles):
        raise InputError(f"{table.name} needs a column for each of: {', '.join(roles)}; {table.listing()}")
    if roles == ["source", "target"]:
        with suppress(OptionError):
            if wanted:
                return [table.find(name, "") for name in wanted]
        return choose_columns(table, ReadOptions(weight="none")).used
    names = table.names or []
    free = [column for column in range(len(table.values)) if not names or names[column]]
    free = free if len(free) >= len(roles) else list(range(len(table.values)))
    chosen = {"label": table.find(wanted[0], "--label-column")} if wanted else {}
    for role in reversed(roles):  # `group_id` is a label before it is an id
        if role not in chosen and (column := _named(names, role, list(chosen.values()))) is not None:
            chosen[role] = column
    for role in (role for role in roles if role not in chosen):
        rest = [column for column in free if column not in chosen.values()]
        if names and role != "node" and len(rest) > 1:
            remedy = "Choose one with --label-column" if role == "label" else "Rename one"
            raise InputError(f"{table.name} has no column named {role}; {table.listing()}. {remedy}")
        chosen[role] = rest[0]
    return [chosen[role] for role in roles]


def _read_parquet(input: Input, roles: list[str], wanted: Sequence[str]) -> Iterator[tuple[pa.Array, ...]]:
    import pyarrow as pa
    import pyarrow.compute as pc

    from bigembed.readers.columnar import parquet_pieces
    from bigembed.readers.typed import as_ids, as_text

    require_file(input, "Parquet")
    table, pieces = parquet_pieces(input)
    columns, first = _choose(table, roles, wanted), 1
    for piece in pieces:
        for arrays, _ in piece.read(columns, _PARQUET_ROWS, _MEMORY):
            labels = [arrays.pop()] if roles[-1] == "label" else []
            ids = [as_ids(array, input.name) for array in arrays]
            for row, fault in sorted(item for _, faults in ids for item in faults.items()):
                raise InputError(f"{input.name}, row {first + row}: {fault}")
            first += len(arrays[0])
            texts = [as_text(array, input.name) for array, _ in ids]
            if labels:
                if pa.types.is_nested(labels[0].type):
                    texts = [text.take(pc.list_parent_indices(labels[0])) for text in texts]
                    labels = [labels[0].flatten()]
                texts.append(as_text(labels[0], input.name))
                texts = [text.filter(pc.not_equal(texts[-1], "")) for text in texts]
            yield tuple(texts)


def _has_columns(sample: Sample) -> bool:
    """Whether a file of ids is a table. One id a line may hold blanks and commas."""
    lines = [line for line in sample.lines if not line.marked]
    if any(_is_id_heading(name) for line in lines[:3] if len(line.fields) > 1 for name in line.fields):
        return sample.dialect.separator != " " or len({len(line.fields) for line in lines}) == 1
    if sample.dialect.separator == " ":
        return all(is_number(value) for line in lines for value in line.fields)
    prose = sample.dialect.separator == "," and all(b", " in line.text for line in lines)
    return sample.dialect.separator == "\t" or (not prose and all(len(line.fields) > 1 for line in lines))


def _is_id_heading(name: str) -> bool:
    words = naming.words(name)
    return words in (["node"], ["nodes"], ["vertex"], ["name"], ["ids"]) or words[-1:] == ["id"]


def _has_names(fields: list[str], wanted: Sequence[str]) -> bool:
    named = (not is_number(name) and any(naming.same_name(name, field) for field in fields) for name in wanted)
    return bool(wanted) and all(named)


def _layout(input: Input, roles: list[str], wanted: Sequence[str]) -> Layout:
    sample = take_sample(input, None)
    if roles == ["source", "target"]:
        return find_layout(input.name, sample, None, is_sure=lambda row: naming.ends(row) or _has_names(row, wanted))
    if roles == ["node"] and not _has_columns(sample):
        sample = resplit(sample, _NO_SEPARATOR)

    top = [line for line in sample.lines if not line.marked][:2]

    def is_header(fields: list[str]) -> bool:
        named = sum(_named(fields, role) is not None for role in roles) == len(roles)
        usual = named and any(map(_is_id_heading, fields)) and not any(map(is_number, fields))
        series = len(fields) == 2 and not fields[0] and bool(top) and fields == top[0].fields  # as pandas saves one
        return usual or series or _has_names(fields, wanted)

    # In a single column, nothing but its name can show a header.
    told = usual_width(sample.lines) > 1 or any(is_header(line.fields) for line in top)
    return find_layout(input.name, sample, None if told else False, is_sure=is_header)


def _read_text(input: Input, roles: list[str], wanted: Sequence[str]) -> Iterator[tuple[pa.Array, ...]]:
    layout = _layout(input, roles, wanted)
    if not layout.lines:
        return
    columns, labelled = _choose(layout.table, roles, wanted), roles[-1] == "label"
    more_labels = labelled and not wanted and columns == [0, 1] and len(layout.table.names or ()) <= 2
    with open_blocks(TextRange(input, layout.start), block_size(_MEMORY)) as blocks:
        for rows in read_blocks(blocks, layout.dialect, columns, _MEMORY // (1 + 7 * more_labels)):
            spans: Any = rows.spans
            owners = np.arange(len(rows.starts))
            if labelled:
                labels = _all_labels(layout, rows, blocks.at) if more_labels else spans[-1:]
                owners, places = np.nonzero((labels[..., 0] != labels[..., 1]).T)
                spans = [*(column[owners] for column in spans[:-1]), labels[places, owners]]
            texts = []
            for column in spans:
                text, faults = values.texts(rows.data, column, layout.dialect.escape)
                rows.blame({int(owners[row]): fault for row, fault in faults.items()})
                texts.append(text)
            if rows.faults:
                raise InputError(f"{where(blocks, rows, min(rows.faults))}: {rows.faults[min(rows.faults)]}")
            blocks.advance(rows.end)
            if len(owners):
                yield tuple(texts)


def _all_labels(layout: Layout, rows: Rows, start: int) -> np.ndarray:
    """The same rows, split again into as many fields as the widest has."""
    widest = int(rows.widths.max(initial=0))
    if widest <= 2:
        return rows.spans[1:]
    splitter = Splitter(layout.dialect, range(1, widest), len(rows.starts))
    return splitter.split(rows.data, start, rows.end, True).spans
