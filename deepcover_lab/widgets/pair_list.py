"""A way into a suite's pairs that needs no mouse."""

from collections.abc import Callable
from typing import Any

import ipywidgets as ui

from deepcover_lab.coverage.suite import Suite
from deepcover_lab.views.coverage_map import Result, outcome
from deepcover_lab.views.names import pair_name
from deepcover_lab.widgets import style
from deepcover_lab.widgets.style import sized

PAGE_OF_PAIRS = 200


class PairList(ui.VBox):
    def __init__(self, on_pick: Callable[[Result], object]) -> None:
        self._results: dict[str, list[Result]] = {}
        self.outcome = ui.Dropdown(description="Pairs that are")
        self.page = ui.Dropdown(description="Page")
        self.pair = ui.Dropdown(description="Pair")
        self.button = ui.Button(description="Open pair", icon="search")
        self.outcome.observe(self._list_pages, "value")
        self.page.observe(self._list_pairs, "value")
        self.button.on_click(lambda _: on_pick(self._chosen()[self.page.value + self.pair.index]))
        super().__init__(
            [
                style.controls(
                    sized(self.outcome, 170), sized(self.page, 130), sized(self.pair, 260), self.button
                )
            ]
        )

    def show(self, suite: Suite) -> None:
        self._results = {}
        results: list[Result] = [*suite.witnesses, *suite.not_found]
        for result in results:
            self._results.setdefault(outcome(result), []).append(result)
        _offer(
            self.outcome,
            [(f"{name} ({len(found):,})", name) for name, found in sorted(self._results.items())],
        )
        self._list_pages()
        style.set_visible(self, bool(results))

    def _chosen(self) -> list[Result]:
        return self._results.get(self.outcome.value, [])

    def _list_pages(self, _change: Any = None) -> None:
        count = len(self._chosen())
        firsts = range(0, count, PAGE_OF_PAIRS)
        _offer(self.page, [(f"{i + 1:,} to {min(i + PAGE_OF_PAIRS, count):,}", i) for i in firsts])
        self._list_pairs()

    def _list_pairs(self, _change: Any = None) -> None:
        listed = self._chosen()[self.page.value or 0 :][:PAGE_OF_PAIRS]
        _offer(self.pair, [(pair_name(result), place) for place, result in enumerate(listed)])


def _offer(dropdown: ui.Dropdown, options: list[tuple[str, Any]]) -> None:
    dropdown.options = options
    dropdown.index = 0 if options else None
