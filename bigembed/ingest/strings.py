"""Columns of ids as they were read, and the one form in which a dictionary sees them: strings of bytes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from bigembed.kernels.compile import inlined, kernel
from bigembed.kernels.memory import load_word
from bigembed.runtime.blob import allocate
from bigembed.runtime.column import Column
from bigembed.runtime.records import record
from bigembed.runtime.task import Context
from bigembed.units import spans

if TYPE_CHECKING:
    import pyarrow as pa

PADDING = 8  # after the text of `Strings`, so that kernels can load whole words
MEMORY_PER_ID = 128  # a task has this much for each id of a chunk
_MOST_DIGITS = 20
_SIGN, _ALL_BITS = np.uint64(2**63), np.uint64(2**64 - 1)
_ZERO, _MINUS = ord("0"), ord("-")


def most_digits(least: int, most: int) -> int:
    return max(len(str(least)), len(str(most)))


@dataclass(frozen=True)
class Strings:
    offsets: np.ndarray  # int64, from 0
    text: np.ndarray  # uint8, padded

    @classmethod
    def empty(cls, count: int, size: int) -> Strings:
        return cls(allocate(count + 1, np.int64), allocate(size + PADDING, np.uint8))

    @classmethod
    def from_arrow(cls, array: pa.Array) -> Strings:
        _, offsets, text = array.buffers()
        offsets = np.frombuffer(offsets, np.int64, len(array) + 1, 8 * array.offset)
        made = cls(offsets - offsets[0], np.empty(offsets[-1] - offsets[0] + PADDING, np.uint8))
        made.text[: made.size] = np.frombuffer(text or b"", np.uint8)[offsets[0] : offsets[-1]]
        return made

    @classmethod
    def from_numbers(cls, numbers: np.ndarray, as_text: bool) -> Strings:
        """Decimal text, or else eight bytes each that sort as the numbers do."""
        numbers = numbers.astype(np.int64, copy=False)
        width = most_digits(int(numbers.min()), int(numbers.max())) if as_text else 8
        made = cls.empty(len(numbers), len(numbers) * width)
        if as_text:
            _write_decimals(numbers, made.offsets, made.text)
        else:
            made.offsets[:] = np.arange(0, 8 * len(numbers) + 1, 8)
            made.text[:-PADDING].view(">u8")[:] = numbers.view(np.uint64) ^ _SIGN
        return made

    @classmethod
    def join(cls, parts: list[Strings]) -> Strings:
        made = cls.empty(sum(map(len, parts)), sum(part.size for part in parts))
        at = 0
        for part in parts:
            first = made.offsets[at]
            np.add(part.offsets, first, out=made.offsets[at : at + len(part) + 1])
            made.text[first : first + part.size] = part.text[: part.size]
            at += len(part)
        return made

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def size(self) -> int:
        return int(self.offsets[-1])

    def decimals(self) -> np.ndarray | None:
        """The numbers, if every string is a canonical 64-bit integer."""
        numbers = np.empty(len(self), np.int64)
        return numbers if _read_decimals(self.offsets, self.text, numbers) else None

    def numbers(self) -> np.ndarray:
        """Undo `from_numbers` without `as_text`."""
        return (self.text[: self.size].view(">u8") ^ _SIGN).view(np.int64)

    def write(self, context: Context) -> IdColumn:
        offsets = context.write(self.offsets.astype(np.uint32), give=True)
        return IdColumn(offsets, context.write(self.text[: self.size], give=True), 0, len(self), self.size)


@record
@dataclass(frozen=True)
class IdColumn:
    """Items `start` to `stop` of stored ids."""

    values: Column  # integers, or, with `text`, its offsets
    text: Column | None
    start: int
    stop: int
    size: int  # the bytes that they take as strings, at most

    def __len__(self) -> int:
        return self.stop - self.start

    def pieces(self, as_text: bool, memory: int) -> Iterator[Strings]:
        return (self.read(start, stop, as_text) for start, stop in spans(len(self), memory // MEMORY_PER_ID))

    def read(self, start: int, stop: int, as_text: bool) -> Strings:
        start, stop = self.start + start, self.start + stop
        if self.text is None:
            return Strings.from_numbers(self.values.read(start, stop), as_text)
        offsets = self.values.read(start, stop + 1)
        first, size = int(offsets[0]), int(offsets[-1] - offsets[0])
        made = Strings.empty(stop - start, size)
        np.subtract(offsets, offsets[0], out=made.offsets)
        self.text.read_into(made.text[:size], first)
        return made


@inlined
def word_at(text: np.ndarray, at: int, stop: int) -> np.uint64:
    """Up to eight bytes from `at` on, with zeros from `stop` on."""
    half = np.uint64(4 * min(stop - at, 8))  # a shift by all 64 bits is undefined
    return load_word(text, at) & ~(_ALL_BITS << half << half)


@kernel
def _write_decimals(numbers: np.ndarray, offsets: np.ndarray, text: np.ndarray) -> None:
    at, ten = 0, np.uint64(10)
    for i in range(len(numbers)):
        text[at] = _MINUS
        at += numbers[i] < 0
        rest, first = np.uint64(abs(numbers[i])), at
        while rest or at == first:
            text[at] = np.uint64(_ZERO) + rest % ten
            rest, at = rest // ten, at + 1
        for j in range((at - first) // 2):
            text[first + j], text[at - 1 - j] = text[at - 1 - j], text[first + j]
        offsets[i + 1] = at


@kernel
def _read_decimals(offsets: np.ndarray, text: np.ndarray, numbers: np.ndarray) -> bool:
    for i in range(len(numbers)):
        negative = text[offsets[i]] == _MINUS
        start, stop = offsets[i] + negative, offsets[i + 1]
        if not 0 < stop - start < _MOST_DIGITS or (text[start] == _ZERO and stop - offsets[i] > 1):
            return False
        value = np.uint64(0)
        for at in range(start, stop):
            if not _ZERO <= text[at] <= _ZERO + 9:
                return False
            value = value * np.uint64(10) + np.uint64(text[at] - _ZERO)
        if value >= _SIGN + np.uint64(negative):
            return False
        numbers[i] = -np.int64(value) if negative else np.int64(value)
    return True
