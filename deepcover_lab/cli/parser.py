"""The commands and their options. Importing this loads nothing slow."""

import argparse
import re
from collections.abc import Callable, Sequence
from functools import partial
from importlib.metadata import version
from typing import Any

from deepcover_lab import typed
from deepcover_lab.cli import gates, text
from deepcover_lab.cli.launch import DEFAULT_FOLDER
from deepcover_lab.errors import InputError

DONE, FAILED, MISTAKE, INTERRUPTED = 0, 1, 2, 130
EXIT_CODES = "Exit codes: 0 done, 1 a limit is broken, 2 a mistake in the input, 130 interrupted."


class Parser(argparse.ArgumentParser):
    """An option that is not given is left out, so that the library's own default holds."""

    def __init__(self, groups: Sequence[Callable[[Any], None]] = (), **settings: Any) -> None:
        self.groups = list(groups)
        super().__init__(
            allow_abbrev=False, argument_default=argparse.SUPPRESS, epilog=EXIT_CODES, **settings
        )
        # Before Python 3.14, argparse takes -1:1 and -1.9,-2 for options.
        self._negative_number_matcher = re.compile(r"-\.?\d")

    def parse_known_args(self, *arguments: Any, **options: Any) -> Any:
        while self.groups:  # only now, since the criteria take a moment to import
            self.groups.pop(0)(self)
        return super().parse_known_args(*arguments, **options)

    def error(self, message: str) -> Any:
        self.exit(MISTAKE, f"{self.prog}: {message}\nSee {self.prog} --help.\n")


