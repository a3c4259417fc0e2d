"""The Step tab: a debugger for two inputs, or two versions of a model, a layer at a time."""

import threading
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import ipywidgets as w
import numpy as np

from deepcover_lab.criteria.proof import Proof
from deepcover_lab.debug.cause import Cause
from deepcover_lab.debug.tracing import Trace
from deepcover_lab.errors import InputError
from deepcover_lab.proofs.settling import dead_neurons
from deepcover_lab.subject import Subject
from deepcover_lab.views.debug import neurons, trace as views
from deepcover_lab.widgets.kit.errand import Errand
from deepcover_lab.widgets.kit.picker import Picker
from deepcover_lab.widgets.kit.style import MessageBox, card, controls, hidden, set_visible
from deepcover_lab.widgets.kit.worker import Cancelled
from deepcover_lab.widgets.step.cause_card import CauseCard, SwapCard
from deepcover_lab.widgets.step.input_bar import InputBar
from deepcover_lab.widgets.step.layer_view import LayerView
from deepcover_lab.widgets.tabs import Tab

SHOWN = {"u, before": "u", "v, activated": "v"}


class StepTab(Tab):
    """`trace` is on show, at the layer `layer.value` and its neuron `neuron.value`."""

    def __init__(self, subject: Subject, lab: Any = None) -> None:
        super().__init__(subject, lab)
        self.trace: Trace | None = None
        self.chosen: list[int] = []  # the neurons that an edit applies to
        self._pending: list[Callable[[Any], Trace]] = []  # changes to `trace` that are not yet on show
        self._proofs: dict[str, dict[int, Proof]] = {}  # of each layer's dead neurons
        self._drawing = threading.RLock()  # traces arrive on the worker's thread, steps on the kernel's
        self._running = Errand(self, self._failed, on_stop=lambda: self._pending.clear())
        prover, self._profiler = self.new_worker(), self.new_worker()
        self.inputs = InputBar(self, subject, self.show)
        self.why, self.swaps = CauseCard(self, self._put_back), SwapCard(self, self._swap)
        self.view = LayerView(self, subject, self._picked)
        self.host, self.remark = self.view.host, MessageBox()
        self.heading, self.effect, self.profile = (w.HTML().add_class("dc-trace") for _ in range(3))
        self.path = Picker(self.guarded(lambda place: self.step(place - self.layer.index)))
        steps, self._edits = self._step_controls(), w.VBox([self._neuron_controls(), self.effect])
        self._layers = card(
            "Layers", steps, self.remark, self.path.add_class("dc-trace"), note=views.DIFFERENCE
        )
        neuron = card("This neuron", self._edits, self.profile, note="What if it were different?")
        self._body = w.VBox([self.why, self.swaps, self._layers, self.view.card, neuron, self.view.changes])
        set_visible(self._body, False)
        styles = hidden(views.styled(""))  # once: a new <style> at each step would restyle the whole page
        self.fill(styles, self.inputs, self._running, self.notice, self._body.add_class("dc-suite"))
        self.show(*self.inputs.pair)
        if subject.network.is_small and (subject.truth == subject.predictions).any():
            prover.submit(self._prove, self._proved, self.fail)

    def follow(self) -> str | None:
        return None if self.lab.explaining else self.follow_witness(self.show)

    def show(self, x1: Any, x2: Any = None, *, other: Any = None) -> None:
        """Takes what `trace` takes; or a Replay, whose changed inputs then fill a menu."""

        def start(_before: Trace | None) -> Trace:
            _ = self.subject.profile.ranges  # a pass over the data, which a step must not wait for
            return self.inputs.traced(x1, x2, other)

        self.reveal(self.inputs, self._running, self.notice)
        self._change(start, afresh=True)

    def step(self, by: int) -> None:
        self.layer.index = int(np.clip(self.layer.index + by, 0, len(self.subject.layers) - 1))

    def _step_controls(self) -> w.Box:
        self.layer = w.Dropdown(description="Layer", options=self.subject.layers)
        self.values = w.Dropdown(description="Show", options=SHOWN)
        self.threshold = w.FloatText(0.5, step=0.05, description="Difference above")
        self.on(self.layer, self._stepped)
        self.on(self.values, self._draw)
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
        self.on(self.neuron, lambda: self._picked([self.neuron.value], False))
        self.put_back = self.button(views.TWO_INPUTS.put_back, partial(self._edit, "x1"))
        self.switch_off = self.button("Switch off", partial(self._edit, "off"))
        undo = self.button("Undo edits", partial(self._change, lambda trace: trace.unedited))
        return controls(self.neuron, self.put_back, self.switch_off, undo, self.heading)

    @property
    def _shown(self) -> Trace:
        if self.trace is None:
            raise InputError("Choose two inputs first.")
        return self.trace

    def _run_to(self, threshold: w.FloatText | None) -> None:
        difference = None if threshold is None else threshold.value
        what = "a sign flips" if difference is None else f"the difference is above {difference:g}"
        layer = self._shown.run_to(difference=difference)
        self.layer.value = layer or self.layer.value
        self.remark.say(
            f"{layer} is the first layer where {what}." if layer else f"There is no layer where {what}."
        )
        self.reveal(self._layers, self.view.card)

    def _stepped(self) -> None:
        self._enter_layer()
        self.reveal(self._layers, self.view.card)

    def _picked(self, picked: list[int], adds: bool) -> None:
        self._choose(sorted({*picked, *(self.chosen if adds else ())}), picked[0])
        self._draw()
        self.reveal(self._edits)

    def _choose(self, chosen: list[int], shown: int) -> None:
        self.chosen = chosen
        with self.quietly():
            self.neuron.max = self.subject.layer(self.layer.value).size - 1
            self.neuron.value = shown

    def _edit(self, to: str) -> None:
        feature = self.layer.value, self.chosen
        self._change(lambda trace: trace.what_if(feature, to))

    def _put_back(self, cause: Cause) -> None:
        """Goes to the cause's layer, and makes it the only edit."""
        self.layer.value = cause.layer
        layer, strongest = self._shown.unedited[self.layer.value], cause.parts[cause.chosen[0]]
        self._choose(cause.places, int(strongest[np.abs(layer.v2 - layer.v1)[strongest].argmax()]))
        self._change(lambda trace: trace.unedited.what_if((layer.name, cause.places)))

    def _swap(self, layers: tuple[str, ...]) -> None:
        self.layer.value = layers[0]
        self._change(lambda trace: trace.with_old(*layers))

    def _change(self, change: Callable[[Any], Trace], afresh: bool = False) -> None:
        """A job replaces the one before it, so each makes all the changes that are not yet on show."""
        self._running.cancel()
        self._pending = [change] if afresh else [*self._pending, change]
        pending, shown = tuple(self._pending), self.trace
        self._running.run(
            "Running the model…",
            lambda _: reduce(lambda trace, then: then(trace), pending, shown),
            self._arrived,
        )

    def _failed(self, error: Exception) -> None:
        self._pending = []
        self.fail(error)

    def _arrived(self, trace: Any) -> None:
        with self._drawing:
            before, self.trace, self._pending = self.trace, trace, []
            self.remark.clear()
            if before is not None and before.unedited is trace.unedited:
                self._draw()
                self.reveal(self._edits, self.path)
                return
            with self.quietly():
                self.layer.value = getattr(trace, "parts_at", None) or self.subject.layers[0]
            self.inputs.show(trace)
            self.why.show(trace.unedited)
            self.swaps.show(trace.unedited)
            self._enter_layer()
            set_visible(self._body, True)
            self.notice.clear()

    def _prove(self, cancelled: Cancelled) -> dict[str, dict[int, Proof]]:
        unseen = [name for name, (_, highest) in self.subject.profile.ranges.items() if highest.min() <= 0]
        return {name: dead_neurons(self.subject, name, cancelled) for name in unseen}

    def _proved(self, proofs: dict[str, dict[int, Proof]]) -> None:
        with self._drawing:
            self._proofs = proofs
            if self.trace is not None and any(proofs.values()):
                self._draw()

    def _enter_layer(self) -> None:
        with self._drawing:
            layer = self._shown[self.layer.value]
            self._choose([layer.most_changed], layer.most_changed)
            self.put_back.disabled = self.switch_off.disabled = layer.name == self.subject.head.layer
            self.remark.clear()
            self._draw()

    def _draw(self) -> None:
        with self._drawing:
            trace, words, layer = self._shown, views.wording(self._shown), self._shown[self.layer.value]
            neuron, proofs = trace.neuron(layer.name, self.neuron.value), self._proofs.get(layer.name, {})
            kinds = neurons.kinds_of(layer, proofs, words)
            self.path.value, self.effect.value = views.path_html(trace, layer.name), views.effect_html(trace)
            self.view.show(layer, kinds, words, self.values.value, neuron.number, self.chosen)
            self.put_back.description = words.put_back
            self.heading.value = neurons.neuron_heading(
                trace, neuron, kinds, proofs.get(neuron.number), len(self.chosen) - 1
            )
            self.profile.add_class("dc-stale")
            self.work(partial(neurons.neuron_html, neuron), self._profiled, self._profiler)

    def _profiled(self, html: str) -> None:
        self.profile.value = html
        self.profile.remove_class("dc-stale")
