"""Run bigembed beside its peers and print ratios.

    python -m bench.versus PART... [--data FOLDER] [--referee SCRIPT] [--peers FOLDER] [--verse BINARY]

--data holds NAME/edges.tsv.gz and NAME/labels.tsv.gz for each real graph. bench/quality.py describes the
referee, and bench/peers/__init__.py the folder of peers. Other options go to bigembed, as in --partitions=25.
Times are of the whole process, unless a line says otherwise.
"""

import argparse
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from bench.arena import BIGEMBED, Arena, Graph
from bench.measure import Measurement, measure, median
from bench.peers.common import DIM, THREADS
from bench.quality import Referee, planted_accuracy
from bigembed.units import format_size
from tools.planted import Planted, count

Args = argparse.Namespace
Score = Callable[[Path, Path], float]

REAL_GRAPHS = ["ppi", "blogcatalog", "facebook-pages", "youtube-77k", "com-dblp"]
PEERS = ["cleora", "prone", "grape", "pecanpy"]
TINY = Planted(nodes=48, edges=100, groups=2)


def show(name: str, run: Measurement, remark: str = "") -> None:
    print(f"  {name:<34}{run.seconds:8.2f} s {format_size(run.peak_memory):>11}  {remark}", flush=True)


def quality(arena: Arena, args: Args) -> None:
    """Micro-F1 and link AUC at defaults; with --peers, also theirs."""
    referee = Referee(args.referee)

    def embed(name: str, edges: Path) -> tuple[Measurement, Path]:
        if name == "bigembed":
            return arena.bigembed("embed", edges, ".parquet")
        return arena.peer(name, "embed", edges)

    for graph in map(arena.real, args.graphs or REAL_GRAPHS):
        print(graph.name)
        train = referee.split(graph.edges, arena.folder / "split")
        scores = []
        for name in ["bigembed", *(args.against if args.peers else [])]:
            run, vectors = embed(name, graph.edges)
            f1 = referee.micro_f1(vectors, graph.labels)
            auc = referee.auc(embed(name, train)[1], train.parent)
            show(name, run, f"F1 {f1:.1f}, AUC {auc:.1f}")
            scores.append((f1, auc))
        if scores[1:]:
            f1, auc = (ours - max(theirs) for ours, *theirs in zip(*scores, strict=True))
            print(f"  against the best peer: F1 {f1:+.1f}, AUC {auc:+.1f}")


def speed(arena: Arena, args: Args) -> None:
    """Text file to .npy at defaults: against Cleora on com-dblp, and ProNE on BlogCatalog."""
    for name, peer in (("com-dblp", "cleora"), ("blogcatalog", "prone")):
        if name in (args.graphs or [name]):
            print(name)
            edges = arena.real(name).edges
            theirs, _ = arena.peer(peer, "embed", edges)
            show(peer, theirs)
            ours, _ = arena.bigembed("embed", edges, ".npy")
            show("bigembed", ours, f"{theirs.seconds / ours.seconds:.2f}x as fast")


def race(arena: Arena, graph: Graph, score: Score, peer: list[str], method: list[str], efforts: Sequence[int]) -> None:
    """Run a peer, bigembed at defaults, then ever more samples a node until the peer's score is reached."""
    theirs, vectors = arena.peer(peer[0], "embed", graph.edges, *peer[1:])
    target = score(vectors, graph.labels)
    show(" ".join(peer), theirs, f"F1 {target:.2f}")

    def reaches(name: str, *options: object) -> bool:
        ours, vectors = arena.bigembed("embed", graph.edges, ".npy", *method, *options)
        f1 = score(vectors, graph.labels)
        verdict = f"{theirs.seconds / ours.seconds:.1f}x sooner" if f1 >= target else "not reached"
        show(name, ours, f"F1 {f1:.2f}, {verdict}")
        return f1 >= target

    reaches("bigembed, defaults")
    for effort in efforts:
        if reaches(f"bigembed, {effort} samples a node", "--samples-per-node", effort):
            break


def planted(arena: Arena, args: Args) -> None:
    """Time to the accuracy of five epochs of GRAPE's LINE, on the planted graph."""
    efforts = args.efforts or [10, 20, 35, 50, 100]
    race(arena, arena.planted(), planted_accuracy, ["grape", "--epochs=5"], [], efforts)


def pairs(arena: Arena, args: Args) -> None:
    """Pairs a second of sampling plus training: against the C++, and for each width."""
    for name in args.graphs or ["blogcatalog", "planted"]:
        print(name)
        edges = (arena.planted() if name == "planted" else arena.real(name)).edges
        # The C++ threads share one random state, so more of them need not be faster.
        theirs = {}
        for threads in sorted({1, THREADS}):
            report = arena.peer("verse", "pairs", edges, "--binary", args.verse, "--threads", threads)[0].report
            theirs[threads] = report["pairs"] / report["seconds"]
            print(f"  C++, {threads} thread(s): {theirs[threads] / 1e6:.2f}M pairs/s")
        ours = {}
        for dim in dict.fromkeys([DIM, *args.dims]):
            options = ("--dim", dim, "--start", "random", "--smooth", 0)
            report = arena.bigembed("embed", edges, ".zarr", *options)[0].report
            ours[dim] = report["pairs"] / (report["seconds"].get("sample", 0) + report["seconds"]["train"])
            if dim == DIM:
                ratio = ", ".join(f"{ours[dim] / rate:.1f}x C++ on {n}" for n, rate in theirs.items())
            else:
                ratio = f"an element costs {DIM * ours[DIM] / (dim * ours[dim]):.2f}x as much as at {DIM}"
            print(f"  bigembed, {dim} dimensions: {ours[dim] / 1e6:.2f}M pairs/s, {ratio}", flush=True)


