"""An input as a small picture in HTML."""

import base64
import io
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from deepcover_lab.views import palette
from deepcover_lab.views.inputs import as_rgb

if TYPE_CHECKING:
    from deepcover_lab.subject.subject import Subject

LONGEST_SIDE = 112
MOST_BARS = 40


def thumbnail(subject: "Subject", x: np.ndarray, name: str) -> str:
    """A table's row is a bar for each of its first columns, as a share of that column's range."""
    domain = subject.domain
    shares = ((x.ravel() - domain.low) / domain.span).clip(0, 1)
    if domain.picture is None:
        shown = shares[:MOST_BARS]
        bars = "".join(f"M{i + 0.1} 1v{-share:.3f}h.8V1z" for i, share in enumerate(shown))
        frame = f"viewBox='0 0 {len(shown)} 1' preserveAspectRatio='none' role='img' aria-label='{name}'"
        return f"<svg {frame}><path d='{bars}' fill='{palette.MUTED}'/></svg>"
    image = Image.fromarray(np.rint(255 * as_rgb(shares, domain.picture)).astype(np.uint8))
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    image.save(file := io.BytesIO(), "PNG")
    return f"<img alt='{name}' src='data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}'>"
