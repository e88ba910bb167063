"""`embed`, `import`, `info` and `export`."""

from typing import Any

import bigembed
from bigembed.cli.flags import add_command, add_edges, add_model_settings, add_resources, api
from bigembed.cli.summary import counted, render_output, render_plan, render_summary

_FILES = "Parquet (.parquet), NumPy (.npy), TSV (.tsv) or word2vec (.txt, .bin)"
_SIDE = "write only this side of a bipartite graph"


def register(commands: Any) -> None:
    parser = add_command(commands, "embed", "turn edges into one vector for each node", _embed, _render_embed)
    parser.add_argument("-o", "--out", required=True, help=f"a model (.zarr), or a file: {_FILES}")
    parser.add_argument("--side", help=_SIDE)
    parser.add_argument("--init", metavar="MODEL", help="start from this model's vectors, matched by id")
    parser.add_argument("--dry-run", action="store_true", help="print the plan, and write nothing")
    add_edges(parser)
    add_model_settings(parser)
    add_resources(parser)

    parser = add_command(commands, "import", "turn edge files into a graph store", api("import_graph"), render_summary)
    parser.add_argument("-o", "--out", required=True, metavar="GRAPH.zarr")
    add_edges(parser)
    add_resources(parser)

    parser = add_command(
        commands, "info", "describe a graph, a model or an unfinished job", api("info"), render_summary
    )
    parser.add_argument("path", metavar="PATH")

    parser = add_command(commands, "export", "write a model's vectors in another format", api("export"), _render_export)
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("-o", "--out", required=True, metavar="FILE", help=_FILES)
    parser.add_argument("--nodes", metavar="FILE", help="write only the ids in this file")
    parser.add_argument("--encoding", help="of that file (default: UTF-8)")
    parser.add_argument("--side", help=_SIDE)
    parser.add_argument("--context", action="store_true", help="write the second table: nodes as targets")
    add_resources(parser, ("memory", "workers", "overwrite", "quiet"))


def _embed(dry_run: bool = False, **options: Any) -> dict[str, Any]:
    if dry_run:
        return bigembed.plan(**options)
    model = bigembed.embed(**options)
    return model.info | model.run


def _render_export(report: dict[str, Any]) -> str:
    return render_output(report, f"{counted(report['nodes'], 'vectors')} of {counted(report['dim'], 'dimensions')}")


def _render_embed(report: dict[str, Any]) -> str:
    return render_plan(report) if "peak_memory" in report else render_summary(report)
