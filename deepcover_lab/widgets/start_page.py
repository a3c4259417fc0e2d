"""What `dc.lab()` shows with no subject: a way to choose one, and then its lab."""

from collections.abc import Callable
from functools import partial
from typing import Any

import ipywidgets as widgets

from deepcover_lab.subject import Subject
from deepcover_lab.widgets.kit import style
from deepcover_lab.widgets.kit.panel import Panel
from deepcover_lab.widgets.namespace import name_for
from deepcover_lab.widgets.opener import Opener
from deepcover_lab.widgets.sweep.runs import Run


class StartPage(Panel):
    """`lab` is the one last on show. An earlier one stays in `labs` if it holds a suite."""

    def __init__(self, make_lab: Callable[..., Any]) -> None:
        super().__init__()
        self.lab: Any = None
        self.labs: list[Any] = []
        self._make_lab, self.opener = make_lab, Opener(self._open)
        self._pages, self._ways_back, self._names = widgets.VBox(), style.controls(), widgets.HTML()
        self.another = self.button("Open another model", self._choose)
        self.revise = self.button("Change the scale or options", partial(self._choose, revising=True))
        self._ways_out = style.controls(self.another, self.revise, self._names.add_class("dc-wide"))
        self.fill(self.notice, self._ways_back, self.opener, self._pages, self._ways_out)
        self.remove_class("dc-panel")
        self._show(None)

    def __repr__(self) -> str:
        return repr(self.lab) if self.lab else "<Lab, waiting for a model>"

    def _choose(self, revising: bool = False) -> None:
        self.lab.stop()
        self.opener.offer(self.lab.subject if revising else None)
        self._show(None)

    def _open(self, subject: Subject, suite: Run | None) -> None:
        lab = self._make_lab(subject, suite=suite)
        back = self.button(f"Back to {subject.name}", partial(self._back_to, lab), icon="arrow-left")
        kept = {lab: back}
        for old, button in zip(self.labs, self._ways_back.children):
            if old.holds_work:
                kept[old] = button
            else:
                old.close()
                button.close()
        self.labs = self._pages.children = list(kept)
        self._ways_back.children = list(kept.values())
        self._enter(lab)

    def _back_to(self, lab: Any) -> None:
        self.opener.stop()
        self._enter(lab)

    def _enter(self, lab: Any) -> None:
        self.lab = lab
        names = f"<code>{name_for(lab.subject, 'subject')}</code> and <code>{name_for(lab, 'lab')}</code>"
        self._names.value = f"<small>In Python, the model and this lab are {names}.</small>"
        style.set_visible(self.revise, lab.subject is self.opener.subject)
        self._show(lab)

    def _show(self, shown: Any) -> None:
        """None is the opener."""
        for lab in self.labs:
            style.set_visible(lab, lab is shown)
        for part in (self.opener, self._ways_back):
            style.set_visible(part, shown is None)
        style.set_visible(self._ways_out, shown is not None)
        self.reveal(self._ways_back if shown is None else self._pages)
