"""Turns the fields that the tokeniser found into ids and weights."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from bigembed.kernels.compile import inlined, kernel
from bigembed.kernels.memory import load_word, store_word
from bigembed.readers.scan import QUOTE, SPACE, byte_at

if TYPE_CHECKING:
    import pyarrow as pa

_PLUS, _MINUS, _ZERO, _E = b"+-0e"
_ZEROS = np.uint64(0x3030303030303030)
_HIGH_BITS = np.uint64(0x8080808080808080)
_POWERS = np.array([float(10**power) for power in range(100)])
LEAST_WEIGHT = float(np.finfo(np.float32).tiny)
EMPTY = "an id is missing"


@inlined
def _eight_digits(word: np.uint64) -> tuple[np.uint64, np.uint64]:
    """The number in eight bytes of 0 to 9, and bits that are set if any byte is something else."""
    wrong = (word | (word + np.uint64(0x7676767676767676))) & _HIGH_BITS
    word = (word * np.uint64(10 * 2**8 + 1) >> np.uint64(8)) & np.uint64(0x00FF00FF00FF00FF)
    word = (word * np.uint64(100 * 2**16 + 1) >> np.uint64(16)) & np.uint64(0x0000FFFF0000FFFF)
    return word * np.uint64(10_000 * 2**32 + 1) >> np.uint64(32), wrong


@kernel
def _parse_integers(data: np.ndarray, spans: np.ndarray, out: np.ndarray) -> bool:
    for row in range(len(out)):
        at, end = np.int64(spans[row, 0]), np.int64(spans[row, 1])
        negative = byte_at(data, at) == _MINUS
        at += negative
        digits = end - at
        if (digits < 1) | (digits > 19) | ((byte_at(data, at) == _ZERO) & ((digits > 1) | negative)):
            return False
        head = (digits - 1 & 7) + 1
        value, wrong = _eight_digits((load_word(data, at) ^ _ZEROS) << np.uint64(64 - 8 * head))
        at += head
        while at < end:
            low, also_wrong = _eight_digits(load_word(data, at) ^ _ZEROS)
            value = value * np.uint64(10**8) + low
            wrong |= also_wrong
            at += 8
        if wrong | value >> np.uint64(63):
            return False
        out[row] = -np.int64(value) if negative else np.int64(value)
    return True


@kernel
def _gather(data: np.ndarray, spans: np.ndarray, escape: int, offsets: np.ndarray, text: np.ndarray) -> bool:
    """Copy fields end to end. Returns whether any is empty."""
    size = np.int64(0)
    empty = False
    offsets[0] = 0
    for row in range(len(spans)):
        at, end = np.int64(spans[row, 0]), np.int64(spans[row, 1])
        empty |= at == end
        if end >= 0:
            to = size
            size += end - at
            while True:
                store_word(text, to, load_word(data, at))
                store_word(text, to + 8, load_word(data, at + 8))
                at += 16
                to += 16
                if at >= end:
                    break
        else:
            while at < ~end:
                following = byte_at(data, at + 1)
                if byte_at(data, at) == escape and (following == QUOTE) | (following == escape):
                    at += 1
                text[size] = byte_at(data, at)
                size += 1
                at += 1
        offsets[row + 1] = size
    return empty


@kernel
def _text_size(spans: np.ndarray) -> int:
    size = 0
    for row in range(len(spans)):
        size += max(spans[row, 1], ~spans[row, 1]) - spans[row, 0]
    return size


@kernel
def _parse_numbers(data: np.ndarray, spans: np.ndarray, point: int, out: np.ndarray) -> None:
    for row in range(len(out)):
        at, end = np.int64(spans[row, 0]), np.int64(spans[row, 1])
        mantissa, power, digits = 0, 0, 0
        fraction = False
        while at < end:
            digit = byte_at(data, at) - _ZERO
            if (digit >= 0) & (digit <= 9):
                digits += 1
                if mantissa < 10**17:
                    mantissa = mantissa * 10 + digit
                    power -= fraction
                elif not fraction:
                    power += 1
            elif (digit == point - _ZERO) & ~fraction:
                fraction = True
            else:
                break
            at += 1
        if at + 1 < end and byte_at(data, at) | 32 == _E:
            sign = byte_at(data, at + 1)
            at += 2 if ((sign == _PLUS) | (sign == _MINUS)) & (at + 2 < end) else 1
            exponent = 0
            while at < end and exponent < 1000 and _ZERO <= byte_at(data, at) <= _ZERO + 9:
                exponent = exponent * 10 + byte_at(data, at) - _ZERO
                at += 1
            power += -exponent if sign == _MINUS else exponent
        if (at != end) | (digits == 0) | (abs(power) >= len(_POWERS)):
            out[row] = np.nan
        else:
            value = mantissa / _POWERS[-power] if power < 0 else mantissa * _POWERS[power]
            out[row] = max(value, LEAST_WEIGHT) if mantissa else 0.0


def integers(data: np.ndarray, spans: np.ndarray) -> np.ndarray | None:
    """The fields as int64, if each is an integer written in the one canonical way."""
    out = np.empty(len(spans), np.int64)
    return out if _parse_integers(data, spans, out) else None


def numbers(data: np.ndarray, spans: np.ndarray, point: str) -> np.ndarray:
    """The fields as float32; NaN for all but plain unsigned numbers. No positive number becomes zero."""
    out = np.empty(len(spans), np.float32)
    _parse_numbers(data, spans, ord(point), out)
    return out


def texts(data: np.ndarray, spans: np.ndarray, escape: int) -> tuple[pa.Array, dict[int, str]]:
    """The fields as `large_string`, and what is wrong with each row that cannot be an id."""
    import pyarrow as pa

    offsets = np.empty(len(spans) + 1, np.int64)
    text = np.empty(_text_size(spans) + 16, np.uint8)
    any_empty = _gather(data, spans, escape, offsets, text)
    text = text[: offsets[-1]]
    array = pa.LargeStringArray.from_buffers(len(spans), pa.py_buffer(offsets), pa.py_buffer(text))
    faults = dict.fromkeys(np.flatnonzero(np.diff(offsets) == 0).tolist(), EMPTY) if any_empty else {}
    if text.view(np.int8).min(initial=SPACE) >= SPACE:  # printable ASCII
        return array, faults

    def rows_with(found: np.ndarray) -> list[int]:
        return np.unique(np.searchsorted(offsets, np.flatnonzero(found), "right") - 1).tolist()

    if text.min() < SPACE:
        faults |= dict.fromkeys(rows_with((text == 10) | (text == 13)), "an id holds a line break")
        faults |= dict.fromkeys(rows_with(text == 0), "an id holds a zero byte, so the file may be damaged")
    try:
        array.validate(full=True)
    except pa.ArrowInvalid:
        for row in rows_with(text > 127):
            try:
                text[offsets[row] : offsets[row + 1]].tobytes().decode()
            except UnicodeDecodeError:
                faults[row] = "the text is not UTF-8; name its encoding, as in --encoding cp1252"
    return array, faults
