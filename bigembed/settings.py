"""A setting carries its default, its check and its help in one place, for Python and the command line."""

import dataclasses
import math
import numbers
from collections.abc import Callable, Sequence
from typing import Any

from bigembed.errors import OptionError


def setting(
    default: Any,
    help: str,
    kind: Callable[[str], Any] = str,
    *,
    choices: Sequence[Any] | None = None,
    least: float | None = None,
    most: float | None = None,
    metavar: str | None = None,
) -> Any:
    """A dataclass field that is also a flag. `kind` reads it from text; `bool` makes it a switch."""
    spec = {"help": help, "kind": kind, "choices": choices, "least": least, "most": most, "metavar": metavar}
    return dataclasses.field(default=default, metadata=spec)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    """A group of settings, checked when it is made."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if field.metadata and not (value is None and field.default is None):
                object.__setattr__(self, field.name, _checked(flag(field.name), value, **field.metadata))

    @classmethod
    def names(cls) -> list[str]:
        return [field.name for field in dataclasses.fields(cls)]

    @classmethod
    def take(cls, options: dict[str, Any]) -> Any:
        """Make the group from its own entries of `options`, and remove them there."""
        return cls(**{name: options.pop(name) for name in cls.names() if name in options})

    def as_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.names()}


def _checked(
    name: str,
    value: Any,
    kind: Any,
    choices: Sequence[Any] | None,
    least: float | None,
    most: float | None,
    **_: Any,
) -> Any:
    if kind in (int, float):
        wanted = numbers.Integral if kind is int else numbers.Real
        if not isinstance(value, wanted) or not math.isfinite(value):
            raise OptionError(f"{name} must be a {'whole ' * (kind is int)}number, not {value!r}")
        value = kind(value)
    elif kind is bool:
        if value not in (True, False):
            raise OptionError(f"{name} must be True or False, not {value!r}")
        value = bool(value)
    elif kind is not str:
        try:
            value = kind(value)
        except (ValueError, TypeError) as error:
            raise OptionError(f"{name}: {error}") from None
    if choices is not None and value not in choices:
        raise OptionError(f"{name} must be one of {', '.join(map(str, choices))}, not {value!r}")
    if least is not None and value < least:
        raise OptionError(f"{name} must be at least {least:,}, not {value!r}")
    if most is not None and value > most:
        raise OptionError(f"{name} must be at most {most:,}, not {value!r}")
    return value
