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


def thumbnail(subject: Subject, x: Array, name: str) -> str:
    """A table's row is a bar for each of its first columns, as a share of that column's range."""
    domain, values = subject.domain, shares(x, subject.domain).clip(0, 1)
    if domain.picture is None:
        shown = values[:MOST_BARS]
        bars = "".join(f"M{i + 0.1} 1v{-share:.3f}h.8V1z" for i, share in enumerate(shown))
        frame = f"viewBox='0 0 {len(shown)} 1' preserveAspectRatio='none' role='img' aria-label='{name}'"
        return f"<svg {frame}><path d='{bars}' fill='{palette.MUTED}'/></svg>"
    return _image_html(as_rgb(values, domain.picture), name)


def highlighted(subject: Subject, x: Array, mask: Array, name: str) -> str:
    """A picture, dimmed but for where the flat mask is 1. There it is tinted."""
    image, marked = (
        as_rgb(values, subject.domain.picture or ()) for values in (shares(x, subject.domain), mask)
    )
    tint = np.array(ImageColor.getrgb(palette.ALERT)) / 255
    return _image_html(image * (0.35 + 0.2 * marked) + 0.6 * marked * tint, name)


def pair_thumbnails(before: Array, after: Array, picture: tuple[int, ...]) -> dict[str, str]:
    """Two inputs, flat and as shares of their range, and their amplified difference; each by its name."""
    images = {"x1": as_rgb(before, picture), "x2": as_rgb(after, picture)}
    images["difference"] = difference_as_rgb((after - before) / (np.abs(after - before).max() or 1), picture)
    return {name: _image_html(image, name) for name, image in images.items()}


def _image_html(rgb: Array, name: str) -> str:
    image = Image.fromarray(np.rint(255 * rgb.clip(0, 1)).astype(np.uint8))
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    image.save(file := io.BytesIO(), "PNG")
    encoded = base64.b64encode(file.getvalue()).decode()
    return f"<img alt='{name}' title='{name}' src='data:image/png;base64,{encoded}'>"
