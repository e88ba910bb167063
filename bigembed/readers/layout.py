"""Where a text file's data starts, what its columns are called, and which of its lines are comments."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Sequence
from dataclasses import dataclass

from bigembed.readers import names as naming
from bigembed.readers.columns import Table
from bigembed.readers.header import SureHeader, count_titles, has_header, names_columns
from bigembed.readers.numbers import is_number
from bigembed.readers.rows import Dialect
from bigembed.readers.sample import BOM, Line, Sample, usual_width

_MARKED_ID = re.compile(r"[#%]\w")
_SPREADSHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?])")
_UNIT = re.compile(r"-*|\(.*\)|\[.*\]")


@dataclass
class Layout:
    table: Table
    dialect: Dialect
    start: int  # of the data
    comments: list[bytes]  # those above `start`
    lines: list[Line]  # the first lines of data
    notes: list[str]


def find_layout(
    name: str,
    sample: Sample,
    header: bool | None,
    known_names: Sequence[str] | None = None,
    is_sure: SureHeader = naming.ends,
) -> Layout:
    """`known_names` are the columns of an earlier part of the same input."""
    marked_ids = _has_marked_ids(sample)
    lines = [line for line in sample.lines if not line.marked]
    if marked_ids:
        width = usual_width(sample.lines)
        lines = [line for line in sample.lines if not line.marked or len(line.fields) >= width]
        while lines and lines[0].marked and _is_remark(sample, lines):
            lines = lines[1:]
    titles = count_titles(sample, lines, header, is_sure)
    notes = [f"Line {sample.number(line)} was taken as a title." for line in lines[:titles]]
    if not (lines := lines[titles:]):
        return Layout(Table(name, None, []), sample.dialect, len(sample.head), [], [], notes)

    first, names = lines[0], None
    comments = [line.strip() for line in sample.head[: first.start].removeprefix(BOM).splitlines()]
    comments = [line for line in comments if line[:1] in (b"#", b"%")]
    hint = _uncommented(sample, comments[-1], len(first.fields)) if comments else []
    if header is None or (header and known_names and not set(known_names) & set(first.fields)):
        header = first.fields == known_names or has_header(name, sample, lines, is_sure, notes)
    elif header and len(hint) == len(first.fields) and any(map(is_number, first.fields[:2])):
        header, names = False, hint  # the header that was announced is the comment
    start = first.start
    if header:
        names, lines, start = list(first.fields), lines[1:], _end_of(sample, first, lines[1:])
        if len(lines) > 1 and all(map(_UNIT.fullmatch, lines[0].fields)) and is_number(lines[1].fields[-1]):
            notes.append(f"Line {sample.number(lines[0])} was taken as the columns' units.")
            lines, start = lines[1:], lines[1].start
        if _has_row_names(lines, len(names)):
            names.insert(0, "")

    width, hinted = len(names) if names else _data_width(sample, lines), False
    if names is None and known_names and len(known_names) == width:
        names = list(known_names)
    elif names is None and len(hint) == width and (is_sure(hint) or names_columns(hint, lines)):
        names, hinted = hint, True
    values = [[line.fields[n] if n < len(line.fields) else "" for line in lines] for n in range(width)]
    keeps_marked = marked_ids or (width > 1 and _may_have_marked_ids(sample, lines))
    notes += _marked_notes(sample, start, width, keeps_marked)
    # A header of single letters could come again as an edge.
    repeatable = header and any(len(name) > 1 and not name.isdigit() for name in first.fields)
    dialect = dataclasses.replace(
        sample.dialect,
        marked_width=min(width, usual_width(lines)) if keeps_marked else 0,
        header=first.text.removeprefix(BOM).lstrip(b" ") if repeatable else b"",
    )
    return Layout(Table(name, names, values, hinted), dialect, start, comments, lines, notes)


def _end_of(sample: Sample, header: Line, below: list[Line]) -> int:
    """Right after the header, so that comments under it are counted, unless its cells hold line breaks."""
    if any("\n" in name for name in header.fields):
        return below[0].start if below else len(sample.head)
    return header.start + len(header.text)


def _has_row_names(lines: list[Line], names: int) -> bool:
    """R leaves the column of row numbers out of the header."""
    return bool(lines) and all(
        len(line.fields) == names + 1
        and line.fields[0].isdigit()
        and (line.text[:1] == b'"' or (line.fields[0] == str(row) and not is_number(line.fields[2])))
        for row, line in enumerate(lines, 1)
    )


def _data_width(sample: Sample, lines: list[Line]) -> int:
    """Empty cells at the end of a line are still cells."""
    separator, widest = sample.dialect.separator.encode(), max(len(line.fields) for line in lines)
    if separator != b" " and all(line.text.count(separator) >= widest - 1 for line in lines):
        return widest
    return usual_width(lines)


def _uncommented(sample: Sample, comment: bytes, width: int) -> list[str]:
    """The names in a comment. A spreadsheet's column of row numbers may itself be called #."""
    text = comment.removeprefix(BOM).lstrip(b"#% ")
    readings = [sample.split(text), sample.split(text.strip()), text.decode(errors="replace").split()]
    return next((fields for fields in readings if len(fields) == width), [])


def _is_remark(sample: Sample, lines: list[Line]) -> bool:
    """Of the first line, in a file where lines that start with # may be edges."""
    fields = _uncommented(sample, lines[0].text, len(lines[0].fields))
    return " " in lines[0].fields[0] or names_columns(fields, lines[1:])


def _may_have_marked_ids(sample: Sample, lines: list[Line]) -> bool:
    """Between blanks, any comment of two words would look like an edge; and # starts no number."""
    numbers = bool(lines) and all(is_number(value) for line in lines for value in line.fields[:1])
    return sample.dialect.separator != " " and not numbers


def _has_marked_ids(sample: Sample) -> bool:
    """Whether ids such as hashtags show that a line that starts like one is an edge."""
    lines, width = sample.lines, usual_width(sample.lines)
    full = [line for line in lines if len(line.fields) == width > 1]
    if any(_MARKED_ID.match(line.fields[1]) or _SPREADSHEET_ERROR.fullmatch(line.fields[0]) for line in full):
        return True
    plain = [line for line in lines if not line.marked]
    marked = [line for line in full if line.marked and " " not in line.fields[0]]
    if not plain:
        return len(marked) == len(lines) > 2
    if not marked or not _may_have_marked_ids(sample, plain[1:] or plain):
        return False
    ids = {value for line in plain for value in line.fields[:2]}
    return len(marked) > 1 or marked[0].start > plain[0].start or marked[0].fields[1] in ids


def _marked_notes(sample: Sample, start: int, width: int, kept: bool) -> list[str]:
    for line in sample.lines:
        if line.marked and line.start >= start and len(line.fields) == width:
            place = f"Line {sample.number(line)} starts with {line.fields[0][:40]}"
            if kept:
                return [f"{place} and was taken as an edge; a comment needs a blank after its mark."]
            return [f"{place} and was taken as a comment; an id that starts so needs quotes."]
    return []
