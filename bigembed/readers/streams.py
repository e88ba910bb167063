"""Files and pipes as streams of UTF-8, whatever their compression."""

from __future__ import annotations

import bz2
import contextlib
import functools
import gzip
import io
import lzma
import re
import sys
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import xxhash

from bigembed.errors import InputError
from bigembed.units import KIB

HEAD_BYTES = 128 * KIB
STANDARD_INPUT = "-"
_COMPRESSIONS = {
    "gzip": rb"\x1f\x8b",
    "bzip2": rb"BZh[1-9](1AY&SY|\x17rE8P)",
    "xz": rb"\xfd7zXZ\x00",
    "zstd": rb"\x28\xb5\x2f\xfd|\x50\x2a\x4d\x18",
    "lz4": rb"\x04\x22\x4d\x18",
}


class _Joined(io.RawIOBase):
    """Bytes that were read ahead, then the rest of their stream."""

    def __init__(self, head: bytes, rest: Any) -> None:
        self._head, self._rest = io.BytesIO(head), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._head.readinto(buffer) or self._rest.readinto(buffer)


class Tapped(_Joined):
    """A pipe that hashes all that passes, since it cannot be fingerprinted beforehand."""

    def __init__(self, head: bytes, rest: Any) -> None:
        super().__init__(head, rest)
        self._hash = xxhash.xxh3_128()

    def readinto(self, buffer: Any) -> int:
        size = super().readinto(buffer)
        self._hash.update(memoryview(buffer)[:size])
        return size

    def checksum(self) -> str:
        """Of the whole stream. Whatever is left of it is read now."""
        buffer = bytearray(HEAD_BYTES)
        while self.readinto(buffer):
            pass
        return self._hash.hexdigest()


class _Recoded(io.RawIOBase):
    def __init__(self, stream: Any, encoding: str) -> None:
        self._text, self._ready = io.TextIOWrapper(stream, encoding, newline=""), io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if size := self._ready.readinto(buffer):
            return size
        self._ready = io.BytesIO(self._text.read(HEAD_BYTES).encode())
        return self._ready.readinto(buffer)


def _compression(magic: bytes) -> str | None:
    return next((name for name, pattern in _COMPRESSIONS.items() if re.match(pattern, magic)), None)


def _decoded(raw: Any, compression: str | None, encoding: str | None) -> Any:
    stream = raw
    if compression in ("zstd", "lz4"):
        import pyarrow as pa

        stream = io.BufferedReader(_Joined(b"", pa.CompressedInputStream(raw, compression)))
    elif compression:
        openers: dict[str, Any] = {"gzip": gzip.open, "bzip2": bz2.open, "xz": lzma.open}
        stream = openers[compression](raw)
    return io.BufferedReader(_Recoded(stream, encoding)) if encoding else stream


@contextlib.contextmanager
def explained(name: str) -> Iterator[None]:
    """Turn the ways in which reading fails into short errors."""
    try:
        yield
    except UnicodeError as error:
        cause = getattr(error, "reason", error)
        raise InputError(f"{name} is not in the given encoding ({cause}); check --encoding") from None
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"cannot read {name}: {error.strerror}") from None
        raise InputError(f"{name} is cut off or damaged ({error}); fetch or write it again") from None


@dataclass
class Input:
    """A file or a pipe. A file's `Input` can be pickled."""

    name: str  # as the user wrote it
    path: str  # absolute
    encoding: str | None
    size: int = 0
    compression: str | None = None
    expansion: float = 1.0  # bytes of text for each byte of the file, roughly
    pipe: Any = field(default=None, repr=False)
    tap: Tapped | None = field(default=None, repr=False)  # under a pipe

    @property
    def seekable(self) -> bool:
        """Whether a place in the text is the same place in a file."""
        return not (self.pipe or self.compression or self.encoding)

    @functools.cached_property
    def suffix(self) -> str:
        name = re.sub(r"\.(gz|gzip|bz2|xz|zst|zstd|lz4)$", "", Path(self.path).name.lower())
        return Path(name).suffix

    @contextlib.contextmanager
    def open(self) -> Iterator[tuple[Any, Any]]:
        """The text, and the file under it (None for a pipe)."""
        if self.pipe:
            yield self.pipe, None
            return
        with explained(self.name):
            raw = Path(self.path).open("rb")  # noqa: SIM115 (errors of the caller's block are not ours)
        with raw:
            yield _decoded(raw, self.compression, self.encoding), raw

    def head(self, size: int = HEAD_BYTES) -> bytes:
        """The start of the text. It can still be read afterwards, from a pipe too."""
        with self.open() as (stream, raw), explained(self.name):
            head = stream.read(size)
            if self.pipe:
                self.pipe = io.BufferedReader(_Joined(head, stream))
            elif not self.seekable and self.expansion == 1:
                # Decompressors read ahead, so it takes more text than the head to tell the ratio.
                more = len(stream.read(8 * HEAD_BYTES))
                self.expansion = (len(head) + more) / max(1, raw.tell())
        return head


def is_pipe(name: str) -> bool:
    return name == STANDARD_INPUT or (Path(name).exists() and not Path(name).is_file())


def open_input(name: str, encoding: str | None) -> Input:
    encoding = None if encoding in ("utf-8", "utf-8-sig") else encoding
    path = Path(name).absolute()
    with explained(name):
        if not is_pipe(name):
            with path.open("rb") as file:
                magic = file.read(10)
            # With a text file beside a Parquet file, the encoding is meant for the text.
            encoding = None if magic.startswith(b"PAR1") else encoding
            return Input(name, str(path), encoding, path.stat().st_size, _compression(magic))
        pipe = sys.stdin.buffer if name == STANDARD_INPUT else path.open("rb")
        magic = pipe.read(10)
    compression, tap = _compression(magic), Tapped(magic, pipe)
    stream = _decoded(io.BufferedReader(tap), compression, encoding)
    name = "standard input" if name == STANDARD_INPUT else name
    return Input(name, str(path), encoding, compression=compression, pipe=stream, tap=tap)
