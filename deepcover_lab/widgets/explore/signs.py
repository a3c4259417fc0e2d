"""The sign heatmaps of the layers around the pair."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from deepcover_lab.criteria.changes import flips
from deepcover_lab.debug.query import Query
from deepcover_lab.debug.scene import Frame
from deepcover_lab.views import palette
from deepcover_lab.views.heatmap import Heatmap, Mark, Panel, Row, flipped
from deepcover_lab.views.mosaic import Mosaic
from deepcover_lab.views.text import shorten
from deepcover_lab.widgets.kit.form import Field, Form
from deepcover_lab.widgets.tabs import Tab

MOST_LAYERS, TALLEST = 6, 150
ROLES = ("condition", "decision")


class Signs:
    """A large layer shows one page of its channels, at first the page with the chosen feature."""

    def __init__(self, tab: Tab, on_pick: Callable[..., object], on_page: Callable[[], object]) -> None:
        self._subject, self._on_page = tab.subject, on_page
        self.heatmap = Heatmap(["At x1", "At x2", "Changed sign"], on_pick, tallest=TALLEST)
        self.pagers = Form(tab, self._turn_to)
        self._mosaics = lru_cache(4 * MOST_LAYERS)(Mosaic)

    def follow(self, query: Query) -> None:
        """Turn to the pages of this pair."""
        self._query, self._pages, pagers = query, {}, {}
        for role in ROLES:
            feature = getattr(query, role)
            mosaic = self._mosaic(feature.layer, True, 0)
            self._pages[role] = page = mosaic.page_of(feature.neurons[0])
            if mosaic.pages > 1:
                pages = map(mosaic.channels_on, range(mosaic.pages))
                options = [(f"{channels[0]} to {channels[-1]}", i) for i, channels in enumerate(pages)]
                pagers[role] = Field(f"{role.title()} channels", page, 130, options=options)
        self.pagers.show(pagers)

    def show(self, first: Frame | None, second: Frame | None, title: str = "x2") -> None:
        """With no inputs, the cells are grey and can still be clicked."""
        query = self._query
        roles = {getattr(query, role).layer: role for role in ROLES}
        rows = []
        for name in self._window():
            role = roles.get(name)
            mosaic = self._mosaic(name, bool(role), self._pages[role] if role else 0)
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
        self.heatmap.show(rows)
        self.heatmap.name_panels(["At x1", f"At {title}", "Changed sign"])

    def mark(self) -> None:
        """The pair and, unless all are, the conditions connected to the decision."""
        query, marks = self._query, []
        source, target, decisions = query.condition.layer, query.decision.layer, query.decision.neurons
        connected = self._subject.wiring(source, target).conditions_of(np.array(decisions))
        if len(connected) < self._subject.layer(source).size:
            marks.append(Mark(source, connected, palette.DECISION, 1.5))
        if not query.criterion.whole_layer:
            marks.append(Mark(source, query.condition.neurons, palette.CONDITION))
        self.heatmap.mark([*marks, Mark(target, decisions, palette.DECISION)])

    def _turn_to(self, **pages: int) -> None:
        self._pages |= pages
        self._on_page()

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
