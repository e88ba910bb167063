"""Time every command and method, through each interface, on graphs of many shapes. Prints Markdown.

    python -m bench.everything [PART...] [--data FOLDER] [--peers FOLDER] [--only WORD...]

Parts: shapes, dims, methods, commands, interfaces. --data adds web-notredame and wikipedia-pos from
NAME/edges.tsv.gz. --peers adds Cleora, the quickest peer at its defaults, to the shapes that it can read.

"Limit" is the least time that this machine would need to start Python with numba, read the input, write the output,
and copy the rows of each trained pair and each multiplied arc once at its memory bandwidth. "AUC" says how well the
cosine tells edges from random pairs.
"""

import argparse
import gzip
import json
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import bigembed
from bench.arena import CHECKOUT
from bench.measure import measure
from bench.peers.common import THREADS
from bench.processes import BIGEMBED, Processes
from bigembed.methods import METHODS
from bigembed.system import sync
from bigembed.units import format_count, format_size
from tools.planted import Planted

SMALL, MEDIUM, LARGE = Planted(3000, 30_000, 10), Planted(100_000, 1_000_000), Planted(500_000, 5_000_000)
IN_PYTHON = """
import json, sys, time
import bigembed
bigembed.embed([(0, 1)], quiet=True)
began = time.perf_counter()
model = bigembed.embed(sys.argv[1], sys.argv[2], quiet=True)
print(json.dumps(model.info | {"call_seconds": time.perf_counter() - began}))
"""


@dataclass(frozen=True)
class Limits:
    start: float
    memory: float  # bytes a second
    disk: float

    @classmethod
    def of(cls, folder: Path) -> "Limits":
        def least_seconds(work: Any) -> float:
            return min(-time.perf_counter() + (work(), time.perf_counter())[1] for _ in range(3))

        blocks = np.ones((THREADS, 2, 2**28), np.uint8)
        with ThreadPoolExecutor(THREADS) as pool:
            copying = least_seconds(lambda: list(pool.map(lambda pair: np.copyto(*pair), blocks)))
        writing = least_seconds(lambda: (blocks[0].tofile(folder / "probe"), sync(folder / "probe")))
        (folder / "probe").unlink()
        starting = least_seconds(lambda: measure([sys.executable, "-c", "import numba; numba.njit(lambda: 0)()"]))
        return cls(starting, blocks.nbytes / 2 / copying, blocks[0].nbytes / writing)

    def seconds(self, file_bytes: int, report: dict[str, Any]) -> float:
        settings, rows = report.get("settings") or {}, 0
        if report.get("seconds") and "dim" in report:
            products = max(1, (settings.get("start_products") or 0) + (settings.get("smooth") or 0))
            rows = 2 * report["pairs"] + products * 2 * report["edges"]
        row_bytes = report.get("dim", 0) * (2 if settings.get("precision") == "float16" else 4)
        return self.start + file_bytes / self.disk + rows * row_bytes / self.memory


def size_of(path: Path) -> int:
    return sum(file.stat().st_size for file in [path, *path.rglob("*")] if file.is_file())


def edge_auc(edges: Path, vectors: Path) -> str:
    ends, model = pd.read_csv(edges, sep="\t", header=None, usecols=[0, 1], dtype=str), bigembed.open(vectors)
    ends, sides = ends.sample(min(len(ends), 5000), random_state=0), (0, 1) if model.sides is not None else (None, None)
    sources, targets = (model.get(ends[column], side) for column, side in enumerate(sides))
    sources, targets = (rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-12) for rows in (sources, targets))
    scores = np.concatenate([(sources * np.roll(targets, shift, axis=0)).sum(axis=1) for shift in (0, 1)])
    return f"AUC {100 * roc_auc_score(np.arange(len(scores)) < len(ends), scores):.1f}"


