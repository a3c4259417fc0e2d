"""The six criteria. Each is a clause on the condition's layer and a clause on the decision."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import ClassVar

from deepcover_lab.criteria.changes import Boundary, Change, Ratio, SignChange
from deepcover_lab.criteria.clause import Clause
from deepcover_lab.criteria.distances import LayerDistance
from deepcover_lab.criteria.parts import PARTS, Part, Share
from deepcover_lab.errors import InputError, check_choice

CRITERIA: dict[str, type[Criterion]] = {}


class Criterion(Part):
    """A subclass is a frozen dataclass that gives its `clauses`."""

    meaning: ClassVar[str] = ""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if cls.__name__ in PARTS:
            CRITERIA[cls.__name__] = cls

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.decision.change is None or self.decision.omega:
            raise InputError(f"The decision's clause in {self.name} must name a change, and takes no omega.")

    def __repr__(self) -> str:
        changed = (f.name for f in fields(self) if self.options[f.name] != f.default)
        return f"{self.name}({', '.join(f'{name}={self.options[name]!r}' for name in changed)})"

    def clauses(self) -> tuple[Clause, Clause]:
        """The condition's, and the decision's."""
        return Clause(SignChange()), Clause(SignChange())

    @cached_property
    def condition(self) -> Clause:
        return self.clauses()[0]

    @cached_property
    def decision(self) -> Clause:
        return self.clauses()[1]

    @property
    def whole_layer(self) -> bool:
        """Is the condition the whole of its layer?"""
        return self.condition.change is None

    @property
    def needs_reference(self) -> bool:
        return Boundary() in (self.condition.change, self.decision.change)


@dataclass(frozen=True, repr=False)
class SS(Criterion):
    """Sign-sign. With `omega`, up to that share of the condition's layer may change sign."""

    omega: Share = 0.0
    meaning = "The condition alone changes sign in its layer, and the decision changes sign."

    def clauses(self) -> tuple[Clause, Clause]:
        return Clause(SignChange(), self.omega), Clause(SignChange())


@dataclass(frozen=True, repr=False)
class SV(Criterion):
    """Sign-value."""

    g: Change = Ratio(2)
    omega: Share = 0.0
    meaning = "The condition alone changes sign in its layer, and the decision changes a lot in value."

    def clauses(self) -> tuple[Clause, Clause]:
        return Clause(SignChange(), self.omega), Clause(self.g)


@dataclass(frozen=True, repr=False)
class VS(Criterion):
    """Value-sign."""

    g: Change = Ratio(2)
    meaning = "The condition changes a lot in value, no sign in its layer changes, and the decision's does."

    def clauses(self) -> tuple[Clause, Clause]:
        return Clause(self.g), Clause(SignChange())


@dataclass(frozen=True, repr=False)
class VV(Criterion):
    """Value-value."""

    g1: Change = Ratio(2)
    g2: Change = Ratio(5)
    meaning = "The condition and the decision both change a lot in value, and none of their signs changes."

    def clauses(self) -> tuple[Clause, Clause]:
        return Clause(self.g1), Clause(self.g2)


@dataclass(frozen=True, repr=False)
class DS(Criterion):
    """Distance-sign."""

    h: LayerDistance | None = None
    meaning = "No sign in the condition's layer changes, and yet the decision changes sign."

    def clauses(self) -> tuple[Clause, Clause]:
        return Clause(None, distance=self.h), Clause(SignChange())


@dataclass(frozen=True, repr=False)
class DV(Criterion):
    """Distance-value."""

    g: Change = Ratio(5)
    h: LayerDistance | None = None
    meaning = "No sign in the condition's layer changes, and yet the decision changes a lot in value."

    def clauses(self) -> tuple[Clause, Clause]:
        return Clause(None, distance=self.h), Clause(self.g)


def as_criterion(value: Criterion | type[Criterion] | str) -> Criterion:
    if isinstance(value, Criterion):
        return value
    name = getattr(value, "__name__", value)
    name = next((known for known in CRITERIA if known.upper() == str(name).upper()), name)
    check_choice("criterion", name, CRITERIA)
    return CRITERIA[str(name)]()
