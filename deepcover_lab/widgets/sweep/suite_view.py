"""A run on show in the Coverage tab: its map while it grows, and its tables and plots once it rests."""

from collections.abc import Callable

import ipywidgets as ui
from bokeh.models import Spacer

from deepcover_lab.coverage.suite import Suite
from deepcover_lab.results import Outcome, Witness
from deepcover_lab.views import tables
from deepcover_lab.views.suite import cards, charts, findings
from deepcover_lab.views.suite.cells import legend_html
from deepcover_lab.views.suite.coverage_map import CoverageMap
from deepcover_lab.widgets.kit import style
from deepcover_lab.widgets.kit.gallery import Gallery
from deepcover_lab.widgets.kit.host import BokehHost
from deepcover_lab.widgets.kit.panel import Panel
from deepcover_lab.widgets.sweep.extras import Extras
from deepcover_lab.widgets.sweep.files import SaveBox
from deepcover_lab.widgets.sweep.pair_list import PairList
from deepcover_lab.widgets.sweep.runs import Run

PAGE, CARD_WIDTH = 12, 200
HINT = "Click a cell to open its pair."


class SuiteView(ui.VBox):
    def __init__(
        self, panel: Panel, on_pick: Callable[[Outcome], object], extras: Extras, files: SaveBox
    ) -> None:
        self._run: Run | None = None
        self.map: CoverageMap
        self.finished: Suite | None = None
        self._on_pick, self._extras, self._files = on_pick, extras, files
        self.picked = style.MessageBox()
        self._headline, self._causes, self._table, self._name = (ui.HTML() for _ in range(4))
        self._map_host, self._plots = BokehHost(Spacer()), BokehHost(Spacer())
        self.pairs = PairList(panel, on_pick)
        self.gallery = Gallery("Inputs that change the label", self._card, on_pick, PAGE, CARD_WIDTH)
        self._settled = ui.VBox([self._causes, style.controls(self.pairs, self.pairs.button)])
        self.live = style.card("", self._headline, self._map_host, self._settled, self.picked)
        figures = style.card("", self._table, self._plots, extras)
        self._final = ui.VBox([style.card("", files, self._name), figures, self.gallery])
        super().__init__([self.live, self._final])
        for part in (self.live, self._final):
            style.set_visible(part, False)

    def draw(self, run: Run) -> None:
        """The suite so far."""
        suite, self.finished = run.suite, None
        if run is self._run:
            with self._map_host.hold():
                self.map.update(suite)
        else:
            self._run, self._metadata, self.map = run, suite.metadata, CoverageMap(suite, self._on_pick)
            self._map_host.show(self.map.model)
        self._headline.value = tables.section(
            tables.headline_html(suite) + tables.notes_html(suite) + legend_html(suite, HINT)
        )
        for part in (self.live, self._settled, self._final):
            style.set_visible(part, part is self.live)

    def finish(self, run: Run, expression: str) -> None:
        """`expression` gives the suite in Python."""
        if (suite := run.suite) is self.finished:
            return
        self.draw(run)
        self._extras.show(run)
        self.picked.clear()
        self._files.message.clear()
        self._causes.value = tables.section(findings.causes_html(suite))
        self._table.value = tables.section(tables.by_layer_html(suite))
        self._name.value = f"<small>In Python: <code>{expression}</code></small>" * bool(expression)
        self._plots.show(charts.suite_figures(suite))
        self.pairs.fill(suite, [panel.cells for panel in self.map.panels.values()])
        found = cards.adversarial_examples(suite)
        self.gallery.show(
            found,
            "Click one to open it." if found else "None turned up. The goal “adversarial” searches for them.",
        )
        style.set_visible(self.gallery, suite.adversarial_share is not None)
        for part in (self._settled, self._final):
            style.set_visible(part, True)
        self.finished = suite

    def _card(self, witness: Witness) -> str:
        return cards.card_html(witness, self._metadata)
