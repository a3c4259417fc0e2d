"""The controls that choose a sweep, and the arguments that they stand for."""

from collections.abc import Callable
from typing import Any

import ipywidgets as ui

from deepcover_lab.criteria.criteria import CRITERIA, Criterion
from deepcover_lab.search.goals import GOALS
from deepcover_lab.search.setup import RADIUS, STARTS
from deepcover_lab.subject import Subject
from deepcover_lab.views.tables import layers_name
from deepcover_lab.widgets import style

# Up to this many neurons: the sample and omega to begin with, so that a first sweep is short.
DEFAULTS = ((1_000, 0, 0.0), (40_000, 100, 0.005), (float("inf"), 20, 0.005))
SAMPLES = (20, 50, 100, 200, 500, 1000, 5000)
TOP_KS = (1, 3, 5, 10, 20)


class SweepControls(ui.VBox):
    def __init__(self, subject: Subject, on_change: Callable[[], object]) -> None:
        sample, omega = next(rest for most, *rest in DEFAULTS if subject.network.neurons <= most)
        everything = [("all", 0)]  # a dropdown shows None as no choice
        self.criterion = ui.Dropdown(description="Criterion", options=list(CRITERIA))
        self.goal = ui.Dropdown(description="Goal", options=GOALS)
        self.layers = ui.Dropdown(
            description="Layers",
            options=[*everything, *((layers_name(*two), two) for two in subject.adjacent)],
        )
        self.sample = ui.Dropdown(
            description="Pairs a layer",
            options=[*everything, *((f"{n:,}", n) for n in SAMPLES)],
            value=sample,
        )
        self.top_k = ui.Dropdown(
            description="Conditions", options=[*everything, *((f"top {k}", k) for k in TOP_KS)]
        )
        self.omega = ui.FloatText(omega, description="Slack (ω)", step=0.001)
        self.radius = ui.FloatText(RADIUS, description="Radius", step=0.01)
        self.starts = ui.Dropdown(description="Starting inputs", options=STARTS)
        self.top_k.tooltip = "For each decision, only the conditions of largest weight"
        self.omega.tooltip = "The share of the condition's layer that may change sign"
        self.radius.tooltip = "The largest change of one value, as a share of its range"
        widths = {self.criterion: 70, self.goal: 112, self.layers: 170, self.sample: 90, self.top_k: 85}
        widths |= {self.omega: 118, self.radius: 72, self.starts: 96}
        self._meaning, self._on_change = ui.HTML(), on_change
        super().__init__([style.controls(*map(style.sized, widths, widths.values())), self._meaning])
        self._explain()
        for control in widths:
            control.observe(self._changed, "value")

    def chosen_criterion(self) -> Criterion:
        kind: Any = CRITERIA[self.criterion.value]
        return kind() if self.omega.disabled else kind(omega=self.omega.value)

    def pair_options(self) -> dict[str, Any]:
        """For `measure` and `generate` alike."""
        top_k = None if self.top_k.disabled else self.top_k.value or None
        return {"layers": self.layers.value or None, "sample": self.sample.value or None, "top_k": top_k}

    def search_options(self) -> dict[str, Any]:
        return {"goal": self.goal.value, "radius": self.radius.value, "starts": self.starts.value}

    def state(self, with_search: bool) -> tuple[Any, ...]:
        """Equal for equal choices."""
        return (
            self.criterion.value,
            self.omega.value,
            self.pair_options(),
            with_search and self.search_options(),
        )

    def _changed(self, _change: Any) -> None:
        self._explain()
        self._on_change()

    def _explain(self) -> None:
        plain = CRITERIA[self.criterion.value]()
        self.omega.disabled, self.top_k.disabled = "omega" not in plain.options, plain.whole_layer
        self._meaning.value = f"<small><b>{plain.name}</b>: {plain.meaning}</small>"
