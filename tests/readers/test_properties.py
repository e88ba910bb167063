"""Random graphs through random dialects, and random bytes through the kernels."""

import contextlib
import csv
import gzip
import io
import json
import os
import pickle
import random
import subprocess
import sys

import numpy as np
import pytest

from bigembed.errors import BigembedError, InputError
from bigembed.readers import blocks, values
from bigembed.readers.open import open_source
from bigembed.readers.options import ReadOptions
from bigembed.readers.rows import padded
from bigembed.readers.tables import read_ids, read_rows
from tests.readers.reading import edges_of, read, write


def random_id(rng, kind):
    if kind == "integer":
        return str(rng.randrange(-5, 10 ** rng.randrange(1, 21)))
    letters = "abcxyz019_é木" + (" ,;|\t\"#%'" if kind == "wild" else "")
    return "q" + "".join(rng.choices(letters, k=rng.choice([0, 2, 7, 15, 40]))) + "z"


def random_file(rng):
    """The text, and the edges that it holds."""
    kind, separator = rng.choice(["integer", "word", "wild"]), rng.choice("\t,;| ")
    end, weighted = rng.choice(["\n", "\r\n", "\r"]), rng.random() < 0.5
    header = kind == "wild" or rng.random() < 0.5
    nodes = [random_id(rng, kind) for _ in range(8)]
    edges = [(*rng.choices(nodes, k=2), *[rng.randrange(1, 99) / 4] * weighted) for _ in range(rng.randrange(3, 30))]
    edges[1] = edges[0]
    names = ["Source", "Target", "Weight"][: 2 + weighted] + ["note"] * (header and separator in ",;")
    order = rng.sample(range(len(names)), len(names)) if header else range(len(names))
    point = rng.choice(".,")
    text = io.StringIO()
    text.write(rng.choice(["", "\ufeff"]) + rng.choice(["", f"# a, b; c{end}"]))
    quoting = csv.QUOTE_ALL if kind == "wild" and separator == " " else rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    writer = csv.writer(text, delimiter=separator, lineterminator=end, quoting=quoting)
    if header:
        writer.writerow(names[column] for column in order)
    for edge in edges:
        row = [*edge[:2], *(str(weight).replace(".", point) for weight in edge[2:])]
        row.append(rng.choice(["fine", f'two{end}"lines"']))
        writer.writerow(row[column] for column in order)
        text.write(rng.choice(["", "", "", end, f"% remark{end}"]))
    return text.getvalue().removesuffix(rng.choice(["", end])), edges


@pytest.mark.parametrize("seed", range(6))
def test_round_trip_at_every_block_size(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(blocks, "_SMALLEST_PART", 50)
    rng = random.Random(seed)
    for _ in range(20):
        text, edges = random_file(rng)
        encoding, pack = rng.choice(["utf-8", "utf-8", "utf-16"]), rng.choice([bytes, bytes, gzip.compress])
        path = write(tmp_path / "edges", pack(text.encode(encoding)))
        parts = pickle.loads(pickle.dumps(open_source(path, ReadOptions(encoding=encoding)).parts))
        for block in [*range(1, 9), *rng.sample(range(9, 200), 4), 2**20]:
            found = [edge for part in parts for batch in part.read(16 * block) for edge in edges_of(batch)]
            assert found == edges, (text, block)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("name", ["edges.txt", "edges.adjlist"])
def test_reading_goes_on_after_any_batch(tmp_path, pack, name):
    lines = [f"{n} {n + 1}" + " 7 8 9" * n * name.endswith("adjlist") for n in range(20)]
    path = write(tmp_path / name, pack("\r\n".join(["# note", *lines]).encode()))
    (part,) = open_source(path, ReadOptions()).parts
    batches = list(part.read(500))
    assert sum(batch.consumed for batch in batches) == part.size
    for done, batch in enumerate(batches, 1):
        if batch.resume is not None:
            rest = list(part.read(900, json.loads(json.dumps(batch.resume))))
            assert [e for b in rest for e in edges_of(b)] == [e for b in batches[done:] for e in edges_of(b)]
            assert sum(b.consumed for b in batches[:done] + rest) == part.size


def test_a_resumed_pipe_must_bring_the_same_data(monkeypatch):
    def batches(text, resume=None):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(text.encode()))))
        (part,) = open_source("-", ReadOptions()).parts
        assert part.driver_only
        return list(part.read(2000, resume))

    text = "from,to\r\n" + "".join(f"{n},{n + 1}\r\n" for n in range(100))
    whole = batches(text)
    assert [edge for batch in whole for edge in edges_of(batch)] == [(str(n), str(n + 1)) for n in range(100)]
    rest = batches(text, whole[2].resume)
    assert [e for b in rest for e in edges_of(b)] == [e for b in whole[3:] for e in edges_of(b)]
    with pytest.raises(InputError, match="line 102 "):
        batches(text + "oops\r\n", whole[2].resume)
    for other in (text.replace("3,4", "3,5"), text[:30]):
        with pytest.raises(InputError, match="not the data"):
            batches(other, whole[2].resume)


