"""One vector for each node of a graph, in or out of core."""
