"""Training a graph autoencoder, as a chain of tasks that each take some steps and store the optimiser."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from scipy import sparse

from bigembed.engine.embedding import Embedding
from bigembed.engine.plan import Machine
from bigembed.engine.recipe import Shape
from bigembed.errors import DivergedError
from bigembed.kernels.random import seed_of
from bigembed.neural.autoencoder import Network, first_weights
from bigembed.neural.design import MOST_HELD_OUT, Course, Design, plan_course
from bigembed.neural.encoder import Encoder, encode_graph
from bigembed.neural.neighbourhoods import Field, HeldOut, Subgraph, draw_edges
from bigembed.neural.operations import Workspace
from bigembed.neural.support import Adam, AdamState, store_tensors, torch_threads
from bigembed.runtime.column import Column
from bigembed.runtime.job import Job
from bigembed.runtime.records import record
from bigembed.runtime.task import Context
from bigembed.store.features import Features, write_rows
from bigembed.store.graph import Graph

_HELD_SHARE = 0.05
_LEAST_HELD_OUT = 30  # fewer would stop training by chance
_CHECK_NEGATIVES = 8192
_SAMPLED_CHECK_EVERY = 5  # a check costs almost as much as a sampled step
_MOST_LOSSES = 100


@record
@dataclass(frozen=True)
class EdgeCheck:
    """What decides when to stop."""

    held: HeldOut
    edges: int
    pairs: Column  # that many edges, then other pairs, as rows of the encoder's output
    field: list[dict[str, Column]]  # their features and convolutions; empty if every step encodes all nodes


@record
@dataclass(frozen=True)
class EncoderProgress:
    adam: AdamState | None = None
    best: dict[str, Column] = field(default_factory=dict)
    best_epoch: int = 0
    best_auc: float | None = None
    epochs: int = 0
    pairs: int = 0
    losses: list[float] = field(default_factory=list)  # of the last task
    stopped: bool = False


@dataclass(frozen=True)
class _Lesson:
    graph: Graph
    design: Design
    course: Course
    deterministic: bool

    def generator(self, *place: object) -> np.random.Generator:
        return np.random.default_rng(seed_of(self.design.seed, *place))


Validation = tuple[np.ndarray, np.ndarray]  # edges that the graph lacks, and pairs that are no edges, as indices


def fit_autoencoder(
    job: Job, machine: Machine, graph: Graph, design: Design, validation: Validation | None = None
) -> Embedding:
    """Without `validation`, some of the graph's own edges are held out."""
    course = plan_course(Shape.of(graph), design, machine)
    lesson, losses = _Lesson(graph, design, course, machine.deterministic), []

    def train() -> EncoderProgress:
        job.reserve(course.memory)
        check, progress = job.call("hold out", _hold_out, lesson, validation), EncoderProgress()
        while not progress.stopped:
            before, progress = progress, job.call("epochs", _train, lesson, check, progress, consumes=progress.adam)
            if progress.best_epoch != before.best_epoch:
                job.discard(before.best)
            losses.extend(progress.losses)
        return replace(progress, adam=None, losses=losses)

    with job.stage("train", design.epochs, "epochs"):
        end = job.step("train", train)
    used = {
        "learning_rate": design.learning_rate,
        "batch": course.batch,
        "epochs_trained": end.epochs,
        "best_epoch": end.best_epoch,
        "held_out_auc": end.best_auc,
    }
    curve = [((epoch + 1) / end.epochs, loss) for epoch, loss in enumerate(end.losses)]
    vectors = encode_graph(job, machine, graph, Encoder(end.best))
    headings = {name: column for name, column in (graph.features or {}).items() if name == "names"}
    curve = curve[:: math.ceil(len(curve) / _MOST_LOSSES)]
    return Embedding([vectors], [], used, end.pairs, curve, end.best | headings)


