"""From the batches of a reader to a graph, under the budget."""
