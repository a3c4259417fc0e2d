"""A way into a suite's pairs that needs no mouse."""

from collections.abc import Callable
from typing import Any

from deepcover_lab.coverage.suite import Suite
from deepcover_lab.results import Outcome
from deepcover_lab.views.names import pair_name
from deepcover_lab.views.suite.cells import COLOURS, Cells, state_name
from deepcover_lab.widgets.kit.form import Field, Form
from deepcover_lab.widgets.kit.panel import Panel

PAGE = 200


class PairList(Form):
    def __init__(self, panel: Panel, on_pick: Callable[[Outcome], object]) -> None:
        super().__init__(panel, self._turn_to)
        self._kind, self._pair = "", 0
        self.button = panel.button("Open pair", lambda: on_pick(self._outcome(self._pair)), icon="search")

    def fill(self, suite: Suite, panels: list[Cells]) -> None:
        self._results: dict[str, list[tuple[Cells, int]]] = {}
        names = [state_name(suite, name) for name in COLOURS]
        for cells in panels:
            codes = cells.codes.ravel().tolist()
            for place in cells.pairs:
                self._results.setdefault(names[codes[place]], []).append((cells, place))
        if self._results:
            self._turn_to(min(self._results))

    def _outcome(self, number: int) -> Any:
        cells, place = self._results[self._kind][number]
        return cells.at(place)

    def _turn_to(self, kind: str = "", page: int = 0, pair: int = 0) -> None:
        self._kind, self._pair = kind or self._kind, page or pair
        results, first = self._results[self._kind], self._pair // PAGE * PAGE
        kinds = [(f"{name} ({len(found):,})", name) for name, found in sorted(self._results.items())]
        pages = [(f"{i + 1:,} to {min(i + PAGE, len(results)):,}", i) for i in range(0, len(results), PAGE)]
        pairs = [(pair_name(self._outcome(i)), i) for i in range(first, min(first + PAGE, len(results)))]
        self.show(
            {
                "kind": Field("Pairs that are", self._kind, 170, options=kinds),
                "page": Field("Page", first, 130, options=pages),
                "pair": Field("Pair", self._pair, 260, options=pairs),
            }
        )
