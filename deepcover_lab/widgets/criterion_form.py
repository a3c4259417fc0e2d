"""Controls for any criterion, made from its typed fields."""

from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import MISSING, fields, replace
from typing import Any

from deepcover_lab.criteria.changes import Change
from deepcover_lab.criteria.criteria import CRITERIA, Criterion
from deepcover_lab.criteria.distances import LayerDistance
from deepcover_lab.criteria.parts import Part, kinds_of
from deepcover_lab.widgets.kit.form import Field

WORDS = {"S": "sign", "V": "value", "D": "distance"}
NAMES = {a + b: f"{WORDS[a]}-{WORDS[b]} ({a}{b})" for a in "SVD" for b in "SV"}
NAMES |= {"Ratio": "ratio", "Absolute": "absolute", "Boundary": "boundary", "Linf": "L-infinity"}
FIRST_AMOUNTS = {"Ratio": 2, "L1": 10, "Linf": 0.5, "SSIM": 0.1}
AMOUNTS = {Change: ("At least", 0.5), LayerDistance: ("At most", 0.1)}  # the label, and the step
SLACK = "The share of the condition's layer that may change sign"
RADIUS = "The largest move of one value, as a share of its range"


class CriterionMenu:
    """Each criterion comes back as it was left, and the slack goes along to any that has one."""

    def __init__(self) -> None:
        self._seen: dict[str, Criterion] = {}
        self._omega = 0.0

    def field(self, criterion: Criterion) -> Field:
        self._seen[criterion.name], self._omega = criterion, criterion.options.get("omega", self._omega)
        return Field(
            "Criterion",
            criterion.name,
            140,
            criterion.meaning,
            [(NAMES.get(n, n), n) for n in CRITERIA],
            self._read,
        )

    def _read(self, name: str) -> dict[str, Any]:
        chosen = self._seen.get(name) or first_of(CRITERIA[name])
        return {"criterion": replace(chosen, omega=self._omega) if "omega" in chosen.options else chosen}


def option_fields(criterion: Criterion) -> dict[str, Field]:
    return dict(_fields(criterion, lambda edited: {"criterion": edited}, criterion.name))


def radius_field(radius: float) -> Field:
    return Field("Radius", radius, 62, RADIUS, traits={"step": 0.01})


def _fields(part: Any, changes: Callable[[Any], dict[str, Any]], path: str) -> Iterator[tuple[str, Field]]:
    """`changes` takes the edited part."""
    for name, kind in part.types().items():
        value, key = part.options[name], f"{path}.{name}"

        def read(new: Any, name: str = name, whole: bool = kind is int) -> dict[str, Any]:
            return changes(replace(part, **{name: int(new) if whole else new}))

        if kinds := kinds_of(kind):
            offered = {"no bound": None} if isinstance(None, kind) else {}
            offered |= {NAMES.get(k.__name__, k.__name__): first_of(k) for k in kinds}  # type: ignore[misc]
            chosen = next((label for label in offered if type(offered[label]) is type(value)), None)
            pick = lambda label, read=read, offered=offered: read(offered[label])  # noqa: E731
            yield key, Field(_label(part, name, kinds[0]), chosen, 116, None, offered, pick)
            yield from _fields(value, read, f"{key}.{value.name}") if value else ()
        elif name == "omega":
            yield key, Field("Slack (ω)", value, 66, SLACK, read=read, traits={"step": 0.005})
        else:
            label, step = next((AMOUNTS[base] for base in AMOUNTS if isinstance(part, base)), (name, None))
            yield (
                key,
                Field(label if len(part.options) == 1 else name, value, 64, read=read, traits={"step": step}),
            )


def _label(part: Any, name: str, kind: type) -> str:
    """A value function is called after the clause that it ends up in."""
    probe = replace(part, **{name: copy(part.options[name])})
    for role in ("condition", "decision") if isinstance(part, Criterion) else ():
        if issubclass(kind, Change) and getattr(probe, role).change is probe.options[name]:
            return f"{role.title()}'s change"
    return "Layer distance" if issubclass(kind, LayerDistance) else name


def first_of(kind: type[Part]) -> Any:
    return kind(**{f.name: FIRST_AMOUNTS.get(kind.__name__, 1) for f in fields(kind) if f.default is MISSING})
