"""The graph autoencoders: quality, speed and scale.

    python -m bench.autoencoders published DATA    link AUC beside the VGNAE paper's
    python -m bench.autoencoders isolated DATA     nodes with no training edge, in GAE and GNAE
    python -m bench.autoencoders sampled DATA      sampled training against full-batch
    python -m bench.autoencoders versus DATA       time against PyTorch Geometric, which must be installed
    python -m bench.autoencoders scale PLANTED     a large graph within a budget

DATA has a folder for each graph, with edges.tsv.gz (ids from 0) and features.npz (row i is node i).
PLANTED has graph.zarr and labels.tsv, from tools.planted and `bigembed import`.
"""

import argparse
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.metrics import roc_auc_score

import bigembed
from bench.measure import measure
from bench.quality import planted_accuracy
from bigembed.units import spans

DIM = 64  # as in the paper
SHARES = (0.2, 0.4, 0.8)
# Ahn and Kim, "Variational Graph Normalized Auto-Encoders", CIKM 2021, as a third party quotes it.
PUBLISHED = {
    "cora": {"gnae": (88.7, 92.6, 95.6), "vgnae": (89.0, 92.9, 95.4)},
    "citeseer": {"gnae": (94.6, 95.6, 96.5), "vgnae": (94.1, 96.1, 97.0)},
    "pubmed": {"gnae": (95.0, 96.3, 97.5), "vgnae": (95.1, 96.4, 97.6)},
}
FEATURES = 64  # of the planted graph
NOISE = 3.0  # in each of them, beside a group's own value of about 1
EMBED = [sys.executable, "-m", "bigembed", "embed", "--method", "gnae", "--json"]


def links(args: argparse.Namespace, graph: str, method: str, **options: Any) -> dict[str, Any]:
    edges, features = (args.folder / graph / name for name in ("edges.tsv.gz", "features.npz"))
    shared = {"dim": DIM, "repeats": args.repeats, "workers": args.workers, "quiet": True}
    return bigembed.predict_links(edges, method, features=features, **shared, **options)


def published(args: argparse.Namespace) -> None:
    print("| Graph | Method | Trained on | AUC | Published | Difference |\n|---|---|--:|--:|--:|--:|")
    for graph in args.graphs or PUBLISHED:
        for method, figures in PUBLISHED[graph].items():
            for share, theirs in zip(SHARES, figures, strict=True):
                if share in args.shares:
                    auc = 100 * links(args, graph, method, train=share)["auc"]
                    print(
                        f"| {graph} | {method} | {share:.0%} | {auc:.1f} | {theirs} | {auc - theirs:+.1f} |", flush=True
                    )


