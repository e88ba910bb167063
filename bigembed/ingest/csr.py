"""An external sort from stored (row, column, weight) entries to a CSR."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from bigembed.ingest.rows import ROW_BYTES, Rows, Rule, merge_rows
from bigembed.ingest.runs import ArcBuffer, Arcs, Run, merge, write_run
from bigembed.ingest.share import Share, grouped, strides
from bigembed.kernels.compile import kernel
from bigembed.runtime.blob import BLOCK
from bigembed.runtime.column import Column
from bigembed.runtime.job import Job
from bigembed.runtime.records import record
from bigembed.runtime.task import Context, Task
from bigembed.store.graph import Csr
from bigembed.units import ceil_div, spans

_PIECE_ENTRIES = 2**16
_MOST_RUN_ARCS = 2**24
_LEAST_TASK_ARCS = 2**18
_MERGES_PER_THREAD = 2

# Loads what it needs, and gives a function from stored rows and columns to uint32 indices.
Indexer = Callable[[], Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]]


@record
@dataclass(frozen=True)
class Entries:
    """A chunk of a matrix, of any length and order."""

    rows: Column  # integers
    columns: Column
    weights: Column | None = None  # finite and not negative

    def __len__(self) -> int:
        return len(self.rows)


@record
@dataclass(frozen=True)
class Sorted:
    """A matrix, with counts of distinct entries. In a symmetric one, an entry and its mirror count once."""

    csr: Csr
    kept: int
    loops: int
    dropped: int


def build_csr(
    job: Job,
    nodes: int,
    chunks: Sequence[Entries],
    *,
    symmetric: bool,
    weighted: bool,
    min_weight: float = 0.0,
    consume: bool = False,
) -> Csr:
    """The `nodes` × `nodes` matrix of the entries, built under the budget as one resumable step.

    Rows and columns are indices below `nodes`. With `symmetric`, an entry off the diagonal is also stored
    mirrored. Without `weighted`, repeats count once. With it they add up, and if the chunks have no weights
    each entry weighs 1, which gives counts; sums that are zero or under `min_weight` are dropped. The bytes
    of the result depend on neither the order of the entries nor their division into chunks.

    With `consume`, each chunk is discarded once it is read. This changes the job's reservation, and advances
    the current stage by one for each entry.
    """

    def build() -> Csr:
        share = Share.choose(job, sum(map(len, chunks)))
        given = weighted and any(chunk.weights is not None for chunk in chunks)
        return sort_entries(share, chunks, Rule(nodes, symmetric, weighted, given, min_weight), consume).csr

    return job.step("csr", build)


def sort_entries(
    share: Share, chunks: Sequence[Entries], rule: Rule, consume: bool, indexer: Indexer | None = None
) -> Sorted:
    job, copies = share.job, 1 + rule.symmetric
    arcs = copies * sum(map(len, chunks))
    threads = job.step("threads", lambda: share.at_once * job.workers)
    run_arcs = min(_MOST_RUN_ARCS, share.memory // (48 if rule.given_weights else 24))
    # Every thread gets the same number of runs.
    even = ceil_div(arcs, threads * max(1, ceil_div(arcs, threads * run_arcs)))
    groups = grouped(chunks, lambda chunk: copies * len(chunk), max(_LEAST_TASK_ARCS, even))
    tasks = (Task(_make_runs, group, rule, run_arcs, indexer, consumes=group if consume else ()) for group in groups)
    chains = [[run] for made in share.run("runs", tasks) for run in made]

    fan_in = max(2, share.memory // BLOCK)  # beyond it, most of each read would be wasted
    while len(chains) > fan_in:
        chains = [
            _lengthen(share, [run for chain in chains[start:stop] for run in chain], rule, run_arcs, threads)
            for start, stop in spans(len(chains), fan_in)
        ]
    runs = [run for chain in chains for run in chain]
    parts: list[Rows] = _merge_ranges(share, merge_rows, runs, rule, threads)

    bases = np.cumsum([0, *(len(part.neighbors) for part in parts)]).tolist()
    tasks = (
        Task(_write_offsets, part.degrees, bases[number], number == 0, consumes=part.degrees)
        for number, part in enumerate(parts)
    )
    csr = Csr(
        Column.join(share.run("offsets", tasks)),
        Column.join([part.neighbors for part in parts]),
        Column.join([part.weights for part in parts]) if rule.weighted else None,
        Column.join([part.strengths for part in parts]),
        max(part.longest for part in parts),
    )
    loops = sum(part.loops for part in parts)
    dropped = sum(part.dropped + rule.symmetric * part.dropped_loops for part in parts)
    return Sorted(csr, (csr.arcs + rule.symmetric * loops) // copies, loops, dropped // copies)


def _merge_ranges(
    share: Share, function: Callable[..., object], runs: list[Run], rule: Rule, threads: int, *args: object
) -> list:
    """`function` of even ranges of rows. It streams, so a crowded range only takes longer."""
    arcs = sum(run.arcs for run in runs)
    wanted = max(min(_MERGES_PER_THREAD * threads, arcs // _LEAST_TASK_ARCS), ceil_div(8 * arcs, share.memory))
    count = threads * ceil_div(wanted, threads) if wanted > 1 else 1
    tasks = []
    for start, stop in spans(rule.nodes, min(ceil_div(rule.nodes, count), share.memory // 4 // ROW_BYTES)):
        met = [run for run in runs if run.first_key >> rule.bits < stop and run.last_key >> rule.bits >= start]
        tasks.append(Task(function, met, start, stop, rule, *args))
    results = share.run("merge", tasks)
    share.job.discard(runs)
    return results


def _lengthen(share: Share, runs: list[Run], rule: Rule, run_arcs: int, threads: int) -> list[Run]:
    """Runs that follow one another, so that a merge meets them as one."""

    def work() -> list[Run]:
        ranges = _merge_ranges(share, _merge_runs, runs, rule, threads, run_arcs // 4)
        return [run for made in ranges for run in made]

    return share.job.step("lengthen", work)


def _merge_runs(context: Context, runs: list[Run], start: int, stop: int, rule: Rule, most: int) -> list[Run]:
    made: list[Run] = []
    pieces: list[Arcs] = []

    def flush() -> None:
        if pieces:
            made.append(write_run(context, *map(np.concatenate, zip(*pieces, strict=True))))
            pieces.clear()

    for keys, weights in merge(context, runs, start << rule.bits, stop << rule.bits, rule.given_weights):
        if len(keys):
            pieces.append((keys.copy(), weights.copy()))
        if sum(len(piece[0]) for piece in pieces) >= most:
            flush()
    flush()
    return made


@kernel
def _make_keys(
    rows: np.ndarray,
    columns: np.ndarray,
    given: np.ndarray,
    bits: int,
    symmetric: bool,
    keys: np.ndarray,
    weights: np.ndarray,
) -> int:
    count = 0
    for i in range(len(rows)):
        row, column, at = np.int64(rows[i]), np.int64(columns[i]), np.uint64(count)
        keys[at], keys[at + np.uint64(1)] = row << bits | column, column << bits | row
        if len(given):
            weights[count] = weights[count + 1] = given[i]
        count += 1 + (symmetric & (row != column))
    return count


def _make_runs(context: Context, chunks: list[Entries], rule: Rule, most: int, indexer: Indexer | None) -> list[Run]:
    copies, to_indices = 1 + rule.symmetric, indexer and indexer()
    most = min(most, copies * sum(map(len, chunks)))
    buffer = ArcBuffer(most + 1, rule.given_weights)
    runs, filled = [], 0
    for chunk in chunks:
        for start, stop in strides(len(chunk), min(_PIECE_ENTRIES, most // copies)):
            if filled + copies * (stop - start) > most:
                runs.append(write_run(context, *buffer.sort(filled)))
                filled = 0
            rows, columns = chunk.rows.read(start, stop), chunk.columns.read(start, stop)
            rows, columns = to_indices(rows, columns) if to_indices else _checked(rows, columns, rule.nodes)
            given = np.ones((stop - start) * rule.given_weights, np.float32)
            if rule.given_weights and chunk.weights is not None:
                given[:] = chunk.weights.read(start, stop)
            filled += _make_keys(
                rows, columns, given, rule.bits, rule.symmetric, buffer.keys[filled:], buffer.weights[filled:]
            )
            context.advance((stop - start) / 2)
    if filled:
        runs.append(write_run(context, *buffer.sort(filled)))
    return runs


def _checked(rows: np.ndarray, columns: np.ndarray, nodes: int) -> tuple[np.ndarray, np.ndarray]:
    for index in (rows.min(), rows.max(), columns.min(), columns.max()):
        if not 0 <= index < nodes:
            raise IndexError(f"index {index} in a matrix of {nodes} rows")
    return rows.astype(np.uint32, copy=False), columns.astype(np.uint32, copy=False)


def _write_offsets(context: Context, degrees: Column, base: int, first: bool) -> Column:
    offsets = np.zeros(len(degrees) + first, np.int64)
    np.cumsum(degrees.read(), out=offsets[int(first) :])
    offsets += base
    return context.write(offsets, give=True)
