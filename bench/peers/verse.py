"""Pairs a second of the VERSE authors' C++, by its own clock, which covers sampling and training only.

python -m bench.peers.verse pairs EDGES --binary PATH
"""

import json
import os
import re
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

from bench.peers.common import DIM, THREADS, arguments, read_csr

PAIRS = 10_000_000


def write_bcsr(edges: str, path: Path) -> int:
    """Write the binary graph that the program reads, and return the number of nodes."""
    offsets, neighbours = read_csr(edges)
    nodes = len(offsets) - 1
    with path.open("wb") as file:
        file.write(struct.pack("<4sqq", b"XGFS", nodes, len(neighbours)))
        offsets[:-1].astype("<i4").tofile(file)
        neighbours.astype("<i4").tofile(file)
    return nodes


def main() -> None:
    parser = arguments("pairs")
    parser.add_argument("--binary", required=True)
    parser.add_argument("--threads", type=int, default=THREADS)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        graph = Path(folder, "graph.bcsr")
        nodes = write_bcsr(args.edges, graph)
        steps = max(1, PAIRS // nodes)
        options = {"input": graph, "output": os.devnull, "dim": DIM, "threads": args.threads, "steps": steps}
        words = [word for name, value in options.items() for word in (f"-{name}", str(value))]
        output = subprocess.check_output([args.binary, *words, "-silent", "1"], text=True)
    if not (took := re.search(r"took (\S+) s", output)):
        sys.exit(f"{args.binary} reported no time:\n{output}")
    print(json.dumps({"pairs": steps * nodes, "seconds": float(took[1])}))


if __name__ == "__main__":
    main()
