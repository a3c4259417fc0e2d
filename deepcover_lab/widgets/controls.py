"""Explore's controls. They show the choices, and report each edit as the options that it changes."""

import re
import threading
from collections.abc import Callable, Sequence
from dataclasses import astuple, replace
from typing import Any

import ipywidgets as widgets

from deepcover_lab.criteria.changes import Absolute, Boundary, Ratio
from deepcover_lab.criteria.criteria import CRITERIA
from deepcover_lab.criteria.distances import L1, L2, SSIM, Linf
from deepcover_lab.errors import InputError
from deepcover_lab.search.goals import GOALS
from deepcover_lab.search.setup import METHODS
from deepcover_lab.subject import Subject
from deepcover_lab.views.canvas import escape
from deepcover_lab.widgets import style
from deepcover_lab.widgets.choices import Choices, some_pair

WORDS = {"S": "sign", "V": "value", "D": "distance"}
CHANGES = {"ratio": Ratio(2), "absolute": Absolute(1), "boundary": Boundary()}
DISTANCES = {"no bound": None, "L1": L1(10), "L2": L2(1), "L-infinity": Linf(0.5), "SSIM": SSIM(0.1)}
OWN_INPUT = "your own"
NEURONS_HINT = "Neuron numbers, such as 3 or 3, 5, 8-12"


