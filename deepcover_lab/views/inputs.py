"""Inputs as shares of their range and as colours; and the model's scores."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import ImageColor
from scipy.special import softmax

from deepcover_lab.inputs.labels import Head
from deepcover_lab.inputs.layout import as_pixels, flatten
from deepcover_lab.network.arrays import Array
from deepcover_lab.views import palette
from deepcover_lab.views.text import escape

MOST_BARS, MOST_SCORES = 10, 3


def shares(x: Array, bounds: Any) -> Array:
    """An input, flat, in shares of its range. `bounds` has `low` and `high`: a domain, or a suite's metadata."""
    return (flatten(x).astype(float) - bounds.low) / np.where(
        bounds.high > bounds.low, bounds.high - bounds.low, 1
    )


def moving_most(moves: Array, count: int = MOST_BARS) -> Array:
    return np.sort(np.argsort(-np.abs(moves).round(6), kind="stable")[:count])


def as_rgb(values: Array, picture: tuple[int, ...]) -> Array:
    """Flat values from 0 to 1 -> (rows, columns, 3). Channels other than three are averaged."""
    image = as_pixels(values, picture).astype(float)
    return image if image.shape[2] == 3 else image.mean(axis=2, keepdims=True).repeat(3, axis=2)


def difference_as_rgb(difference: Array, picture: tuple[int, ...]) -> Array:
    """Flat values from -1 to 1: orange where a pixel's largest move is up, and blue where it is down."""
    moves = as_rgb(difference, picture)
    move = np.take_along_axis(moves, np.abs(moves).argmax(axis=2)[..., None], axis=2)
    up, down = (ImageColor.getrgb(colour) for colour in (palette.POSITIVE, palette.NEGATIVE))
    return np.abs(move) * np.where(move > 0, up, down) / 255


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
