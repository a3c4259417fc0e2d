"""The lab: its state as traits, the searches that follow from it, and its tabs."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import partial
from importlib import import_module
from typing import Any

import ipywidgets as widgets
import traitlets

from deepcover_lab.criteria.features import Feature
from deepcover_lab.debug.query import NAMES, Early, Query, replayed
from deepcover_lab.debug.scene import Scene
from deepcover_lab.errors import InputError, check_choice
from deepcover_lab.results import NotFound, Obstacle, Outcome, Witness
from deepcover_lab.search.goals import GOALS
from deepcover_lab.subject import Subject, check_subject
from deepcover_lab.views.subject import title_html
from deepcover_lab.widgets.kit import style
from deepcover_lab.widgets.kit.worker import Cancelled, Worker
from deepcover_lab.widgets.namespace import name_for
from deepcover_lab.widgets.state import State, View
from deepcover_lab.widgets.tabs import OWN_TABS, TABS, Tabs

type Search = Callable[[Cancelled, Early], tuple[Query, Outcome]]


class Lab(widgets.VBox):
    """Set an argument, or several with `choose`, and the lab searches again. `wait()` for the `witness`."""

    criterion, condition, decision, goal, radius, start, method, solver, constraints, effort = (
        View() for _ in NAMES
    )
    witness = View(help="None while searching, and if none was found")
    result = View(read_only=True, help="The Witness or the NotFound; None while searching")
    error = View(read_only=True, help="What the search raised, if anything")
    explaining = False  # while true, Step keeps its inputs when a search ends
    query = View(read_only=True, help="All of `cover`'s arguments")

    def __init__(
        self,
        subject: Subject,
        *,
        witness: Witness | None = None,
        suite: Any = None,
        tab: str | None = None,
        **options: Any,
    ) -> None:
        check_subject(subject)
        self.subject, first = subject, Query.first(subject).revised(subject, **options)
        witness = None if witness is None else replayed(subject, witness)
        if suite is not None:
            from deepcover_lab.widgets.sweep.runs import opened

            suite = opened(subject, suite)
        tab = ("Explore" if suite is None else "Coverage") if tab is None else tab
        self._state = State(first)
        self.worker = Worker()  # it does all of Explore's drawing, so that pictures never mix
        super().__init__(_dom_classes=["dc-lab"])
        self._tabs = Tabs(self)
        check_choice("tab", tab, self._tabs.titles)
        self.children = [
            style.stylesheet(),
            widgets.HTML(title_html(subject)),
            self._tabs.message,
            self._tabs,
        ]
        if witness is not None:
            self.show(witness, options)
        elif options.keys() & {"condition", "decision"}:
            self.choose()
        else:  # the frame does not wait for Explore to be built
            self._submit(partial(self._open, first))
        if suite is not None:
            self.coverage.add(suite)
        self.tab = tab

    def __repr__(self) -> str:
        return f"<Lab on {self.subject!r}: {self.query.code()}>" if self.comm else "<Lab, closed>"

    def __getattr__(self, name: str) -> Any:
        """Each tab goes by its title in lower case."""
        for title in (*OWN_TABS, *TABS):
            if title.lower() == name:
                return self._tabs.get(title)
        return super().__getattribute__(name)

    def __setattr__(self, name: str, value: Any) -> None:
        if not name.startswith("_") and not hasattr(type(self), name) and "_tabs" in vars(self):
            check_choice("option", name, [*NAMES, "witness", "position", "tab"])
        super().__setattr__(name, value)

    def choose(self, **changes: Any) -> None:
        """Change any of `cover`'s arguments together, and search."""
        query = self.query.revised(self.subject, **changes)
        self._begin(query, partial(query.search, self.subject))

    def show(self, result: Outcome, options: Mapping[str, Any] | None = None) -> None:
        """Open this very result in Explore, with the controls set to match it and the search's `options`.

        A pair that no search has tried is searched now.
        """
        if not isinstance(result, NotFound):
            result = replayed(self.subject, result)
        given = {
            name: value for name, value in (options or {}).items() if name in NAMES and value is not None
        }
        given |= {name: getattr(result, name) for name in NAMES[:3]} | {"start": None, "constraints": None}
        query = self.query.revised(self.subject, **given)
        if isinstance(result, NotFound) and result.obstacle is Obstacle.UNTRIED:
            self._begin(query, partial(query.search, self.subject))
        else:
            self._begin(query, lambda *_: (query, result), is_given=True)
        self.tab = "Explore"

    def explain(self, number: Any, other: Any = None) -> None:
        """Open a mislabelled input in Step, beside the nearest input of its class that the model gets right.

        With `other`, a new version of the model, follow any input through both. A Replay opens its changed inputs.
        """
        self.explaining = True
        self._tabs.outdate()
        self.step.show(number, other=other)
        self.tab = "Step"

    def wait(self, timeout: float | None = None) -> Outcome | None:
        """The result, once it is on show. A search's error is raised here too."""
        if not self.worker.wait(timeout):
            raise TimeoutError(f"The lab is still searching after {timeout} seconds.")
        if self.error is not None:
            raise self.error
        return self.result

    def code(self, query: Query) -> str:
        """The query as a line that runs in this notebook."""
        names = name_for(import_module("deepcover_lab"), "dc"), name_for(self.subject, "subject")
        return query.code(*names, partial(name_for, self, "lab"))

    def stop(self) -> None:
        """Ask each tab to end its long work, and keep what it has."""
        for tab in self._tabs.built:
            tab.stop()

    @property
    def holds_work(self) -> bool:
        return any(tab.holds_work for tab in self._tabs.built)

    def close(self) -> None:
        """Stop searching, and free every widget and figure."""
        if self.comm is not None and "_tabs" in vars(self):
            self.worker.close()
            self._tabs.close()
            style.close_children(self)
        super().close()

    @property
    def position(self) -> float:
        """The slider, from 0 at x1 to 1 at x2."""
        return self.explore.answer.slider.value

    @position.setter
    def position(self, value: float) -> None:
        if not (isinstance(value, int | float) and 0 <= value <= 1):
            raise InputError(f"position runs from 0, at x1, to 1, at x2, not {value!r}.")
        self.explore.answer.slider.move_to(value)

    @property
    def tab(self) -> str:
        return self._tabs.selected

    @tab.setter
    def tab(self, title: str) -> None:
        check_choice("tab", title, self._tabs.titles)
        self._tabs.selected_index = self._tabs.titles.index(title)

    def _open(self, query: Query, cancelled: Cancelled, early: Early) -> tuple[Query, Outcome]:
        """The first search. Explore is built beside it, while the model compiles."""
        with ThreadPoolExecutor(1) as beside:
            beside.submit(copy_context().run, self._tabs.message.guard(self._tabs.get), "Explore")
            return query.opening(self.subject, cancelled, early)

    def _begin(self, query: Query, search: Search, is_given: bool = False) -> None:
        if self.comm is None:
            raise InputError("This lab is closed. Open another with dc.lab(subject).")
        self.worker.cancel()
        self.explaining = False
        self.explore.searching(query)
        self._enter(State(query))
        if self.query is query:  # an observer may have chosen again
            self._submit(search, is_given)

    def _submit(self, search: Search, is_given: bool = False) -> None:
        query, shown = self.query, set[bool]()  # whether each early witness met the goal

        def job(cancelled: Cancelled) -> tuple[State, Scene | None]:
            state = State(*search(cancelled, partial(show_early, cancelled)))
            return state, Scene.of(self.subject, state.result) if isinstance(state.result, Witness) else None

        def show_early(cancelled: Cancelled, searched: Query, witness: Witness) -> None:
            """While the search goes on. Another witness takes its place only by meeting the goal."""
            if not shown & {True, is_met := GOALS[searched.goal].is_met(witness)}:
                shown.add(is_met)
                self.worker.meanwhile(
                    cancelled, partial(show, State(searched), Scene.of(self.subject, witness))
                )

        def show(state: State, scene: Scene | None = None) -> None:
            is_early = state.result is None and state.error is None
            self.explore.show(state.query, scene or state.error or state.result, is_early, is_given)
            self._enter(state)

        self.worker.submit(job, lambda done: show(*done), lambda error: show(State(query, error=error)))

    def _enter(self, state: State) -> None:
        before, self._state = self._state, state
        for name in (*NAMES, "query", "error", "result", "witness"):
            old, new = before.get(name), self._state.get(name)  # an observer may have chosen again
            if old is not new and not (isinstance(old, Feature) and old == new):
                self.notify_change(traitlets.Bunch(name=name, old=old, new=new, owner=self, type="change"))
        self._tabs.outdate()


def lab(subject: Subject | None = None, **options: Any) -> Any:
    """The lab on a subject. It takes `cover`'s arguments by name, a `witness` or a `suite` to open, and a `tab`.

    With no subject it asks for an example or for files, and then has the lab as `.lab`.
    """
    if subject is not None:
        return Lab(subject, **options)
    if options:
        raise InputError("Options need a subject: dc.lab(subject, ...). dc.example() gives one.")
    from deepcover_lab.widgets.start_page import StartPage

    return StartPage(Lab)
