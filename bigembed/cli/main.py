"""Parsing, errors and exit codes. Each command lives in a file of its own."""

import argparse
import gc
import importlib
import json
import os
import pkgutil
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from bigembed.cli import commands as command_files
from bigembed.errors import BigembedError, OptionError
from bigembed.version import VERSION

FAILED, MISUSED = 1, 2
STOPPED = 75  # EX_TEMPFAIL: a batch system may requeue the job


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise OptionError(f"{message}. See `{self.prog} --help`.")


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="bigembed", description="One vector for each node of a graph, in or out of core.")
    parser.add_argument("--version", action="version", version=f"bigembed {VERSION}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for file in pkgutil.iter_modules(command_files.__path__):
        importlib.import_module(f"{command_files.__name__}.{file.name}").register(commands)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    try:
        options = vars(make_parser().parse_args(argv))
        act, render, as_json = options.pop("act"), options.pop("render"), options.pop("json", False)
        report = act(**options)
        print(json.dumps(report) if as_json else render(report), flush=True)
    except KeyboardInterrupt as stop:
        print(str(stop) or "Stopped. Run the same command to go on.", file=sys.stderr)
        return STOPPED
    except BrokenPipeError:  # such as `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (BigembedError, OSError) as error:
        named = isinstance(error, OSError) and error.filename
        message = f"{error.filename}: {error.strerror}. Check the path and its permissions." if named else error  # type: ignore[union-attr]
        print(f"bigembed: error: {message}", file=sys.stderr)
        return MISUSED if isinstance(error, OptionError) else FAILED
    return 0


def run() -> NoReturn:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    gc.set_threshold(200_000)  # importing numba makes many objects and no garbage
    code = main()
    gc.freeze()  # nor is there any to collect on the way out
    sys.exit(code)
