"""GRAPE: its first-order LINE (`embed`), or its loader alone (`load`)."""

import json
import time

from ensmallen import Graph

from bench.peers.common import DIM, arguments, save


def load(edges: str, text_ids: bool, nodes: int | None) -> Graph:
    return Graph.from_csv(
        edge_path=edges,
        edge_list_separator="\t",
        edge_list_header=False,
        sources_column_number=0,
        destinations_column_number=1,
        edge_list_numeric_node_ids=not text_ids,
        number_of_nodes=nodes,
        directed=False,
        verbose=False,
    )


def main() -> None:
    parser = arguments("embed", "load")
    parser.add_argument("--text-ids", action="store_true")
    parser.add_argument("--nodes", type=int, help="knowing this saves the loader a pass over integer ids")
    parser.add_argument("--epochs", type=int, default=100)
    args = parser.parse_args()
    began = time.perf_counter()
    graph = load(args.edges, args.text_ids, args.nodes)
    print(json.dumps({"edges": graph.get_number_of_edges(), "seconds": time.perf_counter() - began}))
    if args.task == "embed":
        from embiggen.embedders.ensmallen_embedders import FirstOrderLINEEnsmallen

        line = FirstOrderLINEEnsmallen(embedding_size=DIM, epochs=args.epochs)
        vectors = line.fit_transform(graph, return_dataframe=False).get_all_node_embedding()[0]
        save(args.out, graph.get_node_names(), vectors)


if __name__ == "__main__":
    main()
