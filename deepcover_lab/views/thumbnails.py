"""Inputs as small pictures in HTML."""

import base64
import io

import numpy as np
from PIL import Image, ImageColor

from deepcover_lab.network.arrays import Array
from deepcover_lab.subject import Subject
from deepcover_lab.views import palette
from deepcover_lab.views.inputs import as_rgb, difference_as_rgb, shares

LONGEST_SIDE = 128  # pixels; a larger picture is shown reduced
MOST_BARS = 40


def thumbnail(subject: Subject, x: Array, name: str, mask: Array | None = None) -> str:
    """Each picture in an input, and a bar for each of its first other values, as a share of that one's range.

    With a flat `mask`, a picture is dimmed but for where that is 1. There it is tinted.
    """
    values, drawn, rest = shares(x, subject.domain).clip(0, 1), [], []
    for part, at in zip(subject.layout.parts, subject.layout.slices):
        if part.picture is None:
            rest.append(values[at])
            continue
        image = as_rgb(values[at], part.picture)
        if mask is not None:
            marked, tint = as_rgb(mask[at], part.picture), np.array(ImageColor.getrgb(palette.ALERT)) / 255
            image = image * (0.35 + 0.2 * marked) + 0.6 * marked * tint
        drawn.append(_image_html(image, name))
    drawn += [_bars_html(np.concatenate(rest)[:MOST_BARS], name)] if rest else []
    return f"<div style='display:grid;grid-auto-flow:column;grid-auto-columns:1fr;gap:2px'>{''.join(drawn)}</div>"


def pair_thumbnails(before: Array, after: Array, picture: tuple[int, ...]) -> dict[str, str]:
    """Two inputs, flat and as shares of their range, and their amplified difference; each by its name."""
    images = {"x1": as_rgb(before, picture), "x2": as_rgb(after, picture)}
    images["difference"] = difference_as_rgb((after - before) / (np.abs(after - before).max() or 1), picture)
    return {name: _image_html(image, name) for name, image in images.items()}


def _bars_html(values: Array, name: str) -> str:
    bars = "".join(f"M{i + 0.1} 1v{-share:.3f}h.8V1z" for i, share in enumerate(values))
    frame = f"viewBox='0 0 {len(values)} 1' preserveAspectRatio='none' role='img' aria-label='{name}'"
    return f"<svg {frame}><path d='{bars}' fill='{palette.MUTED}'/></svg>"


def _image_html(rgb: Array, name: str) -> str:
    image = Image.fromarray(np.rint(255 * rgb.clip(0, 1)).astype(np.uint8))
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    return png_html(image, name)


def png_html(image: Image.Image, name: str) -> str:
    image.save(file := io.BytesIO(), "PNG")
    encoded = base64.b64encode(file.getvalue()).decode()
    return f"<img alt='{name}' title='{name}' src='data:image/png;base64,{encoded}'>"