def importing(arena: Arena, args: Args) -> None:
    """The whole of `bigembed import` against GRAPE's in-memory loader, without its start-up."""
    millions = arena.recipe.edges / 1e6
    integer_loaders = {"grape": [], "grape, told the number of nodes": ["--nodes", arena.recipe.nodes]}
    for text_ids, loaders in ((False, integer_loaders), (True, {"grape": ["--text-ids"]})):
        print("text ids" if text_ids else "integer ids")
        edges = arena.planted(text_ids).edges
        ours, _ = arena.bigembed("import", edges, ".zarr")
        show("bigembed", ours, f"{millions / ours.seconds:.2f}M edges/s")
        for name, options in loaders.items():
            theirs, _ = arena.peer("grape", "load", edges, *options)
            loading = theirs.report["seconds"]
            rate = f"loader alone {millions / loading:.2f}M edges/s"
            show(name, theirs, f"{rate}; bigembed is {loading / ours.seconds:.2f}x as fast as that")


def walks(arena: Arena, args: Args) -> None:
    """Time to PecanPy's Micro-F1 with DeepWalk and node2vec, then steps a second on the planted graph."""
    efforts = args.efforts or [100, 250, 500, 1000, 2000, 4000]
    for name in args.graphs or ["blogcatalog", "facebook-pages", "planted"]:
        if name == "planted":
            walk_rate(arena)
            continue
        graph, score = arena.real(name), Referee(args.referee).micro_f1
        for method, bias in (("deepwalk", []), ("node2vec", ["--p=0.25", "--q=0.25"])):
            print(f"{name}, {method}")
            race(arena, graph, score, ["pecanpy", *bias], ["--method", method, *bias], efforts)


def walk_rate(arena: Arena) -> None:
    edges = arena.planted().edges
    report = arena.peer("pecanpy", "walk", edges)[0].report
    theirs = report["steps"] / report["seconds"]
    print(f"planted, drawing walks only\n  pecanpy: {theirs / 1e6:.1f}M steps/s")
    report = arena.bigembed("walks", edges, ".parquet", "--walks-per-node", 1, "--walk-length", 80)[0].report
    ours = report["steps"] / report["seconds"]["walk"]
    print(f"  bigembed: {ours / 1e6:.1f}M steps/s, {ours / theirs:.1f}x as fast")


def startup(arena: Arena, args: Args) -> None:
    """--help, and a tiny graph before and after the kernels are cached."""
    show("--help, median of 5", median(measure([BIGEMBED, "--help"]) for _ in range(5)))
    edges = arena.generated("tiny", TINY).edges
    empty_cache = {"NUMBA_CACHE_DIR": str(arena.folder / "kernels")}
    for name in ("first", "second"):
        command = [BIGEMBED, "embed", edges, "-o", arena.folder / f"{name}.parquet", *arena.options]
        show(f"{name} run", measure(command, environment=empty_cache))


PARTS = {
    "quality": (quality, ["data", "referee"]),
    "speed": (speed, ["data", "peers"]),
    "planted": (planted, ["peers"]),
    "pairs": (pairs, ["data", "verse"]),
    "import": (importing, ["peers"]),
    "walks": (walks, ["data", "referee", "peers"]),
    "startup": (startup, []),
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="\n".join(f"{name:9}{part.__doc__}" for name, (part, _) in PARTS.items()),
        formatter_class=argparse.RawTextHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("parts", nargs="+", choices=PARTS)
    for name in ("data", "referee", "peers", "verse"):
        parser.add_argument(f"--{name}", type=Path)
    parser.add_argument("--graphs", nargs="+", help="only these graphs")
    parser.add_argument("--against", nargs="+", choices=PEERS, default=PEERS[:3], help="peers of `quality`")
    parser.add_argument("--efforts", nargs="+", type=int, help="values of --samples-per-node to try in turn")
    parser.add_argument("--dims", nargs="+", type=int, default=[32, 100, 256], help="widths of `pairs`")
    parser.add_argument("--nodes", type=count, default=1_000_000, help="of the planted graph")
    parser.add_argument("--edges", type=count, default=10_000_000, help="of the planted graph")
    parser.add_argument("--repeats", type=int, default=1, help="report the median of this many runs")
    parser.add_argument("--folder", type=Path, help="where to put temporary files")
    args, options = parser.parse_known_args()
    for name in args.parts:
        for need in PARTS[name][1]:
            if not (path := getattr(args, need)) or not path.exists():
                parser.error(f"{name} needs --{need} with a path that exists")
    with tempfile.TemporaryDirectory(prefix="bigembed-bench-", dir=args.folder) as folder:
        arena = Arena(Path(folder), args.data, args.peers, Planted(args.nodes, args.edges), args.repeats, options)
        for name in args.parts:
            print(f"== {name}", flush=True)
            PARTS[name][0](arena, args)


if __name__ == "__main__":
    main()
