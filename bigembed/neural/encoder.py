"""A trained encoder, and the streamed pass that gives every node its vector. Neither needs PyTorch."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from bigembed.engine.embedding import Band
from bigembed.engine.plan import Machine
from bigembed.engine.product import Product, multiply
from bigembed.engine.recipe import Shape, padded
from bigembed.engine.tables import map_rows
from bigembed.neural.design import LENGTH, precision
from bigembed.runtime.column import Column
from bigembed.runtime.job import Job
from bigembed.store.features import Features, Matrix, is_dense
from bigembed.store.graph import Graph
from bigembed.units import spans

_RUN_VALUES = 2**18


def summing_to_one(rows: Matrix) -> Matrix:
    """Scale `rows` in place, so that the absolute values of each add up to one. Zeros stay zeros."""
    if is_dense(rows):
        for start, stop in spans(len(rows), _RUN_VALUES // rows.shape[1]):
            sums = np.abs(rows[start:stop]).sum(axis=1, keepdims=True, dtype=np.float64)
            rows[start:stop] /= np.where(sums > 0, sums, 1)
    else:
        sums = abs(rows) @ np.ones(rows.shape[1])
        rows.data /= np.repeat(np.where(sums > 0, sums, 1), np.diff(rows.indptr))
    return rows


@dataclass(frozen=True)
class Encoder:
    """The weights `mean` and `mean_bias` of a normalised encoder, or `hidden` and `mean` of a plain one."""

    weights: dict[str, Column]

    @property
    def normalised(self) -> bool:
        return "hidden" not in self.weights

    @property
    def first(self) -> Column:
        """The weights that features meet: a row for each."""
        return self.weights["mean" if self.normalised else "hidden"]

    @property
    def dim(self) -> int:
        return self.weights["mean"].shape[1]

    @cached_property
    def _first(self) -> np.ndarray:
        return self.first.read()

    def project(self, features: Matrix) -> np.ndarray:
        return summing_to_one(features.copy()) @ self._first

    def before(self, projected: np.ndarray) -> np.ndarray:
        """What the first convolution takes."""
        if not self.normalised:
            return projected
        rows = projected + self.weights["mean_bias"].read()
        return rows * (LENGTH / np.linalg.norm(rows, axis=1, keepdims=True).clip(min=1e-15))

    def between(self, rows: np.ndarray) -> np.ndarray:
        """From a plain encoder's first convolution to its second."""
        return rows[:, : self.first.shape[1]].clip(min=0) @ self.weights["mean"].read()

    def alone(self, features: Matrix) -> np.ndarray:
        """The vectors of nodes with no edge, whose convolution changes nothing."""
        rows = self.before(self.project(features))
        return rows if self.normalised else self.between(rows)


def encode_graph(job: Job, machine: Machine, graph: Graph, encoder: Encoder) -> Band:
    """All vectors. A convolution scales rows by D^-½, takes the blocked product with A + I, and scales again."""
    strengths = [matrix.strengths for matrix in graph.both_ways]
    dtype = precision(Shape.of(graph), encoder.normalised, encoder.dim)
    if graph.features and encoder.first.nbytes > machine.memory // 8:  # it is held beside each block
        raise machine.needs(8 * encoder.first.nbytes, f"an encoder of {len(encoder.first):,} features")

    def mapped(function: partial[np.ndarray], tables: list[Column], width: int) -> Column:
        shape = graph.nodes, padded(width)
        table = map_rows(job, machine, "rows", function, [*tables, *strengths], shape, dtype)
        job.discard(tables)
        return table

    def propagated(table: Column) -> Column:
        product = multiply(job, machine, Product(graph.both_ways, table, plus=((1.0, table),)))
        job.discard(table)
        return product

    def work() -> Column:
        features = Features(graph.features) if graph.features else None
        table = propagated(mapped(partial(_first_rows, encoder, features), [], encoder.first.shape[1]))
        if not encoder.normalised:
            table = propagated(mapped(partial(_second_rows, encoder), [table], encoder.dim))
        return mapped(partial(_last_rows), [table], encoder.dim)

    arcs = sum(matrix.arcs for matrix in graph.both_ways)
    with job.stage("encode", arcs * (1 if encoder.normalised else 2), "arcs"):
        return Band(job.step("encode", work), 0, encoder.dim)


def _scaled(rows: np.ndarray, strengths: tuple[np.ndarray, ...]) -> np.ndarray:
    """By D^-½, and padded."""
    out = np.zeros((len(rows), padded(rows.shape[1])), np.float32)
    np.multiply(rows, (1 + np.sum(strengths, axis=0))[:, None] ** -0.5, out=out[:, : rows.shape[1]])
    return out


def _first_rows(
    encoder: Encoder, features: Features | None, first: int, stop: int, *strengths: np.ndarray
) -> np.ndarray:
    if features is None:
        projected = encoder.first.read(first, stop)
    else:
        projected = np.concatenate([encoder.project(features.read(*run)) for run in features.runs(first, stop)])
    return _scaled(encoder.before(projected), strengths)


def _second_rows(encoder: Encoder, first: int, stop: int, rows: np.ndarray, *strengths: np.ndarray) -> np.ndarray:
    return _scaled(encoder.between(_scaled(rows, strengths)), strengths)


def _last_rows(first: int, stop: int, rows: np.ndarray, *strengths: np.ndarray) -> np.ndarray:
    return _scaled(rows, strengths)
