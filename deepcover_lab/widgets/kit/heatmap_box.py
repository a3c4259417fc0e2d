"""A heatmap with its zoom and its keys."""

from collections.abc import Callable
from functools import partial

import ipywidgets as widgets

from deepcover_lab.subject import Subject
from deepcover_lab.views.heatmap import Heatmap
from deepcover_lab.widgets.kit.host import BokehHost
from deepcover_lab.widgets.kit.panel import Panel
from deepcover_lab.widgets.kit.style import set_visible

ARROWS = {"ArrowUp": (-1, 0), "ArrowDown": (1, 0), "ArrowLeft": (0, -1), "ArrowRight": (0, 1)}
SMALL_LAYER = 150  # neurons; their cells need no zoom


class HeatmapBox(widgets.VBox):
    """The arrow keys move the choice, with shift to add to it. + and - zoom in on it."""

    def __init__(self, panel: Panel, heatmap: Heatmap, subject: Subject) -> None:
        def zoom(factor: float, _shift: bool = False) -> None:
            with self.host.hold():
                heatmap.zoom_by(factor)

        keys: dict[str, Callable[[bool], object]] = {k: partial(heatmap.move, *ARROWS[k]) for k in ARROWS}
        keys |= {"+": partial(zoom, 2), "=": partial(zoom, 2), "-": partial(zoom, 0.5)}
        self.host = BokehHost(heatmap.figure, keys=keys)
        buttons = [panel.button("Zoom in", partial(zoom, 2)), panel.button("Zoom out", partial(zoom, 0.5))]
        zooming = widgets.Box(buttons).add_class("dc-zoom")
        set_visible(zooming, any(subject.layer(name).size > SMALL_LAYER for name in subject.layers))
        super().__init__([zooming, self.host], _dom_classes=["dc-heatmap"])
