"""A heatmap's zoom buttons and keys, for a Sheet."""

from functools import partial

from deepcover_lab.subject import Subject
from deepcover_lab.views.heatmap import Heatmap
from deepcover_lab.widgets.kit.host import Keys
from deepcover_lab.widgets.kit.sheet import button_html

ARROWS = {"ArrowUp": (-1, 0), "ArrowDown": (1, 0), "ArrowLeft": (0, -1), "ArrowRight": (0, 1)}
SMALL_LAYER = 150  # neurons; their cells need no zoom


def heatmap_html(subject: Subject) -> str:
    needs_zoom = any(subject.layer(name).size > SMALL_LAYER for name in subject.layers)
    zoom = f'<div class="dc-zoom">{button_html("Zoom in", "+")}{button_html("Zoom out", "-")}</div>'
    return f'<div class="dc-heatmap">{zoom * needs_zoom}<div data-figure></div></div>'


def heatmap_keys(heatmap: Heatmap) -> Keys:
    """The arrow keys move the choice, with shift to add to it. + and - zoom in on it."""
    closer, further = (lambda _: heatmap.zoom_by(2)), (lambda _: heatmap.zoom_by(0.5))
    return {key: partial(heatmap.move, *ARROWS[key]) for key in ARROWS} | {
        "+": closer,
        "=": closer,
        "-": further,
    }
