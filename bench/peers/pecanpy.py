"""PecanPy: DeepWalk or node2vec at its defaults (`embed`), or its walk kernel alone (`walk`)."""

import json
import time

import numpy as np
from numba_progress import ProgressBar
from pecanpy import pecanpy

from bench.peers.common import DIM, THREADS, arguments, read_csr, save

WALK_LENGTH = 80


def time_walks(edges: str) -> dict[str, float]:
    """One walk from every node. Reading, compiling and turning walks into ids are left out."""
    graph = pecanpy.FirstOrderUnweighted()
    graph.indptr, graph.indices = (array.astype(np.uint32) for array in read_csr(edges))
    has_neighbours, step = graph.get_has_nbrs(), graph.get_move_forward()
    nodes = np.random.default_rng(0).permutation(len(graph.indptr) - 1).astype(np.uint32)
    with ProgressBar(total=len(nodes), disable=True) as progress:
        for starts in (nodes[:10], nodes):
            began = time.perf_counter()
            walks = graph._random_walks(len(starts), WALK_LENGTH, None, starts, has_neighbours, step, progress)
            seconds = time.perf_counter() - began
    return {"steps": int((walks[:, -1] - 1).sum()), "seconds": seconds}  # the last column counts nodes


def main() -> None:
    parser = arguments("embed", "walk")
    parser.add_argument("--p", type=float, default=1)
    parser.add_argument("--q", type=float, default=1)
    parser.add_argument("--mode", choices=["PreComp", "SparseOTF"], default="PreComp", help="for node2vec")
    args = parser.parse_args()
    if args.task == "walk":
        print(json.dumps(time_walks(args.edges)))
        return
    mode = pecanpy.FirstOrderUnweighted if args.p == args.q == 1 else getattr(pecanpy, args.mode)
    graph = mode(p=args.p, q=args.q, workers=THREADS)
    graph.read_edg(args.edges, weighted=False, directed=False)
    save(args.out, graph.nodes, graph.embed(dim=DIM))


if __name__ == "__main__":
    main()
