"""A SIMULATION of default VERSE on 4 to 64 workers and 1 to 100 billion edges. No such cluster was run.

    python -m bench.simulate GRAPH.zarr [--threads 16] [--memory 64GiB] [--file-system 20GB] [--save RATES.json]
    python -m bench.simulate RATES.json

Rates are measured here, on GRAPH and one thread. The recipe, the plan, the schedule and the placement are the engine's
own; the sizes of tasks follow its rules with even blocks and the expected number of walkers. It assumes that

- a task reads, computes and writes in turn, and computes faster in proportion to its threads;
- a worker moves files at this machine's disk rates, and all together at no more than --file-system a second;
- only shards that a worker wrote itself come from its page cache;
- a graph has 20 edges a node, up to 2 billion nodes, and is imported already.

Utilisation is the share of all threads' time that goes into computing.
"""

import argparse
import heapq
import itertools
import json
import os
import tempfile
import time
from collections import Counter
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np

import bigembed
from bench.measure import evict_from_cache
from bench.processes import Processes
from bigembed import system
from bigembed.engine.plan import Machine, ground_bytes, plan_training
from bigembed.engine.product import fewest_blocks
from bigembed.engine.recipe import Shape
from bigembed.engine.sweep import _STRAGGLERS, task_batches
from bigembed.engine.training import _REMOTE_SLICE_SECONDS
from bigembed.methods.base import ModelOptions
from bigembed.methods.verse import Verse
from bigembed.runtime.blob import Blob
from bigembed.runtime.job import PROCESS_BYTES
from bigembed.runtime.placement import place
from bigembed.runtime.resources import Resources
from bigembed.runtime.session import open_job
from bigembed.units import MIB, ceil_div, format_count, format_duration, format_size, parse_size

EDGES = (10**9, 10**10, 10**11)
WORKERS = (4, 8, 16, 32, 64)


@dataclass(frozen=True)
class Rates:
    """For a second of one thread, but for the latency."""

    sampled_pairs: float
    trained_pairs: float
    product_arcs: float
    read_bytes: float
    written_bytes: float
    latency: float  # of a task that does nothing


def measure_rates(graph: Path, folder: Path) -> Rates:
    for samples in (1, 40):  # the first loads the kernels
        options = {"workers": 1, "partitions": 4, "samples_per_node": samples, "smooth": 2, "start": "random"}
        model = bigembed.embed(graph, folder / "model.zarr", overwrite=True, quiet=True, **options)
    seconds, pairs = model.run["seconds"], model.info["pairs"]
    arcs = options["smooth"] * 2 * model.info["edges"]

    os.sync()
    data = np.random.default_rng(0).integers(0, 2**63, 64 * MIB).view(np.uint8)
    blob, began = Blob(str(folder / "blob"), len(data)), time.perf_counter()
    blob.save(data)
    system.sync(blob.path)
    writing = time.perf_counter() - began
    evict_from_cache([Path(blob.path)])
    began = time.perf_counter()
    blob.read()
    reading = time.perf_counter() - began

    with Processes(folder) as processes:
        address = processes.scheduler()
        processes.worker("worker")
        processes.wait_for_workers("worker")
        with open_job(None, {}, Resources(scheduler=address, quiet=True)) as job:
            began = time.perf_counter()
            for _ in range(50):
                job.call("nothing", lambda context: None)
            latency = (time.perf_counter() - began) / 50
    computing = pairs / seconds["sample"], pairs / seconds["train"], arcs / seconds["smooth"]
    return Rates(*computing, len(data) / reading, len(data) / writing, latency)


@dataclass(frozen=True)
class Work:
    """A task."""

    thread_seconds: float
    read: float
    written: float
    shards: dict[int, int] = field(default_factory=dict)  # bytes by partition, read and written besides
    threads: int | None = None  # if it cannot use all


@dataclass
class Simulation:
    rates: Rates
    machine: Machine
    file_system: int
    seconds: Counter[str] = field(default_factory=Counter)
    computing: float = 0.0
    homes: dict[int, int] = field(default_factory=dict)

    def run(self, stage: str, tasks: list[Work], times: int = 1) -> None:
        """As the executor does: each task to a free worker, and a barrier at the end."""
        workers, threads = range(self.machine.workers), self.machine.threads
        share = self.file_system / min(len(workers), len(tasks))
        read_rate, write_rate = min(share, self.rates.read_bytes), min(share, self.rates.written_bytes)
        waiting = {number: self._held(task) for number, task in enumerate(tasks)}
        loads, slots = dict.fromkeys(workers, 0), dict.fromkeys(workers, 1)
        now, ends = 0.0, []
        while waiting or ends:
            for number, worker in place(waiting, loads, slots).items():
                task, cached = tasks[number], waiting.pop(number)[worker]
                computing, shards = task.thread_seconds / (task.threads or threads), sum(task.shards.values())
                moving = (task.read + shards - cached) / read_rate + (task.written + shards) / write_rate
                heapq.heappush(ends, (now + self.rates.latency + computing + moving, worker))
                self.computing += task.thread_seconds / threads * times
                self.homes.update(dict.fromkeys(task.shards, worker))
                loads[worker] = 1
            now = ends[0][0]
            while ends and ends[0][0] == now:
                loads[heapq.heappop(ends)[1]] = 0
        self.seconds[stage] += now * times

    def _held(self, task: Work) -> Counter[int]:
        held: Counter[int] = Counter()
        for partition in task.shards.keys() & self.homes.keys():
            held[self.homes[partition]] += task.shards[partition]
        return held


