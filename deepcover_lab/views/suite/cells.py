"""A cell for each chosen pair of two layers, and its state. The lab's map and the report's both draw these."""

import math
from collections import defaultdict
from collections.abc import Iterable
from itertools import product

import numpy as np

from deepcover_lab.coverage.metadata import Total
from deepcover_lab.coverage.suite import Suite
from deepcover_lab.criteria.features import Feature
from deepcover_lab.network.arrays import Array
from deepcover_lab.results import NotFound, Obstacle, Outcome, Uncoverable
from deepcover_lab.search.task import Named
from deepcover_lab.views import palette
from deepcover_lab.views.style import swatch

OPEN = {"no result": "#8A8F9848", "not found": "#6B7078"}
COVERED = {
    "decisive": palette.CONDITION,
    "not decisive": "#8EC3EB",
    "sensitive": palette.SENSITIVE,
    "label changes": palette.POSITIVE,
    "adversarial": palette.ALERT,
}
COLOURS = {"not chosen": "#00000000", **OPEN, "uncoverable": palette.UNCOVERABLE, **COVERED}
CODES = {name: code for code, name in enumerate(COLOURS)}
MAX_SIDE = 256  # neurons; a longer side would leave cells too thin to click
MIN_FILL = 0.05  # of the condition by decision grid
MAX_EMPTY_TILES = MAX_SIDE**2  # of a measured suite, which may have billions of pairs


def state(result: Outcome) -> str:
    """Two of the user's own inputs may well differ in label, so only a generated one shows as adversarial."""
    if isinstance(result, NotFound):
        return "uncoverable" if isinstance(result, Uncoverable) else "not found"
    if result.adversarial and result.method != "given":
        return "adversarial" if result.is_error else "label changes"
    return "sensitive" if result.sensitive else "decisive" if result.decisive else "not decisive"


def state_name(suite: Suite, name: str) -> str:
    return {"no result": "not tried yet" if suite.kind == "generate" or suite.pending else "not covered"}.get(
        name, name
    )


def legend_html(suite: Suite, hint: str = "") -> str:
    """The totals, each with the colours that make it up."""
    seen = {state(result) for result in suite.outcomes}
    unsettled = suite.total - suite.covered - len(suite.uncoverable)
    seen |= {"no result"} if unsettled > len(suite.not_found) else set()

    def swatches(names: Iterable[str]) -> str:
        return "".join(swatch(COLOURS[name], state_name(suite, name)) + " " for name in names if name in seen)

    proven = swatch(COLOURS["uncoverable"], "proven") * bool(suite.uncoverable)
    groups = [f"<b>{suite.covered:,} covered</b> {swatches(COVERED)}"]
    groups += [f"<b>{len(suite.uncoverable):,} uncoverable</b> {proven}"] * (suite.kind == "generate")
    groups += [f"<b>{unsettled:,} open</b> {swatches(OPEN)}"]
    if suite.options.get("sample") or suite.options.get("top_k"):
        groups.append(swatch(COLOURS["not chosen"], "not chosen"))
    groups += [f"<small>{hint}</small>"] * bool(hint)
    return f"<div class='dc-totals'>{''.join(f'<span>{group}</span>' for group in groups)}</div>"


def by_layers(suite: Suite) -> dict[tuple[str, str], list[Outcome]]:
    results = defaultdict(list)
    for result in suite.outcomes:
        results[result.condition.layer, result.decision.layer].append(result)
    return results


class Cells:
    """A grid of conditions by decisions. Where that would be too fine or too empty, tiles in reading order.

    `pairs` and `results` go by a cell's place in the flat `codes`, which is (rows, columns).
    """

    def __init__(self, suite: Suite, total: Total, results: list[Outcome]) -> None:
        self._criterion, self.total = suite.criterion, total
        across, down = (math.prod(suite.metadata.layers[name]) for name in total[:2])
        chosen = suite.chosen(*total[:2], None if suite.kind == "generate" else MAX_EMPTY_TILES)
        fits = not suite.criterion.whole_layer and suite.options.get("features") is None
        fits &= max(across, down) <= MAX_SIDE and total.pairs >= MIN_FILL * across * down
        if fits and len(chosen) < total.pairs == across * down:  # an older file, without its model
            numbers = product(range(across), range(down))
            chosen = [(Feature(total.source, (c,)), Feature(total.target, (d,))) for c, d in numbers]
        self.is_grid = fits and len(chosen) == total.pairs
        if self.is_grid:
            self.pairs = {pair[1].neurons[0] * across + pair[0].neurons[0]: pair for pair in chosen}
            places = list(self.pairs)
        else:
            every = [*chosen, *((result.condition, result.decision) for result in results)]
            self.pairs = dict(enumerate({self._key(*pair): pair for pair in every}.values()))
            places = list(range(max(len(self.pairs), min(total.pairs, MAX_EMPTY_TILES))))
            across = max(1, math.ceil(math.sqrt(1.6 * len(places))))
            down = max(1, math.ceil(len(places) / across))
        self._places = {self._key(*pair): place for place, pair in self.pairs.items()}
        self._empty = np.full((down, across), CODES["not chosen"], np.uint8)
        self._empty.flat[places] = CODES["no result"]
        self.update(results)

    @property
    def caption(self) -> str:
        """Of tiles."""
        drawn, pairs = np.count_nonzero(self._empty), self.total.pairs
        return "one tile for each pair" + f" ({pairs - drawn:,} open ones are not drawn)" * int(drawn < pairs)

    def update(self, results: list[Outcome]) -> None:
        self.results = {self._places[self._key(r.condition, r.decision)]: r for r in results}
        self.codes: Array = self._empty.copy()
        self.codes.flat[list(self.results)] = [CODES[state(result)] for result in self.results.values()]

    def at(self, place: int) -> Outcome | None:
        if place in self.results or place not in self.pairs:
            return self.results.get(place)
        return NotFound(self._criterion, *self.pairs[place], Obstacle.UNTRIED)

    def without_result(self) -> list[Named]:
        return [pair for place, pair in self.pairs.items() if place not in self.results]

    def _key(self, condition: Feature, decision: Feature) -> tuple:
        """A whole layer is slow to hash."""
        return () if self._criterion.whole_layer else condition.neurons, decision.neurons


def cells_of(suite: Suite) -> list[Cells]:
    results = by_layers(suite)
    return [Cells(suite, total, results[total[:2]]) for total in suite.totals]
