"""The deepcover-lab command."""

import re
import sys
from collections.abc import Sequence

from deepcover_lab.cli.parser import INTERRUPTED, MISTAKE, build_parser
from deepcover_lab.cli.text import printable
from deepcover_lab.errors import InputError

__all__ = ["build_parser", "main"]

_FLAGS = (
    "scale|offset|label|columns|first_label|output|head|sample|top_k|layers|features|reference|omega|method"
)
_BARE_NAMES = "value_range|class_names|first_label|top_k"
_NOT_IN_A_NAME = r"(?<![\w/'.-])"
_PHRASES = {
    "use suite.replay": "use deepcover-lab check",
    "Pass the labels as y": "Pass the labels with --labels",
    "as y and as": "with --labels and with",
    "leave out the labels": "give data without labels",
    "is None,": "is not set,",
    "Use the same options, or another path": "Use the same options, or another --out",
}


def main(argv: Sequence[str] | None = None) -> int:
    try:
        options = build_parser().parse_args(argv)
    except SystemExit as stop:  # --help, --version, or a mistake that argparse has explained
        return int(stop.code or 0)
    try:
        from deepcover_lab.cli import commands

        return getattr(commands, f"run_{options.command or 'tutorials'}")(options)
    except (InputError, OSError) as error:
        message = "\n".join(map(printable, in_shell_terms(str(error)).split("\n")))
        print(f"deepcover-lab: {message}", file=sys.stderr)
        return MISTAKE
    except KeyboardInterrupt:
        print("deepcover-lab: interrupted.", file=sys.stderr)
        return INTERRUPTED


def in_shell_terms(message: str) -> str:
    """The library says `scale=1/255`, where a shell's user needs `--scale 1/255`."""

    def as_flag(match: re.Match[str]) -> str:
        flag, numbers, is_set = match[1].replace("_", "-"), match["numbers"], match["value"] is not None
        return f"--{flag}{' ' * (is_set or bool(numbers))}{(numbers or '').replace(' ', '')}"

    for phrase, replacement in _PHRASES.items():
        message = message.replace(phrase, replacement)
    message = re.sub(r"(scale=(?:\[[^]]*]|[^\s,]+)), (?=offset=)", r"\1 ", message)
    message = re.sub(
        rf"{_NOT_IN_A_NAME}({_FLAGS})=(?:\[(?P<numbers>[^]]*)]|(?P<value>(?=[\w'-])))?", as_flag, message
    )
    return re.sub(
        rf"{_NOT_IN_A_NAME}({_BARE_NAMES})(?![\w/']|\.\w)", lambda m: f"--{m[1].replace('_', '-')}", message
    )
