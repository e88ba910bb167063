"""Cutting a CSR into runs of rows that fit in memory."""

import numpy as np

from bigembed.runtime.task import Context
from bigembed.store.graph import Csr
from bigembed.units import ceil_div, spans

_SCAN_ROWS = 2**19


def cut_rows(
    context: Context, matrices: list[Csr], row_bytes: int, arc_bytes: int, budget: int, least: int = 1
) -> list[int]:
    """Bounds of at least `least` even blocks, each within `budget` unless it is a single row."""
    nodes = matrices[0].nodes
    whole = row_bytes * nodes + arc_bytes * sum(matrix.arcs for matrix in matrices)
    if whole <= budget and least == 1:
        return [0, nodes]
    longest = row_bytes + arc_bytes * sum(matrix.longest_row for matrix in matrices)
    size = min(budget, ceil_div(whole, max(least, ceil_div(whole, budget))) + longest)
    bounds, spent = [0], 0  # the cost of the rows before the last bound
    for start, stop in spans(nodes, _SCAN_ROWS):
        context.check()
        arcs = sum(matrix.offsets.read(start, stop + 1) for matrix in matrices)
        costs = row_bytes * np.arange(start, stop + 1) + arc_bytes * arcs
        while costs[-1] - spent > size:
            bound = max(bounds[-1] + 1, start + int(np.searchsorted(costs, spent + size, "right")) - 1)
            bounds.append(bound)
            spent = int(costs[bound - start])
    return bounds if bounds[-1] == nodes else [*bounds, nodes]
