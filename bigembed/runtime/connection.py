"""The driver's line to a Dask scheduler. No call waits for an answer, since any process may have stalled."""

import asyncio
import json
import pickle
import time
import uuid
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from pathlib import Path
from typing import Any

import cloudpickle
import dask.config
from dask.utils import parse_timedelta
from distributed import Client

from bigembed.errors import OptionError, ResourceError
from bigembed.runtime.resources import Resources
from bigembed.units import format_duration

GLANCE_SECONDS = 0.05  # the longest that the driver waits before it looks around again


def dask_timeout(name: str) -> float:
    return parse_timedelta(dask.config.get(f"distributed.comm.timeouts.{name}"))


def new_key(name: str) -> str:
    """The dashboard groups tasks by the words before the first number."""
    return f"bigembed-{name.replace(' ', '-')}-{uuid.uuid4().hex}"


class Connection:
    def __init__(self, resources: Resources) -> None:
        if resources.scheduler and resources.client is not None:
            raise OptionError("give either a scheduler or a client, not both.")
        self._ours = bool(resources.scheduler)
        self._client = _connect(resources.scheduler) if resources.scheduler else _usable(resources.client)
        self.address: str = self._client.scheduler.address

    def call(self, worker: str, key: str, function: Callable[[], Any]) -> Future[Any]:
        """`function()` on that worker and no other. Cancelling the future cancels the task."""
        try:
            payload = cloudpickle.dumps(function)
        except (TypeError, pickle.PicklingError) as error:
            raise OptionError(
                f"a task cannot be sent to the workers ({error}). Give only functions and objects that can be pickled."
            ) from None
        self.check()
        # As bytes both ways, so that the scheduler need not import bigembed, and Dask does not search the arguments.
        task = self._client.submit(
            lambda sent: cloudpickle.dumps(pickle.loads(sent)()), payload, key=key, workers=[worker], pure=False
        )

        async def result() -> Any:
            return pickle.loads(await task)

        future = self._start(result())
        future.add_done_callback(lambda _: task.release())
        return future

    def list_workers(self, timeout: float) -> Future[tuple[float, dict[str, Any]]]:
        """When the scheduler answered, and what it knows of each worker."""

        async def ask() -> tuple[float, dict[str, Any]]:
            try:
                identity = await asyncio.wait_for(self._client.scheduler.identity(), timeout)
            except OSError:
                raise self._lost() from None
            return time.monotonic(), identity["workers"]

        return self._start(ask())

    def check(self) -> None:
        if self._client.status != "running":
            raise self._lost()

    def close(self) -> None:
        if self._ours:
            self._client.close()

    def _start(self, work: Coroutine[Any, Any, Any]) -> Future[Any]:
        return asyncio.run_coroutine_threadsafe(work, self._client.loop.asyncio_loop)  # type: ignore[union-attr]

    def _lost(self) -> ResourceError:
        return ResourceError(
            f"lost the scheduler at {self.address}. Run the same command to go on, with or without a cluster."
        )


def _usable(client: Any) -> Client:
    if not isinstance(client, Client):
        raise OptionError(f"client must be a distributed.Client, not a {type(client).__name__}. Give Client(cluster).")
    if client.asynchronous or client.status != "running":
        state = "asynchronous" if client.asynchronous else client.status
        raise OptionError(f"the client is {state}. Give a blocking client that is connected.")
    return client


def _connect(scheduler: str) -> Client:
    timeout = dask_timeout("connect")
    address = scheduler if ":" in scheduler and not Path(scheduler).is_file() else _address_in(Path(scheduler), timeout)
    try:
        return Client(address, timeout=timeout, set_as_default=False, name="bigembed")
    except ValueError as error:
        raise OptionError(f"cannot use --scheduler {address} ({error}). Write it like tcp://host:8786.") from None
    except (OSError, RuntimeError, TypeError) as error:
        remedy = "Check the address, and that `dask scheduler` runs there."
        if address.startswith("tls:") or isinstance(error, RuntimeError):
            remedy = "Check the address, and the certificates under distributed.comm.tls in Dask's configuration."
        raise ResourceError(f"cannot reach the scheduler at {address} ({error}). {remedy}") from None


def _address_in(path: Path, timeout: float) -> str:
    """A batch script starts the scheduler and the driver together, so the file may be a moment late."""
    deadline = time.monotonic() + timeout
    while not (path.is_file() and path.stat().st_size):
        if time.monotonic() > deadline:
            raise OptionError(
                f"no scheduler file appeared at {path} in {format_duration(timeout)}. "
                "Give the file of `dask scheduler --scheduler-file`, or an address like tcp://host:8786."
            )
        time.sleep(GLANCE_SECONDS)
    try:
        return str(json.loads(path.read_bytes())["address"])
    except (ValueError, KeyError, TypeError):
        raise OptionError(
            f"{path} is not a scheduler file. Give the one that `dask scheduler --scheduler-file` writes."
        ) from None
