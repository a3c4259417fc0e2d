"""The Coverage tab: measure or generate a suite, and watch its map fill."""

import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import ipywidgets as ui
from bokeh.models import Spacer

from deepcover_lab.coverage.measuring import measure
from deepcover_lab.coverage.suite import Suite
from deepcover_lab.coverage.sweep import generate
from deepcover_lab.search.one_pair import cover
from deepcover_lab.views import charts, tables
from deepcover_lab.views.canvas import escape
from deepcover_lab.views.coverage_map import CoverageMap, Result, legend_html
from deepcover_lab.widgets import style
from deepcover_lab.widgets.host import BokehHost
from deepcover_lab.widgets.save_box import SaveBox
from deepcover_lab.widgets.suite_browser import Gallery, PairList
from deepcover_lab.widgets.sweep_controls import SweepControls
from deepcover_lab.widgets.worker import Worker

if TYPE_CHECKING:
    from deepcover_lab.subject.subject import Subject

STYLE = Path(__file__).with_suffix(".css").read_text()
TOP_K, TIMED_LPS = 10, 4
WELCOME = "Generate searches for a witness of each pair. Measure counts what the data covers as it is."


class CoverageTab(ui.VBox):
    """`on_open(result, options)` gets the Witness or NotFound that the user picks, and the suite's options."""

    def __init__(
        self, subject: "Subject", on_open: Callable[[Result, dict[str, Any]], object] | None = None
    ) -> None:
        self.subject, self._on_open = subject, on_open
        self.suite: Suite | None = None
        self._worker, self._stopped = Worker(), threading.Event()
        self._busy = False
        self._made_with: tuple[Any, ...] = ()
        self._map: CoverageMap | None = None

        self.controls = SweepControls(subject, self._refresh)
        self.buttons = {
            name: self._button(name, icon, action)
            for name, icon, action in (
                ("Generate", "play", self._generate),
                ("Stop", "stop", self._stopped.set),
                ("Resume", "forward", partial(self._generate, resume=True)),
                ("Measure", "calculator", self._measure),
                (f"Compare with top {TOP_K}", "", self._compare_top_k),
                ("Time some LPs", "", self._time_lps),
            )
        }
        *running, top_k, lps = self.buttons.values()
        running[0].button_style = "primary"
        self.status = ui.HTML().add_class("dc-sweep-status")
        self.files = SaveBox(lambda: self.suite)
        self.errors, self.extra_news, self._picked = (style.MessageBox() for _ in range(3))
        self._headline, self._legend, self._table = (ui.HTML() for _ in range(3))
        self._map_host, self._plots, self._extra_plot = (BokehHost(Spacer()) for _ in range(3))
        self.pairs, self.gallery = (kind(self.errors.guard(self._open)) for kind in (PairList, Gallery))
        self._live = _card(self._headline, self._legend, self._map_host, self.pairs, self._picked)
        extras = style.controls(top_k, lps)
        self._final = ui.VBox(
            [
                _card(self._table, self._plots, extras, self.extra_news, self._extra_plot),
                self.gallery.add_class("dc-card"),
                self.files.add_class("dc-card"),
            ]
        )
        sheets = style.stylesheet(), ui.HTML(f"<style>{STYLE}</style>", layout={"display": "none"})
        actions = style.controls(*running, self.status)
        super().__init__([*sheets, self.controls, actions, self.errors, self._live, self._final])
        style.styled(self, "dc-lab", "dc-sweep")
        self._clear()
        self._refresh()

    def wait(self, timeout: float | None = None) -> bool:
        """Block until the work in hand is done and shown. False if `timeout` seconds pass first."""
        return self._worker.wait(timeout)

    def close(self) -> None:
        """Stop any sweep, and remove every view."""
        if self.comm is not None:
            self._stopped.set()
            self._worker.close()
            style.close_children(self)
            super().close()

    def _button(self, name: str, icon: str, action: Callable[[], object]) -> ui.Button:
        button = ui.Button(description=name, icon=icon)
        button.on_click(lambda _: self.errors.guard(action)())
        return button

    def _generate(self, resume: bool = False) -> None:
        criterion, fill = self.controls.chosen_criterion(), self.suite if resume else None
        options = self.controls.pair_options() | self.controls.search_options()
        self._made_with = self.controls.state(with_search=True)
        self._clear(keep_map=fill is not None and fill.kind == "generate")
        sweep = partial(generate, self.subject, criterion, fill=fill, progress=self._draw, **options)
        self._start("Searching…", partial(sweep, cancelled=self._stopped.is_set), self._finish)

    def _measure(self) -> None:
        job = partial(measure, self.subject, self.controls.chosen_criterion(), **self.controls.pair_options())
        self._made_with = self.controls.state(with_search=False)
        self._clear()
        self._start("Measuring…", job, self._finish, can_stop=False)

    def _compare_top_k(self) -> None:
        suite: Any = self.suite
        options = {name: suite.options[name] for name in ("layers", "sample", "goal", "radius", "starts")}

        def job() -> Any:
            stopped = self._stopped.is_set
            top = generate(
                self.subject, suite.criterion, top_k=TOP_K, progress=False, cancelled=stopped, **options
            )
            return charts.top_k_figure(suite, top) if top.complete else Spacer()

        self._start_extra(f"Searching the top {TOP_K}…", job)

    def _time_lps(self) -> None:
        suite: Any = self.suite
        groups = suite.grouped().values()
        chosen = [suite.witnesses[n] for group in groups for n in group[:: -(-len(group) // TIMED_LPS)]]
        options = {
            "goal": "closest",
            "method": "lp",
            "radius": suite.options["radius"],
            "cancelled": self._stopped.is_set,
        }

        def job() -> Any:
            found = [
                cover(self.subject, w.criterion, w.condition, w.decision, start=w.start, **options)
                for w in chosen
            ]
            return Spacer() if self._stopped.is_set() else charts.lp_sizes_figure(found)

        self._start_extra(f"Solving the LPs of {len(chosen)} pairs…", job)

    def _start_extra(self, doing: str, job: Callable[[], Any]) -> None:
        """Its news goes beside its button, which is a screen below the status line."""

        def draw() -> None:
            self._extra_plot.show(job())
            self.extra_news.clear()

        self._extra_plot.show(Spacer())
        self.extra_news.say(doing)
        self._start(doing, self.extra_news.guard(draw), bool)

    def _start(
        self, doing: str, job: Callable[[], Any], show: Callable[[Any], object], can_stop: bool = True
    ) -> None:
        def done(result: Any) -> None:
            show(result)
            self._busy = False
            self._refresh()

        def failed(error: Exception) -> None:
            if self.suite is not None:
                self.errors.guard(self._finish)(self.suite)
            self._busy = False
            self._refresh()
            self.errors.error(error)

        self._stopped.clear()
        self.errors.clear()
        self._busy = True
        for name, button in self.buttons.items():
            button.disabled = not (name == "Stop" and can_stop)
        self.status.value = _note(doing)
        self._worker.submit(lambda _: job(), done, failed)

    def _clear(self, keep_map: bool = False) -> None:
        for part in (self._final, self.pairs):
            style.set_visible(part, False)
        for box in (self._picked, self.extra_news, self.files.message):
            box.clear()
        for host in (self._plots, self._extra_plot):
            host.show(Spacer())
        if not keep_map:
            style.set_visible(self._live, False)
            self._map_host.show(Spacer())
            self.suite = self._map = None
            self.files.begin_run()

    def _draw(self, suite: Suite) -> None:
        if self.comm is None:
            return
        self.suite = suite
        if self._map is None:
            self._map = CoverageMap(suite, self.errors.guard(self._open))
            self._map_host.show(self._map.model)
            self._legend.value = f"{legend_html(suite)} {_note('Click a cell to open its pair.')}"
        else:
            with self._map_host.hold():
                self._map.update(suite)
        self._headline.value = tables.headline_html(suite)
        style.set_visible(self._live, True)
        if not suite.complete:
            self.status.value = _note(f"Searching: {suite.pending:,} pairs to go…")

    def _finish(self, suite: Suite) -> None:
        self._draw(suite)
        self._table.value = tables.by_layer_html(suite)
        self._plots.show(charts.suite_figures(suite))
        self.pairs.show(suite)
        self.gallery.show(suite)
        style.set_visible(self._final, True)

    def _refresh(self) -> None:
        """Offer what makes sense now."""
        if self._busy:
            return
        suite = self.suite
        generated = suite is not None and suite.kind == "generate"
        is_current = suite is not None and self._made_with == self.controls.state(with_search=generated)
        offered = dict.fromkeys(self.buttons, True) | {"Stop": False, "Resume": False}
        message = WELCOME
        if suite is not None:
            offered["Resume"] = is_current and (not suite.complete if generated else suite.coverage < 1)
            offered["Time some LPs"] = generated and suite.covered > 0 and self.subject.is_small
            offered[f"Compare with top {TOP_K}"] = (
                generated
                and suite.complete
                and not suite.options["top_k"]
                and not suite.criterion.whole_layer
            )
            message = "Done." if suite.complete else f"Stopped with {suite.pending:,} pairs to go."
            message = (
                message
                if is_current
                else "The controls have changed. Below is the last run, as its title says."
            )
        self.buttons["Resume"].description = "Fill the gaps" if suite and not generated else "Resume"
        for name, button in self.buttons.items():
            button.disabled = not offered[name]
        self.status.value = _note(message)

    def _open(self, result: Result) -> None:
        if self._on_open is None:
            self._picked.say(repr(result).strip("<>"))
        elif self.suite is not None:
            self._on_open(result, self.suite.options)


def _card(*children: ui.Widget) -> ui.VBox:
    return style.styled(ui.VBox(children), "dc-card")


def _note(text: str) -> str:
    return f"<small role='status'>{escape(text)}</small>"
