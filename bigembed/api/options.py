"""Sorting keyword options into their groups."""

import dataclasses
import difflib
from typing import Any

from bigembed.api.analysis_options import ClassifyOptions, ClusterOptions, LinkOptions, NeighborOptions, PlotOptions
from bigembed.api.input_options import InputOptions
from bigembed.api.walk_options import WalkOptions
from bigembed.errors import OptionError
from bigembed.methods import METHODS
from bigembed.methods.base import Method, ModelOptions
from bigembed.runtime.resources import Resources
from bigembed.settings import Settings, flag


def take_method(method: Method | str | None, options: dict[str, Any]) -> Method:
    """A method from its name, its class or an instance, with its own settings moved in from `options`."""
    if isinstance(method, type) and issubclass(method, Method):
        return method.take(options)
    if isinstance(method, Method):
        return dataclasses.replace(method, **{name: options.pop(name) for name in method.names() if name in options})
    name = str(method or "verse").lower()
    if name not in METHODS:
        raise OptionError(f"--method must be one of {', '.join(METHODS)}, not {method!r}")
    return METHODS[name].take(options)


def refuse_rest(options: dict[str, Any], method: Method | None = None) -> None:
    """Call when every group has taken its own."""
    for name in options:
        owners = [other.name for other in METHODS.values() if name in other.names()]
        if owners and method:
            raise OptionError(f"{flag(name)} does not apply to --method {method.name}. It is for {', '.join(owners)}.")
        groups: list[type[Settings]] = [InputOptions, ModelOptions, Resources, *METHODS.values()]
        groups += [ClassifyOptions, ClusterOptions, LinkOptions, NeighborOptions, PlotOptions, WalkOptions]
        known = [each for group in groups for each in group.names()]
        if name in known:
            raise OptionError(f"{flag(name)} does not apply here. Leave it out.")
        if name == "dry_run":
            raise OptionError("in Python, a dry run is bigembed.plan, with the arguments of embed.")
        guesses = difflib.get_close_matches(name, known, 1, 0.75) or [
            each for each in known if len(each) > 2 and name.startswith(each)
        ]
        raise OptionError(f"there is no option {name!r}." + (f" Did you mean {guesses[0]!r}?" if guesses else ""))