def _hold_out(context: Context, lesson: _Lesson, validation: Validation | None) -> EdgeCheck:
    graph, design, generator = lesson.graph, lesson.design, lesson.generator("held out")
    # A sampled check must not reach more nodes than a step does.
    most = min(MOST_HELD_OUT, lesson.course.batch * 3 // 4) if lesson.course.batch else MOST_HELD_OUT
    count = min(most, len(validation[0]) if validation else int(graph.edges * _HELD_SHARE))
    count = count if design.patience and count >= _LEAST_HELD_OUT else 0
    held = HeldOut.draw(context, graph.outgoing, 0 if validation else count, generator)
    sampled = bool(lesson.course.batch and count)
    if validation:
        edges, others = (generator.permutation(pairs)[:count] for pairs in validation)
    else:
        pool = generator.integers(graph.nodes, size=2 * (count if sampled else _CHECK_NEGATIVES))
        edges, others = held.edges, generator.choice(pool, (_CHECK_NEGATIVES, 2))
    pairs = np.concatenate([edges, others])
    stored = []
    if sampled:
        subgraph = Subgraph.around(context, graph, pairs, design.hops, design.fanout, held, generator)
        field, pairs = subgraph.field(pairs, design.hops)
        stored = [write_rows(context, matrix) for matrix in (field.features, *field.convolutions)]
    return EdgeCheck(held, len(edges), context.write(pairs), stored)


Steps = Iterator[tuple[Network, np.ndarray]]  # for each step, its edges and then as many random pairs


def _full_steps(context: Context, lesson: _Lesson, held: HeldOut, space: Workspace, epochs: range) -> Steps:
    graph, design = lesson.graph, lesson.design
    whole = Subgraph.around(context, graph, np.arange(graph.nodes), 1, graph.nodes, held, lesson.generator())
    network = Network(design, Field(whole.features, [whole.convolution] * design.hops), space)
    edges = np.column_stack(sparse.triu(whole.convolution, 1).coords)
    for epoch in epochs:
        others = lesson.generator("negatives", epoch).integers(graph.nodes, size=edges.shape, dtype=np.int32)
        yield network, np.concatenate([edges, others])


def _sampled_steps(context: Context, lesson: _Lesson, held: HeldOut, space: Workspace, epochs: range) -> Steps:
    graph, design, course, generator = lesson.graph, lesson.design, lesson.course, lesson.generator(epochs.start)
    batches = min(course.task_batches, len(epochs))
    edges = draw_edges(context, graph, batches * course.batch, held, generator)
    pool = generator.integers(graph.nodes, size=batches * course.batch)
    subgraph = Subgraph.around(context, graph, np.append(edges, pool), design.hops, design.fanout, held, generator)
    for turn in range(len(epochs)):
        batch = edges[turn % batches :: batches]
        others = generator.choice(pool, len(batch))
        pairs = np.concatenate([batch, np.column_stack([others, np.roll(others, 1)])])
        field, pairs = subgraph.field(pairs, design.hops)
        yield Network(design, field, space), pairs


def _train(context: Context, lesson: _Lesson, check: EdgeCheck, progress: EncoderProgress) -> EncoderProgress:
    graph, design = lesson.graph, lesson.design
    features = Features(graph.features) if graph.features else None
    # PyTorch's threads help only with dense products, and while idle they spin in the way of our own.
    threaded = not lesson.deterministic and (not design.normalised or (features and not features.sparse))
    with torch_threads(context.threads if threaded else 1):
        if progress.adam:
            adam = Adam.restore(progress.adam)
        else:
            adam = Adam(first_weights(design, features.width if features else graph.nodes))
        return _take_steps(context, lesson, check, adam, progress)


def _take_steps(
    context: Context, lesson: _Lesson, check: EdgeCheck, adam: Adam, progress: EncoderProgress
) -> EncoderProgress:
    design, space, held_out = lesson.design, Workspace(context), check.edges
    epochs = range(progress.epochs, min(design.epochs, progress.epochs + lesson.course.task_epochs))
    steps = (_sampled_steps if lesson.course.batch else _full_steps)(context, lesson, check.held, space, epochs)
    matrices, check_pairs = [Features(columns).read().copy() for columns in check.field], check.pairs.read().copy()
    checker = Network(design, Field(matrices[0], matrices[1:]), space) if matrices else None
    kept = {name: weight for name, weight in adam.weights.items() if not name.startswith("spread")}
    best, losses = {}, []

    for epoch, (network, pairs) in zip(epochs, steps, strict=True):
        space.begin_step()
        auc, watching = None, held_out and epoch >= design.warm_up
        if watching and checker and (epoch - design.warm_up) % _SAMPLED_CHECK_EVERY == 0:
            with torch.no_grad():
                auc = checker.auc(checker.encode(adam.weights)[0], check_pairs, held_out)
            space.begin_step()
        encoded = network.encode(adam.weights, design.variational)
        if watching and not checker:
            auc = network.auc(encoded[0], check_pairs, held_out)
        if auc is not None and (progress.best_auc is None or auc > progress.best_auc):
            best = {name: weight.detach().clone() for name, weight in kept.items()}
            progress = replace(progress, best_epoch=epoch, best_auc=auc)

        loss = network.loss(encoded, pairs, lesson.graph.nodes, seed_of(design.seed, "draw", epoch))
        losses.append(loss.item())
        if not math.isfinite(losses[-1]):
            raise DivergedError("the run diverged: its loss is not finite. Lower --learning-rate.")
        adam.step(loss, design.rate(epoch, 2 * lesson.graph.edges / lesson.graph.nodes))
        context.advance(1, losses[-1])
        # Random weights can score well, and training may need long to pass them.
        stale = watching and progress.best_epoch and epoch - progress.best_epoch >= design.patience
        stopped = bool(stale or epoch + 1 == design.epochs)
        progress = replace(progress, epochs=epoch + 1, pairs=progress.pairs + len(pairs) // 2, stopped=stopped)
        if stopped:
            break
    if not held_out and progress.stopped:
        best, progress = kept, replace(progress, best_epoch=progress.epochs)
    stored = None if progress.stopped else adam.store(context)
    return replace(progress, adam=stored, best=store_tensors(context, best) or progress.best, losses=losses)
