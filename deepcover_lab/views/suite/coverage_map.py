"""The map of a suite: a panel for each two adjacent layers, and a cell for each pair."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from bokeh.events import Tap
from bokeh.layouts import column, row
from bokeh.models import ColumnDataSource, CustomJSHover, FixedTicker, HoverTool, LinearColorMapper, Spacer

from deepcover_lab.coverage.suite import Suite
from deepcover_lab.results import Outcome
from deepcover_lab.views.suite.cells import COLOURS, Cells, by_layers, cells_of, state_name
from deepcover_lab.views.suite.charts import blank_figure
from deepcover_lab.views.tables import layers_name

MAX_RULED_SIDE = 70


class CoverageMap:
    """`model` is the Bokeh layout. `update` takes a later state of the same sweep."""

    def __init__(self, suite: Suite, on_pick: Callable[[Outcome], object] | None = None) -> None:
        self.panels = {cells.total[:2]: Panel(suite, cells) for cells in cells_of(suite)}
        figures: list[Any] = [panel.figure for panel in self.panels.values()]
        for panel in self.panels.values() if on_pick else ():
            panel.figure.on_event(Tap, partial(_pick, panel, on_pick))
        across = 2 if len(figures) == 4 else min(len(figures), 3)
        figures += [Spacer(sizing_mode="stretch_width") for _ in range(-len(figures) % across)]
        rows = (figures[i : i + across] for i in range(0, len(figures), across))
        self.model = column(
            [row(part, sizing_mode="stretch_width") for part in rows], sizing_mode="stretch_width"
        )

    def update(self, suite: Suite) -> None:
        results = by_layers(suite)
        for layers, panel in self.panels.items():
            before = panel.cells.codes
            panel.cells.update(results[layers])
            if (panel.cells.codes != before).any():
                panel.source.data = dict(panel.source.data, image=[panel.cells.codes])


class Panel:
    def __init__(self, suite: Suite, cells: Cells) -> None:
        self.cells = cells
        numbers = np.full((2, cells.codes.size), -1, np.int32)
        firsts = [(condition.neurons[0], decision.neurons[0]) for condition, decision in cells.pairs.values()]
        numbers[:, list(cells.pairs)] = np.reshape(firsts, (-1, 2)).T
        condition, decision = numbers.reshape(2, *cells.codes.shape)
        self.source = ColumnDataSource(
            {"image": [cells.codes], "condition": [condition], "decision": [decision]}
        )
        self.figure = self._draw()
        self.figure.add_tools(_hover(suite))

    def at(self, x: float, y: float) -> Outcome | None:
        """Cell (row, column) is centred on x = column, y = row."""
        (rows, columns), down, across = self.cells.codes.shape, math.floor(y + 0.5), math.floor(x + 0.5)
        return self.cells.at(down * columns + across) if 0 <= down < rows and 0 <= across < columns else None

    def _draw(self) -> Any:
        (down, across), is_grid = self.cells.codes.shape, self.cells.is_grid
        is_ruled = max(down, across) <= MAX_RULED_SIDE
        plot = blank_figure(
            layers_name(*self.cells.total[:2]),
            "condition" if is_grid else self.cells.caption,
            "decision" if is_grid else "",
            x_range=(-0.5, across - 0.5),
            y_range=(down - 0.5, -0.5),
            tools="" if is_ruled else "box_zoom,reset",
            name="coverage-map",
        )
        colours = LinearColorMapper(palette=list(COLOURS.values()), low=-0.5, high=len(COLOURS) - 0.5)
        plot.image("image", x=-0.5, y=-0.5, dw=across, dh=down, source=self.source, color_mapper=colours)
        for axis in plot.axis:
            axis.ticker.min_interval, axis.axis_line_color = 1, None
            if not is_grid:
                axis.update(major_tick_line_color=None, major_label_text_font_size="0px")
        for grid, count in ((plot.xgrid[0], across), (plot.ygrid[0], down)):
            grid.update(visible=is_ruled, level="annotation", grid_line_alpha=0.6)
            grid.ticker = FixedTicker(ticks=[edge - 0.5 for edge in range(count + 1)])
        return plot


def _hover(suite: Suite) -> HoverTool:
    number = CustomJSHover(code="return value < 0 ? '–' : `${value}`")
    name = CustomJSHover(
        args={"names": [state_name(suite, name) for name in COLOURS]}, code="return names[value]"
    )
    prefix = "" if suite.options.get("features") is None else " from"
    tips = [(f"condition{prefix}", "@condition{custom}"), (f"decision{prefix}", "@decision{custom}")]
    return HoverTool(
        tooltips=[*tips[suite.criterion.whole_layer :], ("result", "@image{custom}")],
        formatters={"@condition": number, "@decision": number, "@image": name},
        visible=False,
    )


def _pick(panel: Panel, on_pick: Any, event: Any) -> None:
    if (result := panel.at(event.x, event.y)) is not None:
        on_pick(result)
