"""Cluster a weighted similarity graph with DNGR, PPMI + SVD and DeepWalk, as DNGR's paper does.

    python -m bench.dngr_clustering [--neighbors 10] [--dim 16] [--repeats 3]

The samples of scikit-learn's Wine and digits data are the nodes. Each is joined to its nearest neighbours by the
cosine of their standardised features, which is the edge's weight. The score is the NMI of k-means on unit vectors,
in percent, as the mean over seeds.
"""

import argparse

import numpy as np
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits, load_wine
from sklearn.metrics import normalized_mutual_info_score
from sklearn.neighbors import kneighbors_graph
from sklearn.preprocessing import normalize, scale

import bigembed

METHODS = ("dngr", "ppmi-svd", "deepwalk")


def similarity_graph(features: np.ndarray, neighbors: int) -> sparse.coo_matrix:
    """Each edge once."""
    nearest = kneighbors_graph(features, neighbors, mode="distance", metric="cosine")
    nearest.data = np.maximum(1 - nearest.data, 0)
    return sparse.triu(nearest.maximum(nearest.T))


def nmi(vectors: np.ndarray, classes: np.ndarray, seed: int) -> float:
    found = KMeans(len(set(classes)), n_init=10, random_state=seed).fit_predict(normalize(vectors))
    return 100 * normalized_mutual_info_score(classes, found)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--neighbors", type=int, default=10)
    parser.add_argument("--dim", type=int, default=16)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    seeds = range(args.repeats)
    for name, load in (("wine", load_wine), ("digits", load_digits)):
        features, classes = load(return_X_y=True)
        features = scale(features)
        graph = similarity_graph(features, args.neighbors)
        scores = {"features alone": [nmi(features, classes, seed) for seed in seeds]}
        for method in METHODS:
            models = (bigembed.embed(graph, method=method, dim=args.dim, seed=seed, quiet=True) for seed in seeds)
            scores[method] = [nmi(model.vectors, classes, seed) for seed, model in enumerate(models)]
        print(f"{name:<8}", ", ".join(f"{by} {np.mean(each):.1f} ± {np.std(each):.1f}" for by, each in scores.items()))


if __name__ == "__main__":
    main()
