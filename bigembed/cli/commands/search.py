"""`neighbors` and `score`."""

from typing import Any

from bigembed.api.analysis_options import NeighborOptions
from bigembed.cli.flags import add_command, add_resources, add_settings, api
from bigembed.cli.summary import printable, render_output

_RESOURCES = ("memory", "workers", "checkpoint_every", "work_dir", "overwrite", "quiet")


def register(commands: Any) -> None:
    parser = add_command(commands, "neighbors", "find the nearest nodes", api("neighbors"), _render_neighbors)
    parser.add_argument("model", metavar="MODEL")
    # With nargs="*", argparse would refuse ids that come after an option.
    parser.add_argument("ids", nargs="+", metavar="ID", help="with -o and no ids: every node").required = False
    parser.add_argument("-k", "--k", type=int, metavar="N", help="neighbours for each node (default: 10)")
    parser.add_argument("-o", "--out", metavar="FILE.parquet", help="write a row for each neighbour")
    parser.add_argument("--nodes", metavar="FILE", help="a file of ids")
    parser.add_argument("--encoding", help="of that file (default: UTF-8)")
    add_settings(parser, "search", NeighborOptions, [name for name in NeighborOptions.names() if name != "k"])
    add_resources(parser, _RESOURCES)

    parser = add_command(commands, "score", "give the similarity of pairs of nodes", api("score"), _render_scores)
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("pairs", metavar="PAIRS", help="a file with a source and a target in each line")
    parser.add_argument("-o", "--out", metavar="FILE.parquet", help="write the scores there")
    parser.add_argument("--skip-unknown", action="store_true", help="give no score to a pair with an unknown id")
    parser.add_argument("--encoding", help="of the pairs (default: UTF-8)")
    add_resources(parser, ("memory", "overwrite", "quiet"))


def _render_neighbors(report: dict[str, Any]) -> str:
    if isinstance(report.get("output"), str):  # a node named so would have a list
        return render_output(report)
    lines = []
    for name, nearest in report.items():
        lines.append(printable(name) + ("" if nearest else "\n  no other node is left to suggest"))
        for each in nearest:
            side = f" ({each['side']})" if "side" in each else ""
            lines.append(f"  {each['score']:6.3f}  {printable(each['id'] + side)}")
    return "\n".join(lines)


def _render_scores(report: Any) -> str:
    if isinstance(report, dict):
        return render_output(report)

    def cell(value: Any) -> str:
        return f"{value:.6g}" if isinstance(value, float) else "" if value is None else printable(value)

    return "\n".join("\t".join(map(cell, row)) for row in [report[0], *(row.values() for row in report)])
