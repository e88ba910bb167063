"""Embed a large planted graph from a text file, and report times, peaks, traffic and quality.

    python -m bench.scale --edges 1e9 --nodes 25e6 --memory 4GiB [--evict] [--folder FOLDER]

Other options go to `bigembed embed`. The model is deleted afterwards, and so is a graph that this run
generated, unless --keep is given.
"""

import argparse
import shutil
import sys
import tempfile
import time
from pathlib import Path

from bench.arena import BIGEMBED, Graph
from bench.measure import Measurement, measure
from bench.peers.common import DIM
from bench.quality import SAMPLE, planted_accuracy
from bigembed.system import sync
from bigembed.units import format_duration, format_size, parse_size
from tools.planted import Planted, count


def check_disk(recipe: Planted, graph: Graph) -> None:
    """Refuse before generating anything. This is the least that is needed: bigembed checks its own plan."""
    text = 0 if graph.edges.exists() else recipe.edges * 2 * (len(str(recipe.nodes - 1)) + 1)
    needed = text + 2 * 4 * recipe.edges + 4 * DIM * recipe.nodes
    free = shutil.disk_usage(graph.edges.parent).free
    if free < needed:
        sys.exit(
            f"the text, graph and vectors need {format_size(needed)}, and {graph.edges.parent} has "
            f"{format_size(free)} free: choose another --folder"
        )


def embed(graph: Graph, memory: str, evict: bool, options: list[str]) -> tuple[Measurement, float]:
    print(f"== {graph.name}, --memory {memory}{', files evicted' * evict} {' '.join(options)}", flush=True)
    with tempfile.TemporaryDirectory(prefix="bigembed-bench-", dir=graph.edges.parent) as name:
        job = Path(name)
        model = job / "model.zarr"
        run = measure(
            [BIGEMBED, "embed", graph.edges, "-o", model, "--memory", memory, "--json", *options],
            watch=[job],
            evict=[job, graph.edges] if evict else [],
            show_stderr=True,
        )
        report = run.report
        print(f"{report['nodes']:,} nodes, {report['edges']:,} edges, {report['pairs']:,} pairs")
        for stage, seconds in report["seconds"].items():
            print(f"  {stage:<11}{format_duration(seconds)}")
        print(run.describe())
        print(f"input        {format_size(graph.edges.stat().st_size)}, not counted in peak disk")
        print(f"budget used  {run.peak_memory / parse_size(memory):.1%}", flush=True)
        f1 = planted_accuracy(model, graph.labels)
        print(f"Micro-F1     {f1:.2f}", flush=True)
    return run, f1


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("--edges", type=count, required=True)
    parser.add_argument("--nodes", type=count, required=True)
    parser.add_argument("--memory", required=True)
    parser.add_argument("--evict", action="store_true", help="keep the job's files out of the page cache")
    parser.add_argument("--baseline", metavar="SIZE", help="compare with this budget, without eviction")
    parser.add_argument("--folder", type=Path, default=Path(), help="on a real disk (default: here)")
    parser.add_argument("--keep", action="store_true", help="keep the generated graph for the next run")
    args, options = parser.parse_known_args()
    recipe = Planted(args.nodes, args.edges)
    name = f"planted-{args.nodes}-{args.edges}"
    graph = Graph(name, args.folder / f"{name}.tsv", args.folder / f"{name}-labels.tsv")
    args.folder.mkdir(parents=True, exist_ok=True)
    check_disk(recipe, graph)
    missing = [path for path in (graph.edges, graph.labels) if not path.exists()]
    try:
        if graph.edges in missing:
            began = time.perf_counter()
            recipe.write_edges(graph.edges)
            sync(graph.edges)  # or the job would share the disk with this file's write-back
            print(f"generated {graph.edges} in {format_duration(time.perf_counter() - began)}")
        if graph.labels in missing:
            recipe.write_labels(graph.labels, SAMPLE)
        run, f1 = embed(graph, args.memory, args.evict, options)
        if args.baseline:
            base, base_f1 = embed(graph, args.baseline, False, options)
            print(f"== {run.seconds / base.seconds:.2f}x the baseline's time, Micro-F1 {f1 - base_f1:+.2f}")
    finally:
        for path in [] if args.keep else missing:
            path.unlink(missing_ok=True)


if __name__ == "__main__":
    main()
