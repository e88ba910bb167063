"""Immutable bytes with checksums: in a file, in the driver's memory, or both."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from numpy.typing import DTypeLike

from bigembed import system
from bigembed.errors import StoreError

# Each block has its own checksum, so that any range of a file can be verified without the rest.
BLOCK = 256 * 1024
_DIGITS = 8
_IO_STEP = 4 * BLOCK  # hashed while it is still in cache
_CACHE_LINE = 64
_HUGE_PAGE = 2**21


def allocate(shape: int | tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """Zeros, aligned to cache lines, and on huge pages if large: for anything that is read at random."""
    size = math.prod(shape if isinstance(shape, tuple) else (shape,)) * np.dtype(dtype).itemsize
    if size >= _HUGE_PAGE:
        raw = np.frombuffer(system.anonymous_map(size), np.uint8)
    else:
        raw = np.zeros(size + _CACHE_LINE, np.uint8)
        raw = raw[-raw.ctypes.data % _CACHE_LINE :][:size]
    return raw.view(dtype).reshape(shape)


def as_bytes(array: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


def _checksums(data: np.ndarray) -> str:
    blocks = (data[at : at + BLOCK].data for at in range(0, len(data), BLOCK))
    return "".join(xxhash.xxh3_64_hexdigest(block)[:_DIGITS] for block in blocks)


@dataclass(eq=False)
class Blob:
    path: str
    size: int
    checksums: str | None = None  # None until the file exists
    data: np.ndarray | None = field(default=None, repr=False)

    def save(self, data: np.ndarray) -> None:
        """Write the file. A plain write reports a full disk; a write through a map would be a bus error."""
        sums = []
        try:
            with Path(self.path).open("wb") as file:
                for at in range(0, len(data), _IO_STEP):
                    sums.append(_checksums(data[at : at + _IO_STEP]))
                    file.write(data[at : at + _IO_STEP].data)
        except OSError:
            Path(self.path).unlink(missing_ok=True)
            raise
        self.checksums = "".join(sums)

    def read(self, dtype: DTypeLike = np.uint8, start: int = 0, stop: int | None = None) -> np.ndarray:
        """Items `start` to `stop`. The result may be shared with other tasks: never write to it."""
        width = np.dtype(dtype).itemsize
        first, last = start * width, self.size if stop is None else stop * width
        if (data := self.data) is not None:
            return data[first:last].view(dtype)
        out = allocate(last - first, np.uint8)
        self.read_into(out, first)
        return out.view(dtype)

    def read_into(self, out: np.ndarray, start: int) -> None:
        """Fill the bytes `out` from byte `start` on, and verify them."""
        stop = start + len(out)
        if (data := self.data) is not None:
            out[:] = data[start:stop]
            return
        if start == stop:
            return
        self.check_size()
        with Path(self.path).open("rb", buffering=0) as file:
            at = file.seek(start - start % BLOCK)
            while at < stop:
                whole = min(_IO_STEP, (stop - at) // BLOCK * BLOCK) if at >= start else 0
                if whole:
                    self._fill(file, out[at - start :][:whole], at)
                    at += whole
                else:
                    block = np.empty(min(BLOCK, self.size - at), np.uint8)
                    self._fill(file, block, at)
                    wanted = block[max(0, start - at) : stop - at]
                    out[max(0, at - start) :][: len(wanted)] = wanted
                    at += BLOCK

    def _fill(self, file: Any, out: np.ndarray, at: int) -> None:
        filled = 0
        while filled < len(out) and (count := file.readinto(out[filled:].data)):
            filled += count
        found = _checksums(out[:filled])
        if filled < len(out) or not (self.checksums or "").startswith(found, at // BLOCK * _DIGITS):
            raise self._damaged("was altered (its checksum differs)")

    def check_size(self) -> None:
        try:
            size = Path(self.path).stat().st_size
        except FileNotFoundError:
            raise self._damaged("is missing") from None
        if size != self.size:
            cause = "truncated" if size < self.size else "altered"
            raise self._damaged(f"is {cause}: it has {size:,} bytes, not {self.size:,}")

    def _damaged(self, cause: str) -> StoreError:
        return StoreError(f"{self.path} {cause}. Restore it from a copy, or make it again with --overwrite.")
