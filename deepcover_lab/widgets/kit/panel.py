"""What the tabs and the opener share: background work, errors on show, and closing."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import ipywidgets as w

from deepcover_lab.widgets.kit import style
from deepcover_lab.widgets.kit.attention import Attention
from deepcover_lab.widgets.kit.worker import Worker


class Panel(w.VBox):
    """`notice` shows messages and errors; a subclass gives it a place among what it passes to `fill`."""

    def __init__(self, worker: Worker | None = None) -> None:
        self.worker = worker or Worker()
        self._workers = [self.worker]
        self._here = threading.local()
        super().__init__(_dom_classes=["dc-lab", "dc-panel", "tex2jax_ignore", "mathjax_ignore"])
        self.notice = style.MessageBox()
        self._attention = Attention(layout={"display": "none"})

    def __repr__(self) -> str:
        """Short, since a saved notebook keeps it."""
        return f"<{type(self).__name__}>"

    def fill(self, *children: w.Widget) -> None:
        self.children = [style.stylesheet(), self._attention, *children]

    def reveal(self, *answers: w.DOMWidget | str) -> None:
        """Scroll as little as shows these, the first above all, if the user's last action was in this lab."""
        self._attention.reveal(*answers)

    def new_worker(self, replacing: Worker | None = None) -> Worker:
        if replacing is None:
            self._workers.append(worker := Worker())
        else:
            self._workers[self._workers.index(replacing)] = worker = Worker()
            replacing.close()
        return worker

    def work(self, job: Callable[[], Any], done: Callable[[Any], object], on: Worker | None = None) -> None:
        (on or self.worker).submit(lambda _cancelled: job(), done, self.fail)

    def wait(self, timeout: float | None = None) -> bool:
        """Block until the background work is done and shown. False if a part of it outlasts `timeout` seconds."""
        return all(worker.wait(timeout) for worker in self._workers)  # in the order that they hand work on

    def guarded(self, action: Callable[..., object]) -> Callable[..., None]:
        return style.guarded(action, self.fail)

    def on(self, control: w.Widget, action: Callable[[], object]) -> None:
        """Call `action` when the user clicks a button, or changes a control."""

        def act(_event: Any) -> None:
            if not getattr(self._here, "quiet", False):
                self.notice.clear()
                action()

        if isinstance(control, w.Button):
            control.on_click(self.guarded(act))
        else:
            control.observe(self.guarded(act), "value")

    def button(self, text: str, action: Callable[[], object], **traits: Any) -> w.Button:
        made = w.Button(description=text, layout={"width": "auto"}, **traits)
        self.on(made, action)
        return made

    @contextmanager
    def quietly(self) -> Iterator[None]:
        """Set controls without calling their actions. The user's changes on another thread still count."""
        self._here.quiet = True
        try:
            yield
        finally:
            self._here.quiet = False

    def fail(self, error: Exception) -> None:
        self.notice.error(error)

    def close(self) -> None:
        for worker in self._workers:
            worker.close()
        if self.comm is not None:
            style.close_children(self)
        super().close()
