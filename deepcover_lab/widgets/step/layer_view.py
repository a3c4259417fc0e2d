"""One layer of a trace: its heatmaps, and the lists in which a neuron can be clicked."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from deepcover_lab.debug.activations import LayerTrace
from deepcover_lab.subject import Subject
from deepcover_lab.views import palette
from deepcover_lab.views.debug.neurons import Kind, changes_html, lists_html
from deepcover_lab.views.debug.trace import Wording
from deepcover_lab.views.heatmap import Heatmap, Mark, Panel as Values, Row, flipped
from deepcover_lab.views.mosaic import Mosaic
from deepcover_lab.views.text import escape
from deepcover_lab.widgets.kit.heatmap_controls import heatmap_html, heatmap_keys
from deepcover_lab.widgets.kit.panel import Panel
from deepcover_lab.widgets.kit.picker import Picker
from deepcover_lab.widgets.kit.sheet import Sheet
from deepcover_lab.widgets.kit.style import card

HINT = "Orange is + and blue is −. Click a neuron; drag or shift-click to edit several."
WIDTH = 820


class LayerView:
    """Two cards. A choice in either calls `on_pick(neurons, adds)`."""

    def __init__(self, panel: Panel, subject: Subject, on_pick: Callable[[list[int], bool], object]) -> None:
        self._mosaic = lru_cache(16)(lambda layer, page: Mosaic(subject.layer(layer), page))
        self._heatmap = Heatmap(
            ["x1", "x2", "changed sign"], panel.guarded(lambda _, *pick: on_pick(*pick)), WIDTH
        )
        markup = '<div class="dc-soft" data-text="caption"></div>' + heatmap_html(subject)
        self.host = Sheet(markup, [self._heatmap.figure], heatmap_keys(self._heatmap))
        pick = panel.guarded(lambda neuron: on_pick([neuron], False))
        self.lists, self.table = (Picker(pick).add_class("dc-trace") for _ in range(2))
        self.card = card("This layer", self.host, self.lists, note=HINT)
        self.changes = card("Changed most in this layer", self.table)

    def show(
        self, layer: LayerTrace, kinds: list[Kind], words: Wording, value: str, neuron: int, chosen: list[int]
    ) -> None:
        """`value` is "u" or "v". A large layer is drawn around `neuron`."""
        mosaic = self._mosaic(layer.name, self._mosaic(layer.name, 0).page_of(neuron))
        values = (layer.u1, layer.u2) if value == "u" else (layer.v1, layer.v2)
        scale = float(np.abs(values).max())
        marks = [Mark(layer.name, kind.neurons, kind.colour, 2) for kind in kinds if kind.colour]
        size = f"{layer.name}: {' × '.join(map(str, mosaic.layer.shape))} neurons, {mosaic.layer.activation}"
        with self.host.hold():
            self._heatmap.show(
                [Row(mosaic, [*(Values(x, value, scale) for x in values), flipped(layer.u1, layer.u2)])]
            )
            self._heatmap.name_panels([*words.places, "changed sign"])
            self._heatmap.mark([*marks, Mark(layer.name, chosen, palette.CONDITION)])
            self.host.write(caption=escape("; ".join([size, *mosaic.omissions])))
        self.lists.value, self.table.value = lists_html(kinds), changes_html(layer, kinds, words)
