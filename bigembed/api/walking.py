"""`walks`."""

from pathlib import Path
from typing import Any

from bigembed.api.importing import info
from bigembed.api.input_options import InputOptions
from bigembed.api.inputs import GraphInput, check_disk
from bigembed.api.jobs import PathLike, frozen_machine, made_already, run_report
from bigembed.api.options import refuse_rest
from bigembed.api.walk_options import WalkOptions
from bigembed.engine.corpus import draw_walks
from bigembed.engine.recipe import Trace
from bigembed.errors import OptionError
from bigembed.output.placing import check_suffix, drafted
from bigembed.output.walks import WALK_SUFFIXES, check_words, id_bytes, is_text, write_walks
from bigembed.runtime.job import Job
from bigembed.runtime.resources import Resources
from bigembed.runtime.session import open_job
from bigembed.store.graph import Graph
from bigembed.store.graph_store import describe_graph


def walks(edges: Any, out: PathLike, **options: Any) -> dict[str, Any]:
    """Write random walks: DeepWalk's, or with `p` and `q` node2vec's. A walk ends at a sink, and is never padded.

    `out` ends in `.parquet` (a column `walk` of lists of ids) or `.txt` (one walk a line, as gensim reads it).
    `options` are `walks_per_node`, `walk_length`, `p`, `q`, `seed`, and the input and resource options of `embed`.
    The same call resumes an unfinished job.

    >>> import bigembed, pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     out = pathlib.Path(folder, "walks.txt")
    ...     report = bigembed.walks([("a", "b"), ("b", "c")], out, directed=True, walks_per_node=1, quiet=True)
    ...     report["steps"], sorted(out.read_text().splitlines())
    (3, ['a b c', 'b c', 'c'])
    """
    out = Path(out).expanduser()
    reading, chosen, resources = InputOptions.take(options), WalkOptions.take(options), Resources.take(options)
    refuse_rest(options)
    if reading.features is not None:
        raise OptionError("--features does not apply to walks. Leave it out.")
    check_suffix(out, WALK_SUFFIXES)
    given, walk = GraphInput(edges, reading), Trace(chosen.walk_length, 0, chosen.p, chosen.q)
    identity = {"command": "walks", **given.identity, **chosen.as_dict()}
    if made_already(out, given, identity, resources):
        return info(out) | run_report(out, None)
    with open_job(out, identity, resources) as job:
        machine = frozen_machine(job, resources)
        graph = given.load(job)
        job.header["graph"] = describe_graph(graph)
        count = chosen.walks_per_node * graph.nodes
        job.step("check", lambda: _refuse_early(job, graph, walk, count, out))
        parts = draw_walks(job, machine, graph, walk, chosen.walks_per_node, chosen.seed)
        facts = {"walks": count, "steps": sum(part.steps for part in parts), "settings": chosen.as_dict()}
        description = {"kind": "walks", **describe_graph(graph), **facts, "identity": identity}
        with job.stage("write", count, "walks"), drafted(job, out, description) as draft:
            write_walks(job, draft, graph.ids, parts, description)
    return info(out) | run_report(out, job)


def _refuse_early(job: Job, graph: Graph, walk: Trace, count: int, out: Path) -> None:
    if is_text(out):
        check_words(graph.ids, out)
    written = count * walk.length * (id_bytes(graph.ids) + (1 if is_text(out) else 4))
    drawn = count * 4 * walk.walker_items
    beside = job.manifest.data.parent == job.manifest.folder
    check_disk(job.manifest.data, drawn + max(drawn, written * beside), "drawing these walks")
    check_disk(out.parent, written, str(out))
