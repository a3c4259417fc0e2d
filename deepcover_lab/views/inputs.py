"""Inputs as pictures, or as bars for a table; and the model's scores."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from bokeh.colors import RGB
from bokeh.models import ImageRGBA, Quad
from scipy.special import softmax

from deepcover_lab.inputs.domain import Domain
from deepcover_lab.inputs.labels import Head
from deepcover_lab.inputs.layout import as_pixels
from deepcover_lab.network.arrays import Array
from deepcover_lab.views import palette
from deepcover_lab.views.canvas import EDGES, add_text, canvas, escape, fill, number, shorten, source

WIDTH, GUTTER, TITLE = 480, 12, 26
MOST_BARS, BAR, NAMES = 10, 17, 140
MOST_SCORES = 3
LONGEST_SIDE = 320


class InputsView:
    """Two inputs and their amplified difference."""

    def __init__(self, domain: Domain, columns: Sequence[str] | None) -> None:
        self._domain, self._columns = domain, columns
        self._picture, self._size = picture, size = domain.picture, len(domain.low)
        first = 0 if picture else NAMES
        self._room = (WIDTH - first - 2 * GUTTER) / 3
        self._lefts = [first + i * (self._room + GUTTER) for i in range(3)]
        if picture:
            rows, across = as_rgb(domain.low, picture).shape[:2]
            self._height = self._room * float(np.clip(rows / across, 0.4, 1.3))
        else:
            self._height = BAR * min(size, MOST_BARS) + BAR * (size > MOST_BARS)
        self.figure = plot = canvas(WIDTH, round(TITLE + self._height + 2), "inputs")
        self._images = source("image", "x", name="pictures")
        self._boxes = source("top", "bottom", "left", "right", "fill", "line", name="boxes")
        image = ImageRGBA(image="image", x="x", y=TITLE, dw=self._room, dh=self._height)
        plot.add_glyph(self._images, image)
        plot.add_glyph(self._boxes, Quad(**EDGES, fill_color="fill", line_color="line", line_width=2))
        self._titles = add_text(plot, 13, text_font_style="bold")
        self._texts = add_text(plot, 11)

    def show(self, x1: Array, x2: Array, now: Array, field: Array | None, title: str) -> None:
        """`now`, on the way from x1 to x2, is drawn in place of x2. `field`, a flat mask, is outlined."""
        fill(
            self._titles, [(x, 12, text, "left") for x, text in zip(self._lefts, ("x1", title, "difference"))]
        )
        inputs = [np.ravel(x).astype(float) for x in (x1, now)]
        first, second, last = (shares(x, self._domain) for x in (x1, now, x2))
        whole = np.abs(last - first)
        difference = (second - first) / (whole.max() or 1)
        if self._picture is None:
            rows = moving_most(whole)
            self._bars(rows, [*inputs, inputs[1] - inputs[0]], [first, second, difference])
            return
        images = [as_rgb(first, self._picture), as_rgb(second, self._picture)]
        images.append(difference_as_rgb(difference, self._picture))
        fill(self._images, [(_packed(image), left) for image, left in zip(images, self._lefts)])
        fill(
            self._boxes, [] if field is None else self._outlines(as_rgb(field, self._picture).max(axis=2) > 0)
        )

    def _outlines(self, mask: Array) -> list[tuple]:
        if mask.all() or not mask.any():
            return []
        rows, columns = np.nonzero(mask)
        top, bottom = TITLE + np.array([rows.min(), rows.max() + 1]) * self._height / mask.shape[0]
        left, right = np.array([columns.min(), columns.max() + 1]) * self._room / mask.shape[1]
        return [(top, bottom, x + left, x + right, None, palette.DECISION) for x in self._lefts]

    def _bars(self, rows: Array, values: list[Array], parts: list[Array]) -> None:
        boxes: list[tuple] = []
        texts: list[tuple] = []
        for place, row in enumerate(rows):
            top = TITLE + place * BAR
            middle, bottom = top + BAR / 2 - 1, top + BAR - 2
            name = self._columns[row] if self._columns else f"x[{row}]"
            texts.append((NAMES - 8, middle, shorten(name, 22), "right"))
            for panel, left in enumerate(self._lefts):
                share, value = float(np.clip(parts[panel][row], -1, 1)), values[panel][row]
                if panel < 2:
                    ends, colour, text = (0.0, max(share, 0)), palette.MUTED, f"{value:.5g}"
                else:
                    ends, text = (0.5, 0.5 + share / 2), number(value) if value else ""
                    colour = palette.POSITIVE if share > 0 else palette.NEGATIVE
                boxes.append((top, bottom, left, left + self._room, f"{palette.MUTED}22", None))
                boxes.append((top, bottom, *(left + end * self._room for end in ends), f"{colour}88", None))
                texts.append((left + self._room - 3, middle, text, "right"))
        if len(rows) < self._size:
            note = f"the {len(rows)} of {self._size:,} columns that move most"
            texts.append((NAMES, TITLE + self._height - BAR / 2, note, "left"))
        fill(self._boxes, boxes)
        fill(self._texts, texts)


def shares(x: Array, bounds: Any) -> Array:
    """An input, flat, in shares of its range. `bounds` has `low` and `high`: a domain, or a suite's metadata."""
    return (np.ravel(x).astype(float) - bounds.low) / np.where(
        bounds.high > bounds.low, bounds.high - bounds.low, 1
    )


