"""The first lines of a text file, split by the separator that suits them best."""

from __future__ import annotations

import dataclasses
import re
from collections import Counter
from dataclasses import dataclass

from bigembed.errors import InputError
from bigembed.readers.blocks import too_long
from bigembed.readers.names import ends
from bigembed.readers.numbers import is_number
from bigembed.readers.rows import Dialect, Splitter, padded
from bigembed.readers.scan import LONGEST_LINE, QUOTE
from bigembed.readers.streams import HEAD_BYTES, Input

BOM = b"\xef\xbb\xbf"
_SAMPLE_ROWS, _TRIAL_ROWS = 1000, 100
MOST_TITLE_LINES = 20
_MOST_COLUMNS = 4096
_LONGEST_PREAMBLE = 16 * LONGEST_LINE
_SEPARATORS = ("\t", ";", "|", ",", "::", " ")  # in order of preference
_DATA_LINE = re.compile(rb"(?:^|[\r\n])[ \t]*[^\s#%]")


@dataclass
class Line:
    start: int
    text: bytes  # without its line end
    fields: list[str]  # up to the last that is not empty; only the first of a line that cannot be split

    @property
    def marked(self) -> bool:
        return self.text.removeprefix(BOM).lstrip()[:1] in (b"#", b"%")


@dataclass
class Sample:
    head: bytes
    whole: bool  # the head is all of the text
    dialect: Dialect
    lines: list[Line]  # without empty lines and plain comments; "#tag b" is still there

    def number(self, line: Line) -> int:
        return len(self.head[: line.start].splitlines()) + 1

    def split(self, text: bytes) -> list[str]:
        lines = split_text(text, self.dialect)
        return lines[0].fields if lines else []


def read_head(input: Input) -> tuple[bytes, bool]:
    """Whole lines from the top, past any comments; and whether that is all of the text."""
    size = HEAD_BYTES
    while len(head := input.head(size)) == size:
        lines = head[: max(head.rfind(b"\n"), head.rfind(b"\r", 0, -1)) + 1]
        if size - len(lines) > LONGEST_LINE:
            raise too_long(input.name, len(lines.splitlines()) + 1)
        first = _DATA_LINE.search(lines)
        if size >= _LONGEST_PREAMBLE or (first and len(lines[first.end() :].splitlines()) > 2):
            return lines, False
        size *= 4
    return head, True


def refuse_wide_text(input: Input, head: bytes) -> None:
    if head.startswith((b"\xff\xfe", b"\xfe\xff")) or head.count(0, 0, 256) > 2:
        raise InputError(
            f"{input.name} is not UTF-8 text. If it is text, name its encoding, as in --encoding utf-16; "
            "if not, name its format with --format"
        )


