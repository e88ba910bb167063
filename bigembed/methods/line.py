"""LINE (Tang, Qu, Wang, Zhang, Yan and Mei, WWW 2015).

Edges are drawn by weight, and told from negatives. In the first order, linked nodes get close vectors. In the
second, targets have a table of their own, so nodes with the same neighbours do.
"""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from bigembed.engine.recipe import Recipe, Shape, Surf, padded
from bigembed.errors import OptionError
from bigembed.methods.base import ModelOptions
from bigembed.methods.deepwalk import WORD2VEC, WORD2VEC_RATES
from bigembed.methods.sampled import Sampled, published, samples_per_node, tuned
from bigembed.methods.verse import read_order
from bigembed.settings import setting

if TYPE_CHECKING:
    import numpy as np

    from bigembed.engine.embedding import Embedding
    from bigembed.engine.plan import Machine
    from bigembed.runtime.job import Job
    from bigembed.store.graph import Graph

_PAPER_SAMPLES = 10_000  # its authors give each order ten billion on a graph of a million nodes


@dataclass(frozen=True, kw_only=True)
class Line(Sampled):
    """LINE. With both orders, each has half of the dimensions and of the effort, and length one.

    >>> import bigembed
    >>> model = bigembed.embed([("a", "b"), ("b", "c")], method=bigembed.Line(order=2), dim=8, quiet=True)
    >>> model.context.shape
    (3, 8)
    """

    name = "line"

    order: int | str = setting("both", "1, 2, or both side by side", read_order, choices=(1, 2, "both"))
    negatives: int = setting(5, "for each pair", int, least=1, most=100)

    @property
    def keeps_context(self) -> bool:
        return self.order == 2

    def check(self, options: ModelOptions) -> None:
        super().check(options)
        if self.order == "both" and options.dim < 2:
            raise OptionError("LINE's two orders need a dimension each. Raise --dim, or pick one with --order.")

    def recipes(self, shape: Shape, options: ModelOptions) -> list[Recipe]:
        if self.order != "both":
            return [self._recipe(int(self.order), shape, options)]
        half = -(-samples_per_node(shape, options) // 2) if options.samples_per_node or not options.paper else None
        dims = {1: options.dim // 2, 2: options.dim - options.dim // 2}
        return [
            self._recipe(order, shape, dataclasses.replace(options, dim=dim, samples_per_node=half))
            for order, dim in dims.items()
        ]

    def _recipe(self, order: int, shape: Shape, options: ModelOptions) -> Recipe:
        walk = Surf(hops=1, by_strength=True, self_pairs=order == 2)
        own: dict[str, Any] = WORD2VEC | {"tables": order, "negatives": self.negatives}
        if options.paper:
            return published(walk, shape, options, pairs=_PAPER_SAMPLES * shape.nodes, **own, **WORD2VEC_RATES)
        return tuned(walk, shape, options, **own)

    def fit(self, job: Job, machine: Machine, graph: Graph, options: ModelOptions) -> Embedding:
        from bigembed.engine.tables import map_rows

        embedding = super().fit(job, machine, graph, options)
        if self.order != "both" or embedding.used["smooth"]:  # smoothing leaves unit vectors
            return embedding
        bands = []
        for band in embedding.vectors:
            table, width = band.table, padded(band.count)
            unit = map_rows(job, machine, "unit", partial(_unit, width), [table], (len(table), width), table.dtype)
            job.discard(table)
            bands.append(dataclasses.replace(band, table=unit))
        return dataclasses.replace(embedding, vectors=bands)


def _unit(width: int, first: int, stop: int, rows: np.ndarray) -> np.ndarray:
    from bigembed.kernels.rows import rescale

    rows = rows[:, :width].copy()
    rescale(rows, width, 1.0)
    return rows
