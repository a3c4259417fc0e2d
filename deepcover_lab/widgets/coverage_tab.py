"""The Coverage tab: measure or generate a suite, and watch its map fill."""

import threading
from collections.abc import Callable
from functools import partial
from typing import Any

import ipywidgets as ui
from bokeh.models import Spacer

from deepcover_lab.coverage.measure.measuring import measure
from deepcover_lab.coverage.one_pair import cover
from deepcover_lab.coverage.suite import Suite
from deepcover_lab.coverage.sweep.generating import generate
from deepcover_lab.results import Outcome
from deepcover_lab.subject import Subject
from deepcover_lab.views.suite import charts
from deepcover_lab.widgets.kit import style
from deepcover_lab.widgets.sweep.controls import SweepControls
from deepcover_lab.widgets.sweep.suite_view import SuiteView
from deepcover_lab.widgets.tabs import Tab

TOP_K, TIMED_LPS = 10, 4
WELCOME = "Generate searches for a witness of each pair. Measure counts what the data covers as it is."


class CoverageTab(Tab):
    place = 40

    def __init__(self, subject: Subject, lab: Any = None) -> None:
        self._stopped, self._busy = threading.Event(), False
        super().__init__(subject, lab)
        self._made_with: dict[str, Any] = {}
        self.controls = SweepControls(self, self._refresh)
        self.buttons = {
            name: self.button(name, action, icon=icon)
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
        self.status = ui.HTML().add_class("dc-wide")
        self.view = SuiteView(self, self.notice.guard(self._open), style.controls(top_k, lps))
        actions = style.controls(*running, self.status)
        self.fill(self.controls, self.controls.meaning, actions, self.notice, self.view)
        self.add_class("dc-sweep")
        self.controls.set()

    @property
    def suite(self) -> Suite | None:
        """The suite on show."""
        return self.view.suite

    def close(self) -> None:
        """Stop any sweep, and remove every view."""
        self._stopped.set()
        super().close()

    def _generate(self, resume: bool = False) -> None:
        self._made_with, fill = self.controls.arguments(searching=True), self.suite if resume else None
        self.view.clear(keep_map=fill is not None and fill.kind == "generate")
        sweep = partial(generate, self.subject, fill=fill, progress=self._draw, **self._made_with)
        self._start("Searching…", partial(sweep, cancelled=self._stopped.is_set), self.view.finish)

    def _measure(self) -> None:
        self._made_with = self.controls.arguments(searching=False)
        self.view.clear()
        self._start(
            "Measuring…", partial(measure, self.subject, **self._made_with), self.view.finish, can_stop=False
        )

    def _compare_top_k(self) -> None:
        suite: Any = self.suite
        options = {name: suite.options[name] for name in ("layers", "sample", "goal", "radius", "starts")}
        options |= {"top_k": TOP_K, "progress": False, "cancelled": self._stopped.is_set}

        def job() -> Any:
            top = generate(self.subject, suite.criterion, **options)
            return charts.top_k_figure(suite, top) if top.complete else Spacer()

        self._start_extra(f"Searching the top {TOP_K}…", job)

    def _time_lps(self) -> None:
        suite: Any = self.suite
        groups = suite.grouped().values()
        chosen = [suite.witnesses[n] for group in groups for n in group[:: -(-len(group) // TIMED_LPS)]]
        solve = partial(cover, self.subject, goal="closest", method="lp", cancelled=self._stopped.is_set)
        radius = suite.options["radius"]

        def job() -> Any:
            found = [
                solve(w.criterion, w.condition, w.decision, start=w.start, radius=radius) for w in chosen
            ]
            return Spacer() if self._stopped.is_set() else charts.lp_sizes_figure(found)

        self._start_extra(f"Solving the LPs of {len(chosen)} pairs…", job)

    def _start_extra(self, doing: str, job: Callable[[], Any]) -> None:
        plot, news = self.view.extra_plot, self.view.extra_news

        def draw() -> None:
            plot.show(job())
            news.clear()

        plot.show(Spacer())
        news.say(doing)
        self._start(doing, news.guard(draw), bool)

    def _start(
        self, doing: str, job: Callable[[], Any], show: Callable[[Any], object], can_stop: bool = True
    ) -> None:
        def done(result: Any) -> None:
            show(result)
            self._busy = False
            self._refresh()

        def failed(error: Exception) -> None:
            if self.suite is not None:
                self.notice.guard(self.view.finish)(self.suite)
            self._busy = False
            self._refresh()
            self.notice.error(error)

        self._stopped.clear()
        self._busy = True
        for name, button in self.buttons.items():
            button.disabled = not (name == "Stop" and can_stop)
        self._say(doing)
        self.worker.submit(lambda _: job(), done, failed)

    def _draw(self, suite: Suite) -> None:
        if self.comm is not None:
            self.view.draw(suite)
            if not suite.complete:
                self._say(f"Searching: {suite.pending:,} pairs to go…")

    def _refresh(self) -> None:
        """Offer what makes sense now."""
        if self._busy:
            return
        suite = self.suite
        generated = suite is not None and suite.kind == "generate"
        is_current = suite is not None and self._made_with == self.controls.arguments(searching=generated)
        offered = dict.fromkeys(self.buttons, True) | {"Stop": False, "Resume": False}
        message = WELCOME
        if suite is not None:
            offered["Resume"] = is_current and (not suite.complete if generated else suite.coverage < 1)
            offered["Time some LPs"] = generated and suite.covered > 0 and self.subject.network.is_small
            has_more = not (suite.options["top_k"] or suite.criterion.whole_layer)
            offered[f"Compare with top {TOP_K}"] = generated and suite.complete and has_more
            message = "Done." if suite.complete else f"Stopped with {suite.pending:,} pairs to go."
            if not is_current:
                message = "The controls have changed. Below is the last run, as its title says."
        self.buttons["Resume"].description = (
            "Fill the gaps" if suite is not None and not generated else "Resume"
        )
        for name, button in self.buttons.items():
            button.disabled = not offered[name]
        self._say(message)

    def _say(self, text: str) -> None:
        self.status.value = f"<small role='status'>{text}</small>"

    def _open(self, result: Outcome) -> None:
        if self.lab is None:
            self.view.picked.say(repr(result).strip("<>"))
        elif self.suite is not None:
            self.lab.show(result, self.suite.options)
