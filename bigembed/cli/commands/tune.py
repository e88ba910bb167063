"""`tune`."""

from typing import Any

import bigembed
from bigembed.api.analysis_options import LABEL_COLUMN
from bigembed.cli.flags import add_command, add_edges, add_resources, add_settings
from bigembed.cli.summary import render_summary
from bigembed.methods.base import ModelOptions
from bigembed.methods.verse import Verse

_MEASURES = {"micro_f1": "Micro-F1", "macro_f1": "Macro-F1", "auc": "AUC", "ap": "AP"}


def register(commands: Any) -> None:
    parser = add_command(commands, "tune", "embed with the similarity, α and order that do best", _tune, _render)
    parser.add_argument("-o", "--out", required=True, help="a model or a file, as for embed")
    parser.add_argument("--labels", metavar="FILE", help="judge by these labels (default: by held-out edges)")
    parser.add_argument(
        "--train", type=float, metavar="X", help="the share not held out (default: 0.1 of labels, 0.8 of edges)"
    )
    parser.add_argument("--label-side", metavar="SIDE", help="the side of a bipartite graph that is labelled")
    parser.add_argument("--label-column", metavar="COLUMN", help=LABEL_COLUMN)
    parser.add_argument("--side", help="write only this side of a bipartite graph")
    add_edges(parser)
    add_settings(parser, "model", ModelOptions)
    add_settings(parser, "verse (the similarity, α and order are searched unless given)", Verse)
    add_resources(parser)


def _tune(**options: Any) -> dict[str, Any]:
    model = bigembed.tune(**options)
    return model.info | model.run


def _render(report: dict[str, Any]) -> str:
    measures = [name for name in _MEASURES if name in report["trials"][0]]
    rows = [["similarity", "alpha", "order", *(_MEASURES[name] for name in measures)]]
    for trial in report["trials"]:
        alpha = "-" if trial["alpha"] is None else trial["alpha"]
        rows.append([trial["similarity"], alpha, trial["order"], *(f"{trial[name]:.3f}" for name in measures)])
    rows[1].append("chosen")
    lines = ["".join(f"{cell:<12}" for cell in row).rstrip() for row in rows]
    return "\n".join([*lines, "", render_summary(report)])
