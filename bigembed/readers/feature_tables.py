"""Node features in a table with a column of ids: delimited text, Parquet or a data frame."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from bigembed.errors import InputError
from bigembed.readers import names as naming
from bigembed.readers import values
from bigembed.readers.blocks import TextRange, block_size, open_blocks
from bigembed.readers.feature_source import BATCH_VALUES, READER_BYTES, Batch, FeatureSource
from bigembed.readers.layout import Layout, find_layout
from bigembed.readers.numbers import decimal_mark, is_number, read_weight
from bigembed.readers.objects import library
from bigembed.readers.rows import Rows, read_blocks, where
from bigembed.readers.sample import take_sample
from bigembed.readers.streams import Input
from bigembed.readers.typed import as_ids

_ID_NAMES = (["id"], ["node", "id"], ["node"], ["vertex"], ["name"])
_MOST_TEXT_COLUMNS = 4095
_TRUTHS = {"true": 1.0, "false": 0.0}


def _choose(names: list[str], index: int | None) -> tuple[int, list[int]]:
    """The column of ids, and those of features. `index` is a data frame's, which is never a feature."""
    words = [naming.words(name) for name in names]
    free = [column for column in range(len(names)) if column != index]
    found = [words.index(name) for name in _ID_NAMES if name in words]
    if index is not None and naming.is_row_number(names[index]):
        found += [column for column in free[:1] if words[column][-1:] == ["id"]]
    ids = next(iter(found), index or 0)
    return ids, [column for column in free if column != ids]


def _is_header(fields: list[str]) -> bool:
    """Also where pandas or R has numbered the columns, as in `id,0,1,2`."""
    if len(fields) < 2:
        return False
    numbered = any(fields[1:] == [str(first + n) for n in range(len(fields) - 1)] for first in (0, 1))
    if numbered:
        return not fields[0] or (naming.is_heading(fields[0]) and not any(map(str.isdigit, fields[0])))
    return not any(map(is_number, fields)) and any(naming.words(name) in _ID_NAMES for name in fields)


def open_text(input: Input, decimal: str | None) -> FeatureSource:
    layout = find_layout(input.name, take_sample(input, None), None, is_sure=_is_header)
    sampled, names = layout.table.values, layout.table.names
    if not layout.lines:
        raise InputError(f"{input.name} has no rows. Give a line for each node: its id, then its features.")
    if len(sampled) > _MOST_TEXT_COLUMNS:
        raise InputError(f"{input.name} has over {_MOST_TEXT_COLUMNS:,} columns. Save it as Parquet or .npz.")
    index = 0 if names and naming.words(names[0]) in ([], ["unnamed", "0"]) else None
    ids, columns = _choose(names or [""] * len(sampled), index)
    point = {"point": ".", "comma": ","}.get(decimal or "") or _point(layout, columns)
    read = functools.partial(_read_text, input, layout, [ids, *columns], point)
    return FeatureSource(input.name, len(columns), read, names and [names[column] for column in columns])


def _point(layout: Layout, columns: list[int]) -> str | None:
    """The decimal mark, or None if 1,500 or 1.500 could mean either thing here."""
    sampled = [value for column in columns for value in layout.table.values[column]]
    unclear = layout.dialect.separator == ";" or any("," in value for value in sampled)
    return decimal_mark(sampled) or (None if unclear else ".")


def _read_text(input: Input, layout: Layout, columns: list[int], point: str | None, memory: int) -> Iterator[Batch]:
    width = len(layout.table.values)
    with open_blocks(TextRange(input, layout.start), block_size(READER_BYTES)) as blocks:
        for rows in read_blocks(blocks, layout.dialect, columns, READER_BYTES):
            for row in np.flatnonzero((rows.widths > width) & (rows.widths >= 0))[:1].tolist():
                rows.blame({row: f"{rows.widths[row]} fields where {width} are expected"})
            ids = values.integers(rows.data, rows.spans[0])
            if ids is None:
                ids, faults = values.texts(rows.data, rows.spans[0], layout.dialect.escape)
                rows.blame(faults)
            numbers = _numbers(rows, point, [layout.table.names[c] if layout.table.names else c + 1 for c in columns])
            if rows.faults:
                raise InputError(f"{where(blocks, rows, min(rows.faults))}: {rows.faults[min(rows.faults)]}")
            blocks.advance(rows.end)
            yield ids, numbers


