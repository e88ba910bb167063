"""The settings of `evaluate`, `tune` and `plot`. Light enough for --help."""

from dataclasses import dataclass

from bigembed.errors import OptionError
from bigembed.settings import Settings, setting


@dataclass(frozen=True, kw_only=True)
class LinkOptions(Settings):
    train: float | None = setting(None, "the share of edges that is trained on (default: 0.8)", float, least=0, most=1)
    validation: float | None = setting(
        None, "the share for validation; the rest is the test (default: a third of the test)", float, least=0, most=1
    )
    repeats: int = setting(1, "splits to train on and average over", int, least=1, most=1000)
    k: int = setting(10, "suggestions for each node that count towards recall", int, least=1, most=1000)

    def shares(self) -> tuple[float, float]:
        train = 0.8 if self.train is None else self.train
        validation = (1 - train) / 4 if self.validation is None else self.validation
        if train + validation >= 1:
            raise OptionError(f"--train {train:g} and --validation {validation:g} leave no edge to test. Lower one.")
        return train, validation