def split_text(text: bytes, dialect: Dialect, most: int = _SAMPLE_ROWS, whole: bool = True) -> list[Line]:
    counter = Splitter(dialect, [0], most)
    data = counter.prepare(padded(text))
    widest = int(counter.split(data, 0, len(text) + 1, whole).widths.max(initial=1))
    widest = min(max(widest, 1), _MOST_COLUMNS)
    splitter = Splitter(dialect, range(widest), min(most, max(25, 20 * most // widest)))
    rows = splitter.split(data, 0, len(text) + 1, whole)
    raw, escape = data.tobytes(), bytes([dialect.escape])

    def field(begin: int, end: int) -> str:
        value = raw[begin : max(end, ~end)]
        return (value.replace(escape + b'"', b'"') if end < 0 else value).decode(errors="replace")

    by_row = zip(rows.starts.tolist(), rows.widths.tolist(), rows.spans.swapaxes(0, 1).tolist(), strict=True)
    ends = [*rows.starts[1:].tolist(), rows.end]
    return [
        Line(start, text[start:end].splitlines()[0], [field(*span) for span in spans[: max(1, width)]])
        for (start, width, spans), end in zip(by_row, ends, strict=False)
    ]


def usual_width(lines: list[Line]) -> int:
    """Of equally usual widths, the first that comes with two or more fields."""
    counts = Counter(len(line.fields) for line in lines)
    return max(counts, key=lambda width: (width > 1, counts[width]), default=0)


def _holds_separator(line: Line, separator: str) -> bool:
    """Commas in prose and in numbers do not count, nor does anything within quotes or attributes."""
    stray = r"[;|,]|::" if separator == " " else r"[;|\t]|::|,(?! )"
    return any(
        re.search(stray, value) and f'"{value}'.encode() not in line.text
        for column, value in enumerate(line.fields)
        if not (value[:1] == "{" or (is_number(value) and (column > 1 or separator != " ")))
    )


def _tabs_are_blanks(rows: list[list[str]]) -> bool:
    """They line columns up, or take turns with blanks between numbers, or follow commas."""
    filled = {sum(map(bool, row)) for row in rows}
    words = [" ".join(row).split() for row in rows]
    # Lines with no tab above the first that has one may be a title, unless their words come again.
    first = next(index for index, row in enumerate(rows) if len(row) > 1)
    again = {word for line in words[:first] for word in line} & {word for line in words[first:] for word in line}
    unsplit = bool(again) or any(len(row) == 1 for row in rows[first:])
    gaps = [row for row in rows if len(row) > 2 and row[0] and not row[1]]
    return (
        bool(gaps and len(filled) == 1)
        or all(not row[0] for row in rows)
        or all(re.fullmatch(r"\d+( +[\d.]+)+|.*[,;]", row[0]) for row in rows)
        or (unsplit and len({len(line) for line in words}) == 1)
    )


def _best_separator(trials: dict[str, list[Line]]) -> str:
    """The one that splits most lines, into fields that hold no other, and into equally many."""
    fits: dict[str, tuple[float, ...]] = {}
    for separator, lines in trials.items():
        lines = [line for line in lines if not line.marked] or lines
        if header := next((n for n, line in enumerate(lines[:MOST_TITLE_LINES]) if ends(line.fields)), 0):
            lines = lines[header:]
        rows = [line.fields for line in lines]
        split = [line for line in lines if len(line.fields) > 1]
        if not split or 2 * len(split) < len(lines) or (separator == "\t" and _tabs_are_blanks(rows)):
            continue
        clean = separator == "\t" or 2 * sum(_holds_separator(line, separator) for line in split) < len(split)
        alike = sum(len(row) == usual_width(lines) for row in rows) / len(lines)
        # Ids may hold blanks, so blanks come last; unless they show every other separator to be inside a value.
        rank = 2 if separator == "\t" else 1
        if separator == " ":
            in_numbers = not any(_holds_separator(line, " ") or re.search(rb"[;|]", line.text) for line in lines)
            shared = {row[0] for row in rows} & {line.fields[1] for line in split}
            in_ids = any(re.search(r"\w([,;|]|::)\w", value) for value in shared)
            rank = int(alike == 1 and (in_numbers or in_ids))
            clean, alike = clean or bool(rank), alike + 0.01
        fits[separator] = (bool(ends(rows[0])), clean, rank, alike, usual_width(lines) * (separator != " "))
    return max(fits, key=lambda separator: fits[separator], default=" ")


def take_sample(input: Input, delimiter: str | None) -> Sample:
    head, whole = read_head(input)
    refuse_wide_text(input, head)
    # Spark writes a quote within quotes as \" where others double it.
    escape = ord("\\") if re.search(rb'(^|[\n,;\t|])"[^"\r\n]*\\"[^",;\t|\r\n]', head) else QUOTE
    if declared := re.match(rb'(?:\xef\xbb\xbf)?"?sep=([^\r\n"])"?[\r\n]', head):  # for Excel
        delimiter = delimiter or declared[1].decode(errors="replace")
    if delimiter is None:
        trials = {
            separator: split_text(head, Dialect(separator, escape, 1), _TRIAL_ROWS, whole)
            for separator in _SEPARATORS
            if separator == " " or separator.encode() in head
        }
        delimiter = _best_separator(trials)
    dialect = Dialect(delimiter, escape, marked_width=1)
    lines = split_text(head, dialect, whole=whole)
    return Sample(head, whole, dialect, lines[1:] if declared else lines)


def resplit(sample: Sample, separator: str) -> Sample:
    dialect = dataclasses.replace(sample.dialect, separator=separator)
    return Sample(sample.head, sample.whole, dialect, split_text(sample.head, dialect, whole=sample.whole))
