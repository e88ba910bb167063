"""A plain `dask scheduler` and `dask worker` processes, for benchmarks and tests. No dashboard is served."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

BIGEMBED = [sys.executable, "-m", "bigembed"]


def wait_until(condition: Callable[[], Any], seconds: float = 120) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"{condition} did not come true in {seconds} s")
        time.sleep(0.02)


class Processes:
    """Keeps logs in `folder`, and kills what it started on the way out. `inside` is a prefix such as `ip netns`."""

    def __init__(self, folder: Path, environment: Mapping[str, str] | None = None) -> None:
        self.folder, self.file = folder, folder / "scheduler.json"
        self.environment = {**os.environ, "DASK_TEMPORARY_DIRECTORY": str(folder), **(environment or {})}
        self.started: dict[str, subprocess.Popen[bytes]] = {}
        folder.mkdir(parents=True, exist_ok=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for name in reversed(list(self.started)):
            self.kill(name)

    def start(self, name: str, command: Sequence[object]) -> subprocess.Popen[bytes]:
        with (self.folder / f"{name}.log").open("wb") as log:
            words = [str(word) for word in command]
            self.started[name] = subprocess.Popen(words, stdout=log, stderr=log, env=self.environment)
        return self.started[name]

    def log(self, name: str) -> str:
        return (self.folder / f"{name}.log").read_text()

    def kill(self, name: str) -> None:
        process = self.started.pop(name)
        process.kill()
        process.wait()

    def scheduler(self, *options: object, host: str = "127.0.0.1", inside: Sequence[str] = ()) -> str:
        self.file.unlink(missing_ok=True)
        self._dask("scheduler", "scheduler", ["--port", 0, *options], host, inside)
        wait_until(lambda: self.file.exists() and self.file.stat().st_size)
        return json.loads(self.file.read_text())["address"]

    def worker(
        self,
        name: str,
        *options: object,
        threads: int = 1,
        memory: str = "2GiB",
        host: str = "127.0.0.1",
        inside: Sequence[str] = (),
    ) -> None:
        sizes = ["--nthreads", threads, "--memory-limit", memory]
        self._dask(name, "worker", ["--no-nanny", "--name", name, *sizes, *options], host, inside)

    def wait_for_workers(self, *names: str) -> None:
        wait_until(lambda: all("Registered to" in self.log(name) for name in names))

    def _dask(self, name: str, role: str, options: Sequence[object], host: str, inside: Sequence[str]) -> None:
        # Even without a dashboard, Dask serves a few pages, and by default on every interface.
        listening = ["--host", host, "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command = [sys.executable, "-m", f"distributed.cli.dask_{role}", "--scheduler-file", self.file]
        self.start(name, [*inside, *command, *listening, *options])
