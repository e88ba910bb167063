"""Opening, resuming, stopping and clearing the job behind an output."""

import errno
import json
import shutil
import signal
import tempfile
import threading
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import filelock
from threadpoolctl import threadpool_limits

from bigembed import system
from bigembed.errors import (
    BigembedError,
    BudgetError,
    DivergedError,
    InputError,
    OptionError,
    ResourceError,
    Stopped,
    StoreError,
)
from bigembed.runtime.executor import Executor, LocalExecutor
from bigembed.runtime.job import MACHINE_STEP, Job, working_memory
from bigembed.runtime.manifest import MANIFEST, Manifest, read_manifest
from bigembed.runtime.resources import Resources
from bigembed.settings import flag
from bigembed.units import format_size

_LOCK = "bigembed.lock"  # also marks the folder as ours
_DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def job_folder(out: Path) -> Path:
    return out.with_name(out.name + ".work")


def make_executor(resources: Resources) -> Executor:
    if resources.scheduler or resources.client:
        from bigembed.runtime.cluster import ClusterExecutor

        return ClusterExecutor(resources)
    from dask.system import CPU_COUNT

    memory = system.memory_limit() // 2 if resources.memory is None else resources.memory
    return LocalExecutor(resources.workers or CPU_COUNT, memory)


def check_same(out: Path, saved: dict[str, Any], wanted: dict[str, Any]) -> None:
    """Refuse to mix two jobs, and name how they differ."""
    wanted, changes = json.loads(json.dumps(wanted)), []
    for name in {**saved, **wanted}:
        before, now = saved.get(name), wanted.get(name)
        if before == now:
            continue
        if isinstance(before, dict) and isinstance(now, dict):
            differing = [key for key in {**before, **now} if before.get(key) != now.get(key)]
            changes.append(f"the {name} changed ({', '.join(differing[:3])})")
        else:
            before, now = ("unset" if value is None else value for value in (before, now))
            changes.append(f"{flag(name)} was {before} and is now {now}")
    if saved.get("command") != wanted.get("command"):
        changes = [f"it was made by `bigembed {saved.get('command')}`"]
    if changes:
        raise OptionError(
            f"{out} belongs to another job: {'; '.join(changes[:4])}. "
            "Repeat the earlier command, choose another output, or start afresh with --overwrite."
        )


@contextmanager
def open_job(out: Path | None, identity: dict[str, Any], resources: Resources) -> Iterator[Job]:
    """The job that makes `out`, resumed if it was begun. Its folder goes away when the block succeeds.

    `identity` is all that the result depends on, as JSON. Without `out` the job is temporary.
    """
    with ExitStack() as stack:
        executor = stack.enter_context(closing(make_executor(resources)))
        temporary = out is None
        if out is None:
            scratch = tempfile.TemporaryDirectory(prefix="bigembed-", dir=_made(resources.work_dir))
            out = Path(stack.enter_context(scratch), "job")
        folder = job_folder(out.absolute())
        stack.enter_context(_full_disk_explained(folder))
        stack.enter_context(_locked(folder))
        job = _load(out, folder, identity, resources, executor)
        stack.enter_context(threadpool_limits(1))  # the job's own threads share out the work
        system.return_large_blocks_at_once()
        try:
            with _stopped_by_signals(job):
                executor.prepare(str(job.manifest.data), job.stop.is_set)
                yield job
        except BaseException as error:
            # Bad input or options fail the same way again, so their work is only in the way of the next try.
            hopeless = isinstance(error, InputError | OptionError) and not job.header["resumed"]
            hopeless |= isinstance(error, DivergedError)
            # Their remedy is --overwrite, which would resume this job once more.
            hopeless |= isinstance(error, InputError | StoreError) and resources.overwrite and job.header["resumed"]
            if isinstance(error, BudgetError):  # so that the next try plans afresh, with more memory
                job.manifest.forget_from(MACHINE_STEP)
            if temporary or hopeless or (isinstance(error, BigembedError) and not job.manifest.steps):
                _clear(folder, job.manifest.data)
                raise
            if not isinstance(error, StoreError):
                with suppress(OSError):  # on a full disk the last checkpoint stands
                    job.commit()
            if isinstance(error, KeyboardInterrupt):
                raise Stopped(f"Stopped. Progress is saved in {folder}: run the same command to go on.") from None
            raise
        _clear(folder, job.manifest.data)


