"""Reads a range of text a block at a time, and knows its place in it."""

from __future__ import annotations

import contextlib
import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from bigembed.errors import InputError
from bigembed.readers.scan import CR, LF, LONGEST_LINE, PADDING, count_lines
from bigembed.readers.streams import Input, explained
from bigembed.units import KIB, MIB, format_size, spans

_LARGEST_BLOCK = 4 * MIB
_SMALLEST_PART, _LARGEST_PART, _WANTED_PARTS = 8 * MIB, 192 * MIB, 8
_COUNTED_SPAN = 64 * MIB
_LINE_END = re.compile(rb"\r\n?|\n")


@dataclass(frozen=True)
class TextRange:
    """Whole lines of an input: from `start` to `stop`, or to its end."""

    input: Input
    start: int = 0
    stop: int | None = None

    @property
    def size(self) -> int:
        return self.input.size if self.stop is None else self.stop - self.start

    @property
    def long(self) -> bool:
        return bool(self.input.pipe) or self.size * self.input.expansion > 2 * _LARGEST_PART


def cut(input: Input, start: int) -> list[TextRange]:
    """The text from `start` on, in ranges that can be read side by side where the input allows it."""
    if not input.seekable:
        return [TextRange(input, start)]
    most = min(_LARGEST_PART, max(_SMALLEST_PART, input.size // _WANTED_PARTS + 1))
    bounds = {start, input.size}
    with input.open() as (file, _), explained(input.name):
        for place, _ in spans(input.size - start, most)[1:]:
            file.seek(start + place)
            ahead = file.read(64 * KIB)
            if (end := _LINE_END.search(ahead)) and end.end() < len(ahead):
                bounds.add(start + place + end.end())
    ordered = sorted(bounds)
    return [TextRange(input, low, high) for low, high in zip(ordered, ordered[1:] or ordered, strict=False)]


def block_size(memory: int) -> int:
    return max(1, min(_LARGEST_BLOCK, memory // 16))


def too_long(name: str, line: int) -> InputError:
    return InputError(
        f"{name}, line {line}: longer than {format_size(LONGEST_LINE)}, the limit for a line; "
        "write one edge on each line"
    )


@functools.lru_cache(maxsize=4096)
def _lines_between(path: str, modified: int, start: int, stop: int) -> int:
    """Cached, so that many parts with a bad line each do not all count from the top."""
    lines, data = 0, np.zeros(MIB + 1, np.uint8)
    with Path(path).open("rb") as file:
        for at in range(start, stop, MIB):
            file.seek(at)
            file.readinto(data.data)
            lines += count_lines(data, 0, min(MIB, stop - at))
    return lines


class Blocks:
    """`data[at:stop]` is text not yet used, up to a line end. Move on with `advance` and `fill`."""

    def __init__(self, text: TextRange, stream: Any, raw: Any, size: int, resume: Any) -> None:
        self.text, self._stream, self._raw, self._size = text, stream, raw, size
        self.buffer = bytearray(size + PADDING)
        self.data = np.frombuffer(self.buffer, np.uint8)
        self.at = self.stop = self._filled = 0
        self.final = False  # nothing follows `stop`
        self._offset = 0  # of `data[at]` in the text
        self._lines = 0  # before `data[at]`; not counted where the file can be read again
        self._hash = xxhash.xxh3_64() if text.input.pipe else None
        self._reported = resume["reported"] if resume else 0
        self._skip_to(resume["offset"] if resume else text.start)
        if resume and self._hash and self._hash.hexdigest() != resume["hash"]:
            raise InputError(
                f"{text.input.name} is not the data that the unfinished job began with; "
                "give it the same data, or start again with --overwrite"
            )

    def _skip_to(self, offset: int) -> None:
        if self.text.input.seekable:
            self._offset = self._stream.seek(offset)
        after_cr = False
        while self._offset < offset:
            with explained(self.text.input.name):
                size = self._stream.readinto(self.data[: min(self._size, offset - self._offset)].data)
            if not size:
                return
            self._lines -= after_cr and self.buffer[0] == LF
            after_cr, self.buffer[size], self._filled = self.buffer[size - 1] == CR, 0, size
            self.advance(size)
            self.at = self._filled = 0

    def fill(self, also_cut_at: bytes = b"") -> bool:
        """Read on, and keep what is unused. A line too long for a block may end at `also_cut_at`."""
        if self.final:
            return False
        old_stop = self.stop - self.at
        self._filled -= self.at
        self.buffer[: self._filled] = self.buffer[self.at : self.at + self._filled]
        self.at = 0
        while self._read():
            # A CR at the very end may be half of a CRLF.
            end = self.buffer.rfind(LF, old_stop, self._filled)
            end = max(end, self.buffer.rfind(CR, max(end, old_stop), self._filled - 1))
            if end < 0 and also_cut_at:
                end = max(self.buffer.rfind(byte, old_stop, self._filled) for byte in also_cut_at)
            if end >= 0:
                self.stop = end + 1
                self.buffer[self._filled] = LF
                return True
            if self._filled - old_stop > LONGEST_LINE:
                raise too_long(self.text.input.name, self.line_number(old_stop))
        self.final = True
        self.buffer[self._filled] = LF
        self.stop = self._filled + (self._filled > 0 and self.buffer[self._filled - 1] != LF)
        return self.stop > 0

    def _read(self) -> int:
        if self._filled > (len(self.buffer) - PADDING) // 2:
            self.buffer = self.buffer + bytes(len(self.buffer) - PADDING)
            self.data = np.frombuffer(self.buffer, np.uint8)
        size = min(self._size, len(self.buffer) - PADDING - self._filled)
        if self.text.stop is not None:
            size = min(size, self.text.stop - self._offset - self._filled)
        with explained(self.text.input.name):
            got = self._stream.readinto(memoryview(self.buffer)[self._filled : self._filled + size])
        if size and not got and self.text.stop is not None:
            raise InputError(f"{self.text.input.name} shrank while it was read; run again when it is whole")
        self._filled += got
        return got

    def advance(self, to: int) -> None:
        if not self.text.input.seekable:
            self._lines += count_lines(self.data, self.at, to)
        used = self.data[self.at : min(to, self._filled)]
        if self._hash:
            self._hash.update(used.data)
        self._offset += len(used)
        self.at = to

    def line_number(self, place: int) -> int:
        """Of `data[place]`, which is not before `at`. Counted from 1, at the top of the file."""
        input, before = self.text.input, self._lines
        if input.seekable:
            with explained(input.name):
                modified = Path(input.path).stat().st_mtime_ns
                before = sum(
                    _lines_between(input.path, modified, start, min(self._offset, start + _COUNTED_SPAN))
                    for start in range(0, self._offset, _COUNTED_SPAN)
                )
        return before + count_lines(self.data, self.at, place) + 1

    def line(self, place: int) -> str:
        """The start of the line at `data[place]`, for a message."""
        text = _LINE_END.split(self.buffer[place : place + 81])[0].decode(errors="replace")
        return text if len(text) <= 80 else text[:77] + "..."

    def progress(self) -> tuple[int, dict[str, Any]]:
        """How much of the range's size was used since the last call, and the place to resume from."""
        if self.text.stop is not None:
            done = self._offset - self.text.start
        elif self.final or self._raw is None:
            done = self.text.size
        else:
            done = self._raw.tell()
        consumed = max(0, done - self._reported)
        self._reported += consumed
        resume: dict[str, Any] = {"offset": self._offset, "reported": self._reported}
        return consumed, resume | ({"hash": self._hash.hexdigest()} if self._hash else {})


@contextlib.contextmanager
def open_blocks(text: TextRange, size: int, resume: Any = None) -> Iterator[Blocks]:
    with text.input.open() as (stream, raw):
        if not text.input.pipe:
            size = min(size, int(text.size * text.input.expansion) + 4 * KIB)
        yield Blocks(text, stream, raw, size, resume)
