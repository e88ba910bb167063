from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Any

import numpy as np

from bigembed.readers.delimited import open_delimited
from bigembed.readers.options import ReadOptions
from bigembed.readers.source import EdgeBatch, EdgeSource
from bigembed.readers.streams import open_input


@dataclass
class _ArrayPart:
    edges: np.ndarray
    size: int = 0
    driver_only: bool = True
    long: bool = False

    def read(self, memory: int, resume: Any = None) -> Any:
        weights = self.edges[:, 2].astype(np.float32) if self.edges.shape[1] > 2 else None
        yield EdgeBatch(self.edges[:, 0].astype(np.int64), self.edges[:, 1].astype(np.int64), weights)


def open_source(inputs: Any, options: ReadOptions) -> EdgeSource:
    if isinstance(inputs, np.ndarray):
        return EdgeSource([_ArrayPart(inputs)], "the array", options.directed, inputs.shape[1] > 2, None)
    (path,) = inputs if isinstance(inputs, list | tuple) else [inputs]
    return open_delimited(open_input(os.fspath(path), options.encoding), options)


def fingerprint(inputs: Any, options: ReadOptions) -> dict[str, str]:
    import xxhash

    if isinstance(inputs, np.ndarray):
        return {"array": xxhash.xxh3_64_hexdigest(inputs.tobytes())}
    paths = inputs if isinstance(inputs, list | tuple) else [inputs]
    return {os.path.abspath(path): str(open_input(os.fspath(path), None).size) for path in paths}
