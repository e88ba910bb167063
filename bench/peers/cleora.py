"""Cleora at its defaults."""

from pathlib import Path

from pycleora import SparseMatrix, embed

from bench.peers.common import DIM, arguments, save

if __name__ == "__main__":
    args = arguments("embed").parse_args()
    with Path(args.edges).open() as file:
        # A tab would begin another column: the two ends belong in one.
        lines = (line.rstrip().replace("\t", " ") for line in file)
        graph = SparseMatrix.from_iterator(lines, "complex::reflexive::node")
    save(args.out, graph.entity_ids, embed(graph, feature_dim=DIM))
