"""Runs the tokeniser over blocks of text, and deals with the lines that are bad."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from bigembed.errors import InputError
from bigembed.readers.blocks import Blocks, too_long
from bigembed.readers.scan import PADDING, QUOTE, TOO_LONG, UNCLOSED, split_lines

_STAND_IN = b"\x1f"  # for a separator of several bytes
_MOST_ROWS = 2**18
_SHOWN_LINES = 5
_NAMES = {"\t": "tab", ",": "comma", ";": "semicolon", "|": "pipe", " ": "blanks"}


@dataclass(frozen=True)
class Dialect:
    separator: str  # a blank stands for any run of blanks and tabs
    escape: int = QUOTE  # what precedes a quote inside quotes
    marked_width: int = 0  # a line like "#tag,b" with this many fields is no comment; 0 if it always is
    header: bytes = b""  # left out wherever it comes again, as in files that were joined

    @property
    def name(self) -> str:
        return _NAMES.get(self.separator, self.separator)


@dataclass
class Rows:
    """Lines of a block. Valid until the next `Rows` is asked for."""

    data: np.ndarray
    spans: np.ndarray  # [wanted column, row] -> (begin, end) in `data`
    starts: np.ndarray
    widths: np.ndarray
    end: int
    counts: dict[str, int]
    faults: dict[int, str] = field(default_factory=dict)

    def text(self, slot: int, row: int) -> str:
        begin, end = self.spans[slot, row].tolist()
        return self.data[begin : max(end, ~end)].tobytes().decode(errors="replace")

    def blame(self, faults: dict[int, str]) -> None:
        """A row keeps the first fault that was found in it."""
        self.faults = faults | self.faults


class Splitter:
    """The tokeniser and its buffers, for some columns of one dialect."""

    def __init__(self, dialect: Dialect, columns: Sequence[int], capacity: int) -> None:
        self._dialect, self._separator = dialect, dialect.separator.encode()
        self._slots = np.full(max(columns) + 2, len(columns), np.int64)
        self._slots[list(columns)] = range(len(columns))
        self._header = np.frombuffer(bytearray(self._one_byte(dialect.header) + bytes(8)), np.uint8)
        self._spans = np.empty((len(columns) + 1, capacity, 2), np.int32)
        self._starts, self._widths = np.empty((2, capacity), np.int32)

    def _one_byte(self, text: bytes) -> bytes:
        if len(self._separator) == 1:
            return text
        return text.replace(self._separator, _STAND_IN.ljust(len(self._separator)))

    def prepare(self, data: np.ndarray) -> np.ndarray:
        if len(self._separator) == 1:
            return data
        return np.frombuffer(bytearray(self._one_byte(data.tobytes())), np.uint8)

    def split(self, data: np.ndarray, at: int, stop: int, final: bool) -> Rows:
        separator = ord(self._separator if len(self._separator) == 1 else _STAND_IN)
        rules = (separator, self._dialect.escape, self._dialect.marked_width, self._header)
        end, count, comments, headers = split_lines(
            data, at, stop, final, *rules, self._slots, self._spans, self._starts, self._widths
        )
        counts = {name: n for name, n in (("comments", comments), ("repeated_headers", headers)) if n}
        return Rows(data, self._spans[:-1, :count], self._starts[:count], self._widths[:count], end, counts)


def padded(text: bytes) -> np.ndarray:
    return np.frombuffer(bytearray(text + b"\n" * PADDING), np.uint8)


def read_blocks(blocks: Blocks, dialect: Dialect, columns: Sequence[int], memory: int) -> Iterator[Rows]:
    """The caller reports any faults, and then advances `blocks` to the rows' `end`."""
    capacity = min(_MOST_ROWS, memory // (64 * len(columns) + 64), len(blocks.data) // 2)
    splitter = Splitter(dialect, columns, max(1, capacity))
    while blocks.at < blocks.stop or blocks.fill():
        data = splitter.prepare(blocks.data)
        while blocks.at < blocks.stop:
            rows = splitter.split(data, blocks.at, blocks.stop, blocks.final)
            if rows.end == blocks.at:  # a quoted field goes on in the next block
                blocks.fill()
                break
            if rows.widths.min(initial=0) < 0:
                for row in np.flatnonzero(rows.widths == TOO_LONG):
                    raise too_long(blocks.text.input.name, blocks.line_number(int(rows.starts[row])))
                unclosed = np.flatnonzero(rows.widths == UNCLOSED).tolist()
                rows.faults = dict.fromkeys(unclosed, "a quote is not closed")
            yield rows


def where(blocks: Blocks, rows: Rows, row: int) -> str:
    start = int(rows.starts[row])
    return f"{blocks.text.input.name}, line {blocks.line_number(start)} ({blocks.line(start)!r})"


class BadLines:
    """Stops at the first bad line, or counts them all and words the first few."""

    def __init__(self, skip: bool) -> None:
        self._skip, self._shown = skip, 0

    def report(self, faults: dict[int, str], place: Callable[[int], str]) -> list[str]:
        shown = sorted(faults)[: _SHOWN_LINES - self._shown if self._skip else 1]
        messages = [f"{place(row)}: {faults[row]}" for row in shown]
        if messages and not self._skip:
            raise InputError(f"{messages[0]}. Mend it, or leave such lines out with --skip-bad-lines")
        self._shown += len(messages)
        return messages
