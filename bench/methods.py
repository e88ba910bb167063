"""Quality, speed and memory of the walk and similarity methods.

    python -m bench.methods quality EDGES LABELS --referee SCRIPT    Micro-F1 and seconds of each, at defaults
    python -m bench.methods paper EDGES LABELS                       DeepWalk by its paper's protocol
    python -m bench.methods steps EDGES                              steps a second, as p and q get extreme
    python -m bench.methods star                                     node2vec around a hub of a million leaves
    python -m bench.methods memory EDGES                             peak memory of each under --memory 1GiB

EDGES may be a graph store. Other options go to bigembed. `python -m bench.versus walks` has the peers' side.
"""

import argparse
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score

from bench.arena import BIGEMBED
from bench.measure import Measurement, measure
from bench.quality import Referee
from bench.versus import show

Args = argparse.Namespace

SAMPLED = {
    "verse": "",
    "adjacency": "--similarity adjacency",
    "simrank": "--similarity simrank",
    "order2": "--order 2",
    "deepwalk": "--method deepwalk",
    "node2vec": "--method node2vec --p 0.25 --q 0.25",
    "line": "--method line",
}
BIASES = [(1, 1), (0.25, 0.25), (4, 4), (0.01, 1), (1, 0.01), (100, 0.01), (0.01, 100), (1, 100)]
LEAVES = 10**6


@contextmanager
def run(args: Args, verb: str, edges: Path, suffix: str, options: str) -> Iterator[tuple[Measurement, Path]]:
    folder = args.folder / "run"
    folder.mkdir()
    out = folder / f"out{suffix}"
    yield measure([BIGEMBED, verb, edges, "-o", out, "--json", *options.split(), *args.options]), out
    shutil.rmtree(folder)


def chosen(args: Args, methods: dict[str, str]) -> list[tuple[str, str]]:
    return [(name, methods[name]) for name in args.only or methods]


def quality(args: Args) -> None:
    for name, options in chosen(args, SAMPLED | {"fverse": "--method fverse"}):
        with run(args, "embed", args.edges, ".parquet", options) as (measured, out):
            show(name, measured, f"F1 {Referee(args.referee).micro_f1(out, args.labels):.1f}")


def paper(args: Args) -> None:
    """Raw vectors, C = 1, a tenth of the labels, ten splits. Ids must be 0 to n - 1."""
    nodes, labels = np.loadtxt(args.labels, np.int64, unpack=True)
    truth = np.zeros((nodes.max() + 1, labels.max() + 1), bool)
    truth[nodes, labels] = True
    with run(args, "embed", args.edges, ".npy", "--method deepwalk --paper") as (measured, out):
        show("deepwalk --paper", measured, f"F1 {raw_micro_f1(np.load(out), truth):.1f}")


def raw_micro_f1(vectors: np.ndarray, truth: np.ndarray) -> float:
    results = []
    for seed in range(10):
        order = np.random.default_rng(seed).permutation(len(truth))
        seen, unseen = order[: len(order) // 10], order[len(order) // 10 :]
        scores = np.full(truth[unseen].shape, -np.inf)
        for label in np.flatnonzero(truth[seen].any(axis=0)):
            classifier = LogisticRegression(C=1, solver="liblinear").fit(vectors[seen], truth[seen, label])
            scores[:, label] = classifier.decision_function(vectors[unseen])
        # Each node gets as many labels as it truly has.
        places = np.argsort(np.argsort(-scores))
        results.append(f1_score(truth[unseen], places < truth[unseen].sum(axis=1)[:, None], average="micro"))
    return 100 * float(np.mean(results))


def steps(args: Args) -> None:
    for p, q in BIASES:
        options = f"--walks-per-node 1 --walk-length {80 if p == q == 1 else 10} --p {p} --q {q}"
        with run(args, "walks", args.edges, ".parquet", options) as (measured, _):
            rate = measured.report["steps"] / measured.report["seconds"]["walk"]
            show(f"p {p}, q {q}", measured, f"{rate / 1e6:.1f}M steps/s while drawing")


def star(args: Args) -> None:
    edges = args.folder / "star.tsv"
    edges.write_text("".join(f"0\t{leaf}\n" for leaf in range(1, LEAVES + 1)))
    for p, q in ((0.25, 0.25), (0.01, 100)):
        with run(args, "embed", edges, ".zarr", f"--method node2vec --p {p} --q {q} --memory 1GiB") as (measured, _):
            show(f"p {p}, q {q}", measured)


def memory(args: Args) -> None:
    for name, options in chosen(args, SAMPLED):
        with run(args, "embed", args.edges, ".zarr", f"{options} --memory 1GiB") as (measured, _):
            report = measured.report
            stages = ", ".join(f"{stage} {seconds:.0f} s" for stage, seconds in report["seconds"].items())
            show(name, measured, f"{report['settings']['partitions']} partitions; {stages}")


PARTS = {
    quality: ["edges", "labels"],
    paper: ["edges", "labels"],
    steps: ["edges"],
    star: [],
    memory: ["edges"],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parts = parser.add_subparsers(required=True)
    for part, paths in PARTS.items():
        command = parts.add_parser(part.__name__, allow_abbrev=False)
        command.set_defaults(part=part)
        for name in paths:
            command.add_argument(name, type=Path)
        command.add_argument("--folder", type=Path, help="where to put temporary files")
        if part in (quality, memory):
            command.add_argument("--only", nargs="+", choices=[*SAMPLED, *["fverse"] * (part is quality)])
        if part is quality:
            command.add_argument("--referee", type=Path, required=True)
    args, options = parser.parse_known_args()
    with tempfile.TemporaryDirectory(prefix="bigembed-bench-", dir=args.folder) as folder:
        args.folder, args.options = Path(folder), options
        args.part(args)


if __name__ == "__main__":
    main()
