"""What checkpoints cost: one job at the default interval, and the same with none.

python -m bench.checkpoints GRAPH.zarr [--memory 1GiB]
"""

import argparse
import tempfile
import time
from pathlib import Path
from unittest import mock

import bigembed
from bigembed.runtime.job import Job


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("graph", type=Path)
    parser.add_argument("--memory", default="1GiB")
    args = parser.parse_args()

    def seconds(**options: int) -> float:
        with tempfile.TemporaryDirectory(dir=args.graph.parent) as folder:
            began = time.perf_counter()
            bigembed.embed(args.graph, Path(folder, "model.zarr"), memory=args.memory, quiet=True, **options)
            return time.perf_counter() - began

    seconds(samples_per_node=1, smooth=1)  # warms the kernels and the page cache
    usual = seconds()
    with mock.patch.object(Job, "_checkpoint_if_due"):
        without = seconds()
    print(f"{usual:.1f} s with checkpoints, {without:.1f} s without: {usual / without - 1:+.1%}")


if __name__ == "__main__":
    main()
