"""How the light tasks of an import share a worker's memory."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

from bigembed.runtime.job import Job
from bigembed.runtime.task import Task
from bigembed.units import MIB

T = TypeVar("T")

LEAST_SHARE = 16 * MIB
# A sort takes one pass if memory grows with the square root of its input. More only keeps results out of RAM.
_BYTES_PER_ROOT_EDGE = 2**15


@dataclass(frozen=True)
class Share:
    """Runs tasks side by side, each with `memory` bytes. The size of every chunk and run follows from it."""

    job: Job
    memory: int

    @classmethod
    def choose(cls, job: Job, edges: int) -> "Share":
        """The share for about that many edges. A resumed job keeps its first choice."""
        wanted = max(LEAST_SHARE, _BYTES_PER_ROOT_EDGE * math.isqrt(edges))
        at_once = max(1, min(job.threads, job.memory // max(LEAST_SHARE, wanted // 8)))
        return cls(job, job.step("share", lambda: min(wanted, job.memory // at_once)))

    @property
    def at_once(self) -> int:
        return max(1, min(self.job.threads, self.job.memory // self.memory))

    def run(self, name: str, tasks: Iterable[Task]) -> list[Any]:
        tasks = list(tasks)
        at_once = max(1, min(self.at_once, len(tasks)))
        self.job.reserve(at_once * self.memory)
        return self.job.run(name, tasks, at_once)

    def call(self, name: str, task: Task) -> Any:
        return self.run(name, [task])[0]


def strides(total: int, step: int) -> list[tuple[int, int]]:
    """Ranges at multiples of `step`. Reads that start on a block of a file verify no block twice."""
    return [(start, min(total, start + step)) for start in range(0, total, step)]


def grouped(items: Iterable[T], size: Callable[[T], int], most: int) -> list[list[T]]:
    """Consecutive items whose sizes add up to at most `most`. A larger item is a group by itself."""
    groups: list[list[T]] = []
    total = 0
    for item in items:
        total += size(item)
        if not groups or total > most:
            groups.append([])
            total = size(item)
        groups[-1].append(item)
    return groups