class Bench:
    def __init__(self, folder: Path, args: argparse.Namespace) -> None:
        self.folder, self.args, self.limits = folder, args, Limits.of(folder)
        self.out = folder / "out"

    def planted(self, recipe: Planted) -> Path:
        path = self.folder / f"{recipe.nodes}{'-text' * recipe.text_ids}.tsv"
        if not path.exists():
            recipe.write_edges(path)
            recipe.write_labels(path.with_suffix(".labels.tsv"))
        return path

    def wanted(self, name: str) -> bool:
        return not self.args.only or any(word in name for word in self.args.only)

    def row(self, name: str, command: list[Any], remark: Any = None) -> None:
        """Paths in `command` count as files that must be read or written. Outputs go in `self.out`."""
        if not self.wanted(name):
            return
        shutil.rmtree(self.out, ignore_errors=True)
        self.out.mkdir()
        run = measure(command, environment=CHECKOUT)
        report = json.loads(run.stdout)
        files = sum(size_of(word) for word in command if isinstance(word, Path))
        seconds, limit = run.seconds, self.limits.seconds(files, {"seconds": True} | report)
        if "call_seconds" in report:
            seconds, limit = report["call_seconds"], limit - self.limits.start
        cells = name, f"{seconds:.1f} s", format_size(run.peak_memory), f"{seconds / limit:.1f}"
        print("|", " | ".join([*cells, remark(seconds) if remark else ""]), "|", flush=True)

    def embed(self, name: str, edges: Path, *options: Any, peer: bool = False) -> None:
        def remark(seconds: float) -> str:
            quality = edge_auc(edges, self.out / "model.zarr")
            if not (peer and self.args.peers):
                return quality
            runner = [self.args.peers / "cleora" / "bin" / "python", "-m", "bench.peers.cleora", "embed", edges]
            theirs = measure([*runner, "--out", self.out / "peer.npy"], environment=CHECKOUT)
            return f"{quality}; {theirs.seconds / seconds:.1f} times as fast as Cleora"

        self.row(name, [*BIGEMBED, "embed", edges, "-o", self.out / "model.zarr", "--json", *options], remark)

    def odd_graphs(self) -> Iterator[tuple[str, np.ndarray, list[str]]]:
        random = np.random.default_rng(0)
        users = random.integers(200_000, size=2_000_000)
        items = (users % 50 + 50 * random.zipf(1.5, len(users))) % 20_000
        yield "bipartite, 200k × 20k", np.column_stack([users, items]), ["--bipartite"]
        grid = np.arange(300_000).reshape(-1, 4)
        along, across = np.stack([grid[:-1], grid[1:]], -1), np.stack([grid[:, :-1], grid[:, 1:]], -1)
        yield "grid, 4 × 75,000", np.concatenate([along.reshape(-1, 2), across.reshape(-1, 2)]), []
        leaves = np.tile(np.arange(3, 300_000), 2)
        yield "three hubs, 300k leaves", np.column_stack([leaves, random.integers(3, size=len(leaves))]), []

    def shapes(self) -> None:
        for name, options in (("web-notredame", ["--directed"]), ("wikipedia-pos", [])) if self.args.data else ():
            edges = self.folder / f"{name}.tsv"
            edges.write_bytes(gzip.decompress((self.args.data / name / "edges.tsv.gz").read_bytes()))
            self.embed(f"{name} {' '.join(options)}", edges, *options, peer=bool(options))
        for name, ends, options in self.odd_graphs():
            pd.DataFrame(ends).to_csv(self.folder / "odd.tsv", sep="\t", header=False, index=False)
            self.embed(name, self.folder / "odd.tsv", *options, peer=name.startswith("grid"))
        self.embed("planted 100k, text ids", self.planted(Planted(100_000, 1_000_000, text_ids=True)))

    def dims(self) -> None:
        for dim in (16, 64, 128, 512):
            self.embed(f"planted 100k, --dim {dim}", self.planted(MEDIUM), "--dim", dim, peer=dim == 128)

    def methods(self) -> None:
        for name, method in METHODS.items():
            for recipe in (SMALL,) if name == "fverse" else (SMALL, MEDIUM):
                options = ["--features", self._features(recipe)] if method.uses_features else []
                self.embed(f"{name}, planted {_label(recipe)}", self.planted(recipe), "--method", name, *options)

    def _features(self, recipe: Planted) -> Path:
        labels = pd.read_csv(self.planted(recipe).with_suffix(".labels.tsv"), sep="\t", header=None).sort_values(0)
        random, path = np.random.default_rng(0), self.folder / f"{recipe.nodes}.npy"
        np.save(path, (random.random((recipe.groups, 64))[labels[1]] + random.random((recipe.nodes, 64))).astype("f4"))
        return path

    def commands(self) -> None:
        for recipe in (SMALL, LARGE):
            edges, model, out = self.planted(recipe), self.folder / "model.zarr", self.out
            labels, pairs = edges.with_suffix(".labels.tsv"), self.folder / "pairs.tsv"
            bigembed.embed(edges, model, overwrite=True, quiet=True, samples_per_node=20)
            pd.read_csv(edges, sep="\t", header=None, nrows=recipe.edges // 100).to_csv(
                pairs, sep="\t", header=False, index=False
            )
            effort = ["--samples-per-node", 20]
            lines = {
                "import": [edges, "-o", out / "graph.zarr"],
                "info": [str(model)],
                "export .parquet": [model, "-o", out / "x.parquet"],
                "export .txt": [model, "-o", out / "x.txt"],
                "walks": [edges, "-o", out / "x.parquet", "--walks-per-node", 1],
                "update": [model, pairs, "-o", out / "x.zarr"],
                "neighbors": [model, 0],
                "score": [model, pairs, "-o", out / "x.parquet"],
                "evaluate classify": [model, "--labels", labels],
                "evaluate cluster": [model, "--labels", labels],
                "evaluate reconstruct": [model],
                "evaluate links": [edges, *effort],
                "tune": [edges, "-o", out / "x.zarr", *effort],
                "plot": [model, "-o", out / "x.png"],
            }
            for name, words in lines.items():
                verbs = [word for word in name.split() if not word.startswith(".")]
                self.row(f"{name}, planted {_label(recipe)}", [*BIGEMBED, *verbs, *words, "--json"])

    def interfaces(self) -> None:
        with Processes(self.folder / "cluster") as processes:
            address, names = processes.scheduler(), [f"worker-{number}" for number in range(THREADS)]
            for name in names:
                processes.worker(name, memory="4GiB")
            processes.wait_for_workers(*names)
            measure([*BIGEMBED, "embed", self.planted(SMALL), "-o", self.folder / "warm.zarr", "--scheduler", address])
            for recipe in (SMALL, LARGE):
                edges, label = self.planted(recipe), _label(recipe)
                self.embed(f"command line, planted {label}", edges)
                self.row(
                    f"Python, warm, planted {label}", [sys.executable, "-c", IN_PYTHON, edges, self.out / "x.zarr"]
                )
                self.embed(f"cluster (driver's memory), planted {label}", edges, "--scheduler", address)


def _label(recipe: Planted) -> str:
    return format_count(recipe.nodes).replace(".0", "")


def main() -> None:
    parts = ["shapes", "dims", "methods", "commands", "interfaces"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART")
    parser.add_argument("--data", type=Path)
    parser.add_argument("--peers", type=Path)
    parser.add_argument("--only", nargs="+", help="only rows whose name has one of these words")
    args = parser.parse_args()
    if unknown := set(args.parts) - set(parts):
        parser.error(f"{', '.join(unknown)} is not one of {', '.join(parts)}")
    with tempfile.TemporaryDirectory(prefix="bigembed-bench-") as folder:
        bench = Bench(Path(folder), args)
        limits = bench.limits
        print(f"start {limits.start:.2f} s, memory {format_size(limits.memory)}/s, disk {format_size(limits.disk)}/s\n")
        print("| Case | Time | Peak memory | Times the limit | Notes |\n|---|--:|--:|--:|---|")
        for part in args.parts or parts:
            getattr(bench, part)()


if __name__ == "__main__":
    main()
