"""Two claims of the VERSE paper, tried again.

    python -m bench.verse_claims [EDGES] [--samples-per-node N]

1. At four dimensions, on the karate club, VERSE rebuilds the PageRank matrix better than SVD.
2. NCE finds each node's 100 most similar nodes better than negative sampling. This needs EDGES: a tab-separated,
   undirected edge list of integer ids, with more than 100 nodes.

Every model is trained with --paper, so from noise and with no smoothing.
"""

import argparse
from pathlib import Path

import networkx as nx
import numpy as np
from scipy import sparse
from scipy.special import rel_entr, softmax

import bigembed

ALPHA = 0.85
KARATE_DIM = 4
SEEDS = range(3)
TOP = 100
SCORED_NODES = 500
LEAST_CHANCE = 1e-4  # SVD gives negative entries, against which the divergence would be infinite


def pagerank(adjacency: sparse.csr_array, sources: np.ndarray) -> np.ndarray:
    """One row for each source."""
    steps = (sparse.diags_array(1 / adjacency.sum(axis=1)) @ adjacency).T.tocsr()
    restarts = np.zeros((adjacency.shape[0], len(sources)))
    restarts[sources, np.arange(len(sources))] = 1 - ALPHA
    columns = restarts
    for _ in range(60):
        columns = restarts + ALPHA * (steps @ columns)
    return to_one(columns.T)


def to_one(rows: np.ndarray) -> np.ndarray:
    return rows / rows.sum(axis=1, keepdims=True)


def scores(model: bigembed.Model, sources: np.ndarray) -> np.ndarray:
    return model.vectors[sources] @ (model.vectors if model.context is None else model.context).T


def karate() -> None:
    adjacency = nx.to_scipy_sparse_array(nx.karate_club_graph(), weight=None)
    nodes = np.arange(adjacency.shape[0])
    methods = {
        "VERSE": bigembed.Verse(),
        "VERSE, order 2": bigembed.Verse(order=2),
        "fVERSE": bigembed.FVerse(),
        "fVERSE, order 2": bigembed.FVerse(order=2),
    }
    options = {"dim": KARATE_DIM, "paper": True, "deterministic": True, "quiet": True}
    learned = {
        name: [scores(bigembed.embed(adjacency, method=method, seed=seed, **options), nodes) for seed in SEEDS]
        for name, method in methods.items()
    }
    # Sampling never pairs a node with itself, and no low rank can hold a diagonal.
    for title, kept in (("whole matrix", 1), ("without the diagonal", 1 - np.eye(len(nodes)))):
        exact = to_one(kept * pagerank(adjacency, nodes))
        left, values, right = np.linalg.svd(exact)
        low_rank = left[:, :KARATE_DIM] * values[:KARATE_DIM] @ right[:KARATE_DIM]
        guesses = {"SVD": [np.maximum(low_rank, LEAST_CHANCE)]}
        guesses |= {name: [softmax(run, axis=1) for run in runs] for name, runs in learned.items()}
        print(f"karate club, {title}: divergence and total variation of a row, Frobenius error")
        for name, runs in guesses.items():
            errors = [
                (rel_entr(exact, rows).sum(1).mean(), abs(exact - rows).sum(1).mean() / 2, np.linalg.norm(exact - rows))
                for rows in (to_one(kept * run) for run in runs)
            ]
            print(f"  {name:<18}" + "".join(f"{error:8.3f}" for error in np.mean(errors, axis=0)), flush=True)


def most_similar(path: Path, samples_per_node: int | None) -> None:
    ids, ends = np.unique(np.loadtxt(path, np.int64, usecols=(0, 1)), return_inverse=True)
    adjacency = sparse.csr_array((np.ones(len(ends)), tuple(ends.T)), (len(ids), len(ids)))
    adjacency = (adjacency + adjacency.T).sign()
    sources = np.random.default_rng(0).permutation(len(ids))[:SCORED_NODES]
    exact, discounts = pagerank(adjacency, sources), 1 / np.log2(np.arange(TOP) + 2)

    def top(rows: np.ndarray) -> np.ndarray:
        rows = rows.copy()
        rows[np.arange(len(sources)), sources] = -np.inf
        return np.argsort(-rows, axis=1)[:, :TOP]

    wanted = top(exact)
    print(f"{path}: share of the {TOP} most similar nodes found, and NDCG")
    for name, objective in (("NCE", "nce"), ("negative sampling", "ns")):
        model = bigembed.embed(ends, objective=objective, paper=True, samples_per_node=samples_per_node, quiet=True)
        found = top(scores(model, sources))
        share = (found[:, :, None] == wanted[:, None, :]).any(axis=2).mean()
        gained, best = (np.take_along_axis(exact, nodes, axis=1) @ discounts for nodes in (found, wanted))
        print(f"  {name:<18}{share:8.3f}{np.mean(gained[best > 0] / best[best > 0]):8.3f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("edges", nargs="?", type=Path)
    parser.add_argument("--samples-per-node", type=int, help="for the second claim (default: the paper's 100,000)")
    args = parser.parse_args()
    karate()
    if args.edges:
        most_similar(args.edges, args.samples_per_node)


if __name__ == "__main__":
    main()
