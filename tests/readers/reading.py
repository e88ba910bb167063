"""Reads a whole source into Python lists."""

from collections import Counter
from dataclasses import dataclass, field

from bigembed.readers.open import open_source
from bigembed.readers.options import ReadOptions


def texts(ids):
    if ids is None:
        return []
    return ids.to_pylist() if hasattr(ids, "to_pylist") else list(map(str, ids.tolist()))


def edges_of(batch):
    weights = [] if batch.weights is None else [batch.weights.tolist()]
    return list(zip(texts(batch.sources), texts(batch.targets), *weights, strict=True))


@dataclass
class Read:
    source: object
    edges: list = field(default_factory=list)
    lone_sources: list = field(default_factory=list)
    lone_targets: list = field(default_factory=list)
    counts: Counter = field(default_factory=Counter)
    skipped: list = field(default_factory=list)

    @property
    def notes(self):
        return " ".join(self.source.description["notes"])


def read(inputs, memory=2**24, **options):
    result = Read(open_source(inputs, ReadOptions(**options)))
    for part in result.source.parts:
        for batch in part.read(memory):
            assert (batch.weights is not None) == result.source.weighted
            result.edges += edges_of(batch)
            result.lone_sources += texts(batch.lone_sources)
            result.lone_targets += texts(batch.lone_targets)
            result.counts.update(batch.counts)
            result.skipped += batch.skipped
    return result


def write(path, text):
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path
