"""Weights in the attributes that NetworkX writes after an edge: `a b {'weight': 2.5}`."""

import re

import numpy as np

from bigembed.errors import OptionError
from bigembed.kernels.compile import kernel
from bigembed.readers import values
from bigembed.readers.options import ReadOptions
from bigembed.readers.rows import Rows
from bigembed.readers.scan import APOSTROPHE, COMMA, QUOTE, SPACE, byte_at

_COLON, _OPEN, _CLOSE, _CLOSE_BRACE = b":()}"


def attribute_key(name: str, attributes: list[str], options: ReadOptions, notes: list[str]) -> str | None:
    """The attribute to weigh by, if any."""
    keys = sorted(set(re.findall(r"""['"]([^'"]+)['"]: (?:np\.\w+\()?[-\dni]""", " ".join(attributes))))
    if options.weight_column and options.weight_column not in keys:
        raise OptionError(
            f"--weight: the first edges of {name} have no numeric attribute {options.weight!r}; "
            f"they have {', '.join(keys) or 'none'}"
        )
    if options.weight is None and "weight" in keys:
        return "weight"
    if keys and options.weight is None:
        notes.append(f"Numeric attributes not used: {', '.join(keys)}. To use one, pass --weight {keys[0]}.")
    return options.weight_column


@kernel
def _narrow(data: np.ndarray, spans: np.ndarray, key: np.ndarray, absent: np.ndarray) -> None:
    """Shrink each span to the value of `key`."""
    for row in range(len(spans)):
        end = np.int64(spans[row, 1])
        absent[row] = True
        for at in range(np.int64(spans[row, 0]) + 1, end - len(key) - 2):
            quote = byte_at(data, at)
            if (quote != APOSTROPHE) & (quote != QUOTE):
                continue
            same = 0
            while same < len(key) and byte_at(data, at + 1 + same) == byte_at(key, same):
                same += 1
            begin = at + same + 3
            if same == len(key) and byte_at(data, begin - 2) == quote and byte_at(data, begin - 1) == _COLON:
                stop = begin
                while stop < end:
                    byte = byte_at(data, stop)
                    if (byte == COMMA) | (byte == _CLOSE) | (byte == _CLOSE_BRACE):
                        break
                    stop += 1
                    if (byte == SPACE) | (byte == _OPEN):  # as in np.float64(2.5)
                        begin = stop
                spans[row, 0], spans[row, 1], absent[row] = begin, stop, False
                break


def attribute_weights(rows: Rows, key: str) -> np.ndarray:
    """As in NetworkX, an edge without the attribute weighs one."""
    absent = np.empty(len(rows.starts), np.bool_)
    _narrow(rows.data, rows.spans[2], np.frombuffer(bytearray(key.encode()), np.uint8), absent)
    weights = values.numbers(rows.data, rows.spans[2], ".")
    weights[absent & np.isnan(weights)] = 1
    return weights
