"""Edges a second of each streaming format, as a ratio to plain integer text.

    python -m bench.formats [--edges 5000000] [--import]

By default one thread reads each file into batches. With --import, the whole import is timed. For an
archive, the time that decompression takes by itself is left out.
"""

import argparse
import gzip
import struct
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from bigembed import system
from bigembed.ingest.importer import import_graph
from bigembed.readers.open import open_source
from bigembed.readers.options import ReadOptions
from bigembed.readers.streams import open_input
from bigembed.runtime.resources import Resources
from bigembed.runtime.session import open_job

MEMORY = 2**28


def lines(*pieces):
    """Columns and fixed text, joined row by row."""
    pieces = [piece if isinstance(piece, str) else pa.array(piece).cast(pa.string()) for piece in pieces]
    joined = pc.binary_join_element_wise(*pieces, "")
    return joined.buffers()[2].to_pybytes()[: pc.sum(pc.binary_length(joined)).as_py()]


def writers(edges):
    """For each format, the name of its file and a function that writes it."""
    rng = np.random.default_rng(0)
    nodes = edges // 10
    a, b = rng.integers(1, nodes, (2, edges))
    w = rng.integers(1, 1000, edges) / 100
    plain = lines(a, "\t", b, "\n")
    table = pa.table({"source": a, "target": b})
    names = pa.table(
        {end: pc.binary_join_element_wise("n", table[end].cast(pa.string()), "") for end in table.schema.names}
    )
    market = f"%%MatrixMarket matrix coordinate pattern general\n{nodes} {nodes} {edges}\n".encode()
    neighbours = [piece for column in b[: 10 * nodes].reshape(10, -1) for piece in (" ", column)]
    offsets = np.arange(nodes, dtype="<i4") * 10

    def content(make):
        return lambda path: path.write_bytes(make())

    def feather(path):
        with pa.ipc.new_file(path, table.schema) as writer:
            writer.write_table(table, 2**16)

    return {
        "integers, tabs": ("plain.tsv", content(lambda: plain)),
        "integers, CSV with CRLF": ("crlf.csv", content(lambda: b"src,dst\r\n" + lines(a, ",", b, "\r\n"))),
        "integers, quoted": ("quoted.csv", content(lambda: lines('"', a, '","', b, '"\n'))),
        "weights": ("weights.txt", content(lambda: lines(a, " ", b, " ", w, "\n"))),
        "NetworkX weights": ("nx.txt", content(lambda: lines(a, " ", b, " {'weight': ", w, "}\n"))),
        "text ids": ("text.tsv", content(lambda: lines("n", a, "\tn", b, "\n"))),
        "gzip": ("plain.gz", content(lambda: gzip.compress(plain, 1))),
        "zstd": ("plain.zst", content(lambda: pa.compress(plain, "zstd", asbytes=True))),
        "adjacency list": ("graph.adjlist", content(lambda: lines(np.arange(nodes), *neighbours, "\n"))),
        "Matrix Market": ("graph.mtx", content(lambda: market + plain)),
        "bcsr": (
            "graph.bcsr",
            content(lambda: b"XGFS" + struct.pack("<qq", nodes, edges) + bytes(offsets) + bytes(b.astype("<i4"))),
        ),
        "Parquet": ("edges.parquet", lambda path: pq.write_table(table, path)),
        "Parquet, text ids": ("text.parquet", lambda path: pq.write_table(names, path)),
        "Arrow": ("edges.arrow", feather),
        "NumPy": ("edges.npy", lambda path: np.save(path, np.stack([a, b], axis=1))),
    }


def read(source):
    return sum(len(batch.sources) for part in source.parts for batch in part.read(MEMORY))


def import_(source):
    with open_job(None, {}, Resources(memory="2GiB", quiet=True)) as job:
        return import_graph(job, source).summary["lines"]


def decompress(path):
    with open_input(str(path), None).open() as (stream, _):
        while stream.read(2**22):
            pass


def best_time(function, argument, repeats):
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        result = function(argument)
        times.append(time.perf_counter() - began)
    return min(times), result


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--edges", type=int, default=5_000_000)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--import", dest="whole", action="store_true", help="time the whole import")
    arguments = parser.parse_args()
    system.return_large_blocks_at_once()  # as in a job
    plain_rate = None
    with tempfile.TemporaryDirectory() as folder:
        for format, (name, write) in writers(arguments.edges).items():
            path = Path(folder, name)
            write(path)
            source = open_source(path, ReadOptions())
            seconds, edges = best_time(import_ if arguments.whole else read, source, arguments.repeats)
            if open_input(str(path), None).compression:
                seconds -= best_time(decompress, path, arguments.repeats)[0]
            rate = edges / seconds
            plain_rate = plain_rate or rate
            print(f"{format:26} {rate / 1e6:7.1f}M edges/s {rate / plain_rate:6.2f}", flush=True)
            path.unlink()


if __name__ == "__main__":
    main()