def isolated(args: argparse.Namespace) -> None:
    print("| Graph | Method | Isolated nodes | Their length | Others' length | Their AUC | Others' AUC |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for graph in args.graphs or ("cora", "citeseer", "coauthor-cs", "amazon-photo"):
        for method in ("gae", "gnae"):
            report = links(args, graph, method, train=0.6, validation=0.1)
            both = report["isolated"], report["connected"]
            cells = [f"{part['mean_length']:.2f}" for part in both] + [f"{100 * part['auc']:.1f}" for part in both]
            print(f"| {graph} | {method} | {both[0]['nodes']:,} | {' | '.join(cells)} |", flush=True)


def sampled(args: argparse.Namespace) -> None:
    for graph in args.graphs or ["pubmed"]:
        whole, drawn = (100 * links(args, graph, "gnae", batch=batch)["auc"] for batch in (0, 4096))
        print(f"{graph}: AUC {whole:.2f} full-batch, {drawn:.2f} with batches of 4,096 edges ({drawn - whole:+.2f})")


def versus(args: argparse.Namespace) -> None:
    """The same model, edges, learning rate and number of steps, each in a process of its own."""
    source, random = args.folder / (args.graphs or ["pubmed"])[0], np.random.default_rng(0)
    features, edges = source / "features.npz", np.loadtxt(source / "edges.tsv.gz", np.int64)
    edges = random.permutation(edges[edges[:, 0] != edges[:, 1]])
    train, test = np.split(edges, [int(0.8 * len(edges))])
    known = {frozenset(edge) for edge in edges.tolist()}
    drawn = random.integers(sparse.load_npz(features).shape[0], size=test.shape).tolist()
    pairs = np.vstack([test, [pair for pair in drawn if pair[0] != pair[1] and frozenset(pair) not in known]])
    with tempfile.TemporaryDirectory(dir=args.work_dir) as folder:
        path, ours, theirs = (Path(folder, name) for name in ("train.tsv", "ours.npy", "theirs.npy"))
        np.savetxt(path, train, "%d", "\t")
        settings = ["--dim", DIM, "--epochs", args.epochs, "--learning-rate", 0.02, "--patience", 0]
        peer = [sys.executable, "-m", "bench.peers.geometric", path, features, theirs, DIM, args.epochs, 0.02]
        command = [*EMBED, path, "--features", features, "-o", ours, *settings]
        measure([*command[:-6], "--epochs", 1, "-o", Path(folder, "warm.npy")])  # compiles the kernels
        times = []
        for name, words, out in (("bigembed", command, ours), ("PyTorch Geometric", peer, theirs)):
            run, vectors = measure(words), np.load(out)
            scores = np.vecdot(vectors[pairs[:, 0]], vectors[pairs[:, 1]])
            auc = 100 * roc_auc_score(np.arange(len(pairs)) < len(test), scores)
            times.append((run.seconds, run.report["seconds"]["train"]))
            print(f"{name}: AUC {auc:.2f}, {run.seconds:.1f} s in all, {times[-1][1]:.1f} s of training")
    print("times faster: {:.1f} in all, {:.1f} in training".format(*np.divide(times[1], times[0])))


def scale(args: argparse.Namespace) -> None:
    """Each node's features are its group's, drowned in noise: the graph has to clean them."""
    labels, random = args.folder / "labels.tsv", np.random.default_rng(0)
    ids, groups = np.loadtxt(labels, np.int64, unpack=True)
    groups, centres = groups[np.argsort(ids)], random.standard_normal((groups.max() + 1, FEATURES), np.float32)
    with tempfile.TemporaryDirectory(dir=args.work_dir) as folder:
        features, out = Path(folder, "features.npy"), Path(folder, "model.zarr")
        rows = np.lib.format.open_memmap(features, "w+", np.float32, (len(groups), FEATURES))
        for start, stop in spans(len(rows), 2**16):
            noise = random.standard_normal((stop - start, FEATURES), np.float32)
            rows[start:stop] = centres[groups[start:stop]] + NOISE * noise
        del rows
        command = [*EMBED, args.folder / "graph.zarr", "--features", features, "-o", out, "--memory", args.memory]
        run = measure(command, watch=[Path(folder)], show_stderr=True)
        report = run.report
        print(f"{report['nodes']:,} nodes, {report['edges']:,} edges, {FEATURES} features, --memory {args.memory}")
        print(run.describe(), f"stages       {report['seconds']}", f"settings     {report['settings']}", sep="\n")
        accuracies = planted_accuracy(out, labels), planted_accuracy(features, labels)
        print("groups found {:.1f}% from the vectors, {:.1f}% from the features alone".format(*accuracies))


def main() -> None:
    tasks = {task.__name__: task for task in (published, isolated, sampled, versus, scale)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("task", choices=tasks)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--graphs", nargs="+", help="only these")
    parser.add_argument("--shares", nargs="+", type=float, default=SHARES, help="only these, in `published`")
    parser.add_argument("--repeats", type=int, default=5, help="splits")
    parser.add_argument("--workers", type=int)
    parser.add_argument("--epochs", type=int, default=300, help="in `versus`")
    parser.add_argument("--memory", default="2GiB", help="in `scale`")
    parser.add_argument("--work-dir", type=Path)
    args = parser.parse_args()
    tasks[args.task](args)


if __name__ == "__main__":
    main()
