"""This is the `pyseqlab` command. Each subcommand is a module with `add_arguments` and `execute`."""

import argparse
import contextlib
import glob
import importlib
import io
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from typing import NoReturn

from pyseqlab.cli.console import discard, is_closed_pipe, say

COMMANDS = {
    "train": "Train a tagger, extractor or classifier. With no file, try it on a small bundled corpus.",
    "predict": "Label raw text or a file of any format, and keep all that it holds.",
    "evaluate": "Score a model on a labelled file.",
    "ablate": "Show what each feature group adds to a tagger.",
    "inspect": "Show a model's settings and weights, or why it labels a sentence as it does.",
}


class _ArgumentParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        say(f"{self.prog}: error: {message} (see `{self.prog} --help`)")
        raise SystemExit(2)


def _version() -> str:
    from importlib import metadata  # This import is slow, and the subcommands do not need it.

    try:
        return f"pyseqlab {metadata.version('pyseqlab')}"
    except metadata.PackageNotFoundError:
        return "pyseqlab, run from its source folder"


def _execute(argv: list[str]) -> None:
    if not argv or argv[0] not in COMMANDS:
        parser = _ArgumentParser("pyseqlab", description="Fast, exact sequence labelling on an ordinary CPU.")
        parser.add_argument("--version", action="version", version=_version())
        commands = parser.add_subparsers(metavar="COMMAND", required=True)
        for name, summary in COMMANDS.items():
            commands.add_parser(name, help=summary)
        parser.parse_args(argv[:1] or ["--help"])
    # Only the chosen command is imported, which keeps the start quick.
    command = importlib.import_module(f"{__name__}.{argv[0]}")
    parser = _ArgumentParser(f"pyseqlab {argv[0]}", description=COMMANDS[argv[0]], allow_abbrev=False)
    command.add_arguments(parser)
    args = parser.parse_intermixed_args(argv[1:])
    for name in "train", "dev", "gold", "files":
        if patterns := getattr(args, name, None):
            setattr(args, name, [path for pattern in patterns for path in _expand(pattern)])
    if sys.stdout is None and argv[0] != "train" and not getattr(args, "output", None):
        raise ValueError("standard output is closed, so the result would be lost")
    with warnings.catch_warnings(), _ending_cleanly():
        warnings.simplefilter("default", UserWarning)
        warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}")
        command.execute(args)
    print(end="", flush=True)


def _expand(pattern: str) -> list[str]:
    """List the paths that a name with * or ? stands for. On Windows the shell leaves this to the program."""
    if not {"*", "?"} & set(pattern) or os.path.lexists(pattern):
        return [pattern]
    if paths := glob.glob(pattern.replace("[", "[[]")):
        return sorted(paths, key=lambda path: path.split(os.sep))
    raise ValueError(f"{pattern}: no file matches this pattern")


@contextlib.contextmanager
def _ending_cleanly() -> Iterator[None]:
    """Let SIGTERM and SIGHUP unwind the program as Ctrl-C does, so that no half-written file is left."""
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    is_main = threading.current_thread() is threading.main_thread()
    numbers = [number for number in numbers if is_main and signal.getsignal(number) == signal.SIG_DFL]
    for number in numbers:
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)


def main(argv: Sequence[str] | None = None) -> int:
    """Execute a command and give its exit status. A user's mistake is one line on standard error."""
    sys.stderr = sys.stderr or open(os.devnull, "w")  # noqa: SIM115
    for stream, errors in (sys.stdout, "surrogateescape"), (sys.stderr, "backslashreplace"):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors=errors)
    try:
        _execute(list(sys.argv[1:] if argv is None else argv))
    except KeyboardInterrupt:
        return 130
    except OSError as error:
        problem = f"{error.filename}: {error.strerror}" if error.filename else error.strerror or str(error)
        if not error.filename:
            discard(sys.stdout)
        if is_closed_pipe(error):
            return 0
    except MemoryError:
        problem = "out of memory: use less data or fewer labels, or split very long sentences"
    except (ValueError, ImportError) as error:
        problem = str(error)
    else:
        return 0
    say(f"pyseqlab: error: {problem}")
    return 1