def _numbers(rows: Rows, point: str | None, labels: list[Any]) -> np.ndarray:
    spans = rows.spans[1:].swapaxes(0, 1).copy()
    negative = (rows.data[spans[..., 0]] == ord("-")) & (spans[..., 0] < spans[..., 1])
    spans[..., 0] += negative  # the fast parser reads no sign
    numbers = values.numbers(rows.data, spans.reshape(-1, 2), point or "\n").reshape(negative.shape)
    np.negative(numbers, out=numbers, where=negative)
    for row, column in np.argwhere(np.isnan(numbers)).tolist():
        number = _read_number(rows.text(column + 1, row).strip(), point)
        if isinstance(number, str):
            rows.blame({row: f"in column {labels[column + 1]}, {number}"})
            break
        numbers[row, column] = number
    return numbers


@functools.lru_cache(maxsize=1024)
def _read_number(text: str, point: str | None) -> float | str:
    """The number, or what is wrong with it."""
    if text.lower() in _TRUTHS:
        return _TRUTHS[text.lower()]
    if not text:
        return "a feature is missing. Put a number there"
    if not is_number(text):
        return f"{text!r} is not a finite number. Put one there, or drop the column"
    size = read_weight(text.lstrip("-−"), point)
    if isinstance(size, str):
        return f"{text} cannot be read as a number. If it is one, name its mark with --decimal point or comma"
    return -size if text[0] in "-−" else size


def open_parquet(input: Input) -> FeatureSource:
    import pyarrow.parquet as pq

    from bigembed.readers.columnar import parquet_pieces

    _, pieces = parquet_pieces(input)
    schema = pq.read_schema(input.path)

    def read(columns: list[int], rows: int) -> Iterator[list[Any]]:
        return (arrays for piece in pieces for arrays, _ in piece.read(columns, rows, READER_BYTES))

    return _typed_source(input.name, schema, read)


def open_frame(frame: Any) -> FeatureSource:
    import pyarrow as pa

    try:
        pandas = library(frame) == "pandas"
        table = pa.Table.from_pandas(frame.rename(columns=str), preserve_index=True) if pandas else pa.table(frame)
    except (pa.ArrowException, ValueError, TypeError) as error:
        raise InputError(f"the data frame cannot be read as ids and numbers ({error}).") from None

    def read(columns: list[int], rows: int) -> Iterator[list[Any]]:
        return (batch.columns for batch in table.select(columns).to_batches(rows))

    return _typed_source("the data frame", table.schema, read)


def _typed_source(name: str, schema: Any, read: Callable[[list[int], int], Iterable[list[Any]]]) -> FeatureSource:
    """A column is one feature, or a list of them."""
    stored = [column for column in (schema.pandas_metadata or {}).get("index_columns", []) if isinstance(column, str)]
    ids, columns = _choose(schema.names, schema.names.index(stored[0]) if stored else None)
    first = next((arrays for arrays in read([ids, *columns], 1) if len(arrays[0])), None)
    if first is None:
        raise InputError(f"{name} has no rows. Give a row for each node: its id and its features.")
    labels = [schema.names[column] for column in columns]
    widths = [_typed_numbers(name, label, array, None).shape[1] for label, array in zip(labels, first[1:], strict=True)]

    def batches(memory: int) -> Iterator[Batch]:
        done = 0
        for found, *arrays in read([ids, *columns], max(1, BATCH_VALUES // sum(widths))):
            found, faults = as_ids(found, name)
            if faults:
                cause = f"{faults[min(faults)]} (the ids are taken from the column {schema.names[ids]!r})"
                raise InputError(f"{name}, row {done + min(faults) + 1}: {cause}")
            done += len(found)
            yield found, np.hstack([_typed_numbers(name, *each) for each in zip(labels, arrays, widths, strict=True)])

    return FeatureSource(name, sum(widths), batches, labels if set(widths) == {1} else None)


def _typed_numbers(name: str, label: str, array: Any, width: int | None) -> np.ndarray:
    import pyarrow as pa
    import pyarrow.compute as pc

    rows = len(array)
    if hasattr(array.type, "value_field"):
        lengths = pc.list_value_length(array).fill_null(0).to_numpy()
        if (lengths != (width := int(lengths[0]) if width is None else width)).any() or not width:
            raise InputError(f"{name}: the lists in the column {label!r} are empty or differ in length. Fill them up.")
        array = array.flatten()
    try:
        return array.cast(pa.float32(), safe=False).to_numpy(zero_copy_only=False).reshape(rows, width or 1)
    except pa.ArrowException:
        remedy = "Drop it, turn it into numbers, or name it id if it holds the ids."
        raise InputError(f"{name}: the column {label!r} holds {array.type}, not numbers. {remedy}") from None
