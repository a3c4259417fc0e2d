"""The deepcover-lab command."""

import shlex
import sys
import warnings
from collections.abc import Sequence
from numbers import Real
from typing import Any

from deepcover_lab.cli.parser import INTERRUPTED, MISTAKE, build_parser
from deepcover_lab.cli.text import printable
from deepcover_lab.errors import InputError, Option

__all__ = ["build_parser", "main"]

_NOT_FLAGS = {"replay": "deepcover-lab check", "path": "--out"}


def main(argv: Sequence[str] | None = None) -> int:
    try:
        options = build_parser().parse_args(argv)
    except SystemExit as stop:  # --help, --version, or a mistake that argparse has explained
        return int(stop.code or 0)
    try:
        from deepcover_lab.cli import commands

        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            return getattr(commands, f"run_{options.command or 'tutorials'}")(options)
    except (InputError, OSError) as error:
        _complain(error.worded(as_flag) if isinstance(error, InputError) else str(error))
        return MISTAKE
    except KeyboardInterrupt:
        _complain("interrupted.")
        return INTERRUPTED


def _complain(message: str) -> None:
    print("deepcover-lab:", "\n".join(map(printable, message.split("\n"))), file=sys.stderr)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    _complain(f"warning: {message}")


def as_flag(option: Option) -> str:
    """Python's `scale=1/255` is a shell's `--scale 1/255`."""
    flag = _NOT_FLAGS.get(option.name, f"--{option.name.strip('-').replace('_', '-')}")
    if option.value is None or option.value is True or option.name == "columns":  # a dict has no form here
        return flag
    return f"{flag} {shlex.quote(option.python.partition('=')[2] or _as_typed(option.value))}"


def _as_typed(value: Any) -> str:
    if isinstance(value, dict):
        return "; ".join(f"{name}={_as_typed(part)}" for name, part in value.items())
    return str(value) if isinstance(value, str | Real) else ",".join(map(str, value))
