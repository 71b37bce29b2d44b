"""The command line. Each command is a module with ``add_arguments(parser)`` and ``run(options)``.

A command's docstring is its help. It imports heavy libraries inside ``run``, so that ``--help`` is instant.
"""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import NoReturn

from bayesreg import __version__
from bayesreg.cli import compile, cv, demo, explore, fit, path, predict, update
from bayesreg.cli.console import plain_warnings
from bayesreg.messages import front_end
from bayesreg.messages.labels import printable

_COMMANDS = {"fit": fit, "predict": predict, "update": update, "path": path, "cv": cv, "demo": demo, "explore": explore}
_COMMANDS["compile"] = compile


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"bayesreg: error: {printable(message)} (see {self.prog} --help)\n")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="bayesreg", description="The exact penalised fit and its full posterior, from one model.")
    parser.add_argument("--version", action="version", version=f"bayesreg {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="command")
    for name, module in _COMMANDS.items():
        module.add_arguments(commands.add_parser(name, help=module.__doc__, description=module.__doc__))
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return the exit status."""
    words = list(sys.argv[1:] if argv is None else argv)
    options = _parser().parse_args(words, argparse.Namespace(words=words))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A name that the terminal lacks must not cost the fit.
    with front_end.command_line():  # Around the errors too, as some choose their words when they are printed.
        return _run(options)


def _cluster(options: argparse.Namespace) -> AbstractContextManager[None]:
    if getattr(options, "scheduler", None) is None:
        return nullcontext()
    from bayesreg.cli.folder import scheduler

    return scheduler(options)


def _run(options: argparse.Namespace) -> int:
    try:
        with plain_warnings(), _cluster(options):
            _COMMANDS[options.command].run(options)
        sys.stdout.flush()
    except BrokenPipeError:  # The reader, such as head, has all that it wants.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (OSError, TypeError, ValueError) as error:
        print(f"bayesreg: error: {printable(str(error))}", file=sys.stderr)
        return 1
    except MemoryError:
        print("bayesreg: error: out of memory; use fewer rows, columns or --draws, or --mode-only", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("bayesreg: interrupted", file=sys.stderr)
        return 130
    return 0
