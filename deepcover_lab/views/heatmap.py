"""Layers' values as heatmaps: a row for each layer, a panel for each set of values."""

import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from bokeh.events import SelectionGeometry, Tap
from bokeh.models import (
    BoxSelectTool,
    CustomJSHover,
    HoverTool,
    Image,
    Line,
    LinearColorMapper,
    Quad,
    Scatter,
)

from deepcover_lab.criteria.changes import flips
from deepcover_lab.network.arrays import Array
from deepcover_lab.views import palette
from deepcover_lab.views.canvas import EDGES, add_text, canvas, fill, resize, source
from deepcover_lab.views.mosaic import Mosaic, Window
from deepcover_lab.views.shades import FIRST_POSITIVE, PALETTE, QUIET, Panel

WIDTH, GUTTER, MARGIN = 1000, 22, 4
TITLE, CAPTION, LARGEST_CELL, TALLEST = 18, 22, 16, 190
MOST_DOTS, MOST_MARKS = 300, 1500
DESCRIBE = Path(__file__).with_suffix(".js").read_text(encoding="utf-8")


class Row(NamedTuple):
    mosaic: Mosaic
    panels: Sequence[Panel]
    caption: str = ""


class Mark(NamedTuple):
    """One of the full width is the user's choice, which the arrow keys move and the zoom follows."""

    layer: str
    neurons: Any
    colour: str
    width: float = 3

    @property
    def is_choice(self) -> bool:
        return self.width >= 3 and len(self.neurons) > 0


def flipped(u1: Array, u2: Array) -> Panel:
    """Only the neurons that change sign, in the colour of their new sign."""
    return Panel(u2 - u1, "change of u", only=flips(u1, u2), signs=u2)


