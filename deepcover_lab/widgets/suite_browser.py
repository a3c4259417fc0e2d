"""Two ways into a suite's pairs that need no mouse: a list, and a gallery of adversarial inputs."""

from collections.abc import Callable
from typing import Any

import ipywidgets as ui

from deepcover_lab.coverage.suite import Suite
from deepcover_lab.views import cards
from deepcover_lab.views.coverage_map import Result, outcome
from deepcover_lab.widgets import style
from deepcover_lab.widgets.sweep_controls import sized

PAGE_OF_PAIRS, PAGE_OF_CARDS = 200, 12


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
        _offer(self.pair, [(cards.pair_name(result), place) for place, result in enumerate(listed)])


class Gallery(ui.VBox):
    def __init__(self, on_pick: Callable[[Result], object]) -> None:
        self._first, self._heading = 0, ui.HTML().add_class("dc-sweep-status")
        self._earlier, self._later = (ui.Button(description=name) for name in ("Previous", "Next"))
        self._earlier.on_click(lambda _: self._turn_to(self._first - PAGE_OF_CARDS))
        self._later.on_click(lambda _: self._turn_to(self._first + PAGE_OF_CARDS))
        self._cards = []
        for place in range(PAGE_OF_CARDS):
            button = ui.Button(description="Open", tooltip=f"Open adversarial input {place + 1} of this page")
            button.on_click(lambda _, place=place: on_pick(self._witnesses[self._first + place]))
            self._cards.append(ui.VBox([ui.HTML(), button]).add_class("dc-sweep-card"))
        grid = ui.GridBox(
            self._cards, layout={"grid_template_columns": "repeat(auto-fill, minmax(190px, 1fr))"}
        )
        super().__init__([style.controls(self._heading, self._earlier, self._later), grid])

    def show(self, suite: Suite) -> None:
        self._about, self._witnesses = suite.about, cards.adversarial_examples(suite)
        style.set_visible(self, suite.adversarial_share is not None)
        self._turn_to(0)

    def _turn_to(self, first: int) -> None:
        count, shown = len(self._witnesses), self._witnesses[first : first + PAGE_OF_CARDS]
        self._first = first
        note = f"{first + 1:,} to {first + len(shown):,} of {count:,}"
        note = note if shown else "None turned up. The goal “adversarial” searches for them."
        self._heading.value = (
            f"{cards.STYLE}<h4 class='dc-heading'>Adversarial inputs <small>{note}</small></h4>"
        )
        self._earlier.disabled, self._later.disabled = first == 0, first + PAGE_OF_CARDS >= count
        for place, card in enumerate(self._cards):
            style.set_visible(card, place < len(shown))
            card.children[0].value = cards.card_html(shown[place], self._about) if place < len(shown) else ""


def _offer(dropdown: ui.Dropdown, options: list[tuple[str, Any]]) -> None:
    dropdown.options = options
    dropdown.index = 0 if options else None
