"""Results as tables for people, and as JSON for programs."""

import json
from collections.abc import Sequence
from typing import Any

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from deepcover_lab.cli.text import printable
from deepcover_lab.coverage.mutation.scoring import MutationScore
from deepcover_lab.coverage.replay import Replay
from deepcover_lab.coverage.suite import Suite
from deepcover_lab.coverage.summary import percent
from deepcover_lab.views import tables

LISTED = 5
RETRAINED = (
    "Witnesses lie close to where signs change, so even a harmless change can undo most of them. "
    "Judge a model by the labels, and for its coverage run generate on it."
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
        "gaps": [{"status": g.status, "pairs": len(g.results), "reason": g.reason} for g in suite.gaps()],
        "immovable": suite.immovable,
        "opaque": suite.metadata.opaque,
        "notes": suite.notes,
        "layers": records(suite.by_layer()),
    }


def records(frame: pd.DataFrame) -> list[dict[Any, Any]]:
    """A figure that does not apply is None."""
    rows = frame.reset_index().to_dict("records")
    return [{name: None if pd.isna(value) else value for name, value in row.items()} for row in rows]


def print_suite(suite: Suite) -> None:
    accuracy = "" if suite.metadata.accuracy is None else f" (accuracy {percent(suite.metadata.accuracy)})"
    _print_table(tables.title(suite) + accuracy, tables.suite_rows(suite))
    _print_lines(tables.gaps(suite), *(f"  {gap}" for gap in suite.gaps()[:LISTED]), *suite.notes)


def print_neighbours(frame: pd.DataFrame) -> None:
    rows = [[str(layer), *map(percent, shares)] for layer, *shares in frame.itertuples()]
    headings = ["layer", *(name.replace("_", "-") for name in frame.columns)]
    print()
    _print_table("Neighbouring criteria, on the same inputs", [headings, *rows])
    if "boundary" not in frame:
        print("Add --reference for boundary and multisection coverage.")


def print_replay(replay: Replay[Suite]) -> None:
    counts = replay.summary
    rows = tables.suite_rows(replay.suite)
    # The later columns are shares of the witnesses that are left, which would belie the counts below.
    rows = [row[: rows[0].index(tables.HEADINGS["coverage"]) + 1] for row in rows]
    _print_table(f"{replay.suite.criterion}, with the witnesses that still hold", rows)
    _print_lines(replay.suite.coverage_note)
    print(f"{counts['hold']:,} of {counts['witnesses']:,} witnesses hold ({percent(replay.share)}).")
    if replay.share < 0.5:
        print(RETRAINED)
    if replay.original.metadata.class_names:
        print(f"{counts['relabelled']:,} have a changed label, and {counts['mislabelled']:,} a wrong one.")
        print(f"{counts['regressed']:,} have lost a right label (regressed).")
    if counts["were_adversarial"]:
        print(f"{counts['still_adversarial']:,} of {counts['were_adversarial']:,} are still adversarial.")


def print_changes(replay: Replay[Suite], suite_file: str, other: str) -> None:
    """The first inputs whose label changed, and how to trace one. `other` is Python for the new model."""
    if (changes := replay.changes().fillna("unknown")).empty:
        return
    rows = [[str(number), *labels] for number, *labels, _ in changes.head(LISTED).itertuples()]
    print()
    title = f"Inputs whose label changed: {len(changes):,}"
    _print_table(title, [["input", "before", "after", "truth"], *rows], has_total=False)
    inputs = "inputs" if replay.original.metadata.layout.form == "array" else "rows"
    _print_lines(
        "To see where the two versions part, with `subject` made from the earlier model:",
        f"  dc.trace(subject, dc.load_suite({suite_file!r}).{inputs}[{changes.index[0]}], other={other})",
    )


def mutation_json(score: MutationScore) -> dict[str, Any]:
    missed = [{"kind": m.kind, "layer": m.layer, "fault": m.fault} for m in score.survivors]
    parts = {"kinds": records(score.by_kind()), "layers": records(score.by_layer()), "missed": missed}
    return score.summary | {"complete": score.complete} | parts


def print_mutation(score: MutationScore) -> None:
    figures = [*score.by_kind().itertuples(), ("all", len(score.mutants), score.score, score.plain)]
    rows = [[str(kind), f"{count:,}", *map(percent, shares)] for kind, count, *shares in figures]
    title = f"Faults caught by {score.inputs:,} inputs of the suite, and by {score.plain_inputs:,} plain ones"
    _print_table(title, [["fault", "mutants", "suite", "plain"], *rows])
    if survivors := score.survivors:
        print(f"The suite missed {len(survivors):,}, such as:")
        _print_lines(*(f"  {mutant}" for mutant in survivors[:LISTED]))


def _print_lines(*lines: str) -> None:
    for line in filter(None, lines):
        print(printable(line))


def _print_table(title: str, rows: Sequence[Sequence[str]], has_total: bool = True) -> None:
    """The first row holds the headings. Text keeps rich from reading a name as markup."""
    headings = [printable(heading).replace(" ", "\n") for heading in rows[0]]
    figures = (Column(heading, justify="right", no_wrap=True) for heading in headings[1:])
    names = Column(headings[0], overflow="fold")
    table = Table(names, *figures, box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 1, 0, 0))
    for row in rows[1:]:
        style = "bold" if has_total and row is rows[-1] else None
        table.add_row(*(Text(printable(cell)) for cell in row), style=style)
    console = Console()
    console.width = max(console.width, 80) if console.is_terminal else 200  # a figure is never cut short
    console.print(Text(printable(title), "bold"), soft_wrap=True)
    console.print(table)