def clear_finished_job(out: Path) -> None:
    """Remove the folder of a job that died after it had put its output in place."""
    folder = job_folder(out.absolute())
    if (folder / _LOCK).exists():
        with _locked(folder):
            saved = read_manifest(folder) or {}
            _clear(folder, folder / saved.get("data", "data"))


def _load(out: Path, folder: Path, identity: dict[str, Any], resources: Resources, executor: Executor) -> Job:
    working_memory(executor)
    overwriting = {"memory": resources.memory} if resources.overwrite else None
    try:
        saved = read_manifest(folder) or {}
    except StoreError:
        if not resources.overwrite:
            raise
        saved = {}
    # "Run the same command to go on" must hold for a command with --overwrite too.
    if saved and overwriting and not (saved.get("overwriting") == overwriting and _can_resume(folder, saved, identity)):
        _clear(folder, folder / saved["data"])
        saved = {}
    if saved:
        check_same(out, saved["identity"], identity)
    elsewhere = resources.work_dir and Path(resources.work_dir).absolute()
    if not saved:
        data = str(elsewhere / f"{out.name}.{uuid.uuid4().hex[:8]}.work") if elsewhere else "data"
    elif elsewhere and (moved := elsewhere / Path(saved["data"]).name).is_dir():
        data = str(moved)
    else:
        data = saved["data"]
    (folder / data).mkdir(parents=True, exist_ok=True)
    header = {"identity": identity, "data": data, "resumed": bool(saved.get("steps")), "overwriting": overwriting}
    header |= {name: saved[name] for name in ("seconds", "progress") if name in saved}
    manifest = Manifest(folder, folder / data, saved)
    job = Job(manifest, executor, header, resources.checkpoint_every, not resources.quiet)
    if not saved:
        job.commit()
    return job


def _can_resume(folder: Path, saved: dict[str, Any], identity: dict[str, Any]) -> bool:
    try:
        check_same(folder, saved["identity"], identity)
        Manifest(folder, folder / saved["data"], saved)
    except (OptionError, StoreError):
        return False
    return True


def _made(folder: str | None) -> str | None:
    if folder:
        Path(folder).mkdir(parents=True, exist_ok=True)
    return folder


def _clear(folder: Path, data: Path) -> None:
    # The manifest goes first, so that it never names a missing file.
    (folder / MANIFEST).unlink(missing_ok=True)
    shutil.rmtree(data, ignore_errors=True)
    for path in folder.iterdir():
        if path.name != _LOCK and path.name.startswith(("draft", "replaced", "data", MANIFEST)):
            shutil.rmtree(path, ignore_errors=True) if path.is_dir() else path.unlink()


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """The system drops the lock with its process, so a dead one blocks nobody."""
    marker = folder / _LOCK
    if folder.exists() and not marker.exists() and (folder.is_file() or any(folder.iterdir())):
        raise StoreError(f"{folder} is in the way, and bigembed did not make it. Move it, or choose another output.")
    folder.mkdir(parents=True, exist_ok=True)
    marker.touch()
    lock = filelock.FileLock(folder / "running", timeout=0)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise StoreError(
            f"another process is working in {folder}. Wait for it, stop it, or choose another output."
        ) from None
    try:
        yield
    finally:
        lock.release()
        if {path.name for path in folder.iterdir()} <= {_LOCK, "running"}:
            (folder / "running").unlink(missing_ok=True)
            marker.unlink()
            folder.rmdir()


@contextmanager
def _full_disk_explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in _DISK_FULL:
            raise
        free = format_size(shutil.disk_usage(folder.parent).free)
        raise ResourceError(
            f"the disk is full ({error.strerror}; {free} free at {folder.parent}). "
            "Make room there and in any --work-dir, then run the same command to go on."
        ) from None


@contextmanager
def _stopped_by_signals(job: Job) -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = {number: signal.signal(number, lambda *_: job.stop.set()) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
