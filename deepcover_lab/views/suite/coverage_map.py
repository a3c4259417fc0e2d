"""The map of a suite: a panel for each two adjacent layers, and a cell for each pair."""

import math
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from bokeh.events import DoubleTap, Tap
from bokeh.layouts import column, row
from bokeh.models import ColumnDataSource, CustomJSHover, FixedTicker, HoverTool, LinearColorMapper, Spacer

from deepcover_lab.coverage.metadata import Total
from deepcover_lab.coverage.suite import Suite
from deepcover_lab.criteria.features import Feature
from deepcover_lab.results import NotFound, Obstacle, Outcome
from deepcover_lab.views import palette
from deepcover_lab.views.style import swatch
from deepcover_lab.views.suite.charts import blank_figure
from deepcover_lab.views.tables import layers_name

OUTCOMES = {
    "not chosen": "#00000000",
    "no result": "#8A8F9838",
    "not found": "#6B7078",
    "covered": "#8EC3EB",
    "decisive": palette.CONDITION,
    "adversarial": palette.ALERT,
}
CODES = {name: code for code, name in enumerate(OUTCOMES)}
MAX_SIDE = 256  # neurons; a longer side would leave cells too thin to click
MIN_FILL = 0.05  # of the condition by decision grid
MAX_EMPTY_TILES = 20_000
MAX_RULED_SIDE = 70


def outcome(result: Outcome) -> str:
    """Two of the user's own inputs may well differ in label, so only a generated one shows as adversarial."""
    if isinstance(result, NotFound):
        return "not found"
    if result.adversarial and result.method != "given":
        return "adversarial"
    return "decisive" if result.decisive else "covered"


def legend_html(suite: Suite) -> str:
    """The colours that this suite's map can hold."""
    names = ["covered", "decisive", *["adversarial", "not found"] * (suite.kind == "generate"), "no result"]
    names += ["not chosen"] * bool(suite.options.get("sample") or suite.options.get("top_k"))
    return " ".join(swatch(OUTCOMES[name], _shown_name(suite, name)) for name in names)


class CoverageMap:
    """`model` is the Bokeh layout. `update` takes a later state of the same sweep."""

    def __init__(self, suite: Suite, on_pick: Callable[[Outcome], object] | None = None) -> None:
        self.panels = {total[:2]: Panel(suite, total) for total in suite.totals}
        figures: list[Any] = [panel.figure for panel in self.panels.values()]
        for panel, event in product(self.panels.values(), (Tap, DoubleTap) if on_pick else ()):
            panel.figure.on_event(event, partial(_pick, panel, on_pick))
        across = 2 if len(figures) == 4 else min(len(figures), 3)
        figures += [Spacer(sizing_mode="stretch_width") for _ in range(-len(figures) % across)]
        rows = [
            row(figures[i : i + across], sizing_mode="stretch_width") for i in range(0, len(figures), across)
        ]
        self.model = column(*rows, sizing_mode="stretch_width")
        self.update(suite)

    def update(self, suite: Suite) -> None:
        results: dict[tuple[str, str], list[Outcome]] = defaultdict(list)
        everything: list[Outcome] = [*suite.witnesses, *suite.not_found]
        for result in everything:
            results[result.condition.layer, result.decision.layer].append(result)
        for layers, panel in self.panels.items():
            panel.update(results[layers])


