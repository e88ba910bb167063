"""Graph autoencoders: GAE and VGAE (Kipf and Welling, 2016), and GNAE and VGNAE (Ahn and Kim, CIKM 2021).

With Â = D^-½ (A + I) D^-½ and features X, whose rows sum to one, the vectors are

    GAE:   Z = Â relu(Â X W₁) W₂
    GNAE:  Z = Â · 1.8 · unit rows of (X W + b)

and sigmoid(u · v) should tell edges from random pairs. The variational forms also learn a spread for each
vector, train on draws from it, and pay for its KL divergence from N(0, 1).
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from bigembed.methods.base import TORCH_BYTES, Method, ModelOptions
from bigembed.settings import setting

if TYPE_CHECKING:
    import numpy as np

    from bigembed.engine.embedding import Embedding
    from bigembed.engine.plan import Forecast, Machine
    from bigembed.engine.recipe import Shape
    from bigembed.neural.design import Design
    from bigembed.runtime.job import Job
    from bigembed.store.graph import Graph

_PUBLISHED_RATE = 0.005
_PLAIN_RATE, _NORMALISED_RATE = 0.01, 0.02  # unit rows cannot blow up, and gain from larger steps


@dataclass(frozen=True, kw_only=True)
class Autoencoder(Method):
    uses_features = True
    ignores = ("samples_per_node", "start", "smooth")
    library_bytes = TORCH_BYTES
    normalised: ClassVar[bool]
    variational: ClassVar[bool] = False

    epochs: int = setting(300, "the most steps of training", int, least=1, most=10**6)
    patience: int = setting(50, "stop after this many steps with no gain on held-out edges; 0 for never", int, least=0)
    batch: int | None = setting(
        None, "edges sampled for each step; 0 for all (default: all, on a small graph)", int, least=0, most=2**24
    )
    fanout: int = setting(10, "neighbours sampled for each node of a batch", int, least=1, most=10**6)

    def check(self, options: ModelOptions) -> None:
        from bigembed.neural.support import require_torch

        super().check(options)
        require_torch(f"--method {self.name}")

    def design(self, options: ModelOptions) -> Design:
        from bigembed.neural.design import Design

        rate = _PUBLISHED_RATE if options.paper else _NORMALISED_RATE if self.normalised else _PLAIN_RATE
        return Design(
            normalised=self.normalised,
            variational=self.variational,
            dim=options.dim,
            learning_rate=options.learning_rate or rate,
            may_ramp=self.normalised and not (options.paper or options.learning_rate),
            seed=options.seed,
            **self.as_dict(),
        )

    def forecast(self, shape: Shape, options: ModelOptions, machine: Machine) -> Forecast:
        from bigembed.neural.design import forecast

        return forecast(shape, self.design(options), machine)

    def fit(self, job: Job, machine: Machine, graph: Graph, options: ModelOptions) -> Embedding:
        from bigembed.neural.training import fit_autoencoder

        return fit_autoencoder(job, machine, graph, self.design(options))

    def fit_validated(
        self, job: Job, machine: Machine, graph: Graph, options: ModelOptions, edges: np.ndarray, non_edges: np.ndarray
    ) -> Embedding:
        """Stop early by the caller's pairs of indices, and train on every edge of `graph`."""
        from bigembed.neural.training import fit_autoencoder

        return fit_autoencoder(job, machine, graph, self.design(options), (edges, non_edges))


@dataclass(frozen=True, kw_only=True)
class Gae(Autoencoder):
    """Two graph convolutions. A node with no edge ends near zero."""

    name = "gae"
    normalised = False

    hidden: int = setting(128, "numbers in the hidden layer", int, least=1, most=4096)


@dataclass(frozen=True, kw_only=True)
class Vgae(Gae):
    """The variational form of GAE."""

    name = "vgae"
    variational = True


@dataclass(frozen=True, kw_only=True)
class Gnae(Autoencoder):
    """One normalised convolution. A node with no edge gets a full-length vector from its features.

    >>> import bigembed
    >>> features = {"a": [1, 0], "b": [1, 1], "c": [0, 1], "new": [2, 0]}
    >>> model = bigembed.embed([("a", "b"), ("b", "c")], method="gnae", features=features, dim=8, quiet=True)
    >>> round(float(model["new"] @ model["new"]) ** 0.5, 3)
    1.8
    """

    name = "gnae"
    normalised = True


@dataclass(frozen=True, kw_only=True)
class Vgnae(Gnae):
    """The variational form of GNAE."""

    name = "vgnae"
    variational = True
