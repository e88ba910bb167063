"""Run a command and report its time, peak memory, storage traffic and peak disk.

    python -m bench.measure [--watch FOLDER] [--evict PATH] -- COMMAND...

Memory is the larger of two figures: the exact high-water mark of the largest process, and the sum over the
process tree, sampled. Peak disk is sampled. Reads and writes are those that reach storage, so a read from the
page cache counts for nothing. Eviction needs Linux, and leaves pages that are mapped or not yet written.
"""

import argparse
import contextlib
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from bigembed.units import format_duration, format_size

SAMPLE_SECONDS = 0.2
MONITOR_SHARE = 0.02  # of one core
# Otherwise some installers leave a Python program to compile its imports on every run.
KEEP_BYTECODE = {"PYTHONDONTWRITEBYTECODE": ""}
LAUNCHER = Path(__file__).with_name("launcher.py")


@dataclass(frozen=True)
class Measurement:
    seconds: float
    cpu_seconds: float
    peak_memory: int
    read: int
    written: int
    peak_disk: int
    monitor_cpu_seconds: float
    stdout: str

    @property
    def report(self) -> dict[str, Any]:
        """The JSON object that the command printed."""
        return json.loads(self.stdout)

    def describe(self) -> str:
        return (
            f"time         {format_duration(self.seconds)} ({self.cpu_seconds:.1f} s of CPU, "
            f"and {self.monitor_cpu_seconds:.2f} s for the monitor)\n"
            f"peak memory  {format_size(self.peak_memory)} ({self.peak_memory:,} bytes)\n"
            f"peak disk    {format_size(self.peak_disk)} ({self.peak_disk:,} bytes)\n"
            f"read         {format_size(self.read)}\n"
            f"written      {format_size(self.written)}"
        )


def measure(
    command: Sequence[object],
    *,
    watch: Sequence[Path] = (),
    evict: Sequence[Path] = (),
    environment: Mapping[str, str] | None = None,
    show_stderr: bool = False,
) -> Measurement:
    """Run `command`, sizing the files under `watch` and evicting those under `evict`. Exit if it fails."""
    words = [str(word) for word in command]
    evict_from_cache(evict, flush=True)
    peak_tree = peak_disk = 0
    with tempfile.TemporaryDirectory() as folder:
        report, stdout, stderr = (Path(folder, name) for name in ("report", "stdout", "stderr"))
        with stdout.open("wb") as out, stderr.open("wb") as errors:
            launcher = psutil.Popen(
                [sys.executable, "-I", "-S", str(LAUNCHER), str(report), *words],
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=None if show_stderr else errors,
                env={**os.environ, **KEEP_BYTECODE, **(environment or {})},
            )
        began = time.thread_time()
        with launcher:
            while launcher.poll() is None:
                sample_began = time.thread_time()
                peak_tree = max(peak_tree, _resident_below(launcher))
                peak_disk = max(peak_disk, disk_used(watch))
                evict_from_cache(evict)
                # Among thousands of files, sample less often. Eviction must not slacken, whatever it costs.
                rest = 0 if evict else (time.thread_time() - sample_began) / MONITOR_SHARE
                time.sleep(max(SAMPLE_SECONDS, rest))
        used = json.loads(report.read_text()) if report.exists() else {"status": launcher.returncode}
        if status := used.pop("status"):
            sys.exit(f"{stderr.read_text()[-2000:]}\n{shlex.join(words)} ended with status {status}")
        used["peak_memory"] = max(used["peak_memory"], peak_tree)
        return Measurement(
            **used,
            peak_disk=max(peak_disk, disk_used(watch)),
            monitor_cpu_seconds=time.thread_time() - began,
            stdout=stdout.read_text(),
        )


def median(runs: Iterable[Measurement]) -> Measurement:
    ordered = sorted(runs, key=lambda run: run.seconds)
    return ordered[len(ordered) // 2]


def disk_used(roots: Iterable[Path]) -> int:
    """Bytes allocated to the files under `roots`. A file with several names counts once."""
    sizes = {}
    for path in _files(roots):
        with contextlib.suppress(FileNotFoundError):
            status = os.lstat(path)
            sizes[status.st_dev, status.st_ino] = status.st_blocks * 512
    return sum(sizes.values())


def evict_from_cache(roots: Iterable[Path], flush: bool = False) -> None:
    for path in _files(roots):
        with contextlib.suppress(FileNotFoundError):
            descriptor = os.open(path, os.O_RDONLY)
            try:
                if flush:
                    os.fsync(descriptor)
                os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
            finally:
                os.close(descriptor)


def _files(roots: Iterable[Path]) -> Iterator[str]:
    """As plain text: making thousands of Path objects would cost more than the system calls."""
    for root in roots:
        if root.is_file():
            yield str(root)
        for folder, _, names in os.walk(root):
            yield from (f"{folder}/{name}" for name in names)


def _resident_below(parent: psutil.Process) -> int:
    total = 0
    for process in parent.children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            total += process.memory_info().rss
    return total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--watch", type=Path, action="append", default=[], help="a folder to size")
    parser.add_argument("--evict", type=Path, action="append", default=[], help="keep out of the page cache")
    parser.add_argument("command", nargs="+")
    args = parser.parse_args()
    result = measure(args.command, watch=args.watch, evict=args.evict, show_stderr=True)
    print(result.stdout + result.describe())


if __name__ == "__main__":
    main()
