"""ProNE, from nodevectors, at its defaults."""

import csrgraph
from nodevectors import ProNE

from bench.peers.common import DIM, arguments, save

if __name__ == "__main__":
    args = arguments("embed").parse_args()
    graph = csrgraph.read_edgelist(args.edges, directed=False, sep="\t")
    save(args.out, graph.nodes(), ProNE(n_components=DIM).fit_transform(graph))
