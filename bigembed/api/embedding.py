"""`embed`."""

import dataclasses
from pathlib import Path
from typing import Any

from bigembed.api.exporting import model_digest
from bigembed.api.input_options import InputOptions
from bigembed.api.inputs import GraphInput, check_disk, digest
from bigembed.api.jobs import PathLike, describe_machine, frozen_machine, made_already, run_report
from bigembed.api.model import Model, open_model
from bigembed.api.options import refuse_rest, take_method
from bigembed.api.warming import check_warm, fit_warm
from bigembed.engine.embedding import Embedding, in_id_order
from bigembed.engine.plan import Forecast, Machine
from bigembed.engine.recipe import Shape
from bigembed.errors import OptionError, ResourceError
from bigembed.methods.base import METHODS, Method, ModelOptions
from bigembed.output.placing import check_suffix
from bigembed.output.publish import MODEL_SUFFIXES, is_store, publish_model
from bigembed.output.writers import check_ids
from bigembed.runtime.job import Job
from bigembed.runtime.records import in_memory
from bigembed.runtime.resources import Resources
from bigembed.runtime.session import open_job
from bigembed.store.graph import Graph
from bigembed.store.graph_store import describe_graph
from bigembed.store.model_store import Contents
from bigembed.store.selection import side_number
from bigembed.units import format_size, spans
from bigembed.version import VERSION


@dataclasses.dataclass(frozen=True)
class Request:
    """The arguments of `embed`, sorted and checked."""

    given: GraphInput
    out: Path | None
    method: Method
    options: ModelOptions
    resources: Resources
    side: str | None = None
    init: Model | None = None

    @classmethod
    def of(cls, edges: Any, out: PathLike | None, method: Method | str | None, options: dict[str, Any]) -> "Request":
        chosen, side = take_method(method, options), options.pop("side", None)
        if (init := options.pop("init", None)) is not None:
            init = open_model(init)
            check_warm(chosen, "--init")
            if options.setdefault("dim", init.dim) != init.dim:
                raise OptionError(
                    f"--dim is {options['dim']}, and the model of --init has {init.dim}. Leave --dim out."
                )
            if options.get("start"):
                raise OptionError("--init and --start both choose the first vectors. Give one of them.")
        reading, shared, resources = (
            InputOptions.take(options),
            ModelOptions.take(options),
            Resources.take(options),
        )
        refuse_rest(options, chosen)
        chosen.check(shared)
        if reading.features is not None and not chosen.uses_features:
            able = ", ".join(name for name, other in METHODS.items() if other.uses_features)
            raise OptionError(f"--method {chosen.name} cannot use --features. Leave them out, or choose one of {able}.")
        path = None if out is None else Path(out).expanduser()
        if path:
            check_suffix(path, MODEL_SUFFIXES)
        if side is not None and (path is None or is_store(path)):
            raise OptionError("a model keeps both sides. Give --side to `export`, or write a file such as .parquet.")
        given = GraphInput(edges, reading)
        if path and given.store and path.exists() and path.samefile(given.store):
            raise OptionError(f"{path} is the input, and its graph would be lost. Choose another output.")
        return cls(given, path, chosen, shared, resources, side, init)

    @property
    def identity(self) -> dict[str, Any]:
        layout = {"deterministic": self.resources.deterministic, "partitions": self.resources.partitions}
        model = {"method": self.method.name, **self.method.identity(), **self.options.as_dict()}
        return {"command": "embed", **self.given.identity, **model, **layout, "side": self.side} | (
            {} if self.init is None else {"init": {"vectors": model_digest(self.init)}}
        )

    def fit(self, job: Job, machine: Machine, graph: Graph) -> Embedding:
        if self.init is None:
            return self.method.fit(job, machine, graph, self.options)
        return fit_warm(job, machine, graph, check_warm(self.method, "--init"), self.options, self.init, [])


