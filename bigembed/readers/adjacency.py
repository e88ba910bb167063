"""Adjacency lists, as DeepWalk and NetworkX write them: a node, then its neighbours, on a line of any length."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from bigembed.errors import InputError, OptionError
from bigembed.kernels.compile import kernel
from bigembed.readers import values
from bigembed.readers.batches import NO_IDS, batch_rows, take
from bigembed.readers.blocks import Blocks, TextRange, block_size, cut, open_blocks
from bigembed.readers.options import ReadOptions
from bigembed.readers.rows import Dialect, padded
from bigembed.readers.sample import BOM, refuse_wide_text
from bigembed.readers.scan import CR, HASH, LF, PERCENT, QUOTE, SPACE, TAB, byte_at, find
from bigembed.readers.source import EdgeBatch, EdgeSource
from bigembed.readers.streams import Input

_LINE_START, _IN_LINE, _IN_COMMENT = range(3)


@kernel
def _split_words(
    data: np.ndarray, at: int, stop: int, separator: int, state: int, spans: np.ndarray, heads: np.ndarray
) -> tuple[int, int, int, int]:
    """For each word, its span and the row of its line's first word (-1 if that came in an earlier call)."""
    rows = comments = 0
    head = -1
    while at < stop and rows < len(heads):
        byte = byte_at(data, at)
        if (byte == LF) | (byte == CR):
            state = _LINE_START
        elif state == _IN_COMMENT or (byte == SPACE) | (byte == TAB) | (byte == separator):
            pass
        elif (byte == HASH) | (byte == PERCENT) and (state == _LINE_START or byte_at(data, at + 1) <= SPACE):
            comments += state == _LINE_START
            state = _IN_COMMENT
        else:
            spans[rows, 0] = at
            at = end = find(data, at, separator, TAB + 0 * at)
            while byte_at(data, end - 1) == SPACE:
                end -= 1
            if state == _LINE_START:
                head, state = rows, _IN_LINE
            spans[rows, 1], heads[rows] = end, head
            rows += 1
            if byte_at(data, at) != separator:
                continue
        at += 1
    return at, rows, state, comments


@dataclass
class _AdjacencyPart:
    text: TextRange
    separator: str
    colons: bool  # lines start like "7: "

    def __post_init__(self) -> None:
        self.size, self.long, self.driver_only = self.text.size, self.text.long, bool(self.text.input.pipe)

    def read(self, memory: int, resume: Any = None) -> Iterator[EdgeBatch]:
        state, node = resume["line"] if resume else (_LINE_START, "")
        capacity = batch_rows(memory, 48)
        all_spans, all_heads = np.empty((capacity, 2), np.int32), np.empty(capacity, np.int64)
        with open_blocks(self.text, block_size(memory // 2), resume) as blocks:
            while blocks.at < blocks.stop or blocks.fill(b"\t" + self.separator.encode()):
                end, count, state, comments = _split_words(
                    blocks.data, blocks.at, blocks.stop, ord(self.separator), state, all_spans, all_heads
                )
                spans, heads = all_spans[:count], all_heads[:count]
                is_head = heads == np.arange(count)
                firsts, others = np.flatnonzero(is_head), np.flatnonzero(~is_head)
                if self.colons:
                    spans[firsts, 1] -= blocks.data[spans[firsts, 1] - 1] == ord(":")
                ids = self._ids(blocks, blocks.data, spans)
                if carried := int(np.searchsorted(heads, 0)):
                    span = np.array([[0, len(node.encode())]], np.int32)
                    source = take(self._ids(blocks, padded(node.encode()), span), np.zeros(carried, np.int64))
                    yield EdgeBatch(source, ids[:carried])
                if len(firsts):
                    node = blocks.buffer[slice(*spans[firsts[-1]])].decode()
                others = others[carried:]
                batch = EdgeBatch(take(ids, heads[others]), take(ids, others), None, take(ids, firsts))
                batch.counts = {"comments": comments} if comments else {}
                blocks.advance(end)
                batch.consumed, place = blocks.progress()
                batch.resume = place | {"line": [state, node]}
                yield batch

    def _ids(self, blocks: Blocks, data: np.ndarray, spans: np.ndarray) -> Any:
        ids = values.integers(data, spans) if len(spans) else NO_IDS
        if ids is not None:
            return ids
        ids, faults = values.texts(data, spans, QUOTE)
        if faults:
            line = blocks.line_number(int(spans[min(faults), 0]))
            raise InputError(f"{self.text.input.name}, line {line}: {faults[min(faults)]}")
        return ids


def open_adjacency(input: Input, options: ReadOptions) -> EdgeSource:
    if options.weight_column or options.source or options.target or options.header:
        raise OptionError(f"{input.name} is an adjacency list, which has no columns to name and no header")
    head = input.head()
    refuse_wide_text(input, head)
    lines = [line for line in head.removeprefix(BOM).splitlines() if line.strip()[:1] not in b"#%"]
    separator = options.delimiter or ("," if 2 * sum(b"," in line for line in lines) > len(lines) else " ")
    if len(separator.encode()) > 1:
        raise OptionError("--delimiter of an adjacency list must be one ASCII character")
    colons = separator == " " and all(re.match(rb"\s*\S+:(\s|$)", line) for line in lines)
    ranges = cut(input, len(BOM) * head.startswith(BOM))
    words = sum(line.count(separator.encode()) + line.count(b"\t") for line in lines)
    return EdgeSource(
        [_AdjacencyPart(text, separator, colons) for text in ranges],
        input.name,
        options.directed,
        False,
        ["source", "target"] if options.bipartite else None,
        estimated_edges=int(words * input.size * input.expansion / max(1, len(head))),
        description={"format": "adjacency list", "separator": Dialect(separator).name, "notes": []},
    )
