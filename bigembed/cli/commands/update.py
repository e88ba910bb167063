"""`update`."""

from typing import Any

import bigembed
from bigembed.api.input_options import InputOptions
from bigembed.cli.flags import add_command, add_resources, add_settings
from bigembed.cli.summary import render_summary
from bigembed.methods.base import ModelOptions


def register(commands: Any) -> None:
    parser = add_command(
        commands, "update", "add edges and nodes to a model, keeping its space", _update, render_summary
    )
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("edges", nargs="*", default=[], metavar="NEW_EDGES", help="edge files, or - for standard input")
    parser.add_argument("-o", "--out", required=True, help="the new model (.zarr), or a file of its vectors")
    parser.add_argument("--graph", help="the model's graph, as a store or an edge file, if the model cannot find it")
    add_settings(parser, "input", InputOptions)
    add_settings(parser, "model", ModelOptions, ("samples_per_node", "learning_rate", "seed"))
    add_resources(parser)


def _update(**options: Any) -> dict[str, Any]:
    model = bigembed.update(**options)
    return model.info | model.run
