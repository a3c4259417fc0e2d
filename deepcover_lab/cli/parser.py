"""The commands and their options. Importing this loads nothing slow."""

import argparse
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
            allow_abbrev=False,
            argument_default=argparse.SUPPRESS,
            epilog=EXIT_CODES,
            suggest_on_error=True,
            **settings,
        )

    def parse_known_args(self, *arguments: Any, **options: Any) -> Any:
        while self.groups:  # only now, since the criteria take a moment to import
            self.groups.pop(0)(self)
        return super().parse_known_args(*arguments, **options)

    def error(self, message: str) -> Any:
        self.exit(MISTAKE, f"{self.prog}: {message}\nSee {self.prog} --help.\n")


def build_parser() -> argparse.ArgumentParser:
    parser = Parser(
        prog="deepcover-lab",
        description="MC/DC-style coverage for neural networks. With no command, opens the tutorials in JupyterLab.",
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {version('deepcover-lab')}")
    parser.set_defaults(command=None)
    _server(parser)
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", title="commands")
    replay_results = partial(_results, figures=gates.OF_A_REPLAY)
    mutant_results = partial(_results, figures=gates.OF_MUTANTS)
    for name, purpose, *groups in (
        ("open", "open a model and its data in the lab", _subject, _server),
        ("measure", "count the pairs that the data already covers", _subject, _pairs, _measuring, _results),
        ("generate", "search for new tests", _subject, _pairs, _searching, _results),
        ("check", "replay a saved suite on a model", _suite, _other_model, replay_results),
        ("mutate", "count the small faults that a suite catches", _suite, _subject, _faults, mutant_results),
        ("report", "write a suite as HTML, and as PNG files", _suite, _files, _subject, _faults, _results),
    ):
        description = f"{purpose[0].upper()}{purpose[1:]}."
        commands.add_parser(name, help=purpose, description=description, groups=groups)
    return parser


def _adder(group: Any, **shared: Any) -> Callable[..., None]:
    """Adds options as their usage reads, such as "--out -o PAGE", each with its help and its reader."""

    def add(usage: str, purpose: str, read: Callable[[str], Any] | None = None, **settings: Any) -> None:
        *flags, metavar = usage.split()
        kind = partial(_converted, read) if read else None
        group.add_argument(
            *flags or [metavar.lower()], help=purpose, metavar=metavar, type=kind, **shared | settings
        )

    return add


def _converted(read: Callable[[str], Any], value: str) -> Any:
    try:
        return read(value)
    except ValueError as error:  # argparse shows the message of its own kind of error only
        message = str(error) if isinstance(error, InputError) else f"{value!r} is not a whole number."
        raise argparse.ArgumentTypeError(message) from None


def _server(parser: Parser) -> None:
    add = _adder(group := parser.add_argument_group("JupyterLab"))
    add("--dir DIR", f"the folder for your notebooks (default: {DEFAULT_FOLDER})")
    add("--port PORT", "the port to serve on (default: the first free from 8888)", int)
    group.add_argument("--no-browser", action="store_true", help="print the address, and open no browser")


def _subject(parser: Parser) -> None:
    add = _adder(group := parser.add_argument_group("model and data"))
    add("MODEL", "a .keras, .h5 or .onnx file", nargs="?")
    add("DATA", "a .npy, .npz, IDX or CSV file, or a folder of images", nargs="?")
    add("--example NAME", "a built-in model with its data, such as mnist, in place of both")
    add("--scale SCALE", "the model gets x * scale + offset: 1/255, or a,b,c by channel", typed.numbers)
    add("--offset OFFSET", "a number, or a,b,c by channel (default: 0)", typed.numbers)
    add("--labels FILE", "a file of labels, if DATA holds none")
    add("--label COLUMN", "a table's label column: its name, first or last")
    add("--columns A,B", "a table's inputs, in the model's order", typed.names)
    add("--first-label N", "the label of the model's class 0 (default: 0)", int)
    add("--class-names A,B", "in the order of the model's outputs", typed.names)
    legal = "the legal values; repeat it for several columns (default: the data's)"
    add("--value-range --range [COLUMN=]LOW:HIGH", legal, text.column_range, action="append")
    add("--resolution STEP", "a value's smallest step; 0 is continuous (default: the data's)", typed.numbers)
    add("--fixed A,B", "columns or pixels that must not move", text.columns, action="extend")
    add("--categories A,B,C", "the columns of a one-hot group; repeatable", text.columns, action="append")
    add("--output NAME", "which of a model's several outputs to test", text.name_or_number)
    add("--head HEAD", "classes, lowest (output is the label) or regression (default: by the last layer)")
    group.add_argument(
        "--trust-scale", action="store_true", help="keep a scale that scores far below another"
    )


def _pairs(parser: Parser) -> None:
    from deepcover_lab.criteria.criteria import CRITERIA
    from deepcover_lab.criteria.parts import kinds_of

    add = _adder(parser.add_argument_group("criterion"))
    add("--criterion -c NAME", f"one of {', '.join(CRITERIA)} (default: SS)")
    settings = {name: kind for criterion in CRITERIA.values() for name, kind in criterion.types().items()}
    for name, kind in settings.items():
        takers, parts = ", ".join(n for n, each in CRITERIA.items() if name in each.types()), kinds_of(kind)
        read, form = (partial(text.part, parts), text.forms(parts)) if parts else (typed.number, "a number")
        add(f"--{name} VALUE", f"for {takers}: {form}", read)
    add = _adder(parser.add_argument_group("pairs"))
    add("--layers A,B", "only the pairs within these layers", typed.names, action="extend")
    add("--features channels", "pair whole feature maps, not single neurons", choices=["channels"])
    add("--top-k K", "for each decision, only the K conditions of largest weight", int)
    add("--sample N", "up to N pairs from each two adjacent layers", int)
    add("--seed N", "for the sample and for random starts (default: 0)", int)


def _measuring(parser: Parser) -> None:
    add = _adder(parser.add_argument_group("measuring"))
    add("--reference DATA", "gives each neuron's range; usually the training set")
    add("--sections M", "for multisection coverage (default: 10)", int)
    add("--top-m M", "for top-m coverage (default: 1)", int)
    add("--out -o SUITE", "save the suite in this .npz file")


def _searching(parser: Parser) -> None:
    add = _adder(parser.add_argument_group("searching"))
    add("--goal GOAL", "decisive, closest, adversarial or sensitive (default: a resumed file's, or decisive)")
    add("--radius R", "the largest change of a value, as a share of its range (default: 0.1)", typed.number)
    add("--starts STARTS", "nearest (the default), or random to compare models")
    add("--method METHOD", "auto (the default), lp or gradient")
    add("--effort N", "the work for a proof; 0 tries none, and more retries gaps (default: 1)", typed.number)
    add("--fill SUITE", "keep this suite's witnesses, and search its gaps and those that miss --goal")
    add("--workers N", "processes to search with (default: all cores, where that pays)", int)
    add("--out -o SUITE", "save to this .npz file as it runs; the same command resumes")


def _suite(parser: Parser) -> None:
    _adder(parser)("SUITE", "a file from generate --out or measure --out")


def _other_model(parser: Parser) -> None:
    add = _adder(parser)
    add("MODEL", "a .keras, .h5 or .onnx file, such as a retrained one", nargs="?")
    add("--example NAME", "a built-in model, in place of MODEL")


def _faults(parser: Parser) -> None:
    add = _adder(parser.add_argument_group("faults"))
    add("--mutants N", "how many faulty copies of the model to try (default: 400)", int)
    add("--seed N", "for the faults, and for the plain inputs beside the suite's (default: 0)", int)


def _files(parser: Parser) -> None:
    add = _adder(
        parser.add_argument_group("files", "Given the MODEL and its DATA, the page scores faults too.")
    )
    add("--out -o PAGE", "the HTML file (default: the suite's name with .html)")
    add("--witnesses N", "how many witnesses the page shows (default: 60)", int)
    add("--images FOLDER", "also write the inputs here, as PNG or CSV, with an index")


def _results(parser: Parser, figures: list[str] = gates.OF_A_SUITE) -> None:
    """--fail-under is about the first of the figures."""
    group = parser.add_argument_group("results", f"The figures, as in the JSON: {', '.join(figures)}.")
    group.add_argument("--json", action="store_true", default=False, help="print JSON and nothing else")
    add, floor = _adder(group, dest="gates", action="append", default=[]), figures[0]
    add("--fail-under PERCENT", f"the same as --min {floor}=PERCENT%%", partial(gates.Gate.fail_under, floor))
    for flag, way in (("--min", "lower"), ("--max", "higher")):
        read = partial(gates.Gate.read, flag, figures)
        add(f"{flag} FIGURE=VALUE", f"exit with 1 if the figure is {way}; repeatable", read)