def embed(edges: Any, out: PathLike | None = None, method: Method | str | None = None, **options: Any) -> Model:
    """One vector for each node.

    `edges` is a file, a folder, a glob or a list of them; a graph store; a SciPy sparse matrix; a NumPy edge
    array or a list of tuples; an Arrow table; a pandas, Polars or Dask frame; or a NetworkX graph.

    `out` ends in `.zarr` (a model), `.parquet`, `.npy`, `.tsv`, `.txt` or `.bin`. The same call resumes an
    unfinished job. Without `out` the model is kept in memory.

    `options` are those of the command line, with `_` for `-`, and `client=` for a `distributed.Client`.

    >>> import bigembed, networkx
    >>> model = bigembed.embed(networkx.karate_club_graph(), dim=16, quiet=True)
    >>> model.ids[:3].tolist(), model[33].shape
    (['0', '1', '2'], (16,))
    """
    request = Request.of(edges, out, method, options)
    if request.out and made_already(request.out, request.given, request.identity, request.resources):
        return open_model(request.out).ran(run_report(request.out, None))
    with open_job(request.out, request.identity, request.resources) as job:
        describe_machine(job.executor, request.resources, request.method.library_bytes)  # refuse before reading
        graph = request.given.load(job)
        machine = frozen_machine(job, request.resources, request.method.library_bytes)
        model = make_model(job, machine, request, graph, {"identity": request.identity})
    return model.ran(run_report(request.out, job))


def make_model(job: Job, machine: Machine, request: Request, graph: Graph, facts: dict[str, Any]) -> Model:
    """Check, fit and write. `facts` go into the model's description."""
    job.header["graph"] = describe_graph(graph)
    forecast = job.step("plan", lambda: checked_forecast(job, machine, request, graph))
    embedding = job.step("fit", lambda: request.fit(job, machine, graph))
    settings = request.method.identity() | request.options.as_dict() | embedding.used
    settings |= {name: getattr(forecast, name) for name in ("partitions", "rounds", "precision")}
    description = {"method": request.method.name, "settings": settings, **facts}
    if request.given.store:
        description["graph_store"] = {"path": str(request.given.store), "digest": digest(graph)}
    return finish_model(job, machine, request.out, graph, embedding, description, request.side)


def finish_model(
    job: Job,
    machine: Machine,
    out: Path | None,
    graph: Graph,
    embedding: Embedding,
    description: dict[str, Any],
    side: str | None = None,
) -> Model:
    """Put `embedding` in id order and in `out`. It holds `graph` unless `description` names a `graph_store`."""
    whole = out is None or is_store(out)
    with job.stage("order", graph.nodes * (1 + bool(whole and embedding.context)), "rows"):
        vectors = in_id_order(job, machine, embedding.vectors)
        context = in_id_order(job, machine, embedding.context) if whole and embedding.context else None
    job.discard(embedding.vectors, embedding.context)
    facts = {
        "dim": vectors.shape[1],
        "pairs": embedding.pairs,
        "losses": embedding.losses,
        "version": VERSION,
    }
    description = {"kind": "model", **describe_graph(graph), **facts, **description}
    held = None if "graph_store" in description else graph
    contents = Contents(graph.ids, vectors, context, embedding.arrays, held)
    if out is None:
        return Model(description, None, in_memory(contents))
    with job.stage("write", graph.nodes, "rows"):
        publish_model(job, out, contents, description, side_number(graph.ids, side))
    return open_model(out)


def checked_forecast(job: Job, machine: Machine, request: Request, graph: Graph) -> Forecast:
    """Everything that can be refused is refused here, before training."""
    forecast = request.method.forecast(Shape.of(graph), request.options, machine)
    stored = Shape.of(graph).graph_bytes if request.given.store else job.manifest.stored_bytes
    check_disk(job.manifest.data, forecast.peak_disk - stored, "this job")
    check_output(job, request.out, graph, request.options.dim, request.side)
    return forecast


def check_output(job: Job, out: Path | None, graph: Graph, dim: int, side: str | None = None) -> None:
    """Refuse an output that has no room for the vectors, or cannot hold their ids."""
    model_bytes = 4 * graph.nodes * dim
    if out is None:
        if model_bytes > job.memory:
            raise ResourceError(
                f"the vectors take {format_size(model_bytes)}, and the budget leaves {format_size(job.memory)}. "
                "Give an output such as out='model.zarr', or raise memory."
            )
        return
    check_disk(out.parent, model_bytes * (3 if out.suffix.lower() in (".tsv", ".txt") else 1), str(out))
    number = side_number(graph.ids, side)
    low, high = graph.ids.side_ranks(number)
    check_ids(out, graph.ids, number, (graph.ids.read(low + a, low + b) for a, b in spans(high - low, 2**18)))
