"""A sample of the labelled nodes, from a label file of any length."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse

from bigembed.api.analysis_options import LabelOptions
from bigembed.api.jobs import PathLike
from bigembed.api.scanning import as_rows, read_side_table
from bigembed.errors import InputError, OptionError
from bigembed.kernels.lots import text_lots
from bigembed.kernels.random import seed_of
from bigembed.store.ids import Ids
from bigembed.store.selection import side_number

MOST_LABELS = 5000
_MOST_ROWS = 2**19  # of the file, that are looked up in the model
_ROW_BYTES = 256
_ROLES = ("node", "label")


@dataclass(frozen=True)
class Labels:
    ranks: np.ndarray  # in a random order
    truth: scipy.sparse.csr_array  # a row for each of them, and a column for each name
    names: list[str]
    counts: dict[str, Any]  # for a report


def as_table(labels: Any, options: LabelOptions) -> PathLike | list[Any]:
    """A file stays a file. A mapping, a pandas Series or a data frame gives each id a label, or a collection."""
    is_frame = hasattr(labels, "columns")
    rows = as_rows(labels.items() if hasattr(labels, "items") and not is_frame else labels, _ROLES, _wanted(options))
    if not isinstance(rows, list) or not (is_frame or hasattr(labels, "items")):
        return rows
    return [
        (name, label)
        for name, own in rows
        for label in (own if isinstance(own, Iterable) and not isinstance(own, str) else [own])
        if not _is_blank(label)
    ]


def _wanted(options: LabelOptions) -> list[str]:
    return [] if options.label_column is None else [str(options.label_column)]


def _is_blank(label: Any) -> bool:
    """None, NaN, or pandas's NA, which is neither equal nor unequal to itself."""
    return label is None or not isinstance(same := label == label, bool | np.bool_) or not same


def read_labels(ids: Ids, labels: Any, options: LabelOptions, most: int, memory: int) -> Labels:
    """Up to `most` of the nodes that have a label, each with all of its own."""
    labels = as_table(labels, options)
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
            f"the first node is {ids.read(0, 1)[0].as_py()!r}. If the labels come first, pass --label-column 1."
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
        "labels_per_node": truth[chosen].nnz / len(chosen),
        "sampled": not whole or len(chosen) < len(labelled),
        "unknown_share": 1 - len(labelled) / len(nodes.unique()),
    }
    return Labels(labelled[chosen], truth[chosen][:, used], coded.dictionary.take(used).to_pylist(), counts)


def check_label_count(labels: Labels) -> None:
    if not 2 <= len(labels.names) <= MOST_LABELS:
        raise InputError(
            f"the labelled nodes have {len(labels.names):,} distinct labels, such as {labels.names[0]!r}, and this "
            f"takes 2 to {MOST_LABELS:,}. Choose the column that holds classes with --label-column."
        )
    holders = np.bincount(labels.truth.indices)
    if holders.max() == 1:
        raise InputError(
            f"no two nodes share a label, such as {labels.names[0]!r}, so these are not classes. "
            "Choose another column with --label-column."
        )
    if holders.min() == len(labels.ranks):
        raise InputError(
            f"every node has every label ({', '.join(labels.names[:5])}), as in a table with a column for each class. "
            "List each node's own labels after its id, or choose one column with --label-column."
        )


def _sample_rows(labels: PathLike | list[Any], options: LabelOptions, most: int) -> tuple[pa.Table, bool]:
    """The rows of the ids with the lowest lots, and whether that is all of them."""
    empty = pa.array([], pa.large_string())
    rows, cut = pa.table({"id": empty, "label": empty, "lot": np.empty(0)}), 1.0
    for nodes, names in read_side_table(labels, _ROLES, options.encoding, _wanted(options)):
        _, offsets, text = nodes.buffers()
        lots, ends = np.empty(len(nodes)), np.frombuffer(offsets, np.int64)[nodes.offset :]
        text_lots(ends.copy(), np.frombuffer(text, np.uint8).copy(), seed_of("labels", options.seed), lots)
        rows = pa.concat_tables([rows, pa.table([nodes, names, lots], rows.column_names).filter(lots < cut)])
        while len(rows) > most:
            cut *= 0.75
            rows = rows.filter(rows["lot"].to_numpy() < cut)
    return rows, cut == 1
