"""What the tutorials show besides the lab: MC/DC as a table to click, and how the criteria relate."""

from itertools import combinations, product
from pathlib import Path
from typing import Any

import ipywidgets as widgets

from deepcover_lab.widgets.kit import style
from deepcover_lab.widgets.kit.panel import Panel

CONDITIONS = ("kettle", "cup", "coffee")
TRUTH = {True: '<div class="dc-plus">yes</div>', False: '<div class="dc-minus">no</div>'}
ROWS = list(product((True, False), repeat=len(CONDITIONS)))


class CoffeeTable(Panel):
    """The rows of `kettle and cup and coffee`. `tests` holds a checkbox for each."""

    def __init__(self) -> None:
        self.tests = [widgets.Checkbox(description=f"row {n + 1}", indent=False) for n in range(len(ROWS))]
        self.verdict = widgets.HTML()
        cells: list[widgets.Widget] = [
            widgets.HTML(f"<b>{name}</b>") for name in ("test it?", *CONDITIONS, "a drink?")
        ]
        for test, row in zip(self.tests, ROWS):
            test.observe(self._judge, "value")
            cells += [test, *(widgets.HTML(TRUTH[value]) for value in (*row, all(row)))]
        table = style.card("kettle and cup and coffee", widgets.GridBox(cells).add_class("dc-truth"))
        shown = style.card("What your tests show", self.verdict)
        super().__init__()
        self.fill(style.row(table, shown))
        self._judge()

    @property
    def covered(self) -> dict[str, tuple[int, int]]:
        """For each covered condition, the numbers of the two rows that cover it."""
        chosen = [n for n, test in enumerate(self.tests) if test.value]
        covered = {}
        for a, b in combinations(chosen, 2):
            changed = [name for name, one, other in zip(CONDITIONS, ROWS[a], ROWS[b]) if one != other]
            if len(changed) == 1 and all(ROWS[a]) != all(ROWS[b]):
                covered[changed[0]] = a + 1, b + 1
        return covered

    def _judge(self, _change: Any = None) -> None:
        covered, count = self.covered, sum(test.value for test in self.tests)
        lines = [_line_html(name, covered.get(name)) for name in CONDITIONS]
        total = f"{len(covered)} of {len(CONDITIONS)} conditions covered, with {count} of {len(ROWS)} rows."
        if len(covered) == len(CONDITIONS):
            total += " Can you do it with fewer?" if count > len(CONDITIONS) + 1 else " No fewer will do."
        self.verdict.value = f'{"".join(lines)}<div class="dc-message" role="status">{total}</div>'


def coffee_table() -> CoffeeTable:
    """MC/DC on three conditions: tick rows, and see which conditions they cover."""
    return CoffeeTable()


def criteria_diagram() -> widgets.HTML:
    """Which criteria imply which."""
    return widgets.HTML(Path(__file__).with_name("relations.svg").read_text(encoding="utf-8"))


def _line_html(name: str, rows: tuple[int, int] | None) -> str:
    if rows is None:
        return (
            f'<p><span class="dc-cross">✗</span> <b>{name}</b>: no two of your rows show that it matters.</p>'
        )
    return (
        f'<p><span class="dc-tick">✓</span> <b>{name}</b>: rows {rows[0]} and {rows[1]} differ in it alone, '
        "and the decision changes.</p>"
    )
