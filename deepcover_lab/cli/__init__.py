"""The deepcover-lab command."""

import shlex
import sys
from collections.abc import Sequence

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

        return getattr(commands, f"run_{options.command or 'tutorials'}")(options)
    except (InputError, OSError) as error:
        message = error.worded(as_flag) if isinstance(error, InputError) else str(error)
        print("deepcover-lab:", "\n".join(map(printable, message.split("\n"))), file=sys.stderr)
        return MISTAKE
    except KeyboardInterrupt:
        print("deepcover-lab: interrupted.", file=sys.stderr)
        return INTERRUPTED


def as_flag(option: Option) -> str:
    """Python's `scale=1/255` is a shell's `--scale 1/255`."""
    flag = _NOT_FLAGS.get(option.name, f"--{option.name.strip('-').replace('_', '-')}")
    values = (
        option.value if isinstance(option.value, list) else [option.python.partition("=")[2] or option.value]
    )
    return flag if option.value is None else f"{flag} {shlex.quote(','.join(map(str, values)))}"
