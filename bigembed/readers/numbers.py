"""Weights as people and spreadsheets write them. The plain ones never come here: a kernel reads those."""

import math
import re
from collections.abc import Iterable

import numpy as np

from bigembed.readers.values import LEAST_WEIGHT

_GREATEST_WEIGHT = 3.4e38
_NUMBER = re.compile(r"[-+−]?(\d+([.,'’ \xa0\u202f]\d+)*[.,]?|[.,]\d+)([eE][-+]?\d+)?", re.ASCII)
_GROUPED = r"[-+]?[1-9]\d{0,2}(MARK\d{3})+"
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "inf", "-inf", "infinity", "-", "?", "\\n"}
_UNWEIGHTED = "to read the edges without weights, pass --weight none"


def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text))


def is_missing(text: str) -> bool:
    return text.lower() in _MISSING


def mostly_numbers(values: Iterable[str]) -> bool:
    """A few bad values do not stop a column from being one of numbers: they are bad lines."""
    known = [is_number(value) for value in values if not is_missing(value)]
    return bool(known) and 2 * sum(known) >= len(known)


def _could_be_grouped(text: str, mark: str) -> bool:
    return bool(re.fullmatch(_GROUPED.replace("MARK", re.escape(mark)), text))


def decimal_mark(values: Iterable[str]) -> str | None:
    """The mark that some value shows to be decimal: 0,5 does, and 1,500 does not."""
    for text in filter(is_number, values):
        last = max(".,", key=text.rfind)
        if last in text and text.count(last) == 1 and not _could_be_grouped(text, last):
            return last
    return None


def weight_fault(value: float, text: str) -> str | None:
    if value < 0:
        return f"the weight {text} is negative; {_UNWEIGHTED}"
    if math.isnan(value):
        return f"the weight {text!r} is not a number; {_UNWEIGHTED}" if text else "the weight is missing"
    return f"the weight {text} is too large" if value > _GREATEST_WEIGHT else None


def checked_weights(values: np.ndarray) -> tuple[np.ndarray, dict[int, str]]:
    """Numbers as float32 weights, and what is wrong with each that cannot be one."""
    with np.errstate(over="ignore"):
        weights = values.astype(np.float32)
    if weights.min(initial=1) >= LEAST_WEIGHT and weights.max(initial=1) <= _GREATEST_WEIGHT:
        return weights, {}
    weights[(values > 0) & (weights < LEAST_WEIGHT)] = LEAST_WEIGHT
    wrong = np.flatnonzero(~((values >= 0) & (weights <= _GREATEST_WEIGHT))).tolist()
    return weights, {row: weight_fault(float(values[row]), str(values[row])) or "" for row in wrong}


def read_weight(text: str, point: str | None) -> float | str:
    """The weight, or what is wrong with it. `point` is the file's decimal mark, if that is known."""
    plain, value = text.strip().replace("−", "-"), math.nan
    if is_number(plain):
        point = point or decimal_mark([plain])
        if point is None and plain.count(",") + plain.count(".") == 1:
            return f"the mark in {text} may be decimal or for thousands; pass --decimal point or comma"
        point = point or ("," if "." in plain else ".")
        whole, _, fraction = re.sub(r"['’ \xa0\u202f]", "." if point == "," else ",", plain).partition(point)
        group = "." if point == "," else ","
        if group not in whole or _could_be_grouped(whole, group):
            plain = whole.replace(group, "") + ("." + fraction if fraction else "")
            value = float(plain) if re.fullmatch(r"[-+]?\d*\.?\d*([eE].*)?", plain) else math.nan
    return weight_fault(value, text) or (max(value, LEAST_WEIGHT) if value else 0.0)
