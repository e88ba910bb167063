"""`evaluate classify`, `cluster`, `reconstruct` and `links`."""

from typing import Any

from bigembed.api.analysis_options import ClassifyOptions, ClusterOptions, LinkOptions, ReconstructOptions
from bigembed.api.input_options import InputOptions
from bigembed.cli.flags import add_command, add_edges, add_model_settings, add_resources, add_settings, api
from bigembed.cli.summary import table

_LABELS = "a file with an id and one or more labels in each line"
_RESOURCES = ("memory", "workers", "quiet")


def register(commands: Any) -> None:
    group = commands.add_parser("evaluate", help="judge vectors", description="Judge vectors.", allow_abbrev=False)
    tasks = group.add_subparsers(title="tasks", metavar="TASK", required=True)

    parser = add_command(tasks, "classify", "predict labels from a saved model", api("classify"), _render_classify)
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("--labels", required=True, metavar="FILE", help=_LABELS)
    add_settings(parser, "protocol", ClassifyOptions)
    add_resources(parser, _RESOURCES)

    parser = add_command(tasks, "cluster", "cluster a saved model with k-means", api("cluster"), _render_cluster)
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("--labels", metavar="FILE", help=_LABELS)
    add_settings(parser, "protocol", ClusterOptions)
    add_resources(parser, _RESOURCES)

    help = "recover each node's neighbours from a saved model"
    parser = add_command(tasks, "reconstruct", help, api("reconstruct"), _render_reconstruct)
    parser.add_argument("model", metavar="MODEL")
    help = "a graph store or edge files (default: the model's graph)"
    parser.add_argument("edges", nargs="+", metavar="GRAPH", help=help).required = False
    add_settings(parser, "protocol", ReconstructOptions)
    add_settings(parser, "input", InputOptions)
    add_resources(parser, (*_RESOURCES, "work_dir"))

    help = "hold edges out, embed the rest, and predict them"
    parser = add_command(tasks, "links", help, api("predict_links"), _render_links)
    add_settings(parser, "protocol", LinkOptions, ("train", "validation", "repeats"))
    parser.add_argument("--test", metavar="FILE", help="later edges to predict; all of the input is then trained on")
    parser.add_argument("-k", "--k", type=int, metavar="N", help="suggestions a node, in recall at k (default: 10)")
    add_edges(parser)
    add_model_settings(parser)
    add_resources(parser)


def _node_rows(report: dict[str, Any]) -> list[tuple[str, str]]:
    text = f"{'a sample of ' * report['sampled']}{report['nodes']:,}"
    if "labels" in report:
        each = report["labels_per_node"]
        text += f", with {report['labels']:,} labels" + (f" ({each:.2f} for each node)" if each > 1 else "")
    rows = [("nodes", text)]
    if share := report.get("unknown_share"):
        rows.append(("left out", f"{100 * share:.3g}% of the labelled ids, which are not in the model"))
    if several := report.get("multi_label_nodes"):
        rows.append(("left out", f"{several:,} nodes with more than one label"))
    return rows


def _render_classify(report: dict[str, Any]) -> str:
    spread = f" ± {report['micro_f1_std']:.3f} over {report['repeats']} splits" if report["repeats"] > 1 else ""
    scores = [("Micro-F1", f"{report['micro_f1']:.3f}{spread}"), ("Macro-F1", f"{report['macro_f1']:.3f}")]
    protocol = f"{report['protocol']}, learning from {100 * report['train']:g}% of the nodes"
    return table([*scores, *_node_rows(report), ("protocol", protocol)])


def _render_cluster(report: dict[str, Any]) -> str:
    nmi = "needs --labels" if report["nmi"] is None else f"{report['nmi']:.3f}"
    modularity = "needs --graph"
    if report["modularity"] is not None:
        modularity = f"{report['modularity']:.3f}" + ("" if report["modularity_exact"] else ", on a sample of edges")
    return table([("NMI", nmi), ("modularity", modularity), ("clusters", report["clusters"]), *_node_rows(report)])


def _render_reconstruct(report: dict[str, Any]) -> str:
    return table([("precision", f"{report['precision']:.3f}, at each node's degree"), *_node_rows(report)])


def _separation(scores: dict[str, Any]) -> str:
    return "no AUC" if scores["auc"] is None else f"AUC {scores['auc']:.3f}, AP {scores['ap']:.3f}"


def _render_links(report: dict[str, Any]) -> str:
    runs, k = len(report["runs"]), report["k"]
    spread = f" (mean of {runs} runs; AUC ± {report['auc_std']:.3f})" if runs > 1 else ""
    rows = [("own score", f"{_separation(report)}, on {report['pairs']:,} pairs{spread}")]
    if report["isolated"]["pairs"]:
        for name, title in (("isolated", "  isolated node"), ("connected", "  the rest")):
            part = report[name]
            length = f"; mean length {part['mean_length']:.3g}" if part["nodes"] else ""
            rows.append((title, f"{_separation(part)}, on {part['pairs']:,} pairs{length}"))
    rows += [(name, _separation(scores)) for name, scores in report.get("operators", {}).items()]
    hits = ", ".join(f"hits at {depth} {report[f'hits_at_{depth}']:.3f}" for depth in (1, 10, 100))
    rows.append(("ranking", f"MRR {report['mrr']:.3f}, {hits}, for {report['ranked_sources']:,} nodes"))
    rows.append(
        (f"recall at {k}", f"{report['recall_at_k']:.3f}; by popularity {report['popularity_recall_at_k']:.3f}")
    )
    rows.append(("edges", ", ".join(f"{report[f'{part}_edges']:,} {part}" for part in ("train", "validation", "test"))))
    if "old_edges" in report:
        old, unknown = report["old_edges"], report["unknown_edges"]
        rows.append(("left out", f"{old:,} test edges that are not new, {unknown:,} with an unknown node"))
    return table(rows)