def moving_most(moves: Array) -> Array:
    return np.sort(np.argsort(-np.abs(moves).round(6), kind="stable")[:MOST_BARS])


def as_rgb(values: Array, picture: tuple[int, ...]) -> Array:
    """Flat values from 0 to 1 -> (rows, columns, 3). Channels other than three are averaged."""
    image = as_pixels(values, picture).astype(float)
    return image if image.shape[2] == 3 else image.mean(axis=2, keepdims=True).repeat(3, axis=2)


def difference_as_rgb(difference: Array, picture: tuple[int, ...]) -> Array:
    """Flat values from -1 to 1: orange where a pixel's largest move is up, and blue where it is down."""
    moves = as_rgb(difference, picture)
    move = np.take_along_axis(moves, np.abs(moves).argmax(axis=2)[..., None], axis=2)
    up, down = (RGB.from_hex_string(colour) for colour in (palette.POSITIVE, palette.NEGATIVE))
    return np.abs(move) * np.where(move > 0, [up.r, up.g, up.b], [down.r, down.g, down.b]) / 255


def _packed(image: Array) -> Array:
    stride = -(-max(image.shape) // LONGEST_SIDE)
    opaque = np.pad(image[::stride, ::stride].clip(0, 1), ((0, 0), (0, 0), (0, 1)), constant_values=1)
    return np.ascontiguousarray(np.rint(255 * opaque), np.uint8).view(np.uint32)[..., 0]


def scores_html(
    head: Head, class_names: Sequence[str], outputs: dict[str, Array], order_by: Array | None = None
) -> str:
    """The leading classes' probabilities, or a regressor's outputs, in a column for each named input.

    `outputs` holds the output layer's u, or a regressor's v. The rows are the classes that lead in
    `order_by` (inputs, neurons), by default in the outputs themselves.
    """
    scores = np.array([*outputs.values()], float)
    leading = scores if order_by is None else order_by
    if head.classes:
        scores, leading = (softmax(head.logits(u), axis=1) for u in (scores, leading))
    rows = np.argsort(-leading.max(axis=0) if head.classes else -np.ptp(leading, axis=0), kind="stable")

    def cell(column: Array, row: int) -> str:
        if not head.classes:
            return f"<td>{column[row]:.6g}</td>"
        share, weight = f"{column[row]:.1%}", "bold" if row == column.argmax() else "normal"
        bar = f"linear-gradient(to right, {palette.MUTED}77 {share}, {palette.MUTED}1c {share})"
        return f'<td style="background: {bar}; font-weight: {weight}">{share}</td>'

    body = "".join(
        f"<tr><th>{escape(class_names[row]) if head.classes else row}</th>"
        f"{''.join(cell(column, row) for column in scores)}</tr>"
        for row in rows[:MOST_SCORES]
    )
    titles = "".join(
        f"<th>{escape(title)}</th>" for title in ["class" if head.classes else "output", *outputs]
    )
    return f'<table class="dc-scores"><tr>{titles}</tr>{body}</table>'
