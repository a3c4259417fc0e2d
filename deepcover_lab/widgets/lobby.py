"""What `dc.lab()` shows with no subject: a way to choose one, and then its lab."""

from collections.abc import Callable
from typing import Any

import ipywidgets as widgets

from deepcover_lab.subject import Subject
from deepcover_lab.widgets import style
from deepcover_lab.widgets.opener import Opener


class Lobby(widgets.VBox):
    def __init__(self, make_lab: Callable[[Subject], Any]) -> None:
        self.lab: Any = None
        self._make_lab, self._room = make_lab, widgets.VBox()
        self.opener = Opener(self._enter)
        self._again = widgets.Button(description="Open another model", layout={"width": "180px"})
        self._again.on_click(lambda _: self._offer(True))
        super().__init__([style.stylesheet(), self.opener, self._room, self._again])
        self._offer(True)
        self.add_class("dc-lab")

    def __repr__(self) -> str:
        return repr(self.lab) if self.lab else "<Lab, waiting for a model>"

    def close(self) -> None:
        if self.comm is not None:
            style.close_children(self)
        super().close()

    def _offer(self, choosing: bool) -> None:
        style.set_visible(self.opener, choosing)
        style.set_visible(self._room, not choosing)
        style.set_visible(self._again, not choosing)

    def _enter(self, subject: Subject) -> None:
        old, self.lab = self.lab, self._make_lab(subject)
        self._room.children = [self.lab]
        self._offer(False)
        if old is not None:
            old.close()
