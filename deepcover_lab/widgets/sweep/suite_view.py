"""A suite on show in the Coverage tab: its map while it grows, and its tables and plots once it is done."""

from collections.abc import Callable

import ipywidgets as ui
from bokeh.models import Spacer

from deepcover_lab.coverage.suite import Suite
from deepcover_lab.results import Outcome, Witness
from deepcover_lab.views import tables
from deepcover_lab.views.suite import cards, charts
from deepcover_lab.views.suite.coverage_map import CoverageMap, legend_html
from deepcover_lab.widgets.kit import style
from deepcover_lab.widgets.kit.gallery import Gallery
from deepcover_lab.widgets.kit.host import BokehHost
from deepcover_lab.widgets.kit.panel import Panel
from deepcover_lab.widgets.sweep.pair_list import PairList
from deepcover_lab.widgets.sweep.save_box import SaveBox

PAGE, CARD_WIDTH = 12, 200


class SuiteView(ui.VBox):
    """`extras` are the controls that fill `extra_plot`. Their news goes beside them, in `extra_news`."""

    def __init__(self, panel: Panel, on_pick: Callable[[Outcome], object], extras: ui.Widget) -> None:
        self.suite: Suite | None = None
        self._map: CoverageMap | None = None
        self._on_pick = on_pick
        self.picked, self.extra_news = style.MessageBox(), style.MessageBox()
        self._headline, self._legend, self._table = (ui.HTML() for _ in range(3))
        self._map_host, self._plots, self.extra_plot = (BokehHost(Spacer()) for _ in range(3))
        self.pairs, self.files = PairList(panel, on_pick), SaveBox(lambda: self.suite)
        self.gallery = Gallery("Adversarial inputs", self._card, on_pick, PAGE, CARD_WIDTH)
        self._list = style.controls(self.pairs, self.pairs.button)
        self._live = style.card("", self._headline, self._legend, self._map_host, self._list, self.picked)
        figures = style.card("", self._table, self._plots, extras, self.extra_news, self.extra_plot)
        self._final = ui.VBox([figures, self.gallery, self.files.add_class("dc-card")])
        super().__init__([self._live, self._final])
        self.clear()

    def clear(self, keep_map: bool = False) -> None:
        for part in (self._final, self._list):
            style.set_visible(part, False)
        for box in (self.picked, self.extra_news, self.files.message):
            box.clear()
        for host in (self._plots, self.extra_plot):
            host.show(Spacer())
        if not keep_map:
            style.set_visible(self._live, False)
            self._map_host.show(Spacer())
            self.suite = self._map = None
            self.files.written.clear()

    def draw(self, suite: Suite) -> None:
        """The suite so far."""
        self.suite, self._metadata = suite, suite.metadata
        if self._map is None:
            self._map = CoverageMap(suite, self._on_pick)
            self._map_host.show(self._map.model)
            self._legend.value = f"{legend_html(suite)} <small>Click a cell to open its pair.</small>"
        else:
            with self._map_host.hold():
                self._map.update(suite)
        self._headline.value = tables.section(tables.headline_html(suite))
        style.set_visible(self._live, True)

    def finish(self, suite: Suite) -> None:
        self.draw(suite)
        self._table.value = tables.section(tables.by_layer_html(suite))
        self._plots.show(charts.suite_figures(suite))
        self.pairs.fill(suite)
        style.set_visible(self._list, bool(suite.witnesses or suite.not_found))
        found = cards.adversarial_examples(suite)
        note = (
            "Click one to open it." if found else "None turned up. The goal “adversarial” searches for them."
        )
        self.gallery.show(found, note)
        style.set_visible(self.gallery, suite.adversarial_share is not None)
        style.set_visible(self._final, True)

    def _card(self, witness: Witness) -> str:
        return cards.card_html(witness, self._metadata)
