"""The first pass: each part of a source is read once, into stored chunks."""

from __future__ import annotations

import threading
import time
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from bigembed.errors import InputError
from bigembed.ingest.share import Share
from bigembed.ingest.strings import MEMORY_PER_ID, IdColumn, Strings, most_digits
from bigembed.readers.source import EdgeBatch, EdgeSource, Part
from bigembed.runtime.blob import allocate
from bigembed.runtime.column import Column
from bigembed.runtime.records import record
from bigembed.runtime.task import Context, Task

if TYPE_CHECKING:
    import pyarrow as pa

SHOWN_SKIPPED = 5
TASK_SECONDS = 5.0  # of a long part. Where its tasks end changes nothing in the graph.
_WAVE_PARTS = 32  # for each thread
_MOST_EXPANSION = 256  # from a file that cannot stream to the memory that reading it takes


@record
@dataclass(frozen=True)
class Chunk:
    """Edges, or, with one empty column, nodes alone."""

    sources: IdColumn
    targets: IdColumn
    weights: Column | None


@record
@dataclass
class Reading:
    chunks: list[Chunk] = field(default_factory=list)
    counts: dict[str, int] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)
    least: int = 0  # of 0 and the integer ids
    most: int = 0
    # Where an unfinished part goes on: the name of its open reader, and the position for a new one.
    pause: tuple[str, Any] | None = None

    def add(self, other: Reading) -> None:
        self.chunks += other.chunks
        for name, count in other.counts.items():
            self.counts[name] = self.counts.get(name, 0) + count
        self.skipped = (self.skipped + other.skipped)[:SHOWN_SKIPPED]
        self.least, self.most, self.pause = (
            min(self.least, other.least),
            max(self.most, other.most),
            other.pause,
        )


def read_source(share: Share, source: EdgeSource) -> Reading:
    job, parts, chunk_memory = share.job, source.parts, share.memory
    if len(parts) == 1:  # it may be a format that has to be loaded whole
        share = Share(job, min(job.memory, max(share.memory, _MOST_EXPANSION * parts[0].size)))
    readings = [Reading() for _ in parts]

    def arguments(number: int) -> tuple[Any, ...]:
        return parts[number], readings[number].pause, share.memory // 2, chunk_memory, share.at_once

    try:
        width = job.step("open parts", lambda: share.at_once * job.workers)
        waiting = [number for number, part in enumerate(parts) if not part.driver_only]
        while waiting:
            # Bad lines are looked at between waves, so that the one reported is the first.
            wave = waiting[: _WAVE_PARTS * width]
            longs = [number for number in wave if parts[number].long]
            wave = wave[: wave.index(longs[width])] if len(longs) > width else wave
            # On a cluster, naming its last chunk sends a part back to the worker that has its reader open.
            tasks = (Task(_read_or_explain, *arguments(at), reads=readings[at].chunks[-1:]) for at in wave)
            results = share.run("read", tasks)
            for number, result in zip(wave, results, strict=True):
                if isinstance(result, str):
                    raise InputError(result)
                readings[number].add(result)
            waiting = [number for number in wave if readings[number].pause] + waiting[len(wave) :]
        for number in (number for number, part in enumerate(parts) if part.driver_only):
            job.reserve(share.memory)
            while True:
                readings[number].add(job.call_here("read", _read, *arguments(number)))
                if not readings[number].pause:
                    break
    finally:
        _PAUSED.forget(str(job.manifest.data))
    whole = Reading()
    for reading in readings:
        whole.add(reading)
    return whole


class _PausedReaders:
    """The open readers of long parts, between their tasks. On a cluster a task may not find its own."""

    def __init__(self) -> None:
        self._readers: dict[tuple[str, str], Iterator[EdgeBatch]] = {}
        self._lock = threading.Lock()

    def keep(self, folder: str, reader: Iterator[EdgeBatch], most: int) -> str:
        name = uuid.uuid4().hex
        with self._lock:
            self._readers[folder, name] = reader
            for key in [key for key in self._readers if key[0] == folder][:-most]:
                del self._readers[key]
        return name

    def take(self, folder: str, name: str) -> Iterator[EdgeBatch] | None:
        with self._lock:
            return self._readers.pop((folder, name), None)

    def forget(self, folder: str) -> None:
        with self._lock:
            self._readers = {key: reader for key, reader in self._readers.items() if key[0] != folder}


