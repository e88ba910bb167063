"""Where tasks run. The default is Dask's scheduler on this process's threads."""

import dataclasses
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, Protocol

from bigembed.runtime.task import Context, Outcome, Task, execute


class Executor(Protocol):
    workers: int  # processes, each with its own memory
    threads: int  # of each worker
    memory: int  # the budget of each worker
    local: bool  # whether tasks share the driver's memory

    def prepare(self, folder: str, stopping: Callable[[], bool]) -> None:
        """Check that tasks can work in `folder`."""

    def run(
        self,
        name: str,
        tasks: dict[int, Task],
        context: Context,
        at_once: int | None,
        done: Callable[[int, Outcome], None],
    ) -> None:
        """Call `done` in this thread, once for each task.

        A worker runs `at_once` light tasks side by side; with None, one task has all of it.
        """

    def close(self) -> None: ...


@dataclasses.dataclass
class LocalExecutor:
    threads: int
    memory: int
    workers: int = 1
    local: bool = True

    def prepare(self, folder: str, stopping: Callable[[], bool]) -> None:
        """This process made the folder, so there is nothing to check."""

    def run(
        self,
        name: str,
        tasks: dict[int, Task],
        context: Context,
        at_once: int | None,
        done: Callable[[int, Outcome], None],
    ) -> None:
        from dask.local import get_async

        over = threading.Event()

        def stopping() -> bool:
            return over.is_set() or bool(context.stopping and context.stopping())

        def finished(key: str, outcome: Outcome, *_: Any) -> None:
            done(numbers[key], outcome)

        # Dask takes independent tasks from the highest key down, as text.
        numbers = {f"{name}-{10**9 - 1 - number}": number for number in tasks}
        graph = {
            key: (partial(execute, tasks[number], dataclasses.replace(context, stopping=stopping), bool(at_once)),)
            for key, number in numbers.items()
        }
        # The second of two heavy tasks fetches its files and waits, so it can start during a commit.
        slots = at_once or 2
        with ThreadPoolExecutor(slots) as pool:
            try:
                callbacks = [(None, None, None, finished, None)]
                get_async(pool.submit, slots, graph, list(graph), callbacks=callbacks, chunksize=1)
            finally:
                over.set()

    def close(self) -> None:
        """The threads end with each run."""
