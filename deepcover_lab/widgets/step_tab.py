"""The Step tab: a debugger for any two inputs, a layer at a time."""

import threading
from functools import lru_cache, partial
from typing import Any

import ipywidgets as w
import numpy as np

from deepcover_lab.debug.cause import Cause
from deepcover_lab.debug.tracing import Trace, trace
from deepcover_lab.errors import InputError
from deepcover_lab.subject import Subject
from deepcover_lab.views import palette, trace as views
from deepcover_lab.views.canvas import escape
from deepcover_lab.views.heatmap import Heatmap, Mark, Panel, Row, flipped
from deepcover_lab.views.mosaic import Mosaic
from deepcover_lab.widgets.cause_card import CauseCard
from deepcover_lab.widgets.kit.host import BokehHost
from deepcover_lab.widgets.kit.picker import Picker
from deepcover_lab.widgets.kit.style import card, controls, hidden, set_visible
from deepcover_lab.widgets.tabs import Tab

HINT = "Orange is + and blue is −. Click a neuron; drag or shift-click to edit several."
MOST_OUTLINES = 60  # more would hide the values; they are still listed
SHOWN = {"u, before": "u", "v, activated": "v"}


class StepTab(Tab):
    """`trace` is on show, at the layer `layer.value` and its neuron `neuron.value`."""

    place = 10

    def __init__(self, subject: Subject, lab: Any = None) -> None:
        super().__init__(subject, lab)
        self.trace: Trace | None = None
        self.chosen: list[int] = []  # the neurons that an edit applies to
        self._drawing = threading.RLock()  # traces arrive on the worker's thread, steps on the kernel's
        self._profiler = self.new_worker()
        self._mosaic = lru_cache(16)(lambda layer, page: Mosaic(subject.layer(layer), page))
        self._heatmap = Heatmap(["at x1", "at x2", "changed sign"], self.guarded(self._picked), 820)
        self.host = BokehHost(self._heatmap.figure)
        self.table, self.heading, self.effect, self.profile = (
            w.HTML().add_class("dc-trace") for _ in range(4)
        )
        self.path = Picker(self.guarded(lambda place: self.step(place - self.layer.index))).add_class(
            "dc-trace"
        )
        self.why = CauseCard(self, self._put_back)
        self._caption = w.HTML().add_class("dc-soft")
        inputs, steps, edits = self._input_controls(), self._step_controls(), self._neuron_controls()
        layers = card("Layers", steps, self.path, note=views.DIFFERENCE)
        layer = card("This layer", self._caption, self.host, self.table, note=HINT)
        neuron = card(
            "This neuron", edits, self.effect, self.profile, note="What if it were different at x2?"
        )
        self._body = w.VBox([self.why, layers, layer, neuron])
        set_visible(self._body, False)
        styles = hidden(views.styled(""))  # once: a new <style> at each step would restyle the whole page
        self.fill(styles, inputs, self.notice, self._body.add_class("dc-suite"))
        self.show(0, min(1, len(subject.x) - 1))

    def follow(self) -> str | None:
        return None if self.lab.explaining else self.follow_witness(self.show)

    def show(self, x1: Any, x2: Any = None) -> None:
        """Takes what `trace` takes: two inputs or their numbers, a Witness, or one mislabelled input."""

        def job() -> Trace:
            _ = self.subject.profile.ranges  # a pass over the data, which a step must not wait for
            return trace(self.subject, x1, x2)

        self.notice.say("Running the model…")
        self.work(job, partial(self._traced, x1_was_given=x2 is not None))

    def step(self, by: int) -> None:
        self.layer.index = int(np.clip(self.layer.index + by, 0, len(self.subject.layers) - 1))

    def _input_controls(self) -> w.Box:
        self.numbers = [w.Text(description=f"{x}: input no.", continuous_update=False) for x in ("x1", "x2")]
        for number in self.numbers:
            self.on(number, self._typed)
        self.nearest = self.button(
            "Compare x2 with the nearest correct input", lambda: self.show(self._shown.numbers[1])
        )
        set_visible(self.nearest, False)
        return controls(*self.numbers, self.nearest)

    def _step_controls(self) -> w.Box:
        self.layer = w.Dropdown(description="Layer", options=self.subject.layers)
        self.values = w.Dropdown(description="Show", options=SHOWN)
        self.threshold = w.FloatText(0.5, step=0.05, description="Difference above")
        self.on(self.layer, self._enter_layer)
        self.on(self.values, self._draw_heatmap)
        return controls(
            self.button("Back", partial(self.step, -1)),
            self.button("Forward", partial(self.step, 1), button_style="primary"),
            self.layer,
            self.button("Run to first flip", partial(self._run_to, None)),
            self.button("Run to difference", partial(self._run_to, self.threshold)),
            self.threshold,
            self.values,
        )

    def _neuron_controls(self) -> w.Box:
        self.neuron = w.BoundedIntText(description="Neuron")
        self.on(self.neuron, lambda: self._picked(self.layer.value, [self.neuron.value], False))
        self._edit_buttons = [
            self.button("Set to its value at x1", partial(self._edit, "x1")),
            self.button("Switch off", partial(self._edit, "off")),
        ]
        return controls(self.neuron, *self._edit_buttons, self.button("Undo edits", self._undo), self.heading)

    @property
    def _shown(self) -> Trace:
        if self.trace is None:
            raise InputError("Choose two inputs first.")
        return self.trace

    def _typed(self) -> None:
        """An empty box keeps the input on show, which need not be in the data."""
        texts = [number.value.strip().removeprefix("#") for number in self.numbers]
        if wrong := [text for text in texts if text and not text.isdecimal()]:
            raise InputError(
                f"{wrong[0]!r} is no input's number. They run from 0 to {len(self.subject.x) - 1}."
            )
        self.show(*(int(text) if text else getattr(self._shown, x) for text, x in zip(texts, ("x1", "x2"))))

    def _run_to(self, threshold: w.FloatText | None) -> None:
        difference = None if threshold is None else threshold.value
        what = "a sign flips" if difference is None else f"the difference is above {difference:g}"
        if (layer := self._shown.run_to(difference=difference)) is None:
            self.notice.say(f"There is no layer where {what}.")
        elif layer == self.layer.value:
            self.notice.say(f"This is the first layer where {what}.")
        else:
            self.layer.value = layer

    def _picked(self, _layer: str, neurons: list[int], shift: bool) -> None:
        self._choose(sorted({*neurons, *(self.chosen if shift else ())}), neurons[0])
        self._draw_neuron()

    def _choose(self, neurons: list[int], shown: int) -> None:
        self.chosen = neurons
        with self.quietly():
            self.neuron.max = self.subject.layer(self.layer.value).size - 1
            self.neuron.value = shown

    def _edit(self, to: str) -> None:
        self.work(partial(self._shown.what_if, (self.layer.value, self.chosen), to), self._edited)

    def _put_back(self, cause: Cause) -> None:
        """Goes to the cause's layer, and makes it the only edit."""
        self.layer.value = cause.layer
        layer, strongest = self._shown.unedited[self.layer.value], cause.parts[cause.chosen[0]]
        self._choose(cause.places, int(strongest[np.abs(layer.v2 - layer.v1)[strongest].argmax()]))
        self.work(partial(self._shown.unedited.what_if, (layer.name, cause.places)), self._edited)

    def _undo(self) -> None:
        self.work(lambda: self._shown.unedited, self._edited)

    def _traced(self, traced: Trace, x1_was_given: bool) -> None:
        with self._drawing:
            self.trace = traced
            with self.quietly():
                for box, number in zip(self.numbers, traced.numbers):
                    box.value, box.placeholder = "" if number is None else str(number), "not in the data"
                self.layer.index = 0
            second = traced.numbers[1]
            is_wrong = second is not None and self.subject.truth[second] != self.subject.predictions[second]
            set_visible(self.nearest, x1_was_given and is_wrong)
            self.why.show(traced)
            self._enter_layer()
            set_visible(self._body, True)
            self.notice.clear()

    def _edited(self, edited: Trace) -> None:
        with self._drawing:
            self.trace = edited
            self._draw()

    def _enter_layer(self) -> None:
        with self._drawing:
            layer = self._shown[self.layer.value]
            self._choose([layer.most_changed], layer.most_changed)
            for button in self._edit_buttons:
                button.disabled = layer.name == self.subject.head.layer
            self._draw()

    def _draw(self) -> None:
        self.path.value = views.path_html(self._shown, self.layer.value)
        self.effect.value = views.effect_html(self._shown)
        self.table.value = views.layer_html(self._shown[self.layer.value])
        self._draw_neuron()

    def _draw_neuron(self) -> None:
        with self._drawing:
            neuron = self._shown.neuron(self.layer.value, self.neuron.value)
            self.heading.value = views.neuron_heading(neuron, len(self.chosen) - 1)
            self.profile.add_class("dc-stale")
            self._draw_heatmap()
            self.work(partial(views.neuron_html, neuron), self._profiled, self._profiler)

    def _profiled(self, html: str) -> None:
        self.profile.value = html
        self.profile.remove_class("dc-stale")

    def _draw_heatmap(self) -> None:
        with self._drawing, self.host.hold():
            layer, kind = self._shown[self.layer.value], self.values.value
            mosaic = self._mosaic(layer.name, self._mosaic(layer.name, 0).page_of(self.neuron.value))
            values = (layer.u1, layer.u2) if kind == "u" else (layer.v1, layer.v2)
            scale = float(np.abs(values).max())
            panels = [Panel(x, kind, scale) for x in values] + [flipped(layer.u1, layer.u2)]
            self._heatmap.show([Row(mosaic, panels)])
            size = (
                f"{layer.name}: {' × '.join(map(str, mosaic.layer.shape))} neurons, {mosaic.layer.activation}"
            )
            self._caption.value = escape("; ".join([size, *mosaic.omissions]))
            marks = [Mark(layer.name, self.chosen, palette.CONDITION)]
            for neurons, colour in ((layer.dead, palette.ALERT), (layer.always_on, palette.DECISION)):
                marks += [Mark(layer.name, neurons, colour, 2)] * (len(neurons) <= MOST_OUTLINES)
            self._heatmap.mark(marks[::-1])
