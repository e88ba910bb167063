"""Time, memory and quality of the matrix methods.

    python -m bench.matrix run EDGES [--labels FILE [--referee SCRIPT]] [--memory 1GiB] [--only NAME...]
    python -m bench.matrix run EDGES --only factorization katz --svds [--patience 3.5]
    python -m bench.matrix star [--leaves 100000] [--memory 1GiB] [--only NAME...]

Each run is a whole process, from the text file to a Parquet file. Labels are scored by the referee, or else as
planted groups. `--svds` runs the same job through SciPy as well, with no limit on memory, and with `--patience`
gives it up after that many times bigembed's time. EDGES must then be two columns of integers from zero.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from bench.measure import measure
from bench.quality import Referee, planted_accuracy
from bigembed.units import format_size, parse_size

CASES = {
    "factorization": "--method factorization",
    "sgd": "--method factorization --solver sgd",
    "katz": "--method hope",
    "ppr": "--method hope --similarity ppr",
    "common-neighbors": "--method hope --similarity common-neighbors",
    "adamic-adar": "--method hope --similarity adamic-adar",
    "jaccard": "--method hope --similarity jaccard",
    "grarep": "--method grarep",
    "ppmi-svd": "--method ppmi-svd",
    "dngr": "--method dngr",
}
ON_REQUEST = {
    "grarep-768": "--method grarep --dim 768",
    "grarep-768-sampled": "--method grarep --dim 768 --matrix sampled",
    "ppmi-svd-sampled": "--method ppmi-svd --matrix sampled",
    "jaccard-sampled": "--method hope --similarity jaccard --matrix sampled",
    "dngr-sampled": "--method dngr --matrix sampled",
}


def time_svds(edges: Path, name: str, out: Path, patience: float | None) -> float | None:
    began = time.monotonic()
    try:
        subprocess.run([sys.executable, "-m", "bench.svds", edges, name, out], check=True, timeout=patience)
    except subprocess.TimeoutExpired:
        return None
    return time.monotonic() - began


def run_case(name: str, edges: Path, folder: Path, args: argparse.Namespace) -> str:
    out = folder / "vectors.parquet"
    command = [sys.executable, "-m", "bigembed", "embed", edges, "-o", out, "--overwrite", "--json"]
    run = measure([*command, *(CASES | ON_REQUEST)[name].split(), "--memory", args.memory])
    verdict = "within" if run.peak_memory <= parse_size(args.memory) else "OVER"
    facts = [
        run.report["settings"].get("matrix") or "implicit",
        f"{run.seconds:.1f} s ({run.cpu_seconds:.1f} s of CPU)",
        f"peak {format_size(run.peak_memory)}, {verdict} {args.memory}",
    ]
    stages = (f"{stage} {seconds:.1f} s" for stage, seconds in run.report["seconds"].items() if seconds > 0.5)
    if args.labels:
        score = Referee(args.referee).micro_f1 if args.referee else planted_accuracy
        facts.append(f"Micro-F1 {score(out, args.labels):.1f}")
    if args.svds and name in ("factorization", "katz"):
        patience = args.patience and args.patience * run.seconds
        seconds = time_svds(edges, name, folder / "svds.npy", patience)
        facts.append(
            f"svds {seconds:.1f} s, {seconds / run.seconds:.1f} times as long"
            if seconds
            else f"svds unfinished after {patience:.1f} s"
        )
    return f"{name:<20}{', '.join(facts)} [{', '.join(stages)}]"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("task", choices=["run", "star"])
    parser.add_argument("edges", nargs="?", type=Path)
    parser.add_argument("--only", nargs="+", choices=[*CASES, *ON_REQUEST], default=list(CASES), metavar="NAME")
    parser.add_argument("--memory", default="1GiB")
    parser.add_argument("--labels", type=Path)
    parser.add_argument("--referee", type=Path)
    parser.add_argument("--svds", action="store_true")
    parser.add_argument("--patience", type=float)
    parser.add_argument("--leaves", type=int, default=100_000)
    parser.add_argument("--work-dir", type=Path)
    args = parser.parse_args()
    if (args.task == "run") != bool(args.edges):
        parser.error("run takes EDGES, and star does not")
    with tempfile.TemporaryDirectory(dir=args.work_dir) as folder:
        edges = args.edges or Path(folder, "star.tsv")
        if args.task == "star":
            edges.write_text("".join(f"0\t{leaf + 1}\n" for leaf in range(args.leaves)))
        for name in args.only:
            print(run_case(name, edges, Path(folder), args), flush=True)


if __name__ == "__main__":
    main()
