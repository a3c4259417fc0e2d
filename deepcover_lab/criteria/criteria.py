"""The six criteria. Each is a clause on the condition's layer and a clause on the decision."""

from dataclasses import dataclass, fields
from functools import cached_property
from numbers import Real
from typing import Any, ClassVar

from deepcover_lab.criteria.changes import Absolute, Boundary, Change, Ratio, SignChange
from deepcover_lab.criteria.clause import Clause
from deepcover_lab.criteria.distances import L1, L2, SSIM, LayerDistance, Linf
from deepcover_lab.errors import InputError, check_choice


@dataclass(frozen=True, repr=False)
class Criterion:
    meaning: ClassVar[str]

    def __post_init__(self) -> None:
        for name, value in self.options.items():
            if name == "omega" and not (isinstance(value, Real) and 0 <= float(value) <= 1):
                raise InputError(f"omega is a share of the layer, from 0 to 1, not {value!r}.")
            if name == "h" and not isinstance(value, LayerDistance | None):
                raise InputError(f"h must be L1(d), L2(d), Linf(d), SSIM(d) or None, not {value!r}.")
            if name.startswith("g") and not isinstance(value, Ratio | Absolute | Boundary):
                raise InputError(f"{name} must be Ratio(s), Absolute(d) or Boundary(), not {value!r}.")

    def __repr__(self) -> str:
        defaults = type(self)().options
        changed = (f"{name}={value}" for name, value in self.options.items() if value != defaults[name])
        return f"{self.name}({', '.join(changed)})"

    @property
    def name(self) -> str:
        return type(self).__name__

    @property
    def options(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def condition(self) -> Clause:
        raise NotImplementedError

    @cached_property
    def decision(self) -> Clause:
        return Clause(SignChange())

    @property
    def whole_layer(self) -> bool:
        """Is the condition the whole of its layer?"""
        return self.condition.change is None

    @property
    def needs_reference(self) -> bool:
        return Boundary() in self.options.values()


@dataclass(frozen=True, repr=False)
class SS(Criterion):
    """Sign-sign. With `omega`, up to that share of the condition's layer may change sign."""

    omega: float = 0.0
    meaning = "The condition alone changes sign in its layer, and the decision changes sign."

    @cached_property
    def condition(self) -> Clause:
        return Clause(SignChange(), self.omega)


@dataclass(frozen=True, repr=False)
class SV(Criterion):
    """Sign-value."""

    g: Change = Ratio(2)
    omega: float = 0.0
    meaning = "The condition alone changes sign in its layer, and the decision changes a lot in value."

    @cached_property
    def condition(self) -> Clause:
        return Clause(SignChange(), self.omega)

    @cached_property
    def decision(self) -> Clause:
        return Clause(self.g)


@dataclass(frozen=True, repr=False)
class VS(Criterion):
    """Value-sign."""

    g: Change = Ratio(2)
    meaning = "The condition changes a lot in value, no sign in its layer changes, and the decision's does."

    @cached_property
    def condition(self) -> Clause:
        return Clause(self.g)


@dataclass(frozen=True, repr=False)
class VV(Criterion):
    """Value-value."""

    g1: Change = Ratio(2)
    g2: Change = Ratio(5)
    meaning = "The condition and the decision both change a lot in value, and none of their signs changes."

    @cached_property
    def condition(self) -> Clause:
        return Clause(self.g1)

    @cached_property
    def decision(self) -> Clause:
        return Clause(self.g2)


@dataclass(frozen=True, repr=False)
class DS(Criterion):
    """Distance-sign."""

    h: LayerDistance | None = None
    meaning = "No sign in the condition's layer changes, and yet the decision changes sign."

    @cached_property
    def condition(self) -> Clause:
        return Clause(None, distance=self.h)


@dataclass(frozen=True, repr=False)
class DV(Criterion):
    """Distance-value."""

    g: Change = Ratio(5)
    h: LayerDistance | None = None
    meaning = "No sign in the condition's layer changes, and yet the decision changes a lot in value."

    @cached_property
    def condition(self) -> Clause:
        return Clause(None, distance=self.h)

    @cached_property
    def decision(self) -> Clause:
        return Clause(self.g)


CRITERIA: dict[str, type[Criterion]] = {kind.__name__: kind for kind in (SS, SV, VS, VV, DS, DV)}
_PARTS = {kind.__name__: kind for kind in (Ratio, Absolute, Boundary, L1, L2, Linf, SSIM)} | CRITERIA


def as_criterion(value: Criterion | type[Criterion] | str) -> Criterion:
    if isinstance(value, Criterion):
        return value
    name = value.upper() if isinstance(value, str) else getattr(value, "__name__", value)
    check_choice("criterion", name, CRITERIA)
    return CRITERIA[str(name)]()


def to_json(value: Any) -> Any:
    """A criterion, or a part of one, as plain data."""
    if value is None or isinstance(value, Real):
        return None if value is None else float(value)
    options = {field.name: to_json(getattr(value, field.name)) for field in fields(value)}
    return {"kind": type(value).__name__} | options


def from_json(data: Any) -> Any:
    if not isinstance(data, dict):
        return int(data) if isinstance(data, float) and data.is_integer() else data
    return _PARTS[data["kind"]](**{name: from_json(value) for name, value in data.items() if name != "kind"})
