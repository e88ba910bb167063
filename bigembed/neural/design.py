"""The shape of a graph autoencoder, and how it is trained within a budget. Pure arithmetic."""

import dataclasses
from dataclasses import dataclass

from bigembed.engine.plan import Forecast, Machine, table_dtype
from bigembed.engine.recipe import Shape, padded
from bigembed.errors import OptionError
from bigembed.runtime.job import SUPERSEDED_BYTES
from bigembed.units import ceil_div

LENGTH = 1.8  # of a normalised encoder's rows, before they are propagated
MOST_FEATURELESS_NODES = 1_000_000
MOST_HELD_OUT = 2048

_MOST_FULL_ARCS, _MOST_FULL_NODES = 2**21, 2**17  # above either, sampling is faster
_LEAST_BATCH = 128
_WARM_UP_EPOCHS = 100
_RAMP_DEGREE, _RAMP_EPOCHS = 5, 50
_MOST_REUSE = 4  # times that a task goes through the edges that it drew
_TASK_PRODUCTS, _MOST_TASK_EPOCHS = 2**36, 100  # a task takes seconds
_WEIGHT_COPIES = 8  # weights, two moments, the gradient and the best weights; and three as they are stored
_ARC_BYTES = 96  # while neighbourhoods are drawn

# Rough rates of one core and one disk, for the estimate of time.
_PRODUCTS_PER_SECOND, _DISK_BYTES_PER_SECOND, _IMPORT_SECONDS = 8e9, 2e9, 2


