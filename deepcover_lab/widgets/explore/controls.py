"""Explore's controls, as the fields of a form."""

import re
from typing import Any

from deepcover_lab.debug.query import Query, some_pair
from deepcover_lab.errors import InputError
from deepcover_lab.search.goals import GOALS
from deepcover_lab.search.setup import METHODS
from deepcover_lab.subject import Subject
from deepcover_lab.views.text import ranges
from deepcover_lab.widgets.criterion_form import CriterionMenu, option_fields, radius_field
from deepcover_lab.widgets.kit.form import Field

NEURONS = "Neuron numbers, such as 3 or 3, 5, 8-12"
EFFORT = "How much work a proof may take: 1 as a rule, and 0 for none"
START = "x1's number in the data; empty for any"


def query_fields(subject: Subject, query: Query, menu: CriterionMenu) -> dict[str, Field]:
    criterion, layers = query.criterion, [(f"{a} → {b}", (a, b)) for a, b in subject.adjacent]

    def read_layers(names: tuple[str, str]) -> dict[str, Any]:
        condition, decision = some_pair(subject, *names)
        return {"condition": names[0] if criterion.whole_layer else condition, "decision": decision}

    def neurons(role: str) -> Field:
        feature = getattr(query, role)
        return Field(
            role.title(),
            ranges(feature.neurons, "-"),
            64,
            NEURONS,
            read=lambda text: {role: (feature.layer, read_neurons(text, subject.layer(feature.layer).size))},
            traits={"_dom_classes": [f"dc-{role}"]},
        )

    start = "" if query.start is None else str(query.start) if str(query.start).isdecimal() else "your own"
    width = min(280, 36 + 7 * max(len(label) for label, _ in layers))
    return {
        "criterion": menu.field(criterion),
        "layers": Field(
            "Layers", (query.condition.layer, query.decision.layer), width, None, layers, read_layers
        ),
        **{role: neurons(role) for role in ("condition", "decision")[criterion.whole_layer :]},
        **option_fields(criterion),
        "goal": Field("Goal", query.goal, 102, "Which witness to prefer", GOALS),
        "radius": radius_field(query.radius),
        "start": Field("Start input", start, 66, START, read=_read_start, traits={"placeholder": "any"}),
        "method": Field("Search", query.method, 76, options=METHODS),
        **({} if query.effort == 1 else {"effort": Field("Proof effort", query.effort, 70, EFFORT)}),
    }


def _read_start(text: str) -> dict[str, Any]:
    if not re.fullmatch(r"\s*\d*\s*", text):
        raise InputError("Give the starting input's number in the data, or leave it empty for any.")
    return {"start": int(text) if text.strip() else None}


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
