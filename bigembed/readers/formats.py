"""Tells a file's format from its first bytes, and names a way in for those that are not read."""

import re

from bigembed.errors import InputError
from bigembed.readers.streams import Input

BINARY = ("parquet", "arrow", "mat", "npz", "npy", "bcsr")
_MAGIC = {
    "parquet": rb"PAR1[\x00-\x1f]",
    "arrow": rb"ARROW1\0|\xff\xff\xff\xff",
    "mat": rb"MATLAB \d\.\d MAT",
    "npy": rb"\x93NUMPY",
    "npz": rb"(?s)PK\x03\x04.{26}\w+\.npy",
    "bcsr": rb"(?s)XGFS.{7}\0",
    "mtx": rb"(?i)(\xef\xbb\xbf)?\s*%+\s*MatrixMarket",
}
_SUFFIXES = {".adjlist": "adjlist", ".adj": "adjlist", ".mtx": "mtx"}


def _through_networkx(name: str, reader: str) -> str:
    return (
        f"is in {name} format, which bigembed does not read. In Python, pass networkx.{reader}(path) to "
        "bigembed.embed, or save that graph with networkx.write_edgelist"
    )


METIS = (
    "is in METIS format, which bigembed does not read. Put each line's number in front of it, as "
    "awk '!/^%/ && n++ {print n-1, $0}' does, and pass --format adjlist"
)
_ABOVE = rb"(?i)(?:\xef\xbb\xbf)?(?:\s|[#%][^\r\n]*[\r\n])*+"
_REFUSED = {
    _ABOVE + rb"((creator|version)\s[^\r\n]*\s+)*graph\s*\[": _through_networkx("GML", "read_gml"),
    rb"(?s)\s*(\xef\xbb\xbf)?<.{0,2000}(?<=<)graphml": _through_networkx("GraphML", "read_graphml"),
    rb"(?s)\s*(\xef\xbb\xbf)?<.{0,2000}(?<=<)gexf": _through_networkx("GEXF", "read_gexf"),
    _ABOVE + rb"\*(vertices\s+\d|network\b)": _through_networkx("Pajek", "read_pajek"),
    _ABOVE + rb"(strict\s+)?(di)?graph\s+(\S+\s*)?\{\s*[\r\n]": _through_networkx("DOT", "nx_pydot.read_dot"),
    _ABOVE + rb"(c( [^\r\n]*)?\s+)*p (sp|edge|col|max) \d+ \d": (
        "is in DIMACS format, which bigembed does not read. Keep its edges, as grep '^[ae] ' | cut -c3- does"
    ),
    _ABOVE + rb"<(!doctype html|html[ >]|\?xml )": (
        "is a web page or XML, not an edge list; if it was downloaded, fetch the raw file"
    ),
    rb"version https://git-lfs": "is a Git LFS pointer, not the data; fetch that with git lfs pull",
    rb'(\xef\xbb\xbf)?\s*(\[\s*)?(\{\s*"[^"\n]*"\s*:|\[\s*("|\d+\s*,))': (
        "is JSON, which bigembed does not read. Load it with pandas.read_json, and pass or save the frame"
    ),
    rb"(?s)PK\x03\x04.*(\[Content_Types\]|xl/|opendocument)|\xd0\xcf\x11\xe0": (
        "is a spreadsheet; save its sheet of edges as CSV"
    ),
    rb"PK\x03\x04": "is a zip archive; unpack it, and name the edge file",
    rb"(?s).{257}ustar[ \0]": "is a tar archive; unpack it, and name the edge file",
    rb"\x80[\x02-\x05]": "is a Python pickle, which bigembed never loads; load it yourself, and pass the graph",
}


def detect(input: Input) -> str:
    head = input.head(8192)
    for format, magic in _MAGIC.items():
        if re.match(magic, head):
            return format
    for pattern, message in _REFUSED.items():
        if re.match(pattern, head):
            raise InputError(f"{input.name} {message}")
    if input.suffix == ".metis":
        raise InputError(f"{input.name} {METIS}")
    return _SUFFIXES.get(input.suffix, "edges")


def require_file(input: Input, format: str) -> None:
    if input.pipe or input.compression:
        remedy = "save it to a file" if input.pipe else "unpack it"
        raise InputError(f"{input.name} is in {format} format, which is not read in order; {remedy} first")
