"""`plot`."""

from typing import Any

from bigembed.api.analysis_options import PlotOptions
from bigembed.cli.flags import add_command, add_resources, add_settings, api


def register(commands: Any) -> None:
    parser = add_command(commands, "plot", "draw a map of the nodes, or the loss curve", api("plot"), _render)
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("-o", "--out", required=True, metavar="FILE", help="a picture (.png, .svg) or a page (.html)")
    parser.add_argument("--labels", metavar="FILE", help="colour by these labels (default: by cluster)")
    add_settings(parser, "map", PlotOptions)
    add_resources(parser, ("memory", "workers", "overwrite", "quiet"))


def _render(report: dict[str, Any]) -> str:
    if "nodes" not in report:
        return f"wrote {report['output']}: the loss curve"
    return f"wrote {report['output']}: {'a sample of ' * report['sampled']}{report['nodes']:,} nodes"
