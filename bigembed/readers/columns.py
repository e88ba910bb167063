"""Picks the source, target and weight among the columns of a file or a frame."""

from __future__ import annotations

import re
import shlex
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from bigembed.errors import InputError, OptionError
from bigembed.readers import names as naming
from bigembed.readers.numbers import is_missing, is_number, mostly_numbers
from bigembed.readers.options import ReadOptions

_AUTOMATIC_NAME = re.compile(r"(column_?|_c|f|V|X)?\d+")
_DATE = re.compile(r"\d{4}[-/.]\d\d?[-/.]\d\d?([T ].*)?|\d\d?[-/.]\d\d?[-/.]\d{2,4}( .*)?|\d\d?:\d\d(:.*)?")
_COMPACT_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])([0-2]\d|3[01])(\d{4}|\d{6})?")


@dataclass
class Table:
    """What the choice is made from."""

    name: str
    names: list[str] | None
    values: list[list[str]]  # the first values of each column, as text
    names_are_hints: bool = False  # they come from a comment

    @property
    def unnamed(self) -> bool:
        """Names such as `column_1` say no more than none."""
        return not self.names or self.names_are_hints or all(map(_AUTOMATIC_NAME.fullmatch, self.names))

    def label(self, column: int) -> str:
        return (self.names and self.names[column]) or str(column + 1)

    def listing(self) -> str:
        if not self.names:
            return f"its columns have no names, and are numbered from 1 to {len(self.values)}"
        return "its columns are " + ", ".join(map(self.label, range(min(30, len(self.values)))))

    def find(self, wanted: str, option: str) -> int:
        for same in (str.__eq__, naming.same_name):
            for column, name in enumerate(self.names or ()):
                if same(name, wanted):
                    return column
        if wanted.isdecimal() and 1 <= int(wanted) <= len(self.values):
            return int(wanted) - 1
        raise OptionError(f"{option}: {self.name} has no column {wanted!r}; {self.listing()}")


@dataclass
class Columns:
    source: int
    target: int
    weight: int | None
    description: dict[str, Any]
    notes: list[str] = field(default_factory=list)
    sides: list[str] = field(default_factory=lambda: ["source", "target"])  # if it is read as bipartite
    different_kinds: bool = False

    @property
    def used(self) -> list[int]:
        return [self.source, self.target] + ([] if self.weight is None else [self.weight])


def choose_columns(table: Table, options: ReadOptions, declared_weight: bool | None = None) -> Columns:
    """`declared_weight` is whether the format says that the third column holds weights."""
    if len(table.values) < 2:
        raise InputError(f"{table.name} has one column, but an edge needs a source and a target")
    weight = table.find(options.weight_column, "--weight") if options.weight_column else None
    named_weight = next((n for n, name in enumerate(table.names or ()) if naming.is_weight(name)), None)
    notes: list[str] = []
    source, target = _ends(table, options, {weight, named_weight}, notes)
    if named_weight in (source, target) and not (options.source and options.target):
        raise InputError(f"{table.name} lacks a column for the source or the target; {table.listing()}")
    if len({source, target, weight}) < 3:
        raise OptionError("--source, --target and --weight must be different columns")
    if options.weight is None:
        weight = named_weight if named_weight not in (source, target) else None
        if weight is None and table.unnamed and {source, target} == {0, 1} and len(table.values) > 2:
            third = len(table.values) == 3 and _third_is_weight(table, declared_weight)
            weight = 2 if declared_weight or third else None

    used = {"source": source, "target": target} | ({} if weight is None else {"weight": weight})
    columns = Columns(source, target, weight, {role: table.label(column) for role, column in used.items()}, notes)
    unused = {
        table.label(column): naming.is_time(table.label(column)) or _looks_like_time(values)
        for column, values in enumerate(table.values)
        if column not in used.values() and mostly_numbers(values) and not _numbers_rows(table, column)
    }
    if unused and options.weight != "none":
        example = min(reversed(unused), key=unused.__getitem__)  # the last that is not a time
        columns.notes.append(
            f"Numeric columns not used: {', '.join(list(unused)[:20])}. "
            f"To weigh by one, pass --weight {shlex.quote(example)}."
        )
    if (
        table.names
        and not all(map(_AUTOMATIC_NAME.fullmatch, table.names))
        and table.label(source) != table.label(target)
    ):
        columns.sides = [table.label(source), table.label(target)]
        columns.different_kinds = naming.different_kinds(*columns.sides)
    ids = table.values[source] + table.values[target]
    if _lists_more_ids(table, columns.used, set(ids)):
        columns.notes.append(
            "Further columns hold ids too, and were not used. If a line is a node and its neighbours, "
            "pass --format adjlist."
        )
    columns.notes += _id_notes(ids)
    return columns


