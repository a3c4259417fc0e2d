"""What `dc.lab()` shows with no subject: a way to choose one, and then its lab."""

from collections.abc import Callable
from typing import Any

import ipywidgets as widgets

from deepcover_lab.subject import Subject
from deepcover_lab.widgets.kit import style
from deepcover_lab.widgets.kit.panel import Panel
from deepcover_lab.widgets.opener import Opener


class StartPage(Panel):
    def __init__(self, make_lab: Callable[[Subject], Any]) -> None:
        self.lab: Any = None
        self._make_lab, self._page = make_lab, widgets.VBox()
        self.opener = Opener(self._enter)
        super().__init__()
        self._again = self.button("Open another model", lambda: self._offer(True))
        self.fill(self.opener, self._page, style.controls(self._again), self.notice)
        self._offer(True)
        self.remove_class("dc-panel")

    def __repr__(self) -> str:
        return repr(self.lab) if self.lab else "<Lab, waiting for a model>"

    def _offer(self, choosing: bool) -> None:
        style.set_visible(self.opener, choosing)
        style.set_visible(self._page, not choosing)
        style.set_visible(self._again, not choosing)

    def _enter(self, subject: Subject) -> None:
        old, self.lab = self.lab, self._make_lab(subject)
        self._page.children = [self.lab]
        self._offer(False)
        if old is not None:
            old.close()
