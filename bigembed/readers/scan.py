"""The tokeniser: finds the lines and fields of delimited text, and copies nothing.

Its input ends with a line end, which is followed by `PADDING` readable bytes.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from bigembed.kernels.compile import inlined, kernel
from bigembed.kernels.memory import address, check_range, load_word
from bigembed.units import MIB

LONGEST_LINE = MIB
PADDING = 64
UNCLOSED, TOO_LONG = -1, -2  # in place of a line's width
TAB, LF, CR, SPACE, QUOTE, HASH, PERCENT, COMMA, SEMICOLON, BRACE, APOSTROPHE = b"\t\n\r \"#%,;{'"
_LANES = 32
_BOM = 0xBFBBEF


@intrinsic
def _distance(typing: Any, data: Any, at: Any, one: Any, other: Any) -> Any:
    """How far the next line end, `one` or `other` is from `at`; `_LANES` if it is that far or more."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        byte, lane = ir.IntType(8), ir.IntType(32)
        vector = ir.VectorType(byte, _LANES)
        check_range(context, builder, data, args[0], args[1], _LANES)
        loaded = builder.load(address(context, builder, data, args[0], args[1], vector), align=1)
        found = None
        for wanted in (byte(LF), byte(CR), builder.trunc(args[2], byte), builder.trunc(args[3], byte)):
            first = builder.insert_element(vector(None), wanted, lane(0))
            spread = builder.shuffle_vector(first, first, ir.VectorType(lane, _LANES)(None))
            equal = builder.icmp_unsigned("==", loaded, spread)
            found = equal if found is None else builder.or_(found, equal)
        bits = builder.bitcast(found, ir.IntType(_LANES))
        return builder.zext(builder.cttz(bits, ir.IntType(1)(0)), ir.IntType(64))

    return types.intp(data, types.intp, types.intp, types.intp), generate


