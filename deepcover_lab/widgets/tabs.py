"""Tabs that are built when first wanted, and brought up to date only while on show."""

import threading
from collections.abc import Callable
from typing import Any

import ipywidgets as widgets

from deepcover_lab.widgets import style


class LazyTabs(widgets.Tab):
    """`update(title, content)` may return a note. It goes in `message`, as does any error."""

    def __init__(
        self, makers: dict[str, Callable[[], Any]], update: Callable[[str, Any], str | None]
    ) -> None:
        self._makers, self._update = makers, update
        self._built: dict[str, Any] = {}
        self._notes: dict[str, str | None] = {}  # of the tabs that are up to date
        self._lock = threading.RLock()
        self.message = style.MessageBox()
        super().__init__([widgets.VBox() for _ in makers], titles=list(makers))
        self.observe(self._refresh, "selected_index")

    @property
    def selected(self) -> str:
        return self.titles[self.selected_index or 0]

    def get(self, title: str) -> Any:
        """The tab's content, built and up to date; None if there is no such tab."""
        with self._lock:
            if title not in self._makers:
                return None
            if title not in self._built:
                self._built[title] = self._makers[title]()
                self.children[self.titles.index(title)].children = [self._built[title]]
            if title not in self._notes:
                self._notes[title] = self._update(title, self._built[title])
            return self._built[title]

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
