"""Resumable work, written as straight-line code.

A resumed job runs its code again from the top, and each finished step or task gives its recorded result at
once. So driver code must take the same path each time: whatever depends on the machine (memory, workers) or
on the contents of a blob belongs inside a `step` of its own.
"""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from bigembed.errors import ResourceError, Stopped
from bigembed.runtime.executor import Executor
from bigembed.runtime.manifest import Manifest
from bigembed.runtime.progress import Stage
from bigembed.runtime.records import blobs_in
from bigembed.runtime.task import Context, Outcome, Task
from bigembed.units import GIB, MIB, format_size

T = TypeVar("T")

PROCESS_BYTES = 320 * MIB  # Python, its libraries, and the compiler on a first run
THREAD_BYTES = 6 * MIB  # scratch space of one thread of a task
MACHINE_STEP = "machine"  # freezes the memory that all later steps plan for
LEAST_WORKING_BYTES = 32 * MIB
SUPERSEDED_BYTES = 2 * GIB  # commit early rather than keep more than this for the last checkpoint's sake


def working_memory(executor: Executor, library_bytes: int = 0) -> int:
    """What is left of a worker's budget for the arrays of its tasks."""
    fixed = PROCESS_BYTES + library_bytes
    if executor.memory < fixed + LEAST_WORKING_BYTES:
        raise ResourceError(
            f"bigembed needs at least {format_size(fixed + LEAST_WORKING_BYTES)} of memory, and the budget "
            f"is {format_size(executor.memory)}. Raise --memory."
        )
    return executor.memory - fixed