@dataclass(frozen=True, kw_only=True)
class Design:
    normalised: bool  # one normalised convolution; otherwise two plain ones
    variational: bool
    hidden: int = 0
    dim: int
    learning_rate: float
    may_ramp: bool
    epochs: int
    patience: int
    batch: int | None  # 0 for all edges; None to choose
    fanout: int
    seed: int

    @property
    def hops(self) -> int:
        return 1 if self.normalised else 2

    @property
    def warm_up(self) -> int:
        """Steps before the first check: a plain encoder scores below its random start for a long while."""
        return 0 if self.normalised else min(_WARM_UP_EPOCHS, self.epochs // 2)

    def rate(self, epoch: int, mean_degree: float) -> float:
        """Full first steps make the weights large, and so the rest slow. Only a sparse graph, which overfits, gains."""
        ramps = self.may_ramp and mean_degree >= _RAMP_DEGREE
        return self.learning_rate * (min(1, (epoch + 1) / _RAMP_EPOCHS) if ramps else 1)

    def weight_shapes(self, inputs: int) -> dict[str, tuple[int, ...]]:
        heads = ["mean", "spread"] if self.variational else ["mean"]
        if self.normalised:
            return dict.fromkeys(heads, (inputs, self.dim)) | {f"{head}_bias": (self.dim,) for head in heads}
        return {"hidden": (inputs, self.hidden)} | dict.fromkeys(heads, (self.hidden, self.dim))


@dataclass(frozen=True)
class Course:
    batch: int  # edges in a step; 0 for all
    task_epochs: int
    task_batches: int  # drawn at once
    memory: int
    step_products: int


def plan_course(shape: Shape, design: Design, machine: Machine) -> Course:
    """`shape.features` is 0 if each node learns its own input."""
    nodes, arcs, heads = shape.nodes, shape.arcs * (1 + shape.directed) + shape.nodes, 1 + design.variational
    if not shape.features and nodes > MOST_FEATURELESS_NODES:
        raise OptionError(
            f"without features each node learns its own input, for up to {MOST_FEATURELESS_NODES:,} nodes, and this "
            f"graph has {nodes:,}. Give --features, or choose another method, such as verse."
        )
    if not shape.features and design.batch:
        raise OptionError("--batch needs --features: a node that no batch holds would learn nothing. Leave it out.")
    first = padded(design.dim) * heads if design.normalised else padded(design.hidden)
    weights = 4 * _WEIGHT_COPIES * (first * (shape.features or nodes) + design.hidden * design.dim * heads)
    row = ceil_div(shape.feature_bytes, nodes) + 16
    # A step keeps every layer's rows and their gradients.
    outputs = 4 * padded(design.dim) * (18 if design.variational else 8)
    inputs = 5 * row + 4 * first * (5 if design.normalised else 6)

    def course(batch: int, reached: int, links: int, memory: int, batches: int = 1) -> Course:
        products = first * (reached * (row // 2 + 64) + 4 * design.hops * links)
        epochs = max(1, min(_MOST_TASK_EPOCHS, _TASK_PRODUCTS // products))
        return Course(batch, min(epochs, _MOST_REUSE * batches) if batch else epochs, batches, memory, products)

    whole = weights + nodes * (inputs + outputs) + arcs * _ARC_BYTES
    small = arcs <= _MOST_FULL_ARCS and nodes <= _MOST_FULL_NODES and whole <= machine.room
    if not shape.features or design.batch == 0 or (design.batch is None and small):
        if whole > machine.room:
            raise machine.needs(whole, "training on all edges at once" if shape.features else "an input for each node")
        return course(0, nodes, arcs, whole)

    # An edge and its negative pair bring three nodes, and each of those its neighbours.
    reach = 3 * (1 + design.fanout * (1 + shape.directed)) ** design.hops

    def step_bytes(batch: int) -> int:
        reached, targets = min(nodes, batch * reach), min(nodes, 3 * batch)
        return weights + reached * (inputs + 2 * row) + targets * outputs + 32 * min(arcs, batch * reach)

    def sample_bytes(edges: int) -> int:
        return min(nodes, edges * reach) * (2 * row + 32) + min(arcs, edges * reach) * _ARC_BYTES + 64 * edges

    batch = design.batch or (4096 if design.normalised else 512)
    while not design.batch and batch > _LEAST_BATCH and step_bytes(batch) + sample_bytes(4 * batch) > machine.room:
        batch //= 2
    if (least := step_bytes(batch) + sample_bytes(batch)) > machine.room:
        raise machine.needs(least, f"a batch of {batch:,} edges with --fanout {design.fanout}")
    room = machine.room - step_bytes(batch)
    batches = max(count for count in range(1, _MOST_TASK_EPOCHS // 2 + 1) if sample_bytes(count * batch) <= room)
    memory = step_bytes(batch) + sample_bytes(batches * batch)
    return course(batch, min(nodes, batch * reach), min(arcs, batch * reach), memory, batches)


def precision(shape: Shape, normalised: bool, dim: int) -> str:
    """Of the tables of the last pass. Only unit rows and plain degrees surely stay within half precision's range."""
    return table_dtype(shape.nodes, padded(dim)) if normalised and not shape.weighted else "float32"


def forecast(shape: Shape, design: Design, machine: Machine) -> Forecast:
    course, dtype = plan_course(shape, design, machine), precision(shape, design.normalised, design.dim)
    tasks, stored = ceil_div(design.epochs, course.task_epochs), shape.graph_bytes
    width = padded(design.dim if design.normalised else max(design.dim, design.hidden))
    table = shape.nodes * width * (2 if dtype == "float16" else 4)
    working = max(2 * table, table + 4 * shape.nodes * design.dim)
    products = design.epochs * course.step_products + design.hops * width * (shape.arcs + shape.feature_bytes // 4)
    traffic = (tasks + design.hops) * stored + 6 * design.hops * table
    forecast = Forecast(
        precision=dtype,
        peak_memory=machine.overhead + min(machine.memory, stored + max(course.memory, working)),
        peak_disk=stored + working + min(working, SUPERSEDED_BYTES),
        seconds=_IMPORT_SECONDS + products / _PRODUCTS_PER_SECOND + traffic / _DISK_BYTES_PER_SECOND,
    )
    return dataclasses.replace(forecast, rounds=tasks) if course.batch else forecast