class Panel:
    """A grid of conditions by decisions. Where that would be too fine or too empty, tiles in reading order."""

    def __init__(self, suite: Suite, total: Total) -> None:
        self._suite, self._total = suite, total
        conditions, decisions = (math.prod(suite.metadata.layers[name]) for name in total[:2])
        self.is_grid = (
            not suite.criterion.whole_layer
            and suite.options.get("features") is None
            and max(conditions, decisions) <= MAX_SIDE
            and total.pairs >= MIN_FILL * conditions * decisions
        )
        if self.is_grid:
            self._empty = np.full((decisions, conditions), total.pairs == conditions * decisions, np.uint8)
            labels = "condition", "decision"
        else:
            most = total.pairs if suite.kind == "generate" else suite.covered + MAX_EMPTY_TILES
            tiles = min(total.pairs, most)
            across = max(1, math.ceil(math.sqrt(1.6 * tiles)))
            down = max(1, math.ceil(tiles / across))
            self._empty = (np.arange(down * across) < tiles).astype(np.uint8).reshape(down, across)
            some = f" ({tiles:,} of {total.pairs:,})" * (tiles < total.pairs)
            labels = f"a tile a pair, by condition{some}", ""
        self._cells: dict[int, Outcome] = {}
        self.source = ColumnDataSource(self._data())
        self.figure = self._draw(*labels)

    def update(self, results: list[Outcome]) -> None:
        if len(results) == len(self._cells):
            return
        if self.is_grid:
            across = self._empty.shape[1]
            self._cells = {r.decision.neurons[0] * across + r.condition.neurons[0]: r for r in results}
        else:
            self._cells = dict(
                enumerate(sorted(results, key=lambda r: (r.condition.neurons[0], r.decision.neurons)))
            )
        self.source.data = self._data()

    def at(self, x: float, y: float) -> Outcome | None:
        """Cell (row, column) is centred on x = column, y = row."""
        down, across = math.floor(y + 0.5), math.floor(x + 0.5)
        if not (0 <= down < self._empty.shape[0] and 0 <= across < self._empty.shape[1]):
            return None
        result = self._cells.get(down * self._empty.shape[1] + across)
        if result is None and self.is_grid and self._empty[down, across]:
            pair = Feature(self._total.source, (across,)), Feature(self._total.target, (down,))
            return NotFound(self._suite.criterion, *pair, Obstacle.UNTRIED)
        return result

    def _data(self) -> dict[str, Any]:
        image, places, results = self._empty.copy(), list(self._cells), self._cells.values()
        image.flat[places] = [CODES[outcome(result)] for result in results]
        if self.is_grid:
            decision, condition = np.indices(image.shape, np.int32)
        else:
            decision, condition = np.full((2, *image.shape), -1, np.int32)
            condition.flat[places] = [result.condition.neurons[0] for result in results]
            decision.flat[places] = [result.decision.neurons[0] for result in results]
        return {"image": [image], "condition": [condition], "decision": [decision]}

    def _draw(self, x_label: str, y_label: str) -> Any:
        down, across = self._empty.shape
        plot = blank_figure(
            layers_name(*self._total[:2]),
            x_label,
            y_label,
            x_range=(-0.5, across - 0.5),
            y_range=(down - 0.5, -0.5),
            tools="box_zoom,reset" if max(down, across) > MAX_RULED_SIDE else "",
            name="coverage-map",
        )
        colours = LinearColorMapper(palette=list(OUTCOMES.values()), low=-0.5, high=len(OUTCOMES) - 0.5)
        plot.image("image", x=-0.5, y=-0.5, dw=across, dh=down, source=self.source, color_mapper=colours)
        plot.add_tools(self._hover())
        for axis in plot.axis:
            axis.ticker.min_interval, axis.axis_line_color = 1, None
            if not self.is_grid:
                axis.update(major_tick_line_color=None, major_label_text_font_size="0px")
        for grid, count in ((plot.xgrid[0], across), (plot.ygrid[0], down)):
            grid.update(visible=max(down, across) <= MAX_RULED_SIDE, level="annotation", grid_line_alpha=0.6)
            grid.ticker = FixedTicker(ticks=[edge - 0.5 for edge in range(count + 1)])
        return plot

    def _hover(self) -> HoverTool:
        names = [_shown_name(self._suite, name) for name in OUTCOMES]
        number = CustomJSHover(code="return value < 0 ? '–' : `${value}`")
        prefix = "" if self._suite.options.get("features") is None else " from"
        tips = [(f"condition{prefix}", "@condition{custom}"), (f"decision{prefix}", "@decision{custom}")]
        return HoverTool(
            tooltips=[*tips[self._suite.criterion.whole_layer :], ("result", "@image{custom}")],
            formatters={
                "@condition": number,
                "@decision": number,
                "@image": CustomJSHover(args={"names": names}, code="return names[value]"),
            },
            visible=False,
        )


def _shown_name(suite: Suite, name: str) -> str:
    return {"no result": "not tried yet" if suite.kind == "generate" else "not covered"}.get(name, name)


def _pick(panel: Panel, on_pick: Any, event: Any) -> None:
    if (result := panel.at(event.x, event.y)) is not None:
        on_pick(result)
