"""How a job scales over Dask workers: one worker, two, and a local run on as many threads.

    python -m bench.cluster GRAPH.zarr [--partitions 4] [--memory 6GiB] [--repeats 3] [-- OPTIONS OF EMBED]

Each worker is a fresh process with one thread. The time is that of the whole `bigembed embed` command, with the
scheduler and the workers already up. All runs have the same partitions.
"""

import argparse
import shutil
import tempfile
from pathlib import Path

from bench.measure import Measurement, measure, median
from bench.processes import BIGEMBED, Processes
from bigembed.units import format_size, parse_size


def peak_memory(pid: int) -> int:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 for line in lines if line.startswith("VmHWM"))


def run(folder: Path, command: list[object], workers: int, memory: int) -> tuple[Measurement, int]:
    """With no workers the run is local. Also gives the peak memory of the largest process that ran tasks."""
    command = [*command, "-o", folder / "model.zarr"]
    shutil.rmtree(folder / "model.zarr", ignore_errors=True)
    if not workers:
        result = measure([*command, "--workers", 2])
        return result, result.peak_memory
    with Processes(folder) as processes:
        address, names = processes.scheduler(), [f"worker-{number}" for number in range(workers)]
        for name in names:
            processes.worker(name, memory=str(2 * memory))
        processes.wait_for_workers(*names)
        result = measure([*command, "--scheduler", address])
        return result, max(peak_memory(processes.started[name].pid) for name in names)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("graph", type=Path)
    parser.add_argument("--partitions", type=int, default=4)
    parser.add_argument("--memory", type=parse_size, default="6GiB", help="of each worker, and of the local run")
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--work-dir", type=Path)
    parser.add_argument("options", nargs="*")
    args = parser.parse_intermixed_args()
    command = [*BIGEMBED, "embed", args.graph, "--partitions", args.partitions, "--memory", args.memory]
    seconds = []
    with tempfile.TemporaryDirectory(dir=args.work_dir) as folder:
        for label, workers in (("one worker", 1), ("two workers", 2), ("local, two threads", 0)):
            runs = [
                run(Path(folder), [*command, "--json", *args.options], workers, args.memory)
                for _ in range(args.repeats)
            ]
            typical = median(result for result, _ in runs)
            stages = ", ".join(f"{name} {took:.1f}" for name, took in typical.report["seconds"].items())
            peak = format_size(max(peak for _, peak in runs))
            print(f"{label:<20}{typical.seconds:7.1f} s, peak {peak} ({stages})", flush=True)
            seconds.append(typical.seconds)
    one, two, local = seconds
    print(f"two workers are {one / two:.2f} times as fast as one (target: at least 1.7)")
    print(f"two workers take {two / local:.2f} times as long as two local threads (target: at most 1.25)")


if __name__ == "__main__":
    main()
