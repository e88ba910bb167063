"""VERSE (Tsitsulin, Mottin, Karras and Müller, WWW 2018).

For each node u, softmax(u · v) over all v should match a similarity sim(u, ·). Training draws u uniformly
and v from sim(u, ·), and tells that pair from uniform noise.
"""

from dataclasses import dataclass
from typing import Any

from bigembed.engine.recipe import Recipe, Shape, Surf, Walk
from bigembed.methods.base import ModelOptions
from bigembed.methods.sampled import Sampled, published, tuned
from bigembed.settings import setting


@dataclass(frozen=True, kw_only=True)
class Verse(Sampled):
    """VERSE, the default method.

    >>> import bigembed
    >>> model = bigembed.embed([("a", "b"), ("b", "c")], method=bigembed.Verse(alpha=0.7), dim=8, quiet=True)
    >>> model.vectors.shape
    (3, 8)
    """

    name = "verse"

    similarity: Any = setting("ppr", "ppr, adjacency or simrank", choices=("ppr", "adjacency", "simrank"))
    alpha: float = setting(0.85, "the chance that a walk goes on", float, least=0, most=0.999)
    order: int = setting(1, "2 gives each node a second vector, as a target", int, choices=(1, 2))
    negatives: int = setting(3, "for each pair", int, least=1, most=100)
    objective: str = setting("nce", "noise-contrastive estimation, or negative sampling", choices=("nce", "ns"))

    @property
    def keeps_context(self) -> bool:
        return self.order == 2

    def walk(self) -> Walk:
        if self.similarity == "adjacency":
            return Surf(hops=1)
        return Surf(alpha=self.alpha, restarts=self.similarity == "ppr", meets=self.similarity == "simrank")

    def recipes(self, shape: Shape, options: ModelOptions) -> list[Recipe]:
        own: dict[str, Any] = {
            "tables": self.order,
            "negatives": self.negatives,
            "nce": self.objective == "nce",
        }
        if options.paper:
            budget: dict[str, Any] = {
                "pairs": 100_000 * shape.nodes,
                "learning_rate": 0.0025,
                "final_rate": 1.0,
            }
            return [published(self.walk(), shape, options, noise="normal", **budget, **own)]
        return [tuned(self.walk(), shape, options, **own)]
