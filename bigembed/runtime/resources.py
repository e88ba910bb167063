"""The settings that say where and how a job runs. None of them but the first two changes what it computes."""

import os
from dataclasses import dataclass
from typing import Any

from bigembed.settings import Settings, setting
from bigembed.units import parse_duration, parse_size


@dataclass(frozen=True, kw_only=True)
class Resources(Settings):
    deterministic: bool = setting(False, "give the same bytes on every run, whatever --workers is", bool)
    partitions: int | None = setting(
        None, "1, or the square of a prime: 4, 9, 25, 49... (default: the fewest that fit)", int, least=1
    )
    memory: int | None = setting(
        None,
        "peak resident memory, such as 4GiB; on a cluster, of each worker (default: half of what there is)",
        parse_size,
        metavar="SIZE",
    )
    workers: int | None = setting(None, "threads (default: one for each core)", int, least=1, most=1024)
    scheduler: str | None = setting(None, "a Dask scheduler's address, or its scheduler file", metavar="ADDRESS")
    worker_timeout: float = setting(
        "10m", "how long to wait while a cluster has no worker", parse_duration, metavar="TIME"
    )
    checkpoint_every: float = setting("5m", "the longest time between checkpoints", parse_duration, metavar="TIME")
    work_dir: str | None = setting(
        None, "where working files go (default: beside the output)", os.fspath, metavar="FOLDER"
    )
    overwrite: bool = setting(False, "start afresh, replacing what bigembed wrote there before", bool)
    quiet: bool = setting(False, "show no progress", bool)
    client: Any = None  # a distributed.Client; Python only
