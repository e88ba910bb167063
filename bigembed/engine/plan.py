"""From the size of a job and of the machine to partitions, rounds and peaks. Pure arithmetic."""

import dataclasses
from dataclasses import dataclass
from typing import Any

from bigembed.engine.recipe import Recipe, Shape, Surf, Trace, Walk
from bigembed.engine.schedule import Schedule, side_for, sides
from bigembed.errors import BudgetError
from bigembed.kernels.lanes import converts_halves
from bigembed.runtime.job import PROCESS_BYTES, SUPERSEDED_BYTES, THREAD_BYTES
from bigembed.runtime.records import record
from bigembed.units import GIB, MIB, ceil_div, format_size

BATCH_BYTES_PER_PAIR = 20  # a batch of pairs as drawn, their buckets, and as packed
_HALF_ABOVE = 8 * MIB  # smaller tables sit in cache, where half precision gains nothing
_HALF_LEAST_RATE = 0.02  # smaller steps would be rounded away
_MOST_BUCKET_BYTES = 12 * GIB
_SPREAD_ABOVE = 2**26  # pairs: less work than this is not worth partitioning for a cluster's sake

# Rough rates of one core, and of one disk, for the estimate of time.
_PAIR_ITEMS_PER_SECOND = 2.5e9
_STEPS_PER_SECOND = 5e7
_PRODUCT_ITEMS_PER_SECOND = 8e9
_DISK_BYTES_PER_SECOND = 2e9


@record
@dataclass(frozen=True)
class Machine:
    """What a job may count on. It is frozen when the job begins, so that a resumed job adds up the same way."""

    memory: int  # for the arrays of one worker
    threads: int
    workers: int = 1
    deterministic: bool = False
    partitions: int | None = None  # if the user chose
    overhead: int = PROCESS_BYTES  # the rest of the budget: Python and its libraries

    @property
    def scratch(self) -> int:
        """Set aside for threads, however many there are: a budget that is tight allows fewer."""
        return min(self.memory // 8, 128 * THREAD_BYTES)

    @property
    def room(self) -> int:
        return self.memory - self.scratch

    @property
    def spread(self) -> int:
        """The fewest blocks to cut a table into."""
        chosen = side_for(self.partitions) if self.partitions else 1
        return chosen if self.deterministic else max(chosen, self.workers)

    def needs(self, size: int, what: str) -> BudgetError:
        least = size * 8 // 7 + MIB + self.overhead
        return BudgetError(
            f"{what} needs {format_size(least)} of memory, and the budget is "
            f"{format_size(self.memory + self.overhead)}. Raise --memory."
        )


@record
@dataclass(frozen=True, kw_only=True)
class Forecast:
    """What --dry-run shows, and what is checked before the work begins."""

    partitions: int = 1
    rounds: int = 1
    precision: str = "float32"
    peak_memory: int  # of one worker's process
    peak_disk: int  # with the graph and the model
    seconds: float

    def as_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self)


@dataclass(frozen=True)
class SamplingPlan:
    block_bytes: int  # of the CSR, held at once
    batch_pairs: int  # drawn by one thread before it writes them
    batch_walkers: int
    batches_at_once: int
    memory: int


@dataclass(frozen=True)
class Plan:
    schedule: Schedule
    rounds: int
    fused: bool  # the table and the CSR fit together, so pairs are trained as they are drawn
    dtype: str
    sampling: SamplingPlan
    state_bytes: int
    forecast: Forecast


def ground_bytes(shape: Shape, walk: Walk) -> tuple[int, int]:
    """What a sampler holds for each row and each arc of the graph."""
    if isinstance(walk, Trace) and walk.surplus and shape.weighted:
        return 36, 16
    both = 2 if isinstance(walk, Surf) and walk.meets and shape.directed else 1
    return 32 * both, (12 if shape.weighted else 4) * both


