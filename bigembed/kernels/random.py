"""Random numbers from an explicit state, and draws by weight."""

from typing import Any

import numpy as np
import xxhash

from bigembed.kernels.compile import inlined, tight

STRIDE = np.uint64(0x9E3779B97F4A7C15)  # add this to a state before each `scramble` (SplitMix64)
CERTAIN = 2**32  # chances are integers, out of this
_LOW = np.uint64(CERTAIN - 1)


def seed_of(*place: object) -> int:
    """The seed of a place in the schedule, so that it does not matter who works there, or when."""
    return xxhash.xxh3_64_intdigest("/".join(map(str, place)).encode()) >> 1


@inlined
def scramble(state: Any) -> Any:
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


@inlined
def below(bits: Any, count: int) -> Any:
    """A uniform number below `count`, from the upper half of `bits`."""
    return np.int64(((bits >> np.uint64(32)) * np.uint64(count)) >> np.uint64(32))


@inlined
def coin(bits: Any) -> Any:
    """A uniform number below `CERTAIN`, from the lower half of `bits`."""
    return np.int64(bits & _LOW)


@tight
def build_aliases(offsets: np.ndarray, weights: np.ndarray, names: np.ndarray, aliases: np.ndarray) -> None:
    """Walker's alias table for each run of `weights`, built in one sweep with no work lists.

    Entry `i` of `aliases` (uint32) holds the chance to keep `i`, and the name of the entry to take otherwise.
    """
    for run in range(len(offsets) - 1):
        first, stop = offsets[run], offsets[run + 1]
        mean = 0.0
        for i in range(first, stop):
            mean += weights[i]
            aliases[i, 0], aliases[i, 1] = 0, names[i]
        mean /= max(1, stop - first)
        light, heavy = first, first
        while heavy < stop and weights[heavy] <= mean:
            heavy += 1
        left = np.float64(weights[heavy]) if heavy < stop else 0.0
        while heavy < stop:
            if left > mean:  # top up the next light entry from the current heavy one
                while light < stop and weights[light] > mean:
                    light += 1
                if light == stop:
                    break
                aliases[light, 0] = min(weights[light] / mean * CERTAIN, CERTAIN - 1.0)
                aliases[light, 1] = names[heavy]
                left -= mean - weights[light]
                light += 1
            else:  # the heavy one has become light: top it up from the next
                spent = heavy
                heavy += 1
                while heavy < stop and weights[heavy] <= mean:
                    heavy += 1
                if heavy < stop:
                    aliases[spent, 0] = min(max(left, 0.0) / mean * CERTAIN, CERTAIN - 1.0)
                    aliases[spent, 1] = names[heavy]
                    left += weights[heavy] - mean


@tight
def draw_in_runs(anchors: np.ndarray, span: int, rows: int, aliases: np.ndarray, seed: int, out: np.ndarray) -> None:
    """Fill row `i` of `out` with draws from the run of `span` rows that holds `anchors[i]`.

    They are uniform if `aliases` is empty.
    """
    state = np.uint64(seed)
    for i in range(len(out)):
        first = anchors[i] // span * span if span < rows else 0
        for k in range(out.shape[1]):
            state += STRIDE
            bits = scramble(state)
            row = first + below(bits, min(span, rows - first))
            if len(aliases):
                row = row if coin(bits) < aliases[row, 0] else np.int64(aliases[row, 1])
            out[i, k] = row


NO_ALIASES = np.empty((0, 2), np.uint32)


def aliases_of(weights: np.ndarray, span: int) -> np.ndarray:
    """An alias table for each run of `span` weights."""
    aliases = np.empty((len(weights), 2), np.uint32)
    offsets = np.append(np.arange(0, len(weights), span), len(weights))
    build_aliases(offsets, np.ascontiguousarray(weights, np.float32), np.arange(len(weights), dtype=np.int32), aliases)
    return aliases
