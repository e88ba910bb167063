"""A block of a sparse matrix times a block of a table."""

import numpy as np

from bigembed.kernels.compile import tight
from bigembed.kernels.lanes import LANES, load, prefetch_row, splat, store

LISTED = 2048
_ARCS_AHEAD = 32


@tight
def accumulate(
    cursors: np.ndarray,
    ends: np.ndarray,
    neighbors: np.ndarray,
    weights: np.ndarray,
    scales: np.ndarray,
    table: np.ndarray,
    first: int,
    out: np.ndarray,
    listed: np.ndarray,
    factors: np.ndarray,
    sums: np.ndarray,
) -> None:
    """`out[r] += scales[r] * weight * table[c - first]`, for each arc (r, c) whose row of the table is here.

    Neighbours ascend, so `cursors` carries each row's place on to the next block of the table. Arcs are listed
    first and summed afterwards, which lets prefetching run ahead across short rows. The last three arguments
    are scratch space: int64 (LISTED + 1, 2), float32 (LISTED,), and a float32 row of zeros.
    """
    width, stop, row = table.shape[1], first + len(table), 0
    zero = splat(np.float32(0))
    while row < len(out):
        count = 0
        while row < len(out):
            arc, end = cursors[row], ends[row]
            while arc < end and count < LISTED and neighbors[np.uint64(arc)] < stop:
                place = np.uint64(count)
                listed[place, 0], listed[place, 1] = (neighbors[np.uint64(arc)] - first) * width, row
                factors[place] = scales[row] * weights[np.uint64(arc)] if len(weights) else scales[row]
                arc += 1
                count += 1
            cursors[row] = arc
            if count == LISTED:
                break
            row += 1
        # A row that goes on in the next list keeps its sums, so a hub is not rounded many times.
        goes_on = row < len(out) and cursors[row] < ends[row] and neighbors[cursors[row]] < stop
        listed[count, 1] = row if goes_on else -1
        for i in range(min(count, _ARCS_AHEAD)):
            prefetch_row(table, listed[i, 0], width)
        for i in range(count):
            prefetch_row(table, listed[np.uint64(min(i + _ARCS_AHEAD, count - 1)), 0], width)
            source, owner, factor, at = listed[i, 0], listed[i, 1], splat(factors[i]), 0
            if owner == listed[i + 1, 1]:
                while at < width:
                    store(sums, at, load(sums, at) + factor * load(table, source + at))
                    at += LANES
            else:
                while at < width:
                    whole = load(sums, at) + factor * load(table, source + at)
                    store(out, owner * width + at, load(out, owner * width + at) + whole)
                    store(sums, at, zero)
                    at += LANES