def test_weights_are_the_nearest_float32():
    rng = random.Random(0)
    numbers = [rng.random() * 10.0 ** rng.randrange(-30, 30) for _ in range(4000)]
    texts = [format(number, rng.choice(["", ".3e", ".18E", ".40f", ".9g"])) for number in numbers]
    ends = np.cumsum([len(text) for text in texts])
    spans = np.stack([np.append(0, ends[:-1]), ends], axis=1).astype(np.int32)
    found = values.numbers(padded("".join(texts).encode()), spans, ".")
    assert found.tolist() == np.array(list(map(float, texts)), np.float32).tolist()


PIECES = [
    *(bytes([byte]) for byte in b'\n\n\n\r\t  ,,;|"""\\#%{}:-.e019a\0\xff\xef'),
    *(b"\xef\xbb\xbf", b"source", b"target", b"{'weight': ", b"1 2\n", b"a,b\n", b"9" * 19, b"x" * 40, b"::"),
]


def fuzz(folder, rounds, seed=0):
    """Whatever the bytes: a short error, or edges that do not depend on the size of the blocks."""
    rng, readable = random.Random(seed), 0
    for _ in range(rounds):
        data = bytearray(random_file(rng)[0].encode()[:300] if rng.random() < 0.6 else b"")
        for _ in range(rng.randrange(1, 6 if data else 40)):
            at = rng.randrange(len(data) + 1)
            data[at : at + rng.randrange(2)] = rng.choice(PIECES)
        path = write(folder / "fuzzed", bytes(data))
        format = rng.choice([None, None, "edges", "adjlist", "mtx"])
        options = {"format": format, "delimiter": rng.choice([None, None, ",", " ", "\t"]), "skip_bad_lines": True}
        results = []
        for memory in (16 * rng.randrange(1, 50), 2**20):
            try:
                results.append(read(path, memory, **options).edges)
            except BigembedError:
                results.append(None)
        assert results[0] == results[1], (bytes(data), options)
        readable += bool(results[0])
        for batches in (read_ids(path), read_rows(path, ["node", "label"])):
            with contextlib.suppress(BigembedError):
                list(batches)
    assert readable > rounds / 4


def test_fuzz_with_bounds_checks(tmp_path):
    script = f"import pathlib, {__name__} as t; t.fuzz(pathlib.Path({str(tmp_path)!r}), 300)"
    environment = os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path / "kernels")}
    environment["PYTHONPATH"] = os.pathsep.join(sys.path)
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)


def test_integer_text_needs_no_heavy_library(tmp_path):
    path = write(tmp_path / "edges.gz", gzip.compress(b"# note\nsrc\tdst\n1\t2\n2\t3\n"))
    script = (
        "import sys; from bigembed.readers.open import *; from bigembed.readers.options import *;"
        f"[list(part.read(2**24)) for part in open_source({str(path)!r}, ReadOptions()).parts];"
        "print({'pyarrow', 'scipy.sparse', 'pandas'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "set()\n"
