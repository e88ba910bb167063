"""What every method has. This folder is imported for --help, so its files import the engine late."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from bigembed.errors import OptionError
from bigembed.settings import Settings, flag, setting
from bigembed.units import MIB

if TYPE_CHECKING:
    from bigembed.engine.embedding import Embedding
    from bigembed.engine.plan import Forecast, Machine
    from bigembed.engine.recipe import Shape
    from bigembed.runtime.job import Job
    from bigembed.store.graph import Graph

TORCH_BYTES = 260 * MIB  # resident once PyTorch is imported
METHODS: dict[str, type[Method]] = {}


@dataclass(frozen=True, kw_only=True)
class ModelOptions(Settings):
    """The settings that methods share. None means that the method works it out from the graph."""

    dim: int = setting(128, "numbers in each vector", int, least=1, most=4096)
    samples_per_node: int | None = setting(
        None,
        "the effort: pairs trained for each node (default: 200 to 4,000, by size)",
        int,
        least=1,
        most=10**7,
    )
    learning_rate: float | None = setting(
        None, "the first step size (default: follows the effort)", float, least=1e-9, most=1e9
    )
    start: str | None = setting(
        None,
        "the first vectors (default: spectral where the effort pays for it)",
        choices=("spectral", "random"),
    )
    smooth: int | None = setting(
        None, "times to mix each vector with its neighbours' at the end (default: 3)", int, least=0, most=100
    )
    paper: bool = setting(False, "run the method as published: slower, and no smoothing", bool)
    seed: int = setting(0, "of every random choice", int, least=0)


@dataclass(frozen=True, kw_only=True)
class Method(Settings):
    """A method's fields are its own settings, named as in its paper."""

    name: ClassVar[str]
    ignores: ClassVar[tuple[str, ...]] = ()  # fields of `ModelOptions` that mean nothing to it
    uses_features: ClassVar[bool] = False
    library_bytes: ClassVar[int] = 0  # resident memory of the libraries that it alone imports

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls) and cls.__module__.startswith("bigembed."):
            METHODS[cls.name] = cls

    def check(self, options: ModelOptions) -> None:
        """Refuse what can be refused before the graph is read."""
        for name in self.ignores:
            if getattr(options, name) not in (None, False):
                raise OptionError(f"{flag(name)} does not apply to --method {self.name}. Leave it out.")

    def identity(self) -> dict[str, Any]:
        """The settings as JSON. A job resumes only if they are the same."""
        return self.as_dict()

    def forecast(self, shape: Shape, options: ModelOptions, machine: Machine) -> Forecast:
        raise NotImplementedError

    def fit(self, job: Job, machine: Machine, graph: Graph, options: ModelOptions) -> Embedding:
        raise NotImplementedError
