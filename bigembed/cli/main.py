"""Parsing, errors and exit codes. Each command lives in a file of its own."""

import argparse
import difflib
import gc
import importlib
import json
import os
import pkgutil
import re
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from bigembed.cli import commands as command_files
from bigembed.cli.summary import printable
from bigembed.errors import BigembedError, OptionError
from bigembed.version import VERSION

FAILED, MISUSED = 1, 2
STOPPED = 75  # EX_TEMPFAIL: a batch system may requeue the job


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise OptionError(f"{message}. See `{self.prog} --help`.")

    def parse_known_args(self, *args: Any, **options: Any) -> Any:
        """Left to argparse, a command's spare words would be refused by the top parser, which knows no options."""
        parsed, spare = super().parse_known_args(*args, **options)
        for word in (word.partition("=")[0] for word in spare if re.match(r"--?[A-Za-z]", word)):
            flags = re.findall(r"(?<![\w-])--?[a-z][a-z-]*", self.format_usage())
            alike = [each for each in flags if len(each) > 4 and (word.startswith(each) or each.startswith(word))]
            near = difflib.get_close_matches(word, flags, 1, 0.75) or alike
            self.error(f"there is no option {word} here" + (f"; the nearest is {near[0]}" if near else ""))
        if spare:
            self.error(f"{spare[0]!r} is one word too many. Put files or ids side by side, and quote any with blanks")
        return parsed, spare


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="bigembed", description="One vector for each node of a graph, in or out of core.")
    parser.add_argument("--version", action="version", version=f"bigembed {VERSION}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for file in pkgutil.iter_modules(command_files.__path__):
        importlib.import_module(f"{command_files.__name__}.{file.name}").register(commands)
    return parser


def _explained(error: Exception) -> str:
    if not isinstance(error, OSError) or not error.filename:
        return str(error)
    if (path := Path(str(error.filename))).suffix == ".work":  # a name that the user never typed
        return f"cannot write in {path.parent}: {error.strerror}. Choose another folder, or check its permissions."
    return f"{error.filename}: {error.strerror}. Check the path and its permissions."


def main(argv: Sequence[str] | None = None) -> int:
    try:
        options = vars(make_parser().parse_args((sys.argv[1:] if argv is None else argv) or ["--help"]))
        act, render, as_json = options.pop("act"), options.pop("render"), options.pop("json", False)
        report = act(**options)
        print(json.dumps(report) if as_json else render(report), flush=True)
    except KeyboardInterrupt as stop:
        print(str(stop) or "Stopped. Run the same command to go on.", file=sys.stderr)
        return STOPPED
    except BrokenPipeError:  # such as `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (BigembedError, OSError) as error:
        print(f"bigembed: error: {printable(_explained(error))}", file=sys.stderr)
        return MISUSED if isinstance(error, OptionError) else FAILED
    return 0


def run() -> NoReturn:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    gc.set_threshold(200_000)  # importing numba makes many objects and no garbage
    code = main()
    gc.freeze()  # nor is there any to collect on the way out
    sys.exit(code)
