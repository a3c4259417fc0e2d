"""The Coverage tab: measure or generate suites, watch their maps fill, and keep each."""

import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import ipywidgets as ui

from deepcover_lab.coverage.measure.measuring import measure
from deepcover_lab.coverage.suite import Suite
from deepcover_lab.coverage.sweep.generating import GOAL, generate
from deepcover_lab.errors import InputError
from deepcover_lab.proofs.settling import HARDER
from deepcover_lab.results import Outcome
from deepcover_lab.subject import Subject
from deepcover_lab.views.text import escape
from deepcover_lab.widgets.kit import style
from deepcover_lab.widgets.kit.errand import Errand
from deepcover_lab.widgets.namespace import name_for
from deepcover_lab.widgets.sweep import runs
from deepcover_lab.widgets.sweep.controls import SHORT, SweepControls
from deepcover_lab.widgets.sweep.extras import Extras
from deepcover_lab.widgets.sweep.files import SaveBox, SavedSuites
from deepcover_lab.widgets.sweep.runs import Run
from deepcover_lab.widgets.sweep.sizing import short_sample
from deepcover_lab.widgets.sweep.suite_view import SuiteView
from deepcover_lab.widgets.tabs import Tab

WELCOME = "Generate searches for a witness of each pair. Measure counts what the data covers as it is."
SAME_SEARCH = (
    "These gaps were searched with these very settings. Raise Radius, or change Goal or Starting inputs."
)


