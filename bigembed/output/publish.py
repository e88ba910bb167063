"""The last stage of a job: its model becomes the output."""

from pathlib import Path
from typing import Any

import numpy as np

from bigembed.output.placing import drafted
from bigembed.output.writers import SUFFIXES, check_ids, write_vectors
from bigembed.runtime.job import Job
from bigembed.store.model_store import Contents, write_model
from bigembed.store.selection import Selection

MODEL_SUFFIXES = (".zarr", *SUFFIXES)


def is_store(out: Path) -> bool:
    return out.suffix.lower() == ".zarr"


def publish_model(
    job: Job,
    out: Path,
    contents: Contents,
    description: dict[str, Any],
    side: int | None = None,
    ranks: np.ndarray | None = None,
) -> None:
    """A store gets all of `contents`. A file gets the vectors of `side` or of `ranks`."""
    if is_store(out):
        with drafted(job, out, description) as draft:
            write_model(job, draft, contents, description)
        return
    selection = Selection(contents.ids, contents.vectors, side, ranks)
    check_ids(out, contents.ids, side, (selection.read_ids(*span) for span in selection.spans()))
    description = description | {"nodes": len(selection)}
    if contents.ids.sides:
        first = contents.ids.first_side
        on_first = int((ranks < first).sum()) if ranks is not None else 0 if side else first
        description["side_nodes"] = [on_first, len(selection) - on_first]
    with drafted(job, out, description) as draft:
        write_vectors(job, draft, selection, description)
