"""What --dry-run shows for a matrix method. Pure arithmetic."""

from dataclasses import dataclass

from bigembed.engine.plan import THREAD_BYTES, Forecast, Machine
from bigembed.engine.recipe import Shape, padded
from bigembed.matrices.effort import FINE, product_items, table_width, tolerances
from bigembed.runtime.job import SUPERSEDED_BYTES
from bigembed.units import ceil_div

# Rough rates of one core, and of one disk.
ITEMS_PER_SECOND = 4e9
_DENSE_ITEMS_PER_SECOND = 5e10
_PAIRS_PER_SECOND = 8e6
_HOPS_PER_SECOND = 5e7
_DISK_BYTES_PER_SECOND = 2e9
_PAIR_BYTES = 28  # as sampled, and counted both ways or in sorted runs
_GRAM_COPIES = 20  # of the Gram matrix, while its parts are added up


@dataclass(frozen=True)
class Cost:
    """Of a part of a job."""

    held: int  # bytes that are alive at once, in memory or on disk
    seconds: float  # of one core
    traffic: int = 0  # bytes that are read and written, if they do not stay in memory

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(self.held + other.held, self.seconds + other.seconds, self.traffic + other.traffic)

    def repeated(self, times: int) -> "Cost":
        return Cost(self.held, times * self.seconds, times * self.traffic)


def svd_cost(
    nodes: int,
    entries: int,
    rank: int,
    passes: int | None,
    machine: Machine,
    products: tuple[int, int] = (1, 1),
    dense: bool = False,
) -> Cost:
    width = table_width(nodes, rank)
    if (small := _GRAM_COPIES * 8 * width**2) > machine.room:
        raise machine.needs(small, f"an SVD of rank {rank:,}")
    schedule = tolerances(nodes, entries, rank, products, passes)
    count, table = sum(products[each == FINE] for each in schedule), 4 * nodes * width
    product = (
        entries * width / _DENSE_ITEMS_PER_SECOND if dense else product_items(nodes, entries, width) / ITEMS_PER_SECOND
    )
    traffic = count * (table * (1 + ceil_div(table, machine.room)) + 8 * entries) + len(schedule) * 3 * table
    return Cost(table * (4 if max(products) > 1 else 3), count * product, traffic)


def exact_cost(shape: Shape, matrices: int, hops: int, columns: int) -> Cost:
    size = 4 * matrices * shape.nodes * padded(min(shape.nodes, columns))
    return Cost(size, hops * product_items(shape.nodes, shape.arcs, columns) / 2 / ITEMS_PER_SECOND, size)


def sampled_cost(pairs: int, hops_per_pair: float) -> Cost:
    seconds = pairs * (1 / _PAIRS_PER_SECOND + hops_per_pair / _HOPS_PER_SECOND)
    return Cost(_PAIR_BYTES * pairs, seconds, 3 * _PAIR_BYTES * pairs)


def forecast_of(cost: Cost, shape: Shape, dim: int, smooth: int, machine: Machine) -> Forecast:
    model = 4 * shape.nodes * padded(dim)
    held = max(cost.held, 4 * model)
    in_memory = shape.graph_bytes + held + min(machine.scratch, machine.threads * THREAD_BYTES)
    seconds = cost.seconds + smooth * product_items(shape.nodes, shape.arcs, dim) / ITEMS_PER_SECOND
    traffic = 2 * model + (cost.traffic if in_memory > machine.memory else 0)
    return Forecast(
        partitions=max(machine.spread, ceil_div(model, machine.room)),
        peak_memory=machine.overhead + min(machine.memory, in_memory),
        peak_disk=shape.graph_bytes + held + min(held, SUPERSEDED_BYTES),
        seconds=seconds / (machine.threads * machine.workers) + traffic / _DISK_BYTES_PER_SECOND,
    )
