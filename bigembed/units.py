"""Sizes, durations and counts, as people type and read them."""

import re

from bigembed.errors import OptionError

KIB, MIB, GIB = 2**10, 2**20, 2**30

_BYTES = {"": 1, "b": 1} | {
    prefix + suffix: base**power
    for power, prefix in enumerate("kmgt", 1)
    for suffix, base in (("", 1024), ("i", 1024), ("ib", 1024), ("b", 1000))
}
_SECONDS = {"": 1, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600}


def _parse(value: str | float, units: dict[str, int], example: str) -> float:
    match = re.fullmatch(r"(\d+\.?\d*(?:e[+-]?\d{1,2})?)\s*([a-z]*)", str(value).strip().lower())
    if not match or match[2] not in units:
        raise OptionError(f"cannot read {value!r}: write it like {example}")
    return float(match[1]) * units[match[2]]


def parse_size(value: str | float) -> int:
    return int(_parse(value, _BYTES, "4GiB or 500MB"))


def parse_duration(value: str | float) -> float:
    return _parse(value, _SECONDS, "30s, 5m or 2h")


def format_size(size: float) -> str:
    for unit, scale in (("TiB", 1024 * GIB), ("GiB", GIB), ("MiB", MIB), ("KiB", KIB)):
        if size >= scale:
            return f"{size / scale:.1f} {unit}"
    return f"{size:.0f} B"


def format_duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.1f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def format_count(count: float) -> str:
    for unit, scale in (("B", 1e9), ("M", 1e6), ("k", 1e3)):
        if count >= scale:
            return f"{count / scale:.1f}{unit}"
    return f"{count:.0f}"


def ceil_div(numerator: int, denominator: int) -> int:
    return -(-numerator // denominator)


def spans(total: int, most: int) -> list[tuple[int, int]]:
    """Cut `range(total)` into the fewest near-equal ranges of at most `most`."""
    count = ceil_div(total, max(1, most))
    return [(total * i // count, total * (i + 1) // count) for i in range(count)]
