"""How the input is to be read. Whatever is left unset is worked out from the input."""

import codecs
import dataclasses
import os

from bigembed.errors import OptionError
from bigembed.settings import Settings, setting

FORMATS = ("edges", "adjlist", "parquet", "arrow", "mtx", "mat", "npz", "npy", "bcsr")
_DELIMITERS = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "pipe": "|"} | dict.fromkeys(
    ("blank", "blanks", "space", "whitespace", "\\s", "\\s+"), " "
)


def _delimiter(text: str) -> str:
    text = _DELIMITERS.get(str(text).lower(), str(text))
    text = text.strip(" ") or text[:1]
    if not text or set(text) & set('"\r\n\0'):
        raise ValueError(f"{text!r} cannot separate columns; write it like , or tab or blank")
    return text


def _encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise ValueError(f"{name!r} is not a text encoding; write it like utf-16 or cp1252") from None
    return codecs.lookup(name).name


def _column(name: object) -> str:
    return str(name)


def _path(path: str) -> str:
    return os.fspath(path)


@dataclasses.dataclass(frozen=True, kw_only=True)
class ReadOptions(Settings):
    """A column is given by its name, in any letter case, or by its number, counted from 1."""

    directed: bool = setting(False, "edges go one way, from source to target", bool)
    bipartite: bool | None = setting(None, "sources and targets are different nodes, even with one id", bool)
    weight: str | None = setting(
        None, "the column of weights; count to count repeated lines; none", _column, metavar="COLUMN"
    )
    min_weight: float | None = setting(None, "drop edges whose summed weight is lower", float, least=0)
    source: str | None = setting(None, "the column of sources: a name or a number", _column, metavar="COLUMN")
    target: str | None = setting(None, "the column of targets: a name or a number", _column, metavar="COLUMN")
    header: bool | None = setting(None, "whether the first line names the columns", bool)
    delimiter: str | None = setting(None, "what separates columns, such as , or tab or blank", _delimiter)
    decimal: str | None = setting(None, "the decimal mark of weights", choices=("point", "comma"))
    format: str | None = setting(None, "the input's format, where it cannot be told", choices=FORMATS)
    encoding: str | None = setting(None, "the text's encoding, if it is not UTF-8", _encoding)
    skip_bad_lines: bool = setting(False, "count and show bad lines instead of stopping", bool)
    nodes: str | None = setting(None, "a file of ids that are nodes even with no edge", _path, metavar="FILE")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.weight is not None and self.weight.lower() == "none":
            object.__setattr__(self, "weight", "none")
        if self.weight == "none" and self.min_weight is not None:
            raise OptionError("--min-weight needs weights, so it cannot go with --weight none")

    @property
    def weight_column(self) -> str | None:
        return None if self.weight in ("none", "count") else self.weight
