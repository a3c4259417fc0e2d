"""The sign heatmaps of the layers around the pair."""

from collections.abc import Callable
from functools import lru_cache

import ipywidgets as widgets
import numpy as np

from deepcover_lab.criteria.changes import flips
from deepcover_lab.debug.query import Query
from deepcover_lab.debug.scene import Frame
from deepcover_lab.views import palette
from deepcover_lab.views.heatmap import Heatmap, Mark, Panel, Row, flipped
from deepcover_lab.views.mosaic import Mosaic
from deepcover_lab.views.text import shorten
from deepcover_lab.widgets.kit import style
from deepcover_lab.widgets.kit.heatmap_box import HeatmapBox
from deepcover_lab.widgets.tabs import Tab

MOST_LAYERS, TALLEST = 6, 150
ROLES = ("condition", "decision")
KEY = (
    '<h4 class="dc-heading">Signs <small><i class="dc-key dc-plus"></i>u ≥ 0 <i class="dc-key dc-minus"></i>'
    'u &lt; 0 <i class="dc-key dc-condition"></i>condition <i class="dc-key dc-decision"></i>decision'
    "&ensp;·&ensp;Click, shift-click, drag or use the arrow keys.</small></h4>"
)


class Signs(widgets.VBox):
    """A large layer shows one page of its channels, at first the page with the chosen feature."""

    def __init__(self, tab: Tab, on_pick: Callable[..., object], on_page: Callable[[], object]) -> None:
        self._tab, self._subject = tab, tab.subject
        self._heatmap = Heatmap(["At x1", "At x2", "Changed sign"], on_pick, tallest=TALLEST)
        self._mosaics = lru_cache(4 * MOST_LAYERS)(Mosaic)
        self._pagers = {role: widgets.Dropdown(description=f"{role.title()} channels") for role in ROLES}
        for pager in self._pagers.values():
            tab.on(pager, on_page)
            style.set_visible(pager, False)
        box = HeatmapBox(tab, self._heatmap, tab.subject)
        self.host = box.host
        super().__init__(
            [widgets.HTML(KEY), box, style.controls(*self._pagers.values())],
            _dom_classes=["dc-card", "dc-signs"],
        )

    def follow(self, query: Query) -> None:
        """Turn to the pages of this pair."""
        self._query = query
        for role, pager in self._pagers.items():
            feature = getattr(query, role)
            mosaic = self._mosaic(feature.layer, True, 0)
            pages = map(mosaic.channels_on, range(mosaic.pages))
            options = tuple((f"{channels[0]} to {channels[-1]}", i) for i, channels in enumerate(pages))
            with self._tab.quietly():
                pager.options, pager.value = options, mosaic.page_of(feature.neurons[0])
            style.set_visible(pager, mosaic.pages > 1)

    def show(self, first: Frame | None, second: Frame | None, title: str = "x2") -> None:
        """With no inputs, the cells are grey and can still be clicked."""
        query = self._query
        roles = {getattr(query, role).layer: role for role in ROLES}
        rows = []
        for name in self._window():
            role = roles.get(name)
            mosaic = self._mosaic(name, bool(role), self._pagers[role].value if role else 0)
            layer, facts = mosaic.layer, [shorten(name, 40) + (f" ({role}s)" if role else "")]
            if first is None or second is None:
                panels = [
                    Panel(np.full(layer.size, np.nan, np.float32), "u", only=np.zeros(layer.size, bool))
                ] * 3
            else:
                u1, u2 = first.u[name], second.u[name]
                scale = float(np.abs(u1).max())
                panels = [Panel(u1, "u", scale=scale), Panel(u2, "u", scale=scale), flipped(u1, u2)]
                facts.append(f"{np.count_nonzero(flips(u1, u2)):,} of {layer.size:,} changed sign")
            rows.append(Row(mosaic, panels, "  ·  ".join([*facts, *mosaic.omissions])))
        self._heatmap.show(rows)
        self._heatmap.name_panels(["At x1", f"At {title}", "Changed sign"])

    def mark(self) -> None:
        """The pair and, unless all are, the conditions connected to the decision."""
        query, marks = self._query, []
        source, target, decisions = query.condition.layer, query.decision.layer, query.decision.neurons
        connected = self._subject.wiring(source, target).conditions_of(np.array(decisions))
        if len(connected) < self._subject.layer(source).size:
            marks.append(Mark(source, connected, palette.DECISION, 1.5))
        if not query.criterion.whole_layer:
            marks.append(Mark(source, query.condition.neurons, palette.CONDITION))
        self._heatmap.mark([*marks, Mark(target, decisions, palette.DECISION)])

    def _window(self) -> list[str]:
        names = self._subject.layers
        ends = [names.index(getattr(self._query, role).layer) for role in ROLES]
        nearest = sorted(range(len(names)), key=lambda i: min(abs(i - end) for end in ends))
        return [names[i] for i in sorted(nearest[:MOST_LAYERS])]

    def _mosaic(self, name: str, is_chosen: bool, page: int) -> Mosaic:
        """The other layers are drawn flatter, to save room."""
        layer = self._subject.layer(name)
        return (
            self._mosaics(layer, page)
            if is_chosen or len(layer.shape) == 1
            else self._mosaics(layer, aspect=8)
        )
