"""Layers' values as heatmaps: a row for each layer, a panel for each set of values."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from bokeh.events import DoubleTap, SelectionGeometry, Tap
from bokeh.models import (
    BoxSelectTool,
    CustomJSHover,
    HoverTool,
    Image,
    LinearColorMapper,
    Quad,
    Scatter,
    Segment,
)

from deepcover_lab.criteria.changes import flips
from deepcover_lab.network.arrays import Array
from deepcover_lab.views import palette
from deepcover_lab.views.canvas import EDGES, add_text, canvas, fill, resize, source
from deepcover_lab.views.mosaic import Mosaic

WIDTH, GUTTER, MARGIN = 1000, 22, 4
TITLE, CAPTION, LARGEST_CELL, TALLEST = 22, 24, 16, 190
MOST_DOTS, MOST_MARKS = 300, 1500
SHADES = 32
GAP, QUIET, FIRST_NEGATIVE, FIRST_POSITIVE = 0, 1, 2, 2 + SHADES
PALETTE = ["#00000000", f"{palette.MUTED}2e"] + [
    f"{colour}{round(alpha):02x}"
    for colour in (palette.NEGATIVE, palette.POSITIVE)
    for alpha in np.linspace(85, 255, SHADES)
]
DESCRIBE = """
const {name, numbers, left, top, cell, shape, channels_first, meaning} = panels.data
const i = special_vars.index, [rows, columns] = numbers[i].shape
const [row, column] = [special_vars.y - top[i], special_vars.x - left[i]].map(d => Math.floor(d / cell[i]))
const neuron = numbers[i][row * columns + column]
if (!(neuron >= 0)) return name[i]
let rest = neuron
const place = [...shape[i]].reverse().map(side => [rest % side, (rest = Math.floor(rest / side))][0]).reverse()
if (channels_first[i]) place.push(place.shift())
const axes = ["row", "column", "channel"].slice(-place.length)
const where = place.length > 1 ? ` (${place.map((at, k) => `${axes[k] ?? ""} ${at}`).join(", ")})` : ""
return `${name[i]}[${neuron}]${where}: ${meaning[i]} = ${Number(value.toPrecision(4))}`
"""


class Panel(NamedTuple):
    """A value for each neuron. Orange from zero up and blue below, at full strength from `scale`.

    With `only`, a mask, just those are coloured, by the sign of `signs`.
    """

    values: Array
    meaning: str
    scale: float | None = None
    only: Array | None = None
    signs: Array | None = None


class Row(NamedTuple):
    mosaic: Mosaic
    panels: Sequence[Panel]
    caption: str = ""


class Mark(NamedTuple):
    layer: str
    neurons: Any
    colour: str
    width: float = 3


def flipped(u1: Array, u2: Array) -> Panel:
    """Only the neurons that change sign, in the colour of their new sign."""
    return Panel(u2 - u1, "change of u", only=flips(u1, u2), signs=u2)


class _Frame(NamedTuple):
    mosaic: Mosaic
    left: float
    top: float
    cell: float

    def cell_at(self, x: float, y: float) -> tuple[int, int]:
        return int((y - self.top) // self.cell), int((x - self.left) // self.cell)


class Heatmap:
    """`figure` fills its parent's width. A click or a drag calls `on_pick(layer, neurons, shift_is_down)`."""

    def __init__(
        self,
        titles: Sequence[str],
        on_pick: Callable[[str, list[int], bool], object],
        width: int = WIDTH,
    ) -> None:
        self._titles, self._on_pick, self._width = titles, on_pick, width
        self._frames: list[_Frame] = []
        self._mosaics: list[Mosaic] = []
        self._tops: list[float] = []
        self.figure = plot = canvas(width, width / 4, "heatmap")
        self._images = source("image", "value", "x", "y", "dw", "dh", name="images")
        self._panels = source(
            "name", "numbers", "left", "top", "cell", "shape", "channels_first", "meaning", name="panels"
        )
        self._rules = source("x0", "y0", "x1", "y1")
        self._dots = source("x", "y", "colour")
        self._marks = source("top", "bottom", "left", "right", "colour", "width", name="marks")

        colours = LinearColorMapper(palette=PALETTE, low=-0.5, high=len(PALETTE) - 0.5)
        image = Image(image="image", x="x", y="y", dw="dw", dh="dh", color_mapper=colours)
        cells = plot.add_glyph(self._images, image)
        rule = Segment(x0="x0", y0="y0", x1="x1", y1="y1", line_color="white", line_width=2, tags=["paper"])
        plot.add_glyph(self._rules, rule)
        plot.add_glyph(self._dots, Scatter(x="x", y="y", size=6, fill_color="colour", line_color=None))
        plot.add_glyph(self._marks, Quad(**EDGES, fill_color=None, line_color="colour", line_width="width"))
        self._headings = add_text(plot, 13, text_font_style="bold")
        self._captions = add_text(plot)

        describe = CustomJSHover(args={"panels": self._panels}, code=DESCRIBE)
        tooltips = [("neuron", "@value{custom}")]
        plot.add_tools(HoverTool(renderers=[cells], tooltips=tooltips, formatters={"@value": describe}))
        plot.add_tools(drag := BoxSelectTool(renderers=[]))
        plot.toolbar.active_drag = drag
        plot.on_event(Tap, self._click)
        plot.on_event(DoubleTap, self._click)  # two quick clicks arrive as one of these
        plot.on_event(SelectionGeometry, self._drag)

    def show(self, rows: Sequence[Row]) -> None:
        """Keep the same Mosaic objects from call to call, and only the values travel."""
        if [row.mosaic for row in rows] != self._mosaics:
            self._arrange(rows)
        panels = [panel for row in rows for panel in row.panels]
        if (meanings := [panel.meaning for panel in panels]) != self._panels.data["meaning"]:
            self._panels.data = dict(self._panels.data, meaning=meanings)
        images: list[tuple] = []
        dots: list[tuple] = []
        for (mosaic, left, top, cell), panel in zip(self._frames, panels, strict=True):
            height, width = (side * cell for side in mosaic.shape)
            values = panel.values[mosaic.numbers].astype(np.float32)
            images.append((_shades(panel, values, mosaic.numbers), values, left, top, width, height))
            if panel.only is not None and panel.signs is not None and cell < 6:  # too small to spot
                neurons, down, across = (a[:MOST_DOTS] for a in mosaic.place(np.flatnonzero(panel.only)))
                colours = np.where(panel.signs[neurons] >= 0, palette.POSITIVE, palette.NEGATIVE)
                dots += zip(left + (across + 0.5) * cell, top + (down + 0.5) * cell, colours.tolist())
        fill(self._images, images)
        fill(self._dots, dots)
        fill(self._captions, [(MARGIN, top - 12, row.caption, "left") for top, row in zip(self._tops, rows)])

    def name_panels(self, titles: Sequence[str]) -> None:
        self._titles = titles
        fill(self._headings, [(frame.left, 13, title, "left") for frame, title in zip(self._frames, titles)])

    def mark(self, marks: Sequence[Mark]) -> None:
        """Outline these neurons in every panel of their layer, in place of earlier marks."""
        outlines = []
        for mark in marks:
            frames = [frame for frame in self._frames if frame.mosaic.layer.name == mark.layer]
            blocks = frames[0].mosaic.blocks(np.asarray(mark.neurons, int))[:MOST_MARKS] if frames else []
            for _, x, y, cell in frames:
                room = max(0, (7 - cell) / 2) * (mark.width > 2)
                for a, b, c, d in np.multiply(blocks, cell).tolist():
                    outlines.append((y + a - room, y + b + room, x + c - room, x + d + room, *mark[2:]))
        fill(self._marks, outlines)

    def _arrange(self, rows: Sequence[Row]) -> None:
        count = len(self._titles)
        room = (self._width - 2 * MARGIN - GUTTER * (count - 1)) / count
        lefts = [MARGIN + i * (room + GUTTER) for i in range(count)]
        frames, tops, rules, bottom = [], [], [], float(TITLE * any(self._titles))
        has_maps = any(row.mosaic.has_maps for row in rows)
        largest = LARGEST_CELL * (2 if all(row.mosaic.layer.size < 10 for row in rows) else 1)
        for row in rows:
            height, width = row.mosaic.shape
            cell = min(room / width, TALLEST / height, largest)
            top = bottom + (CAPTION + 6 * has_maps if row.caption else MARGIN)
            bottom = top + height * cell
            tops.append(top)
            frames += [_Frame(row.mosaic, left, top, cell) for left in lefts]
            for x in lefts if cell >= 8 else []:
                rules += [(x + i * cell, top, x + i * cell, bottom) for i in range(1, width)]
                rules += [(x, top + i * cell, x + width * cell, top + i * cell) for i in range(1, height)]
        self._frames, self._tops, self._mosaics = frames, tops, [row.mosaic for row in rows]
        fill(self._rules, rules)
        self.name_panels(self._titles)
        layers = [(m.layer, m.numbers, place) for m, *place in frames]
        fill(
            self._panels, [(a.name, n, *place, list(a.shape), a.channels_first, "") for a, n, place in layers]
        )
        resize(self.figure, self._width, round(bottom + MARGIN), round(bottom * (0.65 if has_maps else 0.85)))

    def _click(self, event: Any) -> None:
        for frame in self._frames:
            (row, column), (height, width) = frame.cell_at(event.x, event.y), frame.mosaic.shape
            if 0 <= row < height and 0 <= column < width and frame.mosaic.numbers[row, column] >= 0:
                neuron = int(frame.mosaic.numbers[row, column])
                self._on_pick(frame.mosaic.layer.name, [neuron], (event.modifiers or {}).get("shift", False))
                return

    def _drag(self, event: Any) -> None:
        box, picks = event.geometry, []
        for frame in self._frames if event.final else []:
            corners = (frame.cell_at(box[f"x{i}"], box[f"y{i}"]) for i in (0, 1))
            (top, bottom), (left, right) = map(sorted, zip(*corners))
            picks.append((frame, frame.mosaic.within(top, bottom, left, right)))
        if any(len(neurons) for _, neurons in picks):
            frame, neurons = max(picks, key=lambda pick: len(pick[1]))
            self._on_pick(frame.mosaic.layer.name, neurons.tolist(), False)


def _shades(panel: Panel, values: Array, numbers: Array) -> Array:
    """Each cell's place in the palette."""
    if panel.only is None:
        strength = np.sqrt(np.minimum(np.abs(values) / (panel.scale or np.abs(values).max() or 1), 1))
        shades = np.where(values >= 0, FIRST_POSITIVE, FIRST_NEGATIVE) + np.rint(strength * (SHADES - 1))
    else:
        signs = values if panel.signs is None else panel.signs[numbers]
        strongest = np.where(signs >= 0, FIRST_POSITIVE, FIRST_NEGATIVE) + SHADES - 1
        shades = np.where(panel.only[numbers], strongest, QUIET)
    return np.where(numbers < 0, GAP, np.nan_to_num(shades, nan=QUIET)).astype(np.uint8)
