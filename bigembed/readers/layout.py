"""Tells a text file's title, header and comments from its data."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from bigembed.errors import InputError
from bigembed.readers import names as naming
from bigembed.readers.columns import Table
from bigembed.readers.numbers import is_missing, is_number
from bigembed.readers.rows import Dialect
from bigembed.readers.sample import BOM, MOST_TITLE_LINES, Line, Sample, usual_width

_SHAPE_EVIDENCE = 5  # rows that must agree before the mere shape of their ids counts


@dataclass
class Layout:
    table: Table
    dialect: Dialect
    start: int  # of the first line of data
    comments: list[bytes]  # those above `start`
    lines: list[Line]  # the first lines of data
    notes: list[str]


def find_layout(
    name: str,
    sample: Sample,
    header: bool | None,
    known_names: Sequence[str] | None = None,
    is_header: Callable[[list[str]], object] = naming.ends,
) -> Layout:
    """`known_names` are the columns of an earlier part of the same input. `is_header` knows sure headers."""
    marked_ids = _has_marked_ids(sample)
    lines = [line for line in sample.lines if marked_ids or not line.marked]
    if marked_ids and lines[0].marked and _names_columns(_uncommented(sample, lines[0].text), lines[1:]):
        lines = lines[1:]
    titles = _count_titles(sample, lines, header, is_header)
    notes = [f"Line {sample.number(line)} was taken as a title." for line in lines[:titles]]
    lines = lines[titles:]
    if not lines:
        return Layout(Table(name, None, []), sample.dialect, len(sample.head), [], [], notes)

    first, names = lines[0], None
    if header is None:
        header = first.fields == known_names or _is_header(name, sample, lines, is_header, notes)
    if header:
        names, lines = list(first.fields), lines[1:]
        if lines and all(len(line.fields) == len(names) + 1 for line in lines) and _has_row_names(lines):
            names.insert(0, "")
    start = first.start if not header else _end_of(sample, first, lines)
    comments = [line.strip() for line in sample.head[:start].removeprefix(BOM).splitlines()]
    comments = [line for line in comments if line[:1] in (b"#", b"%")]
    width = len(names) if names else _data_width(sample, lines)

    hinted = False
    if names is None and known_names and len(known_names) == width:
        names = list(known_names)
    elif names is None and comments:
        hint = _uncommented(sample, comments[-1])
        if len(hint) == width and _names_columns(hint, lines):
            names, hinted = hint, True
    values = [[line.fields[n] if n < len(line.fields) else "" for line in lines] for n in range(width)]
    text_ids = not all(is_number(value) for column in values[:1] for value in column)
    dialect = dataclasses.replace(
        sample.dialect,
        marked_width=min(width, usual_width(lines))
        if marked_ids or (text_ids and width > 1 and sample.dialect.separator != " ")
        else 0,
        header=first.text.removeprefix(BOM).lstrip(b" ") if header and _is_unlike_ids(first) else b"",
    )
    return Layout(Table(name, names, values, hinted), dialect, start, comments, lines, notes)


def _end_of(sample: Sample, header: Line, lines: list[Line]) -> int:
    """Where the data starts: right under the header, unless its cells hold line breaks."""
    if any("\n" in name for name in header.fields) or not sample.head.startswith(header.text, header.start):
        return lines[0].start if lines else len(sample.head)
    return header.start + len(header.text)


def _is_unlike_ids(header: Line) -> bool:
    return bool(naming.ends(header.fields)) or any(len(name) > 1 and not name.isdigit() for name in header.fields)


def _has_row_names(lines: list[Line]) -> bool:
    """R leaves the column of row names out of the header."""
    firsts = [line.fields[0] for line in lines]
    return len(set(firsts)) == len(firsts) and all(map(str.isdigit, firsts))


def _data_width(sample: Sample, lines: list[Line]) -> int:
    """Empty cells at the end of a line are still cells."""
    width, separator = usual_width(lines), sample.dialect.separator.encode()
    widest = max(len(line.fields) for line in lines)
    if separator != b" " and all(line.text.count(separator) >= widest - 1 for line in lines):
        return widest
    return width


def _uncommented(sample: Sample, comment: bytes) -> list[str]:
    text = comment.removeprefix(BOM).lstrip(b"#% \t")
    fields = sample.split(text)
    return fields if len(fields) > 1 else text.decode(errors="replace").split()


def _has_marked_ids(sample: Sample) -> bool:
    """Whether ids such as hashtags show that a line that starts like one is an edge."""
    lines = sample.lines
    if any(re.match(r"[#%]\w", value) for line in lines for value in line.fields[1:2]):
        return True
    widths = {len(line.fields) for line in lines}
    return len(lines) > 2 and all(line.marked for line in lines) and widths in ({2}, {3})


def _count_titles(
    sample: Sample, lines: list[Line], header: bool | None, is_header: Callable[[list[str]], object]
) -> int:
    width = usual_width(lines)

    def is_prose(index: int, above_header: bool) -> bool:
        line, below = lines[index], lines[index + 1 :]
        gap = sample.number(below[0]) > sample.number(line) + 1 and not _gaps_are_usual(sample, below)
        if above_header:
            return gap or len(line.fields) != len(lines[found].fields) or any(" " in v for v in line.fields)
        if len(line.fields) == width or all(map(is_number, line.fields)):
            return False
        numbers_below = all(is_number(row.fields[0]) for row in below[-3:] if row.fields)
        wordy = len(line.text.split()) > 1 or header
        return bool(gap or (numbers_below and not is_number("".join(line.fields[:1])) and wordy))

    top = lines[:MOST_TITLE_LINES]
    found = next((index for index, line in enumerate(top) if is_header(line.fields)), None)
    if found is not None and header is not False and all(is_prose(n, True) for n in range(found)):
        return found
    count = 0
    while count < min(len(top), len(lines) - 1) and (
        is_prose(count, False)
        or (len(lines[count].fields) < width and _names_columns(lines[count + 1].fields, lines[count + 2 :]))
    ):
        count += 1
    # With no header of its own, R's short first line is the header, not a title.
    return count - 1 if count and _names_columns(lines[count - 1].fields, lines[count:]) else count


def _gaps_are_usual(sample: Sample, lines: list[Line]) -> bool:
    lines = lines[-3:]
    return len(lines) > 1 and sample.number(lines[-1]) - sample.number(lines[0]) >= 2 * (len(lines) - 1)


def _shape(value: str) -> str:
    return re.sub(r"\d+|(?<![A-Za-z])[A-Za-z]$|(?<=[a-z])[A-Z]$", "0", value)


def _names_columns(fields: list[str], below: list[Line]) -> bool:
    """Whether the words are those of a header, and no ids like them follow: `node1 node2` may be an edge."""
    named = [name for name in fields if name]
    if naming.ends(fields):
        return True
    if not named or any(map(is_number, named)):
        return False
    twins = [fields[column] for column in naming.twins(fields) or ()]
    wordy = twins and all(len(name) > 2 or name in "uvij" for name in twins)
    if not wordy and sum(map(naming.is_heading, named)) < min(2, len(named)):
        return False
    shapes = {_shape(name) for name in named}
    return not any(_shape(v) in shapes for line in below if line.fields != fields for v in line.fields[:3])


def _is_header(
    name: str, sample: Sample, lines: list[Line], is_header: Callable[[list[str]], object], notes: list[str]
) -> bool:
    fields = lines[0].fields
    below = [line for line in lines[1:] if line.fields != fields]
    place, shown = f"line {sample.number(lines[0])}", " ".join(fields)[:60]
    recurs = bool({*fields[:2]} & {value for line in below for value in line.fields[:2] if value})
    if is_header(fields):
        if recurs and len(fields) == 2 and all(n.islower() and n.isalpha() for n in fields) and "source" not in fields:
            raise InputError(f"{name}, {place} ({shown}) may be a header or data; pass --header or --no-header")
        return True
    if _names_columns(fields, below):
        return True
    if len(fields) > 2 and not fields[0] and below and all(line.fields and line.fields[0] for line in below):
        return True  # above the index of a pandas frame
    if recurs or any(map(is_number, fields)) or not below:
        return False

    def stands_out(column: int) -> bool:
        values = [line.fields[column] for line in below if column < len(line.fields)]
        values = [value for value in values if not is_missing(value)]
        if not values or is_missing(fields[column]):
            return False
        if sum(map(is_number, values)) >= 0.9 * len(values):
            return True
        coded = len(values) >= _SHAPE_EVIDENCE and all(re.search(r"\d", value) for value in values)
        return coded and not re.search(r"\d", "".join(fields))

    if any(map(stands_out, range(len(fields)))):
        notes.append(f"{place.capitalize()} ({shown}) was taken as a header; if it is data, pass --no-header.")
        return True
    notes.append(f"{place.capitalize()} ({shown}) was taken as data; if it is a header, pass --header.")
    return False