def build_parser() -> argparse.ArgumentParser:
    parser = Parser(
        prog="deepcover-lab",
        description="MC/DC-style coverage for Keras models. With no command, opens the tutorials in JupyterLab.",
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {version('deepcover-lab')}")
    parser.set_defaults(command=None)
    _server(parser)
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", title="commands")
    for name, purpose, groups in (
        ("open", "open a model and its data in the lab", (_subject, _server)),
        ("measure", "count the pairs that the data already covers", (_subject, _pairs, _measuring, _results)),
        ("generate", "search for new tests", (_subject, _pairs, _searching, _results)),
        (
            "check",
            "replay a saved suite on a model",
            (_suite, _other_model, partial(_results, figures=gates.OF_A_REPLAY)),
        ),
        ("report", "write a saved suite as an HTML page, and as PNG files", (_suite, _files, _results)),
    ):
        commands.add_parser(
            name, help=purpose, description=f"{purpose[0].upper()}{purpose[1:]}.", groups=groups
        )
    return parser


def _reads(read: Callable[[str], Any]) -> Callable[[str], Any]:
    """argparse shows the message of its own kind of error only."""

    def convert(value: str) -> Any:
        try:
            return read(value)
        except InputError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return convert


def _server(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("JupyterLab").add_argument
    add("--dir", help=f"the folder for your notebooks (default: {DEFAULT_FOLDER})")
    add("--port", type=int, help="the port to serve on (default: the first free from 8888)")
    add("--no-browser", action="store_true", help="print the address, and open no browser")


def _subject(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("model and data").add_argument
    add("model", nargs="?", metavar="MODEL", help="a .keras or .h5 file")
    add("data", nargs="?", metavar="DATA", help="a .npy, .npz, IDX or CSV file, or a folder of images")
    add("--example", metavar="NAME", help="a built-in model with its data, such as mnist, in place of both")
    add(
        "--scale",
        type=_reads(typed.numbers),
        help="the model gets x * scale + offset: 1/255, or a,b,c by channel",
    )
    add("--offset", type=_reads(typed.numbers), help="a number, or a,b,c by channel (default: 0)")
    add("--labels", metavar="FILE", help="a file of labels, if DATA holds none")
    add("--label", metavar="COLUMN", help="a table's label column: its name, first or last")
    add("--columns", type=_reads(typed.names), metavar="A,B", help="a table's inputs, in the model's order")
    add("--first-label", type=int, metavar="N", help="the label of the model's class 0 (default: 0)")
    add("--class-names", type=_reads(typed.names), metavar="A,B", help="in the order of the model's outputs")
    add(
        "--value-range",
        "--range",
        type=_reads(text.column_range),
        action="append",
        metavar="[COLUMN=]LOW:HIGH",
        help="the legal values; repeat it for several columns (default: the data's)",
    )
    add(
        "--resolution",
        type=_reads(typed.numbers),
        help="the smallest step of a value; 0 is continuous (default: the data's)",
    )
    add(
        "--fixed",
        type=_reads(text.columns),
        action="extend",
        metavar="A,B",
        help="columns or pixels that must not move",
    )
    add(
        "--output",
        type=_reads(text.name_or_number),
        metavar="NAME",
        help="which of a model's several outputs to test",
    )
    add("--head", help="classes or regression (default: as the last layer suggests)")


def _pairs(parser: argparse.ArgumentParser) -> None:
    from deepcover_lab.criteria.criteria import CRITERIA
    from deepcover_lab.criteria.parts import kinds_of

    add = parser.add_argument_group("criterion").add_argument
    add("--criterion", "-c", metavar="NAME", help=f"one of {', '.join(CRITERIA)} (default: SS)")
    for name, kind in {
        name: kind for each in CRITERIA.values() for name, kind in each.types().items()
    }.items():
        takers, parts = ", ".join(n for n, each in CRITERIA.items() if name in each.types()), kinds_of(kind)
        read, form = (partial(text.part, parts), text.forms(parts)) if parts else (typed.number, "a number")
        add(f"--{name}", type=_reads(read), metavar="VALUE", help=f"for {takers}: {form}")
    add = parser.add_argument_group("pairs").add_argument
    add(
        "--layers",
        type=_reads(typed.names),
        action="extend",
        metavar="A,B",
        help="only the pairs within these layers",
    )
    add("--features", choices=["channels"], help="pair whole feature maps, not single neurons")
    add("--top-k", type=int, metavar="K", help="for each decision, only the K conditions of largest weight")
    add("--sample", type=int, metavar="N", help="up to N pairs from each two adjacent layers")
    add("--seed", type=int, metavar="N", help="for the sample and for random starts (default: 0)")


def _measuring(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("measuring").add_argument
    add("--reference", metavar="DATA", help="gives each neuron's range; usually the training set")
    add("--sections", type=int, metavar="M", help="for multisection coverage (default: 10)")
    add("--top-m", type=int, metavar="M", help="for top-m coverage (default: 1)")
    add("--out", "-o", metavar="SUITE", help="save the suite in this .npz file")


def _searching(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("searching").add_argument
    add("--goal", help="closest (the default), decisive or adversarial")
    add(
        "--radius",
        type=_reads(typed.number),
        help="the largest change of a value, as a share of its range (default: 0.1)",
    )
    add("--starts", help="nearest (the default), or random to compare models")
    add("--method", help="auto (the default), lp or gradient")
    add("--fill", metavar="SUITE", help="keep this suite's witnesses, and search only its gaps")
    add(
        "--workers",
        type=int,
        metavar="N",
        help="processes to search with (default: all cores, where that pays)",
    )
    add("--out", "-o", metavar="SUITE", help="save to this .npz file as it runs; the same command resumes")


def _suite(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("suite", metavar="SUITE", help="a file from generate --out or measure --out")


def _other_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "model", nargs="?", metavar="MODEL", help="a .keras or .h5 file, such as a retrained one"
    )
    parser.add_argument("--example", metavar="NAME", help="a built-in model, in place of MODEL")


def _files(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", "-o", metavar="PAGE", help="the HTML file (default: the suite's name with .html)")
    add("--witnesses", type=int, metavar="N", help="how many witnesses the page shows (default: 60)")
    add("--images", metavar="FOLDER", help="also write the inputs here, as PNG or CSV, with an index")


def _results(parser: argparse.ArgumentParser, figures: list[str] = gates.OF_A_SUITE) -> None:
    """--fail-under is about the first of the figures."""
    group = parser.add_argument_group("results", f"The figures, as in the JSON: {', '.join(figures)}.")
    add = partial(group.add_argument, dest="gates", action="append", default=[])
    group.add_argument(
        "--json", action="store_true", default=False, help="print JSON and nothing else on standard output"
    )
    add(
        "--fail-under",
        type=_reads(partial(gates.Gate.fail_under, figures[0])),
        metavar="PERCENT",
        help=f"the same as --min {figures[0]}=PERCENT%%",
    )
    for flag, way in (("--min", "lower"), ("--max", "higher")):
        read = _reads(partial(gates.Gate.read, flag, figures))
        add(flag, type=read, metavar="FIGURE=VALUE", help=f"exit with 1 if the figure is {way}; repeatable")
