"""Which workers there are, which of them passed their check, and which have fallen silent."""

import logging
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from typing import Any

from bigembed.errors import BigembedError, ResourceError, Stopped
from bigembed.runtime.connection import GLANCE_SECONDS, Connection, dask_timeout, new_key
from bigembed.runtime.remote import Capacity, examine
from bigembed.units import format_duration, format_size
from bigembed.version import VERSION

_POLL_SECONDS = 0.5
_GATHERING_SECONDS = 3.0  # workers that start together arrive within this of each other

log = logging.getLogger("bigembed")


@dataclass(eq=False)
class Member:
    address: str
    label: str
    heartbeat: float = 0.0  # by the scheduler's clock, which is compared with no other
    heard: float = 0.0  # when that last changed
    silent: bool = False
    gone: bool = False
    check: Future[Capacity] | None = None
    capacity: Capacity | None = None  # once it has passed
    fault: str | None = None  # once it has not

    def recheck(self) -> None:
        """Give it no task until it has passed a new check."""
        if self.check:
            self.check.cancel()
        self.check = self.capacity = self.fault = None


class Roster:
    def __init__(self, connection: Connection, timeout: float, quiet: bool) -> None:
        self.connection, self.timeout, self.quiet = connection, timeout, quiet
        self.stall_seconds = dask_timeout("tcp")
        self.stopping: Callable[[], bool] = lambda: False
        self.members: dict[str, Member] = {}
        self.least_memory = 0
        self._probe: str | None = None
        self._poll: Future[tuple[float, dict[str, Any]]] | None = None
        self._polled = float("-inf")
        self._alone_since: float | None = None
        self._told = self._working = False

    @property
    def ready(self) -> dict[Member, Capacity]:
        return {member: member.capacity for member in self.members.values() if member.capacity and not member.silent}

    def muster(self, probe: str | None) -> list[Capacity]:
        """Wait for workers, and check all that are there. From here on an unfit one is only left out."""
        self._probe, self._working = probe, False
        for member in self.members.values():
            member.recheck()
        first_ready = last_arrival = None
        count, had_to_wait = 0, False
        while True:
            self.refresh()
            now, ready = time.monotonic(), self.ready
            had_to_wait = had_to_wait or self._told
            if had_to_wait and len(self.members) > count:
                last_arrival = now
            count = len(self.members)
            if ready:
                first_ready = first_ready or now
                # One that is busy with somebody else's tasks can join later.
                answered = all(member.capacity or member.silent for member in self.members.values())
                gathered = last_arrival is None or now - last_arrival > _GATHERING_SECONDS
                if (answered and gathered) or now - first_ready > self.stall_seconds:
                    self._working = True
                    return list(ready.values())
            time.sleep(GLANCE_SECONDS / 5)

    def refresh(self) -> None:
        """Take in the news, without waiting for any. Raises if the job cannot or should not go on."""
        if self.stopping():
            raise Stopped
        self.connection.check()
        if self._poll and self._poll.done():
            poll, self._poll = self._poll, None
            self._update(*poll.result())
            self._watch_for_none()
        if not self._poll and time.monotonic() - self._polled > _POLL_SECONDS:
            self._poll = self.connection.list_workers(max(self.timeout, self.stall_seconds))
        for member in self.members.values():
            self._examine(member)
        if self.ready:
            self._alone_since, self._told = None, False

    def tell(self, news: str) -> None:
        if not self.quiet:
            log.warning("bigembed: %s", news)

    def close(self) -> None:
        for member in self.members.values():
            member.recheck()
        if self._poll:
            self._poll.cancel()

    def _update(self, now: float, workers: dict[str, Any]) -> None:
        self._polled = now
        for address in self.members.keys() - workers.keys():
            member = self.members.pop(address)
            member.gone = True
            member.recheck()
            self.tell(f"worker {member.label} has left.")
        for address, facts in workers.items():
            label = address if facts["name"] == address else f"{facts['name']} ({address})"
            member = self.members.setdefault(address, Member(address, label, heard=now))
            # A worker that Dask has paused beats on, but starts no task.
            if facts["status"] == "running" and facts["last_seen"] != member.heartbeat:
                member.heartbeat, member.heard = facts["last_seen"], now
            was_silent, member.silent = member.silent, now - member.heard > self.stall_seconds
            if member.silent and not was_silent:
                self.tell(f"worker {member.label} has stalled. Its tasks go to the others.")

    def _examine(self, member: Member) -> None:
        if member.capacity or member.fault:
            return
        if not member.check:
            member.check = self.connection.call(
                member.address, new_key("check"), partial(examine, VERSION, self._probe)
            )
        elif member.check.done():
            try:
                member.capacity = self._large_enough(member.check.result())
            except BigembedError as error:
                member.fault = f"worker {member.label} {error}"
            except Exception as error:
                self.connection.check()
                member.fault = (
                    f"worker {member.label} cannot run bigembed {VERSION} ({error}). "
                    "Give it the driver's versions of Python and of bigembed."
                )
            if member.fault and not self._working:
                raise ResourceError(member.fault)
            if member.fault:
                log.warning("bigembed: %s It is left out.", member.fault)

    def _large_enough(self, capacity: Capacity) -> Capacity:
        if capacity.memory is not None and capacity.memory < self.least_memory:
            raise ResourceError(
                f"may use {format_size(capacity.memory)} of memory, and the job is planned for "
                f"{format_size(self.least_memory)}. Raise its --memory-limit."
            )
        return capacity

    def _watch_for_none(self) -> None:
        if self.ready:
            return
        self._alone_since = self._alone_since or self._polled
        waited = self._polled - self._alone_since
        being_checked = any(not member.silent and not member.fault for member in self.members.values())
        if being_checked and waited < self.stall_seconds:
            return
        address, timeout = self.connection.address, format_duration(self.timeout)
        if waited >= self.timeout:
            raise ResourceError(
                f"the cluster at {address} has had no usable worker for {timeout}. Start one, or raise "
                "--worker-timeout, and run the same command to go on."
            )
        if not self._told:
            self._told = True
            self.tell(f"waiting up to {timeout} for a worker at {address}.")
