"""Whether a line names columns, is a title, or is data."""

import re
from collections.abc import Callable

from bigembed.errors import InputError
from bigembed.readers import names as naming
from bigembed.readers.numbers import is_missing, is_number
from bigembed.readers.sample import MOST_TITLE_LINES, Line, Sample, usual_width

# Knows the lines that are headers whatever follows them.
SureHeader = Callable[[list[str]], object]
_SHAPE_EVIDENCE = 5  # rows that must agree before the mere shape of their ids counts


def _shape(value: str) -> str:
    return re.sub(r"\d+|(?<![A-Za-z])[A-Za-z]$|(?<=[a-z])[A-Z]$", "0", value)


def names_columns(fields: list[str], below: list[Line]) -> bool:
    """Whether the words are those of a header, and no ids like them follow: `node1 node2` may be an edge."""
    named = [name for name in fields if name]
    if naming.ends(fields):
        return True
    if len(named) < 2 or any(map(is_number, named)):
        return False
    twins = [fields[column] for column in naming.twins(fields) or ()]
    wordy = twins and all(len(name) > 2 or name in "uvij" for name in twins)
    if not wordy and sum(map(naming.is_heading, named)) < 2 and not any(map(naming.is_weight, named[2:])):
        return False
    shapes = {_shape(name) for name in named}
    ids = (value for line in below if line.fields != fields for value in line.fields[:3])
    return not any(_shape(value) in shapes for value in ids if not is_number(value))


def _stands_out(fields: list[str], below: list[Line]) -> bool:
    """Words above a column of numbers, or of codes such as P1234."""
    for column, name in enumerate(fields):
        values = [value for line in below for value in line.fields[column : column + 1] if not is_missing(value)]
        if not values or is_missing(name):
            continue
        shapes = {re.sub(r"\d+", "0", value) for value in values}
        coded = len(values) >= _SHAPE_EVIDENCE and len(shapes) == 1 and "0" in min(shapes)
        if sum(map(is_number, values)) >= 0.9 * len(values) or (coded and not re.search(r"\d", "".join(fields))):
            return not any(map(is_number, fields))
    return False


def has_header(name: str, sample: Sample, lines: list[Line], is_sure: SureHeader, notes: list[str]) -> bool:
    """Whether the first of `lines` is a header. What was only assumed goes to `notes`."""
    fields = lines[0].fields
    below = [line for line in lines[1:] if line.fields != fields]
    line = f"{sample.number(lines[0])} ({' '.join(fields)[:60]})"
    ids = {value for line in below for value in line.fields[:2] if value}
    recurs = bool(ids.intersection(fields[:2]))
    if is_sure(fields):
        plain_words = len(fields) == 2 and all(word.islower() and word.isalpha() for word in fields)
        if recurs and plain_words and naming.ends(fields) and "source" not in fields:
            raise InputError(f"{name}, line {line} may be a header or data; pass --header or --no-header")
        return True
    # pandas leaves the index unnamed, and numbers the columns that have no name.
    if len(fields) > 2 and not fields[0] and below and all(line.fields[:1] != [""] for line in below):
        return True
    counts_up = fields == [str(number) for number in range(len(fields))]
    named = names_columns(fields, below)
    stands_out = not recurs and _stands_out(fields, below)
    if named and (stands_out or len(fields) > 2):
        return True
    if named or stands_out or (counts_up and ids and not any(map(is_number, ids))):
        notes.append(f"Line {line} was taken as a header; if it is data, pass --no-header.")
        return True
    if below and not recurs and not any(map(is_number, fields)):
        notes.append(f"Line {line} was taken as data; if it is a header, pass --header.")
    return False


def _is_prose(fields: list[str]) -> bool:
    return any(" " in value or value.endswith(":") or not value for value in fields)


def count_titles(sample: Sample, lines: list[Line], header: bool | None, is_sure: SureHeader) -> int:
    """How many lines at the top are neither the header nor data."""
    width, top = usual_width(lines), lines[:MOST_TITLE_LINES]
    # A doubled line end, as Python's csv module writes on Windows, sets nothing apart.
    last = [sample.number(line) for line in lines[-3:]]
    spaced = len(lines) > 3 and last[2] - last[0] >= 4

    def stands_apart(index: int) -> bool:
        return not spaced and sample.number(lines[index + 1]) > sample.number(lines[index]) + 1

    def is_foreign(index: int) -> bool:
        fields, others = lines[index].fields, lines[:index] + lines[index + 1 :]
        return not any(is_number(value) or value in line.fields for value in fields for line in others)

    def is_title_above(index: int, names: list[str]) -> bool:
        fields = lines[index].fields
        if stands_apart(index) or len(fields) != len(names) or _is_prose(fields):
            return True
        return "source" in map(str.lower, names) and is_foreign(index)

    for found, line in enumerate(top if header is not False else []):
        if is_sure(line.fields):
            if all(is_title_above(index, line.fields) for index in range(found)):
                return found
            break
        titled = all(
            not is_number(above.fields[0])
            and (len(above.fields) != width or _is_prose(above.fields) or b", " in above.text)
            for above in top[:found]
        )
        if found and titled and len(line.fields) >= width:
            below = lines[found + 1 :]
            if names_columns(line.fields, below) or (stands_apart(found - 1) and _stands_out(line.fields, below)):
                return found

    def is_title(index: int) -> bool:
        fields, below = lines[index].fields, lines[index + 1 :]
        if len(fields) == width or is_number(fields[0]) or is_sure(fields):
            return False
        over_numbers = all(is_number(value) for line in below[-3:] for value in line.fields[:1])
        wordy = len(lines[index].text.split()) > 1 or bool(header)
        apart = any(map(stands_apart, range(index, min(index + 3, len(lines) - 1)))) if wordy else stands_apart(index)
        titled = (apart and is_foreign(index)) or (wordy and (over_numbers or stands_apart(index)))
        return titled and not names_columns(fields, below)

    return next((index for index in range(len(top) - 1) if not is_title(index)), max(0, len(top) - 1))
