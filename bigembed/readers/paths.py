"""Which files the user means."""

import glob
import os
import re
from collections.abc import Iterable
from pathlib import Path

from bigembed.errors import InputError
from bigembed.readers.streams import STANDARD_INPUT, explained

_URL = re.compile(r"[A-Za-z][\w+.-]+:/")
_NOT_DATA = re.compile(r"[._]|readme|licen[cs]e|thumbs\.db$|desktop\.ini$", re.IGNORECASE)


def expand(inputs: Iterable[str | os.PathLike[str]]) -> list[str]:
    """Files, pipes and "-", each once and in a fixed order, from names of files, folders and globs."""
    found: dict[str, str] = {}
    for name in [os.fspath(input) for input in inputs]:
        with explained(name):
            for file in _files(name):
                found.setdefault(os.path.realpath(file), file)
    if not found:
        raise InputError("no input was given; name a file of edges")
    return list(found.values())


def _files(name: str) -> list[str]:
    if name == STANDARD_INPUT:
        return [name]
    if not name:
        raise InputError("the name of the input is empty; name a file of edges")
    name = os.path.expanduser(name)  # noqa: PTH111 (keeps the name as it was typed)
    path = Path(name)
    if path.is_dir():
        return _folder(path)
    if path.exists():
        return [name]
    if _URL.match(name):
        raise InputError(f"{name} is a URL; copy the files to a disk first, and name them there")
    if not re.search(r"[*?[]", name):
        raise InputError(f"{name} does not exist; check the name and the current folder")
    matches = sorted(glob.glob(name, recursive=True))  # noqa: PTH207 (the pattern may be absolute)
    matches = [match for match in matches if not re.fullmatch(r"_[A-Za-z_\d]+", Path(match).name)]
    if not matches:
        raise InputError(f"no file matches {name}; check the pattern and the current folder")
    return [file for match in matches for file in _files(match)]


def _folder(folder: Path) -> list[str]:
    """Without the marker and checksum files that Spark and Dask leave among their parts."""
    if (folder / "zarr.json").exists():
        raise InputError(f"{folder} is a Zarr store, not a folder of edge files; name the edge files")
    files = sorted(
        path
        for path in folder.rglob("*")
        if path.is_file() and not any(map(_NOT_DATA.match, path.relative_to(folder).parts))
    )
    if not files:
        raise InputError(f"the folder {folder} holds no edge files")
    kinds = {re.sub(r"\d+", "0", path.suffix.lower()): path.name for path in files}
    if len(kinds) > 1:
        one, other, *_ = kinds.values()
        raise InputError(
            f"the folder {folder} holds files of different kinds, such as {one} and {other}; "
            f"name the edge files, as in '{folder / '*'}{Path(one).suffix}'"
        )
    return list(map(str, files))
