"""The lab's tabs. Each is built when first wanted, and follows the lab only while on show."""

import pkgutil
import threading
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import ipywidgets as w

from deepcover_lab.coverage.garbage import making_old
from deepcover_lab.results import Witness
from deepcover_lab.subject import Subject
from deepcover_lab.widgets.kit.panel import Panel
from deepcover_lab.widgets.kit.style import MessageBox, close_children
from deepcover_lab.widgets.kit.worker import Worker

TABS: dict[str, type[Tab]] = {}
# From the left, with the subjects that get each. They are known without their modules, which load when first opened.
OWN_TABS: dict[str, Callable[[Subject], bool]] = {
    "Explore": lambda _: True,
    "Step": lambda _: True,
    "Mistakes": lambda subject: bool((subject.truth != subject.predictions).any()),
    "Plane": lambda subject: subject.samples.flat.shape[1] == 2,
    "Coverage": lambda _: True,
    "LP": lambda _: True,
}
KEPT = "Explore has no witness for its pair, so this tab keeps the inputs that it had."


class Tab(Panel):
    """A subclass, such as `StepTab`, registers itself under its name less "Tab". Alone in a cell it has no `lab`."""

    def __init_subclass__(cls) -> None:
        TABS[cls.__name__.removesuffix("Tab")] = cls

    def __init__(self, subject: Subject, lab: Any = None, worker: Worker | None = None) -> None:
        self.subject, self.lab = subject, lab
        self._followed: object = None
        super().__init__(worker)

    @staticmethod
    def fits(subject: Subject) -> bool:
        return True

    @property
    def holds_work(self) -> bool:
        """Would closing it lose something that took the user time?"""
        return False

    def stop(self) -> None:
        """End any long work, which is about to go out of sight."""

    def follow(self) -> str | None:
        """Catch up with the lab, and perhaps give a note to show above the tabs."""
        return None

    def follow_witness(self, show: Callable[[Any], object], *also: type) -> str | None:
        """Shows each search's witness, or a result of a kind in `also`, once: what the user does next stays."""
        lab = self.lab
        if not isinstance(lab.result, (Witness, *also)):
            return KEPT if lab.error or lab.result is not None else None
        if self._followed is not lab.query:
            self._followed = lab.query
            show(lab.result)
        return None


class Tabs(w.Tab):
    def __init__(self, lab: Any) -> None:
        for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
            if module.name.endswith("_tab") and module.name not in map(_module_of, OWN_TABS):
                import_module(f"{__package__}.{module.name}")
        fitting = OWN_TABS | {title: TABS[title].fits for title in TABS if title not in OWN_TABS}
        titles = [title for title, fits in fitting.items() if fits(lab.subject)]
        self._lab, self._lock, self.message = lab, threading.RLock(), MessageBox(_dom_classes=["dc-tab-note"])
        self._notes: dict[str, str | None] = {}  # of the tabs that are up to date
        super().__init__([w.VBox() for _ in titles], titles=titles)
        self.observe(self._refresh, "selected_index")

    @property
    def selected(self) -> str:
        return self.titles[self.selected_index or 0]

    @property
    def built(self) -> list[Tab]:
        return [tab for page in self.children for tab in page.children]

    def get(self, title: str) -> Any:
        """The tab, built and up to date; None if it does not fit the subject."""
        with self._lock:
            if title not in self.titles or self.comm is None:
                return None
            page = self.children[self.titles.index(title)]
            if title in OWN_TABS and title not in TABS:
                with making_old():
                    import_module(f"{__package__}.{_module_of(title)}")
            page.children = page.children or [TABS[title](self._lab.subject, self._lab)]
            if title not in self._notes:
                self._notes[title] = page.children[0].follow()
            return page.children[0]

    def close(self) -> None:
        with self._lock:  # a tab may be in the making
            if self.comm is not None:
                close_children(self)
            super().close()

    def outdate(self) -> None:
        with self._lock:
            self._notes.clear()
            self._refresh()

    def _refresh(self, _change: Any = None) -> None:
        with self._lock:
            self.message.clear()
            self.message.guard(self.get)(self.selected)
            if note := self._notes.get(self.selected):
                self.message.say(note)


def _module_of(title: str) -> str:
    return f"{title.lower()}_tab"
