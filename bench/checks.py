"""What the defaults do not show: plain training, partitions, direction and sinks.

python -m bench.checks --data FOLDER --referee SCRIPT
"""

import argparse
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import bigembed
from bench.quality import Referee


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--referee", type=Path, required=True)
    args = parser.parse_args()

    def micro_f1(name: str, **options: Any) -> str:
        with tempfile.TemporaryDirectory() as folder:
            out = Path(folder, "vectors.parquet")
            bigembed.embed(args.data / name / "edges.tsv.gz", out, quiet=True, **options)
            return f"{Referee(args.referee).micro_f1(out, args.data / name / 'labels.tsv.gz'):.1f}"

    print("facebook-pages, --start random --smooth 0:", micro_f1("facebook-pages", start="random", smooth=0))
    print("email-eu-core:", micro_f1("email-eu-core"), "and --directed", micro_f1("email-eu-core", directed=True))
    for name in ("blogcatalog", "facebook-pages", "youtube-77k"):
        print(f"{name}:", micro_f1(name), "and --partitions 25", micro_f1(name, partitions=25), flush=True)

    edges = pd.read_csv(args.data / "web-notredame" / "edges.tsv.gz", sep="\t", header=None).to_numpy()
    sources, sinks = edges[~np.isin(edges[:, 1], edges[:, 0])].T
    model = bigembed.embed(edges, directed=True, quiet=True)
    shuffled = np.random.default_rng(0).permutation(sources)
    linked, others = (np.median((model[ends] * model[sinks]).sum(axis=1)) for ends in (sources, shuffled))
    print(f"web-notredame: median cosine of a sink with a node that links to it {linked:.2f}, with others {others:.2f}")


if __name__ == "__main__":
    main()
