"""A task reads immutable files and writes new ones, so it is safe to run twice, even at once."""

import threading
import time
import uuid
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from bigembed import system
from bigembed.errors import Stopped
from bigembed.runtime.blob import Blob, allocate, as_bytes
from bigembed.runtime.column import Column
from bigembed.runtime.records import blobs_in
from bigembed.units import MIB, ceil_div, spans

T = TypeVar("T")
R = TypeVar("R")

PIECE_BYTES = 64 * MIB  # the unit of threaded reads and writes
_TRIM_AFTER_SECONDS = 0.02
_COUNTING = threading.Lock()


class Task:
    """`function(context, *args)`, where `function` is defined at the top of a module.

    `reads` holds blobs to fetch ahead and to place the task near. `consumes` holds blobs that nothing needs
    once the task is done. Either may be any nest of lists, columns and records.
    """

    def __init__(self, function: Callable[..., Any], *args: Any, reads: Any = (), consumes: Any = ()) -> None:
        self.function, self.args = function, args
        self.consumes = list(blobs_in(consumes))
        self.reads = list(blobs_in(reads)) + self.consumes


@dataclass
class Outcome:
    result: Any
    written: list[Blob]
    work: float = 0.0  # in the units of its stage
    loss: float | None = None


@dataclass
class Context:
    """What a task may use."""

    folder: str
    memory: int
    threads: int
    durable: bool = False  # sync files before returning, since the driver's machine cannot
    stopping: Callable[[], bool] | None = None
    report: Callable[[float, float | None], None] | None = None
    hold: Callable[[list[Blob]], bool] | None = None  # asks whether new blobs may stay in memory
    _outcome: Outcome = field(default_factory=lambda: Outcome(None, []), init=False)
    _began: float = field(default_factory=time.monotonic, init=False)

    def perform(self, function: Callable[..., Any], args: tuple[Any, ...]) -> Outcome:
        attempt = replace(self)  # an attempt that overlaps its own retry shares nothing with it
        outcome = attempt._outcome
        try:
            attempt.check()
            outcome.result = function(attempt, *args)
        except BaseException:
            for blob in outcome.written:
                Path(blob.path).unlink(missing_ok=True)
            raise
        finally:
            if time.monotonic() - attempt._began > _TRIM_AFTER_SECONDS:
                system.release_freed_memory()
        return outcome

    def check(self) -> None:
        """Call at least once a second."""
        if self.stopping and self.stopping():
            raise Stopped

    def advance(self, amount: float, loss: float | None = None) -> None:
        """Report progress in the units of the current stage, and stop if asked to."""
        with _COUNTING:
            self._outcome.work += float(amount)
            self._outcome.loss = loss
        if self.report:
            self.report(float(amount), loss)
        self.check()

    def map(self, function: Callable[[T], R], items: Iterable[T], threads: int | None = None) -> list[R]:
        """`function` of each item, on the task's threads. The results keep the order of the items."""

        def checked(item: T) -> R:
            self.check()
            return function(item)

        items = list(items)
        threads = min(threads or self.threads, len(items))
        if threads <= 1:
            return [checked(item) for item in items]
        with ThreadPoolExecutor(threads) as pool:
            return list(pool.map(checked, items))

    def read(self, column: Column, start: int = 0, stop: int | None = None) -> np.ndarray:
        """`Column.read` on all threads. Never write to the result."""
        stop = len(column) if stop is None else stop
        rows = column.shared(start, stop)
        if rows is None:
            rows = self.read_into(allocate((stop - start, *column.shape[1:]), column.dtype), column, start)
        return rows

    def read_into(self, out: np.ndarray, column: Column, start: int) -> np.ndarray:
        parts = spans(len(out), PIECE_BYTES // 4 // max(1, column.row_bytes))
        self.map(lambda part: column.read_into(out[part[0] : part[1]], start + part[0]), parts)
        return out

    def write(self, array: np.ndarray, give: bool = False, piece_rows: int | None = None) -> Column:
        """Store `array`, in pieces of `piece_rows` if that is set.

        With `give`, the caller never changes it again and it is no small view of a large array. That saves a copy.
        """
        array = np.ascontiguousarray(array)

        def cut(rows: int) -> list[tuple[Blob, slice]]:
            parts = (slice(at, at + rows) for at in range(0, len(array), rows))
            return [
                (Blob(str(Path(self.folder, uuid.uuid4().hex + ".blob")), array[part].nbytes), part) for part in parts
            ]

        pieces = cut(piece_rows or max(1, len(array)))
        if self.hold and self.hold([blob for blob, _ in pieces]):
            kept = array if give else self.read_into(allocate(array.shape, array.dtype), Column.of(array), 0)
            for blob, part in pieces:
                blob.data = as_bytes(kept[part])
                self._outcome.written.append(blob)
        else:
            even = ceil_div(len(array), max(1, ceil_div(array.nbytes, PIECE_BYTES)))
            pieces = cut(piece_rows or max(1, even))
            self._outcome.written += [blob for blob, _ in pieces]
            self.map(lambda piece: piece[0].save(as_bytes(array[piece[1]])), pieces)
        return Column(array.dtype.name, array.shape, [blob for blob, _ in pieces])


# A task that takes all of its worker's memory and threads holds this while it computes.
_WORKER = threading.Lock()


def execute(task: Task, context: Context, light: bool) -> Outcome:
    """Run a task, here or on a cluster. One task fetches or syncs its files while another computes."""
    for blob in task.reads:
        if blob.data is None:
            system.read_ahead(blob.path)
    with nullcontext() if light else _WORKER:
        outcome = context.perform(task.function, task.args)
    if context.durable:
        for blob in outcome.written:
            system.sync(blob.path)
    return outcome
