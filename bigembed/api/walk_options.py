"""The options of `walks`. Light enough for --help."""

from dataclasses import dataclass

from bigembed.methods.deepwalk import LONGEST_WALK, MOST_WALKS
from bigembed.methods.node2vec import Bias
from bigembed.settings import setting


@dataclass(frozen=True, kw_only=True)
class WalkOptions(Bias):
    walks_per_node: int = setting(10, "walks that start at each node", int, least=1, most=MOST_WALKS)
    walk_length: int = setting(80, "nodes in a walk, unless it meets a sink", int, least=2, most=LONGEST_WALK)
    seed: int = setting(0, "of every random choice", int, least=0)