class Heatmap:
    """`figure` fills its parent's width. A click or a drag calls `on_pick(layer, neurons, shift_is_down)`."""

    def __init__(
        self,
        titles: Sequence[str],
        on_pick: Callable[[str, list[int], bool], object],
        width: int = WIDTH,
        tallest: int = TALLEST,
    ) -> None:
        self._titles, self._on_pick, self._width, self._tallest = titles, on_pick, width, tallest
        self._lock = threading.RLock()  # pictures come on a worker's thread, and keys on the kernel's
        self._rows: Sequence[Row] = []
        self._marked: Sequence[Mark] = []
        self._windows: list[Window] = []
        self._zoom = 1.0
        self._cursor = "", 0  # the layer and the neuron that the arrow keys start from
        self.figure = plot = canvas(width, width / 4, "heatmap")
        self._images = source("image", "value", "x", "y", "dw", "dh", name="images")
        self._panels = source(
            "name", "numbers", "left", "top", "cell", "shape", "channels_first", "meaning", name="panels"
        )
        self._rules = source("x", "y")
        self._dots = source("x", "y", "colour")
        self._marks = source("top", "bottom", "left", "right", "colour", "width", name="marks")

        colours = LinearColorMapper(palette=PALETTE, low=-0.5, high=len(PALETTE) - 0.5)
        image = Image(image="image", x="x", y="y", dw="dw", dh="dh", color_mapper=colours)
        cells = plot.add_glyph(self._images, image)
        rule = Line(x="x", y="y", line_color="white", line_width=2, tags=["paper"])
        plot.add_glyph(self._rules, rule)
        plot.add_glyph(self._dots, Scatter(x="x", y="y", size=6, fill_color="colour", line_color=None))
        plot.add_glyph(self._marks, Quad(**EDGES, fill_color=None, line_color="colour", line_width="width"))
        self._headings = add_text(plot, 13, text_font_style="bold")
        self._captions = add_text(plot)

        describe = CustomJSHover(args={"panels": self._panels, "images": self._images}, code=DESCRIBE)
        tooltips = [("neuron", "@image{custom}")]  # not @value: for a NaN, Bokeh would skip the formatter
        plot.add_tools(HoverTool(renderers=[cells], tooltips=tooltips, formatters={"@image": describe}))
        plot.add_tools(drag := BoxSelectTool(renderers=[]))
        plot.toolbar.active_drag = drag
        plot.on_event(Tap, self._click)
        plot.on_event(SelectionGeometry, self._drag)

    def show(self, rows: Sequence[Row]) -> None:
        """Keep the same Mosaic objects from call to call, and only the values travel."""
        with self._lock:
            self._rows = rows
            self._arrange()
            self._paint()

    def name_panels(self, titles: Sequence[str]) -> None:
        self._titles = titles
        fill(self._headings, [(w.left, 10, title, "left") for w, title in zip(self._windows, titles)])

    def mark(self, marks: Sequence[Mark]) -> None:
        """Outline these neurons in every panel of their layer, in place of earlier marks."""
        with self._lock:
            self._marked, (layer, neuron) = marks, self._cursor
            choices = sorted((m for m in marks if m.is_choice), key=lambda mark: mark.layer != layer)
            if choices and (choices[0].layer != layer or neuron not in choices[0].neurons):
                self._cursor = choices[0].layer, int(choices[0].neurons[0])
            if self._arrange():
                self._paint()
            outlines = []
            for layer, neurons, colour, width in marks:
                windows = self._windows_of(layer)
                blocks = windows[0].mosaic.blocks(np.asarray(neurons, int)) if windows else []
                for window in windows:
                    room = np.array([-1, 1, -1, 1]) * max(0, (7 - window.cell) / 2) * (width > 2)
                    boxes = (window.boxes(blocks)[:MOST_MARKS] + room).tolist()
                    outlines += [(*box, colour, width) for box in boxes]
            fill(self._marks, outlines)

    def zoom_by(self, factor: float) -> None:
        """Enlarge the layers that hold a choice, around it."""
        with self._lock:
            if factor < 1 or any(w.cell < LARGEST_CELL for w in self._windows if self._chosen_in(w.mosaic)):
                self._zoom = max(1, self._zoom * factor)
                self.mark(self._marked)

    def move(self, down: int, across: int, adds: bool = False) -> None:
        """Pick the neuron beside the last one. Its outline moves at once, since the answer may take a while."""
        with self._lock:
            layer, neuron = self._cursor
            windows = self._windows_of(layer)
            if not windows or (new := windows[0].mosaic.beside(neuron, down, across)) is None:
                return
            self._cursor = layer, new
            self.mark(
                [
                    m._replace(neurons=[*m.neurons, new] if adds else [new])
                    if m.is_choice and m.layer == layer
                    else m
                    for m in self._marked
                ]
            )
        self._on_pick(layer, [new], adds)

    def _windows_of(self, layer: str) -> list[Window]:
        return [window for window in self._windows if window.mosaic.layer.name == layer]

    def _chosen_in(self, mosaic: Mosaic) -> list[int]:
        """The neuron of that layer to keep in view, if any."""
        chosen = [self._cursor, *((m.layer, int(m.neurons[0])) for m in self._marked if m.is_choice)]
        return [neuron for layer, neuron in chosen if layer == mosaic.layer.name][:1]

    def _window(self, mosaic: Mosaic, room: float, largest: float) -> Window:
        """A zoomed window stays put while it shows the choice, so that no cell moves from under the pointer."""
        height, width = mosaic.shape
        whole = Window(
            mosaic, range(height), range(width), min(room / width, self._tallest / height, largest)
        )
        if self._zoom == 1 or not (chosen := self._chosen_in(mosaic)):
            return whole
        cell = min(whole.cell * self._zoom, largest)
        for old in self._windows:
            if (old.mosaic, old.cell) == (mosaic, cell):
                return old.around(*chosen)
        rows, columns = max(1, round(height * whole.cell / cell)), min(width, int(room / cell + 1e-6))
        return Window(mosaic, range(rows), range(columns), cell).centred_on(*chosen)

    def _arrange(self) -> bool:
        """Whether anything has moved."""
        count, rows = len(self._titles), self._rows
        room = (self._width - 2 * MARGIN - GUTTER * (count - 1)) / count
        largest = LARGEST_CELL * (2 if all(row.mosaic.layer.size < 10 for row in rows) else 1)
        windows, bottom = [], float(TITLE * any(self._titles))
        for row in rows:
            window, top = (
                self._window(row.mosaic, room, largest),
                bottom + (CAPTION if row.caption else MARGIN),
            )
            windows += [window._replace(left=MARGIN + i * (room + GUTTER), top=top) for i in range(count)]
            bottom = top + len(window.rows) * window.cell
        if windows == self._windows:
            return False
        self._windows = windows
        fill(self._rules, [point for window in windows if window.cell >= 8 for point in _rules(window)])
        self.name_panels(self._titles)
        layers = [(w.mosaic.layer, w.numbers.copy(), (w.left, w.top, w.cell)) for w in windows]
        fill(self._panels, [(a.name, n, *at, list(a.shape), a.channels_first, "") for a, n, at in layers])
        resize(self.figure, self._width, round(bottom + MARGIN), round(0.75 * bottom))
        return True

    def _paint(self) -> None:
        panels = [panel for row in self._rows for panel in row.panels]
        if (meanings := [panel.meaning for panel in panels]) != self._panels.data["meaning"]:
            self._panels.data = dict(self._panels.data, meaning=meanings)
        images: list[tuple] = []
        dots: list[tuple] = []
        for window, panel in zip(self._windows, panels, strict=True):
            shades, (*_, cell, left, top) = window.crop(panel.shades(window.mosaic)).copy(), window
            values = panel.values[window.numbers].astype(np.float32)
            images.append((shades, values, left, top, len(window.columns) * cell, len(window.rows) * cell))
            down, across = np.nonzero(shades > QUIET)
            if panel.only is not None and cell < 6 and len(down) <= MOST_DOTS:  # too small and few to spot
                colours = np.where(shades[down, across] >= FIRST_POSITIVE, palette.POSITIVE, palette.NEGATIVE)
                dots += zip(left + (across + 0.5) * cell, top + (down + 0.5) * cell, colours.tolist())
        fill(self._images, images)
        fill(self._dots, dots)
        tops = (window.top for window in self._windows[:: len(self._titles)])
        fill(self._captions, [(MARGIN, top - 10, row.caption, "left") for top, row in zip(tops, self._rows)])

    def _click(self, event: Any) -> None:
        for window in self._windows:
            if len(neurons := window.under(event.x, event.y, event.x, event.y)):
                self._pick(window, neurons[:1], (event.modifiers or {}).get("shift", False))

    def _drag(self, event: Any) -> None:
        if event.final:
            corners = [event.geometry[name] for name in ("x0", "y0", "x1", "y1")]
            picks = [(window, window.under(*corners)) for window in self._windows]
            window, neurons = max(picks, key=lambda pick: len(pick[1]))
            if len(neurons):
                self._pick(window, neurons, False)

    def _pick(self, window: Window, neurons: Array, adds: bool) -> None:
        self._cursor = window.mosaic.layer.name, int(neurons[0])
        self._on_pick(window.mosaic.layer.name, neurons.tolist(), adds)


def _rules(window: Window) -> Iterator[tuple[float, float]]:
    """The lines between the cells, as one line with gaps, which is much quicker to paint."""
    _, rows, columns, cell, left, top = window
    right, bottom = left + len(columns) * cell, top + len(rows) * cell
    for x in (left + i * cell for i in range(1, len(columns))):
        yield from ((x, top), (x, bottom), (np.nan, np.nan))
    for y in (top + i * cell for i in range(1, len(rows))):
        yield from ((left, y), (right, y), (np.nan, np.nan))
