"""A witness's inputs side by side. Each of a model's inputs is a picture, a series or a table's bars."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from bokeh.models import ImageRGBA, MultiLine, Quad

from deepcover_lab.debug.scene import Scene
from deepcover_lab.inputs.layout import Part
from deepcover_lab.network.arrays import Array
from deepcover_lab.subject import Subject
from deepcover_lab.views import palette
from deepcover_lab.views.canvas import EDGES, add_text, canvas, fill, resize, source
from deepcover_lab.views.inputs import MOST_BARS, as_rgb, difference_as_rgb, moving_most, shares
from deepcover_lab.views.text import number, shorten

WIDTH, GUTTER, TITLE, NAMES = 480, 10, 22, 165
BAR, SERIES = 17, 70
FEWEST_STEPS, MOST_LINES, LONGEST_SIDE = 8, 4, 320
TROUGH = f"{palette.MUTED}22"


class Column(NamedTuple):
    """One input, or the difference of two. `shares` run from 0 to 1, or for a difference from -1."""

    left: float
    right: float
    values: Array
    shares: Array
    is_difference: bool


class InputsView:
    """The start if x1 has moved, the two inputs, and their amplified difference."""

    def __init__(self, subject: Subject) -> None:
        self._subject, self._is_several = subject, len(subject.layout.parts) > 1
        self.figure = plot = canvas(WIDTH, WIDTH / 3, "inputs")
        self._sources = {
            "pictures": source("image", "x", "y", "dw", "dh", name="pictures"),
            "boxes": source("top", "bottom", "left", "right", "fill", "line", name="boxes"),
            "lines": source("xs", "ys", "colour", name="lines"),
        }
        glyphs = (
            ImageRGBA(image="image", x="x", y="y", dw="dw", dh="dh"),
            Quad(**EDGES, fill_color="fill", line_color="line", line_width=2),
            MultiLine(xs="xs", ys="ys", line_color="colour", line_width=1.5),
        )
        for data, glyph in zip(self._sources.values(), glyphs):
            plot.add_glyph(data, glyph)
        self._sources |= {"titles": add_text(plot, 12, text_font_style="bold"), "texts": add_text(plot, 10)}
        self._sources["titles"].name = "titles"

    def show(self, scene: Scene, now: Array, title: str) -> None:
        """`now`, on the way from x1 to x2, is drawn in place of x2."""
        domain, layout = self._subject.domain, self._subject.layout
        inputs = {"start": scene.start, "x1": scene.first.x, title: now}
        shown = {name: (x.astype(float), shares(x, domain)) for name, x in inputs.items() if x is not None}
        moves = np.abs(shares(scene.second.x, domain) - shown["x1"][1])
        change, share = np.subtract(shown[title], shown["x1"])
        gain = 1 / (moves.max() or 1)
        word = "change" if scene.start is None else "Δ"  # four pictures leave less room
        last = f"{word} ×{gain:.{0 if gain > 10 else 1}f}" if domain.picture else "change"
        shown[last] = change, gain * share
        lefts, step = np.linspace(
            0 if domain.picture else NAMES, WIDTH + GUTTER, len(shown) + 1, retstep=True
        )
        columns = [Column(x, x + step - GUTTER, *shown[name], name == last) for x, name in zip(lefts, shown)]

        self._rows: dict[str, list[tuple]] = {name: [] for name in self._sources}
        self._rows["titles"] += [(x, 10, name, "left") for x, name in zip(lefts, shown)]
        top = float(TITLE)
        for part, at in zip(layout.parts, layout.slices):
            if part.picture:
                height = self._picture(part.picture, at, columns, top, scene.field)
            elif _is_series(part):
                height = self._series(part, at, columns, top, moves[at])
            else:
                top += self._bars(at, columns, top, moves[at]) + GUTTER
                continue
            if not domain.picture:
                self._rows["texts"].append((NAMES - 8, top + height / 2, shorten(part.name, 20), "right"))
            top += height + GUTTER
        for name, rows in self._rows.items():
            fill(self._sources[name], rows)
        height = round(top - GUTTER + 2)
        resize(self.figure, WIDTH, height, 0 if domain.picture else round(0.8 * height))

    def _picture(
        self, shape: tuple[int, ...], at: slice, columns: Sequence[Column], top: float, field: Array | None
    ) -> float:
        """`field`, a flat mask, is outlined."""
        for left, right, _, values, is_difference in columns:
            image = (difference_as_rgb if is_difference else as_rgb)(values[at], shape)
            height = (right - left) * float(np.clip(image.shape[0] / image.shape[1], 0.4, 1.3))
            self._rows["pictures"].append((_packed(image), left, top, right - left, height))
            for y0, y1, x0, x1 in () if field is None else _outline(as_rgb(field[at], shape).max(axis=2) > 0):
                ends = top + y0 * height, top + y1 * height, *np.interp([x0, x1], [0, 1], [left, right])
                self._rows["boxes"].append((*ends, None, palette.DECISION))
        return height

    def _series(self, part: Part, at: slice, columns: Sequence[Column], top: float, moves: Array) -> float:
        """A line for each of the channels that move most."""
        channels = moving_most(moves.reshape(part.shape).max(axis=0), MOST_LINES)
        for left, right, _, values, is_difference in columns:
            heights = values[at].reshape(part.shape)[:, channels].T
            heights = np.clip(0.5 + heights / 2 if is_difference else heights, 0, 1)
            across = np.linspace(left, right, part.shape[0])
            self._rows["boxes"].append((top, top + SERIES, left, right, TROUGH, None))
            self._rows["lines"] += [
                (across, top + SERIES * (1 - h), c) for h, c in zip(heights, palette.SERIES)
            ]
        if len(channels) == part.shape[1]:
            return SERIES
        return SERIES + self._note(
            top + SERIES, f"the {len(channels)} of {part.shape[1]:,} channels that move most"
        )

    def _bars(self, at: slice, columns: Sequence[Column], top: float, moves: Array) -> float:
        rows = at.start + moving_most(moves, MOST_BARS // 2 if self._is_several else MOST_BARS)
        boxes, texts, names = self._rows["boxes"], self._rows["texts"], self._subject.columns
        for y, row in zip(top + BAR * np.arange(len(rows)), rows):
            middle, bottom = y + BAR / 2 - 1, y + BAR - 2
            texts.append((NAMES - 8, middle, shorten(names[row] if names else f"x[{row}]", 19), "right"))
            for left, right, values, parts, is_difference in columns:
                share, value = parts[row], values[row]
                ends, colour, text = (0.0, share), palette.MUTED, f"{value:.5g}"
                if is_difference:
                    ends, text = (0.5, 0.5 + share / 2), number(value) if value else ""
                    colour = palette.POSITIVE if share > 0 else palette.NEGATIVE
                boxes.append((y, bottom, left, right, TROUGH, None))
                boxes.append((y, bottom, *np.interp(ends, [0, 1], [left, right]), f"{colour}88", None))
                texts.append((right - 3, middle, text, "right"))
        height = BAR * len(rows)
        if len(rows) == len(moves):
            return height
        return height + self._note(top + height, f"the {len(rows)} of {len(moves):,} columns that move most")

    def _note(self, top: float, text: str) -> float:
        self._rows["texts"].append((NAMES, top + BAR / 2, text, "left"))
        return BAR


def _is_series(part: Part) -> bool:
    """(steps, channels)."""
    return len(part.shape) == 2 and part.shape[0] >= FEWEST_STEPS


def _outline(mask: Array) -> Iterator[tuple[float, ...]]:
    """Its top, bottom, left and right as shares of the picture, unless it is all or none of that."""
    if mask.any() and not mask.all():
        sides = zip(np.nonzero(mask), mask.shape)
        yield tuple(end / length for places, length in sides for end in (places.min(), places.max() + 1))


def _packed(image: Array) -> Array:
    stride = -(-max(image.shape) // LONGEST_SIDE)
    opaque = np.pad(image[::stride, ::stride].clip(0, 1), ((0, 0), (0, 0), (0, 1)), constant_values=1)
    return np.ascontiguousarray(np.rint(255 * opaque), np.uint8).view(np.uint32)[..., 0]