def plan_sampling(shape: Shape, walk: Walk, walks: int, machine: Machine) -> SamplingPlan:
    row_bytes, arc_bytes = ground_bytes(shape, walk)
    whole = row_bytes * shape.nodes + arc_bytes * shape.arcs
    block_bytes = min(whole, machine.room * 3 // 4)
    if (longest := row_bytes + arc_bytes * shape.longest_row) > block_bytes:
        raise machine.needs(longest * 4 // 3, f"a node with {shape.longest_row:,} neighbours")
    walker_bytes = 8 * walk.walker_items  # as they walk, and grouped by block
    # A walker that leaves the block early draws few pairs there.
    pairs_per_visit = walk.pairs_per_walk if block_bytes == whole else min(walk.pairs_per_walk, 32)
    bytes_per_walker = walker_bytes + BATCH_BYTES_PER_PAIR * pairs_per_visit
    batch_bytes = min(machine.room // 8, 256 * MIB)
    batch_walkers = max(1, min(int(batch_bytes / bytes_per_walker), max(ceil_div(walks, 16), 2**12)))
    batch_pairs = int(batch_walkers * pairs_per_visit * 1.02) + 2**14
    batch_bytes = batch_walkers * walker_bytes + batch_pairs * BATCH_BYTES_PER_PAIR
    at_once = max(1, min(machine.threads, (machine.memory - block_bytes) // batch_bytes))
    memory = min(machine.memory, block_bytes + at_once * batch_bytes)
    return SamplingPlan(block_bytes, batch_pairs, batch_walkers, at_once, memory)


def table_dtype(nodes: int, width: int, learning_rate: float = 1.0) -> str:
    half = 4 * nodes * width > _HALF_ABOVE and learning_rate >= _HALF_LEAST_RATE and converts_halves()
    return "float16" if half else "float32"


def plan_training(shape: Shape, recipe: Recipe, machine: Machine) -> Plan:
    dtype = table_dtype(shape.nodes, recipe.width, recipe.learning_rate)
    table_row = recipe.width * (2 if dtype == "float16" else 4)
    table = shape.nodes * table_row
    state_row = table_row + (20 if recipe.negative_power else 0)
    side = _side(shape, recipe, machine, state_row)
    schedule = Schedule(shape.nodes, side)
    state_bytes = schedule.span * side * state_row
    row_bytes, arc_bytes = ground_bytes(shape, recipe.walk)
    ground = row_bytes * shape.nodes + arc_bytes * shape.arcs
    fused = side == 1 and state_bytes + ground <= machine.room

    training = recipe.pairs * recipe.width / recipe.tables * (1 + recipe.negatives) / 4 / _PAIR_ITEMS_PER_SECOND
    moving = 2 * schedule.class_count * table / _DISK_BYTES_PER_SECOND  # in one round
    bucket_bytes = 0 if fused else recipe.pairs * schedule.pair_bytes
    # More rounds mix the partitions better, so take them while they cost little.
    cheap = min(8, int(training / 8 / (moving + 0.001 * side**2)))
    rounds = 1 if fused else max(2, cheap, ceil_div(bucket_bytes, max(_MOST_BUCKET_BYTES, 2 * table)))
    walks = int(recipe.pairs / recipe.walk.pairs_per_walk / rounds) + 1
    sampling = plan_sampling(
        shape, recipe.walk, walks, dataclasses.replace(machine, memory=2**60) if fused else machine
    )

    products = recipe.products + recipe.smooth
    # A product has half of the room for its rows. Smoothing would find that out only after the training.
    longest = table_row + (32 + shape.longest_row * (8 if shape.weighted else 4)) * (1 + shape.directed)
    if products and longest > machine.room // 2:
        raise machine.needs(2 * longest, f"a node with {shape.longest_row:,} neighbours")
    arcs = shape.arcs * (1 + shape.directed)
    computing = training + recipe.pairs / _STEPS_PER_SECOND
    computing += products * (arcs + 8 * shape.nodes) * recipe.width / _PRODUCT_ITEMS_PER_SECOND
    model = 4 * shape.nodes * recipe.width
    tables = 3 if recipe.products else 2 if recipe.smooth else 1
    aliases = 8 * shape.arcs if shape.weighted else 0
    # In memory, the peak is all that is alive at once: the graph, and the tables of the fullest stage.
    in_memory = shape.graph_bytes + aliases + max(tables * table + 24 * shape.nodes, table + model)
    in_memory += min(machine.scratch, machine.threads * THREAD_BYTES)
    if not fused:
        in_memory += bucket_bytes // rounds + sampling.memory
    traffic = 2 * model
    if in_memory > machine.memory:
        traffic += 2 * bucket_bytes + products * table * (2 + ceil_div(table, machine.room))
    seconds = computing / (machine.threads * min(machine.workers, side)) + traffic / _DISK_BYTES_PER_SECOND

    walkers = 0 if ground <= sampling.block_bytes else walks * 4 * recipe.walk.walker_items
    while_training = aliases + bucket_bytes // rounds + table + max(walkers, table // side)
    while_training += table if recipe.products else 0
    working = max(tables * table, while_training, table + model)
    forecast = Forecast(
        partitions=side**2,
        rounds=rounds,
        precision=dtype,
        peak_memory=machine.overhead + min(machine.memory, in_memory),
        peak_disk=shape.graph_bytes + working + min(working, SUPERSEDED_BYTES),
        seconds=seconds + (0 if fused else rounds * moving),
    )
    return Plan(schedule, rounds, fused, dtype, sampling, state_bytes + (ground if fused else 0), forecast)


def _side(shape: Shape, recipe: Recipe, machine: Machine, row_bytes: int) -> int:
    def state_bytes(side: int) -> int:
        return Schedule(shape.nodes, side).span * side * row_bytes

    if machine.partitions:
        candidates = [side_for(machine.partitions)]
        what = f"--partitions {machine.partitions}"
    else:
        spreading = not machine.deterministic and recipe.pairs > _SPREAD_ABOVE
        # Each further class costs a pass over the table, which few pairs a node cannot pay for.
        least = min(machine.workers, max(2, recipe.pairs // shape.nodes // 16)) if spreading else 1
        candidates = [side for side in sides() if side >= least] or [max(sides())]
        what = f"a table of {shape.nodes:,} rows"
    for side in candidates:
        if state_bytes(side) <= machine.room:
            return side
    raise machine.needs(state_bytes(candidates[-1]), what)
