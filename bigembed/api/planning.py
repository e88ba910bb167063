"""`plan`."""

import dataclasses
from contextlib import closing
from pathlib import Path
from typing import Any

from bigembed.api.embedding import Request
from bigembed.api.inputs import check_disk
from bigembed.api.jobs import PathLike, describe_machine
from bigembed.api.survey import survey
from bigembed.engine.plan import Forecast
from bigembed.engine.recipe import Shape
from bigembed.methods.base import Method
from bigembed.runtime.session import make_executor


def plan(edges: Any, out: PathLike | None = None, method: Method | str | None = None, **options: Any) -> dict[str, Any]:
    """What `embed` would do with the same arguments: partitions, rounds, peak memory and disk, and seconds.

    Nothing is written. Edge files are read once, to count their lines and estimate their nodes.
    """
    request = Request.of(edges, out, method, options)
    with closing(make_executor(request.resources)) as executor:
        machine = describe_machine(executor, request.resources, request.method.library_bytes)
    if graph := request.given.graph:
        shape, importing = Shape.of(graph), Forecast(peak_memory=0, peak_disk=0, seconds=0)
    else:
        request.given.memory = machine.memory
        shape, importing = survey(request.given.edges, machine)
    shape = request.given.with_features(shape)
    forecast = request.method.forecast(shape, request.options, machine)
    forecast = dataclasses.replace(
        forecast,
        peak_memory=max(forecast.peak_memory, importing.peak_memory),
        peak_disk=max(forecast.peak_disk - (shape.graph_bytes if graph else 0), importing.peak_disk),
        seconds=forecast.seconds + importing.seconds,
    )
    check_disk(Path(request.resources.work_dir or (request.out or Path()).parent), forecast.peak_disk, "this job")
    edge_count = graph.edges if graph else shape.arcs // (1 if shape.directed else 2)
    sizes = {"nodes": shape.nodes, "edges": edge_count, "estimated": not graph, "memory": executor.memory}
    return {
        "method": request.method.name,
        **sizes,
        "workers": machine.workers,
        "threads": machine.threads,
    } | forecast.as_dict()