class Job:
    def __init__(
        self,
        manifest: Manifest,
        executor: Executor,
        header: dict[str, Any],
        checkpoint_seconds: float,
        show_progress: bool,
    ) -> None:
        self.manifest, self.executor, self.header = manifest, executor, header
        self.checkpoint_seconds, self.show_progress = checkpoint_seconds, show_progress
        self.memory = working_memory(executor)
        self.stop = threading.Event()
        self.seconds: dict[str, float] = header.setdefault("seconds", {})  # by stage, over all attempts
        self._reserved = self.memory
        self._path, self._count = "", 0
        self._stage: Stage | None = None
        self._work = 0.0
        self._committed_at = time.monotonic()

    @property
    def workers(self) -> int:
        return self.executor.workers

    @property
    def threads(self) -> int:
        """Each has scratch space, so a tight budget allows fewer than the machine has."""
        return min(self.executor.threads, max(2, self.memory // 8 // THREAD_BYTES))

    def reserve(self, size: int) -> None:
        """Declare what the tasks that follow need on one worker. Results may stay in the rest."""
        if size > self.memory:
            raise ResourceError(
                f"this job needs {format_size(size + self.executor.memory - self.memory)} of memory, and the budget is "
                f"{format_size(self.executor.memory)}. Raise --memory."
            )
        self._reserved = size
        self.manifest.allow(self.memory - size if self.executor.local else 0)

    @contextmanager
    def stage(self, name: str, total: float | None, unit: str, turn: tuple[int, int] = (0, 1)) -> Iterator[None]:
        """Show the progress of the tasks inside, which count it with `Context.advance`. It is turn `i` of `n`."""
        if self._stage:
            yield  # part of a larger stage, which keeps the count
            return
        label = name if turn[1] == 1 else f"{name} {turn[0] + 1}/{turn[1]}"
        stage = self._stage = Stage(label, total, unit, self.show_progress)
        finished = False
        try:
            yield
            finished = True
        finally:
            self._note_progress()
            self._stage = None
            stage.close(finished)
            self.seconds[name] = self.seconds.get(name, 0.0) + stage.seconds

    def step(self, name: str, work: Callable[[], T]) -> T:
        """`work()`, once in the life of the job. Files made inside it go unless its result names them."""
        key = self._next_key(name)
        if key in self.manifest.steps:
            self._skip(key)
        else:
            outer, before = (self._path, self._count), self._work
            self._path, self._count = key + "/", 0
            try:
                result = work()
            finally:
                self._path, self._count = outer
            self.manifest.collapse(key, result, self._work - before)
            self._checkpoint_if_due()
        return self.manifest.result(key)

    def run(self, name: str, tasks: Iterable[Task], at_once: int | None = None) -> list[Any]:
        """The results of independent tasks, in their order.

        A task has a worker's threads and all that was reserved. With `at_once`, a worker instead runs up to
        that many side by side, each with one thread and that share of the memory.
        """
        key, tasks = self._next_key(name), list(tasks)
        keys = [f"{key}#{number}" for number in range(len(tasks))]
        waiting = {}
        for number, task in enumerate(tasks):
            if keys[number] in self.manifest.steps:
                self._skip(keys[number])
            else:
                waiting[number] = task

        def done(number: int, outcome: Outcome) -> None:
            if self._stage and not self.executor.local:
                self._stage.advance(outcome.work, outcome.loss)
            self._work += outcome.work
            self.manifest.record(keys[number], outcome.result, outcome.written, outcome.work)
            self.manifest.discard(tasks[number].consumes)
            self._checkpoint_if_due()

        if waiting:
            slots = at_once and min(at_once, self.threads)
            self.executor.run(name, waiting, self._context(at_once), slots, done)
            if not self.executor.local:
                self.manifest.remove_leftovers()
        return [self.manifest.result(key) for key in keys]

    def call(self, name: str, function: Callable[..., T], *args: Any, consumes: Any = ()) -> T:
        """Run one task."""
        return self.run(name, [Task(function, *args, consumes=consumes)])[0]

    def call_here(self, name: str, function: Callable[..., T], *args: Any) -> T:
        """Run one task in the driver, for what workers cannot reach: a pipe, a user's object."""
        key = self._next_key(name)
        if key in self.manifest.steps:
            self._skip(key)
        else:
            context = self._context(None)
            context.stopping, context.report = self.stop.is_set, self._stage.advance if self._stage else None
            outcome = context.perform(function, args)
            self._work += outcome.work
            self.manifest.record(key, outcome.result, outcome.written, outcome.work)
            self._checkpoint_if_due()
        return self.manifest.result(key)

    def discard(self, *values: Any) -> None:
        """Let go of the blobs in `values`. Those of stores outside the job are left alone."""
        self.manifest.discard(list(blobs_in(values)))

    def check(self) -> None:
        """Long loops in the driver call this at least once a second."""
        if self.stop.is_set():
            raise Stopped

    def advance(self, amount: float) -> None:
        """Count progress that the driver made itself."""
        if self._stage:
            self._stage.advance(amount)

    def commit(self) -> None:
        self._note_progress()
        self.manifest.commit(self.header)
        self._committed_at = time.monotonic()

    def _context(self, at_once: int | None) -> Context:
        context = Context(str(self.manifest.data), self._reserved // (at_once or 1), 1 if at_once else self.threads)
        if self.executor.local:
            context.stopping, context.hold = self.stop.is_set, self.manifest.hold
            context.report = self._stage.advance if self._stage else None
        return context

    def _next_key(self, name: str) -> str:
        self.check()
        self._count += 1
        return f"{self._path}{self._count}.{name}"

    def _skip(self, key: str) -> None:
        work = self.manifest.steps[key]["work"]
        self._work += work
        if self._stage:
            self._stage.skip(work)

    def _note_progress(self) -> None:
        if stage := self._stage:
            self.header["progress"] = {
                "stage": stage.name,
                "done": stage.done,
                "total": stage.total,
                "unit": stage.unit,
                "loss": stage.loss,
            }

    def _checkpoint_if_due(self) -> None:
        # Tasks are short beside the interval; committing at half of it keeps the gaps within it.
        due = time.monotonic() - self._committed_at >= self.checkpoint_seconds / 2
        if due or self.manifest.superseded_bytes > SUPERSEDED_BYTES:
            self.commit()
