"""What the functions that run a job share."""

import dataclasses
import os
from pathlib import Path
from typing import Any

from bigembed.api.inputs import GraphInput
from bigembed.engine.plan import Machine
from bigembed.engine.schedule import side_for
from bigembed.errors import OptionError
from bigembed.output.placing import is_finished
from bigembed.runtime.executor import Executor
from bigembed.runtime.job import MACHINE_STEP, Job, working_memory
from bigembed.runtime.resources import Resources

PathLike = str | os.PathLike[str]


def describe_machine(executor: Executor, resources: Resources, library_bytes: int = 0) -> Machine:
    if resources.partitions:
        side_for(resources.partitions)
    memory = working_memory(executor, library_bytes)
    layout = resources.deterministic, resources.partitions
    return Machine(memory, executor.threads, executor.workers, *layout, executor.memory - memory)


def frozen_machine(job: Job, resources: Resources, library_bytes: int = 0) -> Machine:
    """The machine as the job first found it, but with the threads that it has now."""
    job.memory = working_memory(job.executor, library_bytes)
    machine = job.step(MACHINE_STEP, lambda: describe_machine(job.executor, resources, library_bytes))
    job.reserve(min(machine.memory, job.memory))
    return dataclasses.replace(machine, threads=job.threads)


def made_already(out: Path, given: GraphInput, identity: dict[str, Any], resources: Resources) -> bool:
    finished = is_finished(out, identity, resources.overwrite)
    if finished and given.piped:
        raise OptionError(
            f"{out} was made from standard input, which may differ this time. "
            "Choose another output, or replace it with --overwrite."
        )
    return finished


def run_report(out: Path | None, job: Job | None) -> dict[str, Any]:
    """What is true of this run and not of its result. Without a job, the output was there already."""
    return {
        "output": out and str(out),
        "already_finished": job is None,
        "resumed": bool(job and job.header["resumed"]),
        "seconds": {name: round(seconds, 3) for name, seconds in job.seconds.items()} if job else {},
    }
