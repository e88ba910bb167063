"""`import_graph` and `info`."""

from pathlib import Path
from typing import Any

from bigembed.api.input_options import InputOptions
from bigembed.api.inputs import GraphInput
from bigembed.api.jobs import PathLike, made_already, run_report
from bigembed.api.model import Model, not_ours, public
from bigembed.api.options import refuse_rest
from bigembed.output.placing import check_suffix, description_of, drafted
from bigembed.runtime.manifest import read_manifest
from bigembed.runtime.resources import Resources
from bigembed.runtime.session import job_folder, open_job
from bigembed.store.graph_store import describe_graph, read_graph, write_graph
from bigembed.store.model_store import read_model


def import_graph(edges: Any, out: PathLike, **options: Any) -> dict[str, Any]:
    """Turn `edges` into a graph store at `out` (`.zarr`), which any later job can take in their place.

    Takes the input and resource options of `embed`, and gives what `info` would, with the time taken.
    """
    out = Path(out).expanduser()
    reading, resources = InputOptions.take(options), Resources.take(options)
    refuse_rest(options)
    check_suffix(out, [".zarr"])
    given = GraphInput(edges, reading)
    identity = {"command": "import", **given.identity}
    if made_already(out, given, identity, resources):
        return info(out) | run_report(out, None)
    with open_job(out, identity, resources) as job:
        graph = given.load(job)
        description = {"kind": "graph", **describe_graph(graph), "identity": identity}
        with job.stage("write", None, "chunks"), drafted(job, out, description) as draft:
            write_graph(job, draft, graph, description)
    return info(out) | run_report(out, job)


def info(path: Model | PathLike) -> dict[str, Any]:
    """Describe a graph store, a model, an exported file, or the unfinished job that will make one."""
    if isinstance(path, Model):
        return path.info
    path = Path(path).expanduser()
    if (description := description_of(path)) is not None:
        if path.is_dir():  # opening it finds missing and truncated chunks
            (read_graph if description["kind"] == "graph" else read_model)(path, description)
        return public(description)
    for folder in (job_folder(path.absolute()), path):
        if folder.is_dir() and (saved := read_manifest(folder)):
            graph = saved.get("graph") or dict.fromkeys(("nodes", "edges", "directed", "weighted"))
            progress = {"progress": saved.get("progress"), "seconds": saved.get("seconds", {})}
            return {"kind": "job", "finished": False, **graph, "settings": saved["identity"], **progress}
    raise not_ours(path)
