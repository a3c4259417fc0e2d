"""Results as tables for people, and as JSON for programs."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from deepcover_lab.cli.text import printable
from deepcover_lab.coverage.suite import Suite
from deepcover_lab.coverage.summary import percent
from deepcover_lab.views import tables

if TYPE_CHECKING:
    from deepcover_lab.coverage.replay import Replay

RETRAINED = (
    "Witnesses lie close to where signs change, so any retraining undoes most of them, even a good one. "
    "For a retrained model's coverage, run generate on it."
)


def print_json(data: dict[str, Any]) -> None:
    print(json.dumps(data, indent=2, allow_nan=False))


def suite_json(suite: Suite) -> dict[str, Any]:
    return {
        "model": suite.metadata.name,
        "accuracy": suite.metadata.accuracy,
        "kind": suite.kind,
        "criterion": repr(suite.criterion),
        "options": suite.options,
        **suite.summary,
        "not_found": len(suite.not_found),
        "pending": suite.pending,
        "layers": records(suite.by_layer()),
    }


def records(frame: pd.DataFrame) -> list[dict[Any, Any]]:
    """A figure that does not apply is None."""
    rows = frame.reset_index().to_dict("records")
    return [{name: None if pd.isna(value) else value for name, value in row.items()} for row in rows]


def print_suite(suite: Suite) -> None:
    accuracy = "" if suite.metadata.accuracy is None else f" (accuracy {percent(suite.metadata.accuracy)})"
    _print_table(tables.title(suite) + accuracy, tables.suite_rows(suite))
    if gaps := tables.gaps(suite):
        print(gaps)


def print_neighbours(frame: pd.DataFrame) -> None:
    rows = [[str(layer), *map(percent, shares)] for layer, *shares in frame.itertuples()]
    headings = ["layer", *(name.replace("_", "-") for name in frame.columns)]
    print()
    _print_table("Neighbouring criteria, on the same inputs", [headings, *rows])
    if "boundary" not in frame:
        print("Add --reference for boundary and multisection coverage.")


def print_replay(replay: "Replay") -> None:
    counts = replay.summary
    _print_table(
        f"{replay.suite.criterion}, with the witnesses that still hold", tables.suite_rows(replay.suite)
    )
    print(f"{counts['hold']:,} of {counts['witnesses']:,} witnesses hold ({percent(replay.share)}).")
    if replay.original.metadata.class_names:
        print(f"{counts['relabelled']:,} have a changed label, and {counts['mislabelled']:,} a wrong one.")
        print(f"{counts['still_adversarial']:,} of {counts['were_adversarial']:,} are still adversarial.")
    if replay.share < 0.5:
        print(RETRAINED)


def _print_table(title: str, rows: Sequence[Sequence[str]]) -> None:
    """The last row is the total. Text keeps rich from reading a name as markup."""
    headings = [heading.replace(" ", "\n") for heading in rows[0]]
    figures = (Column(heading, justify="right", no_wrap=True) for heading in headings[1:])
    table = Table(
        Column(headings[0], overflow="fold"),
        *figures,
        box=box.SIMPLE_HEAD,
        show_edge=False,
        padding=(0, 1, 0, 0),
    )
    for row in rows[1:]:
        table.add_row(*(Text(printable(cell)) for cell in row), style="bold" if row is rows[-1] else None)
    console = Console()
    console.width = max(console.width, 80) if console.is_terminal else 200  # a figure is never cut short
    console.print(Text(printable(title), "bold"), soft_wrap=True)
    console.print(table)
