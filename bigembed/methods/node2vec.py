"""node2vec (Grover and Leskovec, KDD 2016).

DeepWalk on second-order walks. After t → v, an arc v → x counts 1/p times if x is t, once if t → x exists, and
1/q times otherwise.
"""

from dataclasses import dataclass

from bigembed.engine.recipe import Trace
from bigembed.methods.deepwalk import DeepWalk
from bigembed.settings import Settings, setting


@dataclass(frozen=True, kw_only=True)
class Bias(Settings):
    p: float = setting(1.0, "under 1, walks tend to step back", float, least=0.001, most=1000)
    q: float = setting(1.0, "under 1, walks tend outwards; over 1, they stay near", float, least=0.001, most=1000)


@dataclass(frozen=True, kw_only=True)
class Node2Vec(Bias, DeepWalk):
    """node2vec, with exact steps and no table for each arc.

    >>> import bigembed
    >>> model = bigembed.embed([("a", "b"), ("b", "c")], method=bigembed.Node2Vec(p=0.5, q=2), dim=8, quiet=True)
    >>> model.vectors.shape
    (3, 8)
    """

    name = "node2vec"
    paper_walks = 10
    paper_length = 80

    def trace(self, length: int) -> Trace:
        return Trace(length, self.window, self.p, self.q)
