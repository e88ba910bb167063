"""How well vectors tell held-out edges from other pairs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, roc_auc_score

from bigembed.analysis.holdout import Holdout, Pairs
from bigembed.engine.nearest import Search, unit_rows
from bigembed.kernels.deal import to_ranks
from bigembed.runtime.task import Context
from bigembed.store.adjacency import PIECE, Lists, degrees_of, neighbors_of
from bigembed.store.graph import Csr, Graph
from bigembed.store.model_store import Rows
from bigembed.store.selection import take_vectors
from bigembed.units import spans

_RANKED_SOURCES = 1000
_HITS = (1, 10, 100)  # ranks beyond the last count as misses, for MRR too
_OPERATORS: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "hadamard": np.multiply,
    "average": lambda source, target: (source + target) / 2,
    "l1": lambda source, target: np.abs(source - target),
    "l2": lambda source, target: np.square(source - target),
}


@dataclass(frozen=True)
class Tables:
    """The model's own score of a pair is the dot product of a row of each. They may be one table."""

    sources: Rows
    targets: Rows

    def ends(self, pairs: Pairs) -> tuple[np.ndarray, np.ndarray]:
        return take_vectors(self.sources, pairs.ranks[:, 0]), take_vectors(self.targets, pairs.ranks[:, 1])


def separation(truth: np.ndarray, scores: np.ndarray) -> dict[str, Any]:
    if truth.all() or not truth.any():
        return {"auc": None, "ap": None}
    return {"auc": float(roc_auc_score(truth, scores)), "ap": float(average_precision_score(truth, scores))}


def score_pairs(tables: Tables, train: Graph, validation: Pairs, test: Pairs) -> dict[str, Any]:
    ends = tables.ends(test)
    scores, lengths = np.vecdot(*ends), np.column_stack([np.sqrt(np.vecdot(rows, rows)) for rows in ends])
    ranks, truth = test.ranks, test.truth
    alone = (degrees_of(train.both_ways, ranks.ravel()) == 0).reshape(-1, 2)
    report = separation(truth, scores) | {"pairs": len(scores)}
    for name, pairs, nodes in (("isolated", alone.any(axis=1), alone), ("connected", ~alone.any(axis=1), ~alone)):
        distinct = np.unique(ranks[nodes], return_index=True)[1]
        report[name] = separation(truth[pairs], scores[pairs]) | {
            "pairs": int(pairs.sum()),
            "nodes": len(distinct),
            "mean_length": float(lengths[nodes][distinct].mean()) if len(distinct) else None,
        }
    if len(validation.edges):
        report["operators"] = _score_operators(tables.ends(validation), validation.truth, ends, truth)
    return report


def _score_operators(
    seen: tuple[np.ndarray, ...], seen_truth: np.ndarray, unseen: tuple[np.ndarray, ...], truth: np.ndarray
) -> dict[str, Any]:
    """A logistic regression on each of node2vec's operators, fitted on the validation pairs."""
    for rows in (*seen, *unseen):
        rows[:] = unit_rows(rows)
    report = {}
    for name, operator in _OPERATORS.items():
        # L-BFGS works on the features where they lie; liblinear would take five times their size.
        fitted = LogisticRegression(C=10, max_iter=1000).fit(operator(*seen), seen_truth)
        parts = (operator(unseen[0][a:b], unseen[1][a:b]) for a, b in spans(len(truth), 4096))
        report[name] = separation(truth, np.concatenate([fitted.decision_function(part) for part in parts]))
    return report


def score_rankings(context: Context, tables: Tables, holdout: Holdout, k: int, seed: int) -> dict[str, Any]:
    """Rank all nodes, but for known neighbours, for a sample of the sources of test edges."""
    graph = holdout.train
    sources = sample_sources(holdout.test, graph, _RANKED_SOURCES, seed)
    known = [graph.outgoing, holdout.validation]
    search = Search(tables.sources, tables.targets, graph.ids.side_ranks(1), False, known)
    depths = np.maximum(k, _HITS[-1] + degrees_of([holdout.test], sources))
    popular = _most_popular(graph, k + 1 + int(degrees_of(known, sources).max()))
    places, recalls, edges = [], [], 0
    for found in search.run(context, sources, depths):
        wanted = neighbors_of([holdout.test], found.sources, itself=False)
        baseline = _first_allowed(popular, neighbors_of(known, found.sources, itself=True), k)
        recalls.append([suggested.shares_of(wanted, k) for suggested in (found.nearest, baseline)])
        hit = found.nearest.found_in(wanted)
        # A test edge is not ranked against the other test edges of its source.
        earlier = Lists(found.nearest.owners[hit].searchsorted(np.arange(len(found.sources) + 1)), hit[hit]).places
        places.append(found.nearest.places[hit] - earlier + 1)
        edges += len(wanted.values)
    place, (recall, popularity) = np.concatenate(places), np.concatenate(recalls, axis=1).mean(axis=1).tolist()
    return {
        "mrr": float((1 / place[place <= _HITS[-1]]).sum() / edges),
        **{f"hits_at_{depth}": float((place <= depth).sum() / edges) for depth in _HITS},
        "recall_at_k": recall,
        "popularity_recall_at_k": popularity,
        "ranked_sources": len(sources),
    }


def sample_sources(matrix: Csr, graph: Graph, most: int, seed: int) -> np.ndarray:
    """Ascending ranks, drawn evenly from the nodes of the source side that have an arc in `matrix`."""
    random, side_end = np.random.default_rng([seed, 2]), graph.ids.side_ranks(0)[1]
    ranks, lots = np.empty(0, np.int64), np.empty(0)
    for start, stop in spans(graph.nodes, PIECE):
        linked = to_ranks(start + np.flatnonzero(matrix.strengths.read(start, stop)), graph.nodes)
        ranks = np.append(ranks, linked[linked < side_end])
        lots = np.append(lots, random.random(len(ranks) - len(lots)))
        kept = np.argsort(lots)[:most]
        ranks, lots = ranks[kept], lots[kept]
    return np.sort(ranks)


def _most_popular(graph: Graph, count: int) -> np.ndarray:
    """The ranks of the targets with the most training edges, the most first."""
    first_target, offsets = graph.ids.side_ranks(1)[0], graph.both_ways[-1].offsets
    best = np.empty((0, 2), np.int64)
    for start, stop in spans(graph.nodes, PIECE):
        nodes = np.column_stack([to_ranks(np.arange(start, stop), graph.nodes), np.diff(offsets.read(start, stop + 1))])
        best = np.concatenate([best, nodes[nodes[:, 0] >= first_target]])
        best = best[np.argsort(-best[:, 1], kind="stable")[:count]]
    return best[:, 0]


def _first_allowed(ranks: np.ndarray, barred: Lists, k: int) -> Lists:
    own = [
        np.setdiff1d(ranks[: k + len(known)], known, assume_unique=True)[:k]
        for known in np.split(barred.values, barred.offsets[1:-1])
    ]
    return Lists(np.cumsum([0, *map(len, own)]), np.concatenate(own))