_PAUSED = _PausedReaders()


def _read_or_explain(context: Context, *args: Any) -> Reading | str:
    try:
        return _read(context, *args)
    except InputError as error:
        return str(error)


def _read(
    context: Context,
    part: Part,
    pause: tuple[str, Any] | None,
    memory: int,
    chunk_memory: int,
    most_open: int,
) -> Reading:
    name, resume = pause or ("", None)
    batches = _PAUSED.take(context.folder, name) or iter(part.read(memory, resume))
    reading, began = Reading(), time.monotonic()
    edges, lone_sources, lone_targets = writers = [_Writer(context, reading, chunk_memory) for _ in range(3)]
    nothing = np.empty(0, np.int64)
    for batch in batches:
        edges.add(batch.sources, batch.targets, batch.weights)
        if batch.lone_sources is not None:
            lone_sources.add(batch.lone_sources, nothing, None)
        if batch.lone_targets is not None:
            lone_targets.add(nothing, batch.lone_targets, None)
        reading.add(Reading(counts=batch.counts, skipped=batch.skipped))
        context.advance(batch.consumed if part.size else len(batch.sources))
        if part.long and batch.resume is not None and time.monotonic() - began >= TASK_SECONDS:
            reading.pause = _PAUSED.keep(context.folder, batches, most_open), batch.resume
            break
    for writer in writers:
        writer.flush()
    return reading


class _Writer:
    """Gathers batches into chunks that every later task can hold."""

    def __init__(self, context: Context, reading: Reading, memory: int) -> None:
        self._context, self._reading = context, reading
        self._most_ids, self._most_text = memory // MEMORY_PER_ID, min(memory // 16, 2**30)
        self._columns: tuple[list[Any], list[Any]] = ([], [])
        self._weights: list[np.ndarray] = []
        self._ids = self._text = 0

    def add(self, sources: np.ndarray | pa.Array, targets: np.ndarray | pa.Array, weights: np.ndarray | None) -> None:
        count = max(len(sources), len(targets))
        text = sum(ids.nbytes for ids in (sources, targets) if not isinstance(ids, np.ndarray))
        if count > self._most_ids or (text > self._most_text and count > 1):
            for half in (slice(count // 2), slice(count // 2, count)):
                self.add(sources[half], targets[half], None if weights is None else weights[half])
            return
        if self._ids + count > self._most_ids or self._text + text > self._most_text:
            self.flush()
        for column, ids in zip(self._columns, (sources, targets), strict=True):
            if len(ids):
                column.append(self._copy(ids))
        if weights is not None:
            self._weights.append(weights.astype(np.float32))
        self._ids, self._text = self._ids + count, self._text + text

    def flush(self) -> None:
        if self._ids:
            weights = self._join(self._weights) if self._weights else None
            sources, targets = map(self._write, self._columns)
            self._reading.chunks.append(Chunk(sources, targets, weights))
        self._columns, self._weights, self._ids, self._text = ([], []), [], 0, 0

    def _copy(self, ids: np.ndarray | pa.Array) -> np.ndarray | Strings:
        if not isinstance(ids, np.ndarray):
            strings = Strings.from_arrow(ids)
            if (ids := strings.decimals()) is None:
                return strings
        least, most, reading = int(ids.min()), int(ids.max()), self._reading
        reading.least, reading.most = min(reading.least, least), max(reading.most, most)
        return ids.astype(np.uint32 if least >= 0 and most < 2**32 else np.int64)

    def _write(self, parts: list[Any]) -> IdColumn:
        if any(isinstance(part, Strings) for part in parts):
            texts = [part if isinstance(part, Strings) else Strings.from_numbers(part, True) for part in parts]
            return Strings.join(texts).write(self._context)
        values = self._join(parts) if parts else Column("uint32", (0,), [])
        digits = max(8, most_digits(self._reading.least, self._reading.most))
        return IdColumn(values, None, 0, len(values), digits * len(values))

    def _join(self, parts: list[np.ndarray]) -> Column:
        out = allocate(sum(map(len, parts)), np.result_type(*{part.dtype for part in parts}))
        return self._context.write(np.concatenate(parts, out=out), give=True)
