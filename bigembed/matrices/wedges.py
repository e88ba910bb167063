"""Paths i → k → j, as entries whose sums estimate how many neighbours i and j share.

A middle node with few arcs lists all of its paths. A hub gives each i a sample of its j, which then weigh more.
"""

import itertools

import numpy as np

from bigembed.engine.blocks import cut_rows
from bigembed.engine.plan import Machine
from bigembed.ingest.csr import Entries
from bigembed.kernels.random import seed_of
from bigembed.runtime.job import Job
from bigembed.runtime.task import Context, Task
from bigembed.store.graph import Csr
from bigembed.units import MIB

_ROW_BYTES, _ARC_BYTES, _ENTRY_BYTES = 48, 24, 96
_MOST_BLOCK_BYTES = 128 * MIB
_MOST_RUN_ENTRIES = 2**20


def sample_wedges(job: Job, machine: Machine, forward: Csr, backward: Csr, pairs: int, seed: int) -> list[Entries]:
    """At most `pairs` entries, or one for each arc if that is more."""
    budget, run = min(machine.room // 2, _MOST_BLOCK_BYTES), min(machine.room // 2 // _ENTRY_BYTES, _MOST_RUN_ENTRIES)
    longest = _ARC_BYTES * (forward.longest_row + backward.longest_row)
    job.reserve(max(budget, longest) + run * _ENTRY_BYTES)
    bounds = job.call("blocks", cut_rows, [forward, backward], _ROW_BYTES, _ARC_BYTES, budget, machine.spread)
    most = max(1, min(pairs // forward.arcs, run))
    tasks = [Task(_sample, forward, backward, *rows, most, run, seed) for rows in itertools.pairwise(bounds)]
    return [chunk for chunks in job.run("wedges", tasks) for chunk in chunks]


def _sample(
    context: Context, forward: Csr, backward: Csr, start: int, stop: int, most: int, run: int, seed: int
) -> list[Entries]:
    leaving, arriving = forward.load(context, start, stop), backward.load(context, start, stop)
    degrees, random = np.diff(leaving.offsets), np.random.default_rng(seed_of(seed, "wedges", start))
    middles = np.repeat(np.arange(stop - start, dtype=np.int32), np.diff(arriving.offsets))
    ends = np.minimum(degrees, most)[middles].cumsum()
    cuts = ends.searchsorted(np.arange(run, ends.max(initial=0), run), "right").tolist()
    chunks = []
    for low, high in itertools.pairwise([0, *cuts, len(middles)]):
        choices = degrees[middles[low:high]]
        taken = np.minimum(choices, most)
        arcs = np.repeat(np.arange(high - low), taken)
        # Indices are in random order, so a run of neighbours from a random place is a fair sample.
        shifts = random.integers(np.maximum(choices, 1)) - taken.cumsum()
        places = (np.arange(len(arcs)) + shifts[arcs]) % choices[arcs] + leaving.offsets[middles[low:high]][arcs]
        weights = (choices / np.maximum(taken, 1)).astype(np.float32)
        if len(arcs):
            parts = (arriving.neighbors[low:high][arcs], leaving.neighbors[places], weights[arcs])
            chunks.append(Entries(*(context.write(part, give=True) for part in parts)))
        context.advance(len(arcs))
    return chunks
