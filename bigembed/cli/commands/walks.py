"""`walks`."""

from typing import Any

from bigembed.api.walk_options import WalkOptions
from bigembed.cli.flags import add_command, add_edges, add_resources, add_settings, api
from bigembed.cli.summary import render_summary
from bigembed.runtime.resources import Resources


def register(commands: Any) -> None:
    help = "write the random walks of DeepWalk or node2vec"
    parser = add_command(commands, "walks", help, api("walks"), render_summary)
    parser.add_argument(
        "-o", "--out", required=True, metavar="FILE", help="Parquet (.parquet), or one walk a line (.txt)"
    )
    add_settings(parser, "walks", WalkOptions)
    add_edges(parser)
    add_resources(parser, set(Resources.names()) - {"deterministic", "partitions"})