def _lists_more_ids(table: Table, used: list[int], ids: set[str]) -> bool:
    """As an adjacency list does whose lines are all of one length. Numbers get a note of their own."""
    if table.names or used != [0, 1]:
        return False
    rest = [value for values in table.values[2:8] for value in values if value and not is_number(value)]
    return 2 * sum(value in ids for value in rest) > len(rest)


def _id_notes(values: list[str]) -> list[str]:
    """Ids are kept exactly, so point out those that were perhaps not meant so."""
    ids = [value for value in dict.fromkeys(values) if value]
    seen: dict[str, str] = {}
    for value in ids:
        key = re.sub(r"\.0*$", "", unicodedata.normalize("NFKC", value).casefold().strip())
        if seen.setdefault(key, value) != value:
            return [f"Ids are exact text, so {seen[key]!a} and {value!a} are different nodes."]
    odd = [value for value in ids if not re.fullmatch(r"-?\d+", value, re.ASCII)]
    as_numbers = all(re.fullmatch(r"\d+\.0+|[\d.]+[eE]\+\d+|\d{1,3}([,. \xa0]\d{3})+", value) for value in odd)
    if odd and (as_numbers or 3 * len(odd) < len(ids)):
        return [f"Ids are exact text, so {odd[0]!r} is a node of that name."]
    return []


def _numbers_rows(table: Table, column: int) -> bool:
    values = table.values[column]
    if not table.names or not naming.is_row_number(table.names[column]):
        return False
    counts_up = values in ([str(n + first) for n in range(len(values))] for first in (0, 1))
    return counts_up or naming.words(table.names[column]) != ["id"]


def _ends(table: Table, options: ReadOptions, weights: set[int | None], notes: list[str]) -> tuple[int, int]:
    source = table.find(options.source, "--source") if options.source else None
    target = table.find(options.target, "--target") if options.target else None
    names = table.names or []
    free = [
        column for column, values in enumerate(table.values) if column not in weights and (any(values) or not values)
    ]
    for is_other in (lambda n: _numbers_rows(table, n), lambda n: names and naming.is_time(names[n])):
        if len(rest := [column for column in free if not is_other(column)]) >= 2:
            free = rest
    named = naming.ends(names)
    if not named and (twins := naming.twins(names)):
        named = twins if twins[0] in free[:2] or naming.is_heading(names[twins[0]]) else None
    things = [column for column in free if names and naming.is_kind(names[column])]
    if not named and len(things) == 2:
        named = (things[0], things[1])
    order = [*(named or ()), *free, *range(len(table.values))]
    if source is None and target is None and not named:
        _refuse_unclear_ends(table, free)
        if not table.unnamed and any(not mostly_numbers(table.values[column]) for column in free[2:]):
            first, second = map(table.label, free[:2])
            notes.append(f"{first} and {second} were taken as the ends; for others, pass --source and --target.")
    if source is None:
        source = next(column for column in order if column != target)
    if target is None:
        target = next(column for column in [*(named or ())[1:], *order] if column != source)
    return source, target


def _refuse_unclear_ends(table: Table, free: Sequence[int]) -> None:
    """As in `a likes b`: the third column shares its text with one of the first two, and they share none."""
    if len(free) < 3 or mostly_numbers(table.values[free[2]]):
        return
    first, second, third = (set(filter(None, table.values[column])) for column in free[:3])
    for column, values in zip(free, (first, second), strict=False):
        if values & third and not first & second:
            raise InputError(
                f"{table.name}: it is not clear which columns hold the ends of an edge; name them, as in "
                f"--source {table.label(column)} --target {table.label(free[2])}"
            )


def _third_is_weight(table: Table, declared: bool | None) -> bool:
    values = [value for value in table.values[2] if not is_missing(value)]
    if declared is not None or (values and all(map(_DATE.fullmatch, values))):
        return bool(declared)
    if values and not mostly_numbers(values):
        return False
    if _looks_like_time(values) or (table.names and naming.is_time(table.names[2])):
        raise InputError(
            f"{table.name}: the third column looks like a time ({''.join(values[:1])}), not a weight. Pass "
            "--weight none to leave it out, --weight count to count repeats, or --weight 3 to weigh by it"
        )
    return any(table.values[2])


def _looks_like_time(values: list[str]) -> bool:
    """Years, dates such as 20240131, or seconds (or thousandths, millionths...) from 1980 to 2040."""
    values = [value for value in values if is_number(value) and value != "0"]
    plain = [float(value) for value in values if re.fullmatch(r"\d+(\.\d*)?([eE]\+?\d\d?)?", value)]
    return bool(values) and (
        all(map(_COMPACT_DATE.fullmatch, values))
        or all(re.fullmatch(r"19\d\d|20[0-3]\d", value) for value in values)
        or any(
            sum(3e8 * unit <= value <= 2.2e9 * unit for value in plain) >= 0.9 * len(values)
            for unit in (1, 1e3, 1e6, 1e9)
        )
    )
