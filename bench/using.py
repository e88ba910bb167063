"""How fast a saved model is to use, and whether its scores can be trusted.

    python -m bench.using speed MODEL.zarr LABELS [--memory 1GiB] [--only NAME...]
    python -m bench.using agree FOLDER... --referee SCRIPT

`speed` times whole commands, from the start of Python, with the model in the page cache. faiss (`faiss-cpu`) has no
budget: it holds the vectors in memory, and its time is given both with and without loading them.

`agree` embeds FOLDER/edges.tsv.gz and scores FOLDER/labels.tsv.gz with `evaluate classify` and with a referee, as
`bench.quality` describes one.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import bigembed
from bench.measure import Measurement, measure
from bench.quality import Referee
from bigembed.store.selection import block_spans, take_ids
from bigembed.units import format_size

QUERIES, K = 1000, 10
CASES = ("lookup", "neighbors-1", "neighbors-1000", "faiss", "classify", "cluster", "reconstruct", "plot")


def show(name: str, run: Measurement, figures: str = "") -> None:
    print(f"{name:<16}{run.seconds:7.2f} s  {format_size(run.peak_memory):>10}  {figures}", flush=True)


def compare_with_faiss(model: bigembed.Model, ranks: np.ndarray, ours: Measurement) -> None:
    import faiss

    began, vectors = time.perf_counter(), np.empty((len(model), model.dim), np.float32)
    for start, stop in block_spans(model.contents.vectors):
        vectors[start:stop] = model.contents.vectors.read(start, stop)
    faiss.normalize_L2(vectors)
    loaded = time.perf_counter()
    scores, found = faiss.knn(vectors[ranks], vectors, K + 1, faiss.METRIC_INNER_PRODUCT)
    searching = time.perf_counter() - loaded
    others = np.argsort(found == ranks[:, None], axis=1, kind="stable")[:, :K]
    our_scores = np.array([[each["score"] for each in nearest] for nearest in ours.report.values()])
    gap = np.abs(np.take_along_axis(scores, others, axis=1) - our_scores).max()
    print(
        f"{'faiss':<16}{searching:7.2f} s  to search, after {loaded - began:.2f} s to load. Our whole command takes "
        f"{ours.seconds / searching:.2f} times the search; scores differ by at most {gap:.1e}"
    )


def speed(path: Path, labels: Path, memory: str, only: list[str], folder: Path) -> None:
    model = bigembed.open(path)
    ranks = np.random.default_rng(0).choice(len(model), min(QUERIES, len(model)), replace=False)
    names = take_ids(model.contents.ids, ranks).to_pylist()
    (folder / "ids.txt").write_text("\n".join(names), encoding="utf-8")
    print(f"{model}, under --memory {memory}")

    def command(*words: object) -> Measurement:
        return measure([sys.executable, "-m", "bigembed", *words, "--memory", memory, "--json"])

    if "lookup" in only:
        script = "import sys, bigembed; print(bigembed.open(sys.argv[1])[sys.argv[2]])"
        show("lookup", measure([sys.executable, "-c", script, path, names[0]]))
    if "neighbors-1" in only:
        show("neighbors-1", command("neighbors", path, names[0]))
    if "neighbors-1000" in only or "faiss" in only:
        show("neighbors-1000", many := command("neighbors", path, "--nodes", folder / "ids.txt", "-k", K))
        if "faiss" in only:
            compare_with_faiss(model, ranks, many)
    for name, words, figures in (
        ("classify", ["evaluate", "classify", path, "--labels", labels], ["micro_f1", "labels"]),
        ("cluster", ["evaluate", "cluster", path, "--labels", labels], ["nmi", "modularity"]),
        ("reconstruct", ["evaluate", "reconstruct", path], ["precision"]),
        ("plot", ["plot", path, "--labels", labels, "-o", folder / "map.png"], ["nodes"]),
    ):
        if name in only:
            run = command(*words)
            show(name, run, ", ".join(f"{figure} {run.report[figure]:.4g}" for figure in figures))


def agree(data: list[Path], referee: Referee, folder: Path) -> None:
    print(f"{'':<16}Micro-F1  referee  Macro-F1  referee")
    for each in data:
        vectors, labels = folder / f"{each.name}.parquet", each / "labels.tsv.gz"
        ours = bigembed.classify(bigembed.embed(each / "edges.tsv.gz", vectors, quiet=True), labels)
        theirs = referee.ask("classify", vectors, labels)
        cells = [f"{100 * ours[name]:8.1f} {theirs[name]:8.1f}" for name in ("micro_f1", "macro_f1")]
        print(f"{each.name:<16}{'  '.join(cells)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    tasks = parser.add_subparsers(dest="task", required=True)
    timing, agreeing = tasks.add_parser("speed"), tasks.add_parser("agree")
    timing.add_argument("model", type=Path)
    timing.add_argument("labels", type=Path)
    timing.add_argument("--memory", default="1GiB")
    timing.add_argument("--only", nargs="+", choices=CASES, default=CASES)
    agreeing.add_argument("data", nargs="+", type=Path)
    agreeing.add_argument("--referee", type=Path, required=True)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if args.task == "speed":
            speed(args.model, args.labels, args.memory, args.only, Path(folder))
        else:
            agree(args.data, Referee(args.referee), Path(folder))


if __name__ == "__main__":
    main()
