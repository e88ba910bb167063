"""A sample of the labelled nodes, from a label file of any length."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse

from bigembed.api.analysis_options import LabelOptions
from bigembed.api.jobs import PathLike
from bigembed.api.scanning import read_side_table
from bigembed.errors import InputError, OptionError
from bigembed.kernels.lots import text_lots
from bigembed.kernels.random import seed_of
from bigembed.store.ids import Ids
from bigembed.store.selection import side_number

MOST_LABELS = 5000
_MOST_ROWS = 2**19  # of the file, that are looked up in the model
_ROW_BYTES = 256


@dataclass(frozen=True)
class Labels:
    ranks: np.ndarray  # in a random order
    truth: scipy.sparse.csr_array  # a row for each of them, and a column for each name
    names: list[str]
    counts: dict[str, Any]  # for a report


def as_table(labels: Any) -> PathLike | list[Any]:
    """A file stays a file. A mapping or a pandas Series gives each id a label, or a collection of them."""
    if isinstance(labels, str | os.PathLike):
        return labels
    if not hasattr(labels, "items"):
        return list(labels)
    return [
        (name, label)
        for name, own in labels.items()
        for label in (own if isinstance(own, Iterable) and not isinstance(own, str) else [own])
        if label is not None and label == label  # not NaN
    ]


def read_labels(ids: Ids, labels: Any, options: LabelOptions, most: int, memory: int) -> Labels:
    """Up to `most` of the nodes that have a label, each with all of its own."""
    labels = as_table(labels)
    title = "the labels" if isinstance(labels, list) else str(labels)
    rows, whole = _sample_rows(labels, options, min(max(_MOST_ROWS, 4 * most), memory // (2 * _ROW_BYTES)))
    if not len(rows):
        raise InputError(f"there is no label in {title}. Each line needs an id and a label.")
    nodes, side = rows["id"].combine_chunks(), side_number(ids, options.side)
    ranks = ids.find(nodes, side)
    known = ranks >= 0
    if not known.any():
        raise InputError(
            f"no id in {title} is a node, such as {nodes[0].as_py()!r}. Ids are matched exactly, as text: "
            f"the first node is {ids.read(0, 1)[0].as_py()!r}."
        )
    if ids.sides and side is None and ((ranks < ids.first_side) & (ids.find(nodes, 1) >= 0)).any():
        raise OptionError(
            f"some ids in {title} are on both sides, {' and '.join(ids.sides)}. "
            "Say which side is labelled with --side, or for tune --label-side."
        )
    labelled, row = np.unique(ranks[known], return_inverse=True)
    coded = rows["label"].filter(known).combine_chunks().dictionary_encode()
    truth = scipy.sparse.csr_array((np.ones(len(row), bool), (row, coded.indices.to_numpy())))
    chosen = np.random.default_rng(options.seed).permutation(len(labelled))[:most]
    used = np.unique(truth[chosen].indices)
    counts = {
        "nodes": len(chosen),
        "labels": len(used),
        "sampled": not whole or len(chosen) < len(labelled),
        "unknown_share": 1 - len(labelled) / len(nodes.unique()),
    }
    return Labels(labelled[chosen], truth[chosen][:, used], coded.dictionary.take(used).to_pylist(), counts)


def check_label_count(labels: Labels) -> None:
    if not 2 <= len(labels.names) <= MOST_LABELS:
        raise InputError(
            f"the labelled nodes have {len(labels.names):,} distinct labels, such as {labels.names[0]!r}, and this "
            f"takes 2 to {MOST_LABELS:,}. Check that the column after the ids, or the one named label, holds classes."
        )


def _sample_rows(labels: PathLike | list[Any], options: LabelOptions, most: int) -> tuple[pa.Table, bool]:
    """The rows of the ids with the lowest lots, and whether that is all of them."""
    empty = pa.array([], pa.large_string())
    rows, cut = pa.table({"id": empty, "label": empty, "lot": np.empty(0)}), 1.0
    for nodes, names in read_side_table(labels, ("node", "label"), options.encoding):
        _, offsets, text = nodes.buffers()
        lots, ends = np.empty(len(nodes)), np.frombuffer(offsets, np.int64)[nodes.offset :]
        text_lots(ends.copy(), np.frombuffer(text, np.uint8).copy(), seed_of("labels", options.seed), lots)
        rows = pa.concat_tables([rows, pa.table([nodes, names, lots], rows.column_names).filter(lots < cut)])
        while len(rows) > most:
            cut *= 0.75
            rows = rows.filter(rows["lot"].to_numpy() < cut)
    return rows, cut == 1
