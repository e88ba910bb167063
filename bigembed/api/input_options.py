"""The options that say what the graph is. Light enough for --help."""

from dataclasses import dataclass
from typing import Any

from bigembed.readers.options import ReadOptions
from bigembed.settings import setting


@dataclass(frozen=True, kw_only=True)
class InputOptions(ReadOptions):
    features: Any = setting(None, "node features: .npy, .npz, or Parquet or CSV with an id column", metavar="FILE")
