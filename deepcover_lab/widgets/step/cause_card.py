"""The cards that explain why two inputs get different labels, and how two versions differ."""

from collections.abc import Callable
from functools import partial

import ipywidgets as w

from deepcover_lab.debug.cause import Cause
from deepcover_lab.debug.tracing import Trace, VersionTrace
from deepcover_lab.views.debug.mistakes import causes_html, swaps_html
from deepcover_lab.views.style import heading_html
from deepcover_lab.widgets.kit.errand import Errand
from deepcover_lab.widgets.kit.panel import Panel
from deepcover_lab.widgets.kit.picker import Picker
from deepcover_lab.widgets.kit.style import controls, set_visible


class CauseCard(w.VBox):
    """`causes` grows in the background: the input's, then each layer's. `on_pick` gets a layer's when clicked."""

    def __init__(self, panel: Panel, on_pick: Callable[[Cause], object]) -> None:
        self.causes: list[Cause] = []
        self._panel, self._errand = panel, Errand(panel, on_stop=lambda: set_visible(self._offer, True))
        self.find = panel.button("Find the cause", self._find)
        self.findings = Picker(panel.guarded(lambda place: on_pick(self.causes[place + 1]))).add_class(
            "dc-trace"
        )
        self._offer = controls(self.find)
        title = w.HTML(heading_html("Why the labels differ", "each cause is confirmed by the unedited model"))
        super().__init__([title, self._offer, self.findings, self._errand])
        self.add_class("dc-card")

    def show(self, trace: Trace) -> None:
        """The search runs the model hundreds of times, so a large model waits for the button."""
        self._errand.cancel()
        self._trace, self.causes, self.findings.value = trace, [], ""
        differ = not trace.version and trace.labels is not None and trace.labels[0] != trace.labels[1]
        set_visible(self, differ)
        set_visible(self._offer, True)
        if differ and trace.subject.network.is_small:
            self._find()

    def _find(self) -> None:
        set_visible(self._offer, False)
        subject = self._trace.subject
        layers = [None, *(name for name in subject.layers if name != subject.head.layer)]
        self._search(layers[len(self.causes) :])

    def _search(self, layers: list[str | None]) -> None:
        def found(cause: Cause) -> None:
            self.causes.append(cause)
            self.findings.value = causes_html(self._trace, self.causes)
            if cause.layer is None:
                self._panel.reveal(self)
            self._search(layers[1:])

        if layers:
            trace, doing = self._trace, f"Looking for the cause in {layers[0] or 'the input'}…"
            self._errand.run(doing, lambda _: trace.cause(layers[0]), found)


class SwapCard(w.VBox):
    """For a trace of two versions. `on_pick` gets the layers that the user wants as in the old one."""

    def __init__(self, panel: Panel, on_pick: Callable[[tuple[str, ...]], object]) -> None:
        self._panel, self._errand = panel, Errand(panel)
        self.findings = Picker(panel.guarded(lambda place: on_pick(self._choices[place])))
        super().__init__(
            [
                w.HTML(heading_html("Where the versions part")),
                self.findings.add_class("dc-trace"),
                self._errand,
            ]
        )
        self.add_class("dc-card")

    def show(self, trace: Trace) -> None:
        self._errand.cancel()
        set_visible(self, isinstance(trace, VersionTrace))
        if isinstance(trace, VersionTrace):
            self.findings.value = ""
            self._errand.run(
                "Trying each old layer…", lambda _: swaps_html(trace), partial(self._found, trace)
            )

    def _found(self, trace: VersionTrace, html: str) -> None:
        self._choices = [*((layer,) for layer in trace.layers), trace.restoring]
        self.findings.value = html
        self._panel.reveal(self)
