"""What the Coverage tab does with a finished suite, on request: its mutation score, and two more plots."""

from collections.abc import Callable
from functools import partial
from inspect import signature
from typing import Any

import ipywidgets as ui
from bokeh.models import Spacer

from deepcover_lab.coverage.mutation.scoring import MutationScore, mutation_score
from deepcover_lab.coverage.one_pair import cover
from deepcover_lab.coverage.suite import Suite
from deepcover_lab.coverage.sweep.generating import generate
from deepcover_lab.subject import Subject
from deepcover_lab.views import tables
from deepcover_lab.views.suite import charts, findings
from deepcover_lab.widgets.kit import style
from deepcover_lab.widgets.kit.host import BokehHost
from deepcover_lab.widgets.sweep.runs import Run
from deepcover_lab.widgets.tabs import Tab

TOP_K, TIMED_LPS = 10, 4
COMPARE = f"Compare with top {TOP_K}"
MUTANTS = signature(mutation_score).parameters["mutants"].default


class Extras(ui.VBox):
    """`start(doing, job)` runs a job as the tab's own. Its `news` goes beside its button, far from the tab's status."""

    def __init__(
        self, tab: Tab, start: Callable[[str, Callable[[], object]], object], stopped: Callable[[], bool]
    ) -> None:
        self._tab, self._start_job, self._stopped = tab, start, stopped
        actions: dict[str, Callable[[], object]] = {
            "Inject faults": self._score,
            COMPARE: partial(self._plot, _against_top_k, "Searching the strongest…"),
            "Time some LPs": partial(self._plot, _lp_sizes, "Solving some LPs…"),
        }
        self.buttons = {name: tab.button(name, action) for name, action in actions.items()}
        self.buttons["Inject faults"].tooltip = "How many small faults do its inputs catch?"
        self._stop = tab.button("Stop", tab.stop, icon="stop")
        self.news, self.score, self.plot = style.MessageBox(), ui.HTML(), BokehHost(Spacer())
        style.set_visible(self._stop, False)
        super().__init__(
            [style.controls(*self.buttons.values(), self._stop), self.news, self.score, self.plot]
        )

    def offered(self, suite: Suite) -> dict[str, bool]:
        subject, searched = self._tab.subject, suite.kind == "generate"
        has_weaker = not (suite.options.get("top_k") or suite.criterion.whole_layer)
        return {
            "Inject faults": suite.covered > 0 and bool(subject.head.classes),
            COMPARE: searched and suite.complete and has_weaker,
            "Time some LPs": searched and suite.covered > 0 and subject.network.is_small,
        }

    def show(self, run: Run) -> None:
        self._run = run
        self._draw_score()
        self.plot.show(Spacer())
        self.news.clear()

    def _draw_score(self) -> None:
        score = self._run.score
        self.score.value = "" if score is None else tables.section(findings.mutation_html(score))

    def _score(self) -> None:
        def seen(score: MutationScore) -> None:
            run.score = score
            self._draw_score()
            self.news.value = style.progress_html(doing, len(score.mutants) / MUTANTS)

        run, doing = self._run, "Injecting faults…"
        scoring = partial(
            mutation_score, self._tab.subject, run.suite, progress=seen, cancelled=self._stopped
        )
        self._start(doing, lambda: seen(scoring()), self.score)

    def _plot(self, figure_of: Callable[..., Any], doing: str) -> None:
        """`figure_of` gives None if it is stopped."""

        def job() -> None:
            self.plot.show(figure_of(self._tab.subject, self._run.suite, self._stopped) or Spacer())

        self.plot.show(Spacer())
        self._start(doing, job, self.plot)

    def _start(self, doing: str, job: Callable[[], object], answer: ui.DOMWidget) -> None:
        def told() -> None:
            try:
                job()
                self.news.clear()
                self._tab.reveal(answer)
            except Exception as error:
                self.news.error(error)
            style.set_visible(self._stop, False)

        self.news.value = style.progress_html(doing)
        style.set_visible(self._stop, True)
        self._start_job(doing, told)


def _against_top_k(subject: Subject, suite: Suite, stopped: Callable[[], bool]) -> Any:
    options: dict[str, Any] = suite.settings | {"top_k": TOP_K}
    top = generate(subject, suite.criterion, progress=False, cancelled=stopped, **options)
    return charts.top_k_figure(suite, top) if top.complete else None


def _lp_sizes(subject: Subject, suite: Suite, stopped: Callable[[], bool]) -> Any:
    chosen = [
        suite.witnesses[n]
        for group in suite.grouped().values()
        for n in group[:: -(-len(group) // TIMED_LPS)]
    ]
    solve = partial(
        cover, subject, goal="closest", method="lp", radius=suite.options["radius"], cancelled=stopped
    )
    found = [solve(w.criterion, w.condition, w.decision, start=w.start) for w in chosen]
    return None if stopped() else charts.lp_sizes_figure(found)
