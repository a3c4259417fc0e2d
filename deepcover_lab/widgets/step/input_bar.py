"""The controls that choose what is traced: two inputs, or one input and another version of the model."""

from collections.abc import Callable
from os.path import expanduser
from typing import Any

import ipywidgets as w

from deepcover_lab.coverage.replay import Replay
from deepcover_lab.debug.tracing import Trace, VersionTrace, trace
from deepcover_lab.debug.versions import Changes
from deepcover_lab.errors import InputError
from deepcover_lab.subject import Subject
from deepcover_lab.widgets.kit.panel import Panel
from deepcover_lab.widgets.kit.style import set_visible

MOST_CHANGES = 1000  # in the menu


class InputBar(w.Box):
    """Calls `show` with the arguments of `trace`."""

    def __init__(self, panel: Panel, subject: Subject, show: Callable[..., object]) -> None:
        self._panel, self._subject, self._show = panel, subject, show
        self._trace: Trace | None = None
        self.pair: tuple[Any, Any] = 0, min(1, len(subject.samples) - 1)  # the last two inputs on show
        self._changes: Changes | None = None
        self._is_nearest = False  # x1 was chosen for x2
        self.numbers = [w.Text(continuous_update=False) for _ in range(2)]
        self.other = w.Text(description="Compare with a new version", continuous_update=False)
        self.changed = w.Dropdown().add_class("dc-long")
        self.nearest = panel.button("Compare x2 with the nearest correct input", lambda: show(self._shown.x2))
        self.leave = panel.button("Back to one version", lambda: show(*self.pair))
        for number in self.numbers:
            panel.on(number, self._typed)
        panel.on(self.other, self._open_other)
        panel.on(self.changed, self._open_change)
        parts = [*self.numbers, self.other.add_class("dc-long"), self.changed, self.nearest, self.leave]
        super().__init__(parts, _dom_classes=["dc-controls"])
        self._offer(has_other=False, has_mistake=False)

    def traced(self, x1: Any, x2: Any, other: Any) -> Trace:
        """`trace`, or that of a Replay's first changed input. It also finds which other labels have changed."""
        subject, self._is_nearest = self._subject, x2 is None
        if isinstance(x1, Replay):
            assert x1.suite.subject
            changes = Changes.of(subject, x1.suite.subject, subject.samples.like(x1.original.inputs))
            if not len(changes.x):
                raise InputError("The replayed model labels all of the suite's inputs as this one does.")
            self._changes = changes
            return trace(subject, changes.x[0], other=changes.other)
        made = trace(subject, x1, x2, other=other)
        if isinstance(made, VersionTrace) and not (self._changes and self._changes.other is made.other):
            self._changes = Changes.of(subject, made.other, subject.samples.x)
        return made

    def show(self, shown: Trace) -> None:
        self._trace, second, subject = shown, shown.numbers[1], self._subject
        self.pair = self.pair if shown.version else (shown.x1, shown.x2)
        is_wrong = second is not None and subject.truth[second] != subject.predictions[second]
        with self._panel.quietly():
            for box, number in zip(self.numbers, shown.numbers):
                box.value, box.placeholder = "" if number is None else str(number), "not in the data"
            if shown.version and self._changes:
                self._list(self._changes, shown)
            self._offer(shown.version is not None, is_wrong and not self._is_nearest)

    @property
    def _shown(self) -> Trace:
        if self._trace is None:
            raise InputError("Choose two inputs first.")
        return self._trace

    def _offer(self, has_other: bool, has_mistake: bool) -> None:
        self.numbers[0].description = "x1: input no."
        self.numbers[1].description = "Input no." if has_other else "x2: input no."
        self.other.value = ""
        self.other.placeholder = self._shown.versions[1].subject.name if has_other else "the path of its file"
        set_visible(self.numbers[0], not has_other)
        set_visible(self.changed, has_other and self._subject.head.classes > 0)
        set_visible(self.leave, has_other)
        set_visible(self.nearest, has_mistake and not has_other)

    def _list(self, changes: Changes, shown: Trace) -> None:
        names, count = self._subject.class_names, len(changes.x)
        rows = zip(changes.numbers[:MOST_CHANGES], changes.labels)
        entries = [f"#{number}: from {names[old]} to {names[new]}" for number, (old, new) in rows]
        prompt = f"choose one of the first {MOST_CHANGES:,}" if count > MOST_CHANGES else "choose one"
        self.changed.options = [prompt if count else "none", *entries]
        self.changed.description = f"Changed labels: {count:,} of {changes.among:,} inputs"
        self.changed.index = next(
            (n for n, x in enumerate(changes.x[:MOST_CHANGES], 1) if (x == shown.x2).all()), 0
        )

    def _typed(self) -> None:
        """An empty box keeps the input on show, which need not be in the data."""
        texts = [number.value.strip().removeprefix("#") for number in self.numbers]
        if wrong := [text for text in texts if text and not text.isdecimal()]:
            last = len(self._subject.samples) - 1
            raise InputError(f"{wrong[0]!r} is no input's number. They run from 0 to {last}.")
        x1, x2 = (int(text) if text else getattr(self._shown, x) for text, x in zip(texts, ("x1", "x2")))
        if isinstance(self._trace, VersionTrace):
            self._show(x2, other=self._trace.other)
        else:
            self._show(x1, x2)

    def _open_other(self) -> None:
        if path := self.other.value.strip().strip("\"'"):
            self._show(self._shown.x2, other=expanduser(path))

    def _open_change(self) -> None:
        if self._changes and self.changed.index:
            self._show(self._changes.x[self.changed.index - 1], other=self._changes.other)