class SimulatedJob:
    def __init__(self, edges: int, simulation: Simulation) -> None:
        self.simulation, self.rates, self.machine = simulation, simulation.rates, simulation.machine
        self.shape = Shape(min(edges // 20, 2 * 10**9), 2 * edges)
        (self.recipe,) = Verse().recipes(self.shape, ModelOptions())
        self.plan = plan_training(self.shape, self.recipe, self.machine)
        self.row_bytes = self.recipe.width * np.dtype(self.plan.dtype).itemsize
        self.table = self.shape.nodes * self.row_bytes

    def run(self) -> None:
        self._products(self.recipe.products + self.recipe.smooth)
        self._sample_rounds()
        for _ in range(self.plan.rounds):
            self._train_round()
        model = 4 * self.shape.nodes * self.recipe.dim
        count = max(self.machine.spread, ceil_div(model, self.machine.room))
        self.simulation.run("order", [Work(0, self.table / count, model / count)] * count)

    def _products(self, times: int) -> None:
        """Each task reads the whole table, and its own rows once more."""
        room, shape = self.machine.room, self.shape
        budget = room - (self.table if self.table <= room // 2 else room // 4)
        whole = self.table + shape.csr_bytes
        count = max(fewest_blocks(shape.nodes, shape.arcs, self.machine.spread), ceil_div(whole, budget))
        task = Work(shape.arcs / count / self.rates.product_arcs, self.table + whole / count, self.table / count)
        self.simulation.run("products", [task] * count, times)

    def _sample_rounds(self) -> None:
        """Blocks take turns. A walker stays in its block for a step with a chance of one in their number."""
        walk, sampling, rounds = self.recipe.walk, self.plan.sampling, self.plan.rounds
        row_bytes, arc_bytes = ground_bytes(self.shape, walk)
        blocks = ceil_div(row_bytes * self.shape.nodes + arc_bytes * self.shape.arcs, sampling.block_bytes)
        walks = self.recipe.pairs / walk.pairs_per_walk / rounds
        waiting, steps = np.zeros(blocks), 1 / (1 - walk.alpha / blocks)
        for visit in itertools.count():
            if visit >= blocks and waiting.sum() <= _STRAGGLERS * walks:
                return
            walkers = waiting[visit % blocks] + (walks / blocks if visit < blocks else 0)
            to_each = walkers * steps * walk.alpha / blocks
            waiting += to_each
            waiting[visit % blocks] = 0
            batches = ceil_div(int(walkers) + 1, sampling.batch_walkers)
            count = ceil_div(batches, task_batches(sampling, batches, self.machine.spread))
            pairs, moved = walkers * steps / count, to_each * (blocks - 1) * 4 * walk.walker_items / count
            threads = min(sampling.batches_at_once, ceil_div(batches, count))  # a batch has one
            read, written = self.shape.csr_bytes / blocks + moved, pairs * self.plan.schedule.pair_bytes + moved
            task = Work(pairs / self.rates.sampled_pairs, read, written, threads=threads)
            self.simulation.run("sample", [task] * count, rounds)

    def _train_round(self) -> None:
        schedule = self.plan.schedule
        pairs = self.recipe.pairs / self.plan.rounds / (schedule.class_count * schedule.side)
        thread_seconds = pairs / self.rates.trained_pairs
        slices = int(thread_seconds / self.machine.threads // _REMOTE_SLICE_SECONDS) + 1
        for states in schedule.classes.tolist():
            shards = [dict.fromkeys(state, schedule.span * self.row_bytes) for state in states]
            tasks = [Work(thread_seconds / slices, pairs * schedule.pair_bytes / slices, 0, each) for each in shards]
            for _ in range(slices):
                self.simulation.run("train", tasks)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("source", type=Path, help="a graph store to measure rates on, or rates that were saved")
    parser.add_argument("--threads", type=int, default=16, help="of each worker")
    parser.add_argument("--memory", type=parse_size, default="64GiB", help="of each worker")
    parser.add_argument("--file-system", type=parse_size, default="20GB", help="bytes a second, for all workers")
    parser.add_argument("--save", type=Path, help="only measure the rates, and write them here")
    parser.add_argument("--work-dir", type=Path)
    args = parser.parse_args()
    if args.source.is_file():
        rates = Rates(**json.loads(args.source.read_text()))
    else:
        with tempfile.TemporaryDirectory(dir=args.work_dir) as folder:
            rates = measure_rates(args.source, Path(folder))
    throughputs = (f"{format_count(rate)} {name}/s" for name, rate in asdict(rates).items() if name != "latency")
    print(f"Measured: {', '.join(throughputs).replace('_', ' ')}, {1000 * rates.latency:.0f} ms a task")
    if args.save:
        args.save.write_text(json.dumps(asdict(rates)))
        return
    print(
        f"SIMULATION: workers of {args.threads} threads and {format_size(args.memory)}, "
        f"a file system of {format_size(args.file_system)}/s\n\n"
        "| edges | workers | q | rounds | time | utilisation | products | sample | train | order |\n"
        + "|--:" * 10
        + "|"
    )
    for edges, workers in itertools.product(EDGES, WORKERS):
        simulation = Simulation(rates, Machine(args.memory - PROCESS_BYTES, args.threads, workers), args.file_system)
        job = SimulatedJob(edges, simulation)
        job.run()
        total = simulation.seconds.total()
        cells = [format_count(edges), workers, job.plan.schedule.side, job.plan.rounds, format_duration(total)]
        cells += [f"{simulation.computing / workers / total:.0%}", *map(format_duration, simulation.seconds.values())]
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)


if __name__ == "__main__":
    main()
