"""The sign heatmaps of the layers around the pair."""

from collections.abc import Callable
from typing import Any

import ipywidgets as widgets
import numpy as np

from deepcover_lab.criteria.changes import flips
from deepcover_lab.subject import Subject
from deepcover_lab.views import palette
from deepcover_lab.views.canvas import shorten
from deepcover_lab.views.heatmap import Heatmap, Mark, Row, blank, flipped, signed
from deepcover_lab.views.mosaic import Mosaic
from deepcover_lab.views.scene import Frame
from deepcover_lab.widgets import style
from deepcover_lab.widgets.choices import Choices
from deepcover_lab.widgets.host import BokehHost

MOST_LAYERS = 6
ROLES = ("condition", "decision")
KEY = (
    '<h4 class="dc-heading">Signs <small><i class="dc-key dc-plus"></i>u ≥ 0 <i class="dc-key dc-minus"></i>'
    'u &lt; 0 <i class="dc-key dc-condition"></i>condition <i class="dc-key dc-decision"></i>decision'
    "&ensp;·&ensp;Click, shift-click or drag to choose.</small></h4>"
)


class Signs(widgets.VBox):
    """A large layer shows one page of its channels, at first the page with the chosen feature."""

    def __init__(
        self,
        subject: Subject,
        on_pick: Callable[[str, list[int], bool], object],
        on_page: Callable[[], object],
    ) -> None:
        self._subject, self._on_page = subject, on_page
        self._heatmap = Heatmap(["At x1", "At x2", "Changed sign"], on_pick)
        self._mosaics: dict[tuple[str, bool, int], Mosaic] = {}
        self._pagers = {role: widgets.Dropdown(description=f"{role.title()} channels") for role in ROLES}
        self._following = False
        for pager in self._pagers.values():
            pager.observe(self._turn_page, "value")
            style.set_visible(pager, False)
        self.host = BokehHost(self._heatmap.figure)
        super().__init__([widgets.HTML(KEY), self.host, style.controls(*self._pagers.values())])
        style.styled(self, "dc-card", "dc-signs")

    def follow(self, choices: Choices) -> None:
        """Turn to the pages of this pair."""
        self._choices, self._following = choices, True
        for role, pager in self._pagers.items():
            feature = getattr(choices, role)
            mosaic = self._mosaic(feature.layer, True, 0)
            pages = map(mosaic.channels_on, range(mosaic.pages))
            options = tuple((f"{channels[0]} to {channels[-1]}", i) for i, channels in enumerate(pages))
            if pager.options != options:
                pager.options = options
            pager.value = mosaic.page_of(feature.neurons[0])
            style.set_visible(pager, mosaic.pages > 1)
        self._following = False

    def show(self, first: Frame | None, second: Frame | None, title: str = "x2") -> None:
        """With no inputs, the cells are grey and can still be clicked."""
        choices = self._choices
        roles = {getattr(choices, role).layer: role for role in ROLES}
        rows = []
        for name in self._window():
            role = roles.get(name)
            mosaic = self._mosaic(name, bool(role), self._pagers[role].value if role else 0)
            layer, facts = mosaic.layer, [shorten(name, 40) + (f" ({role}s)" if role else "")]
            if first is None or second is None:
                panels = [blank(layer.size)] * 3
            else:
                u1, u2 = first.u[name], second.u[name]
                scale = float(np.abs(u1).max())
                panels = [signed(u1, scale=scale), signed(u2, scale=scale), flipped(u1, u2)]
                facts.append(f"{np.count_nonzero(flips(u1, u2)):,} of {layer.size:,} changed sign")
            if mosaic.pages > 1:
                facts.append(
                    f"channels {mosaic.channels[0]} to {mosaic.channels[-1]} of {mosaic.all_channels}"
                )
            if mosaic.stride > 1:
                facts.append(f"one row and column in {mosaic.stride}")
            rows.append(Row(mosaic, panels, "  ·  ".join(facts)))
        self._mosaics = {
            key: m for key, m in self._mosaics.items() if not key[2] or m in [r[0] for r in rows]
        }
        self._heatmap.show(rows)
        self._heatmap.name_panels(["At x1", f"At {title}", "Changed sign"])

    def mark(self) -> None:
        """The pair and, unless all are, the conditions connected to the decision."""
        choices, marks = self._choices, []
        source, (target, decisions) = (
            choices.condition.layer,
            (choices.decision.layer, choices.decision.neurons),
        )
        connected = self._subject.wiring(source, target).conditions_of(np.array(decisions))
        if len(connected) < self._subject.layer(source).size:
            marks.append(Mark(source, connected, palette.DECISION, 1.5))
        if not choices.criterion.whole_layer:
            marks.append(Mark(source, choices.condition.neurons, palette.CONDITION))
        self._heatmap.mark([*marks, Mark(target, decisions, palette.DECISION)])

    def _window(self) -> list[str]:
        names = self._subject.layers
        ends = [names.index(getattr(self._choices, role).layer) for role in ROLES]
        nearest = sorted(range(len(names)), key=lambda i: min(abs(i - end) for end in ends))
        return [names[i] for i in sorted(nearest[:MOST_LAYERS])]

    def _mosaic(self, name: str, is_chosen: bool, page: int) -> Mosaic:
        """The other layers are drawn flatter, to save room."""
        layer = self._subject.layer(name)
        key = (name, is_chosen or len(layer.shape) == 1, page)
        if key not in self._mosaics:
            self._mosaics[key] = Mosaic(layer, page) if key[1] else Mosaic(layer, aspect=8)
        return self._mosaics[key]

    def _turn_page(self, _change: Any) -> None:
        if not self._following:
            self._on_page()
