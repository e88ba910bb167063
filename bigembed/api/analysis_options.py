"""The settings of the commands that use vectors. Light enough for --help."""

from dataclasses import dataclass
from typing import Any

from bigembed.errors import OptionError
from bigembed.settings import Settings, setting

LABEL_COLUMN = "the column that holds the labels: a name or a number"
_GRAPH = "a graph store, if the model is an export or its store has moved"


@dataclass(frozen=True, kw_only=True)
class LinkOptions(Settings):
    train: float | None = setting(None, "the share of edges that is trained on (default: 0.8)", float, least=0, most=1)
    validation: float | None = setting(
        None, "the share for validation; the rest is the test (default: a third of the test)", float, least=0, most=1
    )
    repeats: int = setting(1, "splits to train on and average over", int, least=1, most=1000)
    k: int = setting(10, "suggestions for each node that count towards recall", int, least=1, most=1000)

    def shares(self) -> tuple[float, float]:
        train = 0.8 if self.train is None else self.train
        validation = (1 - train) / 4 if self.validation is None else self.validation
        if train + validation >= 1:
            raise OptionError(f"--train {train:g} and --validation {validation:g} leave no edge to test. Lower one.")
        return train, validation


@dataclass(frozen=True, kw_only=True)
class NeighborOptions(Settings):
    k: int = setting(10, "neighbours for each node", int, least=1)
    by: str = setting("cosine", "rank by cosine, or by the model's own score", choices=("cosine", "model"))
    side: str | None = setting(None, "find only nodes of this side of a bipartite graph")
    from_side: str | None = setting(
        None, "the side of the ids (default with --exclude-edges: not that of --side)", metavar="SIDE"
    )
    exclude_edges: bool = setting(False, "leave out nodes that are linked already: recommendations", bool)
    graph: Any = setting(None, _GRAPH, metavar="GRAPH.zarr")


@dataclass(frozen=True, kw_only=True)
class SampleOptions(Settings):
    sample: int = setting(40_000, "the most nodes to use", int, least=2)
    seed: int = setting(0, "of every random choice", int, least=0, most=2**32 - 1)


@dataclass(frozen=True, kw_only=True)
class LabelOptions(SampleOptions):
    side: str | None = setting(None, "the side of a bipartite graph that is labelled")
    label_column: str | None = setting(None, LABEL_COLUMN, metavar="COLUMN")
    encoding: str | None = setting(None, "of the label file (default: UTF-8)")


@dataclass(frozen=True, kw_only=True)
class ClassifyOptions(LabelOptions):
    train: float = setting(0.1, "the share of the labelled nodes that the classifier sees", float, least=0, most=1)
    repeats: int = setting(3, "splits to average over", int, least=1, most=1000)
    protocol: str = setting(
        "unit", "unit: centred unit vectors, C = 10; deepwalk: raw vectors, C = 1", choices=("unit", "deepwalk")
    )


@dataclass(frozen=True, kw_only=True)
class ClusterOptions(LabelOptions):
    clusters: int | None = setting(None, "how many (default: as many as there are labels)", int, least=2)
    train: float = setting(1, "the share of the nodes that k-means sees; all are scored", float, least=0, most=1)
    graph: Any = setting(None, _GRAPH, metavar="GRAPH.zarr")


@dataclass(frozen=True, kw_only=True)
class ReconstructOptions(SampleOptions):
    sample: int = setting(1000, "the most nodes whose neighbours are sought", int, least=1)


@dataclass(frozen=True, kw_only=True)
class PlotOptions(LabelOptions):
    sample: int = setting(5000, "the most nodes to draw", int, least=5, most=100_000)
    side: str | None = setting(None, "draw only this side of a bipartite graph")
    clusters: int | None = setting(None, "colours, without --labels (default: up to 10)", int, least=1, most=18)
    loss: bool = setting(False, "draw the loss curve of the training instead", bool)
