"""From sorted arcs to rows of a CSR: repeats are merged, and weak arcs dropped."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from bigembed.errors import InputError
from bigembed.ingest.runs import Run, merge
from bigembed.kernels.compile import inlined, kernel
from bigembed.runtime.blob import allocate
from bigembed.runtime.column import Column
from bigembed.runtime.records import record
from bigembed.runtime.task import PIECE_BYTES, Context

ROW_BYTES = 32  # of a task's memory, for each of its rows

# Weights add up exactly, in an integer for every eight exponents, so their order cannot change the sum.
_LIMB_VALUES = np.array([math.ldexp(1, 8 * limb - 150) for limb in range(32)])
_KEY, _FIRST_WEIGHT, _LOW_LIMB, _HIGH_LIMB, _DROPPED, _DROPPED_LOOPS = range(6)
_LAST_KEY = np.iinfo(np.int64).max
_FLOAT32_MAX = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class Rule:
    nodes: int
    symmetric: bool
    weighted: bool  # the matrix has weights
    given_weights: bool  # so have the runs; if not, each arc weighs 1
    min_weight: float

    @property
    def bits(self) -> int:
        return (self.nodes - 1).bit_length()


@record
@dataclass(frozen=True)
class Rows:
    degrees: Column  # int32
    neighbors: Column
    weights: Column
    strengths: Column
    longest: int
    loops: int
    dropped: int  # arcs
    dropped_loops: int


@inlined
def _add(limbs: np.ndarray, bits: int) -> int:
    exponent = bits >> 23 & 255
    mantissa = bits & 0x7FFFFF | (exponent > 0) << 23
    exponent = max(exponent, 1)
    limbs[exponent >> 3] += mantissa << (exponent & 7)
    return exponent >> 3


@kernel
def _add_repeats(
    keys: np.ndarray,
    weights: np.ndarray,
    least: float,
    bits: int,
    first_row: int,
    strengths: np.ndarray,
    limbs: np.ndarray,
    state: np.ndarray,
) -> int:
    """Keep, in place, each finished key whose sum is `least` or more. The last key waits in `state`."""
    raw = weights.view(np.uint32)
    key, first, low, high = state[_KEY], state[_FIRST_WEIGHT], state[_LOW_LIMB], state[_HIGH_LIMB]
    kept = 0
    for i in range(len(keys)):
        following, weight = keys[i], np.int64(raw[i])
        if following == key:
            if high < 0:
                low = high = _add(limbs, first)
            limb = _add(limbs, weight)
            low, high = min(low, limb), max(high, limb)
            continue
        if key >= 0:
            raw[kept] = first
            if high >= 0:
                total = 0.0
                for limb in range(low, high + 1):
                    total += limbs[limb] * _LIMB_VALUES[limb]
                    limbs[limb] = 0
                weights[kept], high = total, -1
            if weights[kept] > 0 and weights[kept] >= least:
                keys[kept] = key
                strengths[(key >> bits) - first_row] += weights[kept]
                kept += 1
            else:
                state[_DROPPED] += 1
                state[_DROPPED_LOOPS] += key >> bits == key & (1 << bits) - 1
        key, first = following, weight
    state[_KEY], state[_FIRST_WEIGHT], state[_LOW_LIMB], state[_HIGH_LIMB] = key, first, low, high
    return kept


@kernel
def _fill(
    keys: np.ndarray, previous: int, bits: int, first_row: int, before: int, ends: np.ndarray, out: np.ndarray
) -> tuple[int, int]:
    """Put the column of each new key in `out`, and note where its row ends. Counts them, and the loops."""
    count, loops, mask = 0, 0, (1 << bits) - 1
    for key in keys:
        row, new = key >> bits, key != previous
        out[np.uint64(count)] = key & mask
        count += new
        loops += new & (row == key & mask)
        ends[np.uint64(row - first_row)] = before + count
        previous = key
    return count, loops


class Spool:
    """Collects a column of unknown length in pieces of a useful size."""

    def __init__(self, context: Context, dtype: type, piece: int) -> None:
        self._context, self._piece = context, piece
        self._buffer: np.ndarray = np.empty(0, dtype)
        self._columns = [Column(self._buffer.dtype.name, (0,), [])]
        self._filled = self.length = 0

    def room(self, count: int) -> np.ndarray:
        """Where the next items go. `keep` says how many there were."""
        if self._filled + count > len(self._buffer):
            self._flush()
            self._buffer = allocate(max(count, self._piece), self._buffer.dtype)
        return self._buffer[self._filled : self._filled + count]

    def keep(self, count: int) -> None:
        self._filled += count
        self.length += count

    def finish(self) -> Column:
        self._flush()
        return Column.join(self._columns)

    def _flush(self) -> None:
        if self._filled:
            self._columns.append(self._context.write(self._buffer[: self._filled], give=True))
        self._buffer, self._filled = np.empty(0, self._buffer.dtype), 0


def merge_rows(context: Context, runs: list[Run], start: int, stop: int, rule: Rule) -> Rows:
    piece = min(sum(run.arcs for run in runs), min(PIECE_BYTES, context.memory // 8) // 4)
    neighbors, sums = Spool(context, np.int32, piece), Spool(context, np.float32, piece)
    ends, strengths = np.zeros(stop - start + 1, np.int64), np.zeros((stop - start) * rule.weighted)
    limbs, state = np.zeros(len(_LIMB_VALUES), np.int64), np.array([-1, 0, 0, -1, 0, 0], np.int64)
    # As a weight would be rounded, so that a minimum of 0.7 keeps a weight of 0.7.
    least = float(np.float32(rule.min_weight)) if rule.min_weight <= _FLOAT32_MAX else rule.min_weight
    pieces = merge(context, runs, start << rule.bits, stop << rule.bits, rule.given_weights)
    closing = [(np.array([_LAST_KEY]), np.zeros(1, np.float32))] * rule.weighted
    previous, loops = -1, 0
    for keys, weights in itertools.chain(pieces, closing):
        context.advance(len(keys) / (4 if rule.symmetric else 2))
        if rule.weighted:
            weights = weights if rule.given_weights else np.ones(len(keys), np.float32)
            kept = _add_repeats(keys, weights, least, rule.bits, start, strengths, limbs, state)
            keys, sums.room(kept)[:] = keys[:kept], weights[:kept]
            sums.keep(kept)
        if len(keys):
            out = neighbors.room(len(keys))
            count, found = _fill(keys, previous, rule.bits, start, neighbors.length, ends[1:], out)
            neighbors.keep(count)
            previous, loops = int(keys[-1]), loops + found
    if strengths.max(initial=0) > _FLOAT32_MAX:
        raise InputError(
            f"the weights at one node add up to more than {_FLOAT32_MAX:.1e}, which 32-bit numbers cannot "
            "hold. Scale the weights down, or use --weight none."
        )
    degrees = np.diff(np.maximum.accumulate(ends, out=ends)).astype(np.int32)
    return Rows(
        context.write(degrees, give=True),
        neighbors.finish(),
        sums.finish(),
        context.write((strengths if rule.weighted else degrees).astype(np.float32), give=True),
        int(degrees.max()),
        loops,
        int(state[_DROPPED]),
        int(state[_DROPPED_LOOPS]),
    )