class CoverageTab(Tab):
    """`runs` holds every run so far, and `suite` is that of the one on show."""

    def __init__(self, subject: Subject, lab: Any = None) -> None:
        self._stopped, self._busy, self._folder = threading.Event(), False, Path.cwd()
        super().__init__(subject, lab)
        self.runs: list[Run] = []
        self.controls = SweepControls(self)
        self.buttons = {
            name: self.button(name, action, icon=icon, tooltip=hint)
            for name, icon, action, hint in (
                ("Generate", "play", self._generate, "Start a new run"),
                ("Stop", "stop", self.stop, "What has been found is kept"),
                ("Resume", "forward", self._resume, "Carry on, with the run's own settings"),
                ("Fill the gaps", "", self._fill, "Search the open pairs, with the goal and radius above"),
                ("Prove harder", "", self._prove, f"Try the open pairs with {HARDER} times the effort"),
                ("Measure", "calculator", self._measure, "Count what the data covers as it is"),
            )
        }
        self.buttons["Generate"].button_style = "primary"
        self.status = ui.HTML()
        self._actions = ui.VBox([style.controls(*self.buttons.values()), self.status])
        self.extras = Extras(self, self._start, self._stopped.is_set)
        self.buttons |= self.extras.buttons
        self.menu = ui.Dropdown(description="Run", layout={"width": "290px"})
        self.on(self.menu, lambda: self._switch(self.menu.value))
        self._opening = Errand(self)
        self.files = SaveBox(self, self._folder, lambda: self.menu.value, self.follow)
        self.saved = SavedSuites(self, self._folder, self.open_suite)
        self.view = SuiteView(self, self.guarded(self._pick), self.extras, self.files)
        shelf = style.controls(self.menu, self.saved)
        self.fill(
            self.controls, self.controls.meaning, self._actions, shelf, self._opening, self.notice, self.view
        )
        self.add_class("dc-sweep")
        self._rest()

    @property
    def suite(self) -> Suite | None:
        return self.menu.value.suite if self.runs else None

    @property
    def holds_work(self) -> bool:
        return bool(self.runs)

    def open_suite(self, suite: Suite | str | Path) -> None:
        """Replays a suite, or its file, on this tab's subject, and adds it to the runs."""
        if self._busy:
            raise InputError("The Coverage tab is at work. Stop it, or wait() for it.")
        self._opening.run(
            "Replaying the suite on the model…", lambda _: runs.opened(self.subject, suite), self.add
        )

    def add(self, run: Run) -> None:
        self._list(run)
        self._switch(run)
        if run.left_out:
            self.notice.say(
                f"{run.left_out:,} of its witnesses did not stand the replay, and are left out.", "warning"
            )

    def follow(self) -> None:
        self.saved.look()

    def stop(self) -> None:
        self._stopped.set()

    def close(self) -> None:
        self.stop()
        super().close()

    def _generate(self) -> None:
        arguments = self.controls.pairs | self.controls.search

        def job() -> None:
            if arguments["sample"] == SHORT:
                arguments["sample"] = short_sample(
                    partial(generate, self.subject, **arguments), self._stopped.is_set
                )
            if not self._stopped.is_set():
                self._sweep(None, **arguments)

        self._start("Sizing the sweep…" if arguments["sample"] == SHORT else "Searching…", job)

    def _resume(self) -> None:
        self._carry_on(self.menu.value)

    def _prove(self) -> None:
        effort = self.menu.value.suite.options.get("effort") or 1
        self._carry_on(self.menu.value, effort=HARDER * effort, goal=None)

    def _fill(self) -> None:
        """Naming a goal would also search again for every witness that misses it."""
        options, search = self.menu.value.suite.options, self.controls.search
        if search.items() <= options.items():
            raise InputError(SAME_SEARCH)
        self._carry_on(
            None, **search | ({"goal": None} if search["goal"] == options.get("goal", GOAL) else {})
        )

    def _carry_on(self, run: Run | None, **changes: Any) -> None:
        suite = self.menu.value.suite
        arguments = suite.settings | changes | {"criterion": suite.criterion, "fill": suite}
        self._start("Searching…", partial(self._sweep, run, **arguments))

    def _sweep(self, run: Run | None, **arguments: Any) -> None:
        """With no `run` it makes a new one, but only once the sweep has begun."""
        save_at = time.monotonic() + runs.LONG_S

        def seen(suite: Suite, is_final: bool = False) -> None:
            nonlocal run, save_at
            run = run or Run(suite)
            run.suite, run.score = suite, None
            try:
                save_at = run.keep(self._folder, save_at, is_final)
            except (InputError, OSError) as error:
                save_at = time.monotonic() + runs.LONG_S
                self.notice.say(f"The sweep is not being saved. {error}", "warning")
            if self.comm is not None:
                if run is not self.menu.value:
                    self._list(run)
                    self.reveal(self._actions, self.view.live)
                self.view.draw(run)
                self._say(
                    f"Searching: {suite.remaining:,} pairs to go…",
                    run,
                    1 - suite.remaining / (suite.total or 1),
                )

        seen(generate(self.subject, progress=seen, cancelled=self._stopped.is_set, **arguments), True)

    def _measure(self) -> None:
        arguments = self.controls.pairs
        arguments |= {"sample": self.controls.measured_sample} if arguments["sample"] == SHORT else {}

        def job() -> None:
            seen = partial(self._say, "Measuring…", None)
            suite = measure(self.subject, progress=seen, cancelled=self._stopped.is_set, **arguments)
            if suite.complete:
                self._list(Run(suite))
            else:
                self.notice.say("Stopped. Part of a measurement would mislead, so it is not kept.")

        self._start("Measuring…", job)

    def _start(self, doing: str, job: Callable[[], object]) -> None:
        def failed(error: Exception) -> None:
            self.fail(error)
            self._rest()

        self._opening.stop()
        self._stopped.clear()
        self._busy = True
        self._offer({"Stop": True})
        self._say(doing)
        self.worker.submit(lambda _: job(), lambda _: self._rest(), failed)

    def _list(self, run: Run) -> None:
        self.runs += [run] * (run not in self.runs)
        with self.quietly():
            self.menu.options = [(f"{n}. {each.label}", each) for n, each in enumerate(self.runs, 1)]
            self.menu.value = run

    def _switch(self, run: Run) -> None:
        self.controls.match(run.suite)
        if not self._busy:
            self._rest()

    def _rest(self) -> None:
        """Show the chosen run in full, and offer what makes sense for it."""
        self._busy, offered, message = False, {"Generate": True, "Measure": True}, WELCOME
        if (run := self.menu.value) is not None:
            self._list(run)
            if run.suite is not self.view.finished:
                self.reveal(self._actions, self.view.live)
            self.view.finish(run, f"{name_for(self.lab, 'lab')}.coverage.suite" if self.lab else "")
            suite = run.suite
            is_open = suite.complete and suite.covered + len(suite.uncoverable) < suite.total
            offered |= {
                "Resume": not suite.complete,
                "Fill the gaps": is_open,
                "Prove harder": is_open and suite.kind == "generate",
                **self.extras.offered(suite),
            }
            message = "Done." if suite.complete else f"Stopped with {suite.remaining:,} pairs to go."
        style.set_visible(self.menu, run is not None)
        self._offer(offered)
        self._say(message, run)
        self.saved.look()

    def _offer(self, offered: dict[str, bool]) -> None:
        for name, button in self.buttons.items():
            button.disabled = not offered.get(name)
        self.menu.disabled = self.saved.button.disabled = self._busy

    def _say(self, text: str, run: Run | None = None, share: float | None = None) -> None:
        kept = f" Kept in {run.checkpoint.name}." if run and run.checkpoint else ""
        at_rest = f"<small role='status'>{escape(text + kept)}</small>"
        self.status.value = style.progress_html(text + kept, share) if self._busy else at_rest

    def _pick(self, result: Outcome) -> None:
        if self.lab is None:
            self.view.picked.say(repr(result).strip("<>"))
        else:
            self.lab.show(result, self.menu.value.suite.options)
