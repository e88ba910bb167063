"""Results other than vectors, as Parquet files that say who wrote them."""

from __future__ import annotations

import itertools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bigembed.output.placing import PARQUET_KEY, drafted, stamped
from bigembed.runtime.job import Job

if TYPE_CHECKING:
    import pyarrow as pa


def publish_table(job: Job, out: Path, tables: Iterator[pa.Table], description: dict[str, Any]) -> None:
    """`tables` gives at least one, and all have the same columns."""
    import pyarrow.parquet as pq

    first = next(tables)
    schema = first.schema.with_metadata({PARQUET_KEY: json.dumps(stamped(description))})
    with drafted(job, out, description) as draft, pq.ParquetWriter(draft, schema) as writer:
        for table in itertools.chain([first], tables):
            job.check()
            writer.write_table(table)
            job.advance(len(table))
