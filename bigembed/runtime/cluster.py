"""Tasks on the workers of a Dask cluster.

The driver places each task itself, since Dask does not know that one may need all of a worker. A task can have
several attempts at once. The first to end counts, and the files of the others are never named by a checkpoint.
"""

import itertools
import time
import uuid
from collections import Counter, defaultdict
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import dask.config
from distributed import KilledWorker

from bigembed.errors import ResourceError, Stopped
from bigembed.runtime.connection import GLANCE_SECONDS, Connection, new_key
from bigembed.runtime.job import LEAST_WORKING_BYTES, PROCESS_BYTES
from bigembed.runtime.placement import place
from bigembed.runtime.remote import Capacity, Failure, attempt, this_machine
from bigembed.runtime.resources import Resources
from bigembed.runtime.roster import Member, Roster
from bigembed.runtime.task import Context, Outcome, Task
from bigembed.units import format_size

_LOOK_AHEAD = 128  # waiting tasks that placement chooses from, beyond one for each slot
_OVERDUE_FACTOR = 4  # of the time that the slowest finished task of the same run took


class ClusterExecutor:
    """`workers`, `threads` and `memory` are those found at the start. Workers that come later fit in."""

    local = False

    def __init__(self, resources: Resources) -> None:
        self.connection = Connection(resources)
        self.roster = Roster(self.connection, resources.worker_timeout, resources.quiet)
        self.homes: dict[str, Member] = {}  # who wrote each file
        self._probe: Path | None = None
        try:
            found = self.roster.muster(None)
            self.memory = self.roster.least_memory = self._budget(found, resources.memory)
        except BaseException:
            self.close()
            raise
        self.workers = len(found)
        most_threads = max(capacity.threads for capacity in found)
        self.threads = min(most_threads, resources.workers or most_threads)

    def prepare(self, folder: str, stopping: Callable[[], bool]) -> None:
        # A folder of the same name on a worker's own disk would not have this file.
        self._probe = Path(folder, f"{uuid.uuid4().hex}.probe")
        self._probe.touch()
        self.roster.stopping = stopping
        self.roster.muster(str(self._probe))

    def run(
        self,
        name: str,
        tasks: dict[int, Task],
        context: Context,
        at_once: int | None,
        done: Callable[[int, Outcome], None],
    ) -> None:
        run = _Run(self, name, dict(tasks), context, at_once)
        try:
            while run.left:
                self.roster.refresh()
                ended = run.collect()
                run.hand_out()  # first, so that the workers need not wait for a commit
                for number, outcome in ended.items():
                    done(number, outcome)
                run.pause()
        finally:
            for future in run.attempts:
                future.cancel()

    def close(self) -> None:
        self.roster.close()
        self.connection.close()
        if self._probe:
            self._probe.unlink(missing_ok=True)

    def _budget(self, found: list[Capacity], asked: int | None) -> int:
        limits = {member.label: each.memory for member, each in self.roster.ready.items() if each.memory is not None}
        for label, limit in limits.items():
            if limit < PROCESS_BYTES + LEAST_WORKING_BYTES:
                raise ResourceError(
                    f"worker {label} may use {format_size(limit)} before Dask steps in, and bigembed needs "
                    f"{format_size(PROCESS_BYTES + LEAST_WORKING_BYTES)}. Raise its --memory-limit."
                )
        if asked is None:
            sharing = Counter(each.machine for each in found)
            halves = [each.machine_memory // 2 // sharing[each.machine] for each in found if each.memory is None]
            return min([*limits.values(), *halves])
        budget = min([asked, *limits.values()])
        if budget < asked:
            self.roster.tell(f"the workers' --memory-limit allows a budget of only {format_size(budget)}.")
        return budget


@dataclass(frozen=True)
class _Attempt:
    number: int
    member: Member
    began: float


class _Run:
    """One set of independent tasks on its way through the cluster."""

    def __init__(
        self, executor: ClusterExecutor, name: str, tasks: dict[int, Task], context: Context, at_once: int | None
    ) -> None:
        self.executor, self.name, self.left, self.context, self.at_once = executor, name, tasks, context, at_once
        self.attempts: dict[Future[Outcome | Failure], _Attempt] = {}
        self._died_on: dict[int, list[str]] = defaultdict(list)
        self._slowest: float | None = None

    def collect(self) -> dict[int, Outcome]:
        """The outcomes that are in. Forgets the attempts that are lost or no longer needed."""
        ended = {}
        for future, tried in list(self.attempts.items()):
            if tried.number in self.left and (future.done() or tried.member.gone):
                del self.attempts[future]
                if outcome := self._outcome(future, tried):
                    ended[tried.number] = outcome
                    self._finish(tried, outcome)
        for future, tried in list(self.attempts.items()):
            if tried.number not in self.left:
                del self.attempts[future]
                future.cancel()
                tried.member.recheck()  # it was overtaken, and may hang on its file system
        return ended

    def hand_out(self) -> None:
        ready = self.executor.roster.ready
        loads = Counter(tried.member for tried in self.attempts.values())
        # A second heavy task fetches its files while the first computes. The last ones wait for whoever is free.
        heavy = 2 if len(self.left) > 3 * len(ready) else 1
        slots = {member: min(self.at_once, each.threads) if self.at_once else heavy for member, each in ready.items()}
        covered = set()
        for tried in self.attempts.values():
            if tried.member.silent or self._overdue(tried):
                slots.pop(tried.member, None)
            else:
                covered.add(tried.number)
        if any(loads[member] < count for member, count in slots.items()):
            numbers = (number for number in self.left if number not in covered)
            waiting = {n: self._held(n) for n in itertools.islice(numbers, sum(slots.values()) + _LOOK_AHEAD)}
            for number, member in place(waiting, {member: loads[member] for member in slots}, slots).items():
                self._begin(number, member, ready[member])

    def pause(self) -> None:
        if self.attempts:
            wait(self.attempts, GLANCE_SECONDS, FIRST_COMPLETED)
        elif self.left:
            time.sleep(GLANCE_SECONDS)

    def _begin(self, number: int, member: Member, capacity: Capacity) -> None:
        context = replace(
            self.context,
            threads=min(self.context.threads, capacity.threads),
            durable=capacity.machine != this_machine(),  # else a commit syncs the files that are still needed then
        )
        key = new_key(f"{self.name}-{number}")
        call = partial(attempt, key, self.left[number], context, bool(self.at_once))
        future = self.executor.connection.call(member.address, key, call)
        self.attempts[future] = _Attempt(number, member, time.monotonic())

    def _held(self, number: int) -> Counter[Member]:
        held: Counter[Member] = Counter()
        for blob in self.left[number].reads:
            if home := self.executor.homes.get(blob.path):
                held[home] += blob.size
        return held

    def _overdue(self, tried: _Attempt) -> bool:
        if self._slowest is None:
            return False
        return time.monotonic() - tried.began > self.executor.roster.stall_seconds + _OVERDUE_FACTOR * self._slowest

    def _finish(self, tried: _Attempt, outcome: Outcome) -> None:
        self._slowest = max(self._slowest or 0.0, time.monotonic() - tried.began)
        for blob in self.left.pop(tried.number).consumes:
            self.executor.homes.pop(blob.path, None)
        self.executor.homes.update((blob.path, tried.member) for blob in outcome.written)

    def _outcome(self, future: Future[Outcome | Failure], tried: _Attempt) -> Outcome | None:
        """None if the attempt was lost with its worker."""
        if not future.cancel() and not isinstance(future.exception(), KilledWorker):
            self.executor.connection.check()
            answer = future.result()
            if isinstance(answer, Outcome):
                return answer
            if answer.missing and Path(answer.missing).exists():
                raise ResourceError(
                    f"worker {tried.member.label} cannot see {answer.missing}. Put it on a file system that "
                    "every worker has at the same path."
                )
            if not isinstance(answer.error, Stopped):
                raise answer.error
        tried.member.recheck()
        died_on = self._died_on[tried.number]
        died_on.append(tried.member.label)
        if len(died_on) > dask.config.get("distributed.scheduler.allowed-failures"):
            raise ResourceError(
                f"{len(died_on)} workers died while they ran the same task ({self.name} {tried.number}): "
                f"{', '.join(died_on)}. Their logs say why. If they ran out of memory, give them more, and run the "
                "same command to go on."
            )
        return None