@intrinsic
def byte_at(typing: Any, data: Any, at: Any) -> Any:
    """`data[at]` as a signed word, without numba's test for a negative index."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        check_range(context, builder, data, args[0], args[1], 1)
        byte = builder.load(address(context, builder, data, args[0], args[1], ir.IntType(8)))
        return builder.zext(byte, ir.IntType(64))

    return types.intp(data, types.intp), generate


@inlined
def find(data: np.ndarray, at: int, one: int, other: int) -> int:
    """The next line end, `one` or `other`."""
    step = _distance(data, at, one, other)
    while step == _LANES:
        at += _LANES
        step = _distance(data, at, one, other)
    return at + step


@inlined
def _closing_quote(data: np.ndarray, at: int, limit: int, escape: int) -> tuple[int, bool]:
    """The quote that ends a field, or a place at or past `limit`; and whether there were escapes."""
    escaped = False
    while at < limit:
        at = find(data, at, QUOTE + 0 * at, escape)
        byte, following = byte_at(data, at), byte_at(data, at + 1)
        if byte == escape and (following == QUOTE) | (following == escape):
            escaped = True
            at += 1
        elif byte == QUOTE:
            break
        at += 1
    return at, escaped


@kernel
def split_lines(
    data: np.ndarray,
    at: int,
    stop: int,
    final: bool,
    separator: int,
    escape: int,
    marked_width: int,
    header: np.ndarray,
    slots: np.ndarray,
    spans: np.ndarray,
    starts: np.ndarray,
    widths: np.ndarray,
) -> tuple[int, int, int, int]:
    """Fill a row for each line that holds something. Returns the place reached, rows, comments, headers.

    Column c goes to `spans[slots[c], row]` as (begin, end), with ~end if it holds escapes; the last slot
    stands for all later columns. A row's width counts its fields up to the last that is not empty.
    A line that starts with # or % is a comment, unless a word follows at once and it has `marked_width`
    fields. Lines equal to `header` are left out. Unless the text is `final`, the scan stops short at a
    quoted field that may go on past `stop`.
    """
    blanks = separator == SPACE
    other = TAB if blanks else separator
    pad = SPACE if separator == TAB else TAB
    spreadsheet = (separator == COMMA) | (separator == SEMICOLON)
    line_end = LF + 0 * at  # not a literal, so that `find` is compiled once
    last_slot, header_size = len(slots) - 1, len(header) - 8
    header_mask = np.uint64(-1 if header_size >= 8 else (1 << 8 * header_size) - 1)
    header_word = load_word(header, 0) if header_size else np.uint64(1)
    rows = comments = headers = 0
    while at < stop and rows < len(starts):
        line = at
        byte = byte_at(data, at)
        marked = False
        if byte <= PERCENT or byte == _BOM & 255:
            if load_word(data, at) & np.uint64(0xFFFFFF) == _BOM:
                at += 3
            while (byte_at(data, at) == SPACE) | (byte_at(data, at) == pad):
                at += 1
            byte = byte_at(data, at)
            marked = (byte == HASH) | (byte == PERCENT)
            following = byte_at(data, at + 1)
            if marked & ((marked_width == 0) | (following <= SPACE) | (following == byte)):
                comments += 1
                at = find(data, at, line_end, line_end) + 1
                continue
        if load_word(data, at) & header_mask == header_word:
            same = 0
            while same < header_size and byte_at(data, at + same) == byte_at(header, same):
                same += 1
            byte = byte_at(data, at + same)
            if (same == header_size) & ((byte == LF) | (byte == CR)):
                headers += 1
                at += same + 1
                continue

        column = width = 0
        unclosed = False
        while True:
            byte = byte_at(data, at)
            begin, end = at, 0
            plain = True
            if byte <= HASH or byte == BRACE:
                while (byte == SPACE) | (byte == pad):
                    at += 1
                    byte = byte_at(data, at)
                begin = at
                if byte == QUOTE:
                    limit = min(stop, at + LONGEST_LINE)
                    close, escaped = _closing_quote(data, at + 1, limit, escape)
                    one_line = close < find(data, at, line_end, line_end)
                    may_span = spreadsheet | ((column >= 2) & ~blanks)
                    if (close >= stop) & (limit == stop) & may_span & ~final:
                        return line, rows, comments, headers
                    if (close < limit) & (one_line | may_span):
                        after = close + 1
                        while (byte_at(data, after) == SPACE) | (byte_at(data, after) == pad):
                            after += 1
                        byte = byte_at(data, after)
                        if (byte == LF) | (byte == CR) | (byte == separator):
                            plain, at = False, after
                        elif blanks & (after > close + 1):
                            plain, at = False, after - 1
                    if not plain:
                        begin, end = begin + 1, ~close if escaped else close
                    unclosed |= plain & spreadsheet & ~one_line
                elif column >= 2:
                    # The rest of the line may be NetworkX's attributes, or a remark.
                    following = byte_at(data, at + 1)
                    attributes = (byte == BRACE) & (following == APOSTROPHE) & (blanks | (separator == COMMA))
                    if attributes | (blanks & (byte == HASH) & (following <= SPACE)):
                        plain, at = False, find(data, at, line_end, line_end)
                        end = at if attributes else begin
            if plain:
                at = end = find(data, at, separator, other)
                while end > begin and (byte_at(data, end - 1) == SPACE) | (byte_at(data, end - 1) == pad):
                    end -= 1
            slot = np.uint64(slots[np.uint64(min(column, last_slot))])
            spans[slot, np.uint64(rows), 0] = begin
            spans[slot, np.uint64(rows), 1] = end
            column += 1
            if end != begin:
                width = column
            byte = byte_at(data, at)
            at += 1
            if (byte == LF) | (byte == CR):
                break
        if byte == CR and at < stop and byte_at(data, at) == LF:
            at += 1
        if marked and width < marked_width:
            comments += 1
        elif width:
            while column < last_slot:
                spans[slots[column], rows, 0] = spans[slots[column], rows, 1] = line
                column += 1
            starts[np.uint64(rows)] = line
            widths[np.uint64(rows)] = TOO_LONG if at - line > LONGEST_LINE else UNCLOSED if unclosed else width
            rows += 1
    return at, rows, comments, headers


@kernel
def count_lines(data: np.ndarray, start: int, stop: int) -> int:
    """Line ends in a range: LF, and CR that no LF follows."""
    count = np.int32(0)
    for at in range(start, stop):
        byte = byte_at(data, at)
        count = np.int32(count + ((byte == LF) | ((byte == CR) & (byte_at(data, at + 1) != LF))))
    return int(count)
