"""The controls that choose a sweep."""

from collections.abc import Callable
from typing import Any

import ipywidgets as ui

from deepcover_lab.coverage.suite import Suite
from deepcover_lab.coverage.sweep.generating import GOAL
from deepcover_lab.criteria.criteria import SS
from deepcover_lab.errors import check_number
from deepcover_lab.search.goals import GOALS
from deepcover_lab.search.setup import RADIUS, STARTS
from deepcover_lab.views.text import escape
from deepcover_lab.widgets.criterion_form import CriterionMenu, option_fields, radius_field
from deepcover_lab.widgets.kit.form import Field, Form
from deepcover_lab.widgets.sweep.sizing import SECONDS
from deepcover_lab.widgets.tabs import Tab

# Up to this many neurons: the sample that Measure takes as short, and the omega to begin with.
DEFAULTS = ((1_000, None, 0.0), (40_000, 100, 0.005), (float("inf"), 20, 0.005))
ALL, SHORT = 0, -1  # a menu shows None as no choice
SAMPLES, TOP_KS = {20, 50, 100, 200, 500, 1000, 5000}, {1, 3, 5, 10, 20}
TOP_K = "For each decision, only the conditions of largest weight"
SAMPLE = f"With auto, Generate takes as many as it can search in about {SECONDS:g} s"


class SweepControls(Form):
    def __init__(self, tab: Tab) -> None:
        super().__init__(tab, self.set)
        self._subject, self.meaning = tab.subject, ui.HTML()
        self._criteria, neurons = CriterionMenu(), tab.subject.network.neurons
        self.measured_sample, omega = next((n, omega) for most, n, omega in DEFAULTS if neurons <= most)
        self._chosen: dict[str, Any] = {
            "criterion": SS(omega),
            "layers": ALL,
            "sample": SHORT,
            "top_k": ALL,
        }
        self.set(goal=GOAL, radius=RADIUS, starts=next(iter(STARTS)))

    def set(self, **changes: Any) -> None:
        chosen = self._chosen | changes
        check_number("Radius", chosen["radius"], above=0, at_most=1)
        self._chosen, criterion = chosen, chosen["criterion"]

        def menu(name: str, usual: Any, label: Callable[[Any], str]) -> list[tuple[str, Any]]:
            """An opened suite may bring a choice that is not among the usual."""
            values = dict.fromkeys([*usual, chosen[name]])
            return [("all", ALL), *((label(value), value) for value in values if value not in (ALL, SHORT))]

        layers = menu("layers", self._subject.adjacent, " → ".join)
        samples = [("auto", SHORT), *menu("sample", sorted(SAMPLES), "{:,}".format)]
        top_k = Field(
            "Conditions", chosen["top_k"], 78, TOP_K, menu("top_k", sorted(TOP_KS), "top {}".format)
        )
        self.show(
            {
                "criterion": self._criteria.field(criterion),
                "goal": Field("Goal", chosen["goal"], 100, options=GOALS),
                "layers": Field("Layers", chosen["layers"], 124, options=layers),
                "sample": Field("Pairs a layer", chosen["sample"], 80, SAMPLE, samples),
                **({} if criterion.whole_layer else {"top_k": top_k}),
                **option_fields(criterion),
                "radius": radius_field(chosen["radius"]),
                "starts": Field("Starting inputs", chosen["starts"], 92, options=STARTS),
            }
        )
        self.meaning.value = f"<small><b>{criterion.name}</b>: {escape(criterion.meaning)}</small>"

    def match(self, suite: Suite) -> None:
        given = {name: suite.options[name] or ALL for name in self._chosen if name in suite.options}
        layers = tuple(suite.options.get("layers") or self._subject.layers)
        self.set(
            **given
            | {"criterion": suite.criterion, "layers": ALL if layers == self._subject.layers else layers}
        )

    @property
    def pairs(self) -> dict[str, Any]:
        """The arguments that choose the pairs. `sample` may be SHORT."""
        chosen = self._chosen | ({"top_k": ALL} if self._chosen["criterion"].whole_layer else {})
        return {name: chosen[name] or None for name in ("criterion", "layers", "sample", "top_k")}

    @property
    def search(self) -> dict[str, Any]:
        return {name: self._chosen[name] for name in ("goal", "radius", "starts")}
