"""Reports as people read them."""

from pathlib import Path
from typing import Any

from bigembed.units import format_count, format_duration, format_size

_COUNTS = (
    "comments",
    "duplicates",
    "self_loops",
    "isolated_nodes",
    "dropped_edges",
    "skipped_lines",
    "repeated_headers",
)


def printable(text: Any) -> str:
    """Users' text must not reach a terminal as control codes."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in str(text))


def counted(count: int, things: str) -> str:
    return f"{count:,} {things.removesuffix('s') if count == 1 else things}"


def table(rows: list[tuple[str, Any]]) -> str:
    width = max(len(name) for name, _ in rows)
    return "\n".join(f"{name:<{width}}  {printable(text)}" for name, text in rows)


def _listed(values: dict[str, Any]) -> str:
    def shown(value: Any) -> str:
        if isinstance(value, dict):
            return "(" + ", ".join(f"{name}: {shown(item)}" for name, item in value.items()) + ")"
        if isinstance(value, bool):
            return "yes" if value else "no"
        if isinstance(value, list):
            return "(" + ", ".join(map(shown, value)) + ")"
        return f"{value:.3g}" if isinstance(value, float) else str(value)

    return ", ".join(f"{name.replace('_', ' ')} {shown(value)}" for name, value in values.items() if value is not None)


def _graph_rows(report: dict[str, Any]) -> list[tuple[str, str]]:
    kinds = [
        "directed" if report["directed"] else "undirected",
        "weighted" if report["weighted"] else "unweighted",
    ]
    if report.get("sides"):
        sides = zip(report["side_nodes"], report["sides"], strict=True)
        kinds.append(f"bipartite ({' and '.join(f'{count:,} {name}' for count, name in sides)})")
    read = dict(report.get("input", {}))
    counts = [counted(read.pop(name), name.replace("_", " ")) for name in ("lines", *_COUNTS) if name in read]
    remarks = [("note", text) for text in read.pop("notes", [])] + [
        ("skipped", text) for text in read.pop("skipped", [])
    ]
    return [
        *([("read", _listed(read)), ("counted", ", ".join(counts))] if counts else []),
        *remarks,
        ("graph", ", ".join([_size(report), *kinds])),
    ]


def _size(graph: dict[str, Any]) -> str:
    return f"{counted(graph['nodes'], 'nodes')}, {counted(graph['edges'], 'edges')}"


def _written(report: dict[str, Any]) -> str:
    text = report["output"]
    if Path(text).suffix.lower() == ".npy":
        from bigembed.output.placing import ids_path

        text += f", with its ids in {ids_path(Path(text))}"
    return text + (" (resumed from a checkpoint)" if report["resumed"] else "")


def render_output(report: dict[str, Any], contents: str = "") -> str:
    """For a command whose result is all in its file."""
    if report["already_finished"]:
        return f"{report['output']} is finished already: nothing to do. Use --overwrite to make it again."
    return f"wrote {_written(report)}" + (f": {contents}" if contents else "")


def render_summary(report: dict[str, Any]) -> str:
    if report.get("already_finished"):
        return render_output(report)
    rows = _graph_rows(report) if report["nodes"] is not None else []
    if added := report.get("added"):
        rows.append(("added", _size(added)))
    if report["kind"] == "model":
        pairs = f", {format_count(report['pairs'])} pairs trained" if report["pairs"] else ""
        rows.append(("model", f"{report['method']}, {counted(report['dim'], 'dimensions')}{pairs}"))
        rows.append(("settings", _listed(report["settings"])))
    elif report["kind"] == "walks":
        rows.append(("walks", f"{report['walks']:,}, with {counted(report['steps'], 'steps')} in all"))
        rows.append(("settings", _listed(report["settings"])))
    elif report["kind"] not in ("graph", "job"):
        rows.insert(0, ("holds", f"a {report['kind']} of a {report['method']} model, which was made from this graph"))
    if not report["finished"]:
        rows.append(("job", "unfinished: run the same command to go on"))
        if progress := report["progress"]:
            total = f" of {format_count(progress['total'])}" if progress["total"] else ""
            rows.append(
                (
                    "saved at",
                    f"{progress['stage']}: {format_count(progress['done'])}{total} {progress['unit']}",
                )
            )
    if seconds := report.get("seconds"):
        rows.append(("time", ", ".join(f"{name} {format_duration(spent)}" for name, spent in seconds.items())))
    if report.get("output"):
        rows.append(("wrote", _written(report)))
    return table(rows)


def render_plan(plan: dict[str, Any]) -> str:
    about, most = ("about ", "at most ") if plan["estimated"] else ("", "")
    return table(
        [
            ("graph", f"{about}{plan['nodes']:,} nodes, {most}{plan['edges']:,} edges"),
            ("method", f"{plan['method']}, in {plan['precision']}"),
            ("workers", f"{plan['workers']} with {plan['threads']} threads"),
            ("partitions", plan["partitions"]),
            ("rounds", plan["rounds"]),
            ("peak memory", f"{format_size(plan['peak_memory'])} of {format_size(plan['memory'])}"),
            ("peak disk", format_size(plan["peak_disk"])),
            ("time", f"about {format_duration(plan['seconds'])}"),
        ]
    )
