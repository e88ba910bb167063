"""What runs inside a Dask worker."""

import functools
import os
import socket
import tempfile
import traceback
from dataclasses import dataclass, replace
from pathlib import Path

import psutil
from distributed import Status, get_worker
from threadpoolctl import threadpool_limits

from bigembed import system
from bigembed.errors import ResourceError, Stopped
from bigembed.runtime.task import Context, Outcome, Task, execute
from bigembed.version import VERSION

_CLOSING = (Status.closing, Status.closed, Status.failed)


@dataclass(frozen=True)
class Capacity:
    threads: int
    memory: int | None  # what Dask lets the process use undisturbed; None if it has no limit
    machine: tuple[str, float]
    machine_memory: int


@dataclass(frozen=True)
class Failure:
    """Returned, not raised: Dask would log the task's bytes, and shut the worker down on a `Stopped`."""

    error: BaseException
    missing: str | None  # the file that was not found, if that was the cause


def this_machine() -> tuple[str, float]:
    return socket.gethostname(), psutil.boot_time()


def examine(version: str, probe: str | None) -> Capacity:
    """Check that this worker can serve a driver of `version`, which has made the file `probe`."""
    if version != VERSION:
        raise ResourceError(f"has bigembed {VERSION}, and the driver has {version}. Install the same on both.")
    if probe:
        folder = Path(probe).parent
        try:
            Path(probe).stat()
            tempfile.TemporaryFile(dir=folder).close()
        except OSError as error:
            raise ResourceError(
                f"cannot work in {folder} ({error.strerror}). Put the output, or --work-dir, on a file system "
                "that every worker has at the same path."
            ) from None
    execute(Task(lambda _: None), Context("", 0, 1), light=False)  # waits for any heavy task that hangs here
    worker = get_worker()
    limits = worker.memory_manager
    shares = [share for share in (limits.memory_spill_fraction, limits.memory_pause_fraction) if share]
    memory = int(limits.memory_limit * min(shares, default=0.9)) if limits.memory_limit else None
    return Capacity(worker.state.nthreads, memory, this_machine(), system.memory_limit())


def attempt(key: str, task: Task, context: Context, light: bool) -> Outcome | Failure:
    """Run the task that Dask knows as `key`, for as long as the driver wants it."""
    _tune_process()
    worker = get_worker()
    known = worker.state.tasks[key]

    def unwanted() -> bool:
        # The scheduler cancels a task that the driver lets go of, also by dying.
        return known.state == "cancelled" or worker.status in _CLOSING

    def report(amount: float, loss: float | None) -> None:
        if unwanted():  # nobody would take the part that is done, so do not let the task save it
            raise Stopped

    try:
        outcome = execute(task, replace(context, stopping=unwanted, report=report), light)
    except (Exception, Stopped) as error:
        error.add_note(f"On worker {worker.address}:\n{traceback.format_exc()}")
        return Failure(error, _missing_file(error))
    if unwanted():
        for blob in outcome.written:
            Path(blob.path).unlink(missing_ok=True)
        return Failure(Stopped(), None)
    return outcome


@functools.cache
def _tune_process() -> None:
    # The task's own threads share out the work. The variables are for libraries that load later.
    threadpool_limits(1)
    os.environ.update({f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")})
    system.return_large_blocks_at_once()


def _missing_file(error: BaseException | None) -> str | None:
    if isinstance(error, FileNotFoundError) and error.filename:
        return str(error.filename)
    return _missing_file(error.__context__) if error else None
