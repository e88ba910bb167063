"""Results other than vectors, as Parquet files that say who wrote them."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bigembed.output.placing import drafted, parquet_writer
from bigembed.runtime.job import Job

if TYPE_CHECKING:
    import pyarrow as pa


def publish_table(job: Job, out: Path, tables: Iterator[pa.Table], description: dict[str, Any]) -> None:
    """`tables` gives at least one, and all have the same columns."""
    first = next(tables)
    with drafted(job, out, description) as draft, parquet_writer(draft, first.schema, description) as writer:
        for table in itertools.chain([first], tables):
            job.check()
            writer.write_table(table)
            job.advance(len(table))
