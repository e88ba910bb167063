"""Flags made from settings, so that each option is declared once."""

import argparse
import dataclasses
from collections.abc import Callable, Collection
from typing import Any

import bigembed
from bigembed.api.input_options import InputOptions
from bigembed.methods import METHODS
from bigembed.methods.base import ModelOptions
from bigembed.runtime.resources import Resources
from bigembed.settings import Settings, flag


def api(name: str) -> Callable[..., Any]:
    """A public function that is not imported until it is called."""
    return lambda **options: getattr(bigembed, name)(**options)


def add_command(
    commands: Any, name: str, help: str, act: Callable[..., Any], render: Callable[[Any], str]
) -> argparse.ArgumentParser:
    """`act` gets the options that were given, as keywords. Its result is printed by `render`, or as JSON."""
    parser = commands.add_parser(
        name,
        help=help,
        description=help[0].upper() + help[1:] + ".",
        argument_default=argparse.SUPPRESS,
        allow_abbrev=False,
    )
    parser.add_argument("--json", action="store_true", help="report as JSON")
    parser.set_defaults(act=act, render=render)
    return parser


def add_settings(parser: argparse.ArgumentParser, title: str, group: type[Settings], only: Collection[str] = ()) -> Any:
    section = parser.add_argument_group(title)
    for field in dataclasses.fields(group):
        if field.metadata and (not only or field.name in only):
            _add_flag(section, field, _help(field), field.metadata["choices"])
    return section


def add_edges(parser: argparse.ArgumentParser, metavar: str = "INPUT") -> None:
    parser.add_argument(
        "edges",
        nargs="+",
        metavar=metavar,
        help="edge files, a folder, a graph store, or - for standard input",
    )
    add_settings(parser, "input", InputOptions)


def add_model_settings(parser: argparse.ArgumentParser) -> None:
    section = add_settings(parser, "model", ModelOptions)
    section.add_argument("--method", help=f"{', '.join(METHODS)} (default: verse)")
    section = parser.add_argument_group("methods' own settings")
    uses: dict[str, tuple[dataclasses.Field[Any], dict[str, list[str]]]] = {}
    for method in METHODS.values():
        for field in dataclasses.fields(method):
            if field.metadata:
                uses.setdefault(field.name, (field, {}))[1].setdefault(_help(field), []).append(method.name)
    for field, helps in uses.values():
        _add_flag(section, field, "; ".join(f"{', '.join(names)}: {text}" for text, names in helps.items()), None)


def add_resources(parser: argparse.ArgumentParser, only: Collection[str] = ()) -> None:
    add_settings(parser, "resources", Resources, only)


def _help(field: dataclasses.Field[Any]) -> str:
    shown = field.default is not None and field.metadata["kind"] is not bool
    return field.metadata["help"] + (f" (default: {field.default})" if shown else "")


def _add_flag(section: Any, field: dataclasses.Field[Any], help: str, choices: Any) -> None:
    kind, help = field.metadata["kind"], help.replace("%", "%%")
    if kind is bool:
        action = "store_true" if field.default is False else argparse.BooleanOptionalAction
        section.add_argument(flag(field.name), action=action, help=help)
        return
    metavar = field.metadata["metavar"] or (
        "|".join(map(str, choices)) if choices else {int: "N", float: "X"}.get(kind)
    )
    # Anything but a number is read by the setting itself, whose errors say more.
    section.add_argument(flag(field.name), type=kind if kind in (int, float) else str, metavar=metavar, help=help)
