"""The controls that choose a sweep."""

from collections.abc import Callable
from typing import Any

import ipywidgets as ui

from deepcover_lab.criteria.criteria import SS
from deepcover_lab.search.goals import GOALS
from deepcover_lab.search.setup import RADIUS, STARTS
from deepcover_lab.views.canvas import escape
from deepcover_lab.views.tables import layers_name
from deepcover_lab.widgets.criterion_form import criterion_field, option_fields, radius_field
from deepcover_lab.widgets.kit.form import Field, Form
from deepcover_lab.widgets.tabs import Tab

# Up to this many neurons: the sample and omega to begin with, so that a first sweep is short.
DEFAULTS = ((1_000, 0, 0.0), (40_000, 100, 0.005), (float("inf"), 20, 0.005))
ALL = ("all", 0)  # a menu shows None as no choice
SAMPLES = [ALL, *((f"{n:,}", n) for n in (20, 50, 100, 200, 500, 1000, 5000))]
TOP_KS = [ALL, *((f"top {k}", k) for k in (1, 3, 5, 10, 20))]
TOP_K = "For each decision, only the conditions of largest weight"


class SweepControls(Form):
    def __init__(self, tab: Tab, on_change: Callable[[], object]) -> None:
        super().__init__(tab, self.set)
        sample, self._omega = next(rest for most, *rest in DEFAULTS if tab.subject.network.neurons <= most)
        self._layers = [ALL, *((layers_name(*two), two) for two in tab.subject.adjacent)]
        self._chosen: dict[str, Any] = {"goal": "closest", "radius": RADIUS, "starts": next(iter(STARTS))}
        self.meaning = ui.HTML()
        self._chosen |= {"criterion": SS(self._omega), "layers": 0, "sample": sample, "top_k": 0}
        self._on_change = on_change

    def set(self, **changes: Any) -> None:
        self._chosen = chosen = self._chosen | changes
        criterion = chosen["criterion"]
        self._omega = criterion.options.get("omega", self._omega)
        top_k = {"top_k": Field("Conditions", chosen["top_k"], 85, TOP_K, TOP_KS)}
        self.show(
            {
                "criterion": criterion_field(criterion, self._omega),
                "goal": Field("Goal", chosen["goal"], 112, options=GOALS),
                "layers": Field("Layers", chosen["layers"], 170, options=self._layers),
                "sample": Field("Pairs a layer", chosen["sample"], 90, options=SAMPLES),
                **({} if criterion.whole_layer else top_k),
                **option_fields(criterion),
                "radius": radius_field(chosen["radius"]),
                "starts": Field("Starting inputs", chosen["starts"], 96, options=STARTS),
            }
        )
        self.meaning.value = f"<small><b>{criterion.name}</b>: {escape(criterion.meaning)}</small>"
        self._on_change()

    def arguments(self, searching: bool) -> dict[str, Any]:
        """For `generate`, or else for `measure`."""
        chosen = self._chosen | ({"top_k": 0} if self._chosen["criterion"].whole_layer else {})
        pairs = {name: chosen[name] or None for name in ("criterion", "layers", "sample", "top_k")}
        return chosen | pairs if searching else pairs