class Controls(widgets.VBox):
    def __init__(
        self, subject: Subject, choose: Callable[..., object], on_error: Callable[[Exception], object]
    ) -> None:
        self._subject, self._choose, self._on_error = subject, choose, on_error
        self._showing: set[int] = set()  # the threads inside show(), whose changes are not the user's
        self._fields: dict[str, Any] = {}
        self._meaning = widgets.HTML()
        menu, text, amount = widgets.Dropdown, widgets.Text, widgets.FloatText
        criteria = [(f"{WORDS[name[0]]}-{WORDS[name[1]]} ({name})", name) for name in CRITERIA]
        layers = [(f"{a} → {b}", (a, b)) for a, b in subject.adjacent]
        self._add("criterion", menu(options=criteria), "Criterion", 152)
        longest = max(len(label) for label, _ in layers)
        self._add("layers", menu(options=layers), "Layers", min(280, 45 + 7 * longest))
        for role in ("condition", "decision"):
            self._add(role, style.styled(text(), f"dc-{role}"), role.title(), 76, NEURONS_HINT)
        for role in ("condition", "decision"):
            self._add(f"{role}_change", menu(options=list(CHANGES)), f"{role.title()}'s change", 116)
            self._add(f"{role}_amount", amount(step=0.5), "At least", 64, f"How much the {role} must change")
        self._add("bound_change", menu(options=list(DISTANCES)), "Layer distance", 104)
        self._add("bound_amount", amount(step=0.1), "At most", 64, "How far the condition's layer may move")
        self._add("omega", amount(step=0.005), "Slack (ω)", 72, "The share of the layer that may change sign")
        self._add("goal", menu(options=GOALS), "Goal", 112, "Which witness to prefer")
        self._add("radius", amount(step=0.01), "Radius", 68, "The largest move, as a share of the range")
        self._add(
            "start", text(placeholder="any"), "Start input", 76, "x1's number in the data; empty for any"
        )
        self._add("method", menu(options=METHODS), "Search", 92)
        super().__init__([style.controls(*self._fields.values()), self._meaning])

    def show(self, choices: Choices) -> None:
        self._choices, criterion, start = choices, choices.criterion, choices.start
        values: dict[str, Any] = {
            "criterion": criterion.name,
            "layers": (choices.condition.layer, choices.decision.layer),
            "decision": write_neurons(choices.decision.neurons),
            "start": "" if start is None else str(start) if re.fullmatch(r"\d+", str(start)) else OWN_INPUT,
            **{name: getattr(choices, name) for name in ("goal", "radius", "method")},
        }
        if not criterion.whole_layer:
            values["condition"] = write_neurons(choices.condition.neurons)
        if "omega" in criterion.options:
            values["omega"] = criterion.options["omega"]
        for role, option in self._parts().items():
            part, kinds = criterion.options[option], DISTANCES if role == "bound" else CHANGES
            values[f"{role}_change"] = next(name for name in kinds if type(kinds[name]) is type(part))
            if part is not None and astuple(part):
                [values[f"{role}_amount"]] = astuple(part)
        self._showing.add(threading.get_ident())
        try:
            for name, field in self._fields.items():
                style.set_visible(field, name in values)
                field.value = values.get(name, field.value)
        finally:
            self._showing.remove(threading.get_ident())
        self._meaning.value = (
            f'<span class="dc-soft"><b>{criterion.name}:</b> {escape(criterion.meaning)}</span>'
        )

    def _add(self, name: str, field: Any, label: str, width: int, hint: str | None = None) -> None:
        def edited(change: Any) -> None:
            if threading.get_ident() not in self._showing:
                self._choose(**self._changes(name, change.new))

        field.description, field.tooltip, field.layout.width = label, hint, f"{width}px"
        if field.has_trait("continuous_update"):
            field.continuous_update = False
        field.observe(style.guarded(edited, self._on_error), "value")
        self._fields[name] = field

    def _parts(self) -> dict[str, str]:
        """The criterion's option behind each pair of a menu and an amount."""
        criterion = self._choices.criterion
        single = "decision" if criterion.decision.change is criterion.options.get("g") else "condition"
        roles = {"g": single, "g1": "condition", "g2": "decision", "h": "bound"}
        return {roles[option]: option for option in criterion.options if option in roles}

    def _changes(self, name: str, value: Any) -> dict[str, Any]:
        choices, criterion = self._choices, self._choices.criterion
        match name.split("_"):
            case ["criterion"]:
                kind = CRITERIA[value]
                keeps_omega = "omega" in criterion.options and "omega" in kind().options
                return {name: kind(**({"omega": criterion.options["omega"]} if keeps_omega else {}))}
            case ["layers"]:
                condition, decision = some_pair(self._subject, *value)
                return {"condition": value[0] if criterion.whole_layer else condition, "decision": decision}
            case ["condition" | "decision"]:
                layer = self._subject.layer(getattr(choices, name).layer)
                return {name: (layer.name, read_neurons(value, layer.size))}
            case ["omega"]:
                return {"criterion": replace(criterion, **{name: value})}
            case [role, field]:
                option = self._parts()[role]
                kinds: dict[str, Any] = CHANGES | DISTANCES
                part = kinds[value] if field == "change" else type(criterion.options[option])(value)
                return {"criterion": replace(criterion, **{option: part})}
            case ["start"]:
                if not re.fullmatch(r"\s*\d*\s*", value):
                    raise InputError(
                        "Give the starting input's number in the data, or leave it empty for any."
                    )
                return {name: int(value) if value.strip() else None}
        return {name: value}


def write_neurons(neurons: Sequence[int]) -> str:
    runs: list[list[int]] = []
    for neuron in neurons:
        if runs and runs[-1][1] == neuron - 1:
            runs[-1][1] = neuron
        else:
            runs.append([neuron, neuron])
    return ", ".join(str(first) if first == last else f"{first}-{last}" for first, last in runs)


def read_neurons(text: str, size: int) -> list[int]:
    neurons: list[int] = []
    for part in text.strip(", ").split(","):
        run = re.fullmatch(r"\s*(\d+)\s*(?:-\s*(\d+)\s*)?", part)
        if not run or not int(run[1]) <= int(run[2] or run[1]) < size:
            raise InputError(
                f"{part.strip()!r} is not among this layer's neurons, 0 to {size - 1}. "
                "Give numbers, such as 0 or 0, 2, 4-6."
            )
        neurons += range(int(run[1]), int(run[2] or run[1]) + 1)
    return neurons
